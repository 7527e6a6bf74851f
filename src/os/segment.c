/* SPDX-License-Identifier: BSD-3-Clause */

#include "segment.h"

#include "fd.h"
#include "memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define XI_SEGMENT_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Growing a file past RLIMIT_FSIZE raises SIGXFSZ, which kills the process. */
static int xi_segment_size_is_allowed(size_t size)
{
    struct rlimit limit;

    return (getrlimit(RLIMIT_FSIZE, &limit) != 0) || (size <= limit.rlim_cur);
}

/* Under strict overcommit, a page that cannot be had is a SIGBUS when it is
 * first touched. So take them all now, while that can still be an error. */
static int xi_segment_reserve(int fd, size_t size)
{
    int ret = 0;

    while (xi_overcommit_is_strict() &&
           ((ret = fallocate(fd, 0, 0, (off_t)size)) != 0) &&
           (errno == EINTR)) {
    }
    return ret;
}

/* Free address space at which huge pages can be mapped, or NULL */
static char *xi_segment_find_aligned(size_t size)
{
    size_t huge  = xi_huge_page_size();
    char  *space = mmap(NULL, size + huge, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (space == MAP_FAILED) {
        return NULL;
    }

    munmap(space, size + huge);
    return space + (-(uintptr_t)space % huge);
}

/* If another thread takes the aligned place first, any other will do. */
static int
xi_segment_map_at(xi_segment_t *segment, int fd, size_t size, void *fixed)
{
    void *place = ((fixed == NULL) && (size % xi_huge_page_size() == 0)) ?
                          xi_segment_find_aligned(size) :
                          fixed;
    void *base  = mmap(place, size, PROT_READ | PROT_WRITE,
                       MAP_SHARED | ((fixed != NULL) ? MAP_FIXED : 0), fd, 0);

    segment->size = size;
    if (base == MAP_FAILED) {
        /* EAGAIN is for the limit on locked memory. */
        return (errno == EAGAIN) ? -ENOMEM : -errno;
    }

    segment->base = base;
    return 0;
}

int xi_segment_create(xi_segment_t *segment, const char *label, uint64_t id,
                      size_t size, void *fixed, int *fd_p)
{
    char name[64];
    int  fd, ret;

    if (!xi_segment_size_is_allowed(size)) {
        return -EFBIG;
    }

    snprintf(name, sizeof(name), "%s" XI_SEGMENT_ID_FORMAT, label, id);
    fd = xi_fd_lift(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd < 0) {
        return -errno;
    }

    if ((ftruncate(fd, (off_t)size) != 0) ||
        (xi_segment_reserve(fd, size) != 0) ||
        (fcntl(fd, F_ADD_SEALS, XI_SEGMENT_SEALS) != 0)) {
        ret = (errno == ENOSPC) ? -ENOMEM : -errno;
        goto err_close;
    }

    ret = xi_segment_map_at(segment, fd, size, fixed);
    if (ret != 0) {
        goto err_close;
    }

    *fd_p = fd;
    return 0;

err_close:
    close(fd);
    return ret;
}

int xi_segment_map(xi_segment_t *segment, int fd)
{
    int         seals = fcntl(fd, F_GET_SEALS);
    struct stat info;
    int         ret;

    if ((seals < 0) || ((seals & XI_SEGMENT_SEALS) != XI_SEGMENT_SEALS)) {
        return -EBADFD;
    }
    if (fstat(fd, &info) != 0) {
        return -errno;
    }

    ret = xi_segment_map_at(segment, fd, info.st_size, NULL);
    if (ret == 0) {
        /* A core dump would touch every page of every peer. */
        madvise(segment->base, segment->size, MADV_DONTDUMP);
    }
    return ret;
}

int xi_segment_map_again(xi_segment_t *copy, const xi_segment_t *segment)
{
    /* UCX's memory hooks would take libc's mremap() for an unmapping. */
    long base = syscall(SYS_mremap, segment->base, 0, segment->size,
                        MREMAP_MAYMOVE);

    if (base == -1) {
        return -errno;
    }

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): syscall() gives an integer */
    *copy = (xi_segment_t){ (void *)base, segment->size };
    return 0;
}

void xi_segment_unmap(const xi_segment_t *segment)
{
    if (segment->base != NULL) {
        munmap(segment->base, segment->size);
    }
}

void xi_segment_populate(char *start, size_t size)
{
    size_t into_page = (uintptr_t)start % sysconf(_SC_PAGESIZE);

    madvise(start - into_page, size + into_page, MADV_POPULATE_WRITE);
}
