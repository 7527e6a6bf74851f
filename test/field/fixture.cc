/* SPDX-License-Identifier: BSD-3-Clause */

#include "fixture.h"

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

bool on_memory()
{
    return Entity::device == "memory";
}

Deadline::Deadline(const std::string &what, unsigned seconds)
{
    static char      complaint[256];
    static int       length;
    struct sigaction action = {};

    length            = snprintf(complaint, sizeof(complaint),
                                 "#   not over after %u s: %.200s\n", seconds,
                                 what.c_str());
    action.sa_handler = [](int) {
        std::ignore = write(STDOUT_FILENO, complaint, length);
        _exit(EXIT_FAILURE);
    };
    sigaction(SIGALRM, &action, nullptr);
    alarm(seconds);
}

Deadline::~Deadline()
{
    alarm(0);
}

Settings tiny()
{
    return TINY_QUEUE + TINY_QUEUES + Settings{ { "RX_QUEUE_LEN", "32" } };
}

void send_stream(const Entity &entity, uct_ep_h ep, uint32_t stream,
                 uint32_t count)
{
    for (uint32_t i = 0; i < count; ++i) {
        ASSERT_EQ(entity.send(ep, numbered(stream, i, STREAM_MAX_LENGTH)),
                  UCS_OK);
    }
}

Body sender_of(uint32_t stream, uint32_t count, const Settings &settings)
{
    return [=](Channel &parent) {
        auto   address = parent.get<Address>();
        Entity entity(Settings{ { "LINGER", "60s" } } + settings);

        send_stream(entity, entity.connect(address), stream, count);
    };
}

Body idle_receiver(const Settings &settings)
{
    return [=](Channel &parent) {
        Entity        entity(settings);
        StreamChecker checker(entity, STREAM_MAX_LENGTH);

        parent.put(entity.address());
        auto count = parent.get<uint32_t>();
        EXPECT_TRUE(
                entity.progress_until([&] { return checker.total == count; }));
        EXPECT_TRUE(entity.failures.empty());
    };
}

Job::Job(unsigned num_ranks, const std::function<void(Job &, unsigned)> &body) :
    size(num_ranks), board(shared<Board>())
{
    for (unsigned rank = 0; rank < size; ++rank) {
        ranks.emplace_back([&](Channel &) {
            body(*this, rank);
            Log::expect_silence();
        });
    }
}

Job::~Job()
{
    ranks.clear();
    munmap(board, sizeof(Board));
}

void Job::barrier(const Entity &entity)
{
    ++barriers;
    ++board->arrivals;
    if (!entity.progress_until(
                [&] { return board->arrivals >= barriers * size; })) {
        throw std::runtime_error("a rank has not come to the barrier");
    }
}

std::vector<uct_ep_h> Job::connect_all(const Entity &entity, unsigned rank)
{
    std::vector<uct_ep_h> eps;

    board->addresses[rank] = entity.address();
    barrier(entity);
    for (unsigned i = 1; i < size; ++i) {
        eps.push_back(entity.connect(board->addresses[(rank + i) % size]));
    }
    return eps;
}

void Job::all_to_all(Entity &entity, unsigned rank,
                     const std::vector<uct_ep_h> &eps, uint32_t count)
{
    StreamChecker checker(entity, STREAM_MAX_LENGTH);

    barrier(entity);
    for (uint32_t i = 0; i < count; ++i) {
        for (uct_ep_h ep : eps) {
            must_succeed(entity.send(ep, numbered(rank, i, STREAM_MAX_LENGTH)));
        }
    }
    EXPECT_TRUE(entity.progress_until(
            [&] { return checker.total == eps.size() * count; }));
    for (uct_ep_h ep : eps) {
        EXPECT_EQ(flush(entity, ep), UCS_OK);
    }
    EXPECT_TRUE(entity.failures.empty());
    barrier(entity);
}

bool Job::succeeded()
{
    bool all = true;

    for (Child &rank : ranks) {
        all &= rank.succeeded();
    }
    return all;
}

size_t mapped_bytes()
{
    return mapping_bytes("memfd:xrcinline", "Size") -
           mapping_bytes("memfd:xrcinline heap", "Size");
}

bool has_shared_heap()
{
    return !grep("/proc/self/maps", "libxrcinline-heap").empty();
}

size_t mapping_bytes(const std::string &label, const std::string &key,
                     const std::string &without_flag)
{
    std::ifstream file("/proc/self/smaps");
    size_t        total = 0, size = 0;
    bool          has_label = false;

    for (std::string line; std::getline(file, line);) {
        if (line.find(label) != std::string::npos) {
            has_label = true;
        } else if (line.rfind(key + ":", 0) == 0) {
            size = std::stoul(line.substr(key.size() + 1)) << 10;
        } else if ((line.rfind("VmFlags:", 0) == 0) &&
                   std::exchange(has_label, false) &&
                   (without_flag.empty() ||
                    (line.find(" " + without_flag) == std::string::npos))) {
            total += size;
        }
    }
    return total;
}

size_t count_ports()
{
    return grep("/proc/net/unix", "@xrcinline-").size() -
           grep("/proc/net/unix", "@xrcinline-fabric").size();
}

Folder::Folder() : path("/tmp/xrcinline-test.XXXXXX")
{
    if (mkdtemp(path.data()) == nullptr) {
        throw std::runtime_error("cannot make a folder");
    }
}

Folder::~Folder()
{
    std::error_code ignored;

    std::filesystem::remove_all(path, ignored);
}

double cpu_seconds()
{
    return double(clock()) / CLOCKS_PER_SEC;
}

double seconds_taken(const std::function<void()> &action)
{
    using Clock = std::chrono::steady_clock;
    auto start  = Clock::now();

    action();
    return std::chrono::duration<double>(Clock::now() - start).count();
}

size_t status_bytes(const std::string &key)
{
    return std::stoul(grep("/proc/self/status", key + ":")
                              .at(0)
                              .substr(key.size() + 1))
           << 10;
}

size_t address_space()
{
    return status_bytes("VmSize");
}

Limit::Limit(int which, rlim_t value) : resource(which)
{
    getrlimit(resource, &usual);
    const rlimit lower = { value, usual.rlim_max };

    EXPECT_EQ(setrlimit(resource, &lower), 0);
}

Limit::~Limit()
{
    setrlimit(resource, &usual);
}

void drop_capabilities()
{
    __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    __user_cap_data_struct   none[_LINUX_CAPABILITY_U32S_3] = {};

    ASSERT_EQ(syscall(SYS_capset, &header, none), 0);
}

void forbid_tracing()
{
    ASSERT_EQ(prctl(PR_SET_DUMPABLE, 0), 0);
}

bool is_sanitized()
{
    return !grep("/proc/self/maps", "asan").empty();
}

bool may_unshare(int flags)
{
    return Child([=](Channel &) { _exit(unshare(CLONE_NEWUSER | flags) != 0); })
            .succeeded();
}

void must_unshare(int flags)
{
    uid_t uid = getuid();

    must_succeed((unshare(CLONE_NEWUSER | flags) == 0) ? UCS_OK :
                                                         UCS_ERR_UNSUPPORTED);
    std::ofstream("/proc/self/uid_map") << "1234 " << uid << " 1";
}
