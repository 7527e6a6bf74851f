/* SPDX-License-Identifier: BSD-3-Clause */

// What UCP and tools ask of an interface, beside its attributes.

#include "fixture.h"

extern "C" {
#include <ucs/vfs/base/vfs_obj.h>
#include <uct/ib/xrcinline/base/compat.h>
}

namespace {

std::string read_vfs(const Entity &entity, const std::string &name)
{
    char                folder[128];
    ucs_vfs_path_info_t info;
    ucs_string_buffer_t content;

    snprintf(folder, sizeof(folder), "/uct/worker/%p/iface/%p", entity.worker,
             entity.iface);
    must_succeed(ucs_vfs_path_get_info(folder, &info));
    ucs_string_buffer_init(&content);
    must_succeed(ucs_vfs_path_read_file(
            (folder + ("/xrcinline/" + name)).c_str(), &content));

    std::string text = ucs_string_buffer_cstr(&content);
    ucs_string_buffer_cleanup(&content);
    return text;
}

DEVICE_TEST(Queries, CountersAreInTheVfs)
{
    Entity   a, b;
    uct_ep_h ep = a.connect(b.address());

    EXPECT_EQ(read_vfs(a, "bounce"), "0\n");
    must_succeed(retry(
            a, [&] { return b.progress(), Entity::try_bcopy(ep, "counted"); }));
    EXPECT_EQ(read_vfs(a, "bounce"), "1\n");
    EXPECT_EQ(read_vfs(a, "endpoints"), "1\n");
    EXPECT_EQ(read_vfs(a, "device"), Entity::device + "\n");
}

DEVICE_TEST(Queries, EstimatesDependOnTheOperation)
{
    Entity entity;
    auto   estimate = [&](uct_ep_operation_t operation) {
        uct_perf_attr_t attr = {};

        attr.field_mask = UCT_PERF_ATTR_FIELD_OPERATION |
                          UCT_PERF_ATTR_FIELD_SEND_PRE_OVERHEAD |
                          UCT_PERF_ATTR_FIELD_SEND_POST_OVERHEAD |
                          UCT_PERF_ATTR_FIELD_RECV_OVERHEAD |
                          UCT_PERF_ATTR_FIELD_BANDWIDTH;
        attr.operation = operation;
        must_succeed(uct_iface_estimate_perf(entity.iface, &attr));
        EXPECT_GT(attr.bandwidth.dedicated + attr.bandwidth.shared, 0);
        return attr;
    };
    uct_perf_attr_t message = estimate(UCT_EP_OP_AM_SHORT),
                    get     = estimate(UCT_EP_OP_GET_ZCOPY);

    EXPECT_GT(get.send_pre_overhead + get.send_post_overhead,
              message.send_pre_overhead + message.send_post_overhead);

    // The memory device gives cma's costs, which has one for the target too.
    EXPECT_EQ(message.recv_overhead > get.recv_overhead, !on_memory());
}

#if XI_UCX_HAS_REACHABLE_V2 && XI_UCX_HAS_IS_CONNECTED && \
        XI_UCX_HAS_RKEY_COMPARE
DEVICE_TEST(Queries, AnUnreachablePeerHasAReason)
{
    Entity                          a, b(Settings{ { "SHM_GROUP", "other" } });
    Address                         address     = a.address();
    char                            reason[256] = "";
    uct_iface_is_reachable_params_t params      = {};

    params.field_mask = UCT_IFACE_IS_REACHABLE_FIELD_DEVICE_ADDR |
                        UCT_IFACE_IS_REACHABLE_FIELD_IFACE_ADDR |
                        UCT_IFACE_IS_REACHABLE_FIELD_INFO_STRING |
                        UCT_IFACE_IS_REACHABLE_FIELD_INFO_STRING_LENGTH;
    params.device_addr        = (uct_device_addr_t *)address.device;
    params.iface_addr         = (uct_iface_addr_t *)address.iface;
    params.info_string        = reason;
    params.info_string_length = sizeof(reason);
    EXPECT_TRUE(uct_iface_is_reachable_v2(a.iface, &params));

    address = on_memory() ? b.address() : Address{};
    EXPECT_FALSE(uct_iface_is_reachable_v2(a.iface, &params));
    EXPECT_TRUE(contains(reason,
                         on_memory() ? "SHM_GROUP" : "another kind of device"));
}

DEVICE_TEST(Queries, AnEndpointIsConnectedToItsOwnPeerAlone)
{
    Entity   a, b;
    uct_ep_h ep       = a.connect(b.address());
    auto     leads_to = [&](Address address) {
        uct_ep_is_connected_params_t params = {};

        params.field_mask = UCT_EP_IS_CONNECTED_FIELD_DEVICE_ADDR |
                            UCT_EP_IS_CONNECTED_FIELD_IFACE_ADDR;
        params.device_addr = (uct_device_addr_t *)address.device;
        params.iface_addr  = (uct_iface_addr_t *)address.iface;
        return uct_ep_is_connected(ep, &params);
    };

    EXPECT_TRUE(leads_to(b.address()));
    EXPECT_FALSE(leads_to(a.address()));
    EXPECT_FALSE(leads_to(Address{}));
}

DEVICE_TEST(Queries, KeysAreEqualIfTheirRegionIs)
{
    Entity entity;
    Region one(entity, "one"), other(entity, "other");
    auto   compare = [&](uct_rkey_t first, uct_rkey_t second) {
        const uct_rkey_compare_params_t params = {};
        int                             result = 0;

        must_succeed(uct_rkey_compare(entity.component, first, second, &params,
                                        &result));
        return (result > 0) - (result < 0);
    };

    EXPECT_EQ(compare(one.rkey, unpack_key(entity, pack_key(entity, one.memh))),
              0);
    EXPECT_EQ(compare(one.rkey, other.rkey) * compare(other.rkey, one.rkey),
              -1);
}
#else
TEST(Queries, ReasonsConnectionsAndComparingKeys)
{
    GTEST_SKIP() << "this UCX does not have these calls";
}
#endif

} // namespace
