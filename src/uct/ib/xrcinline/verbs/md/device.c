/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "device.h"

#include <ucs/async/async.h>
#include <ucs/sys/string.h>
#include <ucs/sys/sys.h>
#include <uct/ib/xrcinline/base/async.h>

#include <sys/resource.h>

#include <fcntl.h>

static const char *uct_xrcinline_verbs_device_remedy(int error)
{
    switch (error) {
    case ENOMEM:
        return "raise 'ulimit -l', free some memory, or lower "
               "UCX_XRCINLINE_TX_QUEUE_LEN and RX_QUEUE_LEN";
    case EMFILE:
    case ENFILE:
        return "raise 'ulimit -n'";
    case EACCES:
    case EPERM:
    case ENOENT:
        return "give this process access to /dev/infiniband";
    case EFAULT:
        return "pass memory that is mapped and readable";
    default:
        return "look for the driver's reason in 'dmesg', or leave the device "
               "out of UCX_NET_DEVICES";
    }
}

static ucs_status_t
uct_xrcinline_verbs_device_log(const uct_xrcinline_verbs_device_t *device,
                               ucs_log_level_t level, const char *call,
                               int error)
{
    ucs_log(level, "xrcinline: %s: %s failed: %s; %s", device->name, call,
            strerror(error), uct_xrcinline_verbs_device_remedy(error));
    return (error == ENOMEM) ? UCS_ERR_NO_MEMORY : UCS_ERR_IO_ERROR;
}

ucs_status_t
uct_xrcinline_verbs_device_failed(const uct_xrcinline_verbs_device_t *device,
                                  const char *call, int error)
{
    return uct_xrcinline_verbs_device_log(device, UCS_LOG_LEVEL_ERROR, call,
                                          error);
}

ucs_status_t uct_xrcinline_verbs_device_pin_failed(
        const uct_xrcinline_verbs_device_t *device, ucs_log_level_t level,
        const char *call, int error, size_t bytes)
{
    size_t        needed = atomic_load(&device->pinned) + bytes;
    struct rlimit limit;

    /* The kernel answers EPERM when the limit is 0. */
    if (((error != ENOMEM) && (error != EPERM)) ||
        (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) ||
        (limit.rlim_cur == RLIM_INFINITY)) {
        return uct_xrcinline_verbs_device_log(device, level, call, error);
    }

    ucs_log(level,
            "xrcinline: %s: %s failed: %s; this process needs at least %zu KiB "
            "of locked memory, and its limit is %zu KiB: raise 'ulimit -l', "
            "best to unlimited",
            device->name, call, strerror(error),
            (size_t)ucs_div_round_up(needed, UCS_KBYTE),
            (size_t)(limit.rlim_cur / UCS_KBYTE));
    return UCS_ERR_NO_MEMORY;
}

ucs_status_t
uct_xrcinline_verbs_device_qp_failed(const uct_xrcinline_verbs_device_t *device,
                                     int                                 error)
{
    if ((error != ENOMEM) && (error != ENOSPC) && (error != EAGAIN)) {
        return uct_xrcinline_verbs_device_failed(device, "ibv_create_qp",
                                                 error);
    }

    ucs_error("xrcinline: %s: ibv_create_qp failed: %s; this process has %u "
              "QPs, and the device allows %d for all processes: share QPs with "
              "XRC, run fewer ranks, or raise 'ulimit -l'",
              device->name, strerror(error), atomic_load(&device->num_qps),
              device->attr.max_qp);
    return UCS_ERR_EXCEEDS_LIMIT;
}

int uct_xrcinline_verbs_device_release_failed(
        const uct_xrcinline_verbs_device_t *device, const char *call, int ret)
{
    if (ret != 0) {
        uct_xrcinline_verbs_device_log(device, UCS_LOG_LEVEL_WARN, call,
                                       uct_xrcinline_verbs_errno(ret));
    }
    return ret != 0;
}

static void
uct_xrcinline_verbs_device_on_event(int                   fd UCS_V_UNUSED,
                                    ucs_event_set_types_t events UCS_V_UNUSED,
                                    void                 *arg)
{
    uct_xrcinline_verbs_device_t  *device = arg;
    struct ibv_async_event         event;
    uct_xrcinline_verbs_watcher_t *watcher;
    uint32_t                       qp_num;

    while (ibv_get_async_event(device->context, &event) == 0) {
        qp_num = (event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED) ?
                         event.element.qp->qp_num :
                         0;

        /* Destroying a QP waits for this, perhaps under a watcher's lock. */
        ibv_ack_async_event(&event);
        ucs_log((event.event_type == IBV_EVENT_PORT_ERR) ? UCS_LOG_LEVEL_DIAG :
                                                           UCS_LOG_LEVEL_DEBUG,
                "xrcinline: %s: %s", device->name,
                ibv_event_type_str(event.event_type));

        pthread_mutex_lock(&device->lock);
        ucs_list_for_each(watcher, &device->watchers, list) {
            watcher->notify(watcher, event.event_type, qp_num);
        }
        pthread_mutex_unlock(&device->lock);
    }

    /* The descriptor of a device that was removed stays readable for good. */
    if ((errno != EAGAIN) && (errno != EINTR)) {
        pthread_mutex_lock(&device->lock);
        if (!device->is_closing) {
            ucs_async_modify_handler(device->context->async_fd, 0);
        }
        pthread_mutex_unlock(&device->lock);
    }
}

static ucs_status_t
uct_xrcinline_verbs_device_init(uct_xrcinline_verbs_device_t *device)
{
    int          fd = device->context->async_fd;
    ucs_status_t status;
    int          ret;

    ret = ibv_query_device(device->context, &device->attr);
    if (ret != 0) {
        return uct_xrcinline_verbs_device_failed(
                device, "ibv_query_device", uct_xrcinline_verbs_errno(ret));
    }

    status = ucs_sys_fcntl_modfl(fd, O_NONBLOCK, 0);
    if (status != UCS_OK) {
        return status;
    }

    device->pd = ibv_alloc_pd(device->context);
    if (device->pd == NULL) {
        return uct_xrcinline_verbs_device_failed(device, "ibv_alloc_pd", errno);
    }

    status = uct_xrcinline_async_watch(fd, uct_xrcinline_verbs_device_on_event,
                                       device);
    if (status != UCS_OK) {
        UCT_XRCINLINE_VERBS_RELEASE(device, ibv_dealloc_pd, device->pd);
    }
    return status;
}

ucs_status_t
uct_xrcinline_verbs_device_open(uct_xrcinline_verbs_device_t *device,
                                struct ibv_device            *ibv_device)
{
    ucs_status_t status;

    *device =
            (uct_xrcinline_verbs_device_t){ .lock = PTHREAD_MUTEX_INITIALIZER };
    device->last_offset = ucs_generate_uuid((uintptr_t)device);
    ucs_list_head_init(&device->watchers);
    ucs_strncpy_zero(device->name, ibv_get_device_name(ibv_device),
                     sizeof(device->name));

    /* A container often sees devices that it may not use. */
    device->context = ibv_open_device(ibv_device);
    if (device->context == NULL) {
        return uct_xrcinline_verbs_device_log(
                device,
                ((errno == ENOMEM) || (errno == EMFILE)) ? UCS_LOG_LEVEL_ERROR :
                                                           UCS_LOG_LEVEL_DIAG,
                "ibv_open_device", errno);
    }

    status = uct_xrcinline_verbs_device_init(device);
    if (status != UCS_OK) {
        UCT_XRCINLINE_VERBS_RELEASE(device, ibv_close_device, device->context);
    }
    return status;
}

void uct_xrcinline_verbs_device_close(uct_xrcinline_verbs_device_t *device)
{
    /* UCX crashes if its last handler is modified while it is removed. */
    pthread_mutex_lock(&device->lock);
    device->is_closing = 1;
    pthread_mutex_unlock(&device->lock);

    uct_xrcinline_async_unwatch(device->context->async_fd);
    UCT_XRCINLINE_VERBS_RELEASE(device, ibv_dealloc_pd, device->pd);
    UCT_XRCINLINE_VERBS_RELEASE(device, ibv_close_device, device->context);
}

void uct_xrcinline_verbs_device_watch(uct_xrcinline_verbs_device_t  *device,
                                      uct_xrcinline_verbs_watcher_t *watcher)
{
    pthread_mutex_lock(&device->lock);
    ucs_list_add_tail(&device->watchers, &watcher->list);
    pthread_mutex_unlock(&device->lock);
}

void uct_xrcinline_verbs_device_unwatch(uct_xrcinline_verbs_device_t  *device,
                                        uct_xrcinline_verbs_watcher_t *watcher)
{
    pthread_mutex_lock(&device->lock);
    ucs_list_del(&watcher->list);
    pthread_mutex_unlock(&device->lock);
}

static struct ibv_qp *
uct_xrcinline_verbs_device_count_qp(uct_xrcinline_verbs_device_t *device,
                                    struct ibv_qp                *qp)
{
    if (qp != NULL) {
        atomic_fetch_add(&device->num_qps, 1);
    }
    return qp;
}

struct ibv_qp *uct_xrcinline_verbs_device_create_qp(
        uct_xrcinline_verbs_device_t         *device,
        const uct_xrcinline_verbs_qp_shape_t *shape)
{
    struct ibv_qp_init_attr_ex attr = { .qp_type = shape->type };
    struct ibv_qp             *qp;

    if (shape->type == IBV_QPT_XRC_RECV) {
        attr.comp_mask = IBV_QP_INIT_ATTR_XRCD;
        attr.xrcd      = shape->xrcd;
    } else {
        attr.comp_mask       = IBV_QP_INIT_ATTR_PD;
        attr.pd              = device->pd;
        attr.send_cq         = shape->send_cq;
        attr.cap.max_send_wr = shape->send_depth;
        attr.cap.max_send_sge =
                ucs_min(device->attr.max_sge, UCT_XRCINLINE_VERBS_MAX_SGE);
        attr.cap.max_inline_data = shape->max_inline;
    }

    if (shape->type == IBV_QPT_RC) {
        attr.recv_cq          = shape->recv_cq;
        attr.srq              = shape->srq;
        attr.cap.max_recv_wr  = shape->recv_depth;
        attr.cap.max_recv_sge = (shape->srq == NULL);
    }

    /* bnxt_re refuses a QP that is too large without setting errno. */
    errno = EINVAL;
    qp    = ibv_create_qp_ex(device->context, &attr);
    if ((qp != NULL) && (shape->type != IBV_QPT_XRC_RECV)) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): a number, for its grant */
        qp->qp_context = (void *)(uintptr_t)attr.cap.max_inline_data;
    }
    return uct_xrcinline_verbs_device_count_qp(device, qp);
}

void uct_xrcinline_verbs_device_destroy_qp(uct_xrcinline_verbs_device_t *device,
                                           struct ibv_qp                *qp)
{
    UCT_XRCINLINE_VERBS_RELEASE(device, ibv_destroy_qp, qp);
    atomic_fetch_sub(&device->num_qps, 1);
}

ucs_status_t
uct_xrcinline_verbs_device_query_grant(uct_xrcinline_verbs_device_t *device,
                                       struct ibv_qp *qp, uint32_t *grant_p)
{
    struct ibv_qp_init_attr init_attr = { 0 };
    struct ibv_qp_attr      attr      = { 0 };
    int                     ret;

    /* bnxt_re reports its firmware's size here, and holds posts to the one
     * that it gave at creation. */
    ret = ibv_query_qp(qp, &attr, IBV_QP_CAP | IBV_QP_PATH_MTU, &init_attr);
    *grant_p =
            ucs_min(init_attr.cap.max_inline_data, (uintptr_t)qp->qp_context);

    /* hns refuses inline data that takes a second packet. */
    if (qp->state == IBV_QPS_RTS) {
        *grant_p =
                ucs_min(*grant_p, 128U << ucs_max(attr.path_mtu, IBV_MTU_256));
    }
    return (ret == 0) ? UCS_OK :
                        uct_xrcinline_verbs_device_failed(
                                device, "ibv_query_qp",
                                uct_xrcinline_verbs_errno(ret));
}

/* A step of 2^31 over the golden ratio keeps recent ones far apart. */
uint64_t
uct_xrcinline_verbs_device_new_offset(uct_xrcinline_verbs_device_t *device)
{
    uint64_t offset =
            (uint64_t)atomic_fetch_add(&device->last_offset, 0x4f1bbcdd) << 32;

    return uct_xrcinline_verbs_device_has_offsets(device) ?
                   (offset & UCT_XRCINLINE_VERBS_OFFSET_MASK) :
                   0;
}

struct ibv_mr *
uct_xrcinline_verbs_device_register(uct_xrcinline_verbs_device_t *device,
                                    void *address, size_t length,
                                    unsigned access, uint64_t offset)
{
    struct ibv_mr *mr = ibv_reg_mr_iova2(device->pd, address, length,
                                         (uintptr_t)address + offset, access);

    if (mr != NULL) {
        atomic_fetch_add(&device->pinned, mr->length);
    }
    return mr;
}

void uct_xrcinline_verbs_device_deregister(uct_xrcinline_verbs_device_t *device,
                                           struct ibv_mr                *mr)
{
    atomic_fetch_sub(&device->pinned, mr->length);
    UCT_XRCINLINE_VERBS_RELEASE(device, ibv_dereg_mr, mr);
}
