/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Usage: instructions DOMAIN PORT COUNT
 * Sends 8-byte active messages between two interfaces, one at a time, for
 * callgrind to count what the three counted_*() functions cost.
 */

#include <uct/api/uct.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WARM_UP 1000
#define COUNTED __attribute__((noinline))

/* Long enough for a message to be there at the first look */
#define FLIGHT_USEC 500

static long received;

static void must(ucs_status_t status)
{
    if (status != UCS_OK) {
        fprintf(stderr, "instructions: %s\n", ucs_status_string(status));
        exit(EXIT_FAILURE);
    }
}

static ucs_status_t on_message(void *arg UCS_V_UNUSED, void *data UCS_V_UNUSED,
                               size_t   length UCS_V_UNUSED,
                               unsigned flags UCS_V_UNUSED)
{
    ++received;
    return UCS_OK;
}

static uct_md_h open_md(const char *name)
{
    uct_component_attr_t attr = { .field_mask = UCT_COMPONENT_ATTR_FIELD_NAME };
    uct_component_h     *components;
    uct_md_config_t     *config;
    uct_md_h             md = NULL;
    unsigned             count, i;

    must(uct_query_components(&components, &count));
    for (i = 0; i < count; ++i) {
        must(uct_component_query(components[i], &attr));
        if (strcmp(attr.name, "xrcinline") == 0) {
            must(uct_md_config_read(components[i], NULL, NULL, &config));
            must(uct_md_open(components[i], name, config, &md));
            uct_config_release(config);
        }
    }

    uct_release_component_list(components);
    must((md != NULL) ? UCS_OK : UCS_ERR_NO_DEVICE);
    return md;
}

static uct_iface_h
open_iface(uct_md_h md, uct_worker_h worker, const char *port)
{
    uct_iface_params_t  params = { .field_mask =
                                           UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                                           UCT_IFACE_PARAM_FIELD_DEVICE,
                                   .open_mode   = UCT_IFACE_OPEN_MODE_DEVICE,
                                   .mode.device = { "xrcinline", port } };
    uct_iface_config_t *config;
    uct_iface_h         iface;

    must(uct_md_iface_config_read(md, "xrcinline", NULL, NULL, &config));
    must(uct_iface_open(md, worker, &params, config, &iface));
    must(uct_iface_set_am_handler(iface, 0, on_message, NULL, 0));
    uct_config_release(config);
    return iface;
}

static uct_ep_h open_ep(uct_iface_h from, uct_iface_h to)
{
    char            device_addr[64], iface_addr[64];
    uct_ep_params_t params = { .field_mask = UCT_EP_PARAM_FIELD_IFACE |
                                             UCT_EP_PARAM_FIELD_DEV_ADDR |
                                             UCT_EP_PARAM_FIELD_IFACE_ADDR,
                               .iface      = from,
                               .dev_addr   = (void *)device_addr,
                               .iface_addr = (void *)iface_addr };
    uct_ep_h        ep;

    must(uct_iface_get_device_address(to, (void *)device_addr));
    must(uct_iface_get_address(to, (void *)iface_addr));
    must(uct_ep_create(&params, &ep));
    return ep;
}

/* A tail call would hide its callee from callgrind, so each looks at its
 * result. */
static COUNTED int counted_send(uct_ep_h ep)
{
    return uct_ep_am_short(ep, 0, 0, NULL, 0) == UCS_OK;
}

static COUNTED int counted_sender_progress(uct_iface_h iface)
{
    return uct_iface_progress(iface) > 1;
}

static COUNTED int counted_receive(uct_iface_h iface)
{
    return uct_iface_progress(iface) > 0;
}

int main(int argc, char **argv)
{
    uct_iface_h          sender, receiver;
    ucs_async_context_t *async;
    uct_worker_h         worker;
    long                 sent, count;
    uct_md_h             md;
    uct_ep_h             ep;

    must((argc == 4) ? UCS_OK : UCS_ERR_INVALID_PARAM);
    must(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async));
    must(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker));
    md       = open_md(argv[1]);
    sender   = open_iface(md, worker, argv[2]);
    receiver = open_iface(md, worker, argv[2]);
    ep       = open_ep(sender, receiver);
    count    = strtol(argv[3], NULL, 10);

    for (sent = 0; received < WARM_UP; usleep(FLIGHT_USEC)) {
        sent += (sent < WARM_UP) &&
                (uct_ep_am_short(ep, 0, 0, NULL, 0) == UCS_OK);
        uct_iface_progress(sender);
        uct_iface_progress(receiver);
    }

    /* A call that has to be repeated counts against us. */
    while (received < WARM_UP + count) {
        sent += (sent < WARM_UP + count) && counted_send(ep);
        usleep(FLIGHT_USEC);
        counted_sender_progress(sender);
        counted_receive(receiver);
    }

    uct_ep_destroy(ep);
    uct_iface_close(sender);
    uct_iface_close(receiver);
    uct_md_close(md);
    uct_worker_destroy(worker);
    ucs_async_context_destroy(async);
    return EXIT_SUCCESS;
}
