/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "mapping.h"

#include <os/lock.h>
#include <os/procfs.h>
#include <ucs/datastruct/list.h>
#include <ucs/debug/log.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/math.h>
#include <ucs/time/time.h>
#include <uct/ib/xrcinline/base/table.h>

#include <errno.h>
#include <stdatomic.h>
#include <sys/resource.h>

/* Mappings that no key uses cost address space, and no memory once their owner
 * has freed it. They get this much, which holds the shared heaps of the largest
 * node's ranks, or this part of 'ulimit -v'. */
#define UCT_XRCINLINE_SHM_MAX_IDLE_MAPPINGS 4096
#define UCT_XRCINLINE_SHM_MAX_IDLE_BYTES    (32 * UCS_TBYTE)
#define UCT_XRCINLINE_SHM_IDLE_PART         8

/* From this much, a new mapping first drops those that have been freed. */
#define UCT_XRCINLINE_SHM_IDLE_BYTES_TO_PROBE (64 * UCS_MBYTE)

/* Otherwise each is tested this often. One call tests only so many. */
#define UCT_XRCINLINE_SHM_MAPPING_PROBE_SEC  1
#define UCT_XRCINLINE_SHM_MAPPING_MAX_PROBES 64

struct uct_xrcinline_shm_mapping {
    xi_attach_t     attach;
    atomic_int      is_mapped; /* so "attach" changes no more */
    unsigned        refcount;
    ucs_time_t      next_probe;
    ucs_list_link_t list; /* while it is idle */
};

XI_LOCK_DEFINE(uct_xrcinline_shm_mappings_lock)

static uct_xrcinline_table_t
        uct_xrcinline_shm_mappings; /* by the segment's id */

static struct {
    ucs_list_link_t list; /* the oldest first */
    unsigned        count;
    size_t          bytes;
    size_t          max_bytes;
} uct_xrcinline_shm_idle = { .list = UCS_LIST_INITIALIZER(
                                     &uct_xrcinline_shm_idle.list,
                                     &uct_xrcinline_shm_idle.list) };

static size_t
uct_xrcinline_shm_mapping_size(const uct_xrcinline_shm_mapping_t *mapping)
{
    return mapping->is_mapped ? mapping->attach.segment.size : 0;
}

static void uct_xrcinline_shm_idle_remove(uct_xrcinline_shm_mapping_t *mapping)
{
    ucs_list_del(&mapping->list);
    --uct_xrcinline_shm_idle.count;
    uct_xrcinline_shm_idle.bytes -= uct_xrcinline_shm_mapping_size(mapping);
}

static void uct_xrcinline_shm_idle_destroy(uct_xrcinline_shm_mapping_t *mapping)
{
    uct_xrcinline_shm_idle_remove(mapping);
    uct_xrcinline_table_remove(&uct_xrcinline_shm_mappings,
                               mapping->attach.addr.id, mapping);
    xi_attach_cleanup(&mapping->attach);
    ucs_free(mapping);
}

/* Returns whether it destroyed any. */
static int uct_xrcinline_shm_idle_trim(unsigned max_count)
{
    unsigned before = uct_xrcinline_shm_idle.count;

    while ((uct_xrcinline_shm_idle.count > max_count) ||
           (uct_xrcinline_shm_idle.bytes > uct_xrcinline_shm_idle.max_bytes)) {
        uct_xrcinline_shm_idle_destroy(
                ucs_list_head(&uct_xrcinline_shm_idle.list,
                              uct_xrcinline_shm_mapping_t, list));
    }
    return uct_xrcinline_shm_idle.count != before;
}

/* With no socket, only /proc can tell. */
static int
uct_xrcinline_shm_mapping_is_stale(const uct_xrcinline_shm_mapping_t *mapping,
                                   const xi_socket_t                 *sock)
{
    const xi_segment_addr_t *addr = &mapping->attach.addr;

    return mapping->attach.is_in_proc ?
                   !xi_procfs_has_segment(addr->pid, addr->fd, addr->id) :
                   ((sock != NULL) && xi_socket_is_gone(sock, addr->socket.id));
}

/* Test those that are due by this time. */
static void
uct_xrcinline_shm_idle_probe(const xi_socket_t *sock, ucs_time_t due)
{
    unsigned                     left = UCT_XRCINLINE_SHM_MAPPING_MAX_PROBES;
    uct_xrcinline_shm_mapping_t *mapping, *next;

    ucs_list_for_each_safe(mapping, next, &uct_xrcinline_shm_idle.list, list) {
        if ((left > 0) && (mapping->next_probe <= due)) {
            --left;
            mapping->next_probe =
                    ucs_get_time() +
                    ucs_time_from_sec(UCT_XRCINLINE_SHM_MAPPING_PROBE_SEC);
            if (uct_xrcinline_shm_mapping_is_stale(mapping, sock)) {
                uct_xrcinline_shm_idle_destroy(mapping);
            }
        }
    }
}

static uct_xrcinline_shm_mapping_t *
uct_xrcinline_shm_mapping_create(const xi_segment_addr_t *addr)
{
    struct rlimit                limit = { RLIM_INFINITY, RLIM_INFINITY };
    uct_xrcinline_shm_mapping_t *mapping;

    getrlimit(RLIMIT_AS, &limit);
    uct_xrcinline_shm_idle.max_bytes =
            ucs_min(limit.rlim_cur / UCT_XRCINLINE_SHM_IDLE_PART,
                    UCT_XRCINLINE_SHM_MAX_IDLE_BYTES);
    if (uct_xrcinline_shm_idle.bytes >= UCT_XRCINLINE_SHM_IDLE_BYTES_TO_PROBE) {
        uct_xrcinline_shm_idle_probe(NULL, UCS_TIME_INFINITY);
    }

    mapping = uct_xrcinline_table_new(&uct_xrcinline_shm_mappings, addr->id,
                                      sizeof(*mapping), "xrcinline mapping");
    if (mapping != NULL) {
        xi_attach_init(&mapping->attach, addr);
        mapping->refcount = 1;
    }
    return mapping;
}

uct_xrcinline_shm_mapping_t *
uct_xrcinline_shm_mapping_get(const xi_segment_addr_t *addr)
{
    uct_xrcinline_shm_mapping_t *mapping;

    xi_lock(&uct_xrcinline_shm_mappings_lock);
    mapping = uct_xrcinline_table_get(&uct_xrcinline_shm_mappings, addr->id);
    if (mapping == NULL) {
        mapping = uct_xrcinline_shm_mapping_create(addr);
    } else if (mapping->refcount++ == 0) {
        uct_xrcinline_shm_idle_remove(mapping);
    }
    xi_unlock(&uct_xrcinline_shm_mappings_lock);
    return mapping;
}

void uct_xrcinline_shm_mapping_put(uct_xrcinline_shm_mapping_t *mapping)
{
    if (mapping == NULL) {
        return;
    }

    xi_lock(&uct_xrcinline_shm_mappings_lock);
    if (--mapping->refcount == 0) {
        if (!mapping->is_mapped) {
            /* A request under way holds a descriptor. */
            xi_attach_cleanup(&mapping->attach);
        }
        ucs_list_add_tail(&uct_xrcinline_shm_idle.list, &mapping->list);
        ++uct_xrcinline_shm_idle.count;
        uct_xrcinline_shm_idle.bytes += uct_xrcinline_shm_mapping_size(mapping);
        uct_xrcinline_shm_idle_trim(UCT_XRCINLINE_SHM_MAX_IDLE_MAPPINGS);
    }
    xi_unlock(&uct_xrcinline_shm_mappings_lock);
}

static int uct_xrcinline_shm_mapping_step(uct_xrcinline_shm_mapping_t *mapping,
                                          xi_attach_need_t             need)
{
    int had_failed = (mapping->attach.num_failures > 0);
    int ret        = xi_attach_step(&mapping->attach, need);

    if ((ret == -ENOMEM) && uct_xrcinline_shm_idle_trim(0)) {
        ret = xi_attach_step(&mapping->attach, XI_ATTACH_URGENT);
    }
    if (!had_failed && (ret != 0) && (ret != -EAGAIN)) {
        ucs_diag("xrcinline: cannot map a peer's memory, and will copy until "
                 "that works: %s",
                 strerror(-ret));
    }

    mapping->is_mapped = (ret == 0);
    return ret;
}

int uct_xrcinline_shm_mapping_attach(uct_xrcinline_shm_mapping_t *mapping,
                                     xi_attach_need_t             need,
                                     xi_segment_t                *segment_p)
{
    int ret = 0;

    if (!mapping->is_mapped) {
        xi_lock(&uct_xrcinline_shm_mappings_lock);
        ret = uct_xrcinline_shm_mapping_step(mapping, need);
        xi_unlock(&uct_xrcinline_shm_mappings_lock);
    }
    if (ret == 0) {
        *segment_p = mapping->attach.segment;
    }
    return ret;
}

void uct_xrcinline_shm_mappings_reclaim(const xi_socket_t *sock)
{
    xi_lock(&uct_xrcinline_shm_mappings_lock);
    uct_xrcinline_shm_idle_probe(sock, ucs_get_time());
    xi_unlock(&uct_xrcinline_shm_mappings_lock);
}

int uct_xrcinline_shm_mappings_purge(void)
{
    int had_any;

    xi_lock(&uct_xrcinline_shm_mappings_lock);
    had_any = uct_xrcinline_shm_idle_trim(0);
    if (kh_size(&uct_xrcinline_shm_mappings) == 0) {
        uct_xrcinline_table_cleanup(&uct_xrcinline_shm_mappings);
    }
    xi_unlock(&uct_xrcinline_shm_mappings_lock);
    return had_any;
}
