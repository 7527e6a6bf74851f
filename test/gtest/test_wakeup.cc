/* SPDX-License-Identifier: BSD-3-Clause */

// Sleeping on the memory device. A lost wake-up ends a test after 30 s.

#include "common/target.h"

#include <chrono>
#include <poll.h>

namespace {

using Wakeup = UctTest;

// Arms, and says whether the descriptor then becomes readable within this time
bool is_woken(const Entity &entity, int msec,
              const std::function<void()> &meanwhile)
{
    pollfd event = { -1, POLLIN, 0 };

    must_succeed(uct_iface_event_fd_get(entity.iface, &event.fd));
    EXPECT_TRUE(entity.progress_until([&] {
        return uct_iface_event_arm(entity.iface, UCT_EVENT_RECV) == UCS_OK;
    }));
    meanwhile();
    return poll(&event, 1, msec) == 1;
}

TEST_F(Wakeup, AnIdleInterfaceStaysAsleep)
{
    Entity a, b;

    stream(a, a.connect(b.address()), b, 1000);
    EXPECT_TRUE(eventually([&] { return !is_woken(b, 300, [] {}); }));
    EXPECT_TRUE(eventually([&] { return !is_woken(a, 300, [] {}); }));
}

TEST_F(Wakeup, AnInterfaceWithoutProgressHasAnEventInsteadOfBeingBusy)
{
    Entity a, b;

    ASSERT_EQ(a.send(a.connect(b.address()), "waiting."), UCS_OK);
    EXPECT_EQ(uct_iface_event_arm(b.iface, UCT_EVENT_RECV), UCS_ERR_BUSY);
    uct_iface_progress_disable(b.iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    EXPECT_TRUE(is_woken(b, 1000, [] {}));
    EXPECT_EQ(uct_iface_progress(b.iface), 1U);
    EXPECT_FALSE(is_woken(b, 50, [] {}));
}

TEST_F(Wakeup, ASenderOnAFullQueueSleepsUntilTheReceiverMakesRoom)
{
    Entity   a, b;
    uct_ep_h ep    = a.connect(b.address());
    int      turns = 0;

    use_up_credits(a, ep);
    auto end = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    EXPECT_TRUE(sleep_until(a, [&] {
        return ++turns, std::chrono::steady_clock::now() > end;
    }));
    EXPECT_LT(turns, 40);

    // With no time at all to wait, so that no timer can be the cause
    EXPECT_TRUE(is_woken(a, 0, [&] { b.progress(); }));
}

TEST_F(Wakeup, ASleepingTargetServesASleepingInitiator)
{
    std::string bytes = pattern(3 << 20, 1), copy(bytes.size(), '?');
    Child       target([&](Channel &parent) {
        Entity entity;
        Region region(entity, bytes);

        parent.put(entity.address());
        parent.put(region.address());
        parent.send(pack_key(entity, region.memh));
        EXPECT_TRUE(
                      sleep_until(entity, [&] { return !entity.received.empty(); }));
    });
    Entity      entity(Settings{ { "SHM_COPY", "ring" } });
    uct_ep_h    ep      = entity.connect(target.get<Address>());
    auto        address = target.get<uint64_t>();
    uct_rkey_t  rkey    = unpack_key(entity, target.receive());
    uct_iov_t   iov     = { copy.data(), copy.size(), nullptr, 0, 1 };

    for (int round = 0; round < 50; ++round) {
        Completion comp;

        ASSERT_TRUE(sleep_until(entity, [&] {
            return uct_ep_get_zcopy(ep, &iov, 1, address, rkey, &comp) ==
                   UCS_INPROGRESS;
        }));
        ASSERT_TRUE(sleep_until(entity, [&] { return comp.count == 0; }));
        ASSERT_TRUE(std::exchange(copy[size_t(round) * 60000], '?') ==
                    bytes[size_t(round) * 60000]);
    }
    EXPECT_TRUE(copy.substr(3000000) == bytes.substr(3000000));
    ASSERT_EQ(entity.send(ep, "finished"), UCS_OK);
    EXPECT_TRUE(target.succeeded());
}

} // namespace
