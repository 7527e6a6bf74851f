/* SPDX-License-Identifier: BSD-3-Clause */

// When a peer is asked to share a large transfer.

#include <gtest/gtest.h>

extern "C" {
#include <uct/ib/xrcinline/memory/rma/share.h>
}

namespace {

class Share : public testing::Test {
protected:
    // How many of these rounds offer work, if the peer takes this percentage
    int offers(int rounds, size_t share)
    {
        int count = 0;

        for (int i = 0; i < rounds; ++i) {
            if (uct_xrcinline_shm_share_is_worth_offering(&record)) {
                uct_xrcinline_shm_share_note(&record, share, 100);
                ++count;
            }
        }
        return count;
    }

    uct_xrcinline_shm_share_t record{};
};

TEST_F(Share, ABusyPeerIsSeldomAskedUntilItTakesAShareAgain)
{
    EXPECT_EQ(offers(4 + 800, 0), 4 + 100);
    EXPECT_EQ(offers(8, 1), 1);
    EXPECT_EQ(offers(1000, 1), 1000);
}

TEST_F(Share, OnlyFairSharesInARowShowAnIdlePeer)
{
    offers(3, 50);
    EXPECT_FALSE(uct_xrcinline_shm_share_target_is_idle(&record));
    offers(1000, 50);
    EXPECT_TRUE(uct_xrcinline_shm_share_target_is_idle(&record));
    offers(1, 10);
    EXPECT_FALSE(uct_xrcinline_shm_share_target_is_idle(&record));
}

} // namespace
