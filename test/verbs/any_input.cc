/* SPDX-License-Identifier: BSD-3-Clause */

// Bad settings, addresses, keys and lengths.

#include "fixture.h"

#include <cstring>
#include <sys/mman.h>

namespace {

DEVICE_TEST(AnyInput, BadSettingsAreNamedAndLeakNothing)
{
    const std::vector<std::pair<std::string, std::string>> bad = {
        { "MODE", "ud" },
        { "TX_QUEUE_LEN", "3" },
        { "TX_QUEUE_LEN", "1m" },
        { "TX_BUFS", "0" },
        { "RX_QUEUE_LEN", "3" },
        { "CREDITS", "0" },
        { "TRAFFIC_CLASS", "256" },
        { "SL", "16" },
        { "KEEPALIVE_TIME", "1ms" },
        { "RETRY_COUNT", "8" },
        { "CONNECT_RETRIES", "16" },
        { "SUBNET_BITS", "129" },
        { "TIMEOUT", "1us" },
        { "RNR_TIMEOUT", "1s" },
        { "CONNECT_TIMEOUT", "0" },
        { "LINGER", "-1s" },
        { "LINGER", "1h" },
        { "GID_INDEX", "65536" },
        { "PKEY", "0x8000" },
        { "PKEY", "0x10001" },
        { "SOURCE_ADDRESS", "10.0.0.0/33" },
        { "SOURCE_ADDRESS", "10.0.0.1,eth0" },
        { "SOURCE_ADDRESS", "::1/" }
    };

    ASSERT_EQ(Entity().status, UCS_OK);
    auto fds = list_folder("/proc/self/fd");
    for (const auto &[name, value] : bad) {
        EXPECT_EQ(Entity(Settings{ { name, value } }).status,
                  UCS_ERR_INVALID_PARAM)
                << name << '=' << value;
        EXPECT_TRUE(Log::take(name));
    }
    EXPECT_EQ(list_folder("/proc/self/fd"), fds);
}

DEVICE_TEST(AnyInput, FabricSettingsAreAccepted)
{
    const Settings settings = { { "TRAFFIC_CLASS", "32" },
                                { "SL", "0" },
                                { "KEEPALIVE_TIME", "inf" },
                                { "TIMEOUT", "2s" },
                                { "RETRY_COUNT", "5" },
                                { "RNR_TIMEOUT", "10us" },
                                { "CONNECT_TIMEOUT", "1m" },
                                { "CONNECT_RETRIES", "inf" },
                                { "SOURCE_ADDRESS", "0.0.0.0/0,::/0" },
                                { "MAX_INLINE", "inf" } };
    Entity         a(settings), b(settings);

    stream(a, a.connect(b.address()), b, 20);
}

DEVICE_TEST(AnyInput, APortWithNoAddressThatFitsIsSkippedWithItsReason)
{
    Log::listen_to(UCS_LOG_LEVEL_DIAG);
    for (const auto &[name, value] :
         Settings{ { "SOURCE_ADDRESS", "203.0.113.77/31" },
                   { "PKEY", "0x7abc" } }) {
        EXPECT_EQ(Entity(Settings{ { name, value } }).status,
                  UCS_ERR_NO_DEVICE);

        std::string log = Log::take_all();
        EXPECT_TRUE(contains(log, "skipping " + Entity::device));
        EXPECT_TRUE(contains(log, "UCX_XRCINLINE_" + name));
    }
}

DEVICE_TEST(AnyInput, AChangedByteInAnAddressIsRefused)
{
    Entity   a;
    uct_ep_h ep;

    for (size_t i = 0; i < a.attr.device_addr_len + a.attr.iface_addr_len;
         ++i) {
        Address address = a.address();
        size_t  index =
                (i < a.attr.device_addr_len) ? i : (i - a.attr.device_addr_len);

        ((i < a.attr.device_addr_len) ? address.device :
                                        address.iface)[index] ^= 0x40;
        EXPECT_FALSE(a.can_reach(address));
        Log::take_all();
        EXPECT_EQ(a.try_connect(address, &ep), UCS_ERR_INVALID_ADDR);
        EXPECT_TRUE(Log::take((index == 1) ? "version" : "corrupt")) << i;
    }
}

DEVICE_TEST(AnyInput, TheMemoryDeviceIsQuietlyUnreachable)
{
    Entity verbs;
    Entity::device = "memory";
    Entity memory;

    EXPECT_TRUE(verbs.can_reach(verbs.address()));
    EXPECT_FALSE(verbs.can_reach(memory.address()));
    EXPECT_FALSE(memory.can_reach(verbs.address()));
}

DEVICE_TEST(AnyInput, SmallerBuffersAtThePeerAreNamed)
{
    Entity   a, small(Settings{ { "SEG_SIZE", "256" } });
    uct_ep_h ep;

    EXPECT_FALSE(a.can_reach(small.address()));
    EXPECT_TRUE(Log::take("UCX_XRCINLINE_SEG_SIZE"));
    EXPECT_FALSE(small.can_reach(a.address()));
    EXPECT_TRUE(Log::take("UCX_XRCINLINE_SEG_SIZE"));
    EXPECT_EQ(a.try_connect(small.address(), &ep), UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take("UCX_XRCINLINE_SEG_SIZE"));
}

// A debug build of UCX puts the component's name before our part of a key.
size_t start_of_ours(const std::string &key)
{
    return (key.rfind("xrcinline", 0) == 0) ? UCT_COMPONENT_NAME_MAX : 0;
}

// A copy that ends where readable memory ends. It lasts as long as the process.
const void *before_a_hole(const std::string &bytes)
{
    const size_t page = sysconf(_SC_PAGESIZE);
    char        *pages =
            static_cast<char *>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

    EXPECT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
    return std::copy_backward(bytes.begin(), bytes.end(), pages + page);
}

DEVICE_TEST(AnyInput, AKeyOfAnyOtherKindIsRefusedWithinItsBounds)
{
    Entity            a;
    Region            region(a, "memory");
    std::string       key = pack_key(a, region.memh);
    uct_rkey_bundle_t bundle;

    for (int flips = 1; flips <= UINT8_MAX; ++flips) {
        std::string bad  = key;
        char       &kind = bad[start_of_ours(key)];

        kind = static_cast<char>(kind ^ flips);
        EXPECT_EQ(uct_rkey_unpack(a.component, before_a_hole(bad), &bundle),
                  UCS_ERR_INVALID_PARAM);
        EXPECT_TRUE(Log::take("remote key"));
    }
}

// UCP offers each interface the other device's addresses too.
DEVICE_TEST(AnyInput, AnAddressThatClaimsOurKindIsRefusedWithinItsBounds)
{
    Entity verbs;
    Entity::device = "memory";
    Entity memory;

    auto offer = [](const Entity &to, const Entity &from, bool as_device) {
        auto device_of = [](const Entity &entity) {
            Address address = entity.address();
            return std::string(address.device,
                               address.device + entity.attr.device_addr_len);
        };
        auto iface_of = [](const Entity &entity) {
            Address address = entity.address();
            return std::string(address.iface,
                               address.iface + entity.attr.iface_addr_len);
        };
        std::string device = device_of(as_device ? from : to);
        std::string iface  = iface_of(as_device ? to : from);

        device[0] = device_of(to)[0];
        iface[0]  = iface_of(to)[0];
        EXPECT_FALSE(uct_iface_is_reachable(
                to.iface,
                static_cast<const uct_device_addr_t *>(before_a_hole(device)),
                static_cast<const uct_iface_addr_t *>(before_a_hole(iface))));
        Log::take_all();
    };

    for (bool as_device : { true, false }) {
        offer(verbs, memory, as_device);
        offer(memory, verbs, as_device);
    }
}

DEVICE_TEST(AnyInput, AChangedByteInAKeyIsRefused)
{
    Entity            a;
    Region            region(a, "memory");
    std::string       key = pack_key(a, region.memh);
    uct_rkey_bundle_t bundle;

    for (size_t i = start_of_ours(key); i < key.size(); ++i) {
        key[i] ^= 1;
        EXPECT_EQ(uct_rkey_unpack(a.component, key.data(), &bundle),
                  UCS_ERR_INVALID_PARAM);
        EXPECT_TRUE(Log::take("remote key"));
        key[i] ^= 1;
    }
}

DEVICE_TEST(AnyInput, OperationsOverTheLimitsAreRefusedAndBreakNothing)
{
    Entity                 a, b;
    uct_ep_h               ep  = a.connect(b.address());
    const auto            &cap = a.attr.cap;
    Region                 big(a, pattern(cap.am.max_bcopy + 1, 1));
    const char            *bytes = big.bytes.data();
    std::vector<uct_iov_t> iov(cap.am.max_iov + 1, big.iov(0, 1));
    uct_iov_t              whole = big.iov(0, big.bytes.size()),
              huge               = big.iov(0, cap.put.max_zcopy + 1),
              unregistered       = { &whole, 1, nullptr, 0, 1 };
    auto refused                 = [](ssize_t status, const char *text) {
        EXPECT_EQ(status, UCS_ERR_INVALID_PARAM) << text;
        EXPECT_TRUE(Log::take(text));
    };

    stream(a, ep, b, 1);
    refused(uct_ep_am_short(ep, 0, 0, bytes,
                            std::max<size_t>(cap.am.max_short, 7) - 7),
            "am_short length");
    refused(uct_ep_am_short(ep, UCT_AM_ID_MAX, 0, bytes, 0), "message id");
    refused(uct_ep_am_bcopy(ep, UCT_AM_ID_MAX, nullptr, nullptr, 0),
            "message id");
    refused(uct_ep_am_short_iov(ep, 0, iov.data(), iov.size()), "iovcnt");
    refused(uct_ep_am_zcopy(ep, 0, bytes, 0, iov.data(), iov.size(), 0,
                            nullptr),
            "iovcnt");
    refused(uct_ep_am_zcopy(ep, 0, bytes, cap.am.max_hdr + 1, iov.data(), 1, 0,
                            nullptr),
            "header length");
    refused(uct_ep_am_zcopy(ep, 0, bytes, 0, &whole, 1, 0, nullptr),
            "am_zcopy length");
    refused(uct_ep_put_short(ep, bytes, cap.put.max_short + 1, 0, 0),
            "put_short length");
    refused(uct_ep_put_zcopy(ep, &huge, 1, 0, 0, nullptr), "zcopy length");
    refused(uct_ep_get_zcopy(ep, &unregistered, 1, 0, 0, nullptr),
            "uct_md_mem_reg");
    refused(uct_ep_get_bcopy(ep, nullptr, nullptr, cap.get.max_bcopy + 1, 0, 0,
                             nullptr),
            "get_bcopy length");
    stream(a, ep, b, 20);
}

} // namespace
