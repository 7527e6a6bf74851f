/* SPDX-License-Identifier: BSD-3-Clause */

// Networks that lose rdma_cm's messages, or whose addresses are not plain.

#include "fixture.h"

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

TEST(SoftNetwork, OnePacketLostAtClosingLeavesTheNeighboursAlone)
{
    KNOWN_FAULT("a closing receiver waits for 1 s, and its request is repeated "
                "only after 4.3 s");

    isolated({}, [] {
        Receiver stays, leaves(Variables{ { "CM_PACKETS", "lose:req:1" } });
        Entity   sender;
        uct_ep_h to_stays  = sender.connect(stays.address),
                 to_leaves = sender.connect(leaves.address);

        deliver(sender, to_stays, 0);
        deliver(sender, to_leaves, 0);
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

// The receiver calls the sender back as it closes.
void talk_and_close(const Settings &settings)
{
    auto   receiver = std::make_unique<Entity>(settings);
    Entity sender(settings);

    ASSERT_EQ(sender.status, UCS_OK);
    uct_ep_h ep = sender.connect(receiver->address());
    stream(sender, ep, *receiver, 50);
    ASSERT_EQ(flush(sender, ep), UCS_OK);
    receiver.reset();
    EXPECT_EQ(sender.send(ep, "late"), UCS_ERR_CONNECTION_RESET);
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

// A network namespace of this process's own, with its loopback up
bool enter_namespace()
{
    std::string uid_map = "0 " + std::to_string(getuid()) + " 1";

    return (unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0) &&
           (std::ofstream("/proc/self/uid_map") << uid_map << std::flush) &&
           (system("ip link set lo up") == 0); // NOLINT(cert-env33-c)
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
        // NOLINTNEXTLINE(cert-env33-c)
        return system("ip address add fe80::7f00:1/64 dev lo nodad") == 0;
    };

    if (!can_run_in_namespace(add_address)) {
        GTEST_SKIP() << "this needs user namespaces, IPv6 and iproute2";
    }

    isolated({ { "LINK_LOCAL", "y" } }, [&] {
        ASSERT_TRUE(enter_namespace());

        // A RoCE port has such a GID even if its interface lacks the address.
        EXPECT_EQ(Entity().status, UCS_ERR_NO_DEVICE);
        EXPECT_TRUE(Log::take("no usable port"));
        ASSERT_TRUE(add_address());
        talk_and_close({});
    });
}

} // namespace
