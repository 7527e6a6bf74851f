/* SPDX-License-Identifier: BSD-3-Clause */

// What a remote key reaches, and the memory that the domain allocates.

#include "common/target.h"

#include <cstring>
#include <sys/mman.h>
#include <sys/resource.h>

namespace {

using Keys = UctTest;

TEST_F(Keys, ReachOnlyTheirOwnRegion)
{
    for (Kind kind : { Kind::INSIDE, Kind::PRIVATE }) {
        Target      target(kind);
        Initiator   from(target);
        uint64_t    end     = from.base + Target::SIZE, old;
        std::string bytes   = "12345678";
        uct_rkey_t  rkey    = from.key.rkey;
        auto        refused = [](ssize_t status) {
            EXPECT_EQ(status, UCS_ERR_INVALID_ADDR);
            EXPECT_TRUE(Log::take("outside the remote key"));
        };

        target.tell("work");
        ASSERT_EQ(from.put(Target::SIZE - 8, { bytes }), UCS_OK);
        for (uint64_t address :
             { from.base - 1, end - 7, end, UINT64_MAX - 3 }) {
            refused(uct_ep_put_short(from.ep, "outside!", 8, address, rkey));
            refused(uct_ep_put_bcopy(from.ep, pack_string, &bytes, address,
                                     rkey));
            refused(uct_ep_get_short(from.ep, &old, 8, address, rkey));
            refused(uct_ep_get_bcopy(from.ep, unpack_string, &bytes, 8, address,
                                     rkey, nullptr));
            refused(from.put(address - from.base, { "out", "side!" }));
        }
        refused(uct_ep_atomic64_fetch(from.ep, UCT_ATOMIC_OP_ADD, 1, &old, end,
                                      rkey, nullptr));
        refused(uct_ep_atomic32_post(from.ep, UCT_ATOMIC_OP_ADD, 1,
                                     from.base - 4, rkey));
        EXPECT_TRUE(target.holds(Target::SIZE - 8, "12345678"));
    }
}

TEST_F(Keys, MissingCorruptOrAnotherPeersAreRefused)
{
    Target            target(Kind::PRIVATE), other(Kind::PRIVATE);
    Initiator         from(target), wrong(other);
    uct_rkey_bundle_t bundle;

    for (uct_rkey_t rkey : { uct_rkey_t(0), UCT_INVALID_RKEY }) {
        EXPECT_EQ(uct_ep_put_short(from.ep, "x", 1, from.base, rkey),
                  UCS_ERR_INVALID_PARAM);
        EXPECT_TRUE(Log::take("has no key"));
    }

    EXPECT_EQ(retry(from,
                    [&] {
                        return uct_ep_put_short(from.ep, "x", 1, wrong.base,
                                                wrong.key.rkey);
                    }),
              UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take("another process"));

    EXPECT_EQ(uct_ep_atomic32_post(from.ep, UCT_ATOMIC_OP_ADD, 1, from.base + 2,
                                   from.key.rkey),
              UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take("align it"));

    // Our part comes last, after any name that a debug build of UCX adds.
    for (size_t i = target.key.size() - 86; i < target.key.size(); ++i) {
        std::string key = target.key;

        key[i] ^= 1;
        EXPECT_EQ(uct_rkey_unpack(from.component, key.data(), &bundle),
                  UCS_ERR_INVALID_PARAM);
        EXPECT_TRUE(Log::take("remote key"));
    }
}

TEST_F(Keys, TheTargetServesNoRegionThatIsGone)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target, { { "SHM_COPY", "ring" } });

    target.tell("deregister");
    target.tell("work");
    EXPECT_EQ(from.put(0, { "late" }), UCS_ERR_INVALID_ADDR);
    EXPECT_TRUE(Log::take("keep memory registered"));

    // With no completion, it is the endpoint that fails.
    ASSERT_EQ(uct_ep_put_short(from.ep, "late", 4, from.base, from.key.rkey),
              UCS_OK);
    EXPECT_EQ(flush(from, from.ep), UCS_ERR_INVALID_ADDR);
    EXPECT_TRUE(Log::take("keep memory registered"));
    EXPECT_TRUE(target.holds(0, std::string(4, '\0')));
}

TEST_F(Keys, GiveAPointerToAllocatedMemoryAlone)
{
    for (Kind kind : { Kind::ALLOCATED, Kind::INSIDE, Kind::PRIVATE }) {
        Target    target(kind);
        Initiator from(target);
        void     *pointer;

        EXPECT_EQ(uct_rkey_ptr(from.component, &from.key, from.base - 4096,
                               &pointer),
                  UCS_ERR_INVALID_ADDR);
        ASSERT_EQ(uct_rkey_ptr(from.component, &from.key, from.base + 5000,
                               &pointer),
                  (kind == Kind::PRIVATE) ? UCS_ERR_UNREACHABLE : UCS_OK);
        if (kind != Kind::PRIVATE) {
            memcpy(pointer, "direct", 7);
            EXPECT_TRUE(target.holds(5000, "direct"));
        }
    }
}

TEST_F(Keys, OneMappingServesManyKeysAndHoldsNoDescriptor)
{
    Target target(Kind::ALLOCATED);
    auto   mappings = [] {
        return grep("/proc/self/maps", "xrcinline memory").size();
    };

    {
        Initiator from(target);
        void     *pointer;

        ASSERT_EQ(from.send(from.ep, "attached"), UCS_OK);
        auto fds = list_folder("/proc/self/fd");
        for (int i = 0; i < 100; ++i) {
            ASSERT_EQ(uct_rkey_ptr(from.component, &from.key, from.base,
                                   &pointer),
                      UCS_OK);
            uct_rkey_release(from.component, &from.key);
            EXPECT_EQ(mappings(), 1U);
            ASSERT_EQ(uct_rkey_unpack(from.component, target.key.data(),
                                      &from.key),
                      UCS_OK);
        }
        EXPECT_EQ(list_folder("/proc/self/fd"), fds);
    }
    EXPECT_EQ(mappings(), 0U);
}

// Every allocation takes a descriptor, and those past half the limit get none.
TEST_F(Keys, MemoryThatCannotBeSharedStillWorks)
{
    Target    target(Kind::ALLOCATED, {}, [] {
        rlimit limit = { 64, 64 };

        while (dup(0) < 32) {
        }
        setrlimit(RLIMIT_NOFILE, &limit);
    });
    Initiator from(target);
    void     *pointer;

    target.tell("work");
    EXPECT_EQ(uct_rkey_ptr(from.component, &from.key, from.base, &pointer),
              UCS_ERR_UNREACHABLE);
    EXPECT_EQ(from.put(8, { "copied" }), UCS_OK);
    EXPECT_TRUE(target.holds(8, "copied"));
}

ucs_status_t allocate(const Entity &entity, size_t length, void *fixed,
                      uct_allocated_memory_t *memory)
{
    const uct_alloc_method_t method = UCT_ALLOC_METHOD_MD;
    uct_mem_alloc_params_t   params = {};

    params.field_mask = UCT_MEM_ALLOC_PARAM_FIELD_MDS |
                        UCT_MEM_ALLOC_PARAM_FIELD_FLAGS |
                        UCT_MEM_ALLOC_PARAM_FIELD_ADDRESS;
    params.flags = UCT_MD_MEM_ACCESS_ALL |
                   ((fixed != nullptr) ? UCT_MD_MEM_FLAG_FIXED : 0);
    params.address   = fixed;
    params.mds.mds   = &entity.md;
    params.mds.count = 1;
    return uct_mem_alloc(length, &method, 1, &params, memory);
}

TEST_F(Keys, AllocationTakesAFixedAddressAndRefusesTheImpossible)
{
    Entity entity;
    void  *place =
            mmap(nullptr, 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uct_allocated_memory_t memory;

    ASSERT_EQ(allocate(entity, 65536, place, &memory), UCS_OK);
    EXPECT_EQ(memory.address, place);
    EXPECT_EQ(grep("/proc/self/maps", "xrcinline memory").size(), 1U);
    EXPECT_EQ(uct_mem_free(&memory), UCS_OK);
    EXPECT_TRUE(grep("/proc/self/maps", "xrcinline memory").empty());

    EXPECT_EQ(allocate(entity, SIZE_MAX / 2, nullptr, &memory),
              UCS_ERR_NO_MEMORY);
    EXPECT_TRUE(contains(Log::take_all(), "cannot allocate"));
}

TEST_F(Keys, OfFreedMemoryReachNothingThatTakesItsPlace)
{
    Target    target(Kind::ALLOCATED);
    Initiator initiator(target);

    target.tell("replace");
    target.tell("work");
    EXPECT_EQ(initiator.put(0, { "too late" }), UCS_ERR_INVALID_ADDR);
    EXPECT_TRUE(target.holds(0, std::string(8, '\0')));
}

} // namespace
