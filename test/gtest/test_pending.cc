/* SPDX-License-Identifier: BSD-3-Clause */

// Flow control, the pending queue and flush, on the smallest queue.

#include "common/entity.h"

#include <list>
#include <random>

namespace {

constexpr size_t MAX_LENGTH = 4096;

struct Request : uct_pending_req_t {
    explicit Request(std::function<ucs_status_t()> what) :
        uct_pending_req_t{}, action(std::move(what))
    {
        func = [](uct_pending_req_t *self) {
            return static_cast<Request *>(self)->action();
        };
    }

    std::function<ucs_status_t()> action;
};

class Pending : public UctTest {
protected:
    // Send until neither kind of message has room; returns how many went.
    size_t fill(uct_ep_h ep)
    {
        size_t count = 1;

        EXPECT_EQ(sender.send(ep, "filler.."), UCS_OK);
        while ((Entity::try_bcopy(ep, "filler..") == UCS_OK) ||
               (Entity::try_short(ep, "filler..") == UCS_OK)) {
            ++count;
        }
        return count;
    }

    ucs_status_t add(uct_ep_h ep, const std::function<ucs_status_t()> &action)
    {
        return uct_ep_pending_add(ep, &requests.emplace_back(action), 0);
    }

    ucs_status_t add_send(uct_ep_h ep, const std::string &message)
    {
        return add(ep, [=] { return sender.try_send(ep, message); });
    }

    bool run_until(const std::function<bool()> &condition)
    {
        return eventually([&] {
            receiver.progress();
            sender.progress();
            return condition();
        });
    }

    // Receives this many messages after the fillers, and returns them.
    std::vector<std::string> receive_after(size_t fillers, size_t count)
    {
        EXPECT_TRUE(run_until(
                [&] { return receiver.received.size() == fillers + count; }));
        return { receiver.received.begin() + long(fillers),
                 receiver.received.end() };
    }

    std::list<Request> requests;
    Entity             receiver{ TINY_QUEUE };
    Entity             sender;
    uct_ep_h           first  = sender.connect(receiver.address());
    uct_ep_h           second = sender.connect(receiver.address());
};

using Messages = std::vector<std::string>;

TEST_F(Pending, IsRefusedWhileThereIsRoom)
{
    receive_after(fill(first), 0);
    EXPECT_EQ(add_send(first, "unwanted"), UCS_ERR_BUSY);
}

TEST_F(Pending, NewSendAndFlushWaitBehindIt)
{
    size_t fillers = fill(first);

    ASSERT_EQ(add_send(first, "pending."), UCS_OK);
    ASSERT_TRUE(receiver.progress_until(
            [&] { return receiver.received.size() == fillers; }));

    EXPECT_EQ(Entity::try_short(first, "overtake"), UCS_ERR_NO_RESOURCE);
    EXPECT_EQ(Entity::try_bcopy(first, "overtake"), UCS_ERR_NO_RESOURCE);
    EXPECT_EQ(uct_ep_flush(first, 0, nullptr), UCS_ERR_NO_RESOURCE);
    EXPECT_EQ(uct_ep_flush(second, 0, nullptr), UCS_OK);

    bool flushed = false;
    auto flush   = [&] {
        flushed = uct_ep_flush(first, 0, nullptr) == UCS_OK;
        return UCS_OK;
    };
    ASSERT_EQ(add(first, flush), UCS_OK);
    EXPECT_EQ(receive_after(fillers, 1), Messages{ "pending." });
    EXPECT_TRUE(run_until([&] { return flushed; }));
}

TEST_F(Pending, SendFromItsCallbackOvertakesNothing)
{
    size_t fillers = fill(first);

    auto send_and_complete = [&] {
        EXPECT_EQ(sender.try_send(first, "message1"), UCS_OK);
        EXPECT_EQ(sender.try_send(first, "message3"), UCS_ERR_NO_RESOURCE);
        return add_send(first, "message3");
    };
    ASSERT_EQ(add(first, send_and_complete), UCS_OK);
    ASSERT_EQ(add_send(first, "message2"), UCS_OK);
    EXPECT_EQ(receive_after(fillers, 3),
              (Messages{ "message1", "message2", "message3" }));
}

TEST_F(Pending, EndpointsTakeTurns)
{
    size_t fillers = fill(first);
    size_t ahead   = 0;

    // Bounced, so that only one fits at a time
    const std::string firsts(2000, '1'), seconds(2000, '2');
    for (int i = 0; i < 100; ++i) {
        ASSERT_EQ(add_send(first, firsts), UCS_OK);
    }
    for (int i = 0; i < 100; ++i) {
        ASSERT_EQ(add_send(second, seconds), UCS_OK);
    }

    for (const auto &message : receive_after(fillers, 200)) {
        ahead += (message == firsts) ? 1 : -1;
        ASSERT_LE(ahead + 1, 2U);
    }
}

TEST_F(Pending, FullPeerHoldsUpNoOther)
{
    Entity   other;
    uct_ep_h ep = sender.connect(other.address());

    fill(first);
    ASSERT_EQ(add_send(first, "stuck..."), UCS_OK);
    EXPECT_EQ(sender.send(ep, "free...."), UCS_OK);
    EXPECT_TRUE(other.progress_until([&] { return !other.received.empty(); }));

    uct_ep_destroy(first);
    EXPECT_TRUE(Log::take("drops pending request"));
}

TEST_F(Pending, PurgeReturnsOneEndpointsRequests)
{
    size_t fillers = fill(first);
    int    purged  = 0;

    ASSERT_EQ(add_send(first, "purged.."), UCS_OK);
    ASSERT_EQ(add_send(second, "survivor"), UCS_OK);
    ASSERT_EQ(add_send(first, "purged.."), UCS_OK);
    uct_ep_pending_purge(
            first,
            [](uct_pending_req_t *, void *n) { ++*static_cast<int *>(n); },
            &purged);

    EXPECT_EQ(purged, 2);
    EXPECT_EQ(receive_after(fillers, 1), Messages{ "survivor" });
    EXPECT_EQ(sender.try_send(first, "after..."), UCS_OK);
}

TEST_F(Pending, RandomMixKeepsEachEndpointsOrder)
{
    constexpr uint32_t COUNT = 20000;
    StreamChecker      checker(receiver, MAX_LENGTH);
    std::mt19937       random(1);
    uct_ep_h           eps[]  = { first, second };
    uint32_t           sent[] = { 0, 0 };

    for (uint32_t i = 0; i < COUNT; ++i) {
        uint32_t stream  = random() % 2;
        auto     message = numbered(stream, sent[stream]++, MAX_LENGTH);

        while ((sender.try_send(eps[stream], message) != UCS_OK) &&
               (add_send(eps[stream], message) != UCS_OK)) {
        }
        for (unsigned polls = random() % 3; polls > 0; --polls) {
            ((random() % 2) ? sender : receiver).progress();
        }
    }

    EXPECT_TRUE(run_until([&] { return checker.total == COUNT; }));
    EXPECT_GT(requests.size(), 1000U);
}

} // namespace
