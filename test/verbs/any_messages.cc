/* SPDX-License-Identifier: BSD-3-Clause */

// Active messages: order, credits, kept buffers, pending requests and wake-up.

#include "fixture.h"

#include <cstring>
#include <deque>
#include <thread>

namespace {

TEST(AnyMessages, KeepTheirOrderAndBytesPastTheWrapOfTheCount)
{
    for (const Settings &settings :
         { Settings{}, Settings{ { "MAX_INLINE", "0" } },
           Settings{ { "MODE", "rc" } }, Settings{ { "ISOLATE_PEERS", "y" } },
           TINY_QUEUES }) {
        SCOPED_TRACE(testing::PrintToString(settings));
        isolated({}, [&] {
            Entity a(settings), b(settings);

            stream(a, a.connect(b.address()), b, 1200);
            stream(b, b.connect(a.address()), a, 50);
            stream(a, a.connect(a.address()), a, 50);
        });
    }
}

DEVICE_TEST(AnyMessages, EveryLengthAroundTheLimitsArrives)
{
    Entity   a, b;
    uct_ep_h ep        = a.connect(b.address());
    size_t   max_short = std::max<size_t>(a.attr.cap.am.max_short, 8);

    for (size_t length : { size_t(0), size_t(1), size_t(8), max_short,
                           max_short + 1, a.attr.cap.am.max_bcopy }) {
        b.received.clear();
        ASSERT_TRUE(progress_until({ &a, &b }, [&] {
            return a.try_send(ep, pattern(length, 1)) == UCS_OK;
        }));
        ASSERT_TRUE(progress_until({ &a, &b },
                                   [&] { return !b.received.empty(); }));
        EXPECT_EQ(b.received[0], pattern(length, 1));
    }
}

DEVICE_TEST(AnyMessages, GatherListsSkipEmptyEntries)
{
    Entity      a, b;
    uct_ep_h    ep = a.connect(b.address());
    Region      source(a, pattern(5000, 1));
    uct_iov_t   iov[]  = { source.iov(100, 3), source.iov(0, 0),
                           source.iov(7, 5) };
    std::string header = "header";
    Completion  comp;

    stream(a, ep, b, 1);
    if (a.attr.cap.flags & UCT_IFACE_FLAG_AM_SHORT) {
        ASSERT_EQ(retry(a,
                        [&] {
                            return uct_ep_am_short_iov(ep, Entity::AM_ID, iov,
                                                       3);
                        }),
                  UCS_OK);
        ASSERT_TRUE(progress_until({ &a, &b },
                                   [&] { return !b.received.empty(); }));
        EXPECT_EQ(b.received[0],
                  source.bytes.substr(100, 3) + source.bytes.substr(7, 5));
        b.received.clear();
    }

    iov[2]              = source.iov(1000, 4000);
    ucs_status_t status = retry(a, [&] {
        return uct_ep_am_zcopy(ep, Entity::AM_ID, header.data(), header.size(),
                               iov, 3, 0, &comp);
    });
    header              = "HEADER";
    EXPECT_EQ(comp.wait(a, status), UCS_OK);
    ASSERT_TRUE(b.progress_until([&] { return !b.received.empty(); }));
    EXPECT_EQ(b.received[0], "header" + source.bytes.substr(100, 3) +
                                     source.bytes.substr(1000));
}

DEVICE_TEST(AnyMessages, KeptBuffersAreBoundedAlignedAndIntact)
{
    constexpr size_t         headroom = 13, limit = 32, count = 200;
    Entity                   a, b({ { "RX_QUEUE_LEN", std::to_string(limit) } },
                                  [](uct_iface_params_t &params) {
                    params.field_mask |= UCT_IFACE_PARAM_FIELD_RX_HEADROOM |
                                         UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT |
                                         UCT_IFACE_PARAM_FIELD_AM_ALIGN_OFFSET;
                    params.rx_headroom     = headroom;
                    params.am_alignment    = 256;
                    params.am_align_offset = 3;
                });
    uct_ep_h                 ep = a.connect(b.address());
    std::map<size_t, char *> kept;
    size_t                   sent = 0, received = 0;

    b.handler = [&](char *data, size_t, unsigned flags) {
        EXPECT_EQ(uintptr_t(data + 3) % 256, 0U);
        if (flags & UCT_CB_PARAM_FLAG_DESC) {
            memset(data - headroom, 0xff, headroom);
            kept[received] = data;
        }
        ++received;
        return (flags & UCT_CB_PARAM_FLAG_DESC) ? UCS_INPROGRESS : UCS_OK;
    };

    for (size_t round = 1; round <= 2; ++round) {
        ASSERT_TRUE(progress_until({ &a, &b }, [&] {
            sent += (sent < round * count) &&
                    (a.try_send(ep, pattern(500, sent)) == UCS_OK);
            return received == round * count;
        }));

        EXPECT_EQ(kept.size(), limit);
        for (const auto &[number, data] : std::exchange(kept, {})) {
            EXPECT_EQ(std::string(data, 500), pattern(500, number));
            uct_iface_release_desc(data - headroom);
        }
    }
}

DEVICE_TEST(AnyMessages, NothingOvertakesAPendingRequest)
{
    Entity              a(TINY_QUEUES), b(TINY_QUEUES);
    StreamChecker       checker(b, STREAM_MAX_LENGTH);
    uct_ep_h            ep = a.connect(b.address());
    std::deque<Pending> requests;

    for (uint32_t number = 0; number < 100; ++number) {
        requests.emplace_back([&, number] {
            return a.try_send(ep, numbered(0, number, STREAM_MAX_LENGTH));
        });
        while ((requests.back().run() != UCS_OK) &&
               (uct_ep_pending_add(ep, &requests.back(), 0) != UCS_OK)) {
        }
        if (number == 0) {
            EXPECT_EQ(uct_ep_flush(ep, 0, nullptr), UCS_ERR_NO_RESOURCE);
            EXPECT_EQ(uct_iface_flush(a.iface, 0, nullptr), UCS_INPROGRESS);
        }
        a.progress();
        b.progress();
    }

    EXPECT_TRUE(progress_until({ &a, &b }, [&] {
        return (uct_iface_flush(a.iface, 0, nullptr) == UCS_OK) &&
               (checker.total == 100);
    }));
}

DEVICE_TEST(AnyMessages, SleepersAreWokenByConnectionsMessagesAndCredits)
{
    constexpr uint32_t count = 300;
    Entity a(Settings{ { "CREDITS", "2" } }), b(Settings{ { "CREDITS", "2" } });
    StreamChecker checker(b, STREAM_MAX_LENGTH);
    uct_ep_h      ep   = a.connect(b.address());
    uint32_t      sent = 0;

    std::thread receiver([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        EXPECT_TRUE(sleep_until(b, [&] { return checker.total == count; }));
    });

    EXPECT_TRUE(sleep_until(a, [&] {
        while ((sent < count) &&
               (a.try_send(ep, numbered(0, sent, STREAM_MAX_LENGTH)) ==
                UCS_OK)) {
            ++sent;
        }
        return (sent == count) && (uct_ep_flush(ep, 0, nullptr) == UCS_OK);
    }));
    receiver.join();
}

DEVICE_TEST(AnyMessages, ArmingWithAMessageWaitingIsBusyAndLosesNothing)
{
    Entity   a, b;
    uct_ep_h ep = a.connect(b.address());

    stream(a, ep, b, 1);
    ASSERT_TRUE(sleep_until(b, [&] {
        return uct_iface_event_arm(b.iface, UCT_EVENT_RECV) == UCS_OK;
    }));
    ASSERT_EQ(a.send(ep, "first one"), UCS_OK);
    ASSERT_EQ(a.send(ep, "second one"), UCS_OK);
    ASSERT_EQ(flush(a, ep), UCS_OK);

    EXPECT_TRUE(eventually([&] {
        return uct_iface_event_arm(b.iface, UCT_EVENT_RECV) == UCS_ERR_BUSY;
    }));
    EXPECT_EQ(uct_iface_event_arm(b.iface, UCT_EVENT_RECV), UCS_ERR_BUSY);
    ASSERT_TRUE(b.progress_until([&] { return b.received.size() == 2; }));
    EXPECT_EQ(b.received,
              (std::vector<std::string>{ "first one", "second one" }));
}

DEVICE_TEST(AnyMessages, EveryoneConnectsToEveryoneAtOnce)
{
    constexpr uint32_t          size = 4, count = 20;
    std::deque<Entity>          entities;
    std::deque<StreamChecker>   checkers;
    std::vector<const Entity *> all;
    std::vector<uct_ep_h>       eps;
    std::vector<uint32_t>       sent(size_t(size) * size);

    for (uint32_t i = 0; i < size; ++i) {
        all.push_back(&entities.emplace_back(one_job()));
        checkers.emplace_back(entities.back(), STREAM_MAX_LENGTH);
    }
    for (uint32_t i = 0; i < size * size; ++i) {
        eps.push_back(entities[i / size].connect(entities[i % size].address()));
    }

    EXPECT_TRUE(progress_until(all, [&] {
        size_t total = 0;

        for (uint32_t i = 0; i < size * size; ++i) {
            sent[i] += (sent[i] < count) &&
                       (entities[i / size].try_send(
                                eps[i], numbered(i, sent[i],
                                                 STREAM_MAX_LENGTH)) == UCS_OK);
            total += checkers[i % size].counts[i];
        }
        return total == sent.size() * count;
    }));
}

DEVICE_TEST(AnyMessages, MoreSendersThanBuffersAllGetThrough)
{
    Entity                      receiver(Settings{ { "RX_QUEUE_LEN", "4" } });
    StreamChecker               checker(receiver, STREAM_MAX_LENGTH);
    std::deque<Entity>          senders;
    std::vector<const Entity *> all = { &receiver };
    std::vector<uct_ep_h>       eps;
    std::vector<uint32_t>       sent(4);

    for (size_t i = 0; i < sent.size(); ++i) {
        all.push_back(&senders.emplace_back(Settings{ { "TX_BUFS", "4" } }));
        eps.push_back(senders.back().connect(receiver.address()));
    }

    EXPECT_TRUE(progress_until(all, [&] {
        for (uint32_t i = 0; i < sent.size(); ++i) {
            sent[i] += (sent[i] < 50) &&
                       (senders[i].try_send(
                                eps[i], numbered(i, sent[i],
                                                 STREAM_MAX_LENGTH)) == UCS_OK);
        }
        return checker.total == sent.size() * 50;
    }));
}

DEVICE_TEST(AnyMessages, AReceiverWithNoCreditsLeftStallsNoNeighbour)
{
    Entity        sender, slow(one_job()), quick(one_job());
    StreamChecker checker(slow, STREAM_MAX_LENGTH);
    uct_ep_h      ep = sender.connect(slow.address());

    ASSERT_TRUE(progress_until({ &sender, &slow }, [&] {
        return sender.try_send(ep, numbered(1, 0, STREAM_MAX_LENGTH)) == UCS_OK;
    }));
    uint32_t sent = use_up_credits(sender, ep);
    Pending  waiting([&] {
        return sender.try_send(ep, numbered(0, sent, STREAM_MAX_LENGTH));
    });

    EXPECT_LE(sent, 128U);
    ASSERT_EQ(waiting.run(), UCS_ERR_NO_RESOURCE);
    ASSERT_EQ(uct_ep_pending_add(ep, &waiting, 0), UCS_OK);
    stream(sender, sender.connect(quick.address()), quick, 600);
    EXPECT_TRUE(progress_until({ &sender, &slow },
                               [&] { return checker.counts[0] == sent + 1; }));
}

} // namespace
