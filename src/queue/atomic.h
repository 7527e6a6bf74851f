/* SPDX-License-Identifier: BSD-3-Clause */

/* The atomic operations that users ask for, on their own memory. */

#ifndef XI_ATOMIC_H_
#define XI_ATOMIC_H_

#include <os/compiler.h>

#include <stddef.h>
#include <stdint.h>

typedef enum {
    XI_ATOMIC_ADD,
    XI_ATOMIC_AND,
    XI_ATOMIC_OR,
    XI_ATOMIC_XOR,
    XI_ATOMIC_SWAP,
    XI_ATOMIC_CSWAP,
    XI_ATOMIC_NUM_OPS
} xi_atomic_op_t;

/* Sequentially consistent, since users build locks of them. */
#define XI_ATOMIC_DEFINE(name, type) \
    XI_INLINE type name(void *address, unsigned op, type operand, \
                        type compare) \
    { \
        __typeof__(operand) *word = (__typeof__(word))address; \
\
        if (xi_likely(op == XI_ATOMIC_ADD)) { \
            return __atomic_fetch_add(word, operand, __ATOMIC_SEQ_CST); \
        } \
        if (op == XI_ATOMIC_SWAP) { \
            return __atomic_exchange_n(word, operand, __ATOMIC_SEQ_CST); \
        } \
        switch (op) { \
        case XI_ATOMIC_AND: \
            return __atomic_fetch_and(word, operand, __ATOMIC_SEQ_CST); \
        case XI_ATOMIC_OR: \
            return __atomic_fetch_or(word, operand, __ATOMIC_SEQ_CST); \
        case XI_ATOMIC_XOR: \
            return __atomic_fetch_xor(word, operand, __ATOMIC_SEQ_CST); \
        default: \
            __atomic_compare_exchange_n(word, &compare, operand, 0, \
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
            return compare; \
        } \
    }

XI_ATOMIC_DEFINE(xi_atomic_apply32, uint32_t)
XI_ATOMIC_DEFINE(xi_atomic_apply64, uint64_t)

/* The size is 4 or 8. The old value goes to result, unless that is NULL. */
XI_INLINE void xi_atomic_apply(void *address, unsigned size, unsigned op,
                               uint64_t operand, uint64_t compare, void *result)
{
    if (size == sizeof(uint32_t)) {
        uint32_t old = xi_atomic_apply32(address, op, operand, compare);

        if (result != NULL) {
            __builtin_memcpy(result, &old, sizeof(old));
        }
    } else {
        uint64_t old = xi_atomic_apply64(address, op, operand, compare);

        if (result != NULL) {
            __builtin_memcpy(result, &old, sizeof(old));
        }
    }
}

#endif
