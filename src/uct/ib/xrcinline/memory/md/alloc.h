/* SPDX-License-Identifier: BSD-3-Clause */

/* Allocating memory that peers can map. */

#ifndef UCT_XRCINLINE_SHM_ALLOC_H_
#define UCT_XRCINLINE_SHM_ALLOC_H_

#include "md.h"

UCT_XRCINLINE_BACKEND_OP(mem_alloc) uct_xrcinline_shm_mem_alloc;
UCT_XRCINLINE_BACKEND_OP(mem_free)  uct_xrcinline_shm_mem_free;

#endif
