/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * xrcinline-fabric: the kernel, the adapters and the network of the soft HCA.
 *
 * The first process to open the device starts it, with the listening socket as
 * standard input. It exits when the last device context closes.
 */

#include "channel.h"
#include "cm_connect.h"
#include "cm_id.h"
#include "cq.h"
#include "memory.h"
#include "mlx5_uar.h"
#include "qp_create.h"
#include "requester.h"
#include "unmap.h"

#include <errno.h>
#include <os/fdpass.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int fab_op_hello(fab_call_t *call)
{
    fab_client_t *client = call->client;
    int           error;

    if ((client->memory_fd >= 0) || (call->fd < 0) ||
        (call->msg.hello.node >= SH_MAX_NODES)) {
        return EINVAL;
    }

    error = fab_call_share(call, &client->polls, sizeof(sh_word_t));
    if (error != 0) {
        return error;
    }

    client->node_number = call->msg.hello.node;
    client->node        = &fab_nodes[client->node_number];
    client->num_ports   = call->msg.hello.num_ports;
    client->is_late     = call->msg.hello.is_late;
    client->max_qp      = call->msg.hello.max_qp;
    client->process     = call->msg.hello.process;
    client->lost_acks   = call->msg.hello.lost_acks;
    client->memory_fd   = call->fd;
    call->fd            = -1;
    return 0;
}

static fab_handler_t *const fab_handlers[SH_OP_LAST] = {
    [SH_OP_HELLO]          = fab_op_hello,
    [SH_OP_WATCH_MEMORY]   = fab_op_watch_memory,
    [SH_OP_MAP_UAR]        = fab_op_map_uar,
    [SH_OP_DESTROY]        = fab_op_destroy,
    [SH_OP_CREATE_CHANNEL] = fab_op_create_channel,
    [SH_OP_GET_EVENT]      = fab_op_get_event,
    [SH_OP_CREATE_PD]      = fab_op_create_pd,
    [SH_OP_CREATE_MR]      = fab_op_create_watched_mr,
    [SH_OP_CREATE_CQ]      = fab_op_create_cq,
    [SH_OP_OPEN_XRCD]      = fab_op_open_xrcd,
    [SH_OP_CREATE_SRQ]     = fab_op_create_srq,
    [SH_OP_ARM_SRQ]        = fab_op_arm_srq,
    [SH_OP_QUERY_SRQ]      = fab_op_query_srq,
    [SH_OP_CREATE_QP]      = fab_op_create_qp,
    [SH_OP_OPEN_QP]        = fab_op_open_qp,
    [SH_OP_MODIFY_QP]      = fab_op_modify_qp,
    [SH_OP_QUERY_QP]       = fab_op_query_qp,
    [SH_OP_DOORBELL]       = fab_op_doorbell,
    [SH_OP_CM_CREATE]      = fab_op_cm_create,
    [SH_OP_CM_MOVE]        = fab_op_cm_move,
    [SH_OP_CM_BIND]        = fab_op_cm_bind,
    [SH_OP_CM_LISTEN]      = fab_op_cm_listen,
    [SH_OP_CM_POST]        = fab_op_cm_post,
    [SH_OP_CM_CONNECT]     = fab_op_cm_connect,
    [SH_OP_CM_ACCEPT]      = fab_op_cm_accept,
    [SH_OP_CM_ESTABLISH]   = fab_op_cm_establish,
    [SH_OP_CM_REJECT]      = fab_op_cm_reject,
    [SH_OP_CM_DISCONNECT]  = fab_op_cm_disconnect
};

static void fab_close(int fd)
{
    if (fd >= 0) {
        close(fd);
    }
}

static void fab_client_destroy(fab_client_t *client)
{
    fab_object_destroy_all(client);
    fab_watch_stop(&client->socket);
    if (client->unmaps.fd >= 0) {
        fab_watch_stop(&client->unmaps);
    }
    fab_close(client->memory_fd);
    fab_close(client->log_fd);
    xi_segment_unmap(&client->uar);
    xi_segment_unmap(&client->polls);
    TAILQ_REMOVE(&fab_clients, client, link);
    free(client);
}

static int fab_call_dispatch(fab_call_t *call, const xi_fdpass_info_t *info)
{
    if ((info->length != sizeof(call->msg)) || (call->msg.op >= SH_OP_LAST) ||
        ((call->msg.op == SH_OP_HELLO) ?
                 (call->msg.hello.version != SH_PROTOCOL_VERSION) :
                 (call->client->memory_fd < 0))) {
        return EPROTO;
    }
    if (call->msg.op == SH_OP_DESTROY) {
        fab_mlx5_notice_doorbells();
    }
    return info->fd_lost ? EMFILE : fab_handlers[call->msg.op](call);
}

/* Serve one request. A client has room for the reply, since it makes one call
 * at a time; one that cannot take it is dropped. */
static void fab_client_serve(fab_watch_t *watch)
{
    fab_call_t call = { .client = xi_container_of(watch, fab_client_t, socket),
                        .reply_fd = -1 };
    xi_fdpass_info_t info;
    int              ret;

    ret = xi_fdpass_recv(watch->fd, &call.msg, sizeof(call.msg), &info);
    if (ret == -EAGAIN) {
        return;
    }

    call.fd = info.fd;
    if ((ret == 0) && (info.length > 0)) {
        call.msg.error = fab_call_dispatch(&call, &info);
        if (call.msg.op != SH_OP_DOORBELL) {
            ret = xi_fdpass_send(watch->fd, NULL, 0, &call.msg,
                                 sizeof(call.msg),
                                 call.msg.error ? -1 : call.reply_fd);
        }
    }

    fab_close(call.fd);
    fab_close(call.reply_fd);
    if ((ret != 0) || (info.length == 0)) {
        fab_client_destroy(call.client);
    }
}

/* With no descriptor free, give up a spare for long enough to turn the caller
 * away. It would otherwise wait for good, and we would spin. */
static int fab_accept_or_refuse(int listener)
{
    static int spare = -1;
    int        fd;

    spare = (spare >= 0) ? spare : dup(listener);
    fd    = accept(listener, NULL, NULL);
    if ((fd < 0) && (errno == EMFILE)) {
        fab_close(spare);
        fab_close(accept(listener, NULL, NULL));
        spare = dup(listener);
    }
    return fd;
}

static void fab_accept(fab_watch_t *listener)
{
    int           fd     = fab_accept_or_refuse(listener->fd);
    fab_client_t *client = NULL;

    if ((fd >= 0) && xi_fdpass_peer_is_us(fd)) {
        client = calloc(1, sizeof(*client));
    }
    if (client == NULL) {
        fab_close(fd);
        return;
    }

    client->socket    = (fab_watch_t){ fd, fab_client_serve };
    client->unmaps.fd = -1;
    client->memory_fd = -1;
    client->log_fd    = -1;
    TAILQ_INIT(&client->objects);
    TAILQ_INSERT_TAIL(&fab_clients, client, link);
    if (fab_watch_start(&client->socket) != 0) {
        fab_client_destroy(client);
    }
}

/* Outlive our parent, and keep neither its files nor its CPUs. */
static void fab_detach(void)
{
    struct rlimit files;
    cpu_set_t     cpus;
    pid_t         child;

    closefrom(STDERR_FILENO + 1);
    if ((setsid() < 0) || (chdir("/") != 0) || ((child = fork()) < 0)) {
        exit(EXIT_FAILURE);
    }
    if (child > 0) {
        exit(EXIT_SUCCESS);
    }

    signal(SIGPIPE, SIG_IGN);
    memset(&cpus, 0xff, sizeof(cpus));
    sched_setaffinity(0, sizeof(cpus), &cpus);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int main(void)
{
    fab_watch_t listener  = { STDIN_FILENO, fab_accept };
    int         listening = 0;
    socklen_t   length    = sizeof(listening);

    getsockopt(listener.fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &length);
    if (!listening) {
        fputs("xrcinline-fabric: the soft HCA starts this program by itself; "
              "use 'xrcinline-run --soft-hca=PROFILE'\n",
              stderr);
        return EXIT_FAILURE;
    }

    fab_detach();
    if ((fab_loop_init() != 0) || (fab_watch_start(&listener) != 0)) {
        return EXIT_FAILURE;
    }

    /* The starter's connection is already waiting. One that comes as we leave
     * is reset, and its process starts a new fabric. */
    do {
        fab_loop_turn();
    } while (!TAILQ_EMPTY(&fab_clients));
    return EXIT_SUCCESS;
}
