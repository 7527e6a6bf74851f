/* SPDX-License-Identifier: BSD-3-Clause */

// Floods, crowded cores, sleepers, and the smallest queues.

#include "fixture.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <random>
#include <sched.h>

namespace {

// Private memory, where a verbs device has its buffers
size_t data_kib()
{
    return std::stoul(grep("/proc/self/status", "VmData:").at(0).substr(7));
}

// The queue is all that is mapped, and little of it is used.
void expect_small_queue(size_t size)
{
    EXPECT_EQ(mapped_bytes(), size);
    EXPECT_LT(size, 14U << 20);
    EXPECT_LT(mapping_bytes("memfd:xrcinline", "Rss") -
                      mapping_bytes("memfd:xrcinline heap", "Rss"),
              4U << 20);
}

void flood(bool keeps_descriptors)
{
    const uint32_t   senders = on_memory() ? 64 : 8, count = 200, num_eps = 4;
    std::list<Child> children;

    for (uint32_t i = 0; i < senders; ++i) {
        children.emplace_back([=](Channel &parent) {
            auto                  address = parent.get<Address>();
            Entity                entity;
            std::vector<uct_ep_h> eps;
            uint32_t              n = 0;

            while (eps.size() < num_eps) {
                eps.push_back(entity.connect(address));
            }
            EXPECT_TRUE(sleep_until(entity, [&] {
                while ((n < count * num_eps) &&
                       (entity.try_send(eps[n % num_eps],
                                        numbered((i * num_eps) + (n % num_eps),
                                                 n / num_eps,
                                                 STREAM_MAX_LENGTH)) ==
                        UCS_OK)) {
                    ++n;
                }
                return n == count * num_eps;
            }));
            parent.receive();
            Log::expect_silence();
        });
    }

    Entity              receiver(Settings{ { "RX_QUEUE_LEN", "256" } });
    StreamChecker       checker(receiver, STREAM_MAX_LENGTH);
    auto                check = receiver.handler;
    std::vector<char *> kept;
    size_t              before = data_kib(), segments = mapped_bytes();
    auto                fds = list_folder("/proc/self/fd");

    receiver.handler = [&](char *data, size_t length, unsigned flags) {
        check(data, length, flags);
        if (keeps_descriptors && (flags & UCT_CB_PARAM_FLAG_DESC)) {
            kept.push_back(data);
            return UCS_INPROGRESS;
        }
        return UCS_OK;
    };
    for (Child &child : children) {
        child.put(receiver.address());
    }
    usleep(keeps_descriptors ? 0 : 500000);
    ASSERT_TRUE(receiver.progress_until([&] {
        return checker.total == size_t(senders) * num_eps * count;
    }));

    EXPECT_EQ(checker.counts.size(), senders * num_eps);
    EXPECT_EQ(!kept.empty(), keeps_descriptors);
    EXPECT_LE(kept.size(), 1024U);
    expect_small_queue(segments);
    EXPECT_TRUE(is_sanitized() || (data_kib() < before + 16384))
            << data_kib() - before;
    EXPECT_TRUE(
            eventually([&] { return list_folder("/proc/self/fd") == fds; }));
    for (char *data : kept) {
        uct_iface_release_desc(data);
    }
    for (Child &child : children) {
        child.send();
        EXPECT_TRUE(child.succeeded());
    }
}

DEVICE_TEST(Load, ManyFloodAReceiverThatIsNotReceiving)
{
    flood(false);
}

DEVICE_TEST(Load, ManyFloodAReceiverThatKeepsItsDescriptors)
{
    flood(true);
}

// A call that waited for another process would not return while all are
// stopped.
DEVICE_TEST(Load, SixteenRanksShareACoreAndNoCallWaitsForAStoppedOne)
{
    auto *calls = shared<std::atomic<uint64_t>>(),
         *ready = shared<std::atomic<uint64_t>>();
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    Job job(16, [&](Job &self, unsigned rank) {
        sched_setaffinity(0, sizeof(one), &one);
        Entity entity(tiny());
        auto   eps = self.connect_all(entity, rank);

        self.all_to_all(entity, rank, eps, 5);
        entity.handler = [](char *, size_t, unsigned) { return UCS_OK; };
        for (++*ready;; sched_yield()) {
            for (uct_ep_h ep : eps) {
                Entity::try_bcopy(ep, "more");
                uct_ep_flush(ep, 0, nullptr);
            }
            entity.progress();
            *calls += (rank == 0);
        }
    });

    ASSERT_TRUE(eventually([&] { return *ready == job.size; }));
    for (int round = 0; round < 20; ++round) {
        std::for_each(++job.ranks.begin(), job.ranks.end(),
                      std::mem_fn(&Child::stop));
        uint64_t goal = *calls + 200;
        ASSERT_TRUE(eventually([&] { return *calls > goal; }));
        std::for_each(++job.ranks.begin(), job.ranks.end(),
                      std::mem_fn(&Child::resume));
        usleep(5000);
    }
}

// One side of an exchange: it answers each burst with one of its own.
void exchange(const Channel &other, bool begins, unsigned rounds,
              unsigned longest_burst)
{
    Entity entity;
    size_t received = 0, expected = 0;

    entity.handler = [&](char *, size_t, unsigned) {
        return ++received, UCS_OK;
    };
    other.put(entity.address());
    uct_ep_h ep = entity.connect(other.get<Address>());

    for (unsigned round = 0; round < 2 * rounds; ++round) {
        unsigned left = 1 + ((round * 7) % longest_burst);
        auto     send = [&] {
            while ((left > 0) && (entity.try_send(ep, "a message") == UCS_OK)) {
                --left;
            }
            return left == 0;
        };

        if ((round % 2 == 0) == begins) {
            ASSERT_TRUE(send() || sleep_until(entity, send));
        } else {
            expected += left;
            ASSERT_TRUE(sleep_until(entity, [&] {
                return received >= expected;
            })) << round;
        }
    }
}

void exchange_with_child(unsigned rounds, unsigned longest_burst)
{
    Child child([&](Channel &parent) {
        exchange(parent, false, rounds, longest_burst);
    });

    exchange(child, true, rounds, longest_burst);
    EXPECT_TRUE(child.succeeded());
}

// Each message of the soft HCA passes through a third process.
DEVICE_TEST(Load, PingPongsBetweenSleepersLoseNoWakeUp)
{
    const char *rounds = getenv("XI_PING_PONGS");

    unsigned total = (rounds != nullptr) ? std::stoul(rounds) :
                     on_memory()         ? 1000000 :
                                           20000;

    // Several pairs, since a core that halts takes long to wake
    EXPECT_TRUE(Job(5, [=](Job &job, unsigned) {
                    exchange_with_child(total / job.size, 1);
                }).succeeded());
}

DEVICE_TEST(Load, BurstsBetweenSleepersFillTheQueueAndLoseNoWakeUp)
{
    exchange_with_child(on_memory() ? 3000 : 100, 1000);
}

DEVICE_TEST(SlowLoad, ASleeperIsSeldomWokenWhenIdleOrBlocked)
{
    Child    child(idle_receiver());
    Entity   sender;
    uct_ep_h ep   = sender.connect(child.get<Address>());
    uint32_t sent = use_up_credits(sender, ep);
    auto     end  = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    double   cpu  = cpu_seconds();
    auto     send = [&] {
        return sender.try_send(ep, numbered(0, sent, STREAM_MAX_LENGTH)) ==
               UCS_OK;
    };

    EXPECT_TRUE(sleep_until(sender, [&] {
        sent += send();
        return std::chrono::steady_clock::now() > end;
    }));
    EXPECT_LT(cpu_seconds() - cpu, 0.2);

    child.put(sent + 1);
    EXPECT_TRUE(sleep_until(sender, send));
    EXPECT_TRUE(child.succeeded());
}

// Sends short, bcopy or zcopy, and leaves what is refused to the pending queue.
class Mixer {
public:
    Mixer(const Entity &sender, uct_ep_h endpoint, uint32_t name) :
        entity(sender), ep(endpoint), stream(name)
    {
    }

    void send(unsigned way)
    {
        auto &region = regions.emplace_back(
                entity, numbered(stream, regions.size(), STREAM_MAX_LENGTH));
        auto attempt = [this, &region, way] {
            uct_iov_t    iov = region.iov(0, region.bytes.size());
            ucs_status_t status =
                    (way == 0) ? entity.try_send(ep, region.bytes) :
                    (way == 1) ? Entity::try_bcopy(ep, region.bytes) :
                                 uct_ep_am_zcopy(ep, Entity::AM_ID, nullptr, 0,
                                                 &iov, 1, 0, nullptr);

            return (status == UCS_INPROGRESS) ? UCS_OK : status;
        };

        while ((attempt() == UCS_ERR_NO_RESOURCE) &&
               (uct_ep_pending_add(ep, &requests.emplace_back(attempt), 0) ==
                UCS_ERR_BUSY)) {
        }
    }

    const Entity &entity;
    uct_ep_h      ep;

private:
    uint32_t            stream;
    std::deque<Region>  regions;
    std::deque<Pending> requests;
};

DEVICE_TEST(Load, MixedSendsFromManyKeepTheirOrderOnTheSmallestQueues)
{
    const uint32_t   count = on_memory() ? 3000 : 300;
    std::list<Child> children;

    for (uint32_t i = 0; i < 6; ++i) {
        children.emplace_back([=](Channel &parent) {
            auto   address = parent.get<Address>();
            Entity entity(tiny());
            Mixer  mixers[] = { { entity, entity.connect(address), 2 * i },
                                { entity, entity.connect(address),
                                  (2 * i) + 1 } };
            std::mt19937 random(i);

            for (uint32_t n = 0; n < count; ++n) {
                mixers[random() % 2].send(random() % 3);
                for (unsigned polls = random() % 4; polls > 0; --polls) {
                    entity.progress();
                    sched_yield();
                }
            }
            for (const Mixer &mixer : mixers) {
                EXPECT_EQ(flush(entity, mixer.ep), UCS_OK);
            }
        });
    }

    Entity        receiver(tiny());
    StreamChecker checker(receiver, STREAM_MAX_LENGTH);

    for (Child &child : children) {
        child.put(receiver.address());
    }
    EXPECT_TRUE(receiver.progress_until(
            [&] { return checker.total == 6 * size_t(count); }));
    for (Child &child : children) {
        EXPECT_TRUE(child.succeeded());
    }
}

// A verbs link counts from 1000 below 2^32. The memory device's counters have
// their own test, since only a bare queue can be preset.
DEVICE_TEST(Load, ALongIdleSenderGoesOnPastTheWrapOfACount)
{
    Child         idle([](Channel &parent) {
        auto     address = parent.get<Address>();
        Entity   entity(Settings{ { "LINGER", "60s" } });
        uct_ep_h ep = entity.connect(address);

        for (uint32_t i = 0; i < 2000; ++i) {
            ASSERT_EQ(entity.send(ep, numbered(0, i, STREAM_MAX_LENGTH)),
                              UCS_OK);
            if (i == 995) {
                must_succeed(flush(entity, ep));
                parent.receive();
            }
        }
    });
    Child         busy(sender_of(1, 3000));
    Entity        receiver;
    StreamChecker checker(receiver, STREAM_MAX_LENGTH);

    idle.put(receiver.address());
    busy.put(receiver.address());
    ASSERT_TRUE(receiver.progress_until([&] { return checker.total == 3996; }));
    idle.send();
    EXPECT_TRUE(receiver.progress_until([&] { return checker.total == 5000; }));
    EXPECT_TRUE(idle.succeeded() && busy.succeeded());
}

// The memory device needs the target for an atomic, unless the heap is shared.
DEVICE_TEST(Load, PutsAndGetsNeedNoProgressAtTheTarget)
{
    const Settings    atomics = { { "ATOMICS", "y" } };
    const std::string bytes   = pattern(1 << 20, 1);
    Child             target([&](Channel &parent) {
        Entity entity(atomics);
        Region region(entity, std::string(bytes.size(), '\0'));

        parent.put(entity.address());
        parent.put(region.address());
        parent.send(pack_key(entity, region.memh));
        parent.receive();
        entity.progress_until([&] { return parent.has_message(); });
    });
    Entity            entity(atomics);
    uct_ep_h          ep      = entity.connect(target.get<Address>());
    auto              address = target.get<uint64_t>();
    uct_rkey_t        rkey    = unpack_key(entity, target.receive());
    Region source(entity, bytes), copy(entity, std::string(bytes.size(), '?'));
    uct_iov_t out = source.iov(0, bytes.size()), in = copy.iov(0, bytes.size());
    Completion put, get, add;
    uint64_t   old = 0;

    must_succeed(put.wait(entity, retry(entity, [&] {
                              return uct_ep_put_zcopy(ep, &out, 1, address,
                                                      rkey, &put);
                          })));
    must_succeed(get.wait(entity, retry(entity, [&] {
                              return uct_ep_get_zcopy(ep, &in, 1, address, rkey,
                                                      &get);
                          })));
    EXPECT_TRUE(copy.bytes == bytes);

    ucs_status_t started = retry(entity, [&] {
        return uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_ADD, 1, &old, address,
                                     rkey, &add);
    });

    ASSERT_EQ(started, has_shared_heap() ? UCS_OK : UCS_INPROGRESS);
    if (on_memory() && !has_shared_heap()) {
        keep_doing([&] { entity.progress(); }, 0.1);
        EXPECT_EQ(add.count, 1);
        target.send();
    }
    EXPECT_EQ(add.wait(entity, started), UCS_OK);
    EXPECT_EQ(memcmp(&old, bytes.data(), sizeof(old)), 0);
}

MEMORY_TEST(Load, TenThousandEndpointsShareWhatOneNeeds)
{
    Child                 child(idle_receiver());
    Entity                entity(Settings{ { "MAX_NUM_EPS", "10000" } });
    auto                  address = child.get<Address>();
    std::vector<uct_ep_h> eps     = { entity.connect(address) };
    uct_ep_h              extra;

    send_stream(entity, eps[0], 0, 1);
    size_t segments = mapped_bytes();
    auto   fds      = list_folder("/proc/self/fd");

    child.put(uint32_t(10001));
    while (eps.size() < 10000) {
        eps.push_back(entity.connect(address));
        send_stream(entity, eps.back(), eps.size(), 1);
    }
    EXPECT_EQ(mapped_bytes(), segments);
    EXPECT_EQ(list_folder("/proc/self/fd"), fds);
    EXPECT_EQ(entity.try_connect(address, &extra), UCS_ERR_EXCEEDS_LIMIT);
    EXPECT_TRUE(Log::take("UCX_XRCINLINE_MAX_NUM_EPS"));

    for (uct_ep_h ep : eps) {
        must_succeed(uct_ep_check(ep, 0, nullptr));
    }
    child.kill();
    EXPECT_TRUE(entity.progress_until(
            [&] { return entity.failures.size() == eps.size(); }));
    std::for_each(eps.begin(), eps.end(), uct_ep_destroy);
    EXPECT_LT(mapped_bytes(), segments);
}

} // namespace
