/* SPDX-License-Identifier: BSD-3-Clause */

/* Whether libc's copy is slow at some offsets, which MPI and UCP would meet. */

#include "info.h"

#include <os/copy.h>
#include <time.h>

#define XI_INFO_PAGE      4096
#define XI_INFO_COPY_SIZE (2UL * XI_INFO_PAGE)
#define XI_INFO_NUM_TRIES 200

/* Alignment alone costs up to half of this. */
#define XI_INFO_SLOW_FACTOR 4

/* The best of many, since nothing makes a copy look fast */
static double xi_info_time_memcpy(size_t offset)
{
    static _Alignas(XI_INFO_PAGE) char pages[3 * XI_INFO_COPY_SIZE];
    struct timespec                    start, end;
    double                             best = 1e18;
    int                                i;

    for (i = 0; i < XI_INFO_NUM_TRIES; ++i) {
        clock_gettime(CLOCK_MONOTONIC, &start);
        xi_copy_by_libc(pages + XI_INFO_COPY_SIZE + XI_INFO_PAGE + offset,
                        pages, XI_INFO_COPY_SIZE);
        clock_gettime(CLOCK_MONOTONIC, &end);
        best = xi_min(best, ((double)(end.tv_sec - start.tv_sec) * 1e9) +
                                    (double)(end.tv_nsec - start.tv_nsec));
    }
    return xi_max(best, 1);
}

void xi_info_check_memcpy(xi_info_t *info)
{
    double usual = xi_info_time_memcpy(0);
    double by_8 = xi_info_time_memcpy(8), by_16 = xi_info_time_memcpy(16);
    double worst = xi_max(by_8, by_16);

    if (worst < XI_INFO_SLOW_FACTOR * usual) {
        xi_info_note(info, "memcpy", XI_INFO_OK, NULL,
                     "libc copies at about the same speed at any offset");
        return;
    }

    xi_info_note(info, "memcpy", XI_INFO_WARNING,
                 "give the job "
                 "GLIBC_TUNABLES=glibc.cpu.x86_rep_movsb_threshold=1000000000",
                 "libc copies %.0f times slower if the destination is just "
                 "after the source within a page; xrcinline avoids that, but "
                 "MPI's own copies can meet it",
                 worst / usual);
}
