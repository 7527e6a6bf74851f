/* SPDX-License-Identifier: BSD-3-Clause */

/* Calls about pages that would mean something else for a block's shared ones,
 * or would outlast the block. */

#include "xrcinline_config.h"

#include "libc.h"
#include "pages.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * The memory hooks of UCX and Open MPI overwrite the code that dlsym() gives
 * for these names. Under libc's version alone, programs still link to our
 * function, but dlsym() passes over it. So the hooks go into libc's, which we
 * call.
 */
#define XI_MMAN_EXPORT(_name, _function) \
    XI_HEAP_EXPORT __typeof__(_name) xi_mman_##_name##_symbol \
            __attribute__((alias(#_function))); \
    __asm__(".symver xi_mman_" #_name "_symbol, " #_name \
            "@" XRCINLINE_MMAN_VERSION)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* MADV_DONTNEED and MADV_FREE would leave shared pages in memory, with their
 * contents. */
static int
xi_mman_drop(const xi_arena_t *arena, char *start, char *end, int advice)
{
    char *next;
    int   ret = 0;

    for (; (ret == 0) && (start < end); start = next) {
        if (xi_pages_run(arena, start, end, &next) & XI_PAGES_PRIVATE) {
            ret = xi_libc()->madvise(start, next - start, advice);
            continue;
        }

        /* Before Linux 6.7, that is refused for pages that may not be written.
         */
        ret = xi_libc()->madvise(start, next - start, MADV_REMOVE);
        if ((ret != 0) && (errno == EACCES)) {
            ret = xi_arena_punch(arena, start,
                                 xi_align_up(next - start, xi_page_size()));
        }
    }
    return ret;
}

static int xi_mman_advise(void *start, size_t size, int advice)
{
    const xi_arena_t *arena = xi_arena_sharing(start, size);

    switch (advice) {
    case MADV_DONTNEED:
    case MADV_FREE:
        if (arena != NULL) {
            return xi_mman_drop(arena, start, (char *)start + size, advice);
        }
        break;
    case MADV_WIPEONFORK:
        if (xi_pages_make_private(start, size) != 0) {
            return -1;
        }
        break;
    case MADV_DONTDUMP:
    case MADV_DONTFORK:
    case MADV_NOHUGEPAGE:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
        xi_pages_mark(start, size, XI_PAGES_ALTERED, XI_PAGES_ALTERED);
        break;
    default:
        break;
    }
    return xi_libc()->madvise(start, size, advice);
}

XI_MMAN_EXPORT(madvise, xi_mman_advise);

XI_HEAP_EXPORT int mprotect(void *start, size_t size, int protection)
{
    int ret = (int)syscall(SYS_mprotect, start, size, protection);

    if (ret == 0) {
        xi_pages_mark(start, size, XI_PAGES_PROTECTION,
                      protection ^ XI_PAGES_USUAL_PROTECTION);
    }
    return ret;
}

XI_HEAP_EXPORT int mlock(const void *start, size_t size)
{
    xi_pages_mark(start, size, XI_PAGES_ALTERED, XI_PAGES_ALTERED);
    return (int)syscall(SYS_mlock, start, size);
}

XI_HEAP_EXPORT int mlock2(const void *start, size_t size, unsigned flags)
{
    xi_pages_mark(start, size, XI_PAGES_ALTERED, XI_PAGES_ALTERED);
    return (int)syscall(SYS_mlock2, start, size, flags);
}

/* It would touch the unused parts of our arenas, and of our peers'. The heap
 * may also start later. */
XI_HEAP_EXPORT int mlockall(int flags)
{
    if ((xi_num_arenas > 0) || (flags & MCL_FUTURE)) {
        flags |= MCL_ONFAULT;
    }
    return (int)syscall(SYS_mlockall, flags);
}

static void *xi_mman_map(void *start, size_t size, int protection, int flags,
                         int fd, off_t offset)
{
    void *mapped = xi_libc()->mmap(start, size, protection, flags, fd, offset);

    if ((flags & MAP_FIXED) && (mapped != MAP_FAILED)) {
        xi_pages_replaced(mapped, size);
    }
    return mapped;
}

XI_MMAN_EXPORT(mmap, xi_mman_map);
XI_MMAN_EXPORT(mmap64, xi_mman_map);

static void *
xi_mman_remap(void *old, size_t old_size, size_t size, int flags, ...)
{
    void   *mapped;
    va_list args;

    va_start(args, flags);
    mapped = (flags & MREMAP_FIXED) ? va_arg(args, void *) : NULL;
    va_end(args);

    if (xi_pages_make_private(old, old_size) != 0) {
        return MAP_FAILED;
    }

    mapped = xi_libc()->mremap(old, old_size, size, flags, mapped);
    if ((flags & MREMAP_FIXED) && (mapped != MAP_FAILED)) {
        xi_pages_replaced(mapped, size);
    }
    return mapped;
}

XI_MMAN_EXPORT(mremap, xi_mman_remap);

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
