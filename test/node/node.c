/* SPDX-License-Identifier: BSD-3-Clause */

#include "node.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void node_must(ucs_status_t status, const char *call)
{
    if (status != UCS_OK) {
        fprintf(stderr, "%s: %s\n", call, ucs_status_string(status));
        abort();
    }
}

static uct_component_h node_find_component(const char *name)
{
    uct_component_attr_t attr = { .field_mask = UCT_COMPONENT_ATTR_FIELD_NAME };
    uct_component_h     *components, found = NULL;
    unsigned             count, i;

    MUST(uct_query_components(&components, &count));
    for (i = 0; i < count; ++i) {
        MUST(uct_component_query(components[i], &attr));
        if (strcmp(attr.name, name) == 0) {
            found = components[i];
        }
    }

    uct_release_component_list(components);
    node_must((found != NULL) ? UCS_OK : UCS_ERR_NO_DEVICE, name);
    return found;
}

static void
node_open_md(node_t *node, const char *component, const char *device)
{
    char             name[UCT_MD_NAME_MAX] = "xrcinline";
    uct_md_config_t *config;

    if (strcmp(device, "memory") != 0) {
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(device, ":"), device);
    }

    node->component = node_find_component(component);
    MUST(uct_md_config_read(node->component, NULL, NULL, &config));
    MUST(uct_md_open(node->component, name, config, &node->md));
    uct_config_release(config);
}

void node_open(node_t *node, const char *device, uct_am_callback_t on_message,
               uct_error_handler_t on_failure)
{
    node_open_transport(node, "xrcinline", device, on_message, on_failure);
}

void node_open_transport(node_t *node, const char *transport,
                         const char *device, uct_am_callback_t on_message,
                         uct_error_handler_t on_failure)
{
    uct_iface_params_t  params = { .field_mask =
                                           UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                                           UCT_IFACE_PARAM_FIELD_DEVICE |
                                           UCT_IFACE_PARAM_FIELD_ERR_HANDLER,
                                   .open_mode   = UCT_IFACE_OPEN_MODE_DEVICE,
                                   .mode.device = { transport, device },
                                   .err_handler = on_failure };
    uct_iface_config_t *config;
    uint8_t             id;

    memset(node, 0, sizeof(*node));
    node_open_md(node, (strcmp(transport, "xrcinline") == 0) ? transport : "ib",
                 device);
    MUST(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK,
                                  &node->async));
    MUST(uct_worker_create(node->async, UCS_THREAD_MODE_SINGLE, &node->worker));
    MUST(uct_md_iface_config_read(node->md, transport, NULL, NULL, &config));
    MUST(uct_iface_open(node->md, node->worker, &params, config, &node->iface));
    uct_config_release(config);

    MUST(uct_iface_query(node->iface, &node->attr));
    MUST(uct_iface_get_device_address(
            node->iface, (uct_device_addr_t *)node->address.device));
    MUST(uct_iface_get_address(node->iface,
                               (uct_iface_addr_t *)node->address.iface));
    for (id = 0; id < UCT_AM_ID_MAX; ++id) {
        MUST(uct_iface_set_am_handler(node->iface, id, on_message, node, 0));
    }
    uct_iface_progress_enable(node->iface,
                              UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
}

void node_close(const node_t *node)
{
    uct_iface_close(node->iface);
    uct_worker_destroy(node->worker);
    ucs_async_context_destroy(node->async);
    uct_md_close(node->md);
}

ucs_status_t
node_connect(const node_t *node, const node_address_t *peer, uct_ep_h *ep_p)
{
    uct_ep_params_t params = {
        .field_mask = UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR |
                      UCT_EP_PARAM_FIELD_IFACE_ADDR,
        .iface      = node->iface,
        .dev_addr   = (const uct_device_addr_t *)peer->device,
        .iface_addr = (const uct_iface_addr_t *)peer->iface
    };

    return uct_ep_create(&params, ep_p);
}

double node_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + ((double)now.tv_nsec * 1e-9);
}
