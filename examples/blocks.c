/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A UCP server that keeps blocks of data, and a client that times calls to it
 * and reads of scattered blocks. Nothing in it names xrcinline.
 *
 *     cc -O2 blocks.c -o blocks -lucp -lucs
 *     ./blocks                  # both sides, over UCX's own transports
 *     xrcinline-run ./blocks    # and over xrcinline
 *
 * To run them apart, give "server ADDRESS PORT" and "client ADDRESS PORT".
 */

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define STORE_SIZE (32 << 20)
#define BATCH_SIZE (1 << 20)
#define SECONDS    0.3
#define GOODBYE    UINT64_MAX

/* What a client needs to read the server's store */
typedef struct {
    uint64_t address;
    char     key[1024];
} loan_t;

static const ucp_request_param_t plain;

static ucp_context_h context;
static ucp_worker_h  worker;
static ucp_ep_h      ep;
static int           peer_is_gone;
static loan_t        loan;
static ucp_rkey_h    rkey;

static void check(ucs_status_t status, const char *what)
{
    if (status != UCS_OK) {
        fprintf(stderr, "blocks: %s: %s\n", what, ucs_status_string(status));
        exit(EXIT_FAILURE);
    }
}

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

static void say(const void *data, size_t length)
{
    check(wait_for(ucp_tag_send_nbx(ep, data, length, 0, &plain)), "sending");
}

static void hear(void *data, size_t length)
{
    check(wait_for(ucp_tag_recv_nbx(worker, data, length, 0, 0, &plain)),
          "receiving");
}

static void on_error(void *arg UCS_V_UNUSED, ucp_ep_h failed UCS_V_UNUSED,
                     ucs_status_t status UCS_V_UNUSED)
{
    peer_is_gone = 1;
}

/* Services ask for peer error mode, to outlive the other side. That is what
 * keeps UCX from using its own shared memory. */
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

static void start_ucp(void)
{
    check(ucp_init(&(ucp_params_t){ .field_mask = UCP_PARAM_FIELD_FEATURES,
                                    .features =
                                            UCP_FEATURE_TAG | UCP_FEATURE_RMA },
                   NULL, &context),
          "starting UCP");
    check(ucp_worker_create(context, &(ucp_worker_params_t){ 0 }, &worker),
          "making a worker");
}

/* Closing fails harmlessly if the other side was the first. */
static void end_ucp(ucp_mem_h memory)
{
    wait_for(ucp_ep_close_nbx(ep, &plain));
    ucp_mem_unmap(context, memory);
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
}

static ucp_mem_h register_memory(void *address, size_t length)
{
    const ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                      UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = address,
        .length  = length
    };
    ucp_mem_h memory;

    check(ucp_mem_map(context, &params, &memory), "registering");
    return memory;
}

/* The address that it listens on goes to a descriptor, unless that is -1. */
static void await_client(struct sockaddr_in *address, int fd)
{
    const ucp_listener_params_t params = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR |
                      UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr        = { (struct sockaddr *)address, sizeof(*address) },
        .conn_handler.cb = on_client
    };
    ucp_listener_attr_t attr = { .field_mask =
                                         UCP_LISTENER_ATTR_FIELD_SOCKADDR };
    ucp_listener_h      listener;

    check(ucp_listener_create(worker, &params, &listener), "listening");
    check(ucp_listener_query(listener, &attr), "listening");
    if ((fd >= 0) && (write(fd, &attr.sockaddr, sizeof(*address)) < 0)) {
        check(UCS_ERR_IO_ERROR, "telling the client");
    }
    while (ep == NULL) {
        ucp_worker_progress(worker);
    }
    ucp_listener_destroy(listener);
}

/* Each word of the store holds its own offset. */
static void serve(struct sockaddr_in *address, int fd)
{
    static uint64_t store[STORE_SIZE / sizeof(uint64_t)];
    uint64_t        number;
    ucp_mem_h       memory;
    size_t          length;
    void           *key;

    for (number = 0; number < STORE_SIZE / sizeof(*store); ++number) {
        store[number] = number * sizeof(*store);
    }

    start_ucp();
    memory = register_memory(store, sizeof(store));
    check(ucp_rkey_pack(context, memory, &key, &length), "packing a key");
    check((length <= sizeof(loan.key)) ? UCS_OK : UCS_ERR_EXCEEDS_LIMIT,
          "packing a key");
    memcpy(loan.key, key, length);
    ucp_rkey_buffer_release(key);
    loan.address = (uintptr_t)store;

    await_client(address, fd);
    hear(&number, sizeof(number));
    say(&loan, sizeof(loan));
    while (number != GOODBYE) {
        hear(&number, sizeof(number));
        say(&number, sizeof(number));
    }
    end_ucp(memory);
}

static uint64_t batch[BATCH_SIZE / sizeof(uint64_t)];

static void call(uint64_t number)
{
    say(&number, sizeof(number));
    hear(&number, sizeof(number));
}

static size_t place_of(size_t round, size_t at, size_t size)
{
    return (((round * BATCH_SIZE) + at) * 7919) % STORE_SIZE / size * size;
}

static void read_batch(size_t round, size_t size)
{
    ucs_status_ptr_t request;
    size_t           at;

    for (at = 0; at < BATCH_SIZE; at += size) {
        request = ucp_get_nbx(ep, (char *)batch + at, size,
                              loan.address + place_of(round, at, size), rkey,
                              &plain);
        if (UCS_PTR_IS_PTR(request)) {
            ucp_request_free(request);
        } else {
            check(UCS_PTR_STATUS(request), "reading");
        }
    }
    check(wait_for(ucp_ep_flush_nbx(ep, &plain)), "reading");
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

/* Time batches of blocks of this size, or calls if it is 0. */
static void measure(const char *name, size_t size)
{
    double start = now();
    size_t rounds, at;

    for (rounds = 0; now() < start + SECONDS; ++rounds) {
        (size == 0) ? call(rounds) : read_batch(rounds, size);
    }
    printf("%-30s %9.1f us\n", name, (now() - start) * 1e6 / (double)rounds);

    for (at = 0; (size > 0) && (at < BATCH_SIZE); at += sizeof(*batch)) {
        if (batch[at / sizeof(*batch)] !=
            place_of(rounds - 1, at - (at % size), size) + (at % size)) {
            check(UCS_ERR_IO_ERROR, "checking the blocks");
        }
    }
}

static void be_client(struct sockaddr_in *address)
{
    uint64_t  hello = 0;
    ucp_mem_h memory;

    start_ucp();
    memory = register_memory(batch, sizeof(batch));
    create_ep(&(ucp_ep_params_t){
            .field_mask =
                    UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
            .flags    = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
            .sockaddr = { (struct sockaddr *)address, sizeof(*address) } });
    say(&hello, sizeof(hello));
    hear(&loan, sizeof(loan));
    check(ucp_ep_rkey_unpack(ep, loan.key, &rkey), "unpacking the key");

    measure("A call and its answer", 0);
    measure("1 MiB in blocks of 1 KiB", 1 << 10);
    measure("1 MiB in blocks of 64 KiB", 64 << 10);

    call(GOODBYE);
    ucp_rkey_destroy(rkey);
    end_ucp(memory);
}

/* The server is a child, on any free port of the loopback interface. */
static int be_both(struct sockaddr_in *address)
{
    int   fds[2], status;
    pid_t server;

    if ((pipe(fds) != 0) || ((server = fork()) < 0)) {
        perror("blocks");
        return EXIT_FAILURE;
    }
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        serve(address, fds[1]);
        return EXIT_SUCCESS;
    }

    close(fds[1]);
    if (read(fds[0], address, sizeof(*address)) > 0) {
        be_client(address);
    }
    return (waitpid(server, &status, 0) < 0) || (status != 0);
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = { .sin_family      = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    unsigned long      port;
    char              *end;

    if (argc == 1) {
        return be_both(&address);
    }

    if ((argc != 4) ||
        ((strcmp(argv[1], "server") != 0) &&
         (strcmp(argv[1], "client") != 0)) ||
        (inet_pton(AF_INET, argv[2], &address.sin_addr) != 1) ||
        ((port = strtoul(argv[3], &end, 10)) - 1 >= UINT16_MAX) ||
        (*end != '\0')) {
        fputs("usage: blocks [server|client IPV4_ADDRESS PORT]\n", stderr);
        return EXIT_FAILURE;
    }

    address.sin_port = htons(port);
    (strcmp(argv[1], "server") == 0) ? serve(&address, -1) :
                                       be_client(&address);
    return EXIT_SUCCESS;
}
