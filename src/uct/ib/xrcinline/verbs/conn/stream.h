/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * How far each sender's stream has been delivered, so that a message which is
 * repeated on a new link is dropped.
 *
 * A receiver cannot tell a sender that is recovering from one that has died. So
 * it remembers streams that have no link: as many as it ever had with one, and
 * at least 1024. All calls need the inbox's lock.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_STREAM_H_
#define UCT_XRCINLINE_VERBS_CONN_STREAM_H_

#include <ucs/datastruct/list.h>
#include <uct/ib/xrcinline/base/table.h>

#include <stdint.h>

typedef struct {
    uint32_t        next; /* for the progress call alone */
    unsigned        num_links;
    uint64_t        name;
    ucs_list_link_t list;
} uct_xrcinline_verbs_stream_t;

typedef struct {
    uct_xrcinline_table_t by_name;
    ucs_list_link_t       unlinked; /* the oldest first */
    unsigned              num_unlinked;
    unsigned              max_unlinked;
} uct_xrcinline_verbs_streams_t;

/* Give it zeroed memory. */
void uct_xrcinline_verbs_streams_init(uct_xrcinline_verbs_streams_t *streams);

void uct_xrcinline_verbs_streams_cleanup(
        uct_xrcinline_verbs_streams_t *streams);

/* For one more link. A new stream starts at "first". Returns NULL for lack of
 * memory. */
uct_xrcinline_verbs_stream_t *
uct_xrcinline_verbs_stream_get(uct_xrcinline_verbs_streams_t *streams,
                               uint64_t name, uint32_t first);

void uct_xrcinline_verbs_stream_put(uct_xrcinline_verbs_streams_t *streams,
                                    uct_xrcinline_verbs_stream_t  *stream);

#endif
