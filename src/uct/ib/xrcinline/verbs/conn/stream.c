/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "stream.h"

#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/math.h>

#define UCT_XRCINLINE_VERBS_MIN_REMEMBERED 1024

/* NOLINTBEGIN(clang-analyzer-*): khash's own code */
KHASH_IMPL(uct_xrcinline_verbs_streams, khint64_t,
           uct_xrcinline_verbs_stream_t *, 1, kh_int64_hash_func,
           kh_int64_hash_equal)
/* NOLINTEND(clang-analyzer-*) */

int uct_xrcinline_verbs_streams_know(uct_xrcinline_verbs_streams_t *streams,
                                     uint64_t                       name)
{
    return kh_get(uct_xrcinline_verbs_streams, &streams->by_name, name) !=
           kh_end(&streams->by_name);
}

uct_xrcinline_verbs_stream_t *
uct_xrcinline_verbs_stream_get(uct_xrcinline_verbs_streams_t *streams,
                               uint64_t name, uint32_t first)
{
    uct_xrcinline_verbs_stream_t *stream;
    khiter_t                      slot;
    int                           ret;

    slot = kh_put(uct_xrcinline_verbs_streams, &streams->by_name, name, &ret);
    if (ret == UCS_KH_PUT_FAILED) {
        return NULL;
    }

    if (ret == UCS_KH_PUT_KEY_PRESENT) {
        stream = kh_value(&streams->by_name, slot);
        if (stream->num_links++ == 0) {
            ucs_list_del(&stream->list);
            --streams->num_unlinked;
        }
        return stream;
    }

    stream = ucs_malloc(sizeof(*stream), "xrcinline stream");
    if (stream == NULL) {
        kh_del(uct_xrcinline_verbs_streams, &streams->by_name, slot);
        return NULL;
    }

    *stream = (uct_xrcinline_verbs_stream_t){ .next      = first,
                                              .num_links = 1,
                                              .name      = name };
    kh_value(&streams->by_name, slot) = stream;
    streams->max_unlinked =
            ucs_max(streams->max_unlinked,
                    kh_size(&streams->by_name) - streams->num_unlinked);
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
        kh_del(uct_xrcinline_verbs_streams, &streams->by_name,
               kh_get(uct_xrcinline_verbs_streams, &streams->by_name,
                      oldest->name));
        ucs_free(oldest);
    }
}

void uct_xrcinline_verbs_stream_put(uct_xrcinline_verbs_streams_t *streams,
                                    uct_xrcinline_verbs_stream_t  *stream)
{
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
    kh_destroy_inplace(uct_xrcinline_verbs_streams, &streams->by_name);
}
