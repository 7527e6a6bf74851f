/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Protection domains, memory regions, and access to clients' memory.
 *
 * Each client hands over its /proc/self/mem. That needs no right to trace it,
 * and works while it sleeps or is stopped, as an adapter's DMA does.
 */

#ifndef FAB_MEMORY_H_
#define FAB_MEMORY_H_

#include "object.h"

extern const fab_class_t fab_pd_class;

/* Memory that an operation may touch: its keys have been checked. */
typedef struct {
    int      memory_fd;
    char    *bytes; /* in the fabric itself, instead of the pieces */
    uint64_t length;
    unsigned num_pieces;
    struct {
        uint64_t address, length;
    } pieces[SH_MAX_SGE];
} fab_buffer_t;

typedef enum {
    FAB_COPY_DONE,
    FAB_COPY_BAD_SOURCE,
    FAB_COPY_BAD_TARGET,
    FAB_COPY_ORPHANED /* one of the processes is dying */
} fab_copy_result_t;

/* These return whether every key allows the access. */
int fab_buffer_local(fab_buffer_t *buffer, const fab_object_t *pd,
                     const struct ibv_sge *list, unsigned count,
                     unsigned access);
int fab_buffer_remote(fab_buffer_t *buffer, const fab_object_t *pd,
                      uint64_t iova, uint64_t length, uint32_t rkey,
                      unsigned access);

void fab_buffer_own(fab_buffer_t *buffer, void *bytes, uint64_t length);

/* Copy all of the source, in ascending order. The target is no shorter. */
fab_copy_result_t
fab_buffer_copy(const fab_buffer_t *target, const fab_buffer_t *source);

/* How late a device with SH_IS_LATE is */
#define FAB_LATENESS (2 * FAB_MSEC)

/* The same for a write that relaxed PCIe ordering holds up. One at a time is
 * held, and the others pass it. */
fab_copy_result_t
fab_buffer_copy_late(const fab_buffer_t *target, const fab_buffer_t *source);

/* Let that one land, as it does before any request but a write. */
void fab_memory_settle(void);

/* These addresses lost their pages, so the client's regions lose them too. */
void fab_memory_forget(fab_client_t *client, uint64_t start, uint64_t end);

fab_handler_t fab_op_create_pd, fab_op_create_mr;

#endif
