/* SPDX-License-Identifier: BSD-3-Clause */

// For tests of the shared heap, which run under 'xrcinline-run --shared-heap'.

#ifndef TEST_FIELD_HEAP_H_
#define TEST_FIELD_HEAP_H_

#include "access.h"

#include <cstring>

constexpr size_t KIB = 1 << 10;

// A test is a child of fork(), so its heap starts with its first entity.
#define HEAP_TEST_IF(suite, name, condition, reason) \
    MEMORY_TEST_IF(Heap##suite, name, has_shared_heap() && (condition), \
                   has_shared_heap() ? (reason) : "it needs --shared-heap")

#define HEAP_TEST(suite, name) HEAP_TEST_IF(suite, name, true, "")

// As the kernel has it
bool is_in_heap(const void *address);

// mapping_bytes() of all heaps that this process has mapped
size_t heap_bytes(const std::string &key, const std::string &without_flag = "");

// What the pages of this process's heap take, whoever has touched them
size_t heap_memory();

struct Block : Pages {
    Block(size_t length, char byte) : Pages(length, byte, Kind::MALLOC)
    {
    }
};

// What this prints on standard error, in its children too
std::string errors_of(const std::function<void()> &action);

// Make a file or folder look like another, after must_unshare(CLONE_NEWNS).
void mount_over(const std::string &path, const std::string &other);

#endif
