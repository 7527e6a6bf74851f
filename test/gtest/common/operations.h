/* SPDX-License-Identifier: BSD-3-Clause */

// UCT's operations on an entity, each carried through to its end.

#ifndef TEST_OPERATIONS_H_
#define TEST_OPERATIONS_H_

#include "entity.h"

#include <memory>

constexpr size_t STREAM_MAX_LENGTH = 8256;

// Throws on any other status than UCS_OK.
void must_succeed(ucs_status_t status);

// Callbacks whose argument is a std::string
size_t pack_string(void *dest, void *text);
void   unpack_string(void *text, const void *data, size_t length);

// Registered memory, and its key
class Region {
public:
    Region(const Entity &owner, const std::string &content);
    Region(const Region &) = delete;
    ~Region();

    uint64_t address() const
    {
        return uintptr_t(bytes.data());
    }

    uct_iov_t iov(size_t offset, size_t length)
    {
        return { &bytes[offset], length, memh, 0, 1 };
    }

    std::string bytes;
    uct_mem_h   memh = nullptr;
    uct_rkey_t  rkey;

private:
    uct_md_h md;
};

std::string pack_key(const Entity &owner, uct_mem_h memh);
uct_rkey_t  unpack_key(const Entity &user, const std::string &packed);

struct Completion : uct_completion_t {
    Completion() : uct_completion_t{ [](uct_completion_t *) {}, 1, UCS_OK }
    {
    }

    // Progress until the operation that returned this has completed.
    ucs_status_t wait(const Entity &entity, ucs_status_t started);
};

// A pending request that sends until its function returns UCS_OK
struct Pending : uct_pending_req_t {
    explicit Pending(std::function<ucs_status_t()> action);

    std::function<ucs_status_t()> run;
};

// Progress only this entity until the operation finds resources.
ucs_status_t
retry(const Entity &entity, const std::function<ucs_status_t()> &operation);

ucs_status_t flush(const Entity &entity, uct_ep_h ep);

bool progress_until(const std::vector<const Entity *> &entities,
                    const std::function<bool()>       &condition);

// Send numbered messages, with both sides making progress.
void stream(const Entity &sender, uct_ep_h ep, Entity &receiver,
            uint32_t count);

// Send until the receiver, which makes no progress, has no credits to give.
uint32_t use_up_credits(const Entity &sender, uct_ep_h ep, uint32_t stream = 0);

// Sleep on the interface's descriptor between progress calls.
bool sleep_until(const Entity &entity, const std::function<bool()> &condition);

// Close an entity that has REPORT=y, and return its line.
std::string report_of(std::unique_ptr<Entity> &entity);

testing::AssertionResult
contains(const std::string &text, const std::string &part);

#endif
