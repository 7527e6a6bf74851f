/* SPDX-License-Identifier: BSD-3-Clause */

// Real processes: many senders, signals, namespaces and other users.

#include "common/entity.h"

#include <csignal>
#include <fstream>
#include <list>
#include <random>
#include <sched.h>
#include <sys/resource.h>

namespace {

constexpr size_t MAX_LENGTH = 8256;

void send_stream(const Entity &entity, uct_ep_h ep, uint32_t stream,
                 uint32_t count)
{
    for (uint32_t i = 0; i < count; ++i) {
        ASSERT_EQ(entity.send(ep, numbered(stream, i, MAX_LENGTH)), UCS_OK);
    }
}

// A child's work: take an address, send it a stream, and exit.
std::function<void(Channel &)> sender_of(uint32_t stream, uint32_t count)
{
    return [=](Channel &parent) {
        auto   address = parent.get<Address>();
        Entity entity;

        send_stream(entity, entity.connect(address), stream, count);
        Log::expect_silence();
    };
}

// A child's work: send a stream, and then raise a signal inside a send.
std::function<void(Channel &)>
interrupted_sender(uint32_t stream, uint32_t count, int signal)
{
    return [=](Channel &parent) {
        auto     address = parent.get<Address>();
        Entity   entity;
        uct_ep_h ep = entity.connect(address);

        std::function<size_t(char *)> fill = [&](char *dest) {
            size_t length =
                    numbered(stream, count, MAX_LENGTH).copy(dest, MAX_LENGTH);
            parent.send();
            raise(signal);
            return length;
        };
        auto pack = [](void *dest, void *arg) {
            return (*static_cast<decltype(fill) *>(arg))(
                    static_cast<char *>(dest));
        };

        send_stream(entity, ep, stream, count);
        EXPECT_TRUE(entity.progress_until([&] {
            return uct_ep_am_bcopy(ep, Entity::AM_ID, pack, &fill, 0) >= 0;
        }));
    };
}

// Bytes of receive queues that this process has mapped
size_t mapped_bytes()
{
    size_t total = 0;

    for (const auto &line : grep("/proc/self/maps", "memfd:xrcinline")) {
        total += std::stoul(line.substr(line.find('-') + 1), nullptr, 16) -
                 std::stoul(line, nullptr, 16);
    }
    return total;
}

using Processes = UctTest;

TEST_F(Processes, MemoryIsBoundedWith256EndpointsFrom64Senders)
{
    constexpr uint32_t SENDERS = 64, EPS = 4, COUNT = 200;
    std::list<Child>   children;

    for (uint32_t i = 0; i < SENDERS; ++i) {
        children.emplace_back([=](Channel &parent) {
            auto     address = parent.get<Address>();
            Entity   entity;
            uct_ep_h eps[EPS];

            for (uct_ep_h &ep : eps) {
                ep = entity.connect(address);
            }
            for (uint32_t n = 0; n < COUNT * EPS; ++n) {
                ASSERT_EQ(entity.send(eps[n % EPS],
                                      numbered((i * EPS) + (n % EPS), n / EPS,
                                               MAX_LENGTH)),
                          UCS_OK);
            }
            parent.receive();
        });
    }

    Entity        receiver;
    StreamChecker checker(receiver, MAX_LENGTH);
    size_t        bytes = mapped_bytes();
    auto          fds   = list_folder("/proc/self/fd");

    for (Child &child : children) {
        child.put(receiver.address());
    }
    ASSERT_TRUE(receiver.progress_until(
            [&] { return checker.total == size_t(SENDERS) * EPS * COUNT; }));

    EXPECT_EQ(checker.counts.size(), SENDERS * EPS);
    EXPECT_EQ(mapped_bytes(), bytes);
    EXPECT_GT(bytes, 0U);
    EXPECT_LT(bytes, 4U << 20);
    EXPECT_TRUE(
            eventually([&] { return list_folder("/proc/self/fd") == fds; }));
    for (Child &child : children) {
        child.send();
        EXPECT_TRUE(child.succeeded());
    }
}

TEST_F(Processes, ManySendersKeepOrderOnTheSmallestQueue)
{
    std::list<Child> children;

    for (uint32_t i = 0; i < 8; ++i) {
        children.emplace_back(sender_of(i, 3000));
    }

    Entity        receiver(TINY_QUEUE);
    StreamChecker checker(receiver, MAX_LENGTH);

    for (Child &child : children) {
        child.put(receiver.address());
    }
    EXPECT_TRUE(
            receiver.progress_until([&] { return checker.total == 24000; }));
}

// More die than there are lanes, so the dead ones' lanes must come back.
TEST_F(Processes, SendersKilledInsideASendBlockNobody)
{
    std::list<Child> victims;
    Child            survivor(sender_of(100, 100000));

    for (uint32_t i = 0; i < 6; ++i) {
        victims.emplace_back(interrupted_sender(i, i * 10, SIGKILL));
    }

    Entity        receiver(TINY_QUEUE);
    StreamChecker checker(receiver, MAX_LENGTH);

    for (Child &victim : victims) {
        victim.put(receiver.address());
        ASSERT_TRUE(
                receiver.progress_until([&] { return victim.has_message(); }));
        ASSERT_TRUE(victim.died_of(SIGKILL));
    }

    survivor.put(receiver.address());
    EXPECT_TRUE(receiver.progress_until(
            [&] { return checker.total == 100000 + 150; }));
    EXPECT_TRUE(survivor.succeeded());
}

TEST_F(Processes, SenderStoppedInsideASendBlocksNobodyAndLosesNothing)
{
    Child         stopped(interrupted_sender(0, 50, SIGSTOP));
    Child         other(sender_of(1, 10000));
    Entity        receiver(TINY_QUEUE);
    StreamChecker checker(receiver, MAX_LENGTH);

    stopped.put(receiver.address());
    ASSERT_TRUE(receiver.progress_until([&] { return stopped.has_message(); }));
    stopped.wait_until_stopped();
    keep_doing([&] { receiver.progress(); }, 0.5);

    other.put(receiver.address());
    ASSERT_TRUE(
            receiver.progress_until([&] { return checker.total == 10050; }));

    stopped.resume();
    EXPECT_TRUE(
            receiver.progress_until([&] { return checker.counts[0] == 51; }));
    EXPECT_TRUE(stopped.succeeded());
}

TEST_F(Processes, RandomKillsLeaveNothingBehind)
{
    auto             files = list_folder("/dev/shm");
    auto             names = grep("/proc/net/unix", "@xrcinline-").size();
    std::mt19937     random(1);
    std::list<Child> victims;

    for (uint32_t i = 0; i < 100; ++i) {
        victims.emplace_back(sender_of(i, UINT32_MAX));
    }
    Child last(sender_of(100, 1000));

    {
        Entity        receiver;
        StreamChecker checker(receiver, MAX_LENGTH);

        // From before the interface is open to the middle of the stream
        for (Child &victim : victims) {
            victim.put(receiver.address());
            keep_doing([&] { receiver.progress(); },
                       1e-4 * double(random() % 200));
            victim.kill();
        }

        last.put(receiver.address());
        EXPECT_TRUE(receiver.progress_until(
                [&] { return checker.counts[100] == 1000; }));
        EXPECT_TRUE(last.succeeded());
    }

    EXPECT_EQ(list_folder("/dev/shm"), files);
    EXPECT_LE(grep("/proc/net/unix", "@xrcinline-").size(), names);
    EXPECT_EQ(mapped_bytes(), 0U);
}

TEST_F(Processes, BurstArrivesAfterItsSenderHasExited)
{
    Child         child(sender_of(0, 20));
    Entity        receiver;
    StreamChecker checker(receiver, MAX_LENGTH);

    child.put(receiver.address());
    ASSERT_TRUE(child.succeeded());
    EXPECT_TRUE(receiver.progress_until([&] { return checker.total == 20; }));
}

// A child's work: publish an address, and receive only when told to.
void idle_receiver(Channel &parent)
{
    Entity entity;

    parent.put(entity.address());
    parent.receive();
    EXPECT_TRUE(
            entity.progress_until([&] { return !entity.received.empty(); }));
}

TEST_F(Processes, StoppedReceiverHoldsUpNoCallAndIsNotDeclaredDead)
{
    Child  child(idle_receiver);
    Entity sender;
    auto   address = child.get<Address>();
    auto   fds     = list_folder("/proc/self/fd");

    child.stop();
    uct_ep_h ep = sender.connect(address);
    keep_doing(
            [&] {
                ASSERT_EQ(sender.try_send(ep, "patience"), UCS_ERR_NO_RESOURCE);
                sender.progress();
            },
            0.3);

    child.resume();
    EXPECT_EQ(sender.send(ep, "patience"), UCS_OK);
    EXPECT_EQ(list_folder("/proc/self/fd"), fds);
    child.send();
    EXPECT_TRUE(child.succeeded());
}

TEST_F(Processes, DeadReceiverFailsABlockedSender)
{
    Child    child(idle_receiver);
    Entity   sender;
    uct_ep_h ep = sender.connect(child.get<Address>());

    ASSERT_EQ(sender.send(ep, "filler.."), UCS_OK);
    while (sender.try_send(ep, "filler..") == UCS_OK) {
    }

    child.kill();
    EXPECT_EQ(sender.send(ep, "too late"), UCS_ERR_CONNECTION_RESET);
    EXPECT_EQ(sender.failures.size(), 1U);
}

TEST_F(Processes, AttachIsRepeatedWhenTheReceiverHasNoDescriptorFree)
{
    Child    child([](Channel &parent) {
        Entity entity;
        rlimit plenty, none;

        getrlimit(RLIMIT_NOFILE, &plenty);
        none = { 1, plenty.rlim_max };
        setrlimit(RLIMIT_NOFILE, &none);
        parent.put(entity.address());
        parent.receive();
        setrlimit(RLIMIT_NOFILE, &plenty);
        EXPECT_TRUE(entity.progress_until(
                [&] { return !entity.received.empty(); }));
    });
    Entity   sender;
    uct_ep_h ep = sender.connect(child.get<Address>());

    keep_doing(
            [&] {
                ASSERT_EQ(sender.try_send(ep, "again..."), UCS_ERR_NO_RESOURCE);
            },
            0.1);
    child.send();
    EXPECT_EQ(sender.send(ep, "again..."), UCS_OK);
    EXPECT_TRUE(child.succeeded());
}

TEST_F(Processes, AnotherUserIsRefused)
{
    constexpr uid_t NOBODY = 65534;

    Child child([](Channel &parent) {
        bool changed = (getuid() != NOBODY) && (setuid(NOBODY) == 0);

        parent.put(changed);
        auto   address = parent.get<Address>();
        Entity entity;

        EXPECT_EQ(entity.send(entity.connect(address), "intruder"),
                  UCS_ERR_REJECTED);
        EXPECT_TRUE(Log::take("another user"));
    });

    if (!child.get<bool>()) {
        GTEST_SKIP() << "only root can become another user";
    }

    Entity receiver;
    child.put(receiver.address());
    EXPECT_TRUE(child.succeeded());
}

// A child's work: run the body as process 1 of new namespaces.
std::function<void(Channel &)>
contained(const std::function<void(Channel &)> &body)
{
    return [=](Channel &parent) {
        uid_t uid     = getuid();
        bool  allowed = unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWIPC |
                                CLONE_NEWNS) == 0;

        parent.put(allowed);
        if (allowed) {
            std::ofstream("/proc/self/uid_map") << "1234 " << uid << " 1";
            Child init([&](Channel &) {
                EXPECT_EQ(getpid(), 1);
                body(parent);
            });
            EXPECT_TRUE(init.succeeded());
        }
    };
}

TEST_F(Processes, PeersInTheirOwnUserAndPidNamespacesAttach)
{
    Child sender(contained(sender_of(0, 1000)));
    Child receiver(contained([](Channel &parent) {
        Entity        entity;
        StreamChecker checker(entity, MAX_LENGTH);

        parent.put(entity.address());
        EXPECT_TRUE(
                entity.progress_until([&] { return checker.total == 1000; }));
    }));

    if (!sender.get<bool>() || !receiver.get<bool>()) {
        GTEST_SKIP() << "this system does not allow user namespaces";
    }

    sender.put(receiver.get<Address>());
    EXPECT_TRUE(sender.succeeded());
    EXPECT_TRUE(receiver.succeeded());
}

} // namespace
