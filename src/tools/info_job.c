/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A trial of what a rank does: open a UCP worker, and connect it to others that
 * stand for a rank on this node and for one on another. It runs in a child,
 * which leaves without closing them, so that a crash or a hang is a finding
 * too.
 */

#include "info.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define XI_INFO_JOB_SECONDS 60

static const char xi_info_selection_remedy[] =
        "start the job through xrcinline-run; unset UCX_TLS, or add xrcinline "
        "to it; unset UCX_SHM_DEVICES, or set it to memory";

static const char xi_info_failure_remedy[] =
        "correct what the lines above name; UCX_TLS, if set, must have "
        "xrcinline, and UCX_SHM_DEVICES must have memory";

/* With "networks", it has those devices alone. Returns NULL if UCX refuses. */
static ucp_worker_h
xi_info_open_worker(const char *networks, ucp_context_h *context_p)
{
    const ucp_params_t        params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
                                         .features   = UCP_FEATURE_TAG };
    const ucp_worker_params_t worker_params = { .field_mask = 0 };
    ucp_config_t             *config;
    ucp_worker_h              worker;
    ucs_status_t              status;

    /* Open MPI gives this prefix. */
    if (ucp_config_read("MPI", NULL, &config) != UCS_OK) {
        return NULL;
    }

    if (networks != NULL) {
        ucp_config_modify(config, "NET_DEVICES", networks);
        ucp_config_modify(config, "SHM_DEVICES", "");
        ucp_config_modify(config, "SELF_DEVICES", "");
    }
    status = ucp_init(&params, config, context_p);
    ucp_config_release(config);
    return ((status == UCS_OK) && (ucp_worker_create(*context_p, &worker_params,
                                                     &worker) == UCS_OK)) ?
                   worker :
                   NULL;
}

/* Add to a list with commas between, unless it has the name. */
static void xi_info_add_name(char *list, const char *name)
{
    size_t      length = strlen(name), used = strlen(list);
    const char *found;

    for (found = list; (found = strstr(found, name)) != NULL; ++found) {
        if (((found == list) || (found[-1] == ',')) &&
            ((found[length] == ',') || (found[length] == '\0'))) {
            return;
        }
    }
    if (used + length + 1 < XI_INFO_MAX_TEXT) {
        snprintf(list + used, XI_INFO_MAX_TEXT - used, "%s%s",
                 (used > 0) ? "," : "", name);
    }
}

/* UCP tells its devices and lanes only by printing them. */
static void xi_info_list_networks(ucp_context_h context, char *networks)
{
    char  *text = NULL, *rest, *line, device[64];
    size_t size;
    FILE  *stream = open_memstream(&text, &size);

    ucp_context_print_info(context, stream);
    fclose(stream);
    for (rest = text; (line = strsep(&rest, "\n")) != NULL;) {
        if ((sscanf(line, "# resource %*[^/]/%63s", device) == 1) &&
            (strcmp(device, "lo") != 0)) {
            xi_info_add_name(networks, device);
        }
    }
    free(text);
}

/* Find the transport/device that would carry messages to a peer. */
static void
xi_info_find_lane(ucp_worker_h worker, ucp_worker_h peer, char *lane)
{
    ucp_ep_params_t params = { .field_mask =
                                       UCP_EP_PARAM_FIELD_REMOTE_ADDRESS };
    char           *text   = NULL, *rest, *line, *path;
    ucp_address_t  *address;
    FILE           *stream;
    size_t          size;
    ucp_ep_h        ep;

    if ((peer == NULL) ||
        (ucp_worker_get_address(peer, &address, &size) != UCS_OK)) {
        return;
    }

    params.address = address;
    if (ucp_ep_create(worker, &params, &ep) != UCS_OK) {
        return;
    }

    stream = open_memstream(&text, &size);
    ucp_ep_print_info(ep, stream);
    fclose(stream);
    for (rest = text; (line = strsep(&rest, "\n")) != NULL;) {
        if ((fnmatch("* am?( *)", line, FNM_EXTMATCH) == 0) &&
            (sscanf(line, "# lane[%*[0-9]]: %*[0-9]:%127s", lane) == 1) &&
            ((path = strrchr(lane, '.')) != NULL)) {
            *path = '\0';
        }
    }
    free(text);
}

static void xi_info_try_within_node(xi_info_t *info)
{
    ucp_context_h context, other;
    ucp_worker_h  worker;

    xi_info_listen(info, XI_INFO_ERROR);
    worker = xi_info_open_worker(NULL, &context);
    if (worker != NULL) {
        xi_info_find_lane(worker, xi_info_open_worker(NULL, &other),
                          info->within_node);
    }
}

static void xi_info_try_between_nodes(xi_info_t *info)
{
    char          networks[XI_INFO_MAX_TEXT] = "";
    ucp_context_h context, other;
    ucp_worker_h  worker;

    /* UCX would complain of the devices that we take away. */
    xi_info_listen(info, XI_INFO_OK);
    worker = xi_info_open_worker(NULL, &context);
    if (worker == NULL) {
        return;
    }

    xi_info_list_networks(context, networks);
    if (networks[0] != '\0') {
        xi_info_find_lane(worker, xi_info_open_worker(networks, &other),
                          info->between_nodes);
    }
}

static int xi_info_is_ours(const char *lane)
{
    return strncmp(lane, "xrcinline/", strlen("xrcinline/")) == 0;
}

static void xi_info_judge_job(xi_info_t *info)
{
    const char *within = info->within_node, *between = info->between_nodes;

    if (within[0] == '\0') {
        xi_info_note(info, "within", XI_INFO_ERROR, xi_info_failure_remedy,
                     "a job would fail: nothing carries traffic within a node");
    } else {
        xi_info_note(info, "within",
                     xi_info_is_ours(within) ? XI_INFO_OK : XI_INFO_ERROR,
                     xi_info_selection_remedy,
                     "%s carries traffic within a node%s", within,
                     xi_info_is_ours(within) ? "" : ", and not xrcinline");
    }

    if (between[0] != '\0') {
        xi_info_note(info, "between", XI_INFO_OK, NULL,
                     "%s carries traffic between nodes", between);
    } else if (within[0] != '\0') {
        xi_info_note(info, "between",
                     info->needs_network ? XI_INFO_ERROR : XI_INFO_WARNING,
                     "unset UCX_TLS and UCX_NET_DEVICES, or have them name a "
                     "network, such as tcp and eth0",
                     "nothing carries traffic between nodes, so a job on "
                     "several would fail");
    }
    info->uses_verbs = xi_info_is_ours(between);
}

/* Each has a process of its own, since the usual limit on locked memory is too
 * low for more than two workers. Returns whether it came to its end. */
static int xi_info_run_trial(xi_info_t *info, void (*trial)(xi_info_t *))
{
    pid_t pid = fork();
    int   status;

    if (pid == 0) {
        alarm(XI_INFO_JOB_SECONDS);
        trial(info);
        _exit(EXIT_SUCCESS);
    }

    if ((pid < 0) || (waitpid(pid, &status, 0) < 0)) {
        xi_info_note(info, "job", XI_INFO_ERROR, "raise 'ulimit -u'",
                     "cannot start a trial: %s", strerror(errno));
        return 0;
    }

    if (WIFSIGNALED(status)) {
        xi_info_note(info, "job", XI_INFO_ERROR,
                     "run 'ucx_info -w -u t' with UCX_LOG_LEVEL=debug, with "
                     "xrcinline-run and without",
                     "opening a UCP worker %s",
                     (WTERMSIG(status) == SIGALRM) ? "hangs" : "crashes");
    }
    return !WIFSIGNALED(status);
}

void xi_info_check_job(xi_info_t *info)
{
    if (xi_info_run_trial(info, xi_info_try_within_node)) {
        xi_info_run_trial(info, xi_info_try_between_nodes);
    }
    xi_info_judge_job(info);
}
