/* SPDX-License-Identifier: BSD-3-Clause */

// What the network can do to rdma_cm's messages and addresses.

#include "softhca.h"

#include <arpa/inet.h>
#include <chrono>
#include <net/if.h>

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

// Both ends count, since they are in one process.
TEST(Addresses, AFailoverTellsTheIdsOnAPortAndEndsNothing)
{
    isolated({ { "FAILOVER", "2" } }, [] {
        CmId bound, unbound;

        ASSERT_EQ(bound.bind(device_address()), 0);
        Attempt attempt;
        attempt.establish();
        for (const CmId *id : { &bound, &attempt.client, &*attempt.server }) {
            id->expect(RDMA_CM_EVENT_ADDR_CHANGE);
        }
        EXPECT_FALSE(hears(unbound, 0.01));

        ASSERT_EQ(post_receive(attempt.server->id->qp, {}), 0);
        ASSERT_EQ(Work(IBV_WR_SEND, {}).post(attempt.client.id->qp), 0);
        EXPECT_EQ(next_completion(attempt.client.id->send_cq).status,
                  IBV_WC_SUCCESS);
    });
}

sockaddr_in port_address(int node, int port, uint16_t service = 0)
{
    return { AF_INET,
             htons(service),
             { htonl(0x7f000000 + ((port - 1) << 8) + node + 1) },
             {} };
}

TEST(Addresses, SeparateRailsDoNotResolveEachOther)
{
    isolated({ { "PROFILE", "xrc-two-ports" }, { "SUBNETS", "separate" } }, [] {
        for (int port : { 1, 2 }) {
            CmId        id;
            sockaddr_in target = port_address(1, port);

            ASSERT_EQ(id.bind(port_address(0, 2)), 0);
            ASSERT_EQ(rdma_resolve_addr(id.id, nullptr,
                                        reinterpret_cast<sockaddr *>(&target),
                                        100),
                      0);
            id.expect((port == 2) ? RDMA_CM_EVENT_ADDR_RESOLVED :
                                    RDMA_CM_EVENT_ADDR_ERROR);
        }
    });
}

TEST(Addresses, InASharedSubnetTheFirstPortRejectsTheSecondsRequests)
{
    Child server(with(
            { { "PROFILE", "xrc-two-ports" },
              { "SUBNETS", "shared" },
              { "NODE", "1" } },
            [](Channel &parent) {
                CmId listeners[2];

                for (int port : { 1, 2 }) {
                    ASSERT_EQ(listeners[port - 1].bind(
                                      port_address(1, port, 7000)),
                              0);
                    ASSERT_EQ(rdma_listen(listeners[port - 1].id, 0), 0);
                }
                parent.send();
                CmId refused(
                        listeners[0].expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
                ASSERT_EQ(rdma_reject(refused.id, nullptr, 0), 0);
                parent.receive();
            }));

    server.receive();
    isolated({ { "PROFILE", "xrc-two-ports" } }, [] {
        for (int port : { 1, 2 }) {
            CmId client;

            client.connect(port_address(1, port, 7000));
            EXPECT_EQ(client.expect(RDMA_CM_EVENT_REJECTED).status,
                      (port == 1) ? 28 : 8);
        }
    });
    server.send();
    EXPECT_TRUE(server.succeeded());
}

TEST(Addresses, ALinkLocalOneNeedsOurInterfacesIndex)
{
    isolated({ { "LINK_LOCAL", "y" } }, [] {
        ibv_context *context = must(rdma_get_devices(nullptr))[0];
        sockaddr_in6 address = { AF_INET6, 0, 0, {}, 0 };
        ibv_gid      gid;
        CmId         id;
        auto         bind = [&](uint32_t scope) {
            address.sin6_scope_id = scope;
            return rdma_bind_addr(id.id,
                                          reinterpret_cast<sockaddr *>(&address)) ?
                                   errno :
                                   0;
        };

        ASSERT_EQ(inet_pton(AF_INET6, "fe80::7f00:1", &address.sin6_addr), 1);
        ASSERT_EQ(ibv_query_gid(context, 1, 0, &gid), 0);
        EXPECT_EQ(memcmp(&gid, &address.sin6_addr, sizeof(gid)), 0);

        EXPECT_EQ(id.bind(port_address(0, 1)), EADDRNOTAVAIL);
        EXPECT_EQ(bind(0), EINVAL);
        EXPECT_EQ(bind(if_nametoindex("lo") + 1), ENODEV);
        EXPECT_EQ(bind(if_nametoindex("lo")), 0);
        EXPECT_EQ(id.id->port_num, 1);
    });
}

} // namespace
