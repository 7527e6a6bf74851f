/* SPDX-License-Identifier: BSD-3-Clause */

// What ordinary programs do with their signals, descriptors, children and
// memory.

#include "access.h"
#include "copies.h"

#include <algorithm>
#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>

namespace {

// Each rank's address and key
auto *const lent = shared<std::pair<uint64_t, char[256]>[2]>();

// Messages both ways, and gets large enough for both sides to copy
void work(
        Job &job, unsigned rank, const std::function<void()> &meanwhile = [] {})
{
    Entity    entity;
    Region    ours(entity, pattern(1 << 20, rank)), copy(entity, ours.bytes);
    uct_iov_t iov = copy.iov(0, copy.bytes.size());

    (*lent)[rank].first = ours.address();
    pack_key(entity, ours.memh).copy((*lent)[rank].second, 256);
    auto       eps = job.connect_all(entity, rank);
    uct_rkey_t rkey =
            unpack_key(entity, std::string((*lent)[1 - rank].second, 256));

    for (int round = 0; round < 3; ++round) {
        Completion comp;

        job.all_to_all(entity, rank, eps, 300);
        meanwhile();
        copy.bytes.replace(0, copy.bytes.size(), copy.bytes.size(), '?');
        must_succeed(comp.wait(entity, retry(entity, [&] {
                                   return uct_ep_get_zcopy(
                                           eps[0], &iov, 1,
                                           (*lent)[1 - rank].first, rkey,
                                           &comp);
                               })));
        EXPECT_TRUE(copy.bytes == pattern(1 << 20, 1 - rank));
    }
    job.barrier(entity);
}

std::vector<std::string> signal_state()
{
    return { grep("/proc/self/status", "SigCgt").at(0),
             grep("/proc/self/status", "SigIgn").at(0),
             grep("/proc/self/status", "SigBlk").at(0) };
}

DEVICE_TEST(Guest, NoSignalIsCaughtOrBlockedAndNoDescriptorLeaks)
{
    EXPECT_TRUE(Job(2, [](Job &job, unsigned rank) {
                    // glibc catches one of its own from the first thread on.
                    std::thread([] {}).join();

                    // Its descriptor stays for as long as its blocks may.
                    if (has_shared_heap()) {
                        Entity starts_the_heap;
                    }

                    auto signals = signal_state();
                    auto fds     = list_folder("/proc/self/fd");

                    work(job, rank, [&] {
                        EXPECT_EQ(signal_state(), signals);
                        for (const auto &name : list_folder("/proc/self/fd")) {
                            std::error_code gone;
                            auto target = std::filesystem::read_symlink(
                                                  "/proc/self/fd/" + name, gone)
                                                  .string();

                            // The pipes are UCX's, and so is any epoll set
                            // but the event descriptor, which has its own test.
                            if (!std::count(fds.begin(), fds.end(), name) &&
                                !gone && (target.rfind("pipe:", 0) != 0) &&
                                (target != "anon_inode:[eventpoll]")) {
                                EXPECT_EQ(fcntl(std::stoi(name), F_GETFD),
                                          FD_CLOEXEC)
                                        << target;
                            }
                        }
                    });
                    EXPECT_TRUE(!on_memory() ||
                                (list_folder("/proc/self/fd") == fds));
                }).succeeded());
}

DEVICE_TEST(Guest, SystemCallsAreInterruptedThousandsOfTimesASecond)
{
    EXPECT_TRUE(
            Job(2, [](Job &job, unsigned rank) {
                static std::atomic<unsigned> count;
                const itimerval  often = { { 0, 200 }, { 0, 200 } }, never = {};
                struct sigaction action = {};

                action.sa_handler = [](int) { ++count; };
                sigaction(SIGALRM, &action, nullptr);
                setitimer(ITIMER_REAL, &often, nullptr);
                for (int i = 0; i < 5; ++i) {
                    work(job, rank);
                }
                setitimer(ITIMER_REAL, &never, nullptr);
                EXPECT_GT(count, 100U);
            }).succeeded());
}

DEVICE_TEST(Guest, DescriptorsAreAboveWhatSelectCanTake)
{
    EXPECT_TRUE(Job(2, [](Job &job, unsigned rank) {
                    rlimit limit;

                    getrlimit(RLIMIT_NOFILE, &limit);
                    limit.rlim_cur = limit.rlim_max;
                    setrlimit(RLIMIT_NOFILE, &limit);
                    for (rlim_t i = 0;
                         i < std::min<rlim_t>(1100, limit.rlim_max / 2); ++i) {
                        ASSERT_GE(dup(STDOUT_FILENO), 0);
                    }
                    work(job, rank);
                }).succeeded());
}

MEMORY_TEST(Guest, AProgramWritesToStandardStreamsThatItHasClosed)
{
    EXPECT_TRUE(
            Job(2, [](Job &job, unsigned rank) {
                // So that UCX has its own descriptors already
                Entity            first;
                const std::string noise(100000, '!');

                close(STDIN_FILENO);
                close(STDERR_FILENO);
                work(job, rank, [&] {
                    EXPECT_LT(write(STDIN_FILENO, noise.data(), noise.size()),
                              0);
                    EXPECT_LT(write(STDERR_FILENO, noise.data(), noise.size()),
                              0);
                });
            }).succeeded());
}

DEVICE_TEST(Guest, AProgramForksAndRunsCommands)
{
    EXPECT_TRUE(Job(2, [](Job &job, unsigned rank) {
                    work(job, rank, [] {
                        EXPECT_TRUE(Child([](Channel &) {}).succeeded());
                        EXPECT_TRUE(Child([](Channel &) {
                                        execlp("true", "true", nullptr);
                                    }).succeeded());
                    });
                }).succeeded());
}

MEMORY_TEST(Guest, AChildThatCleansUpWhatItInheritedDisturbsNobody)
{
    Child    peer(idle_receiver());
    auto     entity = std::make_unique<Entity>();
    Entity   other;
    uct_ep_h ep   = entity->connect(peer.get<Address>()),
             back = other.connect(entity->address());

    peer.put(uint32_t(200));
    send_stream(*entity, ep, 0, 100);
    send_stream(other, back, 0, 1);
    EXPECT_TRUE(Child([&](Channel &) {
                    entity.reset();
                    Log::expect_silence();
                }).succeeded());
    send_stream(*entity, ep, 1, 100);
    EXPECT_TRUE(peer.succeeded());

    keep_doing([&] { other.progress(); }, 0.3);
    EXPECT_EQ(other.send(back, "attached"), UCS_OK);
    EXPECT_EQ(other.send(other.connect(entity->address()), "and anew"), UCS_OK);
    EXPECT_TRUE(other.failures.empty());
}

// The parent is killed, or becomes another program.
MEMORY_TEST(Guest, NeitherAChildNorAnExecKeepsAnInterfaceAlive)
{
    std::list<Child> peers;

    for (bool execs : { false, true }) {
        peers.emplace_back([=](Channel &parent) {
            Entity entity;

            parent.put(entity.address());
            parent.receive();
            if (execs) {
                execlp("sleep", "sleep", "100", nullptr);
            } else if (fork() == 0) {
                // Until the test closes its end
                EXPECT_THROW(parent.receive(), std::runtime_error);
                _exit(EXIT_SUCCESS);
            }
            raise(SIGKILL);
        });
    }

    Entity entity;
    for (Child &peer : peers) {
        uct_ep_h ep = entity.connect(peer.get<Address>());

        send_stream(entity, ep, 0, 1);
        must_succeed(uct_ep_check(ep, 0, nullptr));
        peer.send();
    }
    EXPECT_TRUE(
            entity.progress_until([&] { return entity.failures.size() == 2; }));
}

COPYING_TEST(Guest, RegisteredMemoryIsReplacedProtectedAndUnmapped)
{
    Child     target([](Channel &parent) {
        Entity    entity;
        Pages     memory(MIB, '?');
        uct_mem_h memh;
        auto      serve = [&] {
            parent.send();
            entity.progress_until([&] { return parent.has_message(); });
            parent.receive();
        };

        must_succeed(uct_md_mem_reg(entity.md, memory.bytes, MIB,
                                        UCT_MD_MEM_ACCESS_ALL, &memh));
        parent.put(entity.address());
        parent.put(memory.bytes);
        parent.send(pack_key(entity, memh));

        ASSERT_EQ(mmap(memory.bytes, MIB, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                      memory.bytes);
        pattern(MIB, 1).copy(memory.bytes, MIB);
        protect_until_touched(memory.bytes, PROT_READ);
        serve();
        EXPECT_TRUE(memory.holds_only('p'));

        munmap(memory.bytes, MIB);
        serve();
        uct_md_mem_dereg(entity.md, memh);
    });
    Entity    entity;
    uct_ep_h  ep = entity.connect(target.get<Address>());
    RemoteKey key(entity, target);
    Pages     copy(MIB, '?');
    auto      access = [&](Access::Direction direction) {
        return Access{ direction, Access::ZCOPY, MIB }.perform(
                     entity, ep, copy.bytes, key.address, key.rkey);
    };

    target.receive();
    EXPECT_EQ(access(Access::GET), UCS_OK);
    EXPECT_TRUE(copy.view() == pattern(MIB, 1));
    copy.fill('p');
    EXPECT_EQ(access(Access::PUT), UCS_OK);

    // It maps our queue to answer, which then cannot land in the hole.
    Completion comp;
    uint64_t   old;
    must_succeed(comp.wait(entity, uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_ADD,
                                                         0, &old, key.address,
                                                         key.rkey, &comp)));

    target.send();
    target.receive();
    EXPECT_EQ(access(Access::GET), UCS_ERR_INVALID_ADDR);
    EXPECT_TRUE(Log::take("both buffers are mapped"));
    EXPECT_TRUE(entity.failures.empty());
    target.send();
    EXPECT_TRUE(target.succeeded());
}

MEMORY_TEST(Guest, ADeadOwnersMemoryIsNotKept)
{
    Target target(Kind::ALLOCATED);
    Entity entity;
    size_t own = mapped_bytes();

    uct_rkey_bundle_t key;
    void             *pointer;
    must_succeed(uct_rkey_unpack(entity.component, target.key.data(), &key));
    must_succeed(uct_rkey_ptr(entity.component, &key, target.base, &pointer));
    uct_rkey_release(entity.component, &key);
    EXPECT_GT(mapped_bytes(), own + Target::SIZE);

    target.kill();
    EXPECT_TRUE(entity.progress_until([&] { return mapped_bytes() == own; }));
}

} // namespace
