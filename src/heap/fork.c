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

/* Between two looks at the memory that is left */
#define XI_FORK_COPY_STEP ((size_t)32 << 20)

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): these are glibc's */
void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);

/* pthread_atfork() calls this. */
XI_HEAP_EXPORT int __register_atfork(xi_fork_handler_t *prepare,
                                     xi_fork_handler_t *parent,
                                     xi_fork_handler_t *child, void *library);
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

/* Of each arena, or NULL. They are under the pool's lock, so their system calls
 * are raw, and hidden from UCX's memory hooks. */
static char *xi_fork_copies[XI_ARENA_MAX_COUNT];

static XI_THREAD_LOCAL int xi_fork_has_failed;
static XI_THREAD_LOCAL int xi_fork_cancel_state;

/* glibc's record of a thread is on its stack, and a child writes to those of
 * other threads before any handler runs. */
static atomic_int xi_fork_has_shared_stack;

typedef struct {
    size_t left;
    size_t margin;
} xi_fork_need_t;

/* The kernel would grant the mapping, and kill a process as it is filled. */
static int xi_fork_fits(const xi_fork_need_t *need)
{
    return (need->left == 0) ||
           (need->left + need->margin <= xi_memory_available());
}

/* The node's other ranks may be taking the same room. */
static int
xi_fork_fill(const xi_arena_t *arena, char *copy, xi_fork_need_t *need)
{
    size_t at, copied;

    for (at = 0; at < arena->top; at += XI_FORK_COPY_STEP) {
        copied = xi_arena_copy_out(arena, copy + at, arena->segment.base + at,
                                   xi_min(XI_FORK_COPY_STEP, arena->top - at));
        need->left -= xi_min(need->left, copied);
        if ((copied > 0) && !xi_fork_fits(need)) {
            return 0;
        }
    }
    return 1;
}

static int xi_fork_copy(const xi_arena_t *arena, xi_fork_need_t *need)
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
    xi_fork_copies[arena - xi_arenas] = copy;
    return xi_fork_fill(arena, copy, need);
}

/* fork() locks the list of streams after this handler. The holder of that lock
 * may be waiting for a thread that allocates, so it has to come first. */
static void xi_fork_prepare(void)
{
    xi_fork_need_t    need = { 0, 0 };
    const xi_arena_t *arena;
    int               error = errno;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &xi_fork_cancel_state);
    xi_pool_trim();
    _IO_list_lock();
    pthread_mutex_lock(&xi_arena_holes_lock);
    xi_pool_lock();

    xi_arena_for_each_shared(arena) {
        need.left += xi_arena_resident(arena);
    }
    need.margin = need.left / 8;

    xi_fork_has_failed = !xi_fork_fits(&need);
    xi_arena_for_each_shared(arena) {
        xi_fork_has_failed = xi_fork_has_failed ||
                             ((arena->top > 0) && !xi_fork_copy(arena, &need));
    }
    errno = error;
}

static void xi_fork_unlock(void)
{
    xi_pool_unlock();
    pthread_mutex_unlock(&xi_arena_holes_lock);
    pthread_setcancelstate(xi_fork_cancel_state, NULL);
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
    _IO_list_unlock();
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
    _IO_list_resetlock();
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

XI_HEAP_EXPORT int
pthread_attr_setstack(pthread_attr_t *attr, void *stackaddr, size_t size)
{
    if (xi_arena_sharing(stackaddr, size) != NULL) {
        xi_fork_has_shared_stack = 1;
    }
    return xi_libc()->pthread_attr_setstack(attr, stackaddr, size);
}

/* A handler cannot stop a fork, so a child with no copy ends at once. */
XI_HEAP_EXPORT pid_t fork(void)
{
    pid_t pid;

    if (xi_fork_has_shared_stack ||
        (xi_arena_sharing(__builtin_frame_address(0), 1) != NULL)) {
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
