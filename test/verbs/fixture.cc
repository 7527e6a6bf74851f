/* SPDX-License-Identifier: BSD-3-Clause */

#include "fixture.h"

#include <unistd.h>

const Settings TINY_QUEUES = { { "TX_QUEUE_LEN", "4" },
                               { "TX_BUFS", "1" },
                               { "RX_QUEUE_LEN", "4" },
                               { "CREDITS", "1" } };

namespace {

// Before any fork, so that a test's processes agree on it
const Settings ONE_JOB = { { "XRC_DOMAIN",
                             "test-" + std::to_string(getpid()) } };

} // namespace

const Settings &one_job()
{
    return ONE_JOB;
}

Body on_device(const Variables &variables, const Body &body)
{
    return [=](Channel &parent) {
        const char *device = getenv("XI_DEVICE");

        for (const auto &[name, value] : variables) {
            setenv(("XRCINLINE_SOFTHCA_" + name).c_str(), value.c_str(), 1);
        }
        Entity::device = (device != nullptr) ? device : "softhca0:1";
        Log::start();
        body(parent);
        Log::expect_silence();
    };
}

void isolated(const Variables &variables, const std::function<void()> &body)
{
    EXPECT_TRUE(Child(on_device(variables, [&](Channel &) {
                    body();
                })).succeeded());
}

Settings operator+(Settings first, const Settings &second)
{
    for (const auto &[name, value] : second) {
        first[name] = value;
    }
    return first;
}

uct_ep_h greet(const Entity &sender, const Address &address, uint32_t stream)
{
    uct_ep_h ep = sender.connect(address);

    must_succeed(sender.send(ep, numbered(stream, 0, STREAM_MAX_LENGTH)));
    must_succeed(flush(sender, ep));
    return ep;
}

uct_ep_h greet(const Entity &sender, Entity &receiver)
{
    uct_ep_h ep = greet(sender, receiver.address());

    EXPECT_TRUE(receiver.progress_until(
            [&] { return !receiver.received.empty(); }));
    receiver.received.clear();
    return ep;
}

ucs_status_t put(const Entity &sender, uct_ep_h ep, const std::string &bytes,
                 uint64_t address, uct_rkey_t rkey)
{
    return retry(sender, [&] {
        return uct_ep_put_short(ep, bytes.data(), bytes.size(), address, rkey);
    });
}

Receiver::Receiver(const Variables &variables, const Settings &settings) :
    Child(on_device(variables,
                    [&](Channel &parent) {
                        Entity        entity(settings);
                        StreamChecker checker(entity, STREAM_MAX_LENGTH);

                        parent.put(entity.address());
                        while (entity.progress_until([&] {
                            return parent.has_message();
                        }) && (parent.receive() == "count")) {
                            parent.put(checker.total);
                        }
                    })),
    address(get<Address>())
{
}

size_t Receiver::count() const
{
    send("count");
    return get<size_t>();
}
