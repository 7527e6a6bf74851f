/* SPDX-License-Identifier: BSD-3-Clause */

// What the network can do to rdma_cm's messages and addresses.

#include "softhca.h"

#include <chrono>

namespace {

// A connection within one process, made a step at a time
struct Attempt {
    Attempt()
    {
        client.connect(listener.listen());
    }

    void take_request()
    {
        server.emplace(listener.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
    }

    void accept()
    {
        take_request();
        server->create_qp();
        ASSERT_EQ(rdma_accept(server->id, nullptr), 0);
    }

    void establish()
    {
        accept();
        client.expect(RDMA_CM_EVENT_ESTABLISHED);
        server->expect(RDMA_CM_EVENT_ESTABLISHED);
    }

    CmId                listener, client;
    std::optional<CmId> server;
};

bool hears(const CmId &id, double seconds)
{
    return becomes_readable(id.channel->fd, seconds);
}

double seconds_for(const std::function<void()> &action)
{
    auto start = std::chrono::steady_clock::now();

    action();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() -
                                         start)
            .count();
}

// With a timeout of 0.1 s
void with_packets(const char *rules, const std::function<void()> &body)
{
    SCOPED_TRACE(rules);
    isolated({ { "CM_PACKETS", rules }, { "CM_TIMEOUT", "100" } }, body);
}

TEST(Packets, ALostRequestIsRepeatedAfterTheKernelsTimeout)
{
    isolated({ { "CM_PACKETS", "lose:req:1" } }, [] {
        double seconds = seconds_for([] { Attempt().establish(); });

        EXPECT_GE(seconds, 4.29);
        EXPECT_LT(seconds, 2 * 4.29);
    });
}

TEST(Packets, EachStepOfConnectingMayBeLostOrLate)
{
    const std::map<std::string, double> cases = { { "lose:rep:1", 0.1 },
                                                  { "lose:rtu:1-2", 0.2 },
                                                  { "delay:req:1", 0.05 },
                                                  { "delay:req:1,delay:rep:1",
                                                    0.1 } };

    for (const auto &each : cases) {
        with_packets(each.first.c_str(), [&] {
            EXPECT_GE(seconds_for([] { Attempt().establish(); }), each.second);
        });
    }
}

TEST(Packets, ARequestIsSentSixteenTimes)
{
    isolated({ { "CM_PACKETS", "lose:req:1-15" }, { "CM_TIMEOUT", "10" } },
             [] { Attempt().take_request(); });
    isolated({ { "CM_PACKETS", "lose:req:1-16" }, { "CM_TIMEOUT", "10" } }, [] {
        Attempt attempt;

        EXPECT_EQ(attempt.client.expect(RDMA_CM_EVENT_UNREACHABLE).status,
                  -ETIMEDOUT);
        EXPECT_FALSE(hears(attempt.listener, 0.05));
    });
}

TEST(Packets, DuplicatesOfAConnectionThatLastsAreDropped)
{
    with_packets("repeat:req:1,repeat:rep:1,repeat:rtu:1", [] {
        Attempt attempt;

        attempt.establish();
        EXPECT_FALSE(hears(attempt.listener, 0.2));
        EXPECT_FALSE(hears(attempt.client, 0.01));
        EXPECT_FALSE(hears(*attempt.server, 0.01));
    });
}

TEST(Packets, ARejectedRequestIsForgottenAndItsRepeatLooksNew)
{
    with_packets("lose:rej:1", [] {
        Attempt attempt;

        for (const char *answer : { "1", "2" }) {
            attempt.take_request();
            ASSERT_EQ(rdma_reject(attempt.server->id, answer, 1), 0);
        }
        EXPECT_EQ(attempt.client.expect(RDMA_CM_EVENT_REJECTED).data[0], '2');
    });

    // The copy comes 1 s later, by when the first has had its answer.
    isolated({ { "CM_PACKETS", "repeat:req:1" }, { "CM_TIMEOUT", "2000" } },
             [] {
                 Attempt attempt;

                 attempt.take_request();
                 ASSERT_EQ(rdma_reject(attempt.server->id, nullptr, 0), 0);
                 attempt.client.expect(RDMA_CM_EVENT_REJECTED);
                 attempt.take_request();
             });
}

TEST(Packets, DisconnectingIsRepeatedOnlyWhileTheIdLasts)
{
    with_packets("lose:dreq:1,lose:drep:1", [] {
        Attempt attempt;

        attempt.establish();
        EXPECT_GE(seconds_for([&] {
                      ASSERT_EQ(rdma_disconnect(attempt.server->id), 0);
                      attempt.client.expect(RDMA_CM_EVENT_DISCONNECTED);
                      ASSERT_EQ(rdma_disconnect(attempt.client.id), 0);
                      EXPECT_EQ(
                              attempt.server->expect(RDMA_CM_EVENT_DISCONNECTED)
                                      .status,
                              0);
                  }),
                  0.2);
    });
    with_packets("lose:dreq:1", [] {
        Attempt attempt;

        attempt.establish();
        attempt.server.reset();
        EXPECT_FALSE(hears(attempt.client, 0.3));
    });
}

} // namespace
