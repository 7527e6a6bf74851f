/* SPDX-License-Identifier: BSD-3-Clause */

// The choice between two ways to copy, with times that the test makes up.

#include <gtest/gtest.h>

extern "C" {
#include <uct/ib/xrcinline/memory/timing.h>
}

namespace {

struct Way {
    float cost, period;
};

struct Timing : testing::Test {
    // Returns how many of these copies took the rival.
    int copy(int count, Way usual, Way rival)
    {
        int num_rivals = 0;

        for (int i = 0; i < count; ++i) {
            int is_trial = uct_xrcinline_shm_timing_is_trial(&timing);
            int is_rival = uct_xrcinline_shm_timing_next_is_rival(&timing);
            Way way      = is_rival ? rival : usual;

            uct_xrcinline_shm_timing_count(&timing, 1);
            uct_xrcinline_shm_timing_note(&timing, is_rival, is_trial, 1,
                                          { 1000, way.cost, way.period });
            num_rivals += is_rival;
        }
        return num_rivals;
    }

    uct_xrcinline_shm_timing_t timing = {};
};

TEST_F(Timing, ASlowerRivalIsTriedEverMoreRarely)
{
    EXPECT_GE(copy(100, { 10, 0 }, { 20, 0 }), 8);
    copy(1000, { 10, 0 }, { 20, 0 });

    int num_tried = copy(10000, { 10, 0 }, { 20, 0 });
    EXPECT_GT(num_tried, 0);
    EXPECT_LT(num_tried, 100);
}

TEST_F(Timing, AFasterRivalWinsSoon)
{
    EXPECT_GT(copy(100, { 20, 0 }, { 10, 0 }), 60);
}

TEST_F(Timing, ACheaperCopyLosesIfTheWholeStepIsLonger)
{
    EXPECT_LT(copy(1000, { 20, 50 }, { 10, 70 }), 50);
}

TEST_F(Timing, ADearerCopyWinsIfTheWholeStepIsClearlyShorter)
{
    EXPECT_LT(copy(1000, { 10, 50 }, { 15, 49 }), 50);
    EXPECT_GT(copy(5000, { 10, 50 }, { 15, 43 }), 3500);
}

TEST_F(Timing, ShortPeriodsDoNotOutweighTwiceTheCost)
{
    EXPECT_LT(copy(1000, { 10, 50 }, { 25, 20 }), 50);
}

TEST_F(Timing, AWinnerThatTurnsSlowIsSoonDropped)
{
    copy(5000, { 20, 50 }, { 10, 40 });
    copy(50, { 20, 50 }, { 10, 100 });
    EXPECT_LT(copy(200, { 20, 50 }, { 10, 100 }), 30);
}

} // namespace
