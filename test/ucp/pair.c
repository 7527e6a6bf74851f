/* SPDX-License-Identifier: BSD-3-Clause */

#include "pair.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

ucp_context_h             context;
ucp_worker_h              worker;
int                       is_server;
int                       num_failures;
const ucp_request_param_t no_options;

static int  channel;
static char others_address[8192];

void must(ucs_status_t status)
{
    if (status != UCS_OK) {
        printf("the %s has failed: %s\n", is_server ? "server" : "client",
               ucs_status_string(status));
        exit(EXIT_FAILURE);
    }
}

static void must_hold(int condition)
{
    must(condition ? UCS_OK : UCS_ERR_IO_ERROR);
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

static void progress(void)
{
    if (ucp_worker_progress(worker) == 0) {
        usleep(100);
    }
}

void fork_client(void)
{
    int ends[2];

    setvbuf(stdout, NULL, _IOLBF, 0);
    must_hold(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    is_server = (fork() != 0);
    channel   = ends[is_server];
    close(ends[!is_server]);
    if (!is_server) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
}

void tell(const void *bytes, size_t size)
{
    must_hold(send(channel, bytes, size, MSG_NOSIGNAL) >= 0);
}

void hear(void *bytes, size_t size, int calls_progress)
{
    while (calls_progress &&
           (poll(&(struct pollfd){ channel, POLLIN, 0 }, 1, 0) == 0)) {
        progress();
    }
    must_hold(read(channel, bytes, size) > 0);
}

void meet(void)
{
    char byte = 0;

    tell(&byte, 1);
    hear(&byte, 1, 1);
}

void open_worker(uint64_t features)
{
    const ucp_params_t        params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
                                         .features   = features };
    const ucp_worker_params_t worker_params = { .field_mask = 0 };
    ucp_address_t            *address;
    size_t                    size;

    must(ucp_init(&params, NULL, &context));
    must(ucp_worker_create(context, &worker_params, &worker));
    must(ucp_worker_get_address(worker, &address, &size));
    tell(address, size);
    ucp_worker_release_address(worker, address);
    hear(others_address, sizeof(others_address), 0);
}

static void count_failure(void *arg, ucp_ep_h ep, ucs_status_t status)
{
    (void)arg;
    (void)ep;
    (void)status;
    ++num_failures;
}

ucp_ep_h connect_to_other(ucp_err_handling_mode_t mode)
{
    const ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      ((mode == UCP_ERR_HANDLING_MODE_PEER) ?
                               UCP_EP_PARAM_FIELD_ERR_HANDLER :
                               0),
        .address        = (const ucp_address_t *)others_address,
        .err_mode       = mode,
        .err_handler.cb = count_failure
    };
    ucp_ep_h ep;

    must(ucp_ep_create(worker, &params, &ep));
    return ep;
}

void progress_for(double seconds)
{
    double end = now() + seconds;

    while (now() < end) {
        progress();
    }
}

ucs_status_t finish(ucs_status_ptr_t request)
{
    double       end = now() + 5;
    ucs_status_t status;

    if (!UCS_PTR_IS_PTR(request)) {
        return UCS_PTR_STATUS(request);
    }

    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
        if (now() > end) {
            return UCS_ERR_TIMED_OUT;
        }
        progress();
    }
    ucp_request_free(request);
    return status;
}

void wait_for_client(void)
{
    int status;

    must_hold((wait(&status) > 0) && (status == 0));
}
