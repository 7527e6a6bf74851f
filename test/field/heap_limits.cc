/* SPDX-License-Identifier: BSD-3-Clause */

// The shared heap has no size to set, and gives way to the system's limits.

#include "heap.h"

#include <fstream>
#include <malloc.h>

namespace {

// One line says so, and blocks are private.
void expect_stepping_aside(const std::string &cause)
{
    EXPECT_EQ(errors_of([] {
                  Entity first, second;
                  Block  block(20 * MIB, 'p');

                  EXPECT_EQ(first.status, UCS_OK);
                  EXPECT_FALSE(is_in_heap(block.bytes));
              }),
              "xrcinline: the shared heap steps aside, since " + cause +
                      ": memory stays private\n");
}

HEAP_TEST(Limits, ItStepsAsideUnderALimitOnAddressSpace)
{
    Limit limit(RLIMIT_AS, address_space() + (4096 * MIB));

    expect_stepping_aside("'ulimit -v' is set");
}

HEAP_TEST(Limits, ItStepsAsideUnderALimitOnData)
{
    Limit limit(RLIMIT_DATA, 4096 * MIB);

    expect_stepping_aside("'ulimit -d' is set");
}

HEAP_TEST(Limits, ItStepsAsideUnderALimitOnFiles)
{
    Limit limit(RLIMIT_FSIZE, 64 * MIB);

    expect_stepping_aside("'ulimit -f' is too low");
}

HEAP_TEST(Limits, ItLeavesTheProgramTheLastDescriptors)
{
    Limit limit(RLIMIT_NOFILE, 100);

    while (dup(STDIN_FILENO) < 50) {
    }
    expect_stepping_aside("'ulimit -n' is too low");
}

// adapter.test has the real setting, in a guest.
HEAP_TEST_IF(Limits, ItStepsAsideUnderStrictOvercommit,
             may_unshare(CLONE_NEWNS), "user namespaces are not allowed")
{
    Folder folder;

    std::ofstream(folder.path + "/mode") << "2\n";
    must_unshare(CLONE_NEWNS);
    mount_over("/proc/sys/vm/overcommit_memory", folder.path + "/mode");
    expect_stepping_aside("vm.overcommit_memory is 2");
}

HEAP_TEST(Limits, ItGrowsWithAFewSegments)
{
    Entity              entity;
    std::vector<void *> blocks(2000);

    for (void *&block : blocks) {
        block = malloc(4 * MIB);
    }
    EXPECT_TRUE(is_in_heap(blocks.back()));

    // Each of ten may have two mappings, of which one is left out of core
    // dumps.
    EXPECT_LE(grep("/proc/self/maps", "xrcinline heap").size(), 20U);
    EXPECT_LT(heap_memory(), 2 * MIB);
    std::for_each(blocks.begin(), blocks.end(), free);
}

HEAP_TEST(Limits, AddressSpaceFollowsUse)
{
    Entity entity;
    size_t before = heap_bytes("Size");

    for (size_t size : { 3 * MIB, 600 * MIB }) {
        std::vector<void *> blocks(3000 * MIB / size);

        for (void *&block : blocks) {
            block = malloc(size);
        }
        EXPECT_LT(heap_bytes("Size"), 2 * blocks.size() * size);
        std::for_each(blocks.begin(), blocks.end(), free);
        malloc_trim(0);
        EXPECT_EQ(heap_bytes("Size"), before);
    }
}

void expect_private_growth(int resource, rlim_t value, const std::string &cause)
{
    Entity      entity;
    void       *blocks[3];
    std::string errors = errors_of([&] {
        Limit limit(resource, value);

        for (void *&block : blocks) {
            block = malloc(200 * MIB);
        }
    });

    EXPECT_EQ(errors, "xrcinline: the shared heap cannot grow, since " + cause +
                              ": blocks that do not fit will be private\n");
    for (void *block : blocks) {
        ASSERT_NE(block, nullptr);
        EXPECT_EQ(is_in_heap(block), block == blocks[0]);
        static_cast<char *>(block)[(200 * MIB) - 1] = 1;
    }
    std::for_each(blocks, blocks + 3, free);
}

HEAP_TEST(Limits, BlocksArePrivateOnceDescriptorsRunOut)
{
    expect_private_growth(RLIMIT_NOFILE, 3, "'ulimit -n' is too low");
}

HEAP_TEST(Limits, BlocksArePrivateOnceASegmentWouldBeTooLongAFile)
{
    expect_private_growth(RLIMIT_FSIZE, 100 * MIB, "'ulimit -f' is too low");
}

HEAP_TEST(Limits, BlocksArePrivateOnceAddressSpaceIsLimited)
{
    expect_private_growth(RLIMIT_AS, address_space() + (4096 * MIB),
                          "'ulimit -v' is set");
}

} // namespace
