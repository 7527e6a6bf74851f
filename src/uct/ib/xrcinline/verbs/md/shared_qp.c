/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "shared_qp.h"

#include <ucs/debug/assert.h>
#include <ucs/debug/memtrack_int.h>

#include <rdma/ib_user_verbs.h>
#include <string.h>
#include <unistd.h>

/* Mellanox's adapters give its IEEE number, or else its PCI one. */
#define UCT_XRCINLINE_VERBS_MELLANOX_IEEE 0x02c9
#define UCT_XRCINLINE_VERBS_MELLANOX_PCI  0x15b3

/* Returns 0, or -1 with errno set. The kernel counts sizes in 4-byte words. */
static int uct_xrcinline_verbs_command(const struct ibv_context *context,
                                       uint32_t code, const void *request,
                                       size_t request_size,
                                       size_t response_size)
{
    struct {
        struct ib_uverbs_cmd_hdr header;
        uint64_t body[sizeof(struct ib_uverbs_open_qp) / sizeof(uint64_t)];
    } command;
    size_t size = sizeof(command.header) + request_size;

    ucs_assert(request_size <= sizeof(command.body));
    command.header =
            (struct ib_uverbs_cmd_hdr){ code, size / 4, response_size / 4 };
    memcpy(command.body, request, request_size);
    return (write(context->cmd_fd, &command, size) < 0) ? -1 : 0;
}

int uct_xrcinline_verbs_shared_qps_init(uct_xrcinline_verbs_shared_qps_t *qps,
                                        uct_xrcinline_verbs_device_t *device,
                                        struct ibv_xrcd *xrcd, int fd)
{
    struct ib_uverbs_open_xrcd_resp response = { 0 };
    struct ib_uverbs_open_xrcd request = { .response = (uintptr_t)&response,
                                           .fd       = fd };

    *qps = (uct_xrcinline_verbs_shared_qps_t){
        .device = device, .xrcd = xrcd, .lock = PTHREAD_MUTEX_INITIALIZER
    };
    if ((device->attr.vendor_id != UCT_XRCINLINE_VERBS_MELLANOX_IEEE) &&
        (device->attr.vendor_id != UCT_XRCINLINE_VERBS_MELLANOX_PCI)) {
        return 0;
    }

    /* libibverbs keeps its own handle private. */
    if (uct_xrcinline_verbs_command(device->context,
                                    IB_USER_VERBS_CMD_OPEN_XRCD, &request,
                                    sizeof(request), sizeof(response)) != 0) {
        return -1;
    }

    qps->has_handle = 1;
    qps->handle     = response.xrcd_handle;
    return 0;
}

static int
uct_xrcinline_verbs_close_xrcd(const uct_xrcinline_verbs_shared_qps_t *qps)
{
    struct ib_uverbs_close_xrcd request = { qps->handle };

    return uct_xrcinline_verbs_command(qps->device->context,
                                       IB_USER_VERBS_CMD_CLOSE_XRCD, &request,
                                       sizeof(request), 0);
}

void uct_xrcinline_verbs_shared_qps_cleanup(
        uct_xrcinline_verbs_shared_qps_t *qps)
{
    if (qps->has_handle) {
        UCT_XRCINLINE_VERBS_RELEASE_AS(qps->device, "ibv_close_xrcd",
                                       uct_xrcinline_verbs_close_xrcd, qps);
        qps->has_handle = 0;
    }
    uct_xrcinline_table_cleanup(&qps->by_number);
}

/* Some kernels give it events, and libibverbs then takes it for a QP of its own
 * as it acknowledges them. */
static struct ibv_qp *
uct_xrcinline_verbs_open_qp(const uct_xrcinline_verbs_shared_qps_t *qps,
                            uint32_t                                qp_num)
{
    struct ibv_qp *qp = ucs_malloc(sizeof(*qp), "xrcinline shared qp");
    struct ib_uverbs_create_qp_resp response = { 0 };
    struct ib_uverbs_open_qp request = { .response    = (uintptr_t)&response,
                                         .user_handle = (uintptr_t)qp,
                                         .pd_handle   = qps->handle,
                                         .qpn         = qp_num,
                                         .qp_type     = IBV_QPT_XRC_RECV };

    if (qp == NULL) {
        return NULL;
    }

    *qp = (struct ibv_qp){ .context = qps->device->context,
                           .qp_num  = qp_num,
                           .qp_type = IBV_QPT_XRC_RECV,
                           .mutex   = PTHREAD_MUTEX_INITIALIZER,
                           .cond    = PTHREAD_COND_INITIALIZER };
    if (uct_xrcinline_verbs_command(qp->context, IB_USER_VERBS_CMD_OPEN_QP,
                                    &request, sizeof(request),
                                    sizeof(response)) != 0) {
        ucs_free(qp);
        return NULL;
    }

    qp->handle = response.qp_handle;
    return qp;
}

static int uct_xrcinline_verbs_destroy_qp(struct ibv_qp *qp)
{
    struct ib_uverbs_destroy_qp_resp response = { 0 };
    struct ib_uverbs_destroy_qp request = { .response  = (uintptr_t)&response,
                                            .qp_handle = qp->handle };

    if (uct_xrcinline_verbs_command(qp->context, IB_USER_VERBS_CMD_DESTROY_QP,
                                    &request, sizeof(request),
                                    sizeof(response)) != 0) {
        return -1;
    }

    /* The async thread may have read an event, and not yet acknowledged it. */
    pthread_mutex_lock(&qp->mutex);
    while (qp->events_completed != response.events_reported) {
        pthread_cond_wait(&qp->cond, &qp->mutex);
    }
    pthread_mutex_unlock(&qp->mutex);
    ucs_free(qp);
    return 0;
}

static void
uct_xrcinline_verbs_shared_qp_release(uct_xrcinline_verbs_shared_qps_t *qps,
                                      struct ibv_qp *ibv, int is_raw)
{
    if (is_raw) {
        UCT_XRCINLINE_VERBS_RELEASE_AS(qps->device, "ibv_destroy_qp",
                                       uct_xrcinline_verbs_destroy_qp, ibv);
        atomic_fetch_sub(&qps->device->num_qps, 1);
    } else {
        uct_xrcinline_verbs_device_destroy_qp(qps->device, ibv);
    }
}

/* Needs the lock. It takes the handle over, even if it fails. */
static uct_xrcinline_verbs_shared_qp_t *
uct_xrcinline_verbs_shared_qp_add(uct_xrcinline_verbs_shared_qps_t *qps,
                                  struct ibv_qp *ibv, int is_raw)
{
    uct_xrcinline_verbs_shared_qp_t *qp = uct_xrcinline_table_new(
            &qps->by_number, ibv->qp_num, sizeof(*qp), "xrcinline shared qp");

    if (qp == NULL) {
        uct_xrcinline_verbs_shared_qp_release(qps, ibv, is_raw);
        errno = ENOMEM;
        return NULL;
    }

    *qp = (uct_xrcinline_verbs_shared_qp_t){ ibv, is_raw, 1 };
    return qp;
}

uct_xrcinline_verbs_shared_qp_t *
uct_xrcinline_verbs_shared_qp_create(uct_xrcinline_verbs_shared_qps_t *qps)
{
    uct_xrcinline_verbs_qp_shape_t   shape = { .type = IBV_QPT_XRC_RECV,
                                               .xrcd = qps->xrcd };
    uct_xrcinline_verbs_shared_qp_t *qp;
    struct ibv_qp                   *ibv;

    pthread_mutex_lock(&qps->lock);
    ibv = uct_xrcinline_verbs_device_create_qp(qps->device, &shape);
    qp  = (ibv != NULL) ? uct_xrcinline_verbs_shared_qp_add(qps, ibv, 0) : NULL;
    pthread_mutex_unlock(&qps->lock);
    return qp;
}

static uct_xrcinline_verbs_shared_qp_t *
uct_xrcinline_verbs_shared_qp_open_new(uct_xrcinline_verbs_shared_qps_t *qps,
                                       uint32_t                          qp_num)
{
    struct ibv_qp_open_attr attr = { .comp_mask = IBV_QP_OPEN_ATTR_NUM |
                                                  IBV_QP_OPEN_ATTR_XRCD |
                                                  IBV_QP_OPEN_ATTR_TYPE,
                                     .qp_num  = qp_num,
                                     .xrcd    = qps->xrcd,
                                     .qp_type = IBV_QPT_XRC_RECV };
    struct ibv_qp          *ibv  = qps->has_handle ?
                                           uct_xrcinline_verbs_open_qp(qps, qp_num) :
                                           ibv_open_qp(qps->device->context, &attr);

    if (ibv == NULL) {
        return NULL;
    }

    atomic_fetch_add(&qps->device->num_qps, 1);
    return uct_xrcinline_verbs_shared_qp_add(qps, ibv, qps->has_handle);
}

uct_xrcinline_verbs_shared_qp_t *
uct_xrcinline_verbs_shared_qp_open(uct_xrcinline_verbs_shared_qps_t *qps,
                                   uint32_t                          qp_num)
{
    uct_xrcinline_verbs_shared_qp_t *qp;

    pthread_mutex_lock(&qps->lock);
    qp = uct_xrcinline_table_get(&qps->by_number, qp_num);
    if (qp == NULL) {
        qp = uct_xrcinline_verbs_shared_qp_open_new(qps, qp_num);
    } else {
        ++qp->num_users;
    }
    pthread_mutex_unlock(&qps->lock);
    return qp;
}

void uct_xrcinline_verbs_shared_qp_close(uct_xrcinline_verbs_shared_qps_t *qps,
                                         uct_xrcinline_verbs_shared_qp_t  *qp)
{
    pthread_mutex_lock(&qps->lock);
    if (--qp->num_users == 0) {
        uct_xrcinline_table_remove(&qps->by_number, qp->ibv->qp_num, qp);
        uct_xrcinline_verbs_shared_qp_release(qps, qp->ibv, qp->is_raw);
        ucs_free(qp);
    }
    pthread_mutex_unlock(&qps->lock);
}
