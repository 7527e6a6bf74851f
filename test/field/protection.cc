/* SPDX-License-Identifier: BSD-3-Clause */

// Private memory that the kernel will not copy across processes, because a page
// of it is protected or is not mapped.

#include "access.h"
#include "copies.h"

#include <cstring>

namespace {

enum class Side {
    INITIATOR,
    TARGET
};

// A page of either side's memory that has room for any access before it
uint64_t bad_page(uint64_t start)
{
    return (start + LONGEST_ACCESS + page_size()) / page_size() * page_size();
}

char *bad_page(char *start)
{
    return start + (bad_page(uintptr_t(start)) - uintptr_t(start));
}

// An access that meets the bad page only after some of its bytes
struct Mishap {
    Mishap(const Initiator &from, const Pages &pages, size_t good_bytes) :
        buffer(bad_page(pages.bytes) - good_bytes),
        offset(bad_page(from.base) - good_bytes - from.base)
    {
    }

    char  *buffer;
    size_t offset;
};

uint64_t protect_bad_page(char *start, uint64_t protection)
{
    protect_until_touched(bad_page(start), int(protection));
    return 0;
}

uint64_t unmap_bad_page(char *start, uint64_t)
{
    return munmap(bad_page(start), page_size());
}

// The bad page lies within an access, or at its end.
std::vector<size_t> good_lengths(const Access &access)
{
    return { access.length * 2 / 3, access.length - 1 };
}

void access_protected(Side side)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target);
    Pages     pages(Target::SIZE, '?');
    auto      noise = pattern(LONGEST_ACCESS + 100, 1);
    size_t    shift = 0;

    target.tell("work");
    for (const Access &access : every_access()) {
        for (size_t good_bytes : good_lengths(access)) {
            SCOPED_TRACE(access.name());
            Deadline    deadline(access.name());
            Mishap      mishap(from, pages, good_bytes);
            std::string bytes  = noise.substr(++shift, access.length);
            const bool  is_put = access.direction == Access::PUT;
            const int   protection =
                    (is_put == (side == Side::TARGET)) ? PROT_READ : PROT_NONE;

            if (is_put) {
                bytes.copy(mishap.buffer, bytes.size());
            } else {
                must_succeed(from.put(mishap.offset, { bytes }));
            }
            (side == Side::TARGET) ? target.run(protect_bad_page, protection) :
                                     protect_bad_page(pages.bytes, protection);

            ASSERT_EQ(access.perform(from, mishap.buffer, mishap.offset),
                      UCS_OK);
            EXPECT_TRUE(target.holds(mishap.offset, bytes));
            EXPECT_EQ(memcmp(mishap.buffer, bytes.data(), bytes.size()), 0);
        }
    }

    // The kernel's copies are still used for other pages.
    Deadline deadline("an access with no help");
    target.tell("rest");
    EXPECT_EQ(from.put(0, { "unaided" }), UCS_OK);
    EXPECT_TRUE(from.failures.empty());
}

COPYING_TEST(Protection, TheTargetsHandlerLiftsItForEveryAccess)
{
    access_protected(Side::TARGET);
}

COPYING_TEST(Protection, TheInitiatorsHandlerLiftsItForEveryAccess)
{
    access_protected(Side::INITIATOR);
}

void access_unmapped(const Target &target, Side side, const Access &access,
                     size_t good_bytes)
{
    SCOPED_TRACE(access.name());
    Deadline   deadline(access.name());
    Initiator  from(target);
    Pages      pages(Target::SIZE, '?');
    Mishap     mishap(from, pages, good_bytes);
    const bool has_result =
            (access.direction == Access::GET) || (access.form == Access::ZCOPY);

    // Whatever this maps cannot then land in the hole.
    must_succeed(from.put(0, { "attached" }));
    if (side == Side::INITIATOR) {
        ASSERT_EQ(unmap_bad_page(pages.bytes, 0), 0U);
    }

    EXPECT_EQ(access.perform(from, mishap.buffer, mishap.offset),
              UCS_ERR_INVALID_ADDR);
    EXPECT_TRUE(Log::take("both buffers are mapped"));
    if (has_result) {
        EXPECT_EQ(from.put(0, { "still works" }), UCS_OK);
        EXPECT_TRUE(from.failures.empty());
    } else if (side == Side::TARGET) {
        from.progress();
        EXPECT_EQ(from.failures.size(), 1U);
    }
}

void access_unmapped(Side side)
{
    Target target(Kind::PRIVATE);

    target.tell("work");
    if (side == Side::TARGET) {
        ASSERT_EQ(target.run(unmap_bad_page), 0U);
    }
    for (const Access &access : every_access()) {
        // A callback would touch the buffer itself.
        if ((side == Side::INITIATOR) && (access.form == Access::BCOPY)) {
            continue;
        }
        for (size_t good_bytes : good_lengths(access)) {
            access_unmapped(target, side, access, good_bytes);
        }
    }
    EXPECT_TRUE(target.holds(0, "still works"));
}

COPYING_TEST(Protection, AHoleInTheTargetsMemoryIsAnErrorAndNoCrash)
{
    access_unmapped(Side::TARGET);
}

COPYING_TEST(Protection, AHoleInTheInitiatorsBufferIsAnErrorAndNoCrash)
{
    access_unmapped(Side::INITIATOR);
}

} // namespace
