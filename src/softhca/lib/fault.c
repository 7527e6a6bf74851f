/* SPDX-License-Identifier: BSD-3-Clause */

#include "fault.h"

#include "settings.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define SH_FAULT_MAX_RULES 16
#define SH_FAULT_ANY       "any"

/* Each has a space on both sides. */
static const char sh_fault_calls[] =
        " " SH_FAULT_ANY
        " ibv_get_device_list ibv_open_device ibv_close_device ibv_query_device"
        " ibv_query_port ibv_query_gid ibv_query_gid_ex ibv_query_gid_table"
        " ibv_query_pkey ibv_alloc_pd ibv_dealloc_pd ibv_reg_mr ibv_dereg_mr"
        " ibv_create_comp_channel ibv_destroy_comp_channel ibv_create_cq"
        " ibv_destroy_cq ibv_req_notify_cq ibv_open_xrcd ibv_close_xrcd"
        " ibv_create_srq ibv_get_srq_num ibv_modify_srq ibv_query_srq"
        " ibv_destroy_srq ibv_create_qp ibv_open_qp ibv_modify_qp ibv_query_qp"
        " ibv_destroy_qp ibv_create_ah ibv_destroy_ah rdma_get_devices"
        " rdma_getaddrinfo"
        " rdma_create_event_channel rdma_create_id rdma_destroy_id"
        " rdma_migrate_id rdma_set_option rdma_bind_addr rdma_listen"
        " rdma_resolve_addr rdma_resolve_route rdma_create_qp rdma_create_srq"
        " rdma_init_qp_attr rdma_connect rdma_accept rdma_establish rdma_reject"
        " rdma_disconnect rdma_create_ep rdma_get_request ";

static struct {
    char          call[32];
    unsigned long nth;
    atomic_ulong  uses;
} sh_fault_rules[SH_FAULT_MAX_RULES];

static int sh_fault_num_rules;

static int sh_fault_add_rule(char *text)
{
    const char *call = strsep(&text, ":");
    char        padded[sizeof(sh_fault_rules->call)];

    if ((sh_fault_num_rules == SH_FAULT_MAX_RULES) || (text == NULL) ||
        !sh_parse_number(text, ULONG_MAX,
                         &sh_fault_rules[sh_fault_num_rules].nth) ||
        (sh_fault_rules[sh_fault_num_rules].nth == 0) || strchr(call, ' ') ||
        (snprintf(padded, sizeof(padded), " %s ", call) >=
         (int)sizeof(padded)) ||
        (strstr(sh_fault_calls, padded) == NULL)) {
        return 0;
    }

    snprintf(sh_fault_rules[sh_fault_num_rules++].call, sizeof(padded), "%s",
             call);
    return 1;
}

int sh_fault_configure(const char *text)
{
    char *copy  = (text != NULL) ? strdup(text) : NULL;
    char *rest  = copy;
    int   valid = (text == NULL) || (copy != NULL);

    while (valid && (rest != NULL)) {
        valid = sh_fault_add_rule(strsep(&rest, ","));
    }
    free(copy);

    if (!valid) {
        sh_say(SH_ENV_FAIL "=%s is not allowed: give up to %d of CALL:N, with "
                           "commas between, N from 1, and CALL one of these:",
               text, SH_FAULT_MAX_RULES);
        fprintf(stderr, "%s\n", sh_fault_calls);
    }
    return valid;
}

int sh_fault(const char *call)
{
    int fails = 0;
    int i;

    if (sh_settings() == NULL) {
        return 1;
    }

    for (i = 0; i < sh_fault_num_rules; ++i) {
        if (!strcmp(sh_fault_rules[i].call, call) ||
            !strcmp(sh_fault_rules[i].call, SH_FAULT_ANY)) {
            fails |= (++sh_fault_rules[i].uses == sh_fault_rules[i].nth);
        }
    }

    if (fails) {
        sh_say("failing %s, as " SH_ENV_FAIL " asks", call);
        errno = ENOMEM;
    }
    return fails;
}
