/* SPDX-License-Identifier: BSD-3-Clause */

// Devices that lack something, or that answer in odd ways.

#include "fixture.h"

#include <deque>
#include <linux/capability.h>
#include <regex>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

const Settings REPORT = { { "REPORT", "y" } };

ptrdiff_t occurrences(const std::string &text, const std::string &part)
{
    std::regex expression(part);

    return std::distance(
            std::sregex_iterator(text.begin(), text.end(), expression),
            std::sregex_iterator());
}

// The second receiver joins the QP, and so is told that the sender leaves.
TEST(SoftDevices, GrantsAroundTheHeaderSize)
{
    for (const char *profile : { "xrc-clamp-inline", "rc" }) {
        for (size_t grant : { 0, 1, 7, 8, 9 }) {
            SCOPED_TRACE(profile + (" " + std::to_string(grant)));
            isolated({ { "PROFILE", profile },
                       { "MAX_INLINE", std::to_string(grant) } },
                     [&] {
                         Entity      first(one_job()), second(one_job());
                         auto        sender = std::make_unique<Entity>(REPORT);
                         const auto &cap    = sender->attr.cap;
                         uct_ep_h    ep     = sender->connect(second.address());
                         Region      target(second, "........");

                         EXPECT_EQ(cap.am.max_short, (grant < 8) ? 0 : grant);
                         EXPECT_EQ(bool(cap.flags & UCT_IFACE_FLAG_AM_SHORT),
                                   grant >= 8);
                         EXPECT_EQ(cap.put.max_short, (grant < 8) ? 64 : grant);

                         stream(*sender, sender->connect(first.address()),
                                first, 300);
                         stream(*sender, ep, second, 300);
                         EXPECT_EQ(retry(*sender,
                                         [&] {
                                             return uct_ep_put_short(
                                                     ep, "p", 1,
                                                     target.address(),
                                                     target.rkey);
                                         }),
                                   UCS_OK);
                         EXPECT_EQ(flush(*sender, ep), UCS_OK);
                         EXPECT_EQ(target.bytes, "p.......");
                         EXPECT_EQ(bool(contains(report_of(sender),
                                                 " inline=0 ")),
                                   grant < 8);
                     });
        }
    }
}

TEST(SoftDevices, TheProbeFindsEachLimitOnceInFewTries)
{
    const struct {
        const char *profile;
        Settings    settings;
        size_t      max_short;
        int         max_tries; // for XRC and RC together
    } cases[] = {
        { "xrc", {}, 108, 2 },
        { "xrc", { { "MAX_INLINE", "20" } }, 20, 2 },
        { "xrc", { { "MAX_INLINE", "inf" } }, 812, 28 },
        { "xrc", { { "MAX_INLINE", "inf" }, { "MODE", "rc" } }, 828, 14 },
        { "xrc-no-inline", {}, 0, 6 },
        { "rc-ignore-inline", {}, 0, 3 },
        { "rc-inflate-inline", {}, 64, 1 },
        { "rc-inflate-inline", { { "MAX_INLINE", "inf" } }, 96, 14 },
        { "xrc-clamp-inline", {}, 48, 2 },
        { "xrc-zero-inline", {}, 48, 16 },
        { "xrc-refuse-inline",
          { { "MAX_INLINE", "256" }, { "TX_QUEUE_LEN", "16" } },
          200,
          20 },
        { "xrc-refuse-inline", { { "TX_QUEUE_LEN", "1024" } }, 16, 16 }
    };

    for (const auto &one : cases) {
        SCOPED_TRACE(one.profile + testing::PrintToString(one.settings));
        isolated({ { "PROFILE", one.profile } }, [&] {
            Log::listen_to(UCS_LOG_LEVEL_DEBUG);
            Entity a(one.settings);
            auto tries = occurrences(Log::take_all(), "inline bytes, and got");

            EXPECT_EQ(a.attr.cap.am.max_short, one.max_short);
            EXPECT_GE(tries, 1);
            EXPECT_LE(tries, one.max_tries);

            EXPECT_EQ(a.reopen(one.settings), UCS_OK);
            stream(a, a.connect(a.address()), a, 100);
            EXPECT_EQ(occurrences(Log::take_all(), "inline bytes, and got"), 0);
            Log::listen_to(UCS_LOG_LEVEL_WARN);
        });
    }
}

TEST(SoftDevices, ShortSendsKeepToTheGrantThoughAQueryReportsMore)
{
    isolated({ { "PROFILE", "rc-inflate-inline" } }, [] {
        Entity      a;
        uct_ep_h    ep      = a.connect(a.address());
        std::string longest = pattern(a.attr.cap.am.max_short, 0);

        EXPECT_EQ(longest.size(), 64U);
        ASSERT_EQ(a.send(ep, longest), UCS_OK);
        ASSERT_EQ(flush(a, ep), UCS_OK);
        ASSERT_TRUE(a.progress_until([&] { return !a.received.empty(); }));
        EXPECT_EQ(a.received[0], longest);
    });
}

// As hns does, this device grants more than the path MTU, and refuses to post
// it.
TEST(SoftDevices, ShortSendsKeepToThePathMtu)
{
    isolated({ { "PROFILE", "xrc-clamp-inline" }, { "MAX_INLINE", "4096" } },
             [] {
                 Entity      a(Settings{ { "MAX_INLINE", "inf" } });
                 uct_ep_h    ep      = greet(a, a);
                 std::string longest = pattern(a.attr.cap.am.max_short, 0);

                 EXPECT_GE(longest.size(), 1024U);
                 ASSERT_EQ(Entity::try_short(ep, longest), UCS_OK);
                 ASSERT_EQ(flush(a, ep), UCS_OK);
                 ASSERT_TRUE(
                         a.progress_until([&] { return !a.received.empty(); }));
                 EXPECT_EQ(a.received[0], longest);
             });
}

TEST(SoftDevices, WithInlineOffNoQpAsksForAny)
{
    // This device refuses any request but 0.
    isolated({ { "PROFILE", "xrc-refuse-inline" }, { "MAX_INLINE", "0" } }, [] {
        const Settings settings = one_job() + Settings{ { "MAX_INLINE", "0" } };

        Log::listen_to(UCS_LOG_LEVEL_DEBUG);
        Entity sender(settings), first(settings), second(settings);
        EXPECT_EQ(occurrences(Log::take_all(), "asked for [1-9]"), 0);
        Log::listen_to(UCS_LOG_LEVEL_WARN);

        stream(sender, sender.connect(first.address()), first, 20);
        stream(sender, sender.connect(second.address()), second, 20);
    });
}

// The soft HCA reads a buffer only at the next poll.
TEST(SoftDevices, BounceBuffersAreHeldUntilTheirCompletion)
{
    isolated({ { "PROFILE", "rc-ignore-inline" } }, [] {
        Entity                sender(Settings{ { "TX_BUFS", "4" } });
        std::deque<Entity>    receivers(3);
        std::vector<uct_ep_h> eps;

        for (Entity &receiver : receivers) {
            eps.push_back(sender.connect(receiver.address()));
            stream(sender, eps.back(), receiver, 1);
            ASSERT_EQ(flush(sender, eps.back()), UCS_OK);
        }

        // Lone sends, on QPs that then fall idle, hold what they can.
        ASSERT_EQ(sender.try_send(eps[0], pattern(100, 0)), UCS_OK);
        ASSERT_EQ(sender.try_send(eps[1], pattern(100, 1)), UCS_OK);
        ASSERT_EQ(sender.try_send(eps[2], pattern(100, 2)), UCS_OK);

        // The last is kept for other nodes.
        Pending fourth(
                [&] { return sender.try_send(eps[2], pattern(100, 3)); });
        ASSERT_EQ(fourth.run(), UCS_ERR_NO_RESOURCE);
        ASSERT_EQ(uct_ep_pending_add(eps[2], &fourth, 0), UCS_OK);

        ASSERT_TRUE(progress_until({ &sender, &receivers[2] }, [&] {
            return receivers[2].received.size() == 2;
        }));
        EXPECT_EQ(receivers[2].received,
                  (std::vector{ pattern(100, 2), pattern(100, 3) }));
        stream(sender, eps[2], receivers[2], 300);
        for (int i = 0; i < 2; ++i) {
            ASSERT_TRUE(receivers[i].progress_until(
                    [&] { return !receivers[i].received.empty(); }));
            EXPECT_EQ(receivers[i].received[0], pattern(100, i));
        }
    });
}

TEST(SoftDevices, WithNoSrqEachQpHasAReceiveQueue)
{
    for (const char *profile : { "rc-no-srq", "rc-broken-srq" }) {
        isolated({ { "PROFILE", profile } }, [] {
            Log::listen_to(UCS_LOG_LEVEL_DIAG);
            auto   receiver = std::make_unique<Entity>(REPORT);
            Entity first, second;

            EXPECT_TRUE(
                    contains(Log::take_all(), "each QP gets a receive queue"));
            stream(first, first.connect(receiver->address()), *receiver, 300);
            stream(second, second.connect(receiver->address()), *receiver, 300);
            EXPECT_TRUE(contains(report_of(receiver), "srqs=0"));
        });
    }
}

TEST(SoftDevices, WithoutUsableXrcAutoSaysWhyAndForcedXrcFails)
{
    const std::map<std::string, Variables> devices = {
        { "has no XRC", { { "PROFILE", "rc" } } },
        { "ibv_open_qp failed", { { "PROFILE", "xrc-no-open-qp" } } },
        { "ibv_open_xrcd failed",
          { { "PROFILE", "xrc" },
            { "FAIL", "ibv_open_xrcd:1,ibv_open_xrcd:2" } } }
    };

    for (const auto &device : devices) {
        isolated(device.second, [&] {
            EXPECT_EQ(Entity(Settings{ { "MODE", "xrc" } }).status,
                      UCS_ERR_UNSUPPORTED);
            EXPECT_TRUE(contains(Log::take_all(), device.first));

            Log::listen_to(UCS_LOG_LEVEL_DIAG);
            auto a = std::make_unique<Entity>(REPORT);
            EXPECT_TRUE(contains(Log::take_all(), device.first));
            stream(*a, a->connect(a->address()), *a, 20);
            EXPECT_TRUE(contains(report_of(a), "mode=rc"));
        });
    }
}

TEST(SoftDevices, AnXrcPeerAndAnRcPeerTalkBothWays)
{
    Receiver plain(Variables{ { "PROFILE", "rc" }, { "NODE", "1" } });

    isolated({ { "PROFILE", "xrc" } }, [&] {
        Entity xrc, rc(Settings{ { "MODE", "rc" } }),
                strict(Settings{ { "MODE", "xrc" } });
        uct_ep_h ep = xrc.connect(plain.address);

        ASSERT_EQ(xrc.send(ep, numbered(0, 0, STREAM_MAX_LENGTH)), UCS_OK);
        stream(rc, rc.connect(xrc.address()), xrc, 300);
        stream(strict, strict.connect(xrc.address()), xrc, 300);

        EXPECT_FALSE(strict.can_reach(plain.address));
        EXPECT_FALSE(rc.can_reach(strict.address()));
        EXPECT_EQ(strict.try_connect(plain.address, &ep), UCS_ERR_UNREACHABLE);
        EXPECT_TRUE(Log::take("UCX_XRCINLINE_MODE=auto"));
    });
    EXPECT_TRUE(eventually([&] { return plain.count() == 1; }));
}

// Each connection takes two of the node's 8 QPs.
TEST(SoftDevices, RunningOutOfQpsGivesTheCountAndTheLimit)
{
    isolated({ { "PROFILE", "xrc-few-qps" }, { "NODE", "8" } }, [] {
        std::deque<Entity>    receivers(5);
        Entity                sender;
        std::vector<uct_ep_h> eps;

        for (int i = 0; i < 4; ++i) {
            eps.push_back(sender.connect(receivers[i].address()));
            stream(sender, eps.back(), receivers[i], 1);
        }

        EXPECT_EQ(
                sender.send(sender.connect(receivers[4].address()), "refused"),
                UCS_ERR_EXCEEDS_LIMIT);
        EXPECT_TRUE(
                Log::take("this process has 4 QPs, and the device allows 8"));

        uct_ep_destroy(eps[0]);
        keep_doing(
                [&] {
                    sender.progress();
                    receivers[0].progress();
                },
                1);
        stream(sender, sender.connect(receivers[4].address()), receivers[4],
               20);
    });
}

TEST(SoftDevices, ASmallMemlockLimitIsNamedWithTheAmountNeeded)
{
    isolated({}, [] {
        __user_cap_header_struct header  = { _LINUX_CAPABILITY_VERSION_3, 0 };
        __user_cap_data_struct   none[2] = {};
        rlimit                   limit;
        std::smatch              needed;

        ASSERT_EQ(syscall(SYS_capset, &header, none), 0);
        ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
        limit.rlim_cur = 65536;
        ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);

        const Settings small = { { "TX_BUFS", "16" },
                                 { "RX_QUEUE_LEN", "16" } };
        EXPECT_EQ(Entity(small).status, UCS_ERR_NO_MEMORY);
        std::string log = Log::take_all();
        ASSERT_TRUE(std::regex_search(
                log, needed,
                std::regex("needs at least ([0-9]+) KiB of locked memory, and "
                           "its limit is 64 KiB: raise 'ulimit -l'")))
                << log;

        {
            std::string device = std::exchange(Entity::device, "memory");
            Entity      memory;
            stream(memory, memory.connect(memory.address()), memory, 20);
            Entity::device = device;
        }

        limit.rlim_cur = std::stoul(needed[1]) * 1024;
        ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
        Entity enough(small);
        stream(enough, enough.connect(enough.address()), enough, 100);
    });
}

TEST(SoftDevices, AGidIndexChoosesTheAddress)
{
    isolated({ { "NODE", "3" } }, [] {
        EXPECT_EQ(Entity(Settings{ { "GID_INDEX", "0" },
                                   { "PKEY", "0x7fff" },
                                   { "SOURCE_ADDRESS", "127.0.0.4/31" } })
                          .status,
                  UCS_OK);

        Log::listen_to(UCS_LOG_LEVEL_DIAG);
        EXPECT_EQ(Entity(Settings{ { "GID_INDEX", "1" } }).status,
                  UCS_ERR_NO_DEVICE);
        EXPECT_TRUE(contains(Log::take_all(),
                             "UCX_XRCINLINE_GID_INDEX names no GID"));
    });
}

} // namespace
