/* SPDX-License-Identifier: BSD-3-Clause */

/* An interface's counters and sizes, as files in UCX's virtual file system. */

#include "config.h"

#include "iface.h"

#include <ucs/vfs/base/vfs_cb.h>
#include <ucs/vfs/base/vfs_obj.h>

void uct_xrcinline_iface_vfs_refresh(uct_iface_h tl_iface)
{
    uct_xrcinline_iface_t *iface =
            ucs_derived_of(tl_iface, uct_xrcinline_iface_t);
    uct_xrcinline_counters_t *counters = &iface->counters;
    const struct {
        const char *name;
        const void *value;
        uint64_t    type;
    } files[] = {
        { "device", iface->device.device, UCS_VFS_TYPE_STRING },
        { "mode", iface->device.mode, UCS_VFS_TYPE_STRING },
        { "mode_reason", iface->vfs_info.mode_reason, UCS_VFS_TYPE_STRING },
        { "inline_asked", &iface->vfs_info.inline_asked, UCS_VFS_TYPE_SIZET },
        { "max_inline", &iface->caps.max_inline, UCS_VFS_TYPE_SIZET },
        { "base_bytes", &iface->vfs_info.base_bytes, UCS_VFS_TYPE_SIZET },
        { "growth_bytes", &iface->vfs_info.growth_bytes, UCS_VFS_TYPE_SIZET },
        { "qp_bytes", &iface->vfs_info.qp_bytes, UCS_VFS_TYPE_SIZET },
        { "peer_bytes", &iface->vfs_info.peer_bytes, UCS_VFS_TYPE_SIZET },
        { "inline", &counters->inlined.ops, UCS_VFS_TYPE_ULONG },
        { "bounce", &counters->bounced.ops, UCS_VFS_TYPE_ULONG },
        { "zcopy", &counters->zcopy_ops, UCS_VFS_TYPE_ULONG },
        { "endpoints", &counters->endpoints.peak, UCS_VFS_TYPE_U32 },
        { "send_qps", &counters->send_qps.peak, UCS_VFS_TYPE_U32 },
        { "srqs", &counters->srqs.peak, UCS_VFS_TYPE_U32 },
        { "mapped", &counters->mapped_bytes, UCS_VFS_TYPE_ULONG },
        { "inline_bytes", &counters->inlined.bytes, UCS_VFS_TYPE_ULONG },
        { "bounce_bytes", &counters->bounced.bytes, UCS_VFS_TYPE_ULONG },
        { "kernel_bytes", &counters->kernel_bytes, UCS_VFS_TYPE_ULONG },
        { "served_bytes", &counters->served_bytes, UCS_VFS_TYPE_ULONG },
        { "adapter_bytes", &counters->adapter_bytes, UCS_VFS_TYPE_ULONG },
        { "refused", &counters->refused, UCS_VFS_TYPE_ULONG },
        { "fallbacks", &counters->fallbacks, UCS_VFS_TYPE_ULONG },
    };
    size_t i;

    for (i = 0; i < ucs_static_array_size(files); ++i) {
        ucs_vfs_obj_add_ro_file(iface, ucs_vfs_show_primitive,
                                (void *)files[i].value, files[i].type,
                                UCT_XRCINLINE_NAME "/%s", files[i].name);
    }
}
