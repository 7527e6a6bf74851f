/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The floor under any halo exchange: two processes each make one memcpy() from
 * the other's buffer, between two barriers. They write and read as in
 * mpi_patterns. Prints each size with the nanoseconds for a step.
 *
 * Usage: copy_floor CPU CPU BYTES:STEPS...
 */

#include "common.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    _Alignas(128) atomic_long barriers;
    double median;
} side_t;

static side_t *sides;
static int     side;

static void fail(const char *text)
{
    fprintf(stderr, "copy_floor: %s\n", text);
    exit(EXIT_FAILURE);
}

static void *map(size_t size, int kind)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        kind | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED) {
        fail("out of memory");
    }
    return memory;
}

static void barrier(void)
{
    long count = sides[side].barriers + 1;

    atomic_store_explicit(&sides[side].barriers, count, memory_order_release);
    while (sides[!side].barriers < count) {
    }
}

static void play(double *const out[2], int size, long steps)
{
    double *in      = map(size, MAP_PRIVATE), expected;
    double *seconds = map(steps * sizeof(double), MAP_PRIVATE);
    int     count = size / (int)sizeof(double), is_wrong = 0, i;
    long    step;

    for (step = 0; step < steps; ++step) {
        for (i = 0; i < count; ++i) {
            out[side][i] = (double)(step + side);
        }

        barrier();
        seconds[step] = now();
        barrier();
        memcpy(in, out[!side], size);
        barrier();
        seconds[step] = now() - seconds[step];

        for (expected = (double)(step + !side), i = 0; i < count; ++i) {
            is_wrong |= (in[i] != expected);
        }
    }

    sides[side].median = median(seconds, steps);
    barrier();
    if (is_wrong) {
        fail("wrong bytes arrived");
    }
}

static void play_point(char **cpus, const char *point)
{
    double *out[2];
    long    steps;
    int     size, status;
    pid_t   other;

    parse_point(point, &size, &steps);
    sides  = map(2 * sizeof(*sides), MAP_SHARED);
    out[0] = map(size, MAP_SHARED);
    out[1] = map(size, MAP_SHARED);

    pin(cpus[1]);
    other = fork();
    if (other < 0) {
        fail("cannot fork");
    }

    side = (other == 0);
    pin(cpus[side]);
    play(out, size, steps);
    if (other == 0) {
        _exit(EXIT_SUCCESS);
    }
    if ((waitpid(other, &status, 0) != other) || (status != 0)) {
        fail("the other process has failed");
    }

    printf("%d %.1f\n", size,
           1e9 * sides[sides[1].median > sides[0].median].median);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    int i;

    if (argc < 4) {
        fail("usage: copy_floor CPU CPU BYTES:STEPS...");
    }

    for (i = 3; i < argc; ++i) {
        play_point(argv + 1, argv[i]);
    }
    return EXIT_SUCCESS;
}
