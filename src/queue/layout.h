/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Where the parts of a receive queue lie in its segment:
 *
 *     header | doorbell | FIFOs | duplexes | rings | duplex buffers |
 *     bounce buffers
 *
 * The size depends on the geometry alone, never on the number of senders. Each
 * process works from a checked private copy of the geometry.
 */

#ifndef XI_LAYOUT_H_
#define XI_LAYOUT_H_

#include "doorbell.h"
#include "duplex.h"
#include "gate.h"
#include "record.h"
#include <os/process.h>
#include <os/segment.h>

#include <stddef.h>

/* Covers the segment, its records and its commands */
#define XI_LAYOUT_VERSION 9
#define XI_LAYOUT_MAGIC   0x51495258 /* "XRIQ" */

#define XI_LAYOUT_MIN_FIFOS       2
#define XI_LAYOUT_MAX_FIFOS       64
#define XI_LAYOUT_MIN_RING        4096
#define XI_LAYOUT_MAX_RING        16777216
#define XI_LAYOUT_MAX_SPARES      32768
#define XI_LAYOUT_MAX_BUFFER_SIZE 1048576
#define XI_LAYOUT_MAX_ALIGN       4096 /* what any mapping is aligned to */

typedef struct {
    uint32_t num_fifos;
    uint32_t ring_size;     /* bytes in each FIFO; a power of 2 */
    uint32_t fifo_buffers;  /* bounce buffers in each FIFO; a power of 2 */
    uint32_t spare_buffers; /* bounce buffers that the user may keep at once */
    uint32_t buffer_size;   /* payload bytes in a bounce buffer */
    uint32_t headroom;      /* the receiver's own bytes before each payload */
    uint32_t align;         /* of a bounce buffer's headroom; a power of 2 */
} xi_geometry_t;

typedef struct {
    uint32_t      magic;
    uint32_t      version;
    xi_geometry_t geometry;
    uint64_t      process_id; /* these two are for xi_process_t */
    uint64_t      id_address;
    xi_doorbell_t doorbell;
} xi_layout_header_t;

static_assert(sizeof(xi_layout_header_t) == 640, "bump XI_LAYOUT_VERSION");

/* One process's view of a queue */
typedef struct {
    xi_geometry_t        geometry;
    xi_doorbell_t       *doorbell;
    xi_fifo_t           *fifos;
    char                *rings;
    char                *payloads; /* of bounce buffer 0 */
    size_t               buffer_stride;
    xi_duplex_control_t *duplexes;
    char                *duplex_payloads; /* of buffer 0 of the first */
} xi_layout_t;

/* Returns NULL if the geometry is within the limits, or else what is wrong. */
const char *xi_geometry_check(const xi_geometry_t *geometry);

/* Bytes of segment needed by a geometry that passed the check */
size_t xi_geometry_segment_size(const xi_geometry_t *geometry);

/* Lay out an empty queue in a new segment of the size above. */
void xi_layout_format(xi_layout_t *layout, const xi_segment_t *segment,
                      const xi_geometry_t *geometry);

/* Read a peer's segment. Returns NULL, or else what is wrong with it. */
const char *xi_layout_parse(xi_layout_t *layout, const xi_segment_t *segment);

/* How to copy to and from the receiver, whom we know by this PID */
xi_process_t xi_layout_receiver(const xi_segment_t *segment, pid_t pid);

/* Map the pages that the first senders will use, to spare them the faults. */
void xi_layout_warm_up(const xi_layout_t *layout);

XI_INLINE unsigned xi_geometry_num_buffers(const xi_geometry_t *geometry)
{
    return (geometry->num_fifos * geometry->fifo_buffers) +
           geometry->spare_buffers;
}

/*
 * A record that starts near the end of a ring runs on into slack behind it,
 * while the position wraps as usual. So records are never split or padded.
 */
XI_INLINE size_t xi_geometry_ring_stride(const xi_geometry_t *geometry)
{
    return geometry->ring_size + xi_align_up(XI_RECORD_MAX_SIZE, XI_LINE_SIZE);
}

XI_INLINE char *xi_layout_ring(const xi_layout_t *layout, unsigned fifo)
{
    return layout->rings + (fifo * xi_geometry_ring_stride(&layout->geometry));
}

XI_INLINE char *xi_layout_payload(const xi_layout_t *layout, unsigned buffer)
{
    xi_assert(buffer < xi_geometry_num_buffers(&layout->geometry));
    return layout->payloads + (buffer * layout->buffer_stride);
}

#endif
