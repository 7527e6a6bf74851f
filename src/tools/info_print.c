/* SPDX-License-Identifier: BSD-3-Clause */

#include "xrcinline_config.h"

#include "info.h"
#include "json.h"

#include <stdio.h>

#define XI_INFO_MIB(bytes) ((double)(bytes) / (1 << 20))

static const char *const xi_info_status_names[] = { "ok", "warning", "error" };

static void xi_info_text_needs(const char *mode, xi_info_needs_t needs)
{
    printf("    %-3s  a rank: %zu send QPs, %zu connection requests, %.1f MiB "
           "locked; a node: %zu QPs, %.1f MiB\n",
           mode, needs.send_qps, needs.requests, XI_INFO_MIB(needs.bytes),
           needs.node_qps, XI_INFO_MIB(needs.node_bytes));
}

static void
xi_info_text_device(const xi_info_t *info, const xi_info_device_t *device)
{
    printf("\n%s\n  mode: %s, because %s\n", device->name, device->mode,
           device->reason);
    printf("  inline: asked for %zu bytes, granted %zu\n", device->inline_asked,
           device->inline_granted);
    printf("  most bytes: am_short %zu, am_bcopy %zu, am_zcopy %zu, put_short "
           "%zu, put_bcopy %zu\n",
           device->am_short, device->am_bcopy, device->am_zcopy,
           device->put_short, device->put_bcopy);
    printf("  a job of %zu nodes by %zu ranks:\n", info->nodes, info->ranks);

    if (xi_info_is_verbs(device)) {
        xi_info_text_needs("XRC", xi_info_needs(info, device, 1));
        xi_info_text_needs("RC", xi_info_needs(info, device, 0));
        printf("    Heavy traffic can add %.1f MiB of receive buffers to a "
               "rank.\n",
               XI_INFO_MIB(device->growth_bytes));
    } else {
        printf("    a rank: up to %.1f MiB shared; a node: %.1f MiB; no QPs\n",
               XI_INFO_MIB(device->base_bytes),
               XI_INFO_MIB(xi_info_needs(info, device, 0).node_bytes));
    }
}

void xi_info_print_text(const xi_info_t *info)
{
    const xi_info_check_t *check;
    unsigned               i;

    puts("xrcinline " XRCINLINE_VERSION
         ", built for UCX " XRCINLINE_UCX_VERSION);
    for (i = 0; i < info->num_devices; ++i) {
        xi_info_text_device(info, &info->devices[i]);
    }

    puts("\nchecks");
    for (check = info->checks; check < info->checks + info->num_checks;
         ++check) {
        printf("  %-7s  %s: %s\n", xi_info_status_names[check->status],
               check->name, check->finding);
        if (check->remedy != NULL) {
            printf("           remedy: %s\n", check->remedy);
        }
    }
}

static void xi_info_json_needs(const char *before, xi_info_needs_t needs)
{
    printf("%s{\"send_qps\": %zu, \"bytes\": %zu, \"node_qps\": %zu, "
           "\"node_bytes\": %zu, \"requests\": %zu}",
           before, needs.send_qps, needs.bytes, needs.node_qps,
           needs.node_bytes, needs.requests);
}

static void
xi_info_json_device(const xi_info_t *info, const xi_info_device_t *device)
{
    xi_json_string("\n    {\"name\": ", device->name);
    xi_json_string(", \"mode\": ", device->mode);
    xi_json_string(", \"reason\": ", device->reason);
    printf(",\n     \"inline_asked\": %zu, \"inline_granted\": %zu, "
           "\"growth_bytes\": %zu,\n",
           device->inline_asked, device->inline_granted, device->growth_bytes);
    printf("     \"thresholds\": {\"am_short\": %zu, \"am_bcopy\": %zu, "
           "\"am_zcopy\": %zu, \"put_short\": %zu, \"put_bcopy\": %zu},\n",
           device->am_short, device->am_bcopy, device->am_zcopy,
           device->put_short, device->put_bcopy);

    if (xi_info_is_verbs(device)) {
        xi_info_json_needs("     \"needs\": {\"xrc\": ",
                           xi_info_needs(info, device, 1));
        xi_info_json_needs(",\n               \"rc\": ",
                           xi_info_needs(info, device, 0));
    } else {
        xi_info_json_needs("     \"needs\": {\"shm\": ",
                           xi_info_needs(info, device, 0));
    }
    fputs("}}", stdout);
}

void xi_info_print_json(const xi_info_t *info)
{
    unsigned i;

    xi_json_string("{\n  \"version\": ", XRCINLINE_VERSION);
    xi_json_string(",\n  \"built_for_ucx\": ", XRCINLINE_UCX_VERSION);
    xi_json_string(",\n  \"ucx\": ", info->ucx_version);
    xi_json_string(",\n  \"within_node\": ",
                   info->within_node[0] ? info->within_node : NULL);
    xi_json_string(",\n  \"between_nodes\": ",
                   info->between_nodes[0] ? info->between_nodes : NULL);
    printf(",\n  \"nodes\": %zu,\n  \"ranks\": %zu,\n  \"devices\": [",
           info->nodes, info->ranks);
    for (i = 0; i < info->num_devices; ++i) {
        fputs((i > 0) ? "," : "", stdout);
        xi_info_json_device(info, &info->devices[i]);
    }

    fputs("\n  ],\n  \"checks\": [", stdout);
    for (i = 0; i < info->num_checks; ++i) {
        xi_json_string((i > 0) ? ",\n    {\"name\": " : "\n    {\"name\": ",
                       info->checks[i].name);
        xi_json_string(", \"status\": ",
                       xi_info_status_names[info->checks[i].status]);
        xi_json_string(", \"finding\": ", info->checks[i].finding);
        xi_json_string(", \"remedy\": ", info->checks[i].remedy);
        putchar('}');
    }
    puts("\n  ]\n}");
}
