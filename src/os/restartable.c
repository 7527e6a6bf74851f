/* SPDX-License-Identifier: BSD-3-Clause */

#include "restartable.h"

#if defined(__x86_64__) && __has_include(<sys/rseq.h>)

#include <sys/rseq.h>

int xi_restartable_copy_works(void)
{
    int cpu;

    if (__rseq_size == 0) {
        return 0;
    }

    __asm__ volatile("movl %%fs:(%1), %0"
                     : "=r"(cpu)
                     : "r"(__rseq_offset + offsetof(struct rseq, cpu_id)));
    return cpu >= 0;
}

/* The registers of "rep movsb" keep its progress, so a restart repeats nothing.
 * The kernel wants the signature just before the place that it sends us to. */
int xi_restartable_copy(void *dest, const void *src, size_t size,
                        const size_t *permit)
{
    __asm__ volatile(
            ".pushsection .data.rel.ro, \"aw\"\n"
            ".balign 32\n"
            "9: .long 0, 0\n"
            "   .quad 2f, 3f - 2f, 1f\n"
            ".popsection\n"
            "   jmp 1f\n"
            "   .long %c[signature]\n"
            "1: leaq 9b(%%rip), %%rax\n"
            "   movq %%rax, %%fs:(%[current])\n"
            "2: cmpq $0, (%[permit])\n"
            "   je 3f\n"
            "   rep movsb\n"
            "3:\n"
            : "+D"(dest), "+S"(src), "+c"(size)
            : [permit] "r"(permit), [signature] "i"(RSEQ_SIG),
              [current] "r"(__rseq_offset + offsetof(struct rseq, rseq_cs))
            : "rax", "cc", "memory");
    return size == 0;
}

#else

int xi_restartable_copy_works(void)
{
    return 0;
}

int xi_restartable_copy(void *dest, const void *src, size_t size,
                        const size_t *permit)
{
    (void)dest;
    (void)src;
    (void)permit;
    return size == 0;
}

#endif
