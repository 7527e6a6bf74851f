/* SPDX-License-Identifier: BSD-3-Clause */

#include "libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define XI_LIBC_FIND(_name) xi_libc_functions._name = dlsym(RTLD_NEXT, #_name)

/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*): glibc's, from 2.32 */
extern char __libc_single_threaded __attribute__((weak));

/* Only the one thread of a process changes these. */
static unsigned xi_signals_depth;
static sigset_t xi_signals_mask;

/* Before glibc 2.34, dlsym() calls calloc(), and does without if that fails. */
static void *xi_libc_no_calloc(size_t count, size_t size)
{
    (void)count;
    (void)size;
    return NULL;
}

xi_libc_t xi_libc_functions = { .calloc = xi_libc_no_calloc };

void xi_libc_find(void)
{
    static volatile int has_begun;

    if (has_begun) {
        return;
    }

    has_begun = 1;
    XI_LIBC_FIND(mmap);
    XI_LIBC_FIND(mremap);
    XI_LIBC_FIND(malloc);
    XI_LIBC_FIND(calloc);
    XI_LIBC_FIND(realloc);
    XI_LIBC_FIND(memalign);
    XI_LIBC_FIND(aligned_alloc);
    XI_LIBC_FIND(posix_memalign);
    XI_LIBC_FIND(valloc);
    XI_LIBC_FIND(pvalloc);
    XI_LIBC_FIND(malloc_usable_size);
    XI_LIBC_FIND(malloc_trim);
    XI_LIBC_FIND(madvise);
    XI_LIBC_FIND(fork);
    XI_LIBC_FIND(pthread_attr_setstack);
    xi_libc_functions.register_atfork = dlsym(RTLD_NEXT, "__register_atfork");
    XI_LIBC_FIND(free);
}

static int xi_libc_has(const void *function)
{
    Dl_info its, libc;

    return (dladdr(function, &its) != 0) &&
           (dladdr(gnu_get_libc_version(), &libc) != 0) &&
           (its.dli_fbase == libc.dli_fbase);
}

int xi_libc_is_the_allocator(void)
{
    return xi_libc_has(xi_libc()->malloc) && xi_libc_has(xi_libc()->free) &&
           xi_libc_has(xi_libc()->realloc) &&
           xi_libc_has(xi_libc()->malloc_usable_size);
}

void xi_signals_hold(void)
{
    sigset_t all;

    if ((xi_signals_depth == 0) &&
        ((&__libc_single_threaded == NULL) || !__libc_single_threaded)) {
        return;
    }

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all,
                    (xi_signals_depth == 0) ? &xi_signals_mask : NULL);
    ++xi_signals_depth;
}

void xi_signals_release(void)
{
    if ((xi_signals_depth > 0) && (--xi_signals_depth == 0)) {
        pthread_sigmask(SIG_SETMASK, &xi_signals_mask, NULL);
    }
}

void xi_heap_say(const char *format, ...)
{
    char    line[256] = "xrcinline: ";
    size_t  length    = strlen(line);
    va_list args;

    va_start(args, format);
    vsnprintf(line + length, sizeof(line) - length, format, args);
    va_end(args);

    length         = strlen(line);
    line[length++] = '\n';
    while ((write(STDERR_FILENO, line, length) < 0) && (errno == EINTR)) {
    }
}
