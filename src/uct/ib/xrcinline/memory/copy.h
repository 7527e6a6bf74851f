/* SPDX-License-Identifier: BSD-3-Clause */

/* Copying a few bytes, where a call would cost more than the copy. */

#ifndef UCT_XRCINLINE_SHM_COPY_H_
#define UCT_XRCINLINE_SHM_COPY_H_

#include <ucs/sys/compiler_def.h>

#include <string.h>

#define UCT_XRCINLINE_SHM_COPY_MAX_TINY 16

/* Up to two words without a call. They overlap when the length is odd. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_copy_tiny(char *dest, const char *src, size_t length)
{
    if (length == 0) {
        return;
    }

    if (ucs_likely(length >= 8)) {
        memcpy(dest, src, 8);
        memcpy(dest + length - 8, src + length - 8, 8);
    } else if (length >= 4) {
        memcpy(dest, src, 4);
        memcpy(dest + length - 4, src + length - 4, 4);
    } else {
        dest[0]          = src[0];
        dest[length / 2] = src[length / 2];
        dest[length - 1] = src[length - 1];
    }
}

/* The same for up to 48 bytes, which fill a record's first line */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_copy_within_line(char *dest, const char *src, size_t length)
{
    if (ucs_likely(length <= UCT_XRCINLINE_SHM_COPY_MAX_TINY)) {
        uct_xrcinline_shm_copy_tiny(dest, src, length);
        return;
    }

    memcpy(dest, src, 16);
    if (length > 32) {
        memcpy(dest + 16, src + 16, 16);
    }
    memcpy(dest + length - 16, src + length - 16, 16);
}

/* Up to two words of memory that another core may be polling: a word in one
 * store */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_copy_word_or_tiny(char *dest, const char *src, size_t length)
{
    if (ucs_likely(length == sizeof(uint64_t))) {
        memcpy(dest, src, sizeof(uint64_t));
    } else {
        uct_xrcinline_shm_copy_tiny(dest, src, length);
    }
}

#endif
