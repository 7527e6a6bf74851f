/* SPDX-License-Identifier: BSD-3-Clause */

// Peers' accesses to the shared heap.

#include "heap.h"

#include <csignal>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <thread>

extern "C" {
#include <os/restartable.h>
}

namespace {

HEAP_TEST(Access, AllOfThemNeedNothingOfTheTargetOrOfTheKernelsCopy)
{
    Target target(Kind::MALLOC);
    auto   from =
            std::make_unique<Initiator>(target, Settings{ { "REPORT", "y" } });
    size_t total = 0;
    Pages  buffer(LONGEST_ACCESS, '?');
    char   byte = 'a';

    deny_copies();
    target.stop();
    for (const Access &access : every_access()) {
        Deadline deadline(access.name());

        buffer.fill((access.direction == Access::PUT) ? ++byte : '?');
        EXPECT_EQ(access.perform(*from, buffer.bytes, 8), UCS_OK);
        EXPECT_TRUE(holds_only(buffer.bytes, access.length, byte))
                << access.name();
        total += access.length;
    }
    EXPECT_EQ(from->fetch_add(0, 5), 0U);
    EXPECT_EQ(from->fetch_add(0, 5), 5U);

    target.resume();
    EXPECT_TRUE(target.holds(8, std::string(LONGEST_ACCESS, byte)));
    EXPECT_TRUE(contains(errors_of([&] { from.reset(); }),
                         " mapped=" + std::to_string(total)));
}

// The kernel kills a thread in strict mode for any call but a read, a write or
// its exit. That mode also forbids reading the clock, which nothing here does.
HEAP_TEST(Access, RegisteringAndPackingMakeNoSystemCall)
{
    Entity    entity;
    Block     block(MIB, 'r');
    uct_mem_h memh;
    char      key[256];
    auto      use = [&](size_t offset) {
        must_succeed(uct_md_mem_reg(entity.md, block.bytes + offset, KIB,
                                         UCT_MD_MEM_ACCESS_ALL, &memh));
        must_succeed(uct_md_mkey_pack(entity.md, memh, key));
        must_succeed(uct_md_mem_dereg(entity.md, memh));
    };
    std::atomic<bool> is_done = false;

    std::thread([&] {
        use(0);
        ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), 0);
        for (size_t offset = 1; offset < 1000; ++offset) {
            use(offset * KIB);
        }
        is_done = true;
        syscall(SYS_exit, 0);
    }).detach();
    EXPECT_TRUE(eventually([&] { return is_done.load(); }, 5));
}

void map_many_blocks(const std::function<void()> &prepare_owner)
{
    constexpr int            NUM_BLOCKS = 50;
    Child                    owner([&](Channel &parent) {
        prepare_owner();
        Entity    entity;
        uct_mem_h memh;

        for (int i = 0; i < NUM_BLOCKS; ++i) {
            Block block((100 + (i * 40)) * KIB, char(i));

            must_succeed(uct_md_mem_reg(entity.md, block.bytes, block.size,
                                                           UCT_MD_MEM_ACCESS_ALL, &memh));
            parent.put(block.bytes);
            parent.send(pack_key(entity, memh));
            parent.receive();
            uct_md_mem_dereg(entity.md, memh);
        }
        parent.receive();
    });
    Entity                   entity;
    std::vector<std::string> first;

    for (int i = 0; i < NUM_BLOCKS; ++i) {
        {
            RemoteKey key(entity, owner);

            ASSERT_NE(key.pointer(), nullptr);
            EXPECT_EQ(*key.pointer(), i);
        }
        first = (i == 0) ? grep("/proc/self/maps", "xrcinline heap") : first;
        EXPECT_EQ(grep("/proc/self/maps", "xrcinline heap"), first);
        owner.send();
    }

    // Our mapping is the last thing that holds its pages.
    size_t with_peer = heap_bytes("Size");
    owner.kill();
    EXPECT_TRUE(entity.progress_until(
            [&] { return heap_bytes("Size") < with_peer; }));
}

HEAP_TEST(Access, APeerMapsItOnceAndDropsItWhenItsOwnerIsKilled)
{
    map_many_blocks([] {});
}

HEAP_TEST(Access, SoItDoesThroughTheOwnersSocket)
{
    drop_capabilities();
    map_many_blocks(forbid_tracing);
}

HEAP_TEST_IF(Access, AnotherUserCannotMapIt, getuid() == 0,
             "only root can become another user")
{
    Target owner(Kind::MALLOC);
    Entity intruder;

    ASSERT_EQ(setuid(65534), 0);
    size_t    own_bytes = heap_bytes("Size");
    RemoteKey key(intruder, owner.base, owner.key);

    EXPECT_EQ(key.pointer(), nullptr);
    EXPECT_EQ(heap_bytes("Size"), own_bytes);
    owner.send("exit");
    EXPECT_TRUE(owner.succeeded());
}

// A fault stops the target in the middle of its part of our get. The kernel's
// copy would fail there, and call no handler.
HEAP_TEST_IF(Access, ATargetThatStopsWithinItsCopyWritesNothingLater,
             xi_restartable_copy_works(),
             "there are no restartable sequences here")
{
    constexpr size_t LENGTH = 4 * MIB;
    Target           target(Kind::MALLOC, {}, deny_copies);
    Initiator        from(target, { { "SHM_COPY", "shared" } });
    Block            buffer(LENGTH, 's');
    Deadline         deadline("the gets", 60);

    target.tell("work");
    must_succeed(Access{ Access::PUT, Access::ZCOPY, LENGTH }.perform(
            from, buffer.bytes));
    target.run([](char *bytes, uint64_t) -> uint64_t {
        char *last = bytes + LENGTH - (64 * KIB);

        protect_until_touched(last - (uintptr_t(last) % page_size()), PROT_NONE,
                              [] { raise(SIGSTOP); });
        return 0;
    });

    while (!target.is_stopped()) {
        buffer.fill('?');
        must_succeed(Access{ Access::GET, Access::ZCOPY, LENGTH }.perform(
                from, buffer.bytes));
        ASSERT_TRUE(buffer.holds_only('s'));
    }

    buffer.fill('r');
    target.resume();
    EXPECT_TRUE(target.holds(0, std::string(LENGTH, 's')));
    EXPECT_TRUE(buffer.holds_only('r')) << "the reused buffer was written";
}

} // namespace
