/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "export.h"

#include "mapping.h"

#include <os/fd.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/math.h>
#include <uct/ib/xrcinline/base/async.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static ucs_pgt_dir_t *
uct_xrcinline_shm_pgt_dir_alloc(const ucs_pgtable_t *table UCS_V_UNUSED)
{
    void *dir;

    return (ucs_posix_memalign(
                    &dir, ucs_max(sizeof(void *), UCS_PGT_ENTRY_MIN_ALIGN),
                    sizeof(ucs_pgt_dir_t), "xrcinline page table") == 0) ?
                   dir :
                   NULL;
}

static void
uct_xrcinline_shm_pgt_dir_release(const ucs_pgtable_t *table UCS_V_UNUSED,
                                  ucs_pgt_dir_t       *dir)
{
    ucs_free(dir);
}

static int uct_xrcinline_shm_exports_own(void *arg, int fd, uint64_t id)
{
    uct_xrcinline_shm_exports_t *exports = arg;
    void                        *segment;

    return ucs_ptr_array_lookup(&exports->by_fd, (unsigned)fd, segment) ?
                   (id == ((uct_xrcinline_shm_export_t *)segment)->name.id) :
                   ((exports->heap != NULL) && exports->heap->owns(fd, id));
}

/* The lock keeps a descriptor open until it is sent. */
void uct_xrcinline_shm_exports_serve(uct_xrcinline_shm_exports_t *exports)
{
    if (exports->has_socket) {
        xi_lock(&exports->lock);
        xi_attach_serve(&exports->socket, uct_xrcinline_shm_exports_own,
                        exports);
        xi_unlock(&exports->lock);
    }
}

static void
uct_xrcinline_shm_exports_on_request(int                   fd UCS_V_UNUSED,
                                     ucs_event_set_types_t events UCS_V_UNUSED,
                                     void                 *exports)
{
    uct_xrcinline_shm_exports_serve(exports);
}

/* Needs the lock. Returns whether there is one. */
static int
uct_xrcinline_shm_exports_open_socket(uct_xrcinline_shm_exports_t *exports)
{
    if (!exports->has_socket && (xi_socket_open(&exports->socket) == 0)) {
        exports->pid = getpid();
        exports->has_socket =
                uct_xrcinline_async_watch(exports->socket.listen_fd,
                                          uct_xrcinline_shm_exports_on_request,
                                          exports) == UCS_OK;
        if (!exports->has_socket) {
            xi_socket_close(&exports->socket);
        }
    }
    return exports->has_socket;
}

static void
uct_xrcinline_shm_exports_on_timer(int                   id UCS_V_UNUSED,
                                   ucs_event_set_types_t events UCS_V_UNUSED,
                                   void                 *heap)
{
    ((const xi_heap_t *)heap)->maintain();
}

/* The peers' heaps take address space here too. */
static void uct_xrcinline_shm_exports_on_limit(void)
{
    uct_xrcinline_shm_mappings_purge();
}

/* The socket is opened now, so that packing a key makes no system call. */
static void
uct_xrcinline_shm_exports_add_heap(uct_xrcinline_shm_exports_t *exports,
                                   const xi_heap_t             *heap)
{
    xi_lock(&exports->lock);
    if (uct_xrcinline_shm_exports_open_socket(exports) &&
        (uct_xrcinline_async_repeat(
                 XI_HEAP_MAINTAIN_MSEC, uct_xrcinline_shm_exports_on_timer,
                 (void *)heap, &exports->heap_timer) == UCS_OK)) {
        exports->heap = heap;
    }
    xi_unlock(&exports->lock);
}

ucs_status_t
uct_xrcinline_shm_exports_init(uct_xrcinline_shm_exports_t *exports)
{
    const xi_heap_t *heap   = dlsym(RTLD_DEFAULT, XI_HEAP_SYMBOL);
    ucs_status_t     status = ucs_pgtable_init(&exports->by_address,
                                               uct_xrcinline_shm_pgt_dir_alloc,
                                               uct_xrcinline_shm_pgt_dir_release);

    if (status != UCS_OK) {
        return status;
    }

    xi_lock_init(&exports->lock);
    ucs_ptr_array_init(&exports->by_fd, "xrcinline segments");
    exports->last_serial = 0;
    exports->has_socket  = 0;
    exports->heap        = NULL;
    if ((heap != NULL) && heap->start(uct_xrcinline_shm_exports_on_limit)) {
        uct_xrcinline_shm_exports_add_heap(exports, heap);
    }
    return UCS_OK;
}

void uct_xrcinline_shm_exports_cleanup(uct_xrcinline_shm_exports_t *exports)
{
    if (exports->heap != NULL) {
        uct_xrcinline_async_unwatch(exports->heap_timer);
        exports->heap->end_maintenance();
    }
    if (exports->has_socket) {
        uct_xrcinline_async_unwatch(exports->socket.listen_fd);
        xi_socket_close(&exports->socket);
    }
    ucs_ptr_array_cleanup(&exports->by_fd, 0);
    ucs_pgtable_cleanup(&exports->by_address);
    xi_lock_cleanup(&exports->lock);
}

/* Returns 0 if there is no socket, and none can be opened. */
static uint64_t
uct_xrcinline_shm_exports_next_id(uct_xrcinline_shm_exports_t *exports)
{
    uint64_t id;

    xi_lock(&exports->lock);
    id = uct_xrcinline_shm_exports_open_socket(exports) ?
                 (exports->socket.addr.id + ++exports->last_serial) :
                 0;
    xi_unlock(&exports->lock);
    return id;
}

void *uct_xrcinline_shm_export_create(uct_xrcinline_shm_exports_t *exports,
                                      uct_xrcinline_shm_export_t  *segment,
                                      const char *label, size_t size,
                                      void *fixed)
{
    uint64_t     id = uct_xrcinline_shm_exports_next_id(exports);
    xi_segment_t memory;
    int          fd;

    if ((id == 0) ||
        (xi_segment_create(&memory, label, id, size, fixed, &fd) != 0)) {
        return NULL;
    }

    *segment = (uct_xrcinline_shm_export_t){
        .pages = { (uintptr_t)memory.base, (uintptr_t)memory.base + size }
    };

    xi_lock(&exports->lock);
    if (xi_fd_may_keep(fd) &&
        (ucs_pgtable_insert(&exports->by_address, &segment->pages) == UCS_OK)) {
        segment->name = (uct_xrcinline_shm_export_name_t){ id, fd };
        ucs_ptr_array_set(&exports->by_fd, fd, segment);
    } else {
        close(fd);
    }
    xi_unlock(&exports->lock);
    return memory.base;
}

void uct_xrcinline_shm_export_destroy(uct_xrcinline_shm_exports_t *exports,
                                      uct_xrcinline_shm_export_t  *segment)
{
    size_t size = segment->pages.end - segment->pages.start;

    if (segment->name.id != 0) {
        xi_lock(&exports->lock);
        ucs_pgtable_remove(&exports->by_address, &segment->pages);
        ucs_ptr_array_remove(&exports->by_fd, segment->name.fd);
        xi_unlock(&exports->lock);

        if (!xi_socket_is_inherited(&exports->socket)) {
            fallocate(segment->name.fd,
                      FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                      (off_t)size);
        }
        close(segment->name.fd);
    }

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the table has integers */
    munmap((void *)segment->pages.start, size);
}

static xi_segment_ref_t
uct_xrcinline_shm_exports_locate(const uct_xrcinline_shm_exports_t *exports,
                                 uct_xrcinline_shm_export_name_t    name,
                                 uint64_t                           offset)
{
    return (xi_segment_ref_t){ uct_xrcinline_shm_export_address(
                                       exports->socket.addr, exports->pid,
                                       name),
                               offset };
}

xi_segment_ref_t
uct_xrcinline_shm_exports_find(uct_xrcinline_shm_exports_t *exports,
                               uint64_t address, size_t length)
{
    const xi_heap_segment_t *arena =
            (exports->heap != NULL) ? exports->heap->find(address, length) :
                                      NULL;
    xi_segment_ref_t  ref = { .segment.id = 0 };
    ucs_pgt_region_t *pages;

    if (arena != NULL) {
        return uct_xrcinline_shm_exports_locate(
                exports,
                (uct_xrcinline_shm_export_name_t){ arena->id, arena->fd },
                address - (uintptr_t)arena->base);
    }

    if (exports->has_socket) {
        xi_lock(&exports->lock);
        pages = ucs_pgtable_lookup(&exports->by_address, address);
        if ((pages != NULL) && (length <= pages->end - address)) {
            ref = uct_xrcinline_shm_exports_locate(
                    exports,
                    ucs_container_of(pages, uct_xrcinline_shm_export_t, pages)
                            ->name,
                    address - pages->start);
        }
        xi_unlock(&exports->lock);
    }
    return ref;
}
