/* SPDX-License-Identifier: BSD-3-Clause */

/* Compiler hints for the code that cannot use the ones from ucs. */

#ifndef XI_COMPILER_H_
#define XI_COMPILER_H_

#include <assert.h>
#include <stddef.h>

#define XI_INLINE      static inline __attribute__((always_inline))
#define xi_likely(x)   __builtin_expect(!!(x), 1)
#define xi_unlikely(x) __builtin_expect(!!(x), 0)

/* For what our own code guarantees, and never for what a peer has written */
#ifdef XI_ENABLE_ASSERT
#define xi_assert(x) assert(x)
#else
#define xi_assert(x) ((void)sizeof(x))
#endif

/*
 * Distance between words that different cores write. It is the cache line of
 * POWER and some Arm cores, and the pair of lines that x86 fetches together.
 */
#define XI_LINE_SIZE    128
#define XI_LINE_ALIGNED __attribute__((aligned(XI_LINE_SIZE)))

#define xi_align_up(value, align) (((value) + (align)-1) / (align) * (align))

/* For a preloaded library: no call, which could allocate */
#define XI_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#define xi_container_of(pointer, type, member) \
    ((type *)((char *)(pointer)-offsetof(type, member)))

#define xi_min(a, b) (((a) < (b)) ? (a) : (b))
#define xi_max(a, b) (((a) > (b)) ? (a) : (b))

/* Compilers leave PREFETCHW out by default, though every x86-64 accepts it. */
XI_INLINE void xi_prefetch_for_write(const char *address)
{
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*address));
#else
    __builtin_prefetch(address, 1);
#endif
}

#endif
