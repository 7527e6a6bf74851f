/* SPDX-License-Identifier: BSD-3-Clause */

// The shared heap's blocks behave as glibc's do.

#include "heap.h"

#include <csignal>
#include <malloc.h>
#include <ucm/api/ucm.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc): a test ends with its process

namespace {

constexpr int MADVISE_COLLAPSE = 25;

char *as_bytes(void *block)
{
    return static_cast<char *>(block);
}

void *posix_aligned(size_t align, size_t size)
{
    void *block = nullptr;

    return (posix_memalign(&block, align, size) == 0) ? block : nullptr;
}

HEAP_TEST(Blocks, LargeOnesOfEveryFormAreInItAndSmallOnesAreNot)
{
    const std::pair<size_t, void *(*)(size_t)> forms[] = {
        { 16, malloc },
        { 16, [](size_t size) { return calloc(size / 8, 8); } },
        { 16, [](size_t size) { return realloc(malloc(100), size); } },
        { 16, [](size_t size) { return reallocarray(nullptr, size / 8, 8); } },
        { 16, [](size_t size) -> void * { return new char[size]; } },
        { 512,
          [](size_t size) {
              return                           operator new(size, std::align_val_t(512));
          } },
        { 256, [](size_t size) { return aligned_alloc(256, size); } },
        { 8192, [](size_t size) { return memalign(8192, size); } },
        { 4 * MIB, [](size_t size) { return posix_aligned(4 * MIB, size); } },
        { page_size(), valloc },
        { page_size(), pvalloc }
    };
    Entity entity;

    for (const auto &[align, allocate] : forms) {
        for (size_t size : { 1 * KIB, 64 * KIB, 300 * MIB }) {
            void *block = allocate(size);

            EXPECT_EQ(is_in_heap(block), size > KIB) << align << " " << size;
            EXPECT_EQ(uintptr_t(block) % align, 0U);
            EXPECT_GE(malloc_usable_size(block), size);
            as_bytes(block)[size - 1] = 1;
            free(block);
        }
    }
}

HEAP_TEST(Blocks, BadRequestsFailAsInGlibc)
{
    Entity          entity;
    Block           kept(MIB, 'k');
    volatile size_t most = SIZE_MAX;
    void           *block;

    for (size_t size : { size_t(most), most - 4096, most / 2, most >> 14 }) {
        errno = 0;
        EXPECT_EQ(malloc(size), nullptr);
        EXPECT_EQ(errno, ENOMEM);
        EXPECT_EQ(pvalloc(size), nullptr);
        EXPECT_EQ(realloc(kept.bytes, size), nullptr);
    }
    EXPECT_EQ(calloc((most / 2) + MIB, 2), nullptr);
    EXPECT_EQ(posix_memalign(&block, 4, MIB), EINVAL);
    EXPECT_EQ(posix_memalign(&block, 24, MIB), EINVAL);
    EXPECT_EQ(posix_memalign(&block, (most / 2) + 1, MIB), ENOMEM);
    EXPECT_TRUE(holds_only(kept.bytes, kept.size, 'k'));

    errno = EDOM;
    free(malloc(100 * MIB));
    EXPECT_EQ(errno, EDOM);
}

HEAP_TEST(Blocks, FreeingWhatIsNoBlockEndsTheProcessWithTheCause)
{
    for (size_t offset : { 0UL, 64UL, 8 * KIB }) {
        EXPECT_TRUE(contains(
                errors_of([=] {
                    EXPECT_TRUE(Child([=](Channel &) {
                                    Entity entity;
                                    Limit  no_core(RLIMIT_CORE, 0);
                                    char *volatile block =
                                            as_bytes(malloc(64 * KIB));

                                    free((offset == 0) ? block : nullptr);
                                    free(block + offset);
                                }).died_of(SIGABRT));
                }),
                "is not a block that malloc() gave"));
    }
}

HEAP_TEST(Blocks, PagesThatNobodyTouchesTakeNoMemory)
{
    constexpr size_t SIZE = 1024 * MIB;
    Entity           entity;
    size_t           before = heap_memory();
    char            *block  = as_bytes(calloc(1, SIZE));

    for (size_t at = 0; at < SIZE; at += 4 * MIB) {
        block[at] = 't';
    }

    // Huge pages would have been made by now, and this block has to move.
    sleep(1);
    block = as_bytes(realloc(block, 3 * SIZE));
    EXPECT_TRUE(is_in_heap(block));
    EXPECT_LT(heap_memory(), before + (4 * MIB));
    for (size_t at = 0; at < SIZE; at += 4 * MIB) {
        ASSERT_EQ(block[at], 't');
        ASSERT_TRUE(holds_only(block + at + 1, 100, 0));
    }
}

HEAP_TEST(Blocks, ReusedPagesAreClearedForCallocWithoutTouchingTheOthers)
{
    Entity entity;
    size_t before = heap_memory();

    for (int round = 0; round < 6; ++round) {
        char *block = as_bytes(calloc(40, MIB));

        ASSERT_TRUE(holds_only(block, 5 * MIB, 0));
        ASSERT_TRUE(holds_only(block + (20 * MIB), 100, 0));
        memset(block, 'u', 5 * MIB);
        block[20 * MIB] = 'u';
        EXPECT_LT(heap_memory(), before + (16 * MIB));
        free(block);
    }
}

HEAP_TEST(Blocks, GrowingBySmallStepsMovesOneOnlyAFewTimes)
{
    Entity entity;
    void  *blocks[2] = {};
    int    moves     = 0;

    for (size_t size = 64 * KIB; size < 16 * MIB; size += 4 * KIB) {
        for (void *&block : blocks) {
            auto old = uintptr_t(block);

            block = realloc(block, size);
            moves += (uintptr_t(block) != old);
        }
    }
    EXPECT_LT(moves, 40);
}

HEAP_TEST(Blocks, FreedMemoryReturnsToTheSystem)
{
    Entity entity;
    size_t before   = heap_memory();
    auto   is_given = [&] { return heap_memory() < before + (9 * MIB); };

    Block(96 * MIB, 'f').fill('g');
    EXPECT_TRUE(is_given());

    // A program that asks again at once has it kept, until it stops asking.
    for (int round = 0; round < 3; ++round) {
        Block(48 * MIB, 'f').fill('g');
    }
    EXPECT_TRUE(eventually(is_given, 10));

    Block(MIB / 2, 'f').fill('g');
    EXPECT_EQ(malloc_trim(0), 1);

    // Listing the descriptors, to measure it, takes a block too.
    EXPECT_LE(heap_memory(), before + (32 * KIB));
}

HEAP_TEST(Blocks, KeptPagesDoNotRaiseThePeak)
{
    Entity entity;
    size_t before = heap_memory();

    for (size_t size = 10 * MIB; size <= 60 * MIB; size += 10 * MIB) {
        for (int round = 0; round < 3; ++round) {
            Block block(size, 'p');

            EXPECT_LT(heap_memory(), before + size + (9 * MIB));
        }
    }
}

HEAP_TEST(Blocks, AdviceToDropPagesZeroesThemAndFreesThem)
{
    Entity entity;

    for (int advice : { MADV_DONTNEED, MADV_FREE }) {
        Block  block(9 * MIB, 'a');
        size_t before = heap_memory();

        ASSERT_EQ(madvise(block.page(), 8 * MIB, advice), 0);
        EXPECT_LE(heap_memory(), before - (8 * MIB));
        EXPECT_TRUE(holds_only(block.page(), 8 * MIB, 0));
        EXPECT_EQ(block.page()[8 * MIB], 'a');
    }
}

// Before Linux 6.7, MADV_REMOVE needs pages that may be written.
HEAP_TEST(Blocks, AdviceToDropPagesWorksOnProtectedOnesToo)
{
    Entity entity;
    Block  block(2 * MIB, 'a');

    ASSERT_EQ(mprotect(block.page(), MIB, PROT_NONE), 0);
    ASSERT_EQ(madvise(block.page(), MIB - 1, MADV_DONTNEED), 0);
    ASSERT_EQ(mprotect(block.page(), MIB, PROT_READ), 0);
    EXPECT_TRUE(holds_only(block.page(), MIB, 0));
    EXPECT_EQ(block.page()[MIB], 'a');
}

HEAP_TEST(Blocks, AFreedOneLosesItsLockAndItsProtection)
{
    Entity entity;

    for (size_t size : { 64 * KIB, 40 * MIB }) {
        {
            Block block(size, 'l');

            ASSERT_EQ(mlock(block.bytes + size - 100, 100), 0);
            ASSERT_EQ(mprotect(block.page(), page_size(), PROT_NONE), 0);
        }
        malloc_trim(0);
        EXPECT_EQ(status_bytes("VmLck"), 0U);
        EXPECT_TRUE(holds_only(calloc(1, size), size, 0));
    }
}

HEAP_TEST_IF(Blocks, LockingAllMemoryTakesNoneForTheUnusedPart, getuid() == 0,
             "only root may lock so much")
{
    Entity entity;

    ASSERT_EQ(mlockall(MCL_CURRENT | MCL_FUTURE), 0);
    EXPECT_LT(heap_memory(), 16 * MIB);
}

bool kernel_collapses_shared_pages()
{
    char *space = as_bytes(mmap(nullptr, 4 * MIB, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    void *pages = mmap(space + (-uintptr_t(space) % (2 * MIB)), 2 * MIB,
                       PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    bool  can =
            madvise(memset(pages, 1, 2 * MIB), 2 * MIB, MADVISE_COLLAPSE) == 0;

    munmap(space, 4 * MIB);
    return can && grep("/sys/kernel/mm/transparent_hugepage/enabled", "[never]")
                          .empty();
}

HEAP_TEST_IF(Blocks, PagesThatAreAllTouchedBecomeHugeAndLoseNoWrite,
             kernel_collapses_shared_pages(),
             "this kernel makes no huge pages of shared memory")
{
    Entity entity;
    Block  block(34 * MIB, 0);
    char   count = 0;

    EXPECT_TRUE(eventually(
            [&] {
                for (size_t at = 0; at < block.size; at += page_size()) {
                    EXPECT_EQ(block.bytes[at]++, count);
                }
                ++count;
                return heap_bytes("ShmemPmdMapped") >= 32 * MIB;
            },
            20));
}

HEAP_TEST(Blocks, ACoreDumpHasThemAndNotTheUnusedPart)
{
    Entity entity;
    Block  block(20 * MIB, 'c');

    EXPECT_GE(heap_bytes("Size", "dd"), block.size);
    EXPECT_LE(heap_bytes("Size", "dd"), block.size + (4 * MIB));
}

HEAP_TEST(Blocks, MemoryHooksSeeEveryPageThatGoesBack)
{
    static char *watched;
    static int   times_gone;
    Entity       entity;
    auto         on_unmap = [](ucm_event_type_t, ucm_event_t *event, void *) {
        times_gone +=
                uintptr_t(watched) - uintptr_t(event->vm_unmapped.address) <
                event->vm_unmapped.size;
    };

    ASSERT_EQ(
            ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 0, on_unmap, nullptr),
            UCS_OK);

    {
        Block block(2 * MIB, 'h');

        watched = block.page();
        EXPECT_TRUE(is_in_heap(watched));
        ASSERT_EQ(madvise(watched, MIB, MADV_DONTNEED), 0);
        EXPECT_EQ(times_gone, 1);
    }
    malloc_trim(0);
    EXPECT_EQ(times_gone, 2);
}

} // namespace

// NOLINTEND(clang-analyzer-unix.Malloc)
