/* SPDX-License-Identifier: BSD-3-Clause */

// Our own copies, at the offsets where they avoid "rep movsb" and beside those.

#include "common/entity.h"

#include <cstring>

extern "C" {
#include <os/copy.h>
#include <os/restartable.h>
}

namespace {

using Copier = void (*)(char *dest, const char *src, size_t size);

void check_every_offset(Copier copy)
{
    constexpr size_t DISTANCE = 65536, MARGIN = 4096;

    for (size_t size : { 0, 1, 31, 32, 33, 2048, 2049, 4096, 4097, 33333 }) {
        for (size_t offset = 0; offset <= 66; ++offset) {
            std::string bytes = pattern((2 * DISTANCE) + MARGIN, size + offset);
            std::string expected = bytes;

            expected.replace(MARGIN + DISTANCE + offset, size, bytes, MARGIN,
                             size);
            copy(&bytes[MARGIN + DISTANCE + offset], &bytes[MARGIN], size);
            ASSERT_TRUE(bytes == expected) << size << " at " << offset;
        }
    }
}

TEST(Copy, TheSlowOffsetsAreThoseJustAfterTheSource)
{
    static const char bytes[3 * 4096] = {};

    for (size_t offset : { 1, 16, 63, 4096 + 8 }) {
        EXPECT_TRUE(xi_copy_is_aliased(bytes + offset, bytes)) << offset;
    }
    for (size_t offset : { 0, 64, 2048, 4095, 4096 }) {
        EXPECT_FALSE(xi_copy_is_aliased(bytes + offset, bytes)) << offset;
    }
    EXPECT_TRUE(xi_copy_is_aliased(bytes + 8, bytes + 8192));
}

TEST(Copy, APlainOneChangesExactlyItsBytes)
{
    check_every_offset([](char *dest, const char *src, size_t size) {
        xi_copy(dest, src, size);
    });
}

TEST(Copy, ARestartableOneDoesTooAndOnlyWithItsPermit)
{
    if (!xi_restartable_copy_works()) {
        GTEST_SKIP() << "there are no restartable sequences here";
    }

    check_every_offset([](char *dest, const char *src, size_t size) {
        const size_t denied = 0, permit = 1;
        std::string  before(dest, size);

        EXPECT_EQ(xi_restartable_copy(dest, src, size, &denied), size == 0);
        EXPECT_EQ(memcmp(dest, before.data(), size), 0);
        EXPECT_TRUE(xi_restartable_copy(dest, src, size, &permit));
    });
}

} // namespace
