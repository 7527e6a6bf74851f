/* SPDX-License-Identifier: BSD-3-Clause */

// Peers that are killed, stopped, or leave.

#include "fixture.h"

#include <chrono>
#include <csignal>
#include <deque>
#include <random>
#include <sys/resource.h>
#include <thread>

namespace {

using namespace std::chrono_literals;

// A child's work: send a stream, and then raise a signal inside a send.
Body interrupted_sender(uint32_t stream, uint32_t count, int signal)
{
    return [=](Channel &parent) {
        auto     address = parent.get<Address>();
        Entity   entity;
        uct_ep_h ep = entity.connect(address);

        std::function<size_t(char *)> fill = [&](char *dest) {
            size_t length = numbered(stream, count, STREAM_MAX_LENGTH)
                                    .copy(dest, STREAM_MAX_LENGTH);
            parent.send();
            raise(signal);
            return length;
        };
        auto pack = [](void *dest, void *arg) {
            return (*static_cast<decltype(fill) *>(arg))(
                    static_cast<char *>(dest));
        };

        send_stream(entity, ep, stream, count);
        must_succeed(flush(entity, ep));
        EXPECT_TRUE(entity.progress_until([&] {
            return uct_ep_am_bcopy(ep, Entity::AM_ID, pack, &fill, 0) >= 0;
        }));
    };
}

void chatter(Job &job, unsigned rank, uint32_t count)
{
    Entity entity(one_job());

    job.all_to_all(entity, rank, job.connect_all(entity, rank), count);
}

DEVICE_TEST(Death, JobsKilledAtRandomMomentsLeaveNothing)
{
    auto         files = list_folder("/dev/shm");
    size_t       ports = count_ports();
    std::mt19937 random(1);

    // From before the interfaces are open to the middle of the streams
    for (int i = 0; i < 100; ++i) {
        Job job(4, [](Job &self, unsigned rank) {
            // The last to be killed may report the others' deaths.
            close(STDOUT_FILENO);
            chatter(self, rank, UINT32_MAX);
        });

        std::this_thread::sleep_for(1us *
                                    (random() % (on_memory() ? 15000 : 50000)));
    }

    EXPECT_TRUE(Job(4, [](Job &job, unsigned rank) {
                    chatter(job, rank, 100);
                }).succeeded());
    EXPECT_EQ(list_folder("/dev/shm"), files);
    EXPECT_TRUE(eventually([&] { return count_ports() <= ports; }));
}

// More die than there are FIFOs, so what the dead held must come back.
DEVICE_TEST(Death, SendersKilledInsideASendBlockNobody)
{
    const uint32_t   count = on_memory() ? 100000 : 2000;
    std::list<Child> victims;
    Child            survivor(sender_of(100, count));

    for (uint32_t i = 0; i < 6; ++i) {
        victims.emplace_back(interrupted_sender(i, i * 10, SIGKILL));
    }

    Entity        receiver(tiny());
    StreamChecker checker(receiver, STREAM_MAX_LENGTH);

    for (Child &victim : victims) {
        victim.put(receiver.address());
        ASSERT_TRUE(
                receiver.progress_until([&] { return victim.has_message(); }));
        ASSERT_TRUE(victim.died_of(SIGKILL));
    }

    survivor.put(receiver.address());
    EXPECT_TRUE(receiver.progress_until(
            [&] { return checker.total == count + 150; }));
    EXPECT_TRUE(survivor.succeeded());
}

MEMORY_TEST(Death, ASleeperWhoseFifosAreAllHeldByTheDeadIsStillReached)
{
    std::list<Child> victims;
    Child            survivor(sender_of(100, 10));

    for (uint32_t i = 0; i < 2; ++i) {
        victims.emplace_back(interrupted_sender(i, 0, SIGKILL));
    }

    Entity        receiver(tiny());
    StreamChecker checker(receiver, STREAM_MAX_LENGTH);

    for (Child &victim : victims) {
        victim.put(receiver.address());
        ASSERT_TRUE(victim.died_of(SIGKILL));
    }
    survivor.put(receiver.address());
    EXPECT_TRUE(sleep_until(receiver, [&] { return checker.total == 10; }));
}

DEVICE_TEST(Death, ASenderStoppedInsideASendBlocksNobodyAndLosesNothing)
{
    Child         stopped(interrupted_sender(0, 50, SIGSTOP));
    Child         other(sender_of(1, 2000));
    Entity        receiver(tiny());
    StreamChecker checker(receiver, STREAM_MAX_LENGTH);

    stopped.put(receiver.address());
    ASSERT_TRUE(receiver.progress_until([&] { return stopped.has_message(); }));
    stopped.wait_until_stopped();
    keep_doing([&] { receiver.progress(); }, 0.5);

    other.put(receiver.address());
    ASSERT_TRUE(receiver.progress_until([&] { return checker.total == 2050; }));

    stopped.resume();
    EXPECT_TRUE(
            receiver.progress_until([&] { return checker.counts[0] == 51; }));
    EXPECT_TRUE(stopped.succeeded());
}

// Calls progress a hundred times a second
void idle_for(const Entity &entity, double seconds,
              const std::function<void()> &action)
{
    keep_doing(
            [&] {
                entity.progress();
                action();
                std::this_thread::sleep_for(10ms);
            },
            seconds);
}

DEVICE_TEST(SlowDeath, APeerStoppedForTenSecondsIsNotDeclaredDead)
{
    Child    child(idle_receiver(tiny()));
    Entity   sender(Settings{ { "LINGER", "60s" } });
    uct_ep_h ep   = sender.connect(child.get<Address>());
    uint32_t sent = use_up_credits(sender, ep);

    child.stop();
    idle_for(sender, 10, [&] {
        EXPECT_EQ(uct_ep_check(ep, 0, nullptr), UCS_OK);
        sent += sender.try_send(ep, numbered(0, sent, STREAM_MAX_LENGTH)) ==
                UCS_OK;
    });
    child.resume();

    child.put(sent + 100);
    for (uint32_t end = sent + 100; sent < end; ++sent) {
        ASSERT_EQ(sender.send(ep, numbered(0, sent, STREAM_MAX_LENGTH)),
                  UCS_OK);
    }
    EXPECT_TRUE(sender.failures.empty());
    EXPECT_TRUE(child.succeeded());
}

MEMORY_TEST(Death, APeerStoppedBeforeItAnswersOurRequestHoldsUpNoCall)
{
    drop_capabilities();
    Child  child([](Channel &parent) {
        forbid_tracing();
        idle_receiver()(parent);
    });
    Entity sender;
    auto   address = child.get<Address>();
    auto   fds     = list_folder("/proc/self/fd");

    child.stop();
    uct_ep_h ep = sender.connect(address);
    idle_for(sender, 0.6, [&] {
        ASSERT_EQ(sender.try_send(ep, "patience"), UCS_ERR_NO_RESOURCE);
    });

    child.resume();
    send_stream(sender, ep, 0, 1);
    EXPECT_EQ(list_folder("/proc/self/fd"), fds);
    child.put(uint32_t(1));
    EXPECT_TRUE(child.succeeded());
}

using Wait = std::function<bool(const Entity &, const std::function<bool()> &)>;

void peer_dies_with_sends_queued(const Wait &wait)
{
    Child               child(idle_receiver());
    Entity              sender;
    uct_ep_h            ep = sender.connect(child.get<Address>());
    std::deque<Pending> requests;
    size_t              purged = 0;

    use_up_credits(sender, ep);
    for (int i = 0; i < 10; ++i) {
        requests.emplace_back([&] { return Entity::try_bcopy(ep, "queued"); });
        ASSERT_EQ(uct_ep_pending_add(ep, &requests.back(), 0), UCS_OK);
    }

    child.kill();
    auto start = std::chrono::steady_clock::now();
    ASSERT_TRUE(wait(sender, [&] { return !sender.failures.empty(); }));
    EXPECT_TRUE(!on_memory() ||
                (std::chrono::steady_clock::now() - start < 1s));

    uct_ep_pending_purge(
            ep,
            [](uct_pending_req_t *, void *count) {
                ++*static_cast<size_t *>(count);
            },
            &purged);
    EXPECT_EQ(purged, requests.size());
    EXPECT_EQ(sender.try_send(ep, "too late"), sender.failures[0].second);
    idle_for(sender, 0.3, [] {});
    EXPECT_EQ(uct_iface_flush(sender.iface, 0, nullptr), UCS_OK);
    EXPECT_EQ(sender.failures.size(), 1U);
}

DEVICE_TEST(Death, APeerDiesWithSendsQueuedWhileWePoll)
{
    peer_dies_with_sends_queued(&Entity::progress_until);
}

DEVICE_TEST(Death, APeerDiesWithSendsQueuedWhileWeSleep)
{
    peer_dies_with_sends_queued(sleep_until);
}

MEMORY_TEST(Death, OnlyCheckedEndpointsAreToldUnaskedAfterThePeersLastMessage)
{
    Child  child([](Channel &parent) {
        Entity entity;

        parent.put(entity.address());
        uct_ep_h ep = entity.connect(parent.get<Address>());
        parent.receive();
        for (int i = 0; i < 400; ++i) {
            must_succeed(entity.send(ep, "farewell"));
        }
        raise(SIGKILL);
    });
    size_t received_by_then = 0;
    Entity entity(Settings{ { "SHM_LANE_SIZE", "32k" } });
    auto   address = child.get<Address>();

    EXPECT_TRUE(entity.attr.cap.flags & UCT_IFACE_FLAG_ERRHANDLE_PEER_FAILURE);
    must_succeed(uct_ep_check(entity.connect(address), 0, nullptr));
    must_succeed(uct_ep_check(entity.connect(address), 0, nullptr));
    entity.connect(address);
    child.put(entity.address());
    idle_for(entity, 0.1, [] {});
    child.send();
    ASSERT_TRUE(child.died_of(SIGKILL));

    // A user who seldom calls progress
    std::this_thread::sleep_for(300ms);
    while (entity.failures.empty()) {
        entity.progress();
        received_by_then = entity.received.size();
        std::this_thread::sleep_for(100ms);
    }
    EXPECT_EQ(received_by_then, 400U);
    EXPECT_EQ(entity.failures.size(), 2U);
}

MEMORY_TEST(Death, AnOrderlyCloseIsToldOnlyToThoseWhoseMessagesItDropped)
{
    Child  child(idle_receiver());
    Entity heard, unheard;
    auto   address = child.get<Address>();

    for (Entity *sender : { &heard, &unheard }) {
        uct_ep_h ep    = sender->connect(address);
        uint32_t index = (sender == &unheard);

        must_succeed(uct_ep_check(ep, 0, nullptr));
        send_stream(*sender, ep, index, index + 1);
    }

    // It takes one message from each FIFO, and closes.
    child.put(uint32_t(2));
    ASSERT_TRUE(child.succeeded());
    EXPECT_TRUE(
            sleep_until(unheard, [&] { return !unheard.failures.empty(); }));
    idle_for(heard, 0.6, [] {});
    EXPECT_TRUE(heard.failures.empty());
}

DEVICE_TEST(SlowDeath, ABurstArrivesThoughItsSenderExitedWhileWeSlept)
{
    // Under plain RC, a sender has no credits until the receiver calls
    // progress.
    Child         child([](Channel &parent) {
        auto     address = parent.get<Address>();
        Entity   entity(Settings{ { "LINGER", "60s" } });
        uct_ep_h ep = entity.connect(address);

        send_stream(entity, ep, 0, 1);
        parent.send();
        parent.put(use_up_credits(entity, ep, 1));
    });
    Entity        receiver;
    StreamChecker checker(receiver, STREAM_MAX_LENGTH);

    child.put(receiver.address());
    ASSERT_TRUE(receiver.progress_until([&] { return child.has_message(); }));
    child.receive();
    auto count = child.get<uint32_t>();
    std::this_thread::sleep_for(2s);
    EXPECT_TRUE(child.succeeded());
    EXPECT_TRUE(receiver.progress_until(
            [&] { return checker.total == count + 1; }));
    EXPECT_GT(count, 4U);
}

DEVICE_TEST(Death, AThousandStartsAndEndsWithTinyQueuesLogAndLeakNothing)
{
    EXPECT_TRUE(Job(2, [](Job &job, unsigned rank) {
                    std::vector<std::string> fds;

                    for (int i = 0; i < 1000; ++i) {
                        if (i == 1) {
                            fds = list_folder("/proc/self/fd");
                        }

                        Entity entity(tiny());
                        job.all_to_all(entity, rank,
                                       job.connect_all(entity, rank), 3);
                    }
                    EXPECT_EQ(list_folder("/proc/self/fd"), fds);
                    EXPECT_EQ(mapped_bytes(), 0U);
                }).succeeded());
}

// On memory, one rank has no descriptor free for a while. On the soft HCA, one
// of its accepts fails.
DEVICE_TEST(Death, SixteenConnectAtOnceAndAFailedAttachIsRepeated)
{
    EXPECT_TRUE(Job(16, [](Job &job, unsigned rank) {
                    if (!on_memory() && (rank == 5)) {
                        setenv("XRCINLINE_SOFTHCA_FAIL", "rdma_accept:3", 1);
                    }

                    Entity entity;
                    rlimit plenty, none;

                    getrlimit(RLIMIT_NOFILE, &plenty);
                    none = { 1, plenty.rlim_max };
                    if (on_memory() && (rank == 5)) {
                        setrlimit(RLIMIT_NOFILE, &none);
                    }

                    auto eps = job.connect_all(entity, rank);
                    idle_for(entity, 0.2, [] {});
                    setrlimit(RLIMIT_NOFILE, &plenty);
                    job.all_to_all(entity, rank, eps, 5);
                    if (!on_memory() && (rank == 5)) {
                        EXPECT_TRUE(Log::take("rdma_accept"));
                    }
                }).succeeded());
}

MEMORY_TEST(SlowDeath, AnAttachThatKeepsFailingIsReported)
{
    drop_capabilities();
    Child        child([](Channel &parent) {
        forbid_tracing();
        Entity       entity;
        const rlimit none = { 1, 1 };

        setrlimit(RLIMIT_NOFILE, &none);
        parent.put(entity.address());
        parent.receive();
    });
    Entity       sender;
    uct_ep_h     ep = sender.connect(child.get<Address>());
    ucs_status_t status;

    ASSERT_TRUE(sleep_until(sender, [&] {
        status = sender.try_send(ep, "a message");
        return status != UCS_ERR_NO_RESOURCE;
    }));
    EXPECT_EQ(status, UCS_ERR_UNREACHABLE);
    EXPECT_TRUE(Log::take("raise 'ulimit -n' in its process"));
    EXPECT_EQ(sender.failures.size(), 1U);
}

} // namespace
