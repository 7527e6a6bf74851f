/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "mapping.h"

#include <os/attach.h>
#include <ucs/datastruct/khash.h>
#include <ucs/datastruct/list.h>
#include <ucs/debug/log.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/time/time.h>

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

/* Mappings that are kept with no key. They cost address space, and no memory
 * once their owner has freed it. */
#define UCT_XRCINLINE_SHM_MAPPINGS_MAX_IDLE 256

/* How often their owners are tested for life, and how many in one call */
#define UCT_XRCINLINE_SHM_MAPPING_PROBE_SEC   1
#define UCT_XRCINLINE_SHM_MAPPINGS_MAX_PROBES 64

/* How often a request that was dropped is repeated */
#define UCT_XRCINLINE_SHM_MAPPING_MAX_SETBACKS 16

typedef struct {
    uint64_t socket;
    uint64_t segment;
} uct_xrcinline_shm_mapping_name_t;

struct uct_xrcinline_shm_mapping {
    uct_xrcinline_shm_mapping_name_t  name;
    uint64_t                          socket_key;
    uct_xrcinline_shm_mapping_state_t state;
    xi_segment_t                      segment;
    int             reply_fd; /* of the request under way, or -1 */
    unsigned        setbacks;
    unsigned        refcount;
    ucs_time_t      next_probe;
    ucs_list_link_t list; /* while it is idle */
};

#define UCT_XRCINLINE_SHM_MAPPING_HASH(_name) \
    kh_int64_hash_func((_name).socket ^ (_name).segment)
#define UCT_XRCINLINE_SHM_MAPPING_EQUAL(_a, _b) \
    (((_a).socket == (_b).socket) && ((_a).segment == (_b).segment))

KHASH_INIT(uct_xrcinline_shm_mappings, uct_xrcinline_shm_mapping_name_t,
           uct_xrcinline_shm_mapping_t *, 1, UCT_XRCINLINE_SHM_MAPPING_HASH,
           UCT_XRCINLINE_SHM_MAPPING_EQUAL)

static struct {
    pthread_mutex_t                     lock;
    khash_t(uct_xrcinline_shm_mappings) table;
    ucs_list_link_t                     idle; /* the oldest first */
    unsigned                            num_idle;
} uct_xrcinline_shm_mappings = { .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .idle = UCS_LIST_INITIALIZER(
                                         &uct_xrcinline_shm_mappings.idle,
                                         &uct_xrcinline_shm_mappings.idle) };

static uct_xrcinline_shm_mapping_t *
uct_xrcinline_shm_mapping_find_or_create(const xi_socket_addr_t *owner,
                                         uint64_t                segment)
{
    uct_xrcinline_shm_mapping_name_t name = { owner->id, segment };
    uct_xrcinline_shm_mapping_t     *mapping;
    khiter_t                         slot;
    int                              ret;

    slot = kh_put(uct_xrcinline_shm_mappings, &uct_xrcinline_shm_mappings.table,
                  name, &ret);
    if (ret == UCS_KH_PUT_FAILED) {
        return NULL;
    }

    if (ret == UCS_KH_PUT_KEY_PRESENT) {
        mapping = kh_value(&uct_xrcinline_shm_mappings.table, slot);
        if (mapping->refcount++ == 0) {
            ucs_list_del(&mapping->list);
            --uct_xrcinline_shm_mappings.num_idle;
        }
        return mapping;
    }

    mapping = ucs_malloc(sizeof(*mapping), "xrcinline mapping");
    if (mapping == NULL) {
        kh_del(uct_xrcinline_shm_mappings, &uct_xrcinline_shm_mappings.table,
               slot);
        return NULL;
    }

    *mapping = (uct_xrcinline_shm_mapping_t){
        .name = name, .socket_key = owner->key, .reply_fd = -1, .refcount = 1
    };
    kh_value(&uct_xrcinline_shm_mappings.table, slot) = mapping;
    return mapping;
}

uct_xrcinline_shm_mapping_t *
uct_xrcinline_shm_mapping_get(const xi_socket_addr_t *owner, uint64_t segment)
{
    uct_xrcinline_shm_mapping_t *mapping;

    pthread_mutex_lock(&uct_xrcinline_shm_mappings.lock);
    mapping = uct_xrcinline_shm_mapping_find_or_create(owner, segment);
    pthread_mutex_unlock(&uct_xrcinline_shm_mappings.lock);
    return mapping;
}

void uct_xrcinline_shm_mapping_replace(uct_xrcinline_shm_mapping_t **held_p,
                                       uct_xrcinline_shm_mapping_t  *mapping)
{
    if (mapping == *held_p) {
        return;
    }

    if (mapping != NULL) {
        pthread_mutex_lock(&uct_xrcinline_shm_mappings.lock);
        ++mapping->refcount;
        pthread_mutex_unlock(&uct_xrcinline_shm_mappings.lock);
    }
    if (*held_p != NULL) {
        uct_xrcinline_shm_mapping_put(*held_p);
    }
    *held_p = mapping;
}

static void
uct_xrcinline_shm_mapping_destroy(uct_xrcinline_shm_mapping_t *mapping)
{
    kh_del(uct_xrcinline_shm_mappings, &uct_xrcinline_shm_mappings.table,
           kh_get(uct_xrcinline_shm_mappings, &uct_xrcinline_shm_mappings.table,
                  mapping->name));
    if (mapping->reply_fd >= 0) {
        close(mapping->reply_fd);
    }
    xi_segment_unmap(&mapping->segment);
    ucs_free(mapping);
}

static void uct_xrcinline_shm_mappings_trim(unsigned max_idle)
{
    for (; uct_xrcinline_shm_mappings.num_idle > max_idle;
         --uct_xrcinline_shm_mappings.num_idle) {
        uct_xrcinline_shm_mapping_destroy(
                ucs_list_extract_head(&uct_xrcinline_shm_mappings.idle,
                                      uct_xrcinline_shm_mapping_t, list));
    }
}

void uct_xrcinline_shm_mapping_put(uct_xrcinline_shm_mapping_t *mapping)
{
    pthread_mutex_lock(&uct_xrcinline_shm_mappings.lock);
    if (--mapping->refcount > 0) {
        /* Another key has it. */
    } else if (mapping->state == UCT_XRCINLINE_SHM_MAPPING_WAITING) {
        uct_xrcinline_shm_mapping_destroy(mapping);
    } else {
        ucs_list_add_tail(&uct_xrcinline_shm_mappings.idle, &mapping->list);
        ++uct_xrcinline_shm_mappings.num_idle;
        uct_xrcinline_shm_mappings_trim(UCT_XRCINLINE_SHM_MAPPINGS_MAX_IDLE);
    }
    pthread_mutex_unlock(&uct_xrcinline_shm_mappings.lock);
}

void uct_xrcinline_shm_mappings_reclaim(const xi_socket_t *socket)
{
    unsigned                     left = UCT_XRCINLINE_SHM_MAPPINGS_MAX_PROBES;
    ucs_time_t                   now  = ucs_get_time();
    uct_xrcinline_shm_mapping_t *mapping, *next;

    pthread_mutex_lock(&uct_xrcinline_shm_mappings.lock);
    ucs_list_for_each_safe(mapping, next, &uct_xrcinline_shm_mappings.idle,
                           list) {
        if ((left == 0) || (now < mapping->next_probe)) {
            continue;
        }

        --left;
        mapping->next_probe =
                now + ucs_time_from_sec(UCT_XRCINLINE_SHM_MAPPING_PROBE_SEC);
        if (xi_socket_is_gone(socket, mapping->name.socket)) {
            ucs_list_del(&mapping->list);
            --uct_xrcinline_shm_mappings.num_idle;
            uct_xrcinline_shm_mapping_destroy(mapping);
        }
    }
    pthread_mutex_unlock(&uct_xrcinline_shm_mappings.lock);
}

void uct_xrcinline_shm_mappings_purge(void)
{
    pthread_mutex_lock(&uct_xrcinline_shm_mappings.lock);
    uct_xrcinline_shm_mappings_trim(0);
    if (kh_size(&uct_xrcinline_shm_mappings.table) == 0) {
        kh_destroy_inplace(uct_xrcinline_shm_mappings,
                           &uct_xrcinline_shm_mappings.table);
        kh_init_inplace(uct_xrcinline_shm_mappings,
                        &uct_xrcinline_shm_mappings.table);
    }
    pthread_mutex_unlock(&uct_xrcinline_shm_mappings.lock);
}

/* Returns 0 if it is mapped now, or a negative errno. */
static int
uct_xrcinline_shm_mapping_try(uct_xrcinline_shm_mapping_t *mapping, int msec)
{
    xi_socket_addr_t owner = { mapping->name.socket, mapping->socket_key };
    xi_attach_info_t about;
    int              fd, ret;

    if (mapping->reply_fd < 0) {
        ret = xi_attach_request(&owner, mapping->name.segment);
        if (ret < 0) {
            if ((ret == -EBUSY) && (msec > 0)) {
                poll(NULL, 0, msec);
            }
            return ret;
        }
        mapping->reply_fd = ret;
    }

    if (msec > 0) {
        poll(&(struct pollfd){ .fd = mapping->reply_fd, .events = POLLIN }, 1,
             msec);
    }

    fd = xi_attach_collect(mapping->reply_fd, &about);
    if (fd == -EAGAIN) {
        return fd;
    }

    close(mapping->reply_fd);
    mapping->reply_fd = -1;
    if (fd < 0) {
        return fd;
    }

    ret = xi_segment_map(&mapping->segment, fd);
    close(fd);
    return ret;
}

uct_xrcinline_shm_mapping_state_t
uct_xrcinline_shm_mapping_advance(uct_xrcinline_shm_mapping_t *mapping,
                                  int msec, xi_segment_t *segment_p)
{
    uct_xrcinline_shm_mapping_state_t state;
    int                               ret;

    pthread_mutex_lock(&uct_xrcinline_shm_mappings.lock);
    if (mapping->state == UCT_XRCINLINE_SHM_MAPPING_WAITING) {
        ret = uct_xrcinline_shm_mapping_try(mapping, msec);
        if (ret == 0) {
            mapping->state = UCT_XRCINLINE_SHM_MAPPING_MAPPED;
        } else if ((ret == -ENOENT) || (ret == -ECONNREFUSED)) {
            mapping->state = UCT_XRCINLINE_SHM_MAPPING_GONE;
        } else if ((ret != -EAGAIN) && (ret != -EBUSY) &&
                   ((ret != -ECONNRESET) ||
                    (++mapping->setbacks ==
                     UCT_XRCINLINE_SHM_MAPPING_MAX_SETBACKS))) {
            ucs_diag("xrcinline: cannot map a peer's memory, and will copy "
                     "instead: %s",
                     strerror(-ret));
            mapping->state = UCT_XRCINLINE_SHM_MAPPING_FAILED;
        }
    }

    state      = mapping->state;
    *segment_p = mapping->segment;
    pthread_mutex_unlock(&uct_xrcinline_shm_mappings.lock);
    return state;
}
