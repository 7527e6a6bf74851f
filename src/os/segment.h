/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Shared memory without a name: a sealed memfd.
 *
 * It goes away with its last user however that one ends, takes no room in
 * /dev/shm, and cannot be truncated under a process that has mapped it.
 * Functions return 0 or a negative errno.
 */

#ifndef XI_SEGMENT_H_
#define XI_SEGMENT_H_

#include <inttypes.h>
#include <stddef.h>

/* In /proc, a segment's label is followed by its id in this form. */
#define XI_SEGMENT_ID_FORMAT " #%016" PRIx64

typedef struct {
    void  *base;
    size_t size;
} xi_segment_t;

/* Make and map a zeroed segment, in place of what is at "fixed" unless that is
 * NULL. The caller owns *fd_p, for giving to peers. */
int xi_segment_create(xi_segment_t *segment, const char *label, uint64_t id,
                      size_t size, void *fixed, int *fd_p);

/* Map a peer's segment; -EBADFD if it is not sealed. The fd may then go.
 * If there is no room for it, the size is set all the same. */
int xi_segment_map(xi_segment_t *segment, int fd);

/* Map it once more, for a user that may outlast the first mapping. */
int xi_segment_map_again(xi_segment_t *copy, const xi_segment_t *segment);

/* Does nothing to a zeroed structure. */
void xi_segment_unmap(const xi_segment_t *segment);

/* Map these bytes' pages now. Before Linux 5.14 this does nothing. */
void xi_segment_populate(char *start, size_t size);

#endif
