/* SPDX-License-Identifier: BSD-3-Clause */

/* What the interfaces of all devices have in common. */

#ifndef UCT_XRCINLINE_IFACE_H_
#define UCT_XRCINLINE_IFACE_H_

#include "caps.h"
#include "report.h"
#include "settings.h"
#include "wakeup.h"

#include <ucs/async/async.h>
#include <ucs/datastruct/arbiter.h>

typedef struct uct_xrcinline_ep uct_xrcinline_ep_t;

typedef struct uct_xrcinline_iface uct_xrcinline_iface_t;

/* Of one operation, in seconds, for UCP's choice of protocols */
typedef struct {
    double send;
    double completion;
    double receive;
    double bandwidth; /* in bytes a second; 0 for the interface's */
} uct_xrcinline_costs_t;

/* What a back end tells the common code about its device */
typedef struct {
    uct_iface_ops_t *ops;
    const char      *device;
    const char      *mode;
    /* Whether the endpoint's queue has room for an operation of any kind */
    int (*ep_is_ready)(uct_xrcinline_ep_t *ep);
    /* The address is sound. */
    int (*ep_leads_to)(const uct_xrcinline_ep_t *ep,
                       const uct_iface_addr_t   *address);
    /* Why these cannot be reached, or NULL. The second may be NULL. */
    const char *(*why_unreachable)(uct_xrcinline_iface_t   *iface,
                                   const uct_device_addr_t *device,
                                   const uct_iface_addr_t  *address);
    ucs_status_t (*event_arm)(uct_iface_h iface, unsigned events);
    uct_xrcinline_costs_t (*estimate)(uct_ep_operation_t operation);
} uct_xrcinline_device_t;

#define UCT_XRCINLINE_DEVICE_OP(_entry) \
    UCT_XRCINLINE_FUNC(uct_xrcinline_device_t, _entry)

/* What only xrcinline-info and other readers of UCX's VFS need */
typedef struct {
    char   mode_reason[128];
    size_t inline_asked;
    size_t base_bytes;   /* shared, or locked */
    size_t growth_bytes; /* the most that traffic adds */
    size_t qp_bytes;     /* an estimate, for each send QP */
    size_t peer_bytes; /* locked, for each peer that it sends to and hears from
                        */
} uct_xrcinline_vfs_info_t;

struct uct_xrcinline_iface {
    uct_base_iface_t         super;
    ucs_arbiter_t            arbiter;
    uct_xrcinline_ep_t      *dispatching; /* whose pending request is running */
    ucs_list_link_t          eps;
    uct_xrcinline_counters_t counters;
    size_t                   max_am_short;
    uct_xrcinline_caps_t     caps;
    uct_xrcinline_device_t   device;
    ucs_time_t               linger;
    uint32_t                 max_poll;
    uct_xrcinline_wakeup_t   wakeup; /* the back end initializes it */
    unsigned num_unreported; /* failures, until the next progress call */
    int      saw_bad_address;
    int      saw_other_seg_size;
    int      report;
    uct_xrcinline_vfs_info_t vfs_info;
};

UCS_CLASS_DECLARE(uct_xrcinline_iface_t, const uct_xrcinline_device_t *,
                  uct_md_h, uct_worker_h, const uct_iface_params_t *,
                  const uct_xrcinline_iface_config_t *);

/*
 * UCP may create an endpoint in the async thread while the worker's thread
 * makes progress. It holds the worker's async lock then, so that lock guards
 * the list of endpoints and the tables of peers. It is recursive.
 */
static inline void uct_xrcinline_iface_lock(const uct_xrcinline_iface_t *iface)
{
    UCS_ASYNC_BLOCK(iface->super.worker->async);
}

static inline void
uct_xrcinline_iface_unlock(const uct_xrcinline_iface_t *iface)
{
    UCS_ASYNC_UNBLOCK(iface->super.worker->async);
}

/* Complete the caps with what the back end was granted. */
void uct_xrcinline_iface_set_grant(uct_xrcinline_iface_t *iface,
                                   size_t max_inline, size_t max_iov);

/* Why a peer with such bounce buffers is unreachable, or NULL. UCP needs both
 * directions, so larger ones do not do either. */
const char *uct_xrcinline_iface_compare_seg_size(uct_xrcinline_iface_t *iface,
                                                 uint32_t peer_seg_size);

/* Log an error unless a peer's bounce buffers can take our messages. */
ucs_status_t
uct_xrcinline_iface_check_seg_size(const uct_xrcinline_iface_t *iface,
                                   uint32_t                     peer_seg_size);

/* Fill in all attributes but the costs. */
void uct_xrcinline_iface_query(uct_xrcinline_iface_t *iface,
                               uct_iface_attr_t      *attr);

UCT_XRCINLINE_IFACE_OP(iface_is_reachable) uct_xrcinline_iface_is_reachable;

/* The address is sound. */
int uct_xrcinline_iface_has_device_address(uct_xrcinline_iface_t   *iface,
                                           const uct_device_addr_t *device);

ucs_status_t
uct_xrcinline_iface_estimate_perf(uct_iface_h tl_iface, uct_perf_attr_t *attr);

/* In vfs.c */
void uct_xrcinline_iface_vfs_refresh(uct_iface_h tl_iface);

UCT_XRCINLINE_IFACE_OP(iface_event_fd_get) uct_xrcinline_iface_event_fd_get;
UCT_XRCINLINE_IFACE_OP(iface_event_arm)    uct_xrcinline_iface_event_arm;

/*
 * A back end's destructor starts with this: stop progress, destroy the
 * endpoints that the user left, and print the report.
 */
void uct_xrcinline_iface_shut_down(uct_xrcinline_iface_t *iface);

#endif
