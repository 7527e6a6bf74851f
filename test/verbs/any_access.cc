/* SPDX-License-Identifier: BSD-3-Clause */

// Puts, gets and atomics, and registration. No target here calls progress.

#include "fixture.h"

#include <cstring>
#include <malloc.h>
#include <sys/mman.h>
#include <uct/api/v2/uct_v2.h>

extern "C" {
#include <heap/heap.h>
#include <uct/ib/xrcinline/base/compat.h>
}

#include <dlfcn.h>

namespace {

ucs_status_t put_zcopy(const Entity &entity, uct_ep_h ep, const uct_iov_t &iov,
                       const Region &target)
{
    Completion comp;

    return comp.wait(entity, retry(entity, [&] {
                         return uct_ep_put_zcopy(ep, &iov, 1, target.address(),
                                                 target.rkey, &comp);
                     }));
}

DEVICE_TEST(AnyAccess, AShortPutMayBeTheFirstOperation)
{
    for (const char *max_inline : { "auto", "0" }) {
        Entity      a(Settings{ { "MAX_INLINE", max_inline } }), b;
        uct_ep_h    ep     = a.connect(b.address());
        size_t      length = a.attr.cap.put.max_short;
        std::string source = pattern(length, 1);
        Region      target(b, std::string(length + 2, '.'));

        ASSERT_EQ(retry(a,
                        [&] {
                            return uct_ep_put_short(ep, source.data(), length,
                                                    target.address() + 1,
                                                    target.rkey);
                        }),
                  UCS_OK);
        source.assign(length, 'x');
        ASSERT_EQ(flush(a, ep), UCS_OK);
        EXPECT_EQ(target.bytes, '.' + pattern(length, 1) + '.');
    }
}

DEVICE_TEST(AnyAccess, BouncedPutsAndGetsCarryEveryByte)
{
    Entity   a(TINY_QUEUES), b;
    uct_ep_h ep = a.connect(b.address());
    Region   target(b, std::string(a.attr.cap.put.max_bcopy, '.'));

    for (size_t length :
         { size_t(0), size_t(1), size_t(4097), target.bytes.size() }) {
        std::string source = pattern(length, length), fetched;
        Completion  comp;

        ASSERT_EQ(retry(a,
                        [&] {
                            ssize_t packed = uct_ep_put_bcopy(
                                    ep, pack_string, &source, target.address(),
                                    target.rkey);
                            return (packed == ssize_t(length)) ?
                                           UCS_OK :
                                           ucs_status_t(packed);
                        }),
                  UCS_OK);
        ASSERT_EQ(comp.wait(a, retry(a,
                                     [&] {
                                         return uct_ep_get_bcopy(
                                                 ep, unpack_string, &fetched,
                                                 length, target.address(),
                                                 target.rkey, &comp);
                                     })),
                  UCS_OK);
        EXPECT_EQ(fetched, source);
    }
}

DEVICE_TEST(AnyAccess, AFencedPutStaysBehindAGet)
{
    constexpr size_t size = 1 << 20;
    Entity           a, b;
    uct_ep_h         ep = a.connect(b.address());
    Region local(a, std::string(size, '.')), fresh(a, pattern(size, 2)),
            target(b, pattern(size, 1));
    uct_iov_t pieces[] = { fresh.iov(0, 1), fresh.iov(1, 0),
                           fresh.iov(1, size - 1) };
    uct_iov_t whole    = local.iov(0, size);

    ASSERT_EQ(retry(a,
                    [&] {
                        return uct_ep_get_zcopy(ep, &whole, 1, target.address(),
                                                target.rkey, nullptr);
                    }),
              UCS_INPROGRESS);
    ASSERT_EQ(uct_ep_fence(ep, 0), UCS_OK);
    ASSERT_EQ(uct_ep_put_zcopy(ep, pieces, 3, target.address(), target.rkey,
                               nullptr),
              UCS_INPROGRESS);
    ASSERT_TRUE(a.progress_until(
            [&] { return uct_iface_flush(a.iface, 0, nullptr) == UCS_OK; }));
    EXPECT_TRUE(local.bytes == pattern(size, 1));
    EXPECT_TRUE(target.bytes == fresh.bytes);
}

DEVICE_TEST(AnyAccess, APendingPutNeedsNoCredit)
{
    Entity   a(Settings{ { "TX_QUEUE_LEN", "4" } }), b;
    uct_ep_h messages = a.connect(b.address()), ep = a.connect(b.address());
    Region   target(b, "........");
    int      count = 0;
    Pending  puts([&] {
        ucs_status_t status =
                uct_ep_put_short(ep, "put", 3, target.address(), target.rkey);
        return ((status == UCS_OK) && (++count < 20)) ? UCS_INPROGRESS : status;
    });

    stream(a, messages, b, 1);
    use_up_credits(a, messages);
    while (uct_ep_pending_add(ep, &puts, 0) == UCS_ERR_BUSY) {
        ASSERT_NE(puts.run(), UCS_OK);
    }
    ASSERT_EQ(flush(a, ep), UCS_OK);
    EXPECT_EQ(count, 20);
    EXPECT_EQ(target.bytes, "put.....");
}

DEVICE_TEST(AnyAccess, AtomicsAreOffUnlessAskedFor)
{
    Entity     off, a(Settings{ { "ATOMICS", "y" } });
    uct_ep_h   ep = a.connect(off.address());
    Region     target(off, std::string(16, '\0'));
    uint64_t   old[3], last;
    Completion added, missed, swapped;

    EXPECT_FALSE(off.attr.cap.flags & UCT_IFACE_FLAG_ATOMIC_DEVICE);
    if (!(a.attr.cap.flags & UCT_IFACE_FLAG_ATOMIC_DEVICE)) {
        EXPECT_EQ(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1,
                                       target.address(), target.rkey),
                  UCS_ERR_UNSUPPORTED);
        return;
    }

    ASSERT_EQ(retry(a,
                    [&] {
                        return uct_ep_atomic64_post(
                                ep, UCT_ATOMIC_OP_ADD, 0x100000001,
                                target.address(), target.rkey);
                    }),
              UCS_OK);
    ASSERT_EQ(added.wait(a, uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_ADD, 2,
                                                  &old[0], target.address(),
                                                  target.rkey, &added)),
              UCS_OK);
    ASSERT_EQ(missed.wait(a,
                          uct_ep_atomic_cswap64(ep, 5, 6, target.address(),
                                                target.rkey, &old[1], &missed)),
              UCS_OK);
    ASSERT_EQ(swapped.wait(a, uct_ep_atomic_cswap64(
                                      ep, 0x100000003, 7, target.address(),
                                      target.rkey, &old[2], &swapped)),
              UCS_OK);
    memcpy(&last, target.bytes.data(), sizeof(last));
    EXPECT_EQ(old[0], 0x100000001U);
    EXPECT_EQ(old[1], 0x100000003U);
    EXPECT_EQ(old[2], 0x100000003U);
    EXPECT_EQ(last, 7U);

    EXPECT_EQ(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_XOR, 1, target.address(),
                                   target.rkey),
              UCS_ERR_UNSUPPORTED);
    EXPECT_EQ(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1,
                                   target.address() + 4, target.rkey),
              UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take("align it"));
}

constexpr size_t MAP_SIZE = 65536;

char *map_filled(char *where, char byte)
{
    auto *bytes = static_cast<char *>(
            mmap(where, MAP_SIZE, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0));

    return static_cast<char *>(memset(bytes, byte, MAP_SIZE));
}

DEVICE_TEST(AnyAccess, RegistrationsAreCachedUntilTheMemoryIsUnmapped)
{
    Entity    a(Settings{ { "RCACHE", "y" } }), b;
    uct_ep_h  ep = a.connect(b.address());
    Region    target(b, std::string(MAP_SIZE, '.'));
    char     *bytes = nullptr;
    uct_mem_h memh, again;

    for (char byte : { '1', '2', '3' }) {
        bytes = map_filled(bytes, byte);
        ASSERT_EQ(uct_md_mem_reg(a.md, bytes, MAP_SIZE, UCT_MD_MEM_ACCESS_ALL,
                                 &memh),
                  UCS_OK);
        std::string key = pack_key(a, memh);
        EXPECT_EQ(put_zcopy(a, ep, { bytes, MAP_SIZE, memh, 0, 1 }, target),
                  UCS_OK);
        EXPECT_TRUE(target.bytes == std::string(MAP_SIZE, byte));
        uct_md_mem_dereg(a.md, memh);

        ASSERT_EQ(uct_md_mem_reg(a.md, bytes + 100, 100, UCT_MD_MEM_ACCESS_ALL,
                                 &again),
                  UCS_OK);
        // Where the domain has no cache, UCP has one.
        EXPECT_EQ(pack_key(a, again) == key, UCT_XRCINLINE_MD_CACHES);
        uct_md_mem_dereg(a.md, again);
        munmap(bytes, MAP_SIZE);
    }
}

// With the shared heap, a block comes back at its old address with new pages.
DEVICE_TEST(AnyAccess, BlocksThatWereFreedOrForkedWithAreSentAsTheyAreNow)
{
    // This is a child of fork(), and opens no memory device to start it.
    const auto *heap =
            static_cast<const xi_heap_t *>(dlsym(RTLD_DEFAULT, XI_HEAP_SYMBOL));

    ASSERT_TRUE((heap == nullptr) || heap->start(nullptr));

    Entity    a(Settings{ { "RCACHE", "y" } }), b;
    uct_ep_h  ep = a.connect(b.address());
    Region    target(b, std::string(MAP_SIZE, '.'));
    uct_mem_h memh;

    for (char byte : { '1', '2', '3', '4' }) {
        auto *bytes = static_cast<char *>(valloc(32 * MAP_SIZE));

        EXPECT_TRUE(!heap || heap->find(uintptr_t(bytes), MAP_SIZE));
        must_succeed(uct_md_mem_reg(a.md, memset(bytes, '?', MAP_SIZE),
                                    MAP_SIZE, UCT_MD_MEM_ACCESS_ALL, &memh));
        if (byte == '4') {
            EXPECT_TRUE(Child([=](Channel &) {
                            memset(bytes, 'c', MAP_SIZE);
                        }).succeeded());
        }

        memset(bytes, byte, MAP_SIZE);
        EXPECT_EQ(put_zcopy(a, ep, { bytes, MAP_SIZE, memh, 0, 1 }, target),
                  UCS_OK);
        EXPECT_TRUE(target.bytes == std::string(MAP_SIZE, byte));
        uct_md_mem_dereg(a.md, memh);
        free(bytes);
        malloc_trim(0);
    }
}

DEVICE_TEST(AnyAccess, ReadOnlyMemoryCanBeSent)
{
    Entity    a, b;
    uct_ep_h  ep = a.connect(b.address());
    Region    target(b, std::string(MAP_SIZE, '.'));
    char     *bytes = map_filled(nullptr, 'r');
    uct_mem_h memh;

    ASSERT_EQ(mprotect(bytes, MAP_SIZE, PROT_READ), 0);
    ASSERT_EQ(
            uct_md_mem_reg(a.md, bytes, MAP_SIZE, UCT_MD_MEM_ACCESS_ALL, &memh),
            UCS_OK);
    EXPECT_EQ(put_zcopy(a, ep, { bytes, MAP_SIZE, memh, 0, 1 }, target),
              UCS_OK);
    EXPECT_TRUE(target.bytes == std::string(MAP_SIZE, 'r'));
    uct_md_mem_dereg(a.md, memh);

    ASSERT_EQ(munmap(bytes, MAP_SIZE), 0);
    EXPECT_NE(
            uct_md_mem_reg(a.md, bytes, MAP_SIZE, UCT_MD_MEM_ACCESS_ALL, &memh),
            UCS_OK);
    EXPECT_TRUE(Log::take("mapped and readable"));
}

// UCP keeps the registration, and takes it to be writable.
DEVICE_TEST(AnyAccess, MemoryThatWasReadOnlyCanLaterBeWritten)
{
    Entity   a, b;
    uct_ep_h ep = a.connect(b.address());
    Region   source(b, std::string(MAP_SIZE, 's'));

    for (bool is_get : { true, false }) {
        char      *bytes = map_filled(nullptr, '.');
        uct_iov_t  iov   = { bytes, MAP_SIZE, nullptr, 0, 1 };
        Completion comp;

        ASSERT_EQ(mprotect(bytes, MAP_SIZE, PROT_READ), 0);
        must_succeed(uct_md_mem_reg(a.md, bytes, MAP_SIZE,
                                    UCT_MD_MEM_ACCESS_ALL, &iov.memh));
        ASSERT_EQ(mprotect(bytes, MAP_SIZE, PROT_READ | PROT_WRITE), 0);

        if (is_get) {
            EXPECT_EQ(comp.wait(a, retry(a,
                                         [&] {
                                             return uct_ep_get_zcopy(
                                                     ep, &iov, 1,
                                                     source.address(),
                                                     source.rkey, &comp);
                                         })),
                      UCS_OK);
        } else {
            uct_ep_h back = b.connect(a.address());

            EXPECT_EQ(put(b, back, "s", uintptr_t(bytes),
                          unpack_key(b, pack_key(a, iov.memh))),
                      UCS_OK);
            EXPECT_EQ(flush(b, back), UCS_OK);
        }
        EXPECT_EQ(bytes[0], 's');
        uct_md_mem_dereg(a.md, iov.memh);
    }
}

// mlx5 hands the same key to the next registration.
DEVICE_TEST(AnyAccess,
            AnInvalidatedKeyIsRefusedThoughItsMemoryIsRegisteredAgain)
{
    for (const char *rcache : { "y", "n" }) {
        Entity                    a, b(Settings{ { "RCACHE", rcache } });
        uct_ep_h                  ep    = a.connect(b.address());
        char                     *bytes = map_filled(nullptr, '.');
        Completion                comp;
        uct_md_attr_t             attr;
        uct_md_mem_dereg_params_t params = {
            UCT_MD_MEM_DEREG_FIELD_MEMH | UCT_MD_MEM_DEREG_FIELD_FLAGS |
                    UCT_MD_MEM_DEREG_FIELD_COMPLETION,
            UCT_MD_MEM_DEREG_FLAG_INVALIDATE, nullptr, &comp
        };

        must_succeed(uct_md_query(b.md, &attr));
        if ((attr.cap.flags & UCT_MD_FLAG_INVALIDATE) == 0) {
            // The capability is withheld only where there is no XRC.
            EXPECT_EQ(Entity(Settings{ { "MODE", "xrc" } }).status,
                      UCS_ERR_UNSUPPORTED);
            EXPECT_TRUE(contains(Log::take_all(), "has no XRC"));
            return;
        }

        ASSERT_EQ(uct_md_mem_reg(b.md, bytes, MAP_SIZE, UCT_MD_MEM_ACCESS_ALL,
                                 &params.memh),
                  UCS_OK);
        uct_rkey_t rkey = unpack_key(a, pack_key(b, params.memh));
        ASSERT_EQ(uct_md_mem_dereg_v2(b.md, &params), UCS_OK);
        EXPECT_EQ(comp.count, 0);
        must_succeed(uct_md_mem_reg(b.md, bytes, MAP_SIZE,
                                    UCT_MD_MEM_ACCESS_ALL, &params.memh));

        ASSERT_EQ(put(a, ep, "late", uintptr_t(bytes), rkey), UCS_OK);
        EXPECT_NE(flush(a, ep), UCS_OK);
        EXPECT_EQ(bytes[0], '.');
        uct_md_mem_dereg(b.md, params.memh);
    }
}

} // namespace
