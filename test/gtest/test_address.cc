/* SPDX-License-Identifier: BSD-3-Clause */

// Addresses that are damaged, or that lead nowhere.

#include "common/entity.h"

namespace {

class AddressTest : public UctTest {
protected:
    void expect_refused(const Address &address, const std::string &text)
    {
        uct_ep_h ep;

        EXPECT_EQ(entity.try_connect(address, &ep), UCS_ERR_INVALID_ADDR);
        EXPECT_TRUE(Log::take(text));
    }

    Entity entity;
};

TEST_F(AddressTest, FitsUcpsLimits)
{
    EXPECT_LE(entity.attr.device_addr_len, 31U);
    EXPECT_LE(entity.attr.iface_addr_len, 63U);
    EXPECT_TRUE(entity.can_reach(entity.address()));
}

TEST_F(AddressTest, EveryCorruptByteIsNamed)
{
    for (size_t i = 2; i < entity.attr.device_addr_len; ++i) {
        Address address = entity.address();

        address.device[i] ^= 0x10;
        expect_refused(address, "device address is corrupt");
    }
    for (size_t i = 2; i < entity.attr.iface_addr_len; ++i) {
        Address address = entity.address();

        address.iface[i] ^= 0x10;
        expect_refused(address, "interface address is corrupt");
    }
}

TEST_F(AddressTest, OtherVersionIsNamedOnce)
{
    Address address = entity.address();

    // UCP may have another way to that peer, so this is no error.
    address.iface[1] = 99;
    EXPECT_FALSE(Entity().can_reach(address));
    Log::expect_silence();

    Log::listen_to(UCS_LOG_LEVEL_DIAG);
    EXPECT_FALSE(entity.can_reach(address));
    EXPECT_FALSE(entity.can_reach(address));
    Log::listen_to(UCS_LOG_LEVEL_WARN);
    EXPECT_TRUE(Log::take("address has version 99, and ours has version " +
                          std::to_string(entity.address().iface[1])));
    expect_refused(address, "interface address has version 9");
}

TEST_F(AddressTest, OtherKindIsQuietlyUnreachable)
{
    Address address = entity.address();

    address.device[0] = 'V';
    EXPECT_FALSE(entity.can_reach(address));
    Log::expect_silence();
    expect_refused(address, "of another kind");
}

TEST_F(AddressTest, SmallerBounceBuffersAreNamed)
{
    Entity   small(Settings{ { "SEG_SIZE", "1k" } });
    uct_ep_h ep;

    EXPECT_FALSE(entity.can_reach(small.address()));
    EXPECT_TRUE(Log::take("UCX_XRCINLINE_SEG_SIZE"));
    EXPECT_FALSE(small.can_reach(entity.address()));
    EXPECT_TRUE(Log::take("UCX_XRCINLINE_SEG_SIZE"));
    EXPECT_EQ(entity.try_connect(small.address(), &ep), UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take("UCX_XRCINLINE_SEG_SIZE"));
}

TEST_F(AddressTest, ClosedPeerFailsOnlyEndpointsThatSend)
{
    Address  address = Entity().address();
    uct_ep_h unused  = entity.connect(address);
    uct_ep_h used    = entity.connect(address);

    EXPECT_EQ(entity.send(used, "anyone there?"), UCS_ERR_CONNECTION_RESET);
    EXPECT_EQ(uct_ep_flush(used, 0, nullptr), UCS_ERR_CONNECTION_RESET);
    EXPECT_EQ(uct_ep_flush(used, UCT_FLUSH_FLAG_CANCEL, nullptr), UCS_OK);
    EXPECT_EQ(uct_ep_flush(unused, 0, nullptr), UCS_OK);

    keep_doing([&] { entity.progress(); }, 0.05);
    ASSERT_EQ(entity.failures.size(), 1U);
    EXPECT_EQ(entity.failures[0].first, used);
}

TEST_F(AddressTest, EndpointDestroyedBeforeItsFailureIsToldIsForgotten)
{
    Address  closed = Entity().address();
    uct_ep_h ep     = entity.connect(closed);

    EXPECT_EQ(entity.try_send(ep, "anyone there?"), UCS_ERR_NO_RESOURCE);
    uct_ep_destroy(ep);
    keep_doing([&] { entity.progress(); }, 0.05);
    EXPECT_TRUE(entity.failures.empty());
}

} // namespace
