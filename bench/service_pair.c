/* SPDX-License-Identifier: BSD-3-Clause */

#include "service_pair.h"

#include "common.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

side_t side;

static int channel, event_fd;

static void fail(const char *text)
{
    fprintf(stderr, "services: %s\n", text);
    _exit(EXIT_FAILURE);
}

void must(ucs_status_t status)
{
    if (status != UCS_OK) {
        fail(ucs_status_string(status));
    }
}

void swap(void *bytes, size_t size)
{
    if ((send(channel, bytes, size, MSG_NOSIGNAL) < 0) ||
        (recv(channel, bytes, size, 0) <= 0)) {
        fail("the other side has ended");
    }
}

void take_turn(int msec)
{
    if ((ucp_worker_progress(side.worker) == 0) && side.sleeps &&
        (ucp_worker_arm(side.worker) == UCS_OK)) {
        poll(&(struct pollfd){ event_fd, POLLIN, 0 }, 1, msec);
    }
}

void finish(ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        must(UCS_PTR_STATUS(request));
        return;
    }

    while (ucp_request_check_status(request) == UCS_INPROGRESS) {
        take_turn(-1);
    }
    must(ucp_request_check_status(request));
    ucp_request_free(request);
}

ucp_mem_h map(void *address, size_t size)
{
    const ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                      UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .address = address,
        .length  = size,
        .flags   = (address == NULL) ? UCP_MEM_MAP_ALLOCATE : 0
    };
    ucp_mem_h memory;

    must(ucp_mem_map(side.context, &params, &memory));
    return memory;
}

size_t lend(ucp_mem_h memory, loan_t *loan)
{
    void  *key;
    size_t size;

    must(ucp_rkey_pack(side.context, memory, &key, &size));
    must((size <= sizeof(loan->key)) ? UCS_OK : UCS_ERR_BUFFER_TOO_SMALL);
    loan->address = (uintptr_t)side.region;
    memcpy(loan->key, key, size);
    ucp_rkey_buffer_release(key);
    return offsetof(loan_t, key) + size;
}

static void on_failure(void *arg, ucp_ep_h ep, ucs_status_t status)
{
    (void)arg;
    (void)ep;
    must(status);
}

static void open_worker(ucp_am_recv_callback_t handler)
{
    const ucp_params_t        params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
                                         .features = UCP_FEATURE_AM | UCP_FEATURE_RMA |
                                                     UCP_FEATURE_WAKEUP };
    const ucp_worker_params_t worker_params = {
        .field_mask  = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
        .thread_mode = UCS_THREAD_MODE_MULTI
    };
    const ucp_am_handler_param_t am_params = {
        .field_mask =
                UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB,
        .cb = handler
    };

    must(ucp_init(&params, NULL, &side.context));
    must(ucp_worker_create(side.context, &worker_params, &side.worker));
    must(ucp_worker_get_efd(side.worker, &event_fd));
    must(ucp_worker_set_am_recv_handler(side.worker, &am_params));
}

static void connect_to_other(void)
{
    static char           bytes[16384];
    const ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address        = (ucp_address_t *)bytes,
        .err_mode       = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler.cb = on_failure
    };
    ucp_address_t *address;
    size_t         size;

    must(ucp_worker_get_address(side.worker, &address, &size));
    must((size <= sizeof(bytes)) ? UCS_OK : UCS_ERR_BUFFER_TOO_SMALL);
    memcpy(bytes, address, size);
    ucp_worker_release_address(side.worker, address);
    swap(bytes, sizeof(bytes));
    must(ucp_ep_create(side.worker, &params, &side.ep));
}

void pair_start(char **cpus, int allocates, ucp_am_recv_callback_t handler)
{
    ucp_mem_attr_t attr = { .field_mask = UCP_MEM_ATTR_FIELD_ADDRESS };
    loan_t         loan = { 0 };
    int            ends[2];
    pid_t          child;

    if ((socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) ||
        ((child = fork()) < 0)) {
        fail("cannot start the server");
    }

    side.is_server = (child == 0);
    channel        = ends[side.is_server];
    close(ends[!side.is_server]);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    open_worker(handler);
    pin(cpus[side.is_server]);

    side.memory = map(allocates ? NULL : aligned_alloc(4096, REGION_SIZE),
                      REGION_SIZE);
    must(ucp_mem_query(side.memory, &attr));
    side.region = memset(attr.address, 1, REGION_SIZE);

    connect_to_other();
    lend(side.memory, &loan);
    swap(&loan, sizeof(loan));
    side.remote = loan.address;
    must(ucp_ep_rkey_unpack(side.ep, loan.key, &side.rkey));
}

/* Each side ends its endpoint alone, so neither takes the other for dead. */
void pair_end(void)
{
    const ucp_request_param_t force = { .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = UCP_EP_CLOSE_FLAG_FORCE };
    int                       status = 0;

    swap(&status, sizeof(status));
    ucp_rkey_destroy(side.rkey);
    side.sleeps = 0;
    finish(ucp_ep_close_nbx(side.ep, &force));
    ucp_mem_unmap(side.context, side.memory);
    swap(&status, sizeof(status));
    ucp_worker_destroy(side.worker);
    ucp_cleanup(side.context);
    if (!side.is_server && ((wait(&status) < 0) || (status != 0))) {
        fail("the server has failed");
    }
}
