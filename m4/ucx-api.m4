# SPDX-License-Identifier: BSD-3-Clause

# XI_CHECK_UCX_API
# Find how this UCX's internal interfaces differ from 1.13's. Only
# base/compat.h and base/compat.c look at the results, and the launcher at one.
AC_DEFUN([XI_CHECK_UCX_API], [
    _XI_UCX_HAS([MD_ATTR_V2], [memory domain attributes v2],
        [SAME(md.query, ucs_status_t (*)(uct_md_h, uct_md_attr_v2_t *))])
    _XI_UCX_HAS([REG_ALIGNMENT], [a registration alignment],
        [(void)sizeof(((uct_md_attr_v2_t *)0)->reg_alignment)])
    _XI_UCX_HAS([REG_NONBLOCK], [memory types for non-blocking registration],
        [(void)sizeof(((uct_md_attr_v2_t *)0)->reg_nonblock_mem_types)])
    _XI_UCX_HAS([REG_PARAMS], [registration parameters],
        [SAME(md.mem_reg, ucs_status_t (*)(uct_md_h, void *, size_t,
            const uct_md_mem_reg_params_t *, uct_mem_h *))])
    _XI_UCX_HAS([ALLOC_DEVICE], [a device to allocate on],
        [SAME(md.mem_alloc, ucs_status_t (*)(uct_md_h, size_t *, void **,
            ucs_memory_type_t, ucs_sys_device_t, unsigned, const char *, uct_mem_h *))])
    _XI_UCX_HAS([PACK_RANGE], [a range to pack a key for],
        [SAME(md.mkey_pack, ucs_status_t (*)(uct_md_h, uct_mem_h, void *, size_t,
            const uct_md_mkey_pack_params_t *, void *))])
    _XI_UCX_HAS([UNPACK_PARAMS], [parameters for unpacking a key],
        [SAME(component.rkey_unpack, ucs_status_t (*)(uct_component_t *, const void *,
            const uct_rkey_unpack_params_t *, uct_rkey_t *, void **))])
    _XI_UCX_HAS([MD_SOCKADDR], [socket addresses in memory domains],
        [(void)md.is_sockaddr_accessible])
    _XI_UCX_HAS([RKEY_COMPARE], [comparing keys], [(void)component.rkey_compare])
    _XI_UCX_HAS([INVALIDATE_RMA], [kinds of invalidation], [(void)UCT_MD_FLAG_INVALIDATE_RMA])
    _XI_UCX_HAS([MD_RCACHE], [registration caches in memory domains],
        [(void)sizeof(uct_md_rcache_config_t)])
    _XI_UCX_HAS([REACHABLE_V2], [reachability with a reason], [(void)iface.iface_is_reachable_v2])
    _XI_UCX_HAS([REACHABLE_SCOPE], [a scope of reachability], [(void)reach.scope])
    _XI_UCX_HAS([DEVICE_ADDR_LENGTH], [a device address's length], [(void)reach.device_addr_length])
    _XI_UCX_HAS([IS_CONNECTED], [ep_is_connected], [(void)iface.ep_is_connected])
    _XI_UCX_HAS([QUERY_V2], [interface attributes v2], [iface.iface_query_v2 = uct_iface_base_query_v2])
    _XI_UCX_HAS([PATH_BANDWIDTH], [a path's bandwidth], [(void)UCT_PERF_ATTR_FIELD_PATH_BANDWIDTH])
    _XI_UCX_HAS([INTER_NODE], [a flag for networks], [(void)UCT_IFACE_FLAG_INTER_NODE])
    _XI_UCX_HAS([PARSER_DOC], [parsers that document], [(void)sizeof(((ucs_config_parser_t *)0)->doc)])
    _XI_UCX_HAS([MPOOL_PARAMS], [memory pool parameters], [(void)sizeof(ucs_mpool_params_t)])
    _XI_UCX_HAS([PLUGIN_PATH], [a path for plugins], [(void)ucs_global_opts.plugin_path])
    _XI_UCX_HAS([NAME_PRIORITY], [priorities of devices' names], [ucs_topo_sys_device_set_name(0, "", 0)])
])

# _XI_UCX_HAS(NAME, WHAT, STATEMENT)
# Define XI_UCX_HAS_NAME as whether the statement compiles.
AC_DEFUN([_XI_UCX_HAS], [
    AC_MSG_CHECKING([whether UCX has $2])
    xi_save_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS -D_GNU_SOURCE $UCX_CPPFLAGS"
    AC_COMPILE_IFELSE(
        [AC_LANG_PROGRAM([[#include <config.h>
                           #include <uct/base/uct_iface.h>
                           #include <uct/base/uct_md.h>
                           #define SAME(value, type) _Static_assert( \
                               __builtin_types_compatible_p(__typeof__(value), type), "")
                           uct_md_ops_t md;
                           uct_component_t component;
                           uct_iface_internal_ops_t iface;
                           uct_iface_is_reachable_params_t reach;]],
                         [[$3;]])],
        [xi_has=1; AC_MSG_RESULT([yes])],
        [xi_has=0; AC_MSG_RESULT([no])])
    CPPFLAGS=$xi_save_CPPFLAGS
    AC_DEFINE_UNQUOTED([XI_UCX_HAS_$1], [$xi_has], [Whether UCX has $2])
])
