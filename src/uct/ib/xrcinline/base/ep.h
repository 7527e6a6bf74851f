/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What the endpoints of all devices have in common: the pending queue, and
 * telling the user of a failure.
 *
 * Several endpoints may share a send queue. While any of them has a request
 * pending, only pending requests get its room, one endpoint after another. So a
 * new send never overtakes a pending one, and no endpoint starves.
 */

#ifndef UCT_XRCINLINE_EP_H_
#define UCT_XRCINLINE_EP_H_

#include "iface.h"

#define UCT_XRCINLINE_REASON_MAX 256

/* What every back end's send queue starts with */
typedef struct {
    unsigned     num_pending; /* over all its endpoints */
    ucs_status_t failure;     /* UCS_OK, or why it will never send again */
    const char  *reason;      /* to log with the failure, or NULL */
} uct_xrcinline_sq_t;

struct uct_xrcinline_ep {
    uct_base_ep_t       super;
    uct_xrcinline_sq_t *sq; /* the back end sets it */
    ucs_arbiter_group_t pending;
    ucs_list_link_t     list;
    uct_worker_cb_id_t  failure_cb_id;
    int                 failure_reported;
};

UCS_CLASS_DECLARE(uct_xrcinline_ep_t, uct_xrcinline_iface_t *);

static UCS_F_ALWAYS_INLINE uct_xrcinline_iface_t *
uct_xrcinline_ep_iface(const uct_xrcinline_ep_t *ep)
{
    return ucs_derived_of(ep->super.super.iface, uct_xrcinline_iface_t);
}

/* Log that a size is over its limit. */
ucs_status_t
uct_xrcinline_ep_too_large(const char *what, size_t size, size_t limit);

/* Whether uct_ep_check() was given no flag and no completion. Logs if not. */
int uct_xrcinline_ep_check_is_plain(unsigned                flags,
                                    const uct_completion_t *comp);

/* Log why uct_xrcinline_ep_check_short() failed. */
void uct_xrcinline_ep_log_bad_short(const uct_xrcinline_ep_t *ep, uint8_t id,
                                    size_t length);

/* Checked in every build, since a long message would overrun shared memory */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_ep_check_short(const uct_xrcinline_ep_t *ep, uint8_t id,
                             size_t length)
{
    if (ucs_unlikely((id >= UCT_AM_ID_MAX) ||
                     (length > uct_xrcinline_ep_iface(ep)->max_am_short))) {
        uct_xrcinline_ep_log_bad_short(ep, id, length);
        return 0;
    }
    return 1;
}

/* Whether all that the user asked of this endpoint has been sent */
static inline int uct_xrcinline_ep_is_caught_up(uct_xrcinline_ep_t *ep)
{
    return ucs_arbiter_group_is_empty(&ep->pending) ||
           (uct_xrcinline_ep_iface(ep)->dispatching == ep);
}

/*
 * Whether a send may go ahead. A pending request gets one send a turn while
 * others wait, since a second may come from its completion callback, and be
 * new.
 */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_ep_take_turn(uct_xrcinline_ep_t *ep)
{
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(ep);

    if (ucs_likely(ep->sq->num_pending == 0)) {
        return 1;
    }
    if (iface->dispatching != ep) {
        return 0;
    }
    if (ep->sq->num_pending > 1) {
        iface->dispatching = NULL;
    }
    return 1;
}

/* Have the next progress call tell the user's error handler, if the queue has
 * failed and the handler does not know. */
void uct_xrcinline_ep_report_failure(uct_xrcinline_ep_t *ep);

/*
 * The result of a send that could not be made. If the queue has failed, the
 * next progress call runs the pending requests and then tells the user's error
 * handler. Until then sends get UCS_ERR_NO_RESOURCE, and from then on the
 * failure itself.
 */
ucs_status_t uct_xrcinline_ep_refuse(uct_xrcinline_ep_t *ep);

UCT_XRCINLINE_IFACE_OP(ep_pending_add)   uct_xrcinline_ep_pending_add;
UCT_XRCINLINE_IFACE_OP(ep_pending_purge) uct_xrcinline_ep_pending_purge;

/* Run the pending requests that have room; returns how many made progress. */
unsigned uct_xrcinline_pending_dispatch(uct_xrcinline_iface_t *iface);

#endif
