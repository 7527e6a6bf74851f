/* SPDX-License-Identifier: BSD-3-Clause */

// Puts, gets and atomics between processes, by every way to the memory.

#include "common/target.h"

#include <deque>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

namespace {

using Access = UctTest;

const Settings RING = { { "SHM_COPY", "ring" } };

void copy_every_way(const Initiator &from, const Target &target)
{
    uct_rkey_t rkey = from.key.rkey;

    for (size_t length : { size_t(1), size_t(7), size_t(16), size_t(17),
                           from.attr.cap.put.max_short }) {
        size_t      offset = Target::SIZE - length;
        std::string first = pattern(length, 1), second = pattern(length, 2),
                    got(length, '?');
        uint64_t   address = from.base + offset;
        Completion comp;

        ASSERT_EQ(retry(from,
                        [&] {
                            return uct_ep_put_short(from.ep, first.data(),
                                                    length, address, rkey);
                        }),
                  UCS_OK);
        ASSERT_EQ(retry(from,
                        [&] {
                            return uct_ep_get_short(from.ep, got.data(), length,
                                                    address, rkey);
                        }),
                  UCS_OK);
        EXPECT_TRUE(got == first) << length;

        ASSERT_EQ(retry(from,
                        [&] {
                            return ucs_status_t(std::min<ssize_t>(
                                    uct_ep_put_bcopy(from.ep, pack_string,
                                                     &second, address, rkey),
                                    0));
                        }),
                  UCS_OK);
        ASSERT_EQ(comp.wait(from, retry(from,
                                        [&] {
                                            return uct_ep_get_bcopy(
                                                    from.ep, unpack_string,
                                                    &got, length, address, rkey,
                                                    &comp);
                                        })),
                  UCS_OK);
        EXPECT_TRUE(got == second) << length;
        EXPECT_TRUE(target.holds(offset, second)) << length;
    }
}

// Around a piece, the least that is shared, a window, and a round
void transfer_every_size(const Initiator &from, const Target &target)
{
    for (size_t length : { 1, 16385, 32767, 32768, 32769, 131072, 131073,
                           1000001, (8 << 20) + 1 }) {
        std::string bytes = pattern(length, length);

        ASSERT_EQ(from.put(3, { bytes }), UCS_OK);
        EXPECT_TRUE(target.holds(3, bytes)) << length;
        EXPECT_TRUE(from.get(3, { length }) == bytes) << length;
    }

    std::vector<std::string> pieces = { pattern(5, 1), "", pattern(300000, 2),
                                        pattern(1, 3), pattern(40000, 4) };
    std::string whole = pieces[0] + pieces[2] + pieces[3] + pieces[4];

    ASSERT_EQ(from.put(0, pieces), UCS_OK);
    EXPECT_TRUE(target.holds(0, whole));
    EXPECT_TRUE(from.get(0, { 70000, 0, 3, whole.size() - 70003 }) == whole);
    EXPECT_TRUE(from.get(1, { 2, 0, 900 }) == whole.substr(1, 902));
}

template <typename T, typename Post, typename Fetch, typename Swap>
void try_atomics(const Initiator &from, size_t offset, Post post, Fetch fetch,
                 Swap compare_swap)
{
    const T  top     = T(1) << ((8 * sizeof(T)) - 1);
    uint64_t address = from.base + offset;
    auto     result_of =
            [&](const std::function<ucs_status_t(T *, Completion *)> &start) {
                Completion comp;
                T          old = 0;

                EXPECT_EQ(comp.wait(from,
                                    retry(from,
                                          [&] { return start(&old, &comp); })),
                          UCS_OK);
                return old;
            };
    auto fetched = [&](uct_atomic_op_t op, T value) {
        return result_of([&](T *old, Completion *comp) {
            return fetch(from.ep, op, value, old, address, from.key.rkey, comp);
        });
    };
    auto swapped = [&](T compare, T value) {
        return result_of([&](T *old, Completion *comp) {
            return compare_swap(from.ep, compare, value, address, from.key.rkey,
                                old, comp);
        });
    };

    fetched(UCT_ATOMIC_OP_SWAP, top);
    for (const auto &step : std::vector<std::pair<uct_atomic_op_t, T>>{
                 { UCT_ATOMIC_OP_ADD, 0x35 },
                 { UCT_ATOMIC_OP_OR, 0x43 },
                 { UCT_ATOMIC_OP_AND, ~T(0x10) },
                 { UCT_ATOMIC_OP_XOR, 0x0f } }) {
        EXPECT_EQ(retry(from,
                        [&] {
                            return post(from.ep, step.first, step.second,
                                        address, from.key.rkey);
                        }),
                  UCS_OK);
    }

    EXPECT_EQ(fetched(UCT_ATOMIC_OP_ADD, top), top + 0x68);
    EXPECT_EQ(fetched(UCT_ATOMIC_OP_OR, 0x0c), 0x68U);
    EXPECT_EQ(fetched(UCT_ATOMIC_OP_AND, 0x3f), 0x6cU);
    EXPECT_EQ(fetched(UCT_ATOMIC_OP_XOR, 0x05), 0x2cU);
    EXPECT_EQ(swapped(1, 2), 0x29U);
    EXPECT_EQ(swapped(0x29, top), 0x29U);
    EXPECT_EQ(fetched(UCT_ATOMIC_OP_SWAP, 0), top);
}

void try_all_atomics(const Initiator &from, const Target &target)
{
    ASSERT_EQ(from.put(0, { std::string(24, 'x') }), UCS_OK);
    try_atomics<uint32_t>(from, 4, uct_ep_atomic32_post, uct_ep_atomic32_fetch,
                          uct_ep_atomic_cswap32);
    try_atomics<uint64_t>(from, 16, uct_ep_atomic64_post, uct_ep_atomic64_fetch,
                          uct_ep_atomic_cswap64);
    EXPECT_TRUE(target.holds(0, "xxxx" + std::string(4, '\0') + "xxxxxxxx" +
                                        std::string(8, '\0')));
}

void try_everything(const Initiator &from, const Target &target)
{
    copy_every_way(from, target);
    transfer_every_size(from, target);
    try_all_atomics(from, target);
}

TEST_F(Access, AllocatedMemoryNeedsNoProgressAndNoCopyAcrossProcesses)
{
    for (Kind kind : { Kind::ALLOCATED, Kind::INSIDE }) {
        Target target(kind);

        try_everything(Initiator(target, RING), target);
    }
}

TEST_F(Access, HeapMemoryWorksWithEverySetting)
{
    for (const char *setting : { "auto", "alone", "shared", "ring" }) {
        Target target(Kind::PRIVATE);

        SCOPED_TRACE(setting);
        target.tell("work");
        try_everything(Initiator(target, { { "SHM_COPY", setting } }), target);
    }
}

// Whether this system lets a process copy from its child. The product has no
// say.
bool system_allows_copies()
{
    static pid_t anything;
    Child        child([](Channel &parent) {
        parent.put(getpid());
        parent.receive();
    });
    pid_t        copy;
    const iovec  local = { &copy, sizeof(copy) },
                remote = { &anything, sizeof(copy) };

    return process_vm_readv(child.get<pid_t>(), &local, 1, &remote, 1, 0) > 0;
}

TEST_F(Access, TheTargetHelpsWhileItMakesProgressAndIsNotNeeded)
{
    Target      target(Kind::PRIVATE);
    std::string bytes = pattern(1 << 20, 1);

    if (!system_allows_copies()) {
        GTEST_SKIP() << "this system does not allow process_vm_readv";
    }

    Initiator from(target);
    copy_every_way(from, target);
    transfer_every_size(from, target);
    EXPECT_EQ(target.busy_calls(), 0U);

    // Whichever method is in use, or on trial, the target leaves in the middle.
    for (int round = 0; round < 20; ++round) {
        size_t before = target.busy_calls();

        bytes[round] = '!';
        target.tell("work");
        ASSERT_TRUE(eventually([&] {
            return (from.put(0, { bytes }) == UCS_OK) &&
                   (target.busy_calls() > before);
        }));
        target.tell("rest");
        ASSERT_TRUE(from.get(0, { bytes.size() }) == bytes);
    }
}

TEST_F(Access, LargeTransfersStayRightWhileTheMethodChanges)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target);

    target.tell("work");
    for (int round = 0; round < 600; ++round) {
        std::string bytes = pattern(70001, round);

        ASSERT_EQ(from.put(round, { bytes }), UCS_OK);
        ASSERT_TRUE(from.get(round, { bytes.size() }) == bytes) << round;
    }
}

// The body runs in a child, since a denial cannot be undone.
void with_one_notice_at_most(const std::function<void()> &at_target,
                             const std::function<void(const Target &)> &body)
{
    EXPECT_TRUE(Child([&](Channel &) {
                    Target target(Kind::PRIVATE, {}, at_target);

                    target.tell("work");
                    Log::listen_to(UCS_LOG_LEVEL_DIAG);
                    body(target);

                    std::string log = Log::take_all();
                    EXPECT_LE(std::count(log.begin(), log.end(), '\n'), 1)
                            << log;
                }).succeeded());
}

TEST_F(Access, CopiesAcrossProcessesAreDeniedToUs)
{
    with_one_notice_at_most({}, [](const Target &target) {
        deny_copies();
        try_everything(Initiator(target), target);
        EXPECT_TRUE(Log::take("cannot copy across processes"));
    });
}

TEST_F(Access, CopiesAcrossProcessesAreDeniedToTheTargetOnly)
{
    with_one_notice_at_most(deny_copies, [](const Target &target) {
        try_everything(Initiator(target, { { "SHM_COPY", "shared" } }), target);
    });
}

TEST_F(Access, CopiesAcrossProcessesAreDeniedFromMidRun)
{
    with_one_notice_at_most({}, [](const Target &target) {
        Initiator   from(target, { { "SHM_COPY", "shared" } });
        std::string bytes = pattern(4 << 20, 1);

        transfer_every_size(from, target);
        deny_copies();
        ASSERT_EQ(from.put(0, { bytes }), UCS_OK);
        EXPECT_TRUE(target.holds(0, bytes));
        try_everything(from, target);
    });
}

TEST_F(Access, TheTargetIsNotDumpable)
{
    with_one_notice_at_most(
            [] { prctl(PR_SET_DUMPABLE, 0); },
            [](const Target &target) {
                __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3,
                                                    0 };
                __user_cap_data_struct   none[2] = {};

                ASSERT_EQ(syscall(SYS_capset, &header, none), 0);
                try_everything(Initiator(target), target);
                EXPECT_TRUE(Log::take("cannot copy across processes"));
            });
}

TEST_F(Access, AtomicsFromManyProcessesAndTheOwnerAllCount)
{
    constexpr uint64_t processes = 4, each = 500;

    for (Kind kind : { Kind::ALLOCATED, Kind::PRIVATE }) {
        Target            target(kind);
        std::deque<Child> children;

        target.tell("work");
        for (uint64_t i = 0; i < processes; ++i) {
            children.emplace_back([&](Channel &) {
                Initiator from(target);

                for (uint64_t j = 0; j < each; ++j) {
                    from.fetch_add(0, 1);
                }
            });
        }
        for (uint64_t j = 0; j < each; ++j) {
            target.tell("count");
        }
        for (Child &child : children) {
            EXPECT_TRUE(child.succeeded());
        }
        EXPECT_EQ(Initiator(target).fetch_add(0, 0), (processes + 1) * each);
    }
}

TEST_F(Access, AFlushWaitsForACommandAndASendDoesNot)
{
    Target     target(Kind::PRIVATE);
    Initiator  from(target, RING);
    Completion flushed;

    ASSERT_EQ(retry(from,
                    [&] {
                        return uct_ep_put_short(from.ep, "put", 3, from.base,
                                                from.key.rkey);
                    }),
              UCS_OK);
    EXPECT_EQ(uct_ep_flush(from.ep, 0, &flushed), UCS_INPROGRESS);
    EXPECT_EQ(uct_iface_flush(from.iface, 0, nullptr), UCS_INPROGRESS);
    EXPECT_EQ(from.try_send(from.ep, "after the put"), UCS_OK);
    keep_doing([&] { from.progress(); }, 0.05);
    EXPECT_EQ(flushed.count, 1);

    target.tell("work");
    EXPECT_EQ(flushed.wait(from, UCS_INPROGRESS), UCS_OK);
    EXPECT_TRUE(target.holds(0, "put"));
}

TEST_F(Access, AtomicsThatReturnedOutliveTheirEndpoint)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target);

    for (int i = 0; i < 40; ++i) {
        uct_ep_h ep = from.connect(target.address);

        ASSERT_EQ(retry(from,
                        [&] {
                            return uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD,
                                                        1, from.base,
                                                        from.key.rkey);
                        }),
                  UCS_OK);
        uct_ep_destroy(ep);
    }
    target.tell("work");
    EXPECT_TRUE(eventually([&] { return from.fetch_add(0, 0) == 40; }));
}

TEST_F(Access, ATransferIsCanceledByAFlushOrWithItsEndpoint)
{
    Target      target(Kind::PRIVATE);
    Initiator   from(target, RING);
    std::string bytes(1 << 20, '?');
    uct_iov_t   iov = { bytes.data(), bytes.size(), nullptr, 0, 1 };
    Completion  flushed, destroyed;

    for (Completion *comp : { &flushed, &destroyed }) {
        ASSERT_EQ(retry(from,
                        [&] {
                            return uct_ep_put_zcopy(from.ep, &iov, 1, from.base,
                                                    from.key.rkey, comp);
                        }),
                  UCS_INPROGRESS);
        if (comp == &flushed) {
            EXPECT_EQ(uct_ep_flush(from.ep, UCT_FLUSH_FLAG_CANCEL, nullptr),
                      UCS_OK);
        } else {
            uct_ep_destroy(from.ep);
        }
        EXPECT_EQ(comp->count, 0);
        EXPECT_EQ(comp->status, UCS_ERR_CANCELED);
    }

    target.tell("work");
    from.ep = from.connect(target.address);
    EXPECT_EQ(from.fetch_add(bytes.size() - 8, 0), 0U);
}

TEST_F(Access, ATargetThatDiesCompletesItsCommandWithAnError)
{
    Target     target(Kind::PRIVATE);
    Initiator  from(target);
    Completion comp;
    uint64_t   old;

    ASSERT_EQ(retry(from,
                    [&] {
                        return uct_ep_atomic64_fetch(from.ep, UCT_ATOMIC_OP_ADD,
                                                     1, &old, from.base,
                                                     from.key.rkey, &comp);
                    }),
              UCS_INPROGRESS);
    target.kill();
    EXPECT_TRUE(sleep_until(from, [&] { return !from.failures.empty(); }));
    EXPECT_EQ(comp.count, 0);
    EXPECT_EQ(comp.status, UCS_ERR_CONNECTION_RESET);
    EXPECT_EQ(from.put(0, { "late" }), UCS_ERR_CONNECTION_RESET);
}

} // namespace
