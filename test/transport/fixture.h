/* SPDX-License-Identifier: BSD-3-Clause */

// For tests of the verbs devices, through UCT's public API. Those in any_*.cc
// run on whatever device XI_DEVICE names; those in soft_*.cc need the soft HCA.

#ifndef TEST_TRANSPORT_FIXTURE_H_
#define TEST_TRANSPORT_FIXTURE_H_

#include "../gtest/common/entity.h"

#include <memory>

// XRCINLINE_SOFTHCA_* variables, without that prefix
using Variables = std::map<std::string, std::string>;
using Body      = std::function<void(Channel &)>;

// A child's work on the device. The log must be left empty.
Body on_device(const Variables &variables, const Body &body);

// Verbs does not survive a fork, so the test program itself opens no device.
void isolated(const Variables &variables, const std::function<void()> &body);

#define DEVICE_TEST(suite, name) \
    void suite##name##Body(); \
    TEST(suite, name) \
    { \
        isolated({}, suite##name##Body); \
    } \
    void suite##name##Body()

Settings operator+(Settings first, const Settings &second);

// Entities with this setting share QPs under XRC, with this test's alone.
const Settings &one_job();

// The smallest queues that the settings allow
extern const Settings TINY_QUEUES;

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
uint32_t use_up_credits(const Entity &sender, uct_ep_h ep);

// Sleep on the interface's descriptor between progress calls.
bool sleep_until(const Entity &entity, const std::function<bool()> &condition);

// Close an entity that has REPORT=y, and return its line.
std::string report_of(std::unique_ptr<Entity> &entity);

testing::AssertionResult
contains(const std::string &text, const std::string &part);

// A process that receives numbered messages. It sends its address, and then
// answers "count" with how many it has had, and "exit" by closing.
class Receiver : public Child {
public:
    explicit Receiver(const Variables &variables = {},
                      const Settings  &settings  = one_job());

    size_t count() const;

    Address address;
};

constexpr size_t STREAM_MAX_LENGTH = 8256;

#endif
