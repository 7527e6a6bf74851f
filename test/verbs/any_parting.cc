/* SPDX-License-Identifier: BSD-3-Clause */

// Closing, in every order, and failing.

#include "fixture.h"

#include <deque>

namespace {

DEVICE_TEST(AnyParting, SendsThatReturnedArriveAfterTheSenderHasClosed)
{
    Entity first(one_job()), second(one_job());
    auto   sender = std::make_unique<Entity>(Settings{ { "LINGER", "30s" } });

    for (Entity *receiver : { &first, &second }) {
        uct_ep_h ep = sender->connect(receiver->address());

        stream(*sender, ep, *receiver, 1);
        for (int i = 0; i < 4; ++i) {
            ASSERT_EQ(sender->send(ep, pattern(1000, i)), UCS_OK);
        }
    }
    sender.reset();

    for (Entity *receiver : { &first, &second }) {
        ASSERT_TRUE(receiver->progress_until(
                [&] { return receiver->received.size() == 4; }));
        EXPECT_EQ(receiver->received[3], pattern(1000, 3));
    }
}

// With no limit on lingering, a close that needed the sender would never end.
DEVICE_TEST(AnyParting, AnOrderlyCloseNeedsNoProgressAndIsNoFailureUntilASend)
{
    Entity sender;
    auto   receiver = std::make_unique<Entity>(Settings{ { "LINGER", "inf" } });
    Address  address = receiver->address();
    uct_ep_h ep      = sender.connect(address);

    stream(sender, ep, *receiver, 3);
    ASSERT_EQ(flush(sender, ep), UCS_OK);
    ASSERT_EQ(sender.send(ep, "unsignalled"), UCS_OK);
    ASSERT_TRUE(receiver->progress_until(
            [&] { return !receiver->received.empty(); }));
    receiver.reset();

    EXPECT_EQ(flush(sender, ep), UCS_OK);
    keep_doing([&] { sender.progress(); }, 0.1);
    EXPECT_EQ(uct_iface_flush(sender.iface, 0, nullptr), UCS_OK);
    EXPECT_TRUE(sender.failures.empty());

    EXPECT_EQ(sender.send(ep, "too late"), UCS_ERR_CONNECTION_RESET);
    EXPECT_EQ(sender.send(sender.connect(address), "too late"),
              UCS_ERR_CONNECTION_RESET);
    EXPECT_EQ(sender.failures.size(), 2U);
}

DEVICE_TEST(AnyParting, AFailureThatNoHandlerTakesIsLogged)
{
    Entity   sender({}, [](uct_iface_params_t &params) {
        params.field_mask &= ~UCT_IFACE_PARAM_FIELD_ERR_HANDLER;
    });
    Address  closed = Entity().address();
    uct_ep_h ep     = sender.connect(closed);

    EXPECT_EQ(sender.send(ep, "too late"), UCS_ERR_CONNECTION_RESET);
    EXPECT_TRUE(Log::take("it has closed its interface"));
}

DEVICE_TEST(AnyParting, DestroyingAnEndpointEndsItsUseOfTheCallersMemory)
{
    Entity     a(Settings{ { "RCACHE", "n" }, { "LINGER", "30s" } }), b;
    uct_ep_h   doomed = a.connect(b.address()), other = a.connect(b.address());
    Region     target(b, pattern(1 << 20, 1));
    auto       local = std::make_unique<Region>(a, std::string(1 << 20, '.'));
    uct_iov_t  iov   = local->iov(0, 1 << 20);
    Completion got, bounced, flushed;

    ASSERT_EQ(retry(a,
                    [&] {
                        return uct_ep_get_zcopy(doomed, &iov, 1,
                                                target.address(), target.rkey,
                                                &got);
                    }),
              UCS_INPROGRESS);
    ASSERT_EQ(uct_ep_get_bcopy(
                      doomed,
                      [](void *, const void *, size_t) { ADD_FAILURE(); },
                      nullptr, 8, target.address(), target.rkey, &bounced),
              UCS_INPROGRESS);
    ASSERT_EQ(uct_ep_flush(doomed, UCT_FLUSH_FLAG_CANCEL, &flushed),
              UCS_INPROGRESS);
    uct_ep_destroy(doomed);
    local.reset();

    for (const Completion *comp : { &got, &bounced, &flushed }) {
        EXPECT_EQ(comp->count, 0);
        EXPECT_EQ(comp->status, UCS_ERR_CANCELED);
    }
    stream(a, other, b, 20);
    EXPECT_TRUE(a.failures.empty());
}

DEVICE_TEST(AnyParting, EndpointsComeAndGoAtEveryStageOfConnecting)
{
    Entity sender, first(one_job()), second(one_job());

    for (int round = 0; round < 30; ++round) {
        uct_ep_h eps[] = { sender.connect(first.address()),
                           sender.connect(second.address()) };

        keep_doing(
                [&] {
                    for (uct_ep_h ep : eps) {
                        uct_ep_check(ep, 0, nullptr);
                    }
                    sender.progress();
                    first.progress();
                    second.progress();
                },
                round * 1e-4);
        uct_ep_destroy(eps[round % 2]);
        stream(sender, eps[1 - (round % 2)], (round % 2) ? first : second, 2);
        uct_ep_destroy(eps[1 - (round % 2)]);
    }
    EXPECT_TRUE(sender.failures.empty());
}

DEVICE_TEST(AnyParting, ABadKeyFailsEveryRequestAndANewEndpointWorks)
{
    Entity    a, b;
    uct_ep_h  eps[] = { a.connect(b.address()), a.connect(b.address()) };
    Region    source(a, pattern(100, 1)), target(b, pattern(100, 2));
    uct_iov_t iov = source.iov(0, 100);
    std::deque<Completion> comps(10);

    for (size_t i = 0; i < comps.size(); ++i) {
        ASSERT_EQ(retry(a,
                        [&] {
                            return uct_ep_put_zcopy(
                                    eps[i % 2], &iov, 1, target.address(),
                                    (i == 3) ? ~target.rkey : target.rkey,
                                    &comps[i]);
                        }),
                  UCS_INPROGRESS);
    }
    for (size_t i = 0; i < comps.size(); ++i) {
        EXPECT_EQ(comps[i].wait(a, UCS_INPROGRESS),
                  (i < 3) ? UCS_OK : UCS_ERR_CONNECTION_RESET)
                << i;
    }

    ASSERT_TRUE(a.progress_until([&] { return a.failures.size() == 2; }));
    EXPECT_EQ(a.try_send(eps[0], "refused"), UCS_ERR_CONNECTION_RESET);
    EXPECT_EQ(uct_ep_flush(eps[0], UCT_FLUSH_FLAG_CANCEL, nullptr), UCS_OK);
    stream(a, a.connect(b.address()), b, 20);
    EXPECT_EQ(a.failures.size(), 2U);
}

DEVICE_TEST(AnyParting, ACheckFindsADeadPeerWhileWeSleep)
{
    Receiver receiver;
    Entity   sender(Settings{ { "ISOLATE_PEERS", "y" } });
    uct_ep_h ep = sender.connect(receiver.address);

    EXPECT_TRUE(sender.attr.cap.flags & UCT_IFACE_FLAG_ERRHANDLE_PEER_FAILURE);
    ASSERT_EQ(sender.send(ep, numbered(0, 0, STREAM_MAX_LENGTH)), UCS_OK);
    ASSERT_EQ(uct_ep_check(ep, 0, nullptr), UCS_OK);
    ASSERT_EQ(flush(sender, ep), UCS_OK);
    EXPECT_TRUE(sender.failures.empty());

    receiver.kill();
    EXPECT_TRUE(sleep_until(sender, [&] {
        EXPECT_EQ(uct_ep_check(ep, 0, nullptr), UCS_OK);
        return !sender.failures.empty();
    }));
    keep_doing([&] { sender.progress(); }, 0.1);
    EXPECT_EQ(sender.failures.size(), 1U);
}

TEST(AnyParting, ReceiversThatExitUnderLoadDisturbNoNeighbour)
{
    isolated({}, [] {
        const Settings settings = one_job() + Settings{ { "LINGER", "30s" } };
        Receiver       creator({}, settings), joiner({}, settings),
                stayer({}, settings);
        Entity   sender;
        uct_ep_h eps[]   = { sender.connect(creator.address),
                             sender.connect(joiner.address),
                             sender.connect(stayer.address) };
        uint32_t sent[3] = {};
        auto     flood   = [&] {
            for (int i = 0; i < 3; ++i) {
                sent[i] +=
                        sender.try_send(eps[i], numbered(0, sent[i],
                                                               STREAM_MAX_LENGTH)) ==
                        UCS_OK;
            }
        };

        ASSERT_TRUE(
                sender.progress_until([&] { return flood(), sent[1] > 50; }));
        creator.send("exit");
        joiner.send("exit");
        ASSERT_TRUE(sender.progress_until(
                [&] { return flood(), sender.failures.size() == 2; }));
        EXPECT_TRUE(creator.succeeded());
        EXPECT_TRUE(joiner.succeeded());

        uint32_t goal = sent[2] + 200;
        ASSERT_TRUE(sender.progress_until(
                [&] { return flood(), sent[2] == goal; }));
        EXPECT_EQ(flush(sender, eps[2]), UCS_OK);
        EXPECT_TRUE(eventually([&] { return stayer.count() == goal; }));
        EXPECT_EQ(sender.failures.size(), 2U);
    });
}

} // namespace
