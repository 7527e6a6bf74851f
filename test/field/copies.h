/* SPDX-License-Identifier: BSD-3-Clause */

// The test program stands between the transport and the C library's
// process_vm_readv and process_vm_writev, so that a test can choose the moment
// at which a process stops. The calls themselves are passed on unchanged.

#ifndef TEST_FIELD_COPIES_H_
#define TEST_FIELD_COPIES_H_

#include "fixture.h"

enum class Moment {
    BEFORE_COPY,
    AFTER_COPY
};

// Call this at each copy of data, in this process and in later children. A copy
// of less than MIN_WATCHED_COPY bytes may be a check of the peer's identity.
constexpr size_t MIN_WATCHED_COPY = 64;
void             watch_copies(const std::function<void(Moment)> &watcher);

// Stop this process once, just before its next copy.
void stop_before_next_copy();

// Whether the system lets a process copy from one that agrees
bool may_copy_across();

#define COPYING_TEST(suite, name) \
    MEMORY_TEST_IF(suite, name, may_copy_across(), \
                   "this system denies copies across processes")

#endif
