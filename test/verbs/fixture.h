/* SPDX-License-Identifier: BSD-3-Clause */

// For tests of the verbs devices, through UCT's public API. Those in any_*.cc
// run on whatever device XI_DEVICE names; those in soft_*.cc need the soft HCA.

#ifndef TEST_TRANSPORT_FIXTURE_H_
#define TEST_TRANSPORT_FIXTURE_H_

#include "../gtest/common/operations.h"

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

// Returns an endpoint that has sent a numbered message, and has credits.
uct_ep_h
greet(const Entity &sender, const Address &address, uint32_t stream = 99);

// The same for a receiver in this process, which it leaves with no message
uct_ep_h greet(const Entity &sender, Entity &receiver);

// A short put, once there are resources
ucs_status_t put(const Entity &sender, uct_ep_h ep, const std::string &bytes,
                 uint64_t address, uct_rkey_t rkey);

// A process that receives numbered messages. It sends its address, and then
// answers "count" with how many it has had, and "exit" by closing.
class Receiver : public Child {
public:
    explicit Receiver(const Variables &variables = {},
                      const Settings  &settings  = one_job());

    size_t count() const;

    Address address;
};

#endif
