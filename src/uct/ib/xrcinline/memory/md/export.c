/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "export.h"

#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/math.h>
#include <uct/ib/xrcinline/base/async.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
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

ucs_status_t
uct_xrcinline_shm_exports_init(uct_xrcinline_shm_exports_t *exports)
{
    ucs_status_t status = ucs_pgtable_init(&exports->by_address,
                                           uct_xrcinline_shm_pgt_dir_alloc,
                                           uct_xrcinline_shm_pgt_dir_release);

    if (status != UCS_OK) {
        return status;
    }

    xi_lock_init(&exports->lock);
    ucs_ptr_array_init(&exports->by_fd, "xrcinline segments");
    exports->last_serial = 0;
    exports->has_socket  = 0;
    return UCS_OK;
}

void uct_xrcinline_shm_exports_cleanup(uct_xrcinline_shm_exports_t *exports)
{
    if (exports->has_socket) {
        uct_xrcinline_async_unwatch(exports->socket.listen_fd);
        xi_socket_close(&exports->socket);
    }
    ucs_ptr_array_cleanup(&exports->by_fd, 0);
    ucs_pgtable_cleanup(&exports->by_address);
    xi_lock_cleanup(&exports->lock);
}

static int uct_xrcinline_shm_exports_own(void *arg, int fd, uint64_t id)
{
    uct_xrcinline_shm_exports_t *exports = arg;
    void                        *segment;

    return ucs_ptr_array_lookup(&exports->by_fd, (unsigned)fd, segment) &&
           (id == exports->socket.addr.id +
                          ((uct_xrcinline_shm_export_t *)segment)->name.serial);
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

/* Returns 0 if there is no socket, and none can be opened. */
static uint32_t
uct_xrcinline_shm_exports_next_serial(uct_xrcinline_shm_exports_t *exports)
{
    uint32_t serial = 0;

    xi_lock(&exports->lock);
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
    if (exports->has_socket) {
        serial = exports->last_serial = ucs_max(exports->last_serial + 1, 1);
    }
    xi_unlock(&exports->lock);
    return serial;
}

/* The application needs some descriptors too. */
static int uct_xrcinline_shm_export_may_keep(int fd)
{
    struct rlimit limit;

    return (getrlimit(RLIMIT_NOFILE, &limit) != 0) ||
           ((rlim_t)fd < limit.rlim_cur / 2);
}

void *uct_xrcinline_shm_export_create(uct_xrcinline_shm_exports_t *exports,
                                      uct_xrcinline_shm_export_t  *segment,
                                      const char *label, size_t size,
                                      void *fixed)
{
    uint32_t     serial = uct_xrcinline_shm_exports_next_serial(exports);
    xi_segment_t memory;
    int          fd;

    if ((serial == 0) ||
        (xi_segment_create(&memory, label, exports->socket.addr.id + serial,
                           size, fixed, &fd) != 0)) {
        return NULL;
    }

    *segment = (uct_xrcinline_shm_export_t){
        .pages = { (uintptr_t)memory.base, (uintptr_t)memory.base + size }
    };

    xi_lock(&exports->lock);
    if (uct_xrcinline_shm_export_may_keep(fd) &&
        (ucs_pgtable_insert(&exports->by_address, &segment->pages) == UCS_OK)) {
        segment->name = (uct_xrcinline_shm_export_name_t){ serial, fd };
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

    if (segment->name.serial != 0) {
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

uct_xrcinline_shm_export_t
uct_xrcinline_shm_exports_find(uct_xrcinline_shm_exports_t *exports,
                               uint64_t address, size_t length)
{
    uct_xrcinline_shm_export_t found = { .name.serial = 0 };
    ucs_pgt_region_t          *pages;

    if (exports->has_socket) {
        xi_lock(&exports->lock);
        pages = ucs_pgtable_lookup(&exports->by_address, address);
        if ((pages != NULL) && (length <= pages->end - address)) {
            found = *ucs_container_of(pages, uct_xrcinline_shm_export_t, pages);
        }
        xi_unlock(&exports->lock);
    }
    return found;
}
