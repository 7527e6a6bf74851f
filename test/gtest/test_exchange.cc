/* SPDX-License-Identifier: BSD-3-Clause */

// Which method two processes choose when both copy at once.

#include <gtest/gtest.h>

extern "C" {
#include <uct/ib/xrcinline/memory/rma/exchange.h>
}

namespace {

constexpr size_t SMALL = 64 << 10, LARGE = 4 << 20;

struct Process {
    Process()
    {
        exchange.doorbell = &doorbell;
    }

    // The kernel takes 100 ticks for each byte. Returns whether it bounced.
    bool round(const Process &target, size_t length, size_t bounce_cost)
    {
        int is_bounce = uct_xrcinline_shm_exchange_next_is_bounce(
                &exchange, &target.doorbell, length);

        uct_xrcinline_shm_exchange_note(
                &exchange, is_bounce, length,
                length * (is_bounce ? bounce_cost : 100));
        return is_bounce != 0;
    }

    uint64_t begin(const Process &target)
    {
        return uct_xrcinline_shm_exchange_begin_round(&exchange,
                                                      &target.doorbell);
    }

    bool end(const Process &target, uint64_t at_begin)
    {
        return uct_xrcinline_shm_exchange_end_round(&exchange, &target.doorbell,
                                                    at_begin) != 0;
    }

    xi_doorbell_t                doorbell{};
    uct_xrcinline_shm_exchange_t exchange{};
};

class Exchange : public testing::Test {
protected:
    // Of 256 rounds each
    int bounces(size_t length, size_t cost_at_a, size_t cost_at_b)
    {
        int count = 0;

        for (int i = 0; i < 256; ++i) {
            count += a.round(b, length, cost_at_a);
            count += b.round(a, length, cost_at_b);
        }
        return count;
    }

    Process a, b;
};

TEST_F(Exchange, EachSizeTakesTheCheaperMethodAndFollowsAChange)
{
    EXPECT_GE(bounces(SMALL, 70, 70), 2 * 240);
    EXPECT_LE(bounces(LARGE, 130, 130), 2 * 8);

    bounces(SMALL, 130, 130);
    bounces(LARGE, 70, 70);
    EXPECT_EQ(bounces(SMALL, 130, 130), 2 * 4);
    EXPECT_EQ(bounces(LARGE, 70, 70), 2 * 252);
}

TEST_F(Exchange, NeitherBouncesUnlessBothFindItCheaper)
{
    EXPECT_LE(bounces(SMALL, 70, 130), 2 * 8);
}

TEST_F(Exchange, OnlyRoundsThatOverlapMakeOne)
{
    EXPECT_FALSE(a.end(b, a.begin(b)));
    EXPECT_FALSE(b.end(a, b.begin(a)));

    uint64_t at_begin = a.begin(b);
    EXPECT_TRUE(b.end(a, b.begin(a)));
    EXPECT_TRUE(a.end(b, at_begin));
}

} // namespace
