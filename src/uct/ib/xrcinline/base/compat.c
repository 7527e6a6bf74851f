/* SPDX-License-Identifier: BSD-3-Clause */

/* The tables that UCX calls, with whichever signatures this release has. */

#include "config.h"

#include "ep.h"
#include "md.h"

#include <ucs/sys/string.h>

/* A table has only functions, so this covers those of a later UCX too. */
static void uct_xrcinline_compat_support_nothing(void *table, size_t size)
{
    void *const stub = UCT_XRCINLINE_UNSUPPORTED;
    size_t      offset;

    for (offset = 0; offset < size; offset += sizeof(stub)) {
        memcpy((char *)table + offset, &stub, sizeof(stub));
    }
}

static const uct_xrcinline_backend_t *uct_xrcinline_compat_backend(uct_md_h md)
{
    return ucs_derived_of(md, uct_xrcinline_md_t)->backend;
}

#if XI_UCX_HAS_MD_ATTR_V2
#define UCT_XRCINLINE_MD_CAP(_attr) (*(_attr))
static ucs_status_t
uct_xrcinline_compat_md_query(uct_md_h md, uct_md_attr_v2_t *attr)
#else
#define UCT_XRCINLINE_MD_CAP(_attr) ((_attr)->cap)
static ucs_status_t
uct_xrcinline_compat_md_query(uct_md_h md, uct_md_attr_t *attr)
#endif
{
    const uint64_t                host = UCS_BIT(UCS_MEMORY_TYPE_HOST);
    const uct_xrcinline_md_attr_t ours =
            ucs_derived_of(md, uct_xrcinline_md_t)->attr;

    memset(attr, 0, sizeof(*attr));
    UCT_XRCINLINE_MD_CAP(attr).flags = ours.flags;
    UCT_XRCINLINE_MD_CAP(attr).reg_mem_types =
            UCT_XRCINLINE_MD_CAP(attr).access_mem_types = host;
    UCT_XRCINLINE_MD_CAP(attr).max_reg                  = ours.max_reg;
    if (ours.flags & UCT_MD_FLAG_ALLOC) {
        UCT_XRCINLINE_MD_CAP(attr).alloc_mem_types = host;
        UCT_XRCINLINE_MD_CAP(attr).max_alloc       = SIZE_MAX;
    }

    attr->rkey_packed_size = UCT_XRCINLINE_ADDR_KEY_SIZE;
    attr->reg_cost         = ours.reg_cost;
    attr->local_cpus       = ours.local_cpus;
#if XI_UCX_HAS_MD_ATTR_V2
    attr->field_mask      = UINT64_MAX;
    attr->cache_mem_types = ours.may_be_cached ? host : 0;
#endif
#if XI_UCX_HAS_REG_NONBLOCK
    attr->reg_nonblock_mem_types = ours.pins_pages ? 0 : host;
#endif
#if XI_UCX_HAS_REG_ALIGNMENT
    attr->reg_alignment = 1;
#endif
    return UCS_OK;
}

static ucs_status_t
uct_xrcinline_compat_mem_alloc(uct_md_h md, size_t *length_p, void **address_p,
                               ucs_memory_type_t mem_type,
#if XI_UCX_HAS_ALLOC_DEVICE
                               ucs_sys_device_t device UCS_V_UNUSED,
#endif
                               unsigned flags, const char *name,
                               uct_mem_h *memh_p)
{
    const uct_xrcinline_backend_t *backend = uct_xrcinline_compat_backend(md);

    return ((backend->mem_alloc != NULL) &&
            (mem_type == UCS_MEMORY_TYPE_HOST)) ?
                   backend->mem_alloc(md, length_p, address_p, flags, name,
                                      memh_p) :
                   UCS_ERR_UNSUPPORTED;
}

#if XI_UCX_HAS_REG_PARAMS
static ucs_status_t
uct_xrcinline_compat_mem_reg(uct_md_h md, void *address, size_t length,
                             const uct_md_mem_reg_params_t *params,
                             uct_mem_h                     *memh_p)
{
    return uct_xrcinline_compat_backend(md)->mem_reg(
            md, address, length,
            UCT_MD_MEM_REG_FIELD_VALUE(params, flags, FIELD_FLAGS, 0), memh_p);
}
#else
static ucs_status_t uct_xrcinline_compat_mem_reg(uct_md_h md, void *address,
                                                 size_t length, unsigned flags,
                                                 uct_mem_h *memh_p)
{
    return uct_xrcinline_compat_backend(md)->mem_reg(md, address, length, flags,
                                                     memh_p);
}
#endif

/* A key is for its whole region, whatever part UCP is about to use. */
static ucs_status_t
uct_xrcinline_compat_mkey_pack(uct_md_h md, uct_mem_h memh,
#if XI_UCX_HAS_PACK_RANGE
                               void  *address UCS_V_UNUSED,
                               size_t length UCS_V_UNUSED,
#endif
                               const uct_md_mkey_pack_params_t *params,
                               void                            *buffer)
{
    return uct_xrcinline_md_mkey_pack(
            md, memh,
            UCS_PARAM_VALUE(UCT_MD_MKEY_PACK_FIELD, params, flags, FLAGS, 0),
            buffer);
}

void uct_xrcinline_compat_init_md_ops(uct_xrcinline_backend_t *backend)
{
    uct_md_ops_t *ops = &backend->md_ops;

    uct_xrcinline_compat_support_nothing(ops, sizeof(*ops));
    ops->close     = backend->md_close;
    ops->query     = uct_xrcinline_compat_md_query;
    ops->mem_alloc = uct_xrcinline_compat_mem_alloc;
    ops->mem_reg   = uct_xrcinline_compat_mem_reg;
    ops->mem_dereg = uct_xrcinline_md_mem_dereg;
    ops->mkey_pack = uct_xrcinline_compat_mkey_pack;
    if (backend->mem_free != NULL) {
        ops->mem_free = backend->mem_free;
    }
#if XI_UCX_HAS_MD_SOCKADDR
    ops->is_sockaddr_accessible = (void *)ucs_empty_function_return_zero_int;
#endif
}

static ucs_status_t uct_xrcinline_compat_rkey_unpack(
        uct_component_t *component UCS_V_UNUSED, const void *buffer,
#if XI_UCX_HAS_UNPACK_PARAMS
        const uct_rkey_unpack_params_t *params UCS_V_UNUSED,
#endif
        uct_rkey_t *rkey_p, void **handle_p)
{
    return uct_xrcinline_key_unpack(buffer, rkey_p,
                                    (uct_xrcinline_key_t **)handle_p);
}

#if XI_UCX_HAS_RKEY_COMPARE
static ucs_status_t
uct_xrcinline_compat_rkey_compare(uct_component_t *component UCS_V_UNUSED,
                                  uct_rkey_t first, uct_rkey_t second,
                                  const uct_rkey_compare_params_t *params,
                                  int                             *result_p)
{
    if ((params->field_mask != 0) || (result_p == NULL)) {
        return UCS_ERR_INVALID_PARAM;
    }

    *result_p = uct_xrcinline_key_compare(first, second);
    return UCS_OK;
}
#endif

#if XI_UCX_HAS_REACHABLE_V2
#define UCT_XRCINLINE_REACH_VALUE(_name, _flag, _default) \
    UCS_PARAM_VALUE(UCT_IFACE_IS_REACHABLE_FIELD, params, _name, _flag, \
                    _default)

/* A shorter address is another release's, and must not be read. */
static const char *uct_xrcinline_compat_why_unreachable(
        uct_xrcinline_iface_t                 *iface,
        const uct_iface_is_reachable_params_t *params)
{
    const uct_device_addr_t *device =
            UCT_XRCINLINE_REACH_VALUE(device_addr, DEVICE_ADDR, NULL);
    const char *reason;

#if XI_UCX_HAS_DEVICE_ADDR_LENGTH
    if ((UCT_XRCINLINE_REACH_VALUE(device_addr_length, DEVICE_ADDR_LENGTH,
                                   SIZE_MAX) <
         UCT_XRCINLINE_ADDR_DEVICE_SIZE) &&
        !uct_xrcinline_addr_is_from_rdmacm(device)) {
        return UCT_XRCINLINE_ADDR_FOREIGN;
    }
#endif

    reason = iface->device.why_unreachable(
            iface, device,
            UCT_XRCINLINE_REACH_VALUE(iface_addr, IFACE_ADDR, NULL));
#if XI_UCX_HAS_REACHABLE_SCOPE
    if ((reason == NULL) &&
        (UCT_XRCINLINE_REACH_VALUE(scope, SCOPE,
                                   UCT_IFACE_REACHABILITY_SCOPE_NETWORK) ==
         UCT_IFACE_REACHABILITY_SCOPE_DEVICE) &&
        !uct_xrcinline_iface_has_device_address(iface, device)) {
        return "it is on another device";
    }
#endif
    return reason;
}

static int
uct_xrcinline_compat_is_reachable(uct_iface_h tl_iface,
                                  const uct_iface_is_reachable_params_t *params)
{
    const char *why = uct_xrcinline_compat_why_unreachable(
            ucs_derived_of(tl_iface, uct_xrcinline_iface_t), params);
    char  *reason = UCT_XRCINLINE_REACH_VALUE(info_string, INFO_STRING, NULL);
    size_t room   = UCT_XRCINLINE_REACH_VALUE(info_string_length,
                                              INFO_STRING_LENGTH, 0);

    if ((why != NULL) && (reason != NULL) && (room > 0)) {
        ucs_strncpy_zero(reason, why, room);
    }
    return why == NULL;
}
#endif

#if XI_UCX_HAS_IS_CONNECTED
static int
uct_xrcinline_compat_is_connected(uct_ep_h                            tl_ep,
                                  const uct_ep_is_connected_params_t *params)
{
    const uct_device_addr_t *device = UCS_PARAM_VALUE(
            UCT_EP_IS_CONNECTED_FIELD, params, device_addr, DEVICE_ADDR, NULL);
    const uct_iface_addr_t *address = UCS_PARAM_VALUE(
            UCT_EP_IS_CONNECTED_FIELD, params, iface_addr, IFACE_ADDR, NULL);
    uct_xrcinline_ep_t    *ep    = ucs_derived_of(tl_ep, uct_xrcinline_ep_t);
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(ep);

    return (address != NULL) &&
           (iface->device.why_unreachable(iface, device, address) == NULL) &&
           iface->device.ep_leads_to(ep, address);
}
#endif

uct_iface_internal_ops_t uct_xrcinline_compat_iface_ops;

void uct_xrcinline_compat_init_component(uct_component_t *component)
{
    uct_iface_internal_ops_t *ops = &uct_xrcinline_compat_iface_ops;

    uct_xrcinline_compat_support_nothing(ops, sizeof(*ops));
    ops->iface_estimate_perf = uct_xrcinline_iface_estimate_perf;
    ops->iface_vfs_refresh   = uct_xrcinline_iface_vfs_refresh;
    component->rkey_unpack   = uct_xrcinline_compat_rkey_unpack;
#if XI_UCX_HAS_RKEY_COMPARE
    component->rkey_compare = uct_xrcinline_compat_rkey_compare;
#endif
#if XI_UCX_HAS_REACHABLE_V2
    ops->iface_is_reachable_v2 = uct_xrcinline_compat_is_reachable;
#endif
#if XI_UCX_HAS_IS_CONNECTED
    ops->ep_is_connected = uct_xrcinline_compat_is_connected;
#endif
#if XI_UCX_HAS_QUERY_V2
    ops->iface_query_v2 = uct_iface_base_query_v2;
#endif
}
