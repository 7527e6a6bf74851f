/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The floor under any shared-memory latency: the time that one cache line takes
 * to get from one core to another. Prints nanoseconds, one way.
 *
 * Usage: floor CPU CPU
 */

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* The time depends on where a line's home is, so take many in turn. */
#define NUM_LINES   64
#define NUM_TRIPS   500
#define NUM_WARM_UP 8

static struct {
    _Alignas(128) atomic_uint turn;
} lines[NUM_WARM_UP + NUM_LINES];

static void pin(const char *cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(strtoul(cpu, NULL, 10), &set);
    if (sched_setaffinity(0, sizeof(set), &set) != 0) {
        fprintf(stderr, "floor: cannot run on CPU %s: %m\n", cpu);
        exit(EXIT_FAILURE);
    }
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return ((double)time.tv_sec * 1e9) + (double)time.tv_nsec;
}

static void play(atomic_uint *turn, unsigned side)
{
    unsigned mine;

    for (mine = side; mine < 2 * NUM_TRIPS; mine += 2) {
        while (atomic_load_explicit(turn, memory_order_acquire) != mine) {
        }
        atomic_store_explicit(turn, mine + 1, memory_order_release);
    }
}

static void *answer(void *cpu)
{
    int i;

    pin(cpu);
    for (i = 0; i < NUM_WARM_UP + NUM_LINES; ++i) {
        play(&lines[i].turn, 1);
    }
    return NULL;
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

int main(int argc, char **argv)
{
    double    times[NUM_WARM_UP + NUM_LINES];
    double    start;
    pthread_t thread;
    int       i;

    if ((argc != 3) || (pthread_create(&thread, NULL, answer, argv[2]) != 0)) {
        fputs("usage: floor CPU CPU\n", stderr);
        return EXIT_FAILURE;
    }

    pin(argv[1]);
    for (i = 0; i < NUM_WARM_UP + NUM_LINES; ++i) {
        start = now();
        play(&lines[i].turn, 0);
        times[i] = (now() - start) / (2 * NUM_TRIPS);
    }

    pthread_join(thread, NULL);
    qsort(times + NUM_WARM_UP, NUM_LINES, sizeof(*times), compare);
    printf("%.1f\n", times[NUM_WARM_UP + (NUM_LINES / 2)]);
    return EXIT_SUCCESS;
}
