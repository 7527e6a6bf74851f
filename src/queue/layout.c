/* SPDX-License-Identifier: BSD-3-Clause */

#include "layout.h"

/* Of each ring and each FIFO's buffers, at most */
#define XI_LAYOUT_MAX_WARM 65536

static_assert(XI_LAYOUT_MAX_FIFOS * XI_FIFO_MAX_BUFFERS + XI_LAYOUT_MAX_SPARES <
                      UINT16_MAX,
              "a slot holds a buffer's number in 16 bits");
static_assert(XI_LAYOUT_MIN_RING >= XI_RECORD_MAX_SIZE + XI_RECORD_ALIGN,
              "any ring takes any sender's largest record");

static_assert(XI_DUPLEX_EXTRA_ROOM % XI_LAYOUT_MAX_ALIGN == 0,
              "a long buffer keeps the next one aligned");

static int xi_is_pow2_in(uint32_t value, uint32_t min, uint32_t max)
{
    return (value >= min) && (value <= max) && ((value & (value - 1)) == 0);
}

const char *xi_geometry_check(const xi_geometry_t *geometry)
{
    if ((geometry->num_fifos < XI_LAYOUT_MIN_FIFOS) ||
        (geometry->num_fifos > XI_LAYOUT_MAX_FIFOS)) {
        return "the number of FIFOs is out of range";
    }
    if (!xi_is_pow2_in(geometry->ring_size, XI_LAYOUT_MIN_RING,
                       XI_LAYOUT_MAX_RING)) {
        return "the size of a FIFO is out of range";
    }
    if (!xi_is_pow2_in(geometry->fifo_buffers, 1, XI_FIFO_MAX_BUFFERS) ||
        (geometry->spare_buffers > XI_LAYOUT_MAX_SPARES)) {
        return "the number of bounce buffers is out of range";
    }
    if ((geometry->buffer_size == 0) ||
        (geometry->buffer_size > XI_LAYOUT_MAX_BUFFER_SIZE)) {
        return "the size of a bounce buffer is out of range";
    }
    if (geometry->headroom > XI_LAYOUT_MAX_BUFFER_SIZE) {
        return "the receive headroom is above 1 MiB";
    }
    if (!xi_is_pow2_in(geometry->align, 1, XI_LAYOUT_MAX_ALIGN)) {
        return "the receive alignment is not a power of 2 up to 4096";
    }
    return NULL;
}

/* Where each part starts, and the end */
typedef struct {
    size_t duplexes, rings, duplex_buffers, buffers, end;
    size_t buffer_stride;
} xi_offsets_t;

static xi_offsets_t xi_geometry_offsets(const xi_geometry_t *geometry)
{
    size_t fifos = geometry->num_fifos;
    size_t stride =
            xi_align_up((size_t)geometry->headroom + geometry->buffer_size,
                        geometry->align);
    size_t       duplex = xi_duplex_offset(stride, XI_DUPLEX_NUM_BUFFERS);
    xi_offsets_t at     = { .buffer_stride = stride };

    at.duplexes = sizeof(xi_layout_header_t) + (fifos * sizeof(xi_fifo_t));
    at.rings =
            at.duplexes + (XI_DUPLEX_NUM_HOSTED * sizeof(xi_duplex_control_t));
    at.duplex_buffers =
            xi_align_up(at.rings + (fifos * xi_geometry_ring_stride(geometry)),
                        XI_LAYOUT_MAX_ALIGN);
    at.buffers =
            xi_align_up(at.duplex_buffers + (XI_DUPLEX_NUM_HOSTED * duplex),
                        XI_LAYOUT_MAX_ALIGN);
    at.end = at.buffers + (xi_geometry_num_buffers(geometry) * stride);
    return at;
}

size_t xi_geometry_segment_size(const xi_geometry_t *geometry)
{
    return xi_geometry_offsets(geometry).end;
}

static void
xi_layout_init(xi_layout_t *layout, char *base, const xi_geometry_t *geometry)
{
    xi_layout_header_t *header = (xi_layout_header_t *)base;
    xi_offsets_t        at     = xi_geometry_offsets(geometry);

    layout->geometry        = *geometry;
    layout->doorbell        = &header->doorbell;
    layout->fifos           = (xi_fifo_t *)(header + 1);
    layout->duplexes        = (xi_duplex_control_t *)(base + at.duplexes);
    layout->rings           = base + at.rings;
    layout->duplex_payloads = base + at.duplex_buffers + geometry->headroom;
    layout->payloads        = base + at.buffers + geometry->headroom;
    layout->buffer_stride   = at.buffer_stride;
}

void xi_layout_format(xi_layout_t *layout, const xi_segment_t *segment,
                      const xi_geometry_t *geometry)
{
    xi_layout_header_t *header = segment->base;

    header->magic      = XI_LAYOUT_MAGIC;
    header->version    = XI_LAYOUT_VERSION;
    header->geometry   = *geometry;
    header->process_id = *xi_process_id();
    header->id_address = (uintptr_t)xi_process_id();
    xi_layout_init(layout, segment->base, geometry);
}

const char *xi_layout_parse(xi_layout_t *layout, const xi_segment_t *segment)
{
    const volatile xi_layout_header_t *header = segment->base;
    xi_geometry_t                      geometry;
    const char                        *fault;

    if ((segment->size < sizeof(*header)) ||
        (header->magic != XI_LAYOUT_MAGIC)) {
        return "it is not an xrcinline queue";
    }
    if (header->version != XI_LAYOUT_VERSION) {
        return "its layout has another version";
    }

    /* Read once: the peer could change it between the check and the use. */
    geometry = header->geometry;
    fault    = xi_geometry_check(&geometry);
    if (fault != NULL) {
        return fault;
    }
    if (segment->size < xi_geometry_segment_size(&geometry)) {
        return "it is smaller than its header says";
    }

    xi_layout_init(layout, segment->base, &geometry);
    return NULL;
}

xi_process_t xi_layout_receiver(const xi_segment_t *segment, pid_t pid)
{
    const xi_layout_header_t *header = segment->base;

    return (xi_process_t){ pid, header->process_id, header->id_address, 0 };
}

static void xi_layout_populate(char *start, size_t size)
{
    xi_segment_populate(start, xi_min(size, XI_LAYOUT_MAX_WARM));
}

void xi_layout_warm_up(const xi_layout_t *layout)
{
    const xi_geometry_t *geometry = &layout->geometry;
    unsigned slots = xi_min(geometry->fifo_buffers, XI_FIFO_FIRST_SLOTS);
    unsigned fifo;

    for (fifo = 0; fifo < XI_LAYOUT_MIN_FIFOS; ++fifo) {
        xi_layout_populate(xi_layout_ring(layout, fifo),
                           xi_geometry_ring_stride(geometry));
        xi_layout_populate(
                xi_layout_payload(layout, fifo * geometry->fifo_buffers) -
                        geometry->headroom,
                slots * layout->buffer_stride);
    }
}
