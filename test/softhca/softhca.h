/* SPDX-License-Identifier: BSD-3-Clause */

// The soft HCA reads its settings once, so each test has processes of its own.

#ifndef TEST_VERBS_SOFTHCA_H_
#define TEST_VERBS_SOFTHCA_H_

#include "cm_fixture.h"

#include <map>

// XRCINLINE_SOFTHCA_* variables, without that prefix
using Variables = std::map<std::string, std::string>;

// A child's work, under these settings
inline std::function<void(Channel &)>
with(const Variables &variables, const std::function<void(Channel &)> &body)
{
    return [=](Channel &parent) {
        for (const auto &[name, value] : variables) {
            setenv(("XRCINLINE_SOFTHCA_" + name).c_str(), value.c_str(), 1);
        }
        body(parent);
    };
}

inline void
isolated(const Variables &variables, const std::function<void()> &body)
{
    EXPECT_TRUE(Child(with(variables, [&](Channel &) { body(); })).succeeded());
}

// A test whose body runs in a new process with this profile
#define PROFILE_TEST(suite, name, profile) \
    void suite##name##Body(); \
    TEST(suite, name) \
    { \
        isolated({ { "PROFILE", profile } }, suite##name##Body); \
    } \
    void suite##name##Body()

inline testing::AssertionResult
next_event_is(const Device &device, ibv_event_type type, const void *element)
{
    auto event = device.event();

    if (event && (event->event_type == type) &&
        (event->element.qp == element)) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << (event ? ibv_event_type_str(event->event_type) : "no event");
}

#endif
