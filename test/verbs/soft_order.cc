// SPDX-License-Identifier: BSD-3-Clause

// An adapter that writes to memory late, and out of order.

#include "fixture.h"

#include <deque>

namespace {

const Variables LATE = { { "PROFILE", "xrc-late" } };

TEST(SoftOrder, AJoinMayLandAfterItsDoorbell)
{
    isolated(LATE, [] {
        Entity             sender;
        std::deque<Entity> receivers;

        while (receivers.size() < 8) {
            Entity  &receiver = receivers.emplace_back(one_job());
            uct_ep_h ep       = sender.connect(receiver.address());

            // The receiver looks before the sender's next read pushes it in.
            ASSERT_TRUE(eventually(
                    [&] {
                        sender.progress();
                        keep_doing([&] { receiver.progress(); }, 0.003);
                        return sender.try_send(ep, "joined") == UCS_OK;
                    },
                    10));
        }
    });
}

TEST(SoftOrder, APutIsInMemoryWhenAFlushEnds)
{
    isolated(LATE, [] {
        Entity   sender, receiver;
        uct_ep_h ep = greet(sender, receiver);
        Region   source(sender, "."), target(receiver, ".");

        for (char byte = 'a'; byte <= 'z'; ++byte) {
            uct_iov_t  iov = source.iov(0, 1);
            Completion comp;

            source.bytes[0] = byte;
            ASSERT_EQ(comp.wait(sender, retry(sender,
                                              [&] {
                                                  return uct_ep_put_zcopy(
                                                          ep, &iov, 1,
                                                          target.address(),
                                                          target.rkey, &comp);
                                              })),
                      UCS_OK);
            ASSERT_EQ(flush(sender, ep), UCS_OK);
            ASSERT_EQ(target.bytes[0], byte);
        }
    });
}

TEST(SoftOrder, AFlagBehindAFenceDoesNotPassItsData)
{
    isolated(LATE, [] {
        Entity               sender, receiver;
        uct_ep_h             ep = greet(sender, receiver);
        Region               target(receiver, "..");
        const volatile char *bytes = target.bytes.data();

        for (char byte = 'a'; byte <= 'z'; ++byte) {
            ASSERT_EQ(put(sender, ep, { byte }, target.address(), target.rkey),
                      UCS_OK);
            ASSERT_EQ(uct_ep_fence(ep, 0), UCS_OK);
            ASSERT_EQ(put(sender, ep, { byte }, target.address() + 1,
                          target.rkey),
                      UCS_OK);
            ASSERT_TRUE(
                    sender.progress_until([&] { return bytes[1] == byte; }));
            ASSERT_EQ(char(bytes[0]), byte);
        }
    });
}

// Each QP that is destroyed too soon takes one of the four buffers with it.
TEST(SoftOrder, AnRcQpGivesItsReceiveBackBeforeItIsDestroyed)
{
    isolated(LATE, [] {
        const Settings rc = { { "MODE", "rc" } };
        Entity         receiver(rc + Settings{ { "RX_QUEUE_LEN", "4" } });

        for (int round = 0; (round < 12) && !HasFailure(); ++round) {
            {
                Entity sender(rc);

                ASSERT_NO_FATAL_FAILURE(
                        stream(sender, sender.connect(receiver.address()),
                               receiver, 10));
            }
            keep_doing([&] { receiver.progress(); }, 0.02);
        }
    });
}

} // namespace
