/* SPDX-License-Identifier: BSD-3-Clause */

#include "fork.h"

#include "block.h"
#include "cache.h"
#include "libc.h"
#include "pool.h"
#include "protect.h"

#include <os/memory.h>

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): pthread_atfork() calls this */
XI_HEAP_EXPORT int __register_atfork(xi_fork_handler_t *prepare,
                                     xi_fork_handler_t *parent,
                                     xi_fork_handler_t *child, void *library);
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

/* Of each arena, or NULL. They are under the pool's lock, so their system calls
 * are raw, and hidden from UCX's memory hooks. */
static char *xi_fork_copies[XI_ARENA_MAX_COUNT];

static XI_THREAD_LOCAL int xi_fork_has_failed;

static int xi_fork_copy(const xi_arena_t *arena)
{
    size_t size    = arena->top;
    long   address = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): syscall() gives an integer */
    char *copy = (char *)address;

    if (copy == MAP_FAILED) {
        return 0;
    }

    /* Huge pages make it several times faster, but would fill the gaps. */
    syscall(SYS_madvise, copy, size,
            (xi_arena_resident(arena) >= size - (size / 16)) ? MADV_HUGEPAGE :
                                                               MADV_NOHUGEPAGE);
    xi_arena_copy_out(arena, copy, arena->segment.base, size);
    xi_fork_copies[arena - xi_arenas] = copy;
    return 1;
}

/* The kernel would grant the mapping, and kill a process as it is filled. */
static int xi_fork_copies_fit(void)
{
    const xi_arena_t *arena;
    size_t            needed = 0;

    xi_arena_for_each_shared(arena) {
        needed += xi_arena_resident(arena);
    }
    return (needed == 0) || (needed + (needed / 8) <= xi_memory_available());
}

static void xi_fork_prepare(void)
{
    const xi_arena_t *arena;
    int               error = errno;

    xi_pool_trim();
    pthread_mutex_lock(&xi_arena_holes_lock);
    xi_pool_lock();

    xi_fork_has_failed = !xi_fork_copies_fit();
    xi_arena_for_each_shared(arena) {
        xi_fork_has_failed = xi_fork_has_failed ||
                             ((arena->top > 0) && !xi_fork_copy(arena));
    }
    errno = error;
}

static void xi_fork_unlock(void)
{
    xi_pool_unlock();
    pthread_mutex_unlock(&xi_arena_holes_lock);
}

static void xi_fork_in_parent(void)
{
    unsigned i;

    for (i = 0; i < xi_num_arenas; ++i) {
        if (xi_fork_copies[i] != NULL) {
            syscall(SYS_munmap, xi_fork_copies[i], xi_arenas[i].top);
            xi_fork_copies[i] = NULL;
        }
    }
    xi_fork_unlock();
}

static int xi_fork_make_private(xi_arena_t *arena)
{
    char **copy = &xi_fork_copies[arena - xi_arenas];
    size_t size = arena->top;

    syscall(SYS_munmap, arena->segment.base, arena->segment.size);
    if ((size > 0) &&
        (syscall(SYS_mremap, *copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                 arena->segment.base) == -1)) {
        return 0;
    }

    *copy = NULL;
    xi_arena_close(arena);
    xi_protect_restore(arena);
    return 1;
}

/* The child's new blocks are libc's, unless it opens the transport itself. */
static void xi_fork_in_child(void)
{
    xi_arena_t *arena;

    xi_arena_for_each_shared(arena) {
        if (xi_fork_has_failed || !xi_fork_make_private(arena)) {
            xi_heap_say("fork() needs a copy of the shared heap, and there is "
                        "no memory for it: run without --shared-heap");
            _exit(EXIT_FAILURE);
        }
    }

    xi_block_min_size = SIZE_MAX;
    xi_cache_forget();
    xi_pool_forget();
    xi_fork_unlock();
}

static void xi_fork_register(void)
{
    xi_libc()->register_atfork(xi_fork_prepare, xi_fork_in_parent,
                               xi_fork_in_child, NULL);
}

void xi_fork_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, xi_fork_register);
}

int __register_atfork(xi_fork_handler_t *prepare, xi_fork_handler_t *parent,
                      xi_fork_handler_t *child, void *library)
{
    xi_fork_watch();
    return xi_libc()->register_atfork(prepare, parent, child, library);
}

/* A handler cannot stop a fork, so a child with no copy ends at once. */
XI_HEAP_EXPORT pid_t fork(void)
{
    pid_t pid;

    if (xi_arena_sharing(__builtin_frame_address(0), 1) != NULL) {
        xi_heap_say("fork() cannot copy a stack that is in the shared heap: "
                    "take stacks from mmap(), or run without --shared-heap");
        errno = ENOMEM;
        return -1;
    }

    xi_fork_has_failed = 0;
    pid                = xi_libc()->fork();
    if ((pid > 0) && xi_fork_has_failed) {
        while ((waitpid(pid, NULL, 0) < 0) && (errno == EINTR)) {
        }
        errno = ENOMEM;
        return -1;
    }
    return pid;
}
