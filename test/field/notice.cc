/* SPDX-License-Identifier: BSD-3-Clause */

// When we learn of what a peer has done: its death, its close, or its put.

#include "access.h"

#include <poll.h>

namespace {

// A busy machine can only add to a time, so one good try is enough.
bool is_ever_within(double seconds, const std::function<double()> &measure)
{
    for (int tries = 0; tries < 5; ++tries) {
        if (measure() <= seconds) {
            return true;
        }
    }
    return false;
}

double seconds_to_notice_death(bool sleeps)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target);
    auto      is_told = [&] { return !from.failures.empty(); };

    must_succeed(from.send(from.ep, "attached"));
    must_succeed(uct_ep_check(from.ep, 0, nullptr));
    from.progress();
    target.kill();
    return seconds_taken([&] {
        EXPECT_TRUE(sleeps ? sleep_until(from, is_told) :
                             from.progress_until(is_told));
    });
}

MEMORY_TEST(Notice, ACheckedEndpointHearsOfADeathWithinHalfASecond)
{
    EXPECT_TRUE(
            is_ever_within(0.5, [] { return seconds_to_notice_death(false); }));
    EXPECT_TRUE(
            is_ever_within(0.5, [] { return seconds_to_notice_death(true); }));
}

MEMORY_TEST(Notice, AProgramThatSeldomPollsIsAtMost32CallsLate)
{
    constexpr int CALLS_IN_HALF_A_SECOND = 50;
    Target        target(Kind::PRIVATE);
    Initiator     from(target);
    int           calls = 0;

    must_succeed(from.send(from.ep, "attached"));
    must_succeed(uct_ep_check(from.ep, 0, nullptr));
    keep_doing([&] { from.progress(); }, 0.02);
    target.kill();
    for (; from.failures.empty() && (calls < 200); ++calls) {
        usleep(500000 / CALLS_IN_HALF_A_SECOND);
        from.progress();
    }
    EXPECT_LE(calls, 32 + CALLS_IN_HALF_A_SECOND);
}

MEMORY_TEST(Notice, AnEarlierDeathIsToldToEachEndpointThatSendsOrIsChecked)
{
    Target target(Kind::PRIVATE);

    target.kill();
    Entity   entity;
    uct_ep_h sending = entity.connect(target.address),
             checked = entity.connect(target.address);
    Deadline deadline("noticing an earlier death");

    EXPECT_NE(entity.send(sending, "too late"), UCS_OK);
    ASSERT_EQ(entity.failures.size(), 1U);
    EXPECT_EQ(entity.failures[0].first, sending);

    uct_ep_check(checked, 0, nullptr);
    entity.progress_until([&] { return entity.failures.size() == 2; });
    EXPECT_EQ(entity.failures.back().first, checked);
}

MEMORY_TEST(Notice, AnOrderlyCloseIsToldToACheckedEndpointThatSendsAgain)
{
    Child    receiver(idle_receiver());
    Entity   sender;
    uct_ep_h ep = sender.connect(receiver.get<Address>());
    Deadline deadline("noticing a close");

    must_succeed(uct_ep_check(ep, 0, nullptr));
    send_stream(sender, ep, 0, 1);
    receiver.put(uint32_t(1));
    ASSERT_TRUE(receiver.succeeded());

    sender.try_send(ep, "once more");
    EXPECT_TRUE(sleep_until(sender, [&] { return !sender.failures.empty(); }));
    EXPECT_EQ(sender.failures.size(), 1U);
}

MEMORY_TEST(Notice, AnyOtherEndpointHearsWhenASendHasToWait)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target);
    Deadline  deadline("noticing a death");

    must_succeed(from.send(from.ep, "attached"));
    target.kill();
    keep_doing([&] { from.progress(); }, 0.6);
    EXPECT_EQ(from.send(from.ep, "there is room"), UCS_OK);
    EXPECT_TRUE(from.failures.empty());

    while (from.send(from.ep, "until it is full") == UCS_OK) {
    }
    EXPECT_EQ(from.failures.size(), 1U);
}

MEMORY_TEST(Notice, RegisteringMemoryWakesAnInterfaceThatIsArmedAlready)
{
    Entity entity;
    pollfd event = { -1, POLLIN, 0 };

    must_succeed(uct_iface_event_fd_get(entity.iface, &event.fd));
    while (uct_iface_event_arm(entity.iface, UCT_EVENT_RECV) != UCS_OK) {
        entity.progress();
    }
    ASSERT_EQ(poll(&event, 1, 0), 0);

    Region region(entity, "for a peer's puts");
    EXPECT_EQ(poll(&event, 1, 2000), 1);
}

// It puts a word whenever it is told to, and then flushes if so told.
void put_on_request(const Channel &parent)
{
    Entity    entity;
    uct_ep_h  ep = entity.connect(parent.get<Address>());
    RemoteKey key(entity, parent);

    for (must_succeed(entity.send(ep, "attached"));; parent.send()) {
        auto flushes = parent.get<bool>();

        must_succeed(uct_ep_put_short(ep, "a word.", 8, key.address, key.rkey));
        must_succeed(flushes ? flush(entity, ep) : UCS_OK);
    }
}

void wake_sleeper(bool is_allocated)
{
    Child      writer(put_on_request);
    Entity     entity;
    Region     region(entity, "for a peer's puts");
    Allocation allocation(entity, 4096);
    pollfd     event = { -1, POLLIN, 0 };
    auto       sleep = [&](bool is_put) {
        do {
            entity.progress();
        } while (uct_iface_event_arm(entity.iface, UCT_EVENT_RECV) != UCS_OK);
        if (is_put) {
            writer.put(is_allocated);
            writer.receive();
        }
        return seconds_taken([&] { EXPECT_EQ(poll(&event, 1, 2000), 1); });
    };

    must_succeed(uct_iface_event_fd_get(entity.iface, &event.fd));
    writer.put(entity.address());
    if (is_allocated) {
        allocation.publish(entity, writer);
    } else {
        writer.put(region.address());
        writer.send(pack_key(entity, region.memh));
    }

    // The first sleeps are shorter.
    keep_doing([&] { sleep(false); }, 1);
    EXPECT_TRUE(is_ever_within(-0.3, [&] { return -sleep(false); }));
    EXPECT_TRUE(is_ever_within(0.5, [&] { return sleep(false); }));

    // Only the first of such a pair is followed by a wake-up.
    EXPECT_TRUE(is_ever_within(0.11, [&] {
        keep_doing([&] { sleep(false); }, 0.5);
        return std::max(sleep(true), sleep(true));
    }));
}

MEMORY_TEST(Notice, ASlowSleeperIsWokenSeldomButSoonAfterAPut)
{
    wake_sleeper(false);
    wake_sleeper(true);
}

} // namespace
