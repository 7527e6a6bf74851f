// SPDX-License-Identifier: BSD-3-Clause

// What a site has set for UCX's own verbs transports, and ports that it misses.

#include "fixture.h"

#include "cm_calls.h"

namespace {

void talk(const Settings &settings = {})
{
    Entity a(settings);

    ASSERT_EQ(a.status, UCS_OK);
    greet(a, a);
}

DEVICE_TEST(SoftSite, ItsClassAndLevelApplyUnlessOursAreSet)
{
    setenv("UCX_IB_TRAFFIC_CLASS", "106", 1);
    setenv("UCX_IB_SL", "3", 1);
    setenv("UCX_IB_GID_INDEX", "0", 1);
    setenv("UCX_IB_PKEY", "0x7fff", 1);

    talk();
    EXPECT_EQ(last_type_of_service(), 106);
    EXPECT_EQ(last_path().grh.traffic_class, 106);
    EXPECT_EQ(last_path().sl, 3);

    talk({ { "TRAFFIC_CLASS", "32" }, { "SL", "5" } });
    EXPECT_EQ(last_type_of_service(), 32);
    EXPECT_EQ(last_path().sl, 5);
}

TEST(SoftSite, ASettingThatCannotBeFollowedIsNamedOnce)
{
    for (const auto &setting : Settings{ { "UCX_IB_GID_INDEX", "3" },
                                         { "UCX_IB_PKEY", "0x7abc" },
                                         { "UCX_IB_SL", "sixteen" },
                                         { "UCX_IB_TRAFFIC_CLASS", "256" } }) {
        isolated({}, [&] {
            setenv(setting.first.c_str(), setting.second.c_str(), 1);
            talk({ { "GID_INDEX", "0" },
                   { "PKEY", "0x7fff" },
                   { "SL", "0" },
                   { "TRAFFIC_CLASS", "0" } });
            Log::expect_silence();

            talk();
            talk();
            EXPECT_TRUE(Log::take("does not follow " + setting.first));
        });
    }
}

TEST(SoftSite, ASkippedPortIsNamedOnceUnlessItWasLeftOut)
{
    isolated({ { "PROFILE", "xrc-two-ports" } }, [] {
        const Settings no_address = { { "GID_INDEX", "1" } };

        setenv("UCX_NET_DEVICES", "softhca0:10,softhca0:2", 1);
        EXPECT_EQ(Entity(no_address).status, UCS_ERR_NO_DEVICE);
        std::string log = Log::take_all();
        EXPECT_TRUE(contains(log, "skipping softhca0:2"));
        EXPECT_FALSE(contains(log, "skipping softhca0:1"));

        EXPECT_EQ(Entity(no_address).status, UCS_ERR_NO_DEVICE);
        EXPECT_FALSE(contains(Log::take_all(), "skipping"));
    });
}

} // namespace
