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

ucs_status_t
uct_xrcinline_shm_mem_dereg(uct_md_h                         tl_md,
                            const uct_md_mem_dereg_params_t *params);

ucs_status_t
uct_xrcinline_shm_mem_alloc(uct_md_h tl_md, size_t *length_p, void **address_p,
                            ucs_memory_type_t mem_type, unsigned flags,
                            const char *name, uct_mem_h *memh_p);

ucs_status_t uct_xrcinline_shm_mem_free(uct_md_h tl_md, uct_mem_h memh);

int uct_xrcinline_shm_regions_exist(uct_xrcinline_shm_md_t *md);

/* Whether a peer's job names a live region, and stays within it */
int uct_xrcinline_shm_regions_allow(uct_xrcinline_shm_md_t *md,
                                    const xi_job_t         *job);

#endif
