/* SPDX-License-Identifier: BSD-3-Clause */

#include "arena.h"

#include "libc.h"

#include <os/fd.h>
#include <os/memory.h>
#include <os/segment.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of pages that one call of mincore() asks about */
#define XI_ARENA_MAX_QUERY 512

xi_arena_t        xi_arenas[XI_ARENA_MAX_COUNT];
atomic_uint       xi_num_arenas;
unsigned          xi_page_shift;
_Atomic uint64_t  xi_arena_spans[XI_ARENA_MAX_COUNT];
_Atomic uintptr_t xi_arenas_start = UINTPTR_MAX;

static pthread_mutex_t xi_arena_holes_lock = PTHREAD_MUTEX_INITIALIZER;
static int             xi_arena_cancel_state; /* of its holder */

/* Its holders read files, where a thread could be canceled. */
void xi_arena_lock_holes(void)
{
    xi_signals_hold();
    pthread_mutex_lock(&xi_arena_holes_lock);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &xi_arena_cancel_state);
}

void xi_arena_unlock_holes(void)
{
    int state = xi_arena_cancel_state;

    pthread_mutex_unlock(&xi_arena_holes_lock);
    pthread_setcancelstate(state, NULL);
    xi_signals_release();
}

void xi_arena_publish(const xi_arena_t *arena)
{
    uintptr_t base = (uintptr_t)arena->segment.base;

    if (arena->segment.size > 0) {
        xi_arenas_start = xi_min(base, xi_arenas_start);
    }
    xi_arena_spans[arena - xi_arenas] =
            ((base >> 12) << XI_ARENA_SPAN_SIZE_BITS) |
            (arena->segment.size >> 20);
}

/* One more extent than pages: the last has no state, and ends the row. */
static size_t xi_arena_tables_size(size_t size)
{
    return ((xi_pages_for(size) + 1) * (sizeof(xi_extent_t) + 1)) +
           (size / xi_huge_page_size());
}

static int xi_arena_map_tables(xi_arena_t *arena)
{
    size_t size  = xi_arena_tables_size(arena->segment.size);
    size_t pages = xi_pages_for(arena->segment.size) + 1;

    arena->extents = mmap(NULL, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (arena->extents == MAP_FAILED) {
        return 0;
    }

    madvise(arena->extents, size, MADV_NOHUGEPAGE);
    arena->marks      = (uint8_t *)(arena->extents + pages);
    arena->full_scans = (atomic_uchar *)(arena->marks + pages);
    return 1;
}

static int xi_arena_is_limited(int resource)
{
    struct rlimit limit;

    return (getrlimit(resource, &limit) == 0) &&
           (limit.rlim_cur != RLIM_INFINITY);
}

/* Address space that the heap and its peers hold in reserve could be what the
 * program needs. Shared pages would escape a limit on data. Strict overcommit
 * would make a first touch a SIGBUS. */
static const char *xi_arena_find_obstacle(void)
{
    if (xi_arena_is_limited(RLIMIT_AS)) {
        return "'ulimit -v' is set";
    }
    if (xi_arena_is_limited(RLIMIT_DATA)) {
        return XI_ARENA_DATA_IS_LIMITED;
    }
    return xi_overcommit_is_strict() ? "vm.overcommit_memory is 2" : NULL;
}

static const char *xi_arena_explain(int error)
{
    switch (error) {
    case EFBIG:
        return "'ulimit -f' is too low";
    case EMFILE:
    case ENFILE:
        return "'ulimit -n' is too low";
    default:
        return "the kernel refuses a memfd, or its mapping";
    }
}

const char *xi_arena_create(xi_arena_t *arena, size_t size)
{
    const char  *obstacle = xi_arena_find_obstacle();
    xi_segment_t memory   = { NULL, 0 };
    struct stat  info;
    uint64_t     id;
    int          fd = -1, ret;

    if (obstacle != NULL) {
        return obstacle;
    }

    size = xi_align_up(size, xi_huge_page_size());
    ret  = (getrandom(&id, sizeof(id), 0) == sizeof(id)) ?
                   xi_segment_create(&memory, "xrcinline heap", id, size, NULL,
                                     &fd) :
                   -errno;
    if (ret != 0) {
        return xi_arena_explain(-ret);
    }

    *arena = (xi_arena_t){ .segment = { memory.base, size, id, fd } };
    ret    = xi_fd_may_keep(fd) ? 0 : EMFILE;
    if ((ret != 0) || (fstat(fd, &info) != 0) || !xi_arena_map_tables(arena)) {
        xi_segment_unmap(&memory);
        close(fd);
        return xi_arena_explain(ret);
    }

    /* A core dump touches every page that it has. */
    madvise(memory.base, size, MADV_DONTDUMP);
    arena->inode = info.st_ino;
    return NULL;
}

void xi_arena_destroy(const xi_arena_t *arena)
{
    int error = errno;

    munmap(arena->extents, xi_arena_tables_size(arena->segment.size));
    munmap(arena->segment.base, arena->segment.size);

    /* libc's close() is a point of cancellation, and free() must be none. */
    if (xi_arena_has_file(arena)) {
        syscall(SYS_close, arena->segment.fd);
    }
    errno = error;
}

/* This goes through madvise(), where UCX's memory hooks see it and drop their
 * registrations. The kernel refuses it for locked pages. */
void xi_arena_release(const xi_arena_t *arena, char *start, size_t size)
{
    int    advice = xi_arena_is_shared(arena) ? MADV_REMOVE : MADV_DONTNEED;
    size_t offset = start - arena->segment.base, i;
    int    error  = errno;

    if ((madvise(start, size, advice) != 0) &&
        ((munlock(start, size) != 0) || (madvise(start, size, advice) != 0))) {
        memset(start, 0, size);
    }

    for (i = offset / xi_huge_page_size();
         i * xi_huge_page_size() < offset + size; ++i) {
        arena->full_scans[i] = 0;
    }
    errno = error;
}

int xi_arena_punch(const xi_arena_t *arena, const char *start, size_t size)
{
    return xi_arena_has_file(arena) ?
                   (int)syscall(SYS_fallocate, arena->segment.fd,
                                FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                start - arena->segment.base, size) :
                   -1;
}

int xi_arena_is_full(char *huge_page)
{
    char         *end = huge_page + xi_huge_page_size();
    unsigned char is_resident[XI_ARENA_MAX_QUERY];
    size_t        pages, i;

    /* Most that are not full lack their first page. */
    for (pages = 1; huge_page < end; pages = XI_ARENA_MAX_QUERY) {
        pages = xi_min(pages, xi_pages_for(end - huge_page));
        if (mincore(huge_page, pages << xi_page_shift, is_resident) != 0) {
            return 0;
        }
        for (i = 0; i < pages; ++i) {
            if (!(is_resident[i] & 1)) {
                return 0;
            }
        }
        huge_page += pages << xi_page_shift;
    }
    return 1;
}

/* Clearing a page that is there costs far less than a new one's fault. */
void xi_arena_zero(const xi_arena_t *arena, char *start, size_t size)
{
    size_t huge = xi_huge_page_size();
    size_t step = xi_min(size, -(uintptr_t)start % huge);

    memset(start, 0, step);
    for (start += step, size -= step; size >= huge;
         start += huge, size -= huge) {
        if (xi_arena_is_full(start)) {
            memset(start, 0, huge);
        } else {
            xi_arena_release(arena, start, huge);
        }
    }
    memset(start, 0, size);
}

static int xi_arena_stat(const xi_arena_t *arena, struct stat *info)
{
    return (fstat(arena->segment.fd, info) == 0) &&
           (info->st_ino == arena->inode) &&
           ((size_t)info->st_size == arena->segment.size);
}

int xi_arena_has_file(const xi_arena_t *arena)
{
    struct stat info;

    return xi_arena_stat(arena, &info);
}

void xi_arena_close(xi_arena_t *arena)
{
    if (xi_arena_has_file(arena)) {
        close(arena->segment.fd);
    }
    arena->segment.fd   = -1;
    arena->segment.size = arena->top;
    xi_arena_publish(arena);
}

size_t xi_arena_resident(const xi_arena_t *arena)
{
    struct stat info;

    return xi_arena_stat(arena, &info) ? ((size_t)info.st_blocks * 512) :
                                         arena->top;
}

/* The file gives pages whatever their protection, and those in swap too. */
size_t xi_arena_copy_out(const xi_arena_t *arena, char *dest, const char *start,
                         size_t size)
{
    off_t   first = start - arena->segment.base, end = first + (off_t)size;
    off_t   at = first, hole = first;
    int     fd     = arena->segment.fd;
    ssize_t moved  = xi_arena_has_file(arena);
    size_t  copied = 0;

    while ((moved > 0) && (at < end)) {
        if (at >= hole) {
            at = lseek(fd, at, SEEK_DATA);
            if ((at < 0) || (at >= end)) {
                return copied;
            }
            hole = lseek(fd, at, SEEK_HOLE);
        }

        moved = pread(fd, dest + (at - first), xi_min(hole, end) - at, at);
        at += (moved > 0) ? moved : 0;
        copied += (moved > 0) ? moved : 0;
    }
    memcpy(dest + (at - first), start + (at - first), end - at);
    return copied + (end - at);
}
