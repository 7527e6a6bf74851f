/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Usage: services NAME
 * What happens to programs that call UCP, and could tell one transport from
 * another. The server prints what it has seen, for differential.test to
 * compare.
 */

#include "pair.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Longer than the transport takes to notice a death */
#define A_WHILE 0.7

#define EVERY_BIT (~(ucp_tag_t)0)

static char bytes[1 << 20];

static ucs_status_t send_bytes(ucp_ep_h ep, size_t size)
{
    return finish(ucp_tag_send_nbx(ep, bytes, size, 1, &no_options));
}

static ucs_status_t receive_bytes(void)
{
    return finish(ucp_tag_recv_nbx(worker, bytes, sizeof(bytes), 1, EVERY_BIT,
                                   &no_options));
}

/* Both sides return once they have passed bytes each way. */
static ucp_ep_h greet(uint64_t features, ucp_err_handling_mode_t mode)
{
    ucp_ep_h ep;

    open_worker(UCP_FEATURE_TAG | features);
    ep = connect_to_other(mode);
    must(send_bytes(ep, 8));
    must(receive_bytes());
    must(finish(ucp_ep_flush_nbx(ep, &no_options)));
    meet();
    return ep;
}

/* The client has gone by the time that the server answers, and then reads. */
static void last_words(int closes, int is_answered)
{
    const ucp_request_param_t whole = { .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = UCP_STREAM_RECV_FLAG_WAITALL };
    ucp_ep_h ep = greet(UCP_FEATURE_STREAM, UCP_ERR_HANDLING_MODE_NONE);
    size_t   size;

    if (!is_server) {
        must(finish(ucp_stream_send_nbx(ep, "farewell", 9, &no_options)));
        must(finish(ucp_ep_flush_nbx(ep, &no_options)));
        if (closes) {
            must(finish(ucp_ep_close_nbx(ep, &no_options)));
        }
        meet();
        if (closes) {
            ucp_worker_destroy(worker);
            ucp_cleanup(context);
        }
        return;
    }

    meet();
    wait_for_client();
    progress_for(A_WHILE);
    if (is_answered) {
        must(send_bytes(ep, 8));
        progress_for(A_WHILE);
    }
    must(finish(ucp_stream_recv_nbx(ep, bytes, 9, &size, &whole)));
    puts(bytes);
}

static void client_exits(void)
{
    last_words(0, 0);
}

static void client_closes(void)
{
    last_words(1, 1);
}

static void exchange_long_messages(void)
{
    ucp_ep_h ep = greet(0, UCP_ERR_HANDLING_MODE_PEER);

    if (is_server) {
        must(receive_bytes());
        printf("the client has sent '%c'\n", bytes[sizeof(bytes) - 1]);
    } else {
        memset(bytes, 'c', sizeof(bytes));
        must(send_bytes(ep, sizeof(bytes)));
    }
    meet();
}

/* Needs root. */
static void two_users(void)
{
    must((setuid(is_server ? 64001 : 64002) == 0) ? UCS_OK : UCS_ERR_REJECTED);
    prctl(PR_SET_DUMPABLE, 1);
    exchange_long_messages();
}

static void two_sizes(void)
{
    if (is_server) {
        setenv("UCX_XRCINLINE_SEG_SIZE", "4k", 1);
    }
    exchange_long_messages();
}

/* The server first hears of the client when that is dead. */
static void client_dies_connecting(void)
{
    open_worker(UCP_FEATURE_TAG);
    if (is_server) {
        wait_for_client();
        progress_for(A_WHILE);
        puts("the server lives");
    } else {
        ucp_tag_send_nbx(connect_to_other(UCP_ERR_HANDLING_MODE_PEER), bytes,
                         sizeof(bytes), 1, &no_options);
        progress_for(0.2);
    }
}

/* It sends more than the server's queue can take. */
static void client_dies_sending(void)
{
    ucp_ep_h            ep = greet(0, UCP_ERR_HANDLING_MODE_PEER);
    ucp_tag_recv_info_t info;
    ucp_tag_message_h   message;
    int                 i, num_stuck = 0;

    if (!is_server) {
        hear(&i, 1, 1);
        for (i = 0; i < 200; ++i) {
            ucp_tag_send_nbx(ep, bytes, 20000, 1, &no_options);
        }
        return;
    }

    tell("", 1);
    wait_for_client();
    for (i = 0; i < 200; ++i) {
        progress_for(A_WHILE / 200);
        message = ucp_tag_probe_nb(worker, 1, EVERY_BIT, 1, &info);
        num_stuck += (message != NULL) &&
                     (finish(ucp_tag_msg_recv_nbx(worker, bytes, sizeof(bytes),
                                                  message, &no_options)) ==
                      UCS_ERR_TIMED_OUT);
    }
    printf("%d receives are stuck\n", num_stuck);
}

/* The endpoint is made after UCP's first round of keepalive, so that the next
 * is 20 s away. */
static void send_to_dying_client(int is_connected)
{
    ucs_status_ptr_t request;
    ucp_ep_h         ep;

    greet(0, UCP_ERR_HANDLING_MODE_PEER);
    progress_for(0.1);
    if (!is_server) {
        tell("", 1);
        hear(bytes, 1, is_connected);
        return;
    }

    hear(bytes, 1, 1);
    ep      = connect_to_other(UCP_ERR_HANDLING_MODE_PEER);
    request = ucp_tag_send_nbx(ep, bytes, sizeof(bytes), 1, &no_options);
    progress_for(0.3);
    tell("", 1);
    printf("the send %s\n",
           (finish(request) == UCS_ERR_TIMED_OUT) ? "is stuck" : "ends");
}

static void client_dies_receiving(void)
{
    send_to_dying_client(1);
}

static void client_dies_silent(void)
{
    send_to_dying_client(0);
}

static void put_to_sleeper(void)
{
    char       key[1024];
    uint64_t   address, word = 42;
    ucp_rkey_h rkey;
    ucp_ep_h   ep = connect_to_other(UCP_ERR_HANDLING_MODE_NONE);

    hear(&address, sizeof(address), 1);
    hear(key, sizeof(key), 1);
    must(ucp_ep_rkey_unpack(ep, key, &rkey));
    progress_for(0.3);
    must(finish(
            ucp_put_nbx(ep, &word, sizeof(word), address, rkey, &no_options)));
    must(finish(ucp_ep_flush_nbx(ep, &no_options)));
}

/* It has no endpoint, and has never had a message. */
static void sleeper(void)
{
    static volatile uint64_t   word;
    uint64_t                   address = (uintptr_t)&word;
    const ucp_mem_map_params_t params  = {
         .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                       UCP_MEM_MAP_PARAM_FIELD_LENGTH,
         .address = (void *)&word,
         .length  = sizeof(word)
    };
    ucp_mem_h memory;
    size_t    size;
    void     *key;

    open_worker(UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP);
    if (!is_server) {
        put_to_sleeper();
        meet();
        return;
    }

    must(ucp_mem_map(context, &params, &memory));
    must(ucp_rkey_pack(context, memory, &key, &size));
    tell(&address, sizeof(address));
    tell(key, size);
    while (word == 0) {
        if ((ucp_worker_progress(worker) == 0) && (word == 0)) {
            must(ucp_worker_wait(worker));
        }
    }
    printf("woken by %d\n", (int)word);
    meet();
}

/* The client's process and its memory are still there. NIXL takes the flush's
 * word for it that a transfer has arrived. */
static void access_after_close(int is_allocated)
{
    const ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                      UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .address = is_allocated ? NULL : bytes,
        .length  = sizeof(bytes),
        .flags   = is_allocated ? UCP_MEM_MAP_ALLOCATE : 0
    };
    ucp_mem_attr_t region = { .field_mask = UCP_MEM_ATTR_FIELD_ADDRESS };
    ucp_ep_h       ep     = greet(UCP_FEATURE_RMA, UCP_ERR_HANDLING_MODE_PEER);
    ucs_status_t   status;
    ucp_rkey_h     rkey;
    ucp_mem_h      memory;
    size_t         size;
    void          *key;

    if (!is_server) {
        must(ucp_mem_map(context, &params, &memory));
        must(ucp_rkey_pack(context, memory, &key, &size));
        must(ucp_mem_query(memory, &region));
        ucp_worker_destroy(worker);
        tell(&region, sizeof(region));
        tell(key, size);
        hear(bytes, 1, 0);
        return;
    }

    hear(&region, sizeof(region), 0);
    hear(bytes, 1024, 0);
    must(ucp_ep_rkey_unpack(ep, bytes, &rkey));
    status = finish(ucp_put_nbx(ep, bytes, 256, (uintptr_t)region.address, rkey,
                                &no_options));
    status = (status == UCS_OK) ? finish(ucp_ep_flush_nbx(ep, &no_options)) :
                                  status;
    printf("the put %s\n", (status == UCS_OK)            ? "succeeds" :
                           (status == UCS_ERR_TIMED_OUT) ? "is stuck" :
                                                           "fails");
    tell("", 1);
}

static void put_after_close(void)
{
    access_after_close(0);
}

static void store_after_close(void)
{
    access_after_close(1);
}

static int is_in_handler, num_received, num_early;

static void on_data(void *request, ucs_status_t status,
                    size_t length UCS_V_UNUSED, void *arg UCS_V_UNUSED)
{
    must(status);
    num_early += is_in_handler;
    ++num_received;
    ucp_request_free(request);
}

static ucs_status_t
on_message(void *arg UCS_V_UNUSED, const void *header UCS_V_UNUSED,
           size_t header_length UCS_V_UNUSED, void *data, size_t length,
           const ucp_am_recv_param_t *info UCS_V_UNUSED)
{
    const ucp_request_param_t params = { .op_attr_mask =
                                                 UCP_OP_ATTR_FIELD_CALLBACK |
                                                 UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                                         .cb.recv_am = on_data };

    is_in_handler = 1;
    ucp_am_recv_data_nbx(worker, data, bytes, length, &params);
    is_in_handler = 0;
    return UCS_INPROGRESS;
}

/* UCXX hangs if a rendezvous ends within the handler that has begun it. The
 * client sends from memory that UCX allocates, and from its own. */
static void rendezvous_in_handler(void)
{
    const ucp_am_handler_param_t handler = {
        .field_mask =
                UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB,
        .cb = on_message
    };
    const ucp_mem_map_params_t allocation = {
        .field_mask =
                UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .length = sizeof(bytes),
        .flags  = UCP_MEM_MAP_ALLOCATE
    };
    const ucp_request_param_t rendezvous = { .op_attr_mask =
                                                     UCP_OP_ATTR_FIELD_FLAGS,
                                             .flags = UCP_AM_SEND_FLAG_RNDV };
    ucp_mem_attr_t allocated = { .field_mask = UCP_MEM_ATTR_FIELD_ADDRESS };
    ucp_ep_h       ep = greet(UCP_FEATURE_AM, UCP_ERR_HANDLING_MODE_PEER);
    ucp_mem_h      memory;
    int            i;

    must(ucp_worker_set_am_recv_handler(worker, &handler));
    must(ucp_mem_map(context, &allocation, &memory));
    must(ucp_mem_query(memory, &allocated));
    meet();
    for (i = 0; !is_server && (i < 24); ++i) {
        must(finish(ucp_am_send_nbx(ep, 0, NULL, 0,
                                    (i % 2) ? allocated.address : bytes,
                                    (size_t)512 << (i / 2), &rendezvous)));
    }
    while (is_server && (num_received < 24)) {
        ucp_worker_progress(worker);
    }
    meet();
    if (is_server) {
        printf("%d of %d have ended within the handler\n", num_early,
               num_received);
    }
}

/* The same for a receive whose message is already there */
static void late_rendezvous(void)
{
    ucp_ep_h         ep = greet(0, UCP_ERR_HANDLING_MODE_PEER);
    ucs_status_ptr_t request;

    if (is_server) {
        while (ucp_tag_probe_nb(worker, 1, EVERY_BIT, 0,
                                &(ucp_tag_recv_info_t){ 0 }) == NULL) {
            ucp_worker_progress(worker);
        }
        request = ucp_tag_recv_nbx(worker, bytes, sizeof(bytes), 1, EVERY_BIT,
                                   &no_options);
        puts(ucs_status_string(UCS_PTR_IS_PTR(request) ?
                                       ucp_request_check_status(request) :
                                       UCS_PTR_STATUS(request)));
        must(finish(request));
    } else {
        must(send_bytes(ep, sizeof(bytes)));
    }
    meet();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } stories[] = { { "client-exits", client_exits },
                    { "client-closes", client_closes },
                    { "two-users", two_users },
                    { "two-sizes", two_sizes },
                    { "client-dies-connecting", client_dies_connecting },
                    { "client-dies-sending", client_dies_sending },
                    { "client-dies-receiving", client_dies_receiving },
                    { "client-dies-silent", client_dies_silent },
                    { "rendezvous-in-handler", rendezvous_in_handler },
                    { "put-after-close", put_after_close },
                    { "late-rendezvous", late_rendezvous },
                    { "store-after-close", store_after_close },
                    { "sleeper", sleeper } };
    size_t i;

    for (i = 0; (argc == 2) && (i < sizeof(stories) / sizeof(*stories)); ++i) {
        if (strcmp(argv[1], stories[i].name) == 0) {
            fork_client();
            stories[i].run();
            _exit(EXIT_SUCCESS);
        }
    }
    fputs("services: name one of those in services.c\n", stderr);
    return EXIT_FAILURE;
}
