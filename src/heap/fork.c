/* SPDX-License-Identifier: BSD-3-Clause */

#include "fork.h"

#include "block.h"
#include "cache.h"
#include "libc.h"
#include "pages.h"
#include "pool.h"

#include <os/memory.h>

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* Between two looks at the memory that is left */
#define XI_FORK_COPY_STEP ((size_t)32 << 20)

/* For fork() and its handlers. Only what they touch takes memory. */
#define XI_FORK_STACK_SIZE ((size_t)1 << 20)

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

static XI_THREAD_LOCAL int   xi_fork_has_failed;
static XI_THREAD_LOCAL pid_t xi_fork_result;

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

    xi_pool_trim();
    _IO_list_lock();
    xi_arena_lock_holes();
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
    xi_arena_unlock_holes();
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

/* Pages that are private already have come to the child as any others do. */
static int xi_fork_make_private(xi_arena_t *arena)
{
    char   **copy = &xi_fork_copies[arena - xi_arenas];
    char    *base = arena->segment.base, *end = base + arena->top, *at, *next;
    unsigned marks;

    syscall(SYS_munmap, end, arena->segment.size - arena->top);
    for (at = base; at < end; at = next) {
        marks = xi_pages_run(arena, at, end, &next);
        if (marks & XI_PAGES_PRIVATE) {
            syscall(SYS_munmap, *copy + (at - base), next - at);
        } else if (syscall(SYS_mremap, *copy + (at - base), next - at,
                           next - at, MREMAP_MAYMOVE | MREMAP_FIXED,
                           at) == -1) {
            return 0;
        } else if (marks & XI_PAGES_PROTECTION) {
            syscall(SYS_mprotect, at, next - at,
                    (marks & XI_PAGES_PROTECTION) ^ XI_PAGES_USUAL_PROTECTION);
        }
    }

    *copy = NULL;
    xi_arena_close(arena);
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

/* glibc's record of a thread is on its stack, and a child writes to those of
 * other threads before any handler runs. */
XI_HEAP_EXPORT int
pthread_attr_setstack(pthread_attr_t *attr, void *stackaddr, size_t size)
{
    return (xi_pages_make_private(stackaddr, size) == 0) ?
                   xi_libc()->pthread_attr_setstack(attr, stackaddr, size) :
                   ENOMEM;
}

static void xi_fork_call(void)
{
    xi_fork_result = xi_libc()->fork();
}

/* Parent and child would both run on a coroutine's or a signal handler's stack
 * in the heap, until the child has its copy. The kernel would take a signal
 * stack that we have left for unused, so no handler runs meanwhile. */
static pid_t xi_fork_on_own_stack(void)
{
    void      *stack = mmap(NULL, XI_FORK_STACK_SIZE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    ucontext_t outer, inner;

    if (stack == MAP_FAILED) {
        return -1;
    }

    getcontext(&inner);
    sigfillset(&inner.uc_sigmask);
    inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = XI_FORK_STACK_SIZE };
    inner.uc_link  = &outer;
    makecontext(&inner, xi_fork_call, 0);
    swapcontext(&outer, &inner);
    munmap(stack, XI_FORK_STACK_SIZE);
    return xi_fork_result;
}

/* A handler cannot stop a fork, so a child with no copy ends at once. */
XI_HEAP_EXPORT pid_t fork(void)
{
    pid_t pid;

    xi_fork_has_failed = 0;
    pid = (xi_arena_sharing(__builtin_frame_address(0), 1) != NULL) ?
                  xi_fork_on_own_stack() :
                  xi_libc()->fork();
    if ((pid > 0) && xi_fork_has_failed) {
        while ((waitpid(pid, NULL, 0) < 0) && (errno == EINTR)) {
        }
        errno = ENOMEM;
        return -1;
    }
    return pid;
}
