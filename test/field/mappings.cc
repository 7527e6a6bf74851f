/* SPDX-License-Identifier: BSD-3-Clause */

// Mappings of peers' memory: when they cannot be made, and when they go.

#include "access.h"

namespace {

using Shortage = std::function<std::shared_ptr<void>()>;

std::shared_ptr<void> lack_descriptors()
{
    return std::make_shared<Limit>(RLIMIT_NOFILE, 1);
}

std::shared_ptr<void> lack_address_space()
{
    return std::make_shared<Limit>(RLIMIT_AS, address_space() + (2 * MIB));
}

void recover_from(const Shortage &begin_shortage, bool asks_for_pointer)
{
    Target    target(Kind::ALLOCATED);
    Initiator from(target);
    Deadline  deadline(asks_for_pointer ? "a pointer" : "an atomic", 5);
    void     *pointer;
    auto      map = [&] {
        return uct_rkey_ptr(from.component, &from.key, from.base, &pointer);
    };

    target.tell("work");
    must_succeed(from.send(from.ep, "attached"));
    {
        auto shortage = begin_shortage();

        EXPECT_EQ(from.put(8, { "copied" }), UCS_OK);
        EXPECT_EQ(from.get(8, { 6 }), "copied");
        EXPECT_EQ(from.fetch_add(0, 1), 0U);
        EXPECT_NE(map(), UCS_OK);
    }

    // Only a mapping lets an atomic complete now.
    target.tell("rest");
    if (asks_for_pointer) {
        ASSERT_EQ(map(), UCS_OK);
    } else {
        keep_doing([&] { from.progress(); }, 0.25);
    }
    EXPECT_EQ(from.fetch_add(0, 1), 1U);
}

MEMORY_TEST(Mappings, OneThatLackedADescriptorIsTriedAgain)
{
    recover_from(lack_descriptors, true);
    recover_from(lack_descriptors, false);
}

MEMORY_TEST(Mappings, OneThatLackedAddressSpaceIsTriedAgain)
{
    recover_from(lack_address_space, true);
    recover_from(lack_address_space, false);
}

constexpr size_t WINDOW = 64 * MIB;

// Use each of a peer's allocations in turn, and release its key. Returns the
// most that our address space had grown after a round.
size_t growth_over_windows(bool owner_frees, rlim_t limit)
{
    constexpr int ROUNDS = 30;
    Child         owner([=](Channel &parent) {
        Entity                entity;
        std::list<Allocation> windows;

        parent.put(entity.address());
        for (int round = 0; round < ROUNDS; ++round) {
            windows.emplace_back(entity, WINDOW).publish(entity, parent);
            parent.receive();
            EXPECT_EQ(*static_cast<char *>(windows.back().address), 'w');
            if (owner_frees) {
                windows.clear();
            }
            parent.send();
        }
    });
    Entity        entity;
    uct_ep_h      ep     = entity.connect(owner.get<Address>());
    size_t        before = address_space(), most = before;
    Limit         bound(RLIMIT_AS, limit);
    Deadline      deadline("the windows", 20);

    for (int round = 0; round < ROUNDS; ++round) {
        {
            RemoteKey key(entity, owner);
            char      byte = 'w';

            must_succeed(Access{ Access::PUT, Access::SHORT, 1 }.perform(
                    entity, ep, &byte, key.address, key.rkey));
            EXPECT_NE(key.pointer(), nullptr) << "round " << round;
        }
        owner.send();
        owner.receive();
        entity.progress();
        most = std::max(most, address_space());
    }
    EXPECT_TRUE(owner.succeeded());
    return most - before;
}

rlim_t usual_address_limit()
{
    rlimit limit;

    getrlimit(RLIMIT_AS, &limit);
    return limit.rlim_cur;
}

MEMORY_TEST(Mappings, ThoseOfFreedMemoryGiveTheirAddressSpaceBack)
{
    EXPECT_LT(growth_over_windows(true, usual_address_limit()), 224 * MIB);
}

MEMORY_TEST(Mappings, ThoseOfFreedMemoryFitInALimitedAddressSpace)
{
    EXPECT_LT(growth_over_windows(true, address_space() + (1024 * MIB)),
              224 * MIB);
}

MEMORY_TEST(Mappings, ThoseWithNoKeyTakeAnEighthOfALimitedAddressSpace)
{
    rlim_t limit = address_space() + (1024 * MIB);

    // The margin is for the peer's queue.
    EXPECT_LT(growth_over_windows(false, limit), (limit / 8) + (16 * MIB));
}

// Bytes of our segments that the kernel would write to a core file
size_t dumped_bytes()
{
    return mapping_bytes("memfd:xrcinline", "Size", "dd");
}

MEMORY_TEST(Mappings, ACoreDumpHasOurAllocationsAndNothingOfAPeer)
{
    Target     target(Kind::ALLOCATED);
    Entity     entity;
    Allocation ours(entity, 16 * MIB);
    size_t     dumped = dumped_bytes(), mapped = mapped_bytes();
    RemoteKey  key(entity, target.base, target.key);

    must_succeed(entity.send(entity.connect(target.address), "attached"));
    ASSERT_NE(key.pointer(), nullptr);
    EXPECT_GT(mapped_bytes(), mapped + Target::SIZE);
    EXPECT_EQ(dumped_bytes(), dumped);
    EXPECT_GE(dumped, ours.length);
}

size_t max_map_count()
{
    return std::stoul(grep("/proc/sys/vm/max_map_count", "").at(0));
}

// Takes all the mappings that the process may have
class AllMappings {
public:
    AllMappings() :
        size((max_map_count() + 2) * page_size()),
        start(static_cast<char *>(mmap(nullptr, size, PROT_NONE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)))
    {
        // Neighbours that differ cannot be merged.
        for (size_t at = page_size();
             (at < size) && (mprotect(start + at, page_size(), PROT_READ) == 0);
             at += 2 * page_size()) {
        }
        for (void *&page : last) {
            page = mmap(nullptr, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1,
                        0);
        }
    }

    AllMappings(const AllMappings &) = delete;

    ~AllMappings()
    {
        for (void *page : last) {
            munmap(page, 1);
        }
        munmap(start, size);
    }

private:
    size_t size;
    char  *start;
    void  *last[3]; // mmap allows a few more than mprotect
};

MEMORY_TEST_IF(Mappings, AnAddressSpaceAtItsCountCopiesAndNamesTheLimit,
               max_map_count() <= (1 << 20), "vm.max_map_count is out of reach")
{
    Target    target(Kind::ALLOCATED), stranger(Kind::PRIVATE);
    Initiator from(target);
    Deadline  deadline("calls with no mapping free");

    target.tell("work");
    must_succeed(from.send(from.ep, "attached"));

    // UCX maps a page for a worker's first callback, and aborts if it cannot.
    uct_worker_cb_id_t id = UCS_CALLBACKQ_ID_NULL;
    uct_worker_progress_register_safe(
            from.worker, [](void *) { return 0U; }, nullptr,
            UCS_CALLBACKQ_FLAG_ONESHOT, &id);
    from.progress();
    {
        AllMappings all;

        EXPECT_EQ(from.put(0, { "copied" }), UCS_OK);
        EXPECT_EQ(from.send(from.connect(stranger.address), "no room!"),
                  UCS_ERR_NO_MEMORY);
    }
    EXPECT_TRUE(Log::take("vm.max_map_count"));
    EXPECT_EQ(from.failures.size(), 1U);
    EXPECT_TRUE(target.holds(0, "copied"));
}

} // namespace
