/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "stream.h"

#include <ucs/debug/assert.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/math.h>

#define UCT_XRCINLINE_VERBS_MIN_REMEMBERED 1024

uct_xrcinline_verbs_stream_t *
uct_xrcinline_verbs_stream_get(uct_xrcinline_verbs_streams_t *streams,
                               uint64_t name, uint32_t first)
{
    uct_xrcinline_verbs_stream_t *stream =
            uct_xrcinline_table_get(&streams->by_name, name);

    if (stream != NULL) {
        if (stream->num_links++ == 0) {
            ucs_list_del(&stream->list);
            --streams->num_unlinked;
        }
        return stream;
    }

    stream = uct_xrcinline_table_new(&streams->by_name, name, sizeof(*stream),
                                     "xrcinline stream");
    if (stream != NULL) {
        *stream = (uct_xrcinline_verbs_stream_t){ .next      = first,
                                                  .num_links = 1,
                                                  .name      = name };
        streams->max_unlinked =
                ucs_max(streams->max_unlinked,
                        kh_size(&streams->by_name) - streams->num_unlinked);
    }
    return stream;
}

static void
uct_xrcinline_verbs_streams_keep(uct_xrcinline_verbs_streams_t *streams,
                                 unsigned                       count)
{
    uct_xrcinline_verbs_stream_t *oldest;

    for (; streams->num_unlinked > count; --streams->num_unlinked) {
        oldest = ucs_list_extract_head(&streams->unlinked,
                                       uct_xrcinline_verbs_stream_t, list);
        uct_xrcinline_table_remove(&streams->by_name, oldest->name, oldest);
        ucs_free(oldest);
    }
}

void uct_xrcinline_verbs_stream_put(uct_xrcinline_verbs_streams_t *streams,
                                    uct_xrcinline_verbs_stream_t  *stream)
{
    ucs_assert(stream->num_links > 0);
    if (--stream->num_links == 0) {
        ucs_list_add_tail(&streams->unlinked, &stream->list);
        ++streams->num_unlinked;
        uct_xrcinline_verbs_streams_keep(streams, streams->max_unlinked);
    }
}

void uct_xrcinline_verbs_streams_init(uct_xrcinline_verbs_streams_t *streams)
{
    streams->max_unlinked = UCT_XRCINLINE_VERBS_MIN_REMEMBERED;
    ucs_list_head_init(&streams->unlinked);
}

void uct_xrcinline_verbs_streams_cleanup(uct_xrcinline_verbs_streams_t *streams)
{
    uct_xrcinline_verbs_streams_keep(streams, 0);
    uct_xrcinline_table_cleanup(&streams->by_name);
}
