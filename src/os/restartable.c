/* SPDX-License-Identifier: BSD-3-Clause */

#include "restartable.h"

#if defined(__x86_64__) && __has_include(<sys/rseq.h>)

#include "copy.h"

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
 * Where that is slow, a loop goes from the end, and keeps it in the count
 * alone. The kernel wants the signature just before the place that it sends us
 * to. */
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
            "   jmp 5f\n"
            "4: movups -16(%%rsi,%%rcx), %%xmm0\n"
            "   movups -32(%%rsi,%%rcx), %%xmm1\n"
            "   movups %%xmm0, -16(%%rdi,%%rcx)\n"
            "   movups %%xmm1, -32(%%rdi,%%rcx)\n"
            "   subq $32, %%rcx\n"
            "5: cmpq %[least], %%rcx\n"
            "   jae 4b\n"
            "   rep movsb\n"
            "3:\n"
            : "+&D"(dest), "+&S"(src), "+&c"(size)
            : [permit] "r"(permit), [signature] "i"(RSEQ_SIG),
              [least] "r"(xi_copy_is_aliased(dest, src) ? 32 : SIZE_MAX),
              [current] "r"(__rseq_offset + offsetof(struct rseq, rseq_cs))
            : "rax", "xmm0", "xmm1", "cc", "memory");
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
