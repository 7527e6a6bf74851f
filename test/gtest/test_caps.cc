/* SPDX-License-Identifier: BSD-3-Clause */

// From grants to attributes, and from settings to grants.

#include "common/entity.h"

#include <uct/ib/xrcinline/base/caps.h>

namespace {

uct_iface_attr_t attr_for(size_t max_inline, size_t max_zcopy)
{
    uct_xrcinline_caps_t caps = { max_inline, 1000, 4, max_zcopy, 4, 4, 0, 0 };
    uct_iface_attr_t     attr = {};

    uct_xrcinline_caps_to_attr(&caps, &attr);
    return attr;
}

TEST(Caps, ShortNeedsRoomForItsHeader)
{
    for (size_t grant = 0; grant < 8; ++grant) {
        uct_iface_attr_t attr = attr_for(grant, 0);

        EXPECT_EQ(attr.cap.flags, UCT_IFACE_FLAG_AM_BCOPY);
        EXPECT_EQ(attr.cap.am.max_short, 0U);
        EXPECT_EQ(attr.cap.am.max_bcopy, 1000U);
    }

    uct_iface_attr_t attr = attr_for(8, 0);
    EXPECT_TRUE(attr.cap.flags & UCT_IFACE_FLAG_AM_SHORT);
    EXPECT_EQ(attr.cap.am.max_short, 8U);
}

TEST(Caps, ShortIsNeverLongerThanBcopy)
{
    EXPECT_EQ(attr_for(4096, 1).cap.am.max_short, 1000U);
    EXPECT_EQ(attr_for(4096, 1).cap.put.max_short, 1000U);
}

TEST(Caps, RemoteAccessAlwaysHasAShortPut)
{
    EXPECT_TRUE(attr_for(0, 1).cap.flags & UCT_IFACE_FLAG_PUT_SHORT);
    EXPECT_EQ(attr_for(0, 1).cap.put.max_short, 64U);
    EXPECT_EQ(attr_for(9, 1).cap.put.max_short, 9U);
}

using SettingsTest = UctTest;

TEST_F(SettingsTest, ThresholdFollowsGrantAndNotRequest)
{
    const std::map<std::string, size_t> grants = {
        { "auto", 1024 }, { "AUTO", 1024 }, { "0", 0 },     { "7", 0 },
        { "8", 8 },       { "9", 9 },       { "64b", 64 },  { "1K", 1024 },
        { "2kB", 2048 },  { "1m", 2048 },   { "inf", 2048 }
    };

    for (const auto &[setting, max_short] : grants) {
        Entity entity(Settings{ { "MAX_INLINE", setting } });

        EXPECT_EQ(entity.attr.cap.am.max_short, max_short) << setting;
        EXPECT_EQ(bool(entity.attr.cap.flags & UCT_IFACE_FLAG_AM_SHORT),
                  max_short > 0);
    }
}

TEST_F(SettingsTest, MalformedNumbersAreNamed)
{
    for (const char *value : { "", "-1", "abc", "1.5k", "12q", "1kbx", "0x10",
                               "99999999999999999999", "99999999999999999g" }) {
        Entity entity(Settings{ { "MAX_INLINE", value } });

        EXPECT_EQ(entity.status, UCS_ERR_INVALID_PARAM) << value;
        EXPECT_TRUE(Log::take("MAX_INLINE")) << value;
    }
}

TEST_F(SettingsTest, ValuesOutOfRangeAreNamedAndLeakNothing)
{
    const std::vector<std::pair<std::string, std::string>> bad = {
        { "SEG_SIZE", "255" },       { "SEG_SIZE", "1048577" },
        { "MAX_POLL", "0" },         { "SHM_LANES", "1" },
        { "SHM_LANES", "65" },       { "SHM_LANE_SIZE", "2048" },
        { "SHM_LANE_SIZE", "5000" }, { "SHM_LANE_BUFS", "0" },
        { "SHM_LANE_BUFS", "3" },    { "SHM_KEEP_BUFS", "32769" }
    };
    auto fds = list_folder("/proc/self/fd");

    for (const auto &[name, value] : bad) {
        Entity      entity(Settings{ { name, value } });
        std::string text = "UCX_XRCINLINE_";

        EXPECT_EQ(entity.status, UCS_ERR_INVALID_PARAM);
        EXPECT_TRUE(Log::take(text.append(name).append("=").append(value)));
    }
    EXPECT_EQ(list_folder("/proc/self/fd"), fds);
}

TEST_F(SettingsTest, LargestQueueWorks)
{
    Entity entity(Settings{ { "SEG_SIZE", "inf" },
                            { "SHM_LANES", "inf" },
                            { "SHM_LANE_SIZE", "inf" },
                            { "SHM_LANE_BUFS", "inf" } });
    auto   message = pattern(1 << 20, 1);

    ASSERT_EQ(entity.send(entity.connect(entity.address()), message), UCS_OK);
    ASSERT_TRUE(
            entity.progress_until([&] { return !entity.received.empty(); }));
    EXPECT_TRUE(entity.received[0] == message);
}

TEST_F(SettingsTest, EndpointLimitIsNamed)
{
    Entity   entity(Settings{ { "MAX_NUM_EPS", "1" } });
    uct_ep_h ep = entity.connect(entity.address());

    EXPECT_EQ(entity.try_connect(entity.address(), &ep), UCS_ERR_EXCEEDS_LIMIT);
    EXPECT_TRUE(Log::take("UCX_XRCINLINE_MAX_NUM_EPS"));
}

} // namespace
