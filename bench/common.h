/* SPDX-License-Identifier: BSD-3-Clause */

/* What the benchmarks' programs share. */

#ifndef BENCH_COMMON_H_
#define BENCH_COMMON_H_

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Each program has its own way to end. */
static __attribute__((noreturn)) void fail(const char *text);

static inline void pin(const char *cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(strtoul(cpu, NULL, 10), &set);
    if (sched_setaffinity(0, sizeof(set), &set) != 0) {
        fail("cannot run on that CPU");
    }
}

/* In seconds */
static inline double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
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

/* It sorts them. */
static inline double median(double *times, long count)
{
    qsort(times, count, sizeof(*times), compare_times);
    return times[count / 2];
}

#endif
