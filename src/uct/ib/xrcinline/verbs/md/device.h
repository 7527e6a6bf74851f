/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An opened RDMA device: its context and protection domain, its asynchronous
 * events, and the words for what goes wrong on it. Any thread may use one.
 */

#ifndef UCT_XRCINLINE_VERBS_MD_DEVICE_H_
#define UCT_XRCINLINE_VERBS_MD_DEVICE_H_

#include <ucs/datastruct/list.h>
#include <ucs/debug/log.h>
#include <ucs/sys/math.h>
#include <ucs/type/status.h>

#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>

/* Gather entries in a send QP. More would widen every queue entry. */
#define UCT_XRCINLINE_VERBS_MAX_SGE 4

/* The reason to give for what follows from a call that failed */
#define UCT_XRCINLINE_VERBS_OUR_FAULT "a call failed here, as logged above"

typedef struct uct_xrcinline_verbs_watcher uct_xrcinline_verbs_watcher_t;

/* Hears of a device's events, in UCX's async thread. The QP's number comes only
 * with IBV_EVENT_QP_LAST_WQE_REACHED. */
struct uct_xrcinline_verbs_watcher {
    void (*notify)(uct_xrcinline_verbs_watcher_t *watcher,
                   enum ibv_event_type event, uint32_t qp_num);
    ucs_list_link_t list;
};

typedef struct {
    struct ibv_context    *context;
    struct ibv_pd         *pd;
    struct ibv_device_attr attr;
    char                   name[IBV_SYSFS_NAME_MAX];
    atomic_uint            num_qps;
    atomic_size_t          pinned;      /* bytes registered */
    atomic_uint            last_offset; /* in units of 4 GiB */
    pthread_mutex_t        lock;        /* of the watchers */
    ucs_list_link_t        watchers;
    int                    is_closing; /* under the lock too */
} uct_xrcinline_verbs_device_t;

/* What a QP is created with */
typedef struct {
    enum ibv_qp_type type;
    struct ibv_cq   *send_cq;
    struct ibv_cq   *recv_cq;
    struct ibv_srq  *srq;
    struct ibv_xrcd *xrcd;
    uint32_t         send_depth;
    uint32_t         recv_depth;
    uint32_t         max_inline;
} uct_xrcinline_verbs_qp_shape_t;

ucs_status_t
uct_xrcinline_verbs_device_open(uct_xrcinline_verbs_device_t *device,
                                struct ibv_device            *ibv_device);

void uct_xrcinline_verbs_device_close(uct_xrcinline_verbs_device_t *device);

void uct_xrcinline_verbs_device_watch(uct_xrcinline_verbs_device_t  *device,
                                      uct_xrcinline_verbs_watcher_t *watcher);

void uct_xrcinline_verbs_device_unwatch(uct_xrcinline_verbs_device_t  *device,
                                        uct_xrcinline_verbs_watcher_t *watcher);

/* Log a call's failure with its remedy, and return the matching status. */
ucs_status_t
uct_xrcinline_verbs_device_failed(const uct_xrcinline_verbs_device_t *device,
                                  const char *call, int error);

/* The same for a call that pins about this many bytes */
ucs_status_t uct_xrcinline_verbs_device_pin_failed(
        const uct_xrcinline_verbs_device_t *device, ucs_log_level_t level,
        const char *call, int error, size_t bytes);

/* The same for the creation of a QP */
ucs_status_t
uct_xrcinline_verbs_device_qp_failed(const uct_xrcinline_verbs_device_t *device,
                                     int                                 error);

/* Returns NULL with errno set, and logs nothing. */
struct ibv_qp *uct_xrcinline_verbs_device_create_qp(
        uct_xrcinline_verbs_device_t         *device,
        const uct_xrcinline_verbs_qp_shape_t *shape);

void uct_xrcinline_verbs_device_destroy_qp(uct_xrcinline_verbs_device_t *device,
                                           struct ibv_qp                *qp);

/* The inline bytes that a QP was really granted: the smaller of what a query
 * says and what its creation said, which its qp_context holds. Once it is
 * connected, no more than its path's MTU. */
ucs_status_t
uct_xrcinline_verbs_device_query_grant(uct_xrcinline_verbs_device_t *device,
                                       struct ibv_qp *qp, uint32_t *grant_p);

/*
 * mlx5 hands a freed key to the very next registration, and under XRC the next
 * process may get a dead one's SRQ number too. So each region that peers can
 * reach gets an offset of its own, which the adapter adds to its addresses. A
 * stale key then comes with an address that is outside the new region.
 *
 * Every driver with XRC takes such an offset. Some others ignore it, so they
 * get none, and cannot revoke a key.
 */
static inline int uct_xrcinline_verbs_device_has_offsets(
        const uct_xrcinline_verbs_device_t *device)
{
    return (device->attr.device_cap_flags & IBV_DEVICE_XRC) != 0;
}

/* The bits that a new offset may have */
#define UCT_XRCINLINE_VERBS_OFFSET_MASK UINT64_C(0x7fffffff00000000)

uint64_t
uct_xrcinline_verbs_device_new_offset(uct_xrcinline_verbs_device_t *device);

/* Returns NULL with errno set, and logs nothing. */
struct ibv_mr *
uct_xrcinline_verbs_device_register(uct_xrcinline_verbs_device_t *device,
                                    void *address, size_t length,
                                    unsigned access, uint64_t offset);

void uct_xrcinline_verbs_device_deregister(uct_xrcinline_verbs_device_t *device,
                                           struct ibv_mr                *mr);

/* All that peers may do to memory here */
static inline unsigned uct_xrcinline_verbs_device_remote_access(
        const uct_xrcinline_verbs_device_t *device)
{
    return IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
           ((device->attr.atomic_cap != IBV_ATOMIC_NONE) ?
                    IBV_ACCESS_REMOTE_ATOMIC :
                    0);
}

/* Some calls return the error, and others -1. */
static inline int uct_xrcinline_verbs_errno(int ret)
{
    return (ret < 0) ? errno : ret;
}

/* Warns unless ret is 0, and returns whether it did. */
int uct_xrcinline_verbs_device_release_failed(
        const uct_xrcinline_verbs_device_t *device, const char *call, int ret);

/* Destroying takes a command to the adapter, which can fail for a moment's lack
 * of memory. The object then still exists, so it gets a second try. */
#define UCT_XRCINLINE_VERBS_RELEASE_AS(_device, _name, _call, _object) \
    ((void)(uct_xrcinline_verbs_device_release_failed(_device, _name, \
                                                      _call(_object)) && \
            uct_xrcinline_verbs_device_release_failed(_device, _name, \
                                                      _call(_object))))

#define UCT_XRCINLINE_VERBS_RELEASE(_device, _call, _object) \
    UCT_XRCINLINE_VERBS_RELEASE_AS(_device, #_call, _call, _object)

#endif
