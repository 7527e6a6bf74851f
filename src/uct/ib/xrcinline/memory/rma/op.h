/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An operation on a peer's private memory that is under way.
 *
 * A peer has one job at most. It counts as a pending request, so everything
 * else waits behind it, and a fence has nothing to do.
 */

#ifndef UCT_XRCINLINE_SHM_JOB_H_
#define UCT_XRCINLINE_SHM_JOB_H_

#include "method.h"
#include "permit.h"

#include <os/process.h>

#define UCT_XRCINLINE_SHM_MAX_IOV 16

/* A short or bcopy access fits a mailbox's buffer at once. UCP moves anything
 * longer with zero-copy. */
#define UCT_XRCINLINE_SHM_MAX_COPY 32768

typedef struct uct_xrcinline_shm_peer uct_xrcinline_shm_peer_t;
typedef struct uct_xrcinline_shm_ep   uct_xrcinline_shm_ep_t;

typedef struct {
    uct_xrcinline_shm_ep_t *ep; /* NULL if there is no job */
    /* Returns UCS_INPROGRESS, or how the job ended */
    ucs_status_t (*step)(uct_xrcinline_shm_peer_t *peer);
    uct_completion_t *comp; /* or NULL */
    ucs_list_link_t   list;

    /* Of the last operation begun, job or not */
    uct_xrcinline_shm_permit_t permit;
    xi_command_t               posted; /* or to be */

    xi_mailbox_t *mailbox; /* or NULL */
    char         *buffer;  /* the mailbox's, or its old value */
    uint64_t      seen;    /* the mailbox's status at the last step */

    /* Of a request */
    uct_unpack_callback_t unpack; /* or NULL */
    void                 *arg;

    /* Of a transfer. The current entry of its list shrinks as it goes. */
    int          is_put;
    struct iovec iov[UCT_XRCINLINE_SHM_MAX_IOV];
    unsigned     iov_index;
    unsigned     iov_count;
    uint64_t     address;  /* that matches the current entry */
    size_t       hole;     /* bytes still to move before "skip" */
    size_t       skip;     /* bytes that the peer has moved already */
    int          is_alone; /* in the next round, since a copy has failed */

    /* Of its memory, unless that is private */
    uct_xrcinline_shm_mapping_t *mapping; /* or NULL */
    uintptr_t                    shift;   /* from its addresses to ours */

    /* Of its current round */
    uct_xrcinline_shm_way_t way;
    int                     may_copy; /* ourselves */
    size_t                  moved;    /* by us */
    ucs_time_t              started;
    ucs_time_t              heard; /* from the peer; 0 if we must wait anyway */
    unsigned                num_served; /* by the interface, as a ring began */
} uct_xrcinline_shm_job_t;

/* A mailbox of the peer's that is free for a job of this kind, or NULL */
xi_mailbox_t *
uct_xrcinline_shm_job_find_mailbox(const uct_xrcinline_shm_peer_t *peer,
                                   xi_command_kind_t               kind);

/* Returns 0 if there is none. */
int uct_xrcinline_shm_job_take_mailbox(uct_xrcinline_shm_peer_t *peer,
                                       xi_command_kind_t         kind);

/* Offer job.posted on the mailbox, up to this limit. */
void uct_xrcinline_shm_job_post(uct_xrcinline_shm_peer_t *peer, uint64_t limit);

/* Have the peer look at the mailbox, even if it sleeps. */
void uct_xrcinline_shm_job_call(uct_xrcinline_shm_peer_t *peer);

/* Take the job back and free the mailbox, unless the status is out of date or
 * the peer is at work. */
int uct_xrcinline_shm_job_withdraw(uct_xrcinline_shm_peer_t *peer,
                                   uint64_t                  status);

/* Logs that the peer has no region for the job's key. */
ucs_status_t
uct_xrcinline_shm_job_refused(const uct_xrcinline_shm_peer_t *peer);

/* Needs job.permit and job.posted. */
uct_xrcinline_shm_permit_result_t
uct_xrcinline_shm_job_enter(uct_xrcinline_shm_peer_t *peer);

/* Have progress calls take the next steps, and then complete. */
void uct_xrcinline_shm_job_start(
        uct_xrcinline_shm_ep_t *ep,
        ucs_status_t (*step)(uct_xrcinline_shm_peer_t *),
        uct_completion_t *comp);

void uct_xrcinline_shm_job_end(uct_xrcinline_shm_peer_t *peer,
                               ucs_status_t              status);

/* End a job that uses the caller's memory, if that can be done now. One that
 * does not is left for the peer to finish. */
int uct_xrcinline_shm_job_cancel(uct_xrcinline_shm_peer_t *peer);

/* The same, waiting if need be */
void uct_xrcinline_shm_job_abandon(uct_xrcinline_shm_peer_t *peer);

/* Post a job that the peer does in one go, and whose result, if any, is
 * unpacked from the mailbox's buffer. Needs the mailbox, and job.posted. */
void uct_xrcinline_shm_job_request(uct_xrcinline_shm_ep_t *ep,
                                   uct_unpack_callback_t unpack, void *arg,
                                   uct_completion_t *comp);

/* Whether a step would find something new. The peer wakes us for that. */
int uct_xrcinline_shm_job_has_news(const uct_xrcinline_shm_peer_t *peer);

/* Returns whether it got anywhere. */
int uct_xrcinline_shm_job_progress(uct_xrcinline_shm_peer_t *peer);

#endif
