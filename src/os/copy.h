/* SPDX-License-Identifier: BSD-3-Clause */

/* Copying blocks at any offsets, also those that are seldom in any cache, or
 * that go to a distant core. */

#ifndef XI_COPY_H_
#define XI_COPY_H_

#include "compiler.h"

#include <stdint.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

/* How far ahead in a list of scattered blocks to ask for one. It gains 12% on
 * blocks of 1000 bytes. */
#define XI_PREFETCH_BLOCKS 4

/* The processor follows a copy by itself, once it is this far into a page. */
#define XI_PREFETCH_BYTES 256

/* glibc copies up to this much without "rep movsb", on any CPU. */
#define XI_COPY_MAX_VECTORS 2048

XI_INLINE void
xi_prefetch_block(const char *address, size_t length, int is_write)
{
    size_t offset;

    for (offset = 0; offset < xi_min(length, XI_PREFETCH_BYTES); offset += 64) {
        if (is_write) {
            xi_prefetch_for_write(address + offset);
        } else {
            __builtin_prefetch(address + offset);
        }
    }
}

/* Whether "rep movsb" would be up to 30 times slower than usual on AMD's Zen 3
 * and 4: the destination is just after the source, within a page. */
XI_INLINE int xi_copy_is_aliased(const void *dest, const void *src)
{
    return ((uintptr_t)dest - (uintptr_t)src - 1) % 4096 < 63;
}

/* libc picks its copy for this CPU at run time. A compiler that knows a bound
 * on the size would put in a string instruction of its own choice instead. */
XI_INLINE void xi_copy_by_libc(void *dest, const void *src, size_t size)
{
    __asm__("" : "+r"(size));
    __builtin_memcpy(dest, src, size);
}

XI_INLINE void xi_copy(void *dest, const void *src, size_t size)
{
    size_t done = 0;

    if (xi_unlikely(size > XI_COPY_MAX_VECTORS) &&
        xi_copy_is_aliased(dest, src)) {
        for (; size - done > XI_COPY_MAX_VECTORS; done += XI_COPY_MAX_VECTORS) {
            xi_copy_by_libc((char *)dest + done, (const char *)src + done,
                            XI_COPY_MAX_VECTORS);
        }
    }
    xi_copy_by_libc((char *)dest + done, (const char *)src + done, size - done);
}

/* With non-temporal stores, where the CPU has them. They go to memory, and so
 * need not wait to take each line from the cache of its last reader. */
XI_INLINE void xi_copy_streaming(char *dest, const char *src, size_t size)
{
    size_t done = 0;

#ifdef __x86_64__
    size_t end;

    done = xi_min(-(uintptr_t)dest % 64, size);
    xi_copy(dest, src, done);
    for (end = done + ((size - done) / 64 * 64); done < end; done += 16) {
        _mm_stream_si128((__m128i *)(dest + done),
                         _mm_loadu_si128((const __m128i *)(src + done)));
    }

    /* No release store orders them. */
    _mm_sfence();
#endif
    xi_copy(dest + done, src + done, size - done);
}

#endif
