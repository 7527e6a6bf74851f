/* SPDX-License-Identifier: BSD-3-Clause */

/* What the device says about itself. A port has one GID and one partition. */

#include "attr.h"
#include "verbs.h"

#include <net/if.h>
#include <string.h>

#define SH_PKEY          0xffff
#define SH_SYSFS_ROCE_V2 1

/* ibv_devinfo imports this, which has no public prototype. */
int ibv_query_gid_type(struct ibv_context *context, uint8_t port,
                       unsigned index, unsigned *type);

static int sh_has_entry(unsigned port, unsigned index)
{
    return (port >= 1) && (port <= sh_profile()->num_ports) && (index == 0);
}

__be64 ibv_get_device_guid(struct ibv_device *device SH_UNUSED)
{
    return (sh_settings() != NULL) ? SH_GUID : 0;
}

int ibv_get_device_index(struct ibv_device *device SH_UNUSED)
{
    return -1; /* as when the kernel has none */
}

int ibv_query_device(struct ibv_context     *context SH_UNUSED,
                     struct ibv_device_attr *attr)
{
    unsigned flags = sh_profile()->flags;

    if (sh_fault("ibv_query_device")) {
        return errno;
    }

    *attr = (struct ibv_device_attr){
        SH_DEVICE_ATTR, .fw_ver = "1.0", .max_cqe = SH_MAX_CQE,
        .device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD |
                            IBV_DEVICE_RC_RNR_NAK_GEN |
                            ((flags & SH_HAS_XRC) ? IBV_DEVICE_XRC : 0),
        .atomic_cap =
                (flags & SH_HAS_ATOMICS) ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE
    };

    if (flags & SH_HAS_SRQ) {
        attr->max_srq     = SH_MAX_OBJECTS;
        attr->max_srq_wr  = SH_MAX_WR;
        attr->max_srq_sge = SH_MAX_SGE;
    }
    return 0;
}

int sh_query_port(struct ibv_context *context SH_UNUSED, uint8_t port,
                  struct ibv_port_attr *attr, size_t attr_size)
{
    const struct ibv_port_attr ours = { SH_PORT_ATTR };

    if (sh_fault("ibv_query_port")) {
        return errno;
    }
    if (!sh_has_entry(port, 0)) {
        return sh_return_errno(EINVAL);
    }

    memset(attr, 0, attr_size);
    memcpy(attr, &ours, (attr_size < sizeof(ours)) ? attr_size : sizeof(ours));
    return 0;
}

/* The old entry point, whose structure ends after the flags */
int(ibv_query_port)(struct ibv_context *context, uint8_t port_num,
                    struct _compat_ibv_port_attr *port_attr)
{
    return sh_query_port(context, port_num, (struct ibv_port_attr *)port_attr,
                         offsetof(struct ibv_port_attr, port_cap_flags2));
}

static struct ibv_gid_entry sh_gid_entry(unsigned port)
{
    return (struct ibv_gid_entry){ .gid = sh_settings_gid(
                                           sh_ip(sh_settings()->node, port)),
                                   .port_num     = port,
                                   .gid_type     = IBV_GID_TYPE_ROCE_V2,
                                   .ndev_ifindex = if_nametoindex("lo") };
}

int ibv_query_gid(struct ibv_context *context SH_UNUSED, uint8_t port_num,
                  int index, union ibv_gid *gid)
{
    if (sh_fault("ibv_query_gid")) {
        return -1;
    }
    if (!sh_has_entry(port_num, index)) {
        return sh_return_minus_one(EINVAL);
    }

    *gid = sh_gid_entry(port_num).gid;
    return 0;
}

int ibv_query_gid_type(struct ibv_context *context SH_UNUSED, uint8_t port,
                       unsigned index, unsigned *type)
{
    *type = SH_SYSFS_ROCE_V2;
    return sh_return_minus_one(sh_has_entry(port, index) ? 0 : EINVAL);
}

int _ibv_query_gid_ex(struct ibv_context *context SH_UNUSED, uint32_t port_num,
                      uint32_t gid_index, struct ibv_gid_entry *entry,
                      uint32_t flags, size_t entry_size)
{
    if (sh_fault("ibv_query_gid_ex")) {
        return errno;
    }
    if (!sh_has_entry(port_num, gid_index) || (flags != 0) ||
        (entry_size < sizeof(*entry))) {
        return sh_return_errno(EINVAL);
    }

    *entry = sh_gid_entry(port_num);
    return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context   *context SH_UNUSED,
                             struct ibv_gid_entry *entries, size_t max_entries,
                             uint32_t flags, size_t entry_size)
{
    unsigned i;

    if (sh_fault("ibv_query_gid_table")) {
        return -errno;
    }
    if ((max_entries < sh_profile()->num_ports) || (flags != 0) ||
        (entry_size != sizeof(*entries))) {
        return -EINVAL;
    }

    for (i = 0; i < sh_profile()->num_ports; ++i) {
        entries[i] = sh_gid_entry(i + 1);
    }
    return i;
}

int ibv_query_pkey(struct ibv_context *context SH_UNUSED, uint8_t port_num,
                   int index, __be16 *pkey)
{
    if (sh_fault("ibv_query_pkey")) {
        return -1;
    }

    *pkey = SH_PKEY;
    return sh_return_minus_one(sh_has_entry(port_num, index) ? 0 : EINVAL);
}

int ibv_get_pkey_index(struct ibv_context *context SH_UNUSED, uint8_t port_num,
                       __be16 pkey)
{
    return sh_return_minus_one(
            (sh_has_entry(port_num, 0) && (pkey == SH_PKEY)) ? 0 : ENOENT);
}
