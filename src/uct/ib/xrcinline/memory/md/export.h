/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The segments that a domain lets its peers map: its own, and the shared
 * heap's. Each holds a descriptor, which peers take through /proc or ask the
 * domain's socket for. Any thread may call.
 */

#ifndef UCT_XRCINLINE_SHM_MD_EXPORT_H_
#define UCT_XRCINLINE_SHM_MD_EXPORT_H_

#include <heap/heap.h>
#include <os/attach.h>
#include <os/lock.h>
#include <ucs/datastruct/pgtable.h>
#include <ucs/datastruct/ptr_array.h>

#include <stdatomic.h>

/* With the domain's address, this names one segment. */
typedef struct {
    uint64_t id; /* 0 if there is none */
    int32_t  fd;
} UCS_S_PACKED uct_xrcinline_shm_export_name_t;

typedef struct {
    ucs_pgt_region_t                pages;
    uct_xrcinline_shm_export_name_t name;
} uct_xrcinline_shm_export_t;

typedef struct {
    xi_lock_t        lock;
    ucs_pgtable_t    by_address;
    ucs_ptr_array_t  by_fd;
    uint64_t         last_serial;
    atomic_int       has_socket; /* it is opened for the first segment */
    xi_socket_t      socket;
    pid_t            pid;
    const xi_heap_t *heap; /* or NULL */
    int              heap_timer;
} uct_xrcinline_shm_exports_t;

ucs_status_t
uct_xrcinline_shm_exports_init(uct_xrcinline_shm_exports_t *exports);

void uct_xrcinline_shm_exports_cleanup(uct_xrcinline_shm_exports_t *exports);

/* Answer the requests that are waiting. */
void uct_xrcinline_shm_exports_serve(uct_xrcinline_shm_exports_t *exports);

/* Make a zeroed segment of whole pages, in place of what is at "fixed" unless
 * that is NULL. Returns NULL if it cannot. If it could not keep the descriptor,
 * the memory is there, but has no name. */
void *uct_xrcinline_shm_export_create(uct_xrcinline_shm_exports_t *exports,
                                      uct_xrcinline_shm_export_t  *segment,
                                      const char *label, size_t size,
                                      void *fixed);

/* Peers keep their mappings, but not the pages. */
void uct_xrcinline_shm_export_destroy(uct_xrcinline_shm_exports_t *exports,
                                      uct_xrcinline_shm_export_t  *segment);

/* The segment that has all these bytes, if there is one */
xi_segment_ref_t
uct_xrcinline_shm_exports_find(uct_xrcinline_shm_exports_t *exports,
                               uint64_t address, size_t length);

static inline xi_segment_addr_t
uct_xrcinline_shm_export_address(xi_socket_addr_t domain, pid_t pid,
                                 uct_xrcinline_shm_export_name_t name)
{
    return (xi_segment_addr_t){ domain, name.id, pid, name.fd };
}

#endif
