/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "open.h"

#include "mem.h"

#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/string.h>
#include <ucs/sys/sys.h>

/* Costs of a registration that misses the cache, on the scale of UCX's own */
#define UCT_XRCINLINE_VERBS_REG_OVERHEAD 16e-6
#define UCT_XRCINLINE_VERBS_REG_GROWTH   0.06e-9

/* The list reads like "0-3,8-11". A device without one is near every CPU. */
static void
uct_xrcinline_verbs_md_local_cpus(const uct_xrcinline_verbs_md_t *md,
                                  ucs_cpu_set_t                  *cpus)
{
    char          list[1024], *next = list;
    unsigned long first, last;

    if (ucs_read_file_str(list, sizeof(list), 1, "%s/device/local_cpulist",
                          md->device.context->device->ibdev_path) <= 1) {
        return;
    }

    UCS_CPU_ZERO(cpus);
    do {
        first = last = strtoul(next, &next, 10);
        if (*next == '-') {
            last = strtoul(next + 1, &next, 10);
        }
        for (; (first <= last) && (first < UCS_CPU_SETSIZE); ++first) {
            UCS_CPU_SET(first, cpus);
        }
    } while (*next++ == ',');
}

void uct_xrcinline_verbs_md_query(uct_md_h tl_md, uct_xrcinline_md_attr_t *attr)
{
    const uct_xrcinline_verbs_md_t *md = uct_xrcinline_verbs_md(tl_md);

    attr->flags = UCT_MD_FLAG_NEED_MEMH |
                  (uct_xrcinline_verbs_device_has_offsets(&md->device) ?
                           UCT_XRCINLINE_MD_FLAGS_REVOKE :
                           0);
    attr->max_reg       = md->device.attr.max_mr_size;
    attr->pins_pages    = 1;
    attr->may_be_cached = md->may_be_cached;
    attr->reg_cost =
            (md->rcache != NULL) ?
                    ucs_linear_func_make(md->rcache_overhead, 0) :
                    ucs_linear_func_make(UCT_XRCINLINE_VERBS_REG_OVERHEAD,
                                         UCT_XRCINLINE_VERBS_REG_GROWTH);
    uct_xrcinline_verbs_md_local_cpus(md, &attr->local_cpus);
}

void uct_xrcinline_verbs_md_close(uct_md_h tl_md)
{
    uct_xrcinline_verbs_md_t *md = uct_xrcinline_verbs_md(tl_md);

    uct_xrcinline_verbs_mem_cleanup(md);
    uct_xrcinline_verbs_domain_close(&md->domain, &md->device);
    uct_xrcinline_verbs_device_close(&md->device);
    ucs_free(md->domain_setting);
    ucs_free(md->ports);
    ucs_free(md);
}

static ucs_status_t
uct_xrcinline_verbs_md_init(uct_xrcinline_verbs_md_t        *md,
                            const uct_xrcinline_md_config_t *config)
{
    unsigned number;

    md->ports = ucs_calloc(md->device.attr.phys_port_cnt + 1,
                           sizeof(*md->ports), "xrcinline ports");
    md->domain_setting =
            ucs_strdup(config->verbs.xrc_domain, "xrcinline domain");
    if ((md->ports == NULL) || (md->domain_setting == NULL)) {
        return uct_xrcinline_verbs_device_failed(&md->device, "calloc", ENOMEM);
    }

    for (number = 1; number <= md->device.attr.phys_port_cnt; ++number) {
        md->num_ports += uct_xrcinline_verbs_port_init(
                &md->ports[md->num_ports], &md->device, number, config);
    }
    return uct_xrcinline_verbs_mem_init(md, config);
}

static ucs_status_t
uct_xrcinline_verbs_md_create(struct ibv_device               *ibv_device,
                              const uct_xrcinline_md_config_t *config,
                              uct_md_h                        *md_p)
{
    ucs_status_t              status;
    uct_xrcinline_verbs_md_t *md;

    status = uct_xrcinline_verbs_port_check_settings(config);
    if (status != UCS_OK) {
        return status;
    }

    md = ucs_malloc(sizeof(*md), "xrcinline md");
    if (md == NULL) {
        ucs_error("xrcinline: no memory for a memory domain");
        return UCS_ERR_NO_MEMORY;
    }

    *md = (uct_xrcinline_verbs_md_t){
        .may_be_cached = (config->verbs.use_rcache != UCS_NO),
        .lock          = PTHREAD_MUTEX_INITIALIZER,
        .domain.socket = -1
    };
    status = uct_xrcinline_verbs_device_open(&md->device, ibv_device);
    if (status != UCS_OK) {
        ucs_free(md);
        return status;
    }

    status = uct_xrcinline_verbs_md_init(md, config);
    if (status != UCS_OK) {
        uct_xrcinline_verbs_md_close(&md->super.super);
        return status;
    }

    *md_p = &md->super.super;
    return UCS_OK;
}

/* A domain has its device's name, if that fits. */
static void
uct_xrcinline_verbs_md_name(struct ibv_device **devices, int index, char *name)
{
    if (snprintf(name, UCT_MD_NAME_MAX, "%s",
                 ibv_get_device_name(devices[index])) >= UCT_MD_NAME_MAX) {
        ucs_snprintf_safe(name, UCT_MD_NAME_MAX, "verbs%d", index);
    }
}

/* A kernel without RDMA is no error, and has no devices. */
static struct ibv_device **uct_xrcinline_verbs_md_list_devices(int *count_p)
{
    struct ibv_device **devices = ibv_get_device_list(count_p);

    if (devices == NULL) {
        *count_p = 0;
        ucs_log(((errno == ENOMEM) || (errno == EMFILE)) ? UCS_LOG_LEVEL_ERROR :
                                                           UCS_LOG_LEVEL_DEBUG,
                "xrcinline: ibv_get_device_list failed: %m; check 'ulimit -n' "
                "and 'ibv_devinfo'");
    }
    return devices;
}

unsigned
uct_xrcinline_verbs_list_mds(uct_md_resource_desc_t *resources, unsigned max)
{
    struct ibv_device **devices;
    int                 count, index;

    devices = uct_xrcinline_verbs_md_list_devices(&count);
    for (index = 0; (index < count) && (index < (int)max); ++index) {
        uct_xrcinline_verbs_md_name(devices, index, resources[index].md_name);
    }

    if (devices != NULL) {
        ibv_free_device_list(devices);
    }
    return index;
}

ucs_status_t uct_xrcinline_verbs_md_open(const char            *md_name,
                                         const uct_md_config_t *config,
                                         uct_md_h              *md_p)
{
    ucs_status_t        status = UCS_ERR_NO_ELEM;
    char                name[UCT_MD_NAME_MAX];
    struct ibv_device **devices;
    int                 count, index;

    devices = uct_xrcinline_verbs_md_list_devices(&count);
    for (index = 0; (index < count) && (status == UCS_ERR_NO_ELEM); ++index) {
        uct_xrcinline_verbs_md_name(devices, index, name);
        if (strcmp(name, md_name) == 0) {
            status = uct_xrcinline_verbs_md_create(
                    devices[index],
                    ucs_derived_of(config, uct_xrcinline_md_config_t), md_p);
        }
    }

    if (devices != NULL) {
        ibv_free_device_list(devices);
    }
    return status;
}

/* In sysfs, a PCI device's folder is named after its place on the bus. */
static ucs_sys_device_t
uct_xrcinline_verbs_md_sys_device(const uct_xrcinline_verbs_md_t *md)
{
    char             link[PATH_MAX], target[PATH_MAX];
    ucs_sys_device_t sys_device;

    ucs_snprintf_safe(link, sizeof(link), "%s/device",
                      md->device.context->device->ibdev_path);
    if ((realpath(link, target) == NULL) ||
        (ucs_topo_find_device_by_bdf_name(basename(target), &sys_device) !=
         UCS_OK)) {
        return UCS_SYS_DEVICE_ID_UNKNOWN;
    }

    uct_xrcinline_compat_name_device(sys_device, md->device.name);
    return sys_device;
}

ucs_status_t
uct_xrcinline_verbs_query_devices(uct_md_h                   tl_md,
                                  uct_tl_device_resource_t **devices_p,
                                  unsigned                  *num_devices_p)
{
    const uct_xrcinline_verbs_md_t *md = uct_xrcinline_verbs_md(tl_md);
    uct_tl_device_resource_t       *devices;
    unsigned                        i;

    if (md->num_ports == 0) {
        return UCS_ERR_NO_DEVICE;
    }

    devices = ucs_calloc(md->num_ports, sizeof(*devices), "xrcinline devices");
    if (devices == NULL) {
        return uct_xrcinline_verbs_device_failed(&md->device, "calloc", ENOMEM);
    }

    for (i = 0; i < md->num_ports; ++i) {
        ucs_strncpy_zero(devices[i].name, md->ports[i].name,
                         sizeof(devices[i].name));
        devices[i].type       = UCT_DEVICE_TYPE_NET;
        devices[i].sys_device = uct_xrcinline_verbs_md_sys_device(md);
    }

    *devices_p     = devices;
    *num_devices_p = md->num_ports;
    return UCS_OK;
}
