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

#endif
