/* SPDX-License-Identifier: BSD-3-Clause */

#include "unmap.h"

#include "memory.h"

#include <errno.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The client's munmap() waits for this read, so nothing can come in between.
 * Memory has one watcher, which reports for all contexts of its process. */
static void fab_unmap_read(fab_watch_t *watch)
{
    const fab_client_t *watcher = xi_container_of(watch, fab_client_t, unmaps);
    struct uffd_msg     event;
    fab_client_t       *client;

    while (read(watch->fd, &event, sizeof(event)) == sizeof(event)) {
        TAILQ_FOREACH(client, &fab_clients, link) {
            if (client->process == watcher->process) {
                fab_memory_forget(client, event.arg.remove.start,
                                  event.arg.remove.end);
            }
        }
    }
}

/* Some kinds of memory cannot be watched. */
int fab_op_create_watched_mr(fab_call_t *call)
{
    const fab_client_t *client  = call->client;
    uint64_t            address = call->msg.mr.address;
    uint64_t            page    = sysconf(_SC_PAGESIZE);
    uint64_t            start   = address / page * page;
    /* No page is ever write-protected, so this mode brings no faults. */
    struct uffdio_register range = {
        .range = { start,
                   xi_align_up(address + call->msg.mr.length, page) - start },
        .mode  = UFFDIO_REGISTER_MODE_WP
    };
    fab_client_t *other;

    /* What another thread has just unmapped is not about the new region. */
    TAILQ_FOREACH(other, &fab_clients, link) {
        if ((other->process == client->process) && (other->unmaps.fd >= 0)) {
            fab_unmap_read(&other->unmaps);
        }
    }

    if (client->unmaps.fd >= 0) {
        ioctl(client->unmaps.fd, UFFDIO_REGISTER, &range);
    }
    return fab_op_create_mr(call);
}

int fab_op_watch_memory(fab_call_t *call)
{
    struct uffdio_api api   = { .api      = UFFD_API,
                                .features = UFFD_FEATURE_EVENT_UNMAP |
                                            UFFD_FEATURE_EVENT_REMOVE };
    fab_watch_t      *watch = &call->client->unmaps;

    if ((watch->fd >= 0) || (ioctl(call->fd, UFFDIO_API, &api) != 0)) {
        return EINVAL;
    }

    *watch   = (fab_watch_t){ call->fd, fab_unmap_read };
    call->fd = -1;
    if (fab_watch_start(watch) != 0) {
        fab_watch_stop(watch);
        return ENOMEM;
    }
    return 0;
}
