/* SPDX-License-Identifier: BSD-3-Clause */

/* The functions that the heap stands in front of, and its one way to speak. */

#ifndef XI_HEAP_LIBC_H_
#define XI_HEAP_LIBC_H_

#include <os/compiler.h>

#include <sys/types.h>

#define XI_HEAP_EXPORT __attribute__((visibility("default")))

typedef void xi_fork_handler_t(void);

/* They are another allocator's, if one comes after us in the search order. */
typedef struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    size_t (*malloc_usable_size)(void *);
    int (*malloc_trim)(size_t);
    int (*madvise)(void *, size_t, int);
    void *(*mmap)(void *, size_t, int, int, int, off_t);
    void *(*mremap)(void *, size_t, size_t, int, ...);
    pid_t (*fork)(void);
    int (*pthread_attr_setstack)(pthread_attr_t *, void *, size_t);
    int (*register_atfork)(xi_fork_handler_t *, xi_fork_handler_t *,
                           xi_fork_handler_t *, void *);
    void (*free)(void *); /* is found last */
} xi_libc_t;

extern xi_libc_t xi_libc_functions;

void xi_libc_find(void);

/* The first call comes before the program has a second thread, since making one
 * allocates. */
XI_INLINE const xi_libc_t *xi_libc(void)
{
    if (xi_unlikely(xi_libc_functions.free == NULL)) {
        xi_libc_find();
    }
    return &xi_libc_functions;
}

int xi_libc_is_the_allocator(void);

/* glibc lets a program with one thread call fork() in a signal handler,
 * whatever that has interrupted. So there, no handler runs between these calls,
 * which may nest. */
void xi_signals_hold(void);
void xi_signals_release(void);

/* One line on standard error, in one write and with no allocation */
__attribute__((format(printf, 1, 2))) void xi_heap_say(const char *format, ...);

#endif
