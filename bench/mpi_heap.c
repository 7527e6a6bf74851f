/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What the shared heap costs a program apart from its messages. Each rank works
 * alone on blocks from malloc(). Prints each size with the nanoseconds for one
 * step.
 *
 * Usage: mpi_heap MODE BYTES:STEPS...
 *
 *   compute  a sweep of a stencil from one block to another
 *   churn    allocating a block, writing to each of its pages, and freeing it
 *   calls    the same with no write
 *   touch    writing to each page of a new block
 *   random   a read at a random place, in a block that has been in use for 5 s
 *   fork     fork(), and the child's exit, with such a block in use
 */

#include "mpi_common.h"

#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE_BYTES     4096
#define SETTLE_SECONDS 5
#define NUM_BATCHES    9

/* Returns the seconds that its steps took. */
typedef double work_t(size_t size, long steps);

/* Keeps the compiler from leaving work out */
static void *volatile kept;

static char *allocate(size_t size)
{
    kept = malloc(size);
    if (kept == NULL) {
        fail("out of memory");
    }
    return kept;
}

static char *touch_pages(char *block, size_t size)
{
    size_t at;

    for (at = 0; at < size; at += PAGE_BYTES) {
        ((volatile char *)block)[at] = 1;
    }
    return block;
}

/* The first touch counts too. */
static double compute(size_t size, long steps)
{
    double  start    = now();
    size_t  count    = size / sizeof(double), i;
    double *grids[2] = { new_doubles(count), new_doubles(count) }, *from, *to;

    for (; steps > 0; --steps) {
        from = grids[steps % 2];
        to = kept = grids[!(steps % 2)];
        for (i = 1; i < count - 1; ++i) {
            to[i] = 1 + ((from[i - 1] + from[i] + from[i + 1]) / 4);
        }
    }

    free(grids[0]);
    free(grids[1]);
    return now() - start;
}

/* A few blocks are in use at a time, and their sizes differ. Returns the median
 * batch's time, as that of all. */
static double cycle(size_t size, long steps, int writes)
{
    char  *blocks[3] = { NULL, NULL, NULL }, **block;
    double seconds[NUM_BATCHES];
    size_t length;
    long   step;
    int    batch;

    for (batch = 0; batch < NUM_BATCHES; ++batch) {
        seconds[batch] = now();
        for (step = 0; step < steps; ++step) {
            length = size + ((step % 4) * (size / 8));
            block  = &blocks[step % 3];
            free(*block);
            *block = touch_pages(allocate(length), writes ? length : 0);
        }
        seconds[batch] = now() - seconds[batch];
    }

    for (block = blocks; block < blocks + 3; ++block) {
        free(*block);
    }
    return median(seconds, NUM_BATCHES);
}

static double churn(size_t size, long steps)
{
    return cycle(size, steps, 1);
}

static double calls(size_t size, long steps)
{
    return cycle(size, steps, 0);
}

/* The blocks stay, so that each is new. */
static double touch(size_t size, long steps)
{
    double start = now();

    for (; steps > 0; --steps) {
        touch_pages(allocate(size), size);
    }
    return now() - start;
}

/* Each place depends on the last read. */
static double read_at_random(size_t size, long steps)
{
    char    *block = new_buffer(size);
    uint64_t state = 1;
    double   start;

    sleep(SETTLE_SECONDS);
    for (start = now(); steps > 0; --steps) {
        state = (state * UINT64_C(6364136223846793005)) +
                ((volatile char *)block)[(state >> 24) % size];
    }

    start = now() - start;
    free(block);
    return start;
}

static double fork_children(size_t size, long steps)
{
    char  *block = kept = new_buffer(size);
    double start        = now();
    pid_t  child;

    for (; steps > 0; --steps) {
        child = fork();
        if (child == 0) {
            _exit(EXIT_SUCCESS);
        }
        if ((child < 0) || (waitpid(child, NULL, 0) != child)) {
            fail("cannot fork");
        }
    }

    start = now() - start;
    free(block);
    return start;
}

static work_t *find_work(const char *name)
{
    static const struct {
        const char *name;
        work_t     *work;
    } modes[] = { { "compute", compute },       { "churn", churn },
                  { "calls", calls },           { "touch", touch },
                  { "random", read_at_random }, { "fork", fork_children } };
    size_t i;

    for (i = 0; i < sizeof(modes) / sizeof(modes[0]); ++i) {
        if (strcmp(name, modes[i].name) == 0) {
            return modes[i].work;
        }
    }
    fail("usage: mpi_heap compute|churn|calls|touch|random|fork "
         "BYTES:STEPS...");
}

int main(int argc, char **argv)
{
    work_t *work;
    double  seconds;
    long    steps;
    int     size, i;

    MPI_Init(&argc, &argv);
    work = find_work((argc > 1) ? argv[1] : "");
    for (i = 2; i < argc; ++i) {
        parse_point(argv[i], &size, &steps);
        MPI_Barrier(MPI_COMM_WORLD);
        seconds = work(size, steps) / (double)steps;
        print_slowest_median(size, &seconds, 1);
    }

    MPI_Finalize();
    return EXIT_SUCCESS;
}
