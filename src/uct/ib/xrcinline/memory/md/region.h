/* SPDX-License-Identifier: BSD-3-Clause */

/* Registering and allocating memory on the memory device. */

#ifndef UCT_XRCINLINE_SHM_REGION_H_
#define UCT_XRCINLINE_SHM_REGION_H_

#include "md.h"

ucs_status_t uct_xrcinline_shm_regions_init(uct_xrcinline_shm_md_t *md);

void uct_xrcinline_shm_regions_cleanup(uct_xrcinline_shm_md_t *md);

ucs_status_t uct_xrcinline_shm_mem_reg(uct_md_h tl_md, void *address,
                                       size_t length, unsigned flags,
                                       uct_mem_h *memh_p);

void uct_xrcinline_shm_mem_dereg(uct_md_h tl_md, uct_mem_h memh,
                                 uct_completion_t *comp);

/* NULL if memory has run out, which is logged */
uct_xrcinline_shm_region_t *
uct_xrcinline_shm_region_create(uct_xrcinline_shm_md_t *md, void *address,
                                size_t length);

/* The completion, if any, comes when no revocable key reaches it any more. */
void uct_xrcinline_shm_region_destroy(uct_xrcinline_shm_md_t     *md,
                                      uct_xrcinline_shm_region_t *region,
                                      uct_completion_t           *comp);

/* Open the domain's socket, if it is not yet. Needs the lock. */
int uct_xrcinline_shm_segments_listen(uct_xrcinline_shm_md_t *md);

/* Let peers in through the gate. If that fails, they must ask us instead. */
int uct_xrcinline_shm_region_open_gate(uct_xrcinline_shm_md_t     *md,
                                       uct_xrcinline_shm_region_t *region);

int uct_xrcinline_shm_regions_exist(uct_xrcinline_shm_md_t *md);

/* The live region that a peer's job stays within, or NULL. It cannot be revoked
 * until uct_xrcinline_shm_region_end_service(). */
uct_xrcinline_shm_region_t *
uct_xrcinline_shm_region_begin_service(uct_xrcinline_shm_md_t *md,
                                       const xi_command_t     *job);

void uct_xrcinline_shm_region_end_service(uct_xrcinline_shm_md_t     *md,
                                          uct_xrcinline_shm_region_t *region);

int uct_xrcinline_shm_regions_are_retiring(uct_xrcinline_shm_md_t *md);

/* Complete the revocations that can be. Returns how many. */
unsigned uct_xrcinline_shm_regions_retire(uct_xrcinline_shm_md_t *md);

/* Take back the passes of dead peers. */
void uct_xrcinline_shm_regions_reclaim(uct_xrcinline_shm_md_t *md);

#endif
