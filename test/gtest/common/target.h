/* SPDX-License-Identifier: BSD-3-Clause */

// A process with memory for others to access, on the memory device.

#ifndef TEST_TARGET_H_
#define TEST_TARGET_H_

#include "operations.h"

enum class Kind {
    ALLOCATED,
    INSIDE, // registered, within an allocation
    PRIVATE,
    MALLOC // which is private too, unless there is a shared heap
};

// Makes process_vm_readv and process_vm_writev fail in this thread, for good.
void deny_copies();

// It calls no progress until it is told to.
class Target : public Child {
public:
    static constexpr size_t SIZE = (9 << 20) + 8;

    explicit Target(Kind kind, const Settings &settings = {},
                    const std::function<void()> &prepare = {});

    // "work", "rest", "deregister", "replace" its memory, "exit", or "count":
    // add 1 to its first word
    void tell(const std::string &command) const;

    // Call a function there, between two progress calls.
    using Task = uint64_t (*)(char *bytes, uint64_t argument);
    uint64_t run(Task task, uint64_t argument = 0) const;

    bool holds(size_t offset, const std::string &bytes) const;

    // Progress calls in which it did something
    size_t busy_calls() const;

    Address     address;
    uint64_t    base; // of SIZE bytes, zeroed, with guards on both sides
    std::string key;
};

// An entity with an endpoint and a key for a target
struct Initiator : Entity {
    explicit Initiator(const Target &target, const Settings &settings = {});
    ~Initiator();

    // These three are complete, at the target too, when they return.
    ucs_status_t put(size_t offset, std::vector<std::string> pieces) const;
    std::string  get(size_t offset, const std::vector<size_t> &lengths) const;
    uint64_t     fetch_add(size_t offset, uint64_t value) const;

    uct_ep_h          ep;
    uint64_t          base;
    uct_rkey_bundle_t key = {};
};

#endif
