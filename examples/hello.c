/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A UCP server and client that greet each other. Nothing in it names xrcinline:
 * xrcinline-run adds it.
 *
 *     cc hello.c -o hello -lucp -lucs
 *     export UCX_XRCINLINE_REPORT=y
 *     xrcinline-run ./hello server 127.0.0.1 13337 &
 *     xrcinline-run ./hello client 127.0.0.1 13337
 */

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

#define TAG 1

static ucp_worker_h worker;
static ucp_ep_h     ep;
static int          peer_is_gone;

static void check(ucs_status_t status, const char *what)
{
    if (status != UCS_OK) {
        fprintf(stderr, "hello: %s: %s\n", what, ucs_status_string(status));
        exit(EXIT_FAILURE);
    }
}

/* An operation is over at once, or returns a request to make progress on. */
static ucs_status_t wait_for(ucs_status_ptr_t request)
{
    ucs_status_t status;
    int          was_gone;

    if (!UCS_PTR_IS_PTR(request)) {
        return UCS_PTR_STATUS(request);
    }

    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
        /* The news comes over TCP, and may overtake the peer's last message. */
        was_gone = peer_is_gone;
        if ((ucp_worker_progress(worker) == 0) && was_gone) {
            ucp_request_cancel(worker, request);
        }
    }
    ucp_request_free(request);
    return status;
}

static void on_error(void *arg UCS_V_UNUSED, ucp_ep_h failed UCS_V_UNUSED,
                     ucs_status_t status UCS_V_UNUSED)
{
    peer_is_gone = 1;
}

/* In peer error mode, UCP tells us if the other side dies. */
static void create_ep(ucp_ep_params_t *params)
{
    params->field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER;
    params->err_mode       = UCP_ERR_HANDLING_MODE_PEER;
    params->err_handler.cb = on_error;
    check(ucp_ep_create(worker, params, &ep), "connecting");
}

static void on_client(ucp_conn_request_h request, void *arg UCS_V_UNUSED)
{
    create_ep(&(ucp_ep_params_t){ .field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST,
                                  .conn_request = request });
}

/* The two meet over TCP, and UCP then moves them to the best transport. */
static void meet(int is_server, const struct sockaddr_in *address)
{
    ucs_sock_addr_t       where  = { (const struct sockaddr *)address,
                                     sizeof(*address) };
    ucp_listener_params_t params = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR |
                      UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr        = where,
        .conn_handler.cb = on_client
    };
    ucp_listener_h listener;

    if (!is_server) {
        create_ep(
                &(ucp_ep_params_t){ .field_mask = UCP_EP_PARAM_FIELD_FLAGS |
                                                  UCP_EP_PARAM_FIELD_SOCK_ADDR,
                                    .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
                                    .sockaddr = where });
        return;
    }

    check(ucp_listener_create(worker, &params, &listener), "listening");
    while (ep == NULL) {
        ucp_worker_progress(worker);
    }
    ucp_listener_destroy(listener);
}

static void greet(const char *role)
{
    const ucp_request_param_t plain    = { 0 };
    char                      text[32] = "";

    check(wait_for(ucp_tag_send_nbx(ep, role, strlen(role), TAG, &plain)),
          "sending");
    check(wait_for(ucp_tag_recv_nbx(worker, text, sizeof(text) - 1, TAG,
                                    ~(ucp_tag_t)0, &plain)),
          "receiving");
    printf("hello from the %s\n", text);

    /* This fails harmlessly if the other side was the first to close. */
    wait_for(ucp_ep_close_nbx(ep, &plain));
}

int main(int argc, char **argv)
{
    const ucp_params_t        params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
                                         .features   = UCP_FEATURE_TAG };
    const ucp_worker_params_t worker_params = { 0 };
    struct sockaddr_in        address       = { .sin_family = AF_INET };
    ucp_context_h             context;

    if ((argc != 4) || (inet_pton(AF_INET, argv[2], &address.sin_addr) != 1)) {
        fputs("usage: hello server|client IPV4_ADDRESS PORT\n", stderr);
        return EXIT_FAILURE;
    }
    address.sin_port = htons(strtoul(argv[3], NULL, 10));

    /* The transports are chosen here. */
    check(ucp_init(&params, NULL, &context), "starting UCP");
    check(ucp_worker_create(context, &worker_params, &worker),
          "making a worker");
    meet(strcmp(argv[1], "server") == 0, &address);
    greet(argv[1]);
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    return EXIT_SUCCESS;
}
