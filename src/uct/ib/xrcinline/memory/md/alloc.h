/* SPDX-License-Identifier: BSD-3-Clause */

/* Allocating memory that peers can map. */

#ifndef UCT_XRCINLINE_SHM_ALLOC_H_
#define UCT_XRCINLINE_SHM_ALLOC_H_

#include "md.h"

ucs_status_t uct_xrcinline_shm_mem_alloc(uct_md_h tl_md, size_t *length_p,
                                         void **address_p, unsigned flags,
                                         const char *name, uct_mem_h *memh_p);

ucs_status_t uct_xrcinline_shm_mem_free(uct_md_h tl_md, uct_mem_h memh);

#endif
