/* SPDX-License-Identifier: BSD-3-Clause */

// The shared heap against a model: each block holds what was last written to
// it, whatever other threads and processes do with theirs.

#include "heap.h"

#include <malloc.h>
#include <mutex>
#include <random>
#include <thread>

namespace {

// The model of a block is its size and one byte. A long block is written only
// in stripes, so that untouched pages take part.
struct Modelled {
    static constexpr size_t STRIPE = 20 * KIB, MAX_DENSE = 256 * KIB;

    // Calls the action for each stripe's part below the end.
    template <typename Action> void each_stripe(size_t end, Action action) const
    {
        for (size_t at = 0; at < end; at += (at < MAX_DENSE) ? STRIPE : MIB) {
            action(bytes + at, std::min(STRIPE, end - at));
        }
    }

    void write(char value)
    {
        byte = value;
        each_stripe(size,
                    [&](char *at, size_t length) { memset(at, byte, length); });
        bytes[size - 1] = byte;
    }

    bool holds(size_t end) const
    {
        bool is_right = (end < size) || (bytes[size - 1] == byte);

        each_stripe(end, [&](const char *at, size_t length) {
            is_right &= holds_only(at, length, byte);
        });
        return is_right;
    }

    char  *bytes = nullptr;
    size_t size  = 0;
    char   byte  = 0;
};

// Any thread may free or resize a block that another has made.
class HeapModel {
public:
    void step(std::mt19937 &random)
    {
        size_t                index = random() % NUM_BLOCKS;
        const std::lock_guard guard(locks[index]);
        Modelled             &block = blocks[index];

        if (block.bytes == nullptr) {
            allocate(block, random);
        } else if (!block.holds(block.size)) {
            ADD_FAILURE() << "a block of " << block.size
                          << " bytes has changed";
        } else if (random() % 2 == 0) {
            free(std::exchange(block.bytes, nullptr));
            return;
        } else {
            resize(block, draw_size(random));
        }

        EXPECT_GE(malloc_usable_size(block.bytes), block.size);
        block.write(char(1 + (random() % 255)));
    }

    void run(unsigned seed, int steps)
    {
        std::mt19937 random(seed);

        while ((steps-- > 0) && !testing::Test::HasFailure()) {
            step(random);
        }
    }

    // The child has the blocks as they were, and both sides go on with them.
    void fork_and_run(unsigned seed, int generations)
    {
        std::for_each(locks, locks + NUM_BLOCKS,
                      std::mem_fn(&std::mutex::lock));
        Child child([&](Channel &parent) {
            unlock();
            parent.receive();
            check_all();
            run(seed + 1000, 200);

            Entity entity;
            run(seed + 2000, 200);
            if (generations > 1) {
                fork_and_run(seed + 3000, generations - 1);
            }
            check_all();
        });

        unlock();
        run(seed, 200);
        child.send();
        EXPECT_TRUE(child.succeeded());
    }

    void check_all()
    {
        for (const Modelled &block : blocks) {
            EXPECT_TRUE((block.bytes == nullptr) || block.holds(block.size));
        }
    }

    void free_all()
    {
        for (Modelled &block : blocks) {
            free(std::exchange(block.bytes, nullptr));
        }
    }

private:
    static constexpr size_t NUM_BLOCKS = 64;

    // From 1 KiB to 128 MiB, and mostly below 1 MiB
    static size_t draw_size(std::mt19937 &random)
    {
        size_t least = KIB << (random() % ((random() % 8 == 0) ? 17 : 10));

        return least + ((random() % 2 == 0) ? 0 : (random() % least));
    }

    static void allocate(Modelled &block, std::mt19937 &random)
    {
        size_t size = draw_size(random), align = size_t(16) << (random() % 18);
        unsigned form = random() % 3;

        block = { static_cast<char *>((form == 0) ? malloc(size) :
                                      (form == 1) ? calloc(size, 1) :
                                                    memalign(align, size)),
                  size, 0 };
        ASSERT_NE(block.bytes, nullptr);
        EXPECT_TRUE((form != 1) || block.holds(size)) << "calloc of " << size;
        EXPECT_EQ(uintptr_t(block.bytes) % ((form == 2) ? align : 16), 0U);
    }

    static void resize(Modelled &block, size_t size)
    {
        block.bytes = static_cast<char *>(realloc(block.bytes, size));
        ASSERT_NE(block.bytes, nullptr);
        EXPECT_TRUE(block.holds(std::min(size, block.size)))
                << "realloc from " << block.size << " to " << size;
        block.size = size;
    }

    void unlock()
    {
        std::for_each(locks, locks + NUM_BLOCKS,
                      std::mem_fn(&std::mutex::unlock));
    }

    Modelled   blocks[NUM_BLOCKS];
    std::mutex locks[NUM_BLOCKS];
};

// XI_FUZZ_SEED gives other runs.
HEAP_TEST(Model, RandomCallsInThreadsAndForksKeepEveryBlockWhole)
{
    const char *chosen = getenv("XI_FUZZ_SEED");
    unsigned    seed   = 10000 * ((chosen != nullptr) ? std::stoul(chosen) : 1);
    Entity      entity;
    size_t      before = heap_memory();
    HeapModel   model;
    std::atomic<bool>        is_over = false;
    std::vector<std::thread> threads;

    model.run(seed, 3000);
    for (unsigned i = 1; i <= 3; ++i) {
        threads.emplace_back([&, i] { model.run(seed + i, 4000); });
    }

    // This one is within the allocator as the others fork.
    std::thread bystander([&] {
        for (size_t size = 0; !is_over; size = (size + 70001) % (3 * MIB)) {
            free(calloc(1, 1 + size));
            usleep(50);
        }
    });

    for (unsigned i = 0; i < 6; ++i) {
        model.fork_and_run(seed + 10 + i, 2);
    }

    is_over = true;
    bystander.join();
    std::for_each(threads.begin(), threads.end(),
                  std::mem_fn(&std::thread::join));
    model.check_all();
    model.free_all();
    malloc_trim(0);
    EXPECT_TRUE(
            eventually([&] { return heap_memory() <= before + (2 * MIB); }, 5));
}

} // namespace
