/* SPDX-License-Identifier: BSD-3-Clause */

/* What the MPI benchmarks share. */

#ifndef BENCH_MPI_COMMON_H_
#define BENCH_MPI_COMMON_H_

#include "common.h"

#include <mpi.h>

static void fail(const char *text)
{
    fprintf(stderr, "%s\n", text);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

/* Its pages are there already. */
static inline char *new_buffer(size_t size)
{
    char *buffer = malloc(size + 1);

    if (buffer == NULL) {
        fail("out of memory");
    }
    return memset(buffer, 1, size + 1);
}

/* Print the median of each rank's seconds, for the slowest rank, in
 * nanoseconds. */
static inline void print_slowest_median(int size, double *seconds, long count)
{
    double own = median(seconds, count), slowest;
    int    rank;

    MPI_Reduce(&own, &slowest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        printf("%d %.1f\n", size, slowest * 1e9);
    }
}

static inline double *new_doubles(size_t count)
{
    return (double *)new_buffer(count * sizeof(double));
}

#endif
