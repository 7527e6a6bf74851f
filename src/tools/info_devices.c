/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Opening each device as a job would. It uses only what every release of UCX
 * has in common, so that it still runs with the wrong one.
 */

#include "config.h"

#include "info.h"
#include "installed.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/vfs/base/vfs_obj.h>
#include <uct/api/uct.h>

#define XI_INFO_NAME "xrcinline"

static void xi_info_read(uct_worker_h worker, uct_iface_h iface,
                         const char *name, char *text, size_t size)
{
    ucs_string_buffer_t content;
    char                path[128];
    const char         *value;

    snprintf(path, sizeof(path), "/uct/worker/%p/iface/%p/" XI_INFO_NAME "/%s",
             worker, iface, name);
    ucs_string_buffer_init(&content);
    ucs_vfs_path_read_file(path, &content);
    value = ucs_string_buffer_cstr(&content);
    snprintf(text, size, "%.*s", (int)strcspn(value, "\n"), value);
    ucs_string_buffer_cleanup(&content);
}

static size_t
xi_info_read_size(uct_worker_h worker, uct_iface_h iface, const char *name)
{
    char text[32];

    xi_info_read(worker, iface, name, text, sizeof(text));
    return strtoul(text, NULL, 10);
}

static void xi_info_describe(xi_info_device_t *device, uct_worker_h worker,
                             uct_iface_h iface)
{
    uct_iface_attr_t    attr = { 0 };
    ucs_vfs_path_info_t ignored;
    char                path[128];

    /* Looking at the folder has UCX fill it. */
    snprintf(path, sizeof(path), "/uct/worker/%p/iface/%p", worker, iface);
    ucs_vfs_path_get_info(path, &ignored);

    xi_info_read(worker, iface, "device", device->name, sizeof(device->name));
    xi_info_read(worker, iface, "mode", device->mode, sizeof(device->mode));
    xi_info_read(worker, iface, "mode_reason", device->reason,
                 sizeof(device->reason));
    device->inline_asked   = xi_info_read_size(worker, iface, "inline_asked");
    device->inline_granted = xi_info_read_size(worker, iface, "max_inline");
    device->base_bytes     = xi_info_read_size(worker, iface, "base_bytes");
    device->growth_bytes   = xi_info_read_size(worker, iface, "growth_bytes");
    device->qp_bytes       = xi_info_read_size(worker, iface, "qp_bytes");
    device->peer_bytes     = xi_info_read_size(worker, iface, "peer_bytes");

    uct_iface_query(iface, &attr);
    device->am_short  = attr.cap.am.max_short;
    device->am_bcopy  = attr.cap.am.max_bcopy;
    device->am_zcopy  = attr.cap.am.max_zcopy;
    device->put_short = attr.cap.put.max_short;
    device->put_bcopy = attr.cap.put.max_bcopy;
}

/* Here and below, whatever fails has logged why. */
static void xi_info_open_device(xi_info_t *info, uct_md_h md,
                                uct_worker_h worker, const char *name)
{
    uct_iface_params_t  params = { .field_mask =
                                           UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                                           UCT_IFACE_PARAM_FIELD_DEVICE,
                                   .open_mode   = UCT_IFACE_OPEN_MODE_DEVICE,
                                   .mode.device = { XI_INFO_NAME, name } };
    uct_iface_config_t *config;
    uct_iface_h         iface;

    if ((info->num_devices == XI_INFO_MAX_DEVICES) ||
        (uct_md_iface_config_read(md, XI_INFO_NAME, NULL, NULL, &config) !=
         UCS_OK)) {
        return;
    }

    if (uct_iface_open(md, worker, &params, config, &iface) == UCS_OK) {
        xi_info_describe(&info->devices[info->num_devices++], worker, iface);
        uct_iface_close(iface);
    }
    uct_config_release(config);
}

static void xi_info_open_md(xi_info_t *info, uct_component_h component,
                            uct_worker_h worker, const char *name)
{
    uct_tl_resource_desc_t *resources;
    uct_md_config_t        *config;
    unsigned                count, i;
    uct_md_h                md;

    if (uct_md_config_read(component, NULL, NULL, &config) != UCS_OK) {
        return;
    }

    if (uct_md_open(component, name, config, &md) == UCS_OK) {
        if (uct_md_query_tl_resources(md, &resources, &count) == UCS_OK) {
            for (i = 0; i < count; ++i) {
                xi_info_open_device(info, md, worker, resources[i].dev_name);
            }
            uct_release_tl_resource_list(resources);
        }
        uct_md_close(md);
    }
    uct_config_release(config);
}

static void xi_info_open_component(xi_info_t *info, uct_component_h component)
{
    /* The most that the transport lists */
    static uct_md_resource_desc_t mds[256];
    uct_component_attr_t          attr = {
                 .field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT |
                               UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES,
                 .md_resources = mds
    };
    ucs_async_context_t *async;
    uct_worker_h         worker;
    unsigned             i;

    if ((uct_component_query(component, &attr) != UCS_OK) ||
        (ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async) !=
         UCS_OK)) {
        return;
    }

    if (uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker) == UCS_OK) {
        for (i = 0; i < attr.md_resource_count; ++i) {
            /* A device that the job does not use cannot fail it. */
            xi_info_listen(info, (info->uses_verbs ||
                                  !strcmp(mds[i].md_name, XI_INFO_NAME)) ?
                                         XI_INFO_ERROR :
                                         XI_INFO_WARNING);
            xi_info_open_md(info, component, worker, mds[i].md_name);
        }
        uct_worker_destroy(worker);
    }
    ucs_async_context_destroy(async);
}

static uct_component_h xi_info_find_component(void)
{
    uct_component_attr_t attr = { .field_mask = UCT_COMPONENT_ATTR_FIELD_NAME };
    uct_component_h     *components, found = NULL;
    unsigned             count, i;

    if (uct_query_components(&components, &count) != UCS_OK) {
        return NULL;
    }

    for (i = 0; i < count; ++i) {
        if ((uct_component_query(components[i], &attr) == UCS_OK) &&
            (strcmp(attr.name, XI_INFO_NAME) == 0)) {
            found = components[i];
        }
    }
    uct_release_component_list(components);
    return found;
}

/* Returns whether it has tried. */
static int xi_info_load_transport(void)
{
    char *path   = xi_installed_library(XI_LOADER);
    void *loader = (path != NULL) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*load)(void) =
            (loader != NULL) ? dlsym(loader, "ucs_module_global_init") : NULL;

    free(path);
    return (load != NULL) && (load() == 0);
}

void xi_info_find_devices(xi_info_t *info)
{
    uct_component_h component;

    /* That line is for jobs. The trial of one has checked the setting. */
    setenv("UCX_XRCINLINE_REPORT", "n", 1);
    xi_info_listen(info, XI_INFO_ERROR);
    component = xi_info_find_component();
    xi_info_note(info, "loading",
                 (component != NULL) ? XI_INFO_OK : XI_INFO_ERROR,
                 "start jobs through xrcinline-run, or set what its "
                 "--print-env shows",
                 "programs that are started like this one %s xrcinline",
                 (component != NULL) ? "load" : "do not load");
    if ((component == NULL) && xi_info_load_transport()) {
        component = xi_info_find_component();
    }

    if (component != NULL) {
        xi_info_open_component(info, component);
    } else {
        xi_info_note(info, "open", XI_INFO_ERROR,
                     "see what it has printed, or reinstall it",
                     "the transport does not load");
    }
}

int xi_info_is_verbs(const xi_info_device_t *device)
{
    return strcmp(device->mode, "shm") != 0;
}

/* Every rank talks to every other, and uses memory within its node. Each send
 * QP has a receive QP at its other end, and takes one connection request. */
xi_info_needs_t
xi_info_needs(const xi_info_t *info, const xi_info_device_t *device, int is_xrc)
{
    xi_info_needs_t needs = { 0 };
    size_t          peers = (info->nodes - 1) * info->ranks;

    if (xi_info_is_verbs(device)) {
        needs.send_qps = is_xrc ? (info->nodes - 1) : peers;
        needs.requests = needs.send_qps;
    }
    needs.bytes = device->base_bytes + (needs.send_qps * device->qp_bytes) +
                  (peers * device->peer_bytes);
    needs.node_qps   = 2 * needs.send_qps * info->ranks;
    needs.node_bytes = needs.bytes * info->ranks;
    return needs;
}
