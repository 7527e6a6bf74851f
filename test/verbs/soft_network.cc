/* SPDX-License-Identifier: BSD-3-Clause */

// Networks that lose rdma_cm's messages, or whose addresses are not plain.

#include "fixture.h"

#include "cm_calls.h"

#include <deque>
#include <fstream>
#include <sched.h>
#include <unistd.h>

namespace {

void deliver(const Entity &sender, uct_ep_h ep, uint32_t number)
{
    ASSERT_EQ(sender.send(ep, numbered(0, number, STREAM_MAX_LENGTH)), UCS_OK);
    ASSERT_EQ(flush(sender, ep), UCS_OK);
}

// The first receiver's QP is connected, and the second joins it.
TEST(SoftNetwork, ConnectingSurvivesLostLateAndRepeatedPackets)
{
    for (const char *rules :
         { "lose:req:1-2", "lose:rep:1", "lose:rtu:1", "lose:rej:1",
           "delay:req:1-2,delay:rep:1,delay:rej:1",
           "repeat:req:1-2,repeat:rep:1,repeat:rtu:1,repeat:rej:1" }) {
        const Variables network = { { "CM_PACKETS", rules },
                                    { "CM_TIMEOUT", "100" } };

        SCOPED_TRACE(rules);
        isolated(network, [] {
            Entity   first(one_job()), second(one_job()), sender;
            uct_ep_h to_first  = sender.connect(first.address()),
                     to_second = sender.connect(second.address());

            stream(sender, to_first, first, 50);
            stream(sender, to_second, second, 50);
            usleep(100000);
            stream(sender, to_first, first, 50);
            stream(sender, to_second, second, 50);
            EXPECT_TRUE(sender.failures.empty());
        });
    }
}

TEST(SoftNetwork, ALostRequestToDisconnectIsRepeated)
{
    isolated({ { "CM_PACKETS", "lose:dreq:1" }, { "CM_TIMEOUT", "100" } }, [] {
        Entity   sender, receiver(one_job());
        uct_ep_h ep = sender.connect(receiver.address());

        deliver(sender, ep, 0);
        ASSERT_EQ(connections_accepted(), 1U);
        uct_ep_destroy(ep);
        EXPECT_TRUE(progress_until({ &sender, &receiver },
                                   [] { return connections_accepted() == 0; }));
    });
}

TEST(SoftNetwork, OnePacketLostAtClosingLeavesTheNeighboursAlone)
{
    isolated({}, [] {
        Receiver stays, leaves(Variables{ { "CM_PACKETS", "lose:any:2-100" } });
        Entity   sender;
        uct_ep_h to_stays  = sender.connect(stays.address),
                 to_leaves = sender.connect(leaves.address);

        deliver(sender, to_leaves, 0);
        deliver(sender, to_stays, 0);
        leaves.send("exit");
        ASSERT_TRUE(leaves.succeeded());

        ASSERT_TRUE(sender.progress_until([&] {
            return sender.try_send(to_leaves, "late") ==
                   UCS_ERR_CONNECTION_RESET;
        }));
        deliver(sender, to_stays, 1);
    });
}

TEST(SoftNetwork, LinksOutliveABondsFailover)
{
    for (const char *mode : { "xrc", "rc" }) {
        isolated({ { "FAILOVER", "2" } }, [&] {
            Entity sender(Settings{ { "MODE", mode } }),
                    receiver(Settings{ { "MODE", mode } });
            uct_ep_h ep = sender.connect(receiver.address());

            stream(sender, ep, receiver, 20);
            keep_doing([&] { sender.progress(), receiver.progress(); }, 0.1);
            ASSERT_EQ(sender.send(ep, "after"), UCS_OK);
            ASSERT_EQ(flush(sender, ep), UCS_OK);
            EXPECT_TRUE(receiver.progress_until(
                    [&] { return !receiver.received.empty(); }));
        });
    }
}

void talk_and_close(const Settings &settings)
{
    auto   receiver = std::make_unique<Entity>(settings);
    Entity sender(settings);

    ASSERT_EQ(sender.status, UCS_OK);
    uct_ep_h ep = sender.connect(receiver->address());
    stream(sender, ep, *receiver, 50);
    ASSERT_EQ(flush(sender, ep), UCS_OK);
    receiver.reset();
    EXPECT_TRUE(sender.progress_until([&] {
        return sender.try_send(ep, "late") == UCS_ERR_CONNECTION_RESET;
    }));
}

TEST(SoftNetwork, AGidIndexMayNameALinkLocalAddress)
{
    Receiver ipv4(Variables{ { "NODE", "1" } });

    isolated({ { "LINK_LOCAL", "y" } }, [&] {
        const Settings settings = { { "GID_INDEX", "0" } };

        ASSERT_NO_FATAL_FAILURE(talk_and_close(settings));
        EXPECT_FALSE(Entity(settings).can_reach(ipv4.address));
    });
}

bool shell(const char *command)
{
    return system(command) == 0; // NOLINT(cert-env33-c): fixed commands
}

// A network namespace of this process's own, with its loopback up
bool enter_namespace()
{
    std::string uid_map = "0 " + std::to_string(getuid()) + " 1";

    return (unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0) &&
           (std::ofstream("/proc/self/uid_map") << uid_map << std::flush) &&
           shell("ip link set lo up");
}

bool can_run_in_namespace(const std::function<bool()> &step)
{
    return Child([&](Channel &) {
               _exit((enter_namespace() && step()) ? 0 : 1);
           })
            .succeeded();
}

TEST(SoftNetwork, APortMayHaveOnlyALinkLocalAddress)
{
    auto add_address = [] {
        return shell("ip address add fe80::7f00:1/64 dev lo nodad");
    };

    if (!can_run_in_namespace(add_address)) {
        GTEST_SKIP() << "this needs user namespaces, IPv6 and iproute2";
    }

    isolated({ { "LINK_LOCAL", "y" } }, [&] {
        ASSERT_TRUE(enter_namespace());

        // A RoCE port has such a GID even if its interface lacks the address.
        EXPECT_EQ(Entity().status, UCS_ERR_NO_DEVICE);
        EXPECT_TRUE(contains(Log::take_all(),
                             "skipping softhca0:1: its network "
                             "interface has no IP address"));
        ASSERT_TRUE(add_address());
        talk_and_close({});
    });
}

// A receiver on the second port of node 1
struct SecondPort : Child {
    explicit SecondPort(const char *subnets) :
        Child(on_device({ { "NODE", "1" }, { "SUBNETS", subnets } },
                        [](Channel &parent) {
                            Entity::device = "softhca0:2";
                            Entity entity;

                            parent.put(entity.address());
                            parent.receive();
                        })),
        address(get<Address>())
    {
    }

    Address address;
};

// So that an endpoint's failure is logged
void drop_error_handler(uct_iface_params_t &params)
{
    params.field_mask &= ~UCT_IFACE_PARAM_FIELD_ERR_HANDLER;
}

// In a namespace: node 1's addresses, on two interfaces in one subnet
bool share_a_subnet(int arp_ignore)
{
    return shell("ip link add name rail1 type veth peer name rail2 &&"
                 "ip address add 127.0.0.2/16 dev rail1 && ip link set rail1 "
                 "up &&"
                 "ip address add 127.0.1.2/16 dev rail2 && ip link set rail2 "
                 "up") &&
           (std::ofstream("/proc/sys/net/ipv4/conf/all/arp_ignore")
            << arp_ignore << std::flush);
}

struct SoftSubnet : testing::Test {
    void SetUp() override
    {
        if (!can_run_in_namespace([] { return share_a_subnet(0); })) {
            GTEST_SKIP() << "this needs user namespaces, iproute2, veth and "
                            "/proc/sys";
        }
    }
};

TEST_F(SoftSubnet, ARequestThatMayHaveMissedItsPortNamesTheRemedy)
{
    isolated({ { "PROFILE", "xrc-two-ports" } }, [] {
        ASSERT_TRUE(enter_namespace() && share_a_subnet(0));
        SecondPort peer("shared");
        Entity     sender({}, drop_error_handler);

        EXPECT_EQ(sender.send(sender.connect(peer.address), "lost"),
                  UCS_ERR_UNREACHABLE);
        sender.progress();
        EXPECT_TRUE(Log::take("arp_ignore=2"));
    });
}

TEST_F(SoftSubnet, WithArpIgnoreARejectionMeansThatThePeerHasClosed)
{
    isolated({ { "PROFILE", "xrc-two-ports" } }, [] {
        ASSERT_TRUE(enter_namespace() && share_a_subnet(2));
        SecondPort peer("routed");
        Entity     sender;

        peer.send();
        ASSERT_TRUE(peer.succeeded());
        EXPECT_EQ(sender.send(sender.connect(peer.address), "lost"),
                  UCS_ERR_CONNECTION_RESET);
    });
}

TEST(SoftNetwork, SubnetBitsKeepAPortToItsOwnRail)
{
    isolated({ { "PROFILE", "xrc-two-ports" }, { "SUBNETS", "separate" } }, [] {
        const Settings rails = { { "SUBNET_BITS", "24" } };
        SecondPort     peer("separate");
        Entity         unaware({}, drop_error_handler);

        EXPECT_EQ(unaware.send(unaware.connect(peer.address), "lost"),
                  UCS_ERR_UNREACHABLE);
        unaware.progress();
        ASSERT_TRUE(Log::take("UCX_XRCINLINE_SUBNET_BITS"));

        EXPECT_FALSE(Entity(rails).can_reach(peer.address));
        EXPECT_TRUE(Entity(Settings{ { "SUBNET_BITS", "23" } })
                            .can_reach(peer.address));

        Entity::device = "softhca0:2";
        Entity same_rail(rails);
        EXPECT_TRUE(same_rail.can_reach(peer.address));
        EXPECT_EQ(same_rail.send(same_rail.connect(peer.address), "fine"),
                  UCS_OK);
    });
}

} // namespace
