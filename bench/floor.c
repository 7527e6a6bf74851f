/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The floor under any shared-memory latency: the time that one cache line takes
 * to get from one core to another. Prints nanoseconds, one way.
 *
 * Usage: floor CPU CPU
 */

#include "common.h"

#include <pthread.h>
#include <stdatomic.h>

/* The time depends on where a line's home is, so take many in turn. */
#define NUM_LINES   64
#define NUM_TRIPS   500
#define NUM_WARM_UP 8

static struct {
    _Alignas(128) atomic_uint turn;
} lines[NUM_WARM_UP + NUM_LINES];

static void fail(const char *text)
{
    fprintf(stderr, "floor: %s\n", text);
    exit(EXIT_FAILURE);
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

int main(int argc, char **argv)
{
    double    times[NUM_WARM_UP + NUM_LINES];
    double    start;
    pthread_t thread;
    int       i;

    if ((argc != 3) || (pthread_create(&thread, NULL, answer, argv[2]) != 0)) {
        fail("usage: floor CPU CPU");
    }

    pin(argv[1]);
    for (i = 0; i < NUM_WARM_UP + NUM_LINES; ++i) {
        start = now();
        play(&lines[i].turn, 0);
        times[i] = (now() - start) / (2 * NUM_TRIPS);
    }

    pthread_join(thread, NULL);
    printf("%.1f\n", 1e9 * median(times + NUM_WARM_UP, NUM_LINES));
    return EXIT_SUCCESS;
}
