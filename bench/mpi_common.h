/* SPDX-License-Identifier: BSD-3-Clause */

/* What the MPI benchmarks share. */

#ifndef BENCH_MPI_COMMON_H_
#define BENCH_MPI_COMMON_H_

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline __attribute__((noreturn)) void fail(const char *text)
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

/* An argument of the form BYTES:TIMES */
static inline void parse_point(const char *text, int *size_p, long *times_p)
{
    char *end;

    *size_p  = (int)strtol(text, &end, 10);
    *times_p = (*end == ':') ? strtol(end + 1, NULL, 10) : 0;
    if ((*size_p < 0) || (*times_p < 1)) {
        fail("expected BYTES:TIMES");
    }
}

static inline int compare_times(const void *first, const void *second)
{
    return (*(const double *)first > *(const double *)second) -
           (*(const double *)first < *(const double *)second);
}

/* Print the median of each rank's seconds, for the slowest rank, in
 * nanoseconds. */
static inline void print_slowest_median(int size, double *seconds, long count)
{
    double slowest;
    int    rank;

    qsort(seconds, count, sizeof(*seconds), compare_times);
    MPI_Reduce(&seconds[count / 2], &slowest, 1, MPI_DOUBLE, MPI_MAX, 0,
               MPI_COMM_WORLD);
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
