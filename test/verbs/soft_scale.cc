// SPDX-License-Identifier: BSD-3-Clause

// Many senders and many nodes: connection requests, credits and memory.

#include "fixture.h"

#include "cm_calls.h"

#include <deque>
#include <linux/capability.h>
#include <list>
#include <malloc.h>
#include <numeric>
#include <sys/resource.h>
#include <sys/syscall.h>

namespace {

// Send until the credits at hand are gone, and return how many that were.
uint32_t
send_burst(const Entity &sender, uct_ep_h ep, uint32_t stream, uint32_t *sent)
{
    uint32_t before = *sent;

    while (sender.try_send(ep, numbered(stream, *sent, STREAM_MAX_LENGTH)) ==
           UCS_OK) {
        ++*sent;
    }
    return *sent - before;
}

TEST(SoftScale, FewRequestsAreUnderWayAndThoseThatAreLostHoldUpNoOthers)
{
    isolated({ { "CM_PACKETS", "lose:req:1-8" }, { "CM_TIMEOUT", "60000" } },
             [] {
                 Entity             sender;
                 std::deque<Entity> receivers;
                 uct_ep_h           ep = nullptr;

                 for (int i = 0; i < 12; ++i) {
                     receivers.emplace_back(TINY_QUEUES);
                 }
                 for (const Entity &receiver : receivers) {
                     ep = sender.connect(receiver.address());
                     ASSERT_EQ(uct_ep_check(ep, 0, nullptr), UCS_OK);
                 }

                 // The others follow only after a second.
                 ASSERT_TRUE(eventually([] { return requests_made() >= 8; }));
                 usleep(50000);
                 EXPECT_EQ(requests_made(), 8U);
                 EXPECT_EQ(sender.send(ep, "the last"), UCS_OK);
             });
}

// Each of the first senders in turn gets all that is free, and then computes.
DEVICE_TEST(SoftScale, IdleSendersLoseTheirCreditsAndThenStallNoNeighbour)
{
    Entity receiver(one_job() + Settings{ { "RX_QUEUE_LEN", "128" } }),
            neighbour(one_job());
    StreamChecker         checker(receiver, STREAM_MAX_LENGTH);
    std::deque<Entity>    senders(4);
    std::vector<uct_ep_h> eps;
    uint32_t              sent[4] = {};

    for (uint32_t i = 0; i < 4; ++i) {
        const Entity &sender = senders[i];

        eps.push_back(sender.connect(receiver.address()));
        ASSERT_TRUE(progress_until({ &sender, &receiver }, [&] {
            // One that has fetched its credits while the receiver rested has
            // nearly all.
            keep_doing([&] { receiver.progress(); }, 0.005);
            uint32_t burst = 0;
            keep_doing(
                    [&] {
                        sender.progress();
                        burst += send_burst(sender, eps[i], i, &sent[i]);
                    },
                    0.02);
            return burst >= 64;
        })) << i;

        ASSERT_TRUE(progress_until({ &sender, &receiver }, [&] {
            return checker.counts[i] == sent[i];
        }));
        ASSERT_EQ(uct_ep_check(eps[i], 0, nullptr), UCS_OK);
        ASSERT_EQ(flush(sender, eps[i]), UCS_OK);
    }

    // The receiver now rests. A message with no buffer would stall its QP.
    for (uint32_t i = 0; i < 4; ++i) {
        send_burst(senders[i], eps[i], i, &sent[i]);
        keep_doing(
                [&] {
                    senders[i].progress();
                    send_burst(senders[i], eps[i], i, &sent[i]);
                },
                0.02);
        stream(senders[i], senders[i].connect(neighbour.address()), neighbour,
               20);
    }
}

DEVICE_TEST(SoftScale, ASenderThatSeldomCallsProgressIsServedAmongBusyOnes)
{
    Entity receiver(Settings{ { "RX_QUEUE_LEN", "4" } }), seldom(TINY_QUEUES);
    StreamChecker         checker(receiver, STREAM_MAX_LENGTH);
    std::deque<Entity>    busy;
    std::vector<uct_ep_h> eps;
    uct_ep_h              ep      = seldom.connect(receiver.address());
    uint32_t              sent[7] = {};

    while (busy.size() < 6) {
        eps.push_back(
                busy.emplace_back(TINY_QUEUES).connect(receiver.address()));
    }

    EXPECT_TRUE(eventually([&] {
        keep_doing(
                [&] {
                    for (uint32_t i = 0; i < busy.size(); ++i) {
                        send_burst(busy[i], eps[i], i, &sent[i]);
                        busy[i].progress();
                        receiver.progress();
                    }
                },
                0.25);
        seldom.progress();
        send_burst(seldom, ep, 6, &sent[6]);
        return checker.counts[6] >= 2;
    }));
}

constexpr uint32_t NUM_PROCESSES = 8, SENDERS_EACH = 500,
                   NUM_SENDERS  = NUM_PROCESSES * SENDERS_EACH;
constexpr size_t CROWD_LENGTH   = 64;
const Settings   CROWD_SEGMENTS = { { "SEG_SIZE", "256" } };

// Its interfaces all connect at once and send one message. Then they send for
// as long as they get credits.
void crowd_member(Channel &parent, uint32_t first)
{
    rlimit files = {};

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    for (const auto &[name, value] :
         TINY_QUEUES + CROWD_SEGMENTS + Settings{ { "LINGER", "0s" } }) {
        setenv(("UCX_XRCINLINE_" + name).c_str(), value.c_str(), 1);
    }

    auto                  address = parent.get<Address>();
    Entity                owner;
    std::deque<Entity>    senders;
    std::vector<uct_ep_h> eps;
    std::vector<uint32_t> sent(SENDERS_EACH);

    while (senders.size() < SENDERS_EACH) {
        must_succeed(senders.emplace_back(owner.md).status);
        eps.push_back(senders.back().connect(address));
    }
    parent.send();
    parent.receive();

    for (uint32_t most : { 1U, UINT32_MAX }) {
        while (!parent.has_message()) {
            for (uint32_t i = 0; i < SENDERS_EACH; ++i) {
                if (sent[i] < most) {
                    senders[i].progress();
                    sent[i] += senders[i].try_send(eps[i],
                                                   numbered(first + i, sent[i],
                                                            CROWD_LENGTH)) ==
                               UCS_OK;
                    ASSERT_TRUE(senders[i].failures.empty());
                }
            }
            usleep(1000);
        }
        parent.receive();
    }
    Log::expect_silence();
    _exit(testing::Test::HasFailure() ? 1 : 0);
}

// The soft HCA holds registrations to it, as the kernel does.
void limit_locked_memory(rlim_t bytes)
{
    __user_cap_header_struct header  = { _LINUX_CAPABILITY_VERSION_3, 0 };
    __user_cap_data_struct   none[2] = {};
    rlimit                   limit   = { bytes, bytes };

    ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    ASSERT_EQ(syscall(SYS_capset, &header, none), 0);
}

size_t heap_in_use()
{
    return mallinfo2().uordblks + mallinfo2().hblkhd;
}

// While a process's senders get 10 messages each, none of them gets much
// less. How fast each process runs is up to the kernel.
void expect_even_shares(Entity &receiver, StreamChecker &checker,
                        std::list<Child> &crowd)
{
    auto start   = checker.counts;
    auto sent_by = [&](uint32_t process) {
        std::vector<uint32_t> counts;

        for (uint32_t i = 0; i < SENDERS_EACH; ++i) {
            const uint32_t stream = (process * SENDERS_EACH) + i;

            counts.push_back(checker.counts[stream] - start[stream]);
        }
        return counts;
    };

    for (Child &child : crowd) {
        child.send();
    }
    for (uint32_t i = 0; i < NUM_PROCESSES; ++i) {
        std::vector<uint32_t> counts;
        uint32_t              mean = 0;

        ASSERT_TRUE(eventually(
                [&] {
                    keep_doing([&] { receiver.progress(); }, 0.01);
                    counts = sent_by(i);
                    mean   = std::accumulate(counts.begin(), counts.end(), 0U) /
                           SENDERS_EACH;
                    return mean >= 10;
                },
                120));

        EXPECT_GE(*std::min_element(counts.begin(), counts.end()),
                  mean * 3 / 10);
    }
}

void receive_from_crowd()
{
    std::list<Child> crowd;

    for (uint32_t i = 0; i < NUM_PROCESSES; ++i) {
        crowd.emplace_back(on_device({ { "NODE", std::to_string(1 + i) } },
                                     [=](Channel &parent) {
                                         crowd_member(parent, i * SENDERS_EACH);
                                     }));
    }

    // 1024 buffers, the fixed parts, and 40 bytes for each sender
    limit_locked_memory((1 << 20) + (40 * NUM_SENDERS));
    Entity        receiver(one_job() + CROWD_SEGMENTS +
                           Settings{ { "RX_QUEUE_LEN", "1024" }, { "TX_BUFS", "1" } });
    StreamChecker checker(receiver, CROWD_LENGTH);
    size_t        before = heap_in_use();

    for (Child &child : crowd) {
        child.put(receiver.address());
    }
    for (Child &child : crowd) {
        child.receive();
    }
    for (Child &child : crowd) {
        child.send();
    }
    ASSERT_TRUE(eventually(
            [&] {
                receiver.progress();
                return checker.counts.size() == NUM_SENDERS;
            },
            120));

    ASSERT_NO_FATAL_FAILURE(expect_even_shares(receiver, checker, crowd));

    // That includes what the libraries keep for a QP and a connection.
    EXPECT_LT(heap_in_use() - before, 3072 * NUM_SENDERS);

    for (Child &child : crowd) {
        child.send();
    }
    for (Child &child : crowd) {
        EXPECT_TRUE(child.succeeded());
    }
}

TEST(SoftScale, FourThousandSendersAllGetOnWithinBoundedMemory)
{
    rlimit files = {};

    getrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max < 16384) {
        GTEST_SKIP() << "this needs a hard limit of 16384 descriptors";
    }
    isolated({}, [] { receive_from_crowd(); });
}

// More joins at once than the control region has slots
DEVICE_TEST(SoftScale, AStormOfJoinsNeedsNoProgressAtTheReceiver)
{
    constexpr uint32_t count = 1500;
    Entity             sender, creator(one_job()), receiver(one_job());
    Region             target(receiver, std::string(count, '.'));

    stream(sender, sender.connect(creator.address()), creator, 1);

    // Each endpoint gets a peer of its own, which outlasts it while it joins.
    for (uint32_t i = 0; i < count; ++i) {
        uct_ep_h ep = sender.connect(receiver.address());

        ASSERT_EQ(uct_ep_check(ep, 0, nullptr), UCS_OK);
        uct_ep_destroy(ep);
    }

    uct_ep_h ep = sender.connect(receiver.address());
    ASSERT_EQ(retry(sender,
                    [&] {
                        return uct_ep_put_short(ep, "put", 3, target.address(),
                                                target.rkey);
                    }),
              UCS_OK);
    EXPECT_EQ(flush(sender, ep), UCS_OK);
    EXPECT_EQ(target.bytes.substr(0, 4), "put.");
    EXPECT_EQ(requests_made(), 1U);
}

} // namespace
