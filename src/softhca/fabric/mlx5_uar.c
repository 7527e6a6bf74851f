/* SPDX-License-Identifier: BSD-3-Clause */

#include "mlx5_uar.h"

#include "cq.h"
#include "mlx5_cq.h"
#include "requester.h"

#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <rdma/mlx5-abi.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A page has two BlueFlame registers, and each half of one is a doorbell. */
#define FAB_UAR_SEND_DOORBELL 0x800
#define FAB_UAR_HALF_REGISTER 0x100
#define FAB_UAR_SEND_END      0xc00

/* mmap()'s page number has the kind of mapping above these bits. */
#define FAB_UAR_COMMAND_SHIFT 8

/* The pages are looked at less often as they stay quiet. */
#define FAB_UAR_MIN_DELAY (10 * FAB_USEC)
#define FAB_UAR_MAX_DELAY FAB_MSEC
#define FAB_UAR_BACK_OFF  8

static fab_task_t fab_uar_poller;
static uint64_t   fab_uar_last_activity;

static size_t fab_uar_offset(enum mlx5_ib_mmap_cmd command)
{
    return ((size_t)command << FAB_UAR_COMMAND_SHIFT) * sysconf(_SC_PAGESIZE);
}

/* libmlx5 maps the page in either of two ways, which are two pages here, and a
 * third for thread domains. The exchange orders our reading of the queues after
 * the client's filling them. */
static int fab_uar_was_rung(const fab_client_t *client, size_t doorbell)
{
    static const enum mlx5_ib_mmap_cmd ways[]   = { MLX5_IB_MMAP_REGULAR_PAGE,
                                                    MLX5_IB_MMAP_NC_PAGE,
                                                    MLX5_IB_MMAP_ALLOC_WC };
    int                                was_rung = 0;
    uint64_t                          *word;
    size_t                             i;

    for (i = 0; i < sizeof(ways) / sizeof(*ways); ++i) {
        word = (void *)((char *)client->uar.base + fab_uar_offset(ways[i]) +
                        doorbell);
        was_rung |= (__atomic_load_n(word, __ATOMIC_RELAXED) != 0) &&
                    (__atomic_exchange_n(word, 0, __ATOMIC_ACQUIRE) != 0);
    }
    return was_rung;
}

static int fab_uar_has_sends(const fab_client_t *client)
{
    int    was_rung = 0;
    size_t doorbell;

    for (doorbell = FAB_UAR_SEND_DOORBELL; doorbell < FAB_UAR_SEND_END;
         doorbell += FAB_UAR_HALF_REGISTER) {
        was_rung |= fab_uar_was_rung(client, doorbell);
    }
    return was_rung;
}

/* One doorbell may have overwritten another, so every queue is looked at. */
static void fab_uar_serve(fab_client_t *client)
{
    int           sends = fab_uar_has_sends(client);
    int           arms  = fab_uar_was_rung(client, MLX5_CQ_DOORBELL);
    fab_object_t *object;
    fab_qp_t     *qp;

    if (!sends && !arms) {
        return;
    }

    fab_uar_last_activity = fab_now();
    TAILQ_FOREACH(object, &client->objects, link) {
        if (arms && (object->class == &fab_cq_class)) {
            fab_mlx5_cq_notify((fab_cq_t *)object);
        } else if (sends && ((qp = fab_qp_of_object(object)) != NULL) &&
                   (fab_wq_backlog(&qp->sq) > 0)) {
            fab_requester_ring(qp);
        }
    }
}

static void fab_uar_poll(fab_task_t *task)
{
    int           has_any = 0;
    fab_client_t *client;
    uint64_t      delay;

    TAILQ_FOREACH(client, &fab_clients, link) {
        if (client->uar.base != NULL) {
            has_any = 1;
            fab_uar_serve(client);
        }
    }

    delay = FAB_UAR_MIN_DELAY +
            ((fab_now() - fab_uar_last_activity) / FAB_UAR_BACK_OFF);
    if (has_any) {
        fab_task_set(task,
                     (delay < FAB_UAR_MAX_DELAY) ? delay : FAB_UAR_MAX_DELAY);
    }
}

void fab_mlx5_notice_doorbells(void)
{
    if (fab_uar_poller.run != NULL) {
        fab_uar_poll(&fab_uar_poller);
    }
}

/* A client is about to ring, if it answers what it has just been given. */
static void fab_mlx5_expect_doorbell(void)
{
    fab_uar_last_activity = fab_now();
    if (fab_uar_poller.due > fab_uar_last_activity + FAB_UAR_MIN_DELAY) {
        fab_task_set(&fab_uar_poller, FAB_UAR_MIN_DELAY);
    }
}

int fab_op_map_uar(fab_call_t *call)
{
    fab_client_t *client = call->client;
    int           error;

    if (client->uar.base != NULL) {
        return EINVAL;
    }

    error = fab_call_share(call, &client->uar,
                           fab_uar_offset(MLX5_IB_MMAP_ALLOC_WC) +
                                   sysconf(_SC_PAGESIZE));
    if (error != 0) {
        return error;
    }

    /* The driver keeps freed keys on a stack. */
    client->node->mrs.reuses_at_once = 1;
    client->node->qps.reuses_at_once = 1;

    client->on_completion = fab_mlx5_expect_doorbell;
    client->log_fd        = call->fd;
    call->fd              = -1;
    if (fab_uar_poller.run == NULL) {
        prctl(PR_SET_TIMERSLACK, FAB_USEC);
        fab_uar_poller.run = fab_uar_poll;
    }
    fab_task_set(&fab_uar_poller, 0);
    return 0;
}
