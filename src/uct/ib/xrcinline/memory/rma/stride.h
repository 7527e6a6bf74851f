/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Telling a strided put or get from other short accesses. MPI makes one access
 * of each block, and a system call for each would be slower than having the
 * target copy them in a burst.
 */

#ifndef UCT_XRCINLINE_SHM_RMA_STRIDE_H_
#define UCT_XRCINLINE_SHM_RMA_STRIDE_H_

#include <ucs/time/time.h>

/* Blocks in a row before a burst. Each burst that does not pay doubles it. */
#define UCT_XRCINLINE_SHM_STRIDE_MIN_RUN       16
#define UCT_XRCINLINE_SHM_STRIDE_MAX_DOUBLINGS 8

/* A burst pays if the target serves a run of blocks, or this many bytes. */
#define UCT_XRCINLINE_SHM_STRIDE_MIN_BYTES 32768

/* A caller that takes longer between two does something else meanwhile. */
#define UCT_XRCINLINE_SHM_STRIDE_MAX_GAP_USEC 2

/* Zeroed memory is a record of nothing. */
typedef struct {
    uint64_t   address; /* these two are the last access's */
    size_t     length;
    ucs_time_t last_end;
    unsigned   run;
    unsigned   doublings;
} uct_xrcinline_shm_stride_t;

/* Note an access, and return whether it should begin a burst. One that had to
 * wait for the last is taken as prompt. */
static inline int
uct_xrcinline_shm_stride_note(uct_xrcinline_shm_stride_t *stride,
                              uint64_t address, size_t length, int had_to_wait)
{
    int follows = (length == stride->length) && (address > stride->address) &&
                  (had_to_wait ||
                   (ucs_get_time() - stride->last_end <
                    ucs_time_from_usec(UCT_XRCINLINE_SHM_STRIDE_MAX_GAP_USEC)));

    stride->run     = follows ? (stride->run + 1) : 0;
    stride->address = address;
    stride->length  = length;
    return (stride->run >> stride->doublings) >=
           UCT_XRCINLINE_SHM_STRIDE_MIN_RUN;
}

static inline void
uct_xrcinline_shm_stride_note_end(uct_xrcinline_shm_stride_t *stride)
{
    stride->last_end = ucs_get_time();
}

/* The target has served this many of a burst's blocks. */
static inline void
uct_xrcinline_shm_stride_note_burst(uct_xrcinline_shm_stride_t *stride,
                                    unsigned served, size_t length)
{
    if ((served >= UCT_XRCINLINE_SHM_STRIDE_MIN_RUN) ||
        (served * length >= UCT_XRCINLINE_SHM_STRIDE_MIN_BYTES)) {
        stride->doublings = 0;
    } else {
        stride->doublings +=
                (stride->doublings < UCT_XRCINLINE_SHM_STRIDE_MAX_DOUBLINGS);
        stride->run = 0;
    }
}

#endif
