/* SPDX-License-Identifier: BSD-3-Clause */

// Puts and gets of every form, and the memory that they use.

#ifndef TEST_FIELD_ACCESS_H_
#define TEST_FIELD_ACCESS_H_

#include "fixture.h"

#include "../gtest/common/target.h"

constexpr size_t MIB = 1 << 20;

size_t page_size();

bool holds_only(const void *bytes, size_t size, char byte);

// Memory of the kind PRIVATE or MALLOC, with every byte set
class Pages {
public:
    Pages(size_t length, char byte, Kind from = Kind::PRIVATE);
    Pages(const Pages &) = delete;
    ~Pages();

    void fill(char byte) const;
    bool holds_only(char byte) const;

    std::string_view view() const
    {
        return { bytes, size };
    }

    // The first page that is all its own
    char *page() const
    {
        return bytes + (-uintptr_t(bytes) % page_size());
    }

    const Kind   kind;
    const size_t size;
    char *const  bytes;
};

// Memory that an entity's domain has allocated
struct Allocation : uct_allocated_memory_t {
    Allocation(const Entity &owner, size_t size);
    Allocation(const Allocation &) = delete;
    ~Allocation();

    // Send what a RemoteKey takes.
    void publish(const Entity &owner, const Channel &peer) const;
};

// A peer's address and key, which is released with this object
struct RemoteKey : uct_rkey_bundle_t {
    RemoteKey(const Entity &user, uint64_t start, const std::string &packed);
    RemoteKey(const Entity &user, const Channel &owner);
    RemoteKey(const RemoteKey &) = delete;
    ~RemoteKey();

    // Null if uct_rkey_ptr() fails
    char *pointer();

    uct_component_h component;
    uint64_t        address;
};

struct Access {
    enum Direction {
        PUT,
        GET
    };

    enum Form {
        SHORT,
        BCOPY,
        ZCOPY
    };

    // One call
    ucs_status_t start(uct_ep_h ep, char *buffer, uint64_t address,
                       uct_rkey_t rkey, Completion &comp) const;

    // To its end, at the target too
    ucs_status_t perform(const Entity &entity, uct_ep_h ep, char *buffer,
                         uint64_t address, uct_rkey_t rkey) const;
    ucs_status_t
    perform(const Initiator &from, char *buffer, size_t offset = 0) const;

    std::string name() const;

    Direction direction;
    Form      form;
    size_t    length;
};

constexpr size_t LONGEST_ACCESS = 6 * MIB;

// Both directions in each form, with zero-copy in three sizes
std::vector<Access> every_access();

// Protect a page as a garbage collector does: a handler of SIGSEGV calls the
// function, if there is one, and lifts the protection.
void protect_until_touched(char *page, int protection,
                           void (*on_touch)() = nullptr);

#endif
