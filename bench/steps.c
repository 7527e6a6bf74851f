/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Whole steps of an MPI program, on buffers from malloc(). A step writes its
 * data, communicates, and checks what has arrived. So its time includes the
 * cache misses that a transport leaves for the program.
 *
 * Usage: steps [PATTERN BYTES:STEPS...]
 *
 * With no arguments it runs every pattern, from 256 bytes to 4 MiB. Each line
 * has a pattern, its bytes, and the nanoseconds of the median step on the
 * slowest rank. The file stands alone, so that any mpicc can build it.
 */

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NUM_FACES 4
#define ROW_WORDS 16 /* of which a matrix has twice as many in a row */
#define MAX_BYTES (256L << 20)

typedef struct {
    uint64_t    *out, *in;
    int          words; /* in a message */
    uint64_t     number;
    MPI_Datatype half_rows;
} step_t;

static int rank, num_ranks, left, right;

static void fail(const char *text)
{
    fprintf(stderr, "steps: %s\n", text);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static void produce(uint64_t *data, size_t words, uint64_t first)
{
    size_t i;

    for (i = 0; i < words; ++i) {
        data[i] = first + i;
    }
}

static void consume(const uint64_t *data, size_t words, uint64_t first)
{
    uint64_t errors = 0;
    size_t   i;

    for (i = 0; i < words; ++i) {
        errors |= data[i] ^ (first + i);
    }
    if (errors != 0) {
        fail("wrong bytes have arrived");
    }
}

/* A stencil's exchange, with several messages in flight each way */
static void faces(const step_t *step)
{
    MPI_Request requests[2 * NUM_FACES];
    MPI_Status  statuses[2 * NUM_FACES];
    size_t      words = step->words;
    int         face;

    for (face = 0; face < NUM_FACES; ++face) {
        MPI_Irecv(step->in + (face * words), step->words, MPI_UINT64_T, left,
                  face, MPI_COMM_WORLD, &requests[face]);
    }
    for (face = 0; face < NUM_FACES; ++face) {
        produce(step->out + (face * words), words, step->number + rank + face);
        MPI_Isend(step->out + (face * words), step->words, MPI_UINT64_T, right,
                  face, MPI_COMM_WORLD, &requests[NUM_FACES + face]);
    }
    MPI_Waitall(2 * NUM_FACES, requests, statuses);
    for (face = 0; face < NUM_FACES; ++face) {
        consume(step->in + (face * words), words, step->number + left + face);
    }
}

/* A posted receive and a blocking send, as in molecular dynamics */
static void shift(const step_t *step)
{
    MPI_Request request;

    MPI_Irecv(step->in, step->words, MPI_UINT64_T, left, 0, MPI_COMM_WORLD,
              &request);
    produce(step->out, step->words, step->number + rank);
    MPI_Send(step->out, step->words, MPI_UINT64_T, right, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    consume(step->in, step->words, step->number + left);
}

/* A derived datatype: the left half of a matrix */
static void vector(const step_t *step)
{
    size_t rows = step->words / ROW_WORDS, row;

    for (row = 0; row < rows; ++row) {
        produce(step->out + (row * 2 * ROW_WORDS), ROW_WORDS,
                step->number + rank + row);
    }
    MPI_Sendrecv(step->out, 1, step->half_rows, right, 0, step->in, 1,
                 step->half_rows, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (row = 0; row < rows; ++row) {
        consume(step->in + (row * 2 * ROW_WORDS), ROW_WORDS,
                step->number + left + row);
    }
}

/* The other ranks share the bytes, so a full node needs no more for each. */
static void alltoall(const step_t *step)
{
    size_t words = step->words / ((num_ranks > 1) ? (num_ranks - 1) : 1);
    int    peer;

    for (peer = 0; peer < num_ranks; ++peer) {
        produce(step->out + (peer * words), words, step->number + rank + peer);
    }
    MPI_Alltoall(step->out, (int)words, MPI_UINT64_T, step->in, (int)words,
                 MPI_UINT64_T, MPI_COMM_WORLD);
    for (peer = 0; peer < num_ranks; ++peer) {
        consume(step->in + (peer * words), words, step->number + peer + rank);
    }
}

/* One direction at a time, from each rank in turn */
static void bcast(const step_t *step)
{
    int root = (int)(step->number % num_ranks);

    if (rank == root) {
        produce(step->out, step->words, step->number);
    }
    MPI_Bcast((rank == root) ? step->out : step->in, step->words, MPI_UINT64_T,
              root, MPI_COMM_WORLD);
    if (rank != root) {
        consume(step->in, step->words, step->number);
    }
}

static const struct pattern {
    const char *name;
    void (*take)(const step_t *step);
} patterns[] = { { "faces", faces },   { "shift", shift },
                 { "vector", vector }, { "alltoall", alltoall },
                 { "bcast", bcast },   { NULL, NULL } };

static int compare(const void *first, const void *second)
{
    return (*(const double *)first > *(const double *)second) -
           (*(const double *)first < *(const double *)second);
}

/* Steps are timed in pairs, since a root's step is unlike its next. */
static void measure(const struct pattern *pattern, long bytes, long num_steps)
{
    long    num_pairs = (num_steps + 1) / 2, i;
    double *seconds   = calloc(num_pairs, sizeof(*seconds)), slowest;
    step_t  step      = { .out   = malloc(NUM_FACES * bytes),
                          .in    = malloc(NUM_FACES * bytes),
                          .words = (int)(bytes / sizeof(uint64_t)) };

    if ((seconds == NULL) || (step.out == NULL) || (step.in == NULL)) {
        fail("out of memory");
    }

    MPI_Type_vector(step.words / ROW_WORDS, ROW_WORDS, 2 * ROW_WORDS,
                    MPI_UINT64_T, &step.half_rows);
    MPI_Type_commit(&step.half_rows);
    MPI_Barrier(MPI_COMM_WORLD);
    for (i = 0; i < num_pairs; ++i) {
        seconds[i] = MPI_Wtime();
        do {
            pattern->take(&step);
        } while (++step.number % 2 != 0);
        seconds[i] = (MPI_Wtime() - seconds[i]) / 2;
    }

    qsort(seconds, num_pairs, sizeof(*seconds), compare);
    MPI_Reduce(&seconds[num_pairs / 2], &slowest, 1, MPI_DOUBLE, MPI_MAX, 0,
               MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%-8s %9ld %11.1f\n", pattern->name, bytes, slowest * 1e9);
    }

    MPI_Type_free(&step.half_rows);
    free(step.in);
    free(step.out);
    free(seconds);
}

/* Each size takes about as long, and so weighs the same in the job's time. */
static void measure_all(void)
{
    const struct pattern *pattern;
    long                  bytes;

    for (pattern = patterns; pattern->name != NULL; ++pattern) {
        for (bytes = 256; bytes <= (4L << 20); bytes = bytes * 21 / 10) {
            measure(pattern, bytes, (128L << 20) / (bytes + 2048));
        }
    }
}

static void measure_points(const char *name, char **points)
{
    const struct pattern *pattern = patterns;
    long                  bytes, num_steps;
    char                 *end;

    while ((pattern->name != NULL) && (strcmp(pattern->name, name) != 0)) {
        ++pattern;
    }
    if ((pattern->name == NULL) || (*points == NULL)) {
        fail("give no arguments, or faces, shift, vector, alltoall or bcast, "
             "and then BYTES:STEPS for each size");
    }

    for (; *points != NULL; ++points) {
        bytes     = strtol(*points, &end, 10);
        num_steps = (*end == ':') ? strtol(end + 1, &end, 10) : 0;
        if ((*end != '\0') || (bytes < 8) || (bytes > MAX_BYTES) ||
            (num_steps < 1) || (num_steps > INT32_MAX)) {
            fail("a size is BYTES:STEPS, with 8 to 268435456 bytes, such as "
                 "4096:1000");
        }
        measure(pattern, bytes, num_steps);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &num_ranks);
    left  = (rank + num_ranks - 1) % num_ranks;
    right = (rank + 1) % num_ranks;

    if (argc > 1) {
        measure_points(argv[1], argv + 2);
    } else {
        measure_all();
    }

    MPI_Finalize();
    return EXIT_SUCCESS;
}
