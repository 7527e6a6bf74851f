/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What applications do: all ranks exchange heap buffers at once, which they
 * write before each step and read after it. Prints each size with the
 * nanoseconds that a step spends in MPI.
 *
 * Usage: mpi_patterns [--static|--whole] halo|sendrecv|allreduce BYTES:STEPS...
 *
 * With --static, the buffers are static arrays, which no allocator can share.
 * With --whole, the time includes the writing and the reading, whose speed
 * depends on the caches that the transport has left the buffers in.
 */

#include "mpi_common.h"

#define MAX_STATIC_COUNT (1 << 19)

static int    rank, num_ranks, left, right, is_static, is_whole;
static double static_buffers[2][MAX_STATIC_COUNT];

/* Returns the rank whose words arrive. */
typedef int pattern_t(const double *out, double *in, int count);

static int halo(const double *out, double *in, int count)
{
    MPI_Request requests[2];
    MPI_Status  statuses[2];

    MPI_Irecv(in, count, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, count, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    return left;
}

static int send_recv(const double *out, double *in, int count)
{
    MPI_Sendrecv(out, count, MPI_DOUBLE, right, 0, in, count, MPI_DOUBLE, left,
                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return left;
}

static int all_reduce(const double *out, double *in, int count)
{
    MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return num_ranks - 1;
}

static void play(pattern_t *pattern, const char *point)
{
    double *out, *in, *seconds, expected, writing, reading;
    int     size, count, is_wrong, i;
    long    steps, step;

    parse_point(point, &size, &steps);
    count = size / (int)sizeof(double);
    if (is_static && (count > MAX_STATIC_COUNT)) {
        fail("a static buffer has 4 MiB");
    }

    out     = is_static ? static_buffers[0] : new_doubles(count);
    in      = is_static ? static_buffers[1] : new_doubles(count);
    seconds = new_doubles(steps);

    for (step = 0; step < steps; ++step) {
        writing = MPI_Wtime();
        for (i = 0; i < count; ++i) {
            out[i] = (double)(step + rank);
        }
        writing = MPI_Wtime() - writing;

        MPI_Barrier(MPI_COMM_WORLD);
        seconds[step] = MPI_Wtime();
        expected      = (double)(step + pattern(out, in, count));
        seconds[step] = MPI_Wtime() - seconds[step];

        reading = MPI_Wtime();
        for (is_wrong = i = 0; i < count; ++i) {
            is_wrong |= (in[i] != expected);
        }
        if (is_wrong) {
            fail("wrong bytes arrived");
        }
        seconds[step] += is_whole ? (writing + MPI_Wtime() - reading) : 0;
    }

    print_slowest_median(size, seconds, steps);
    free(seconds);
    if (!is_static) {
        free(in);
        free(out);
    }
}

static pattern_t *find_pattern(const char *name)
{
    if (strcmp(name, "halo") == 0) {
        return halo;
    }
    if (strcmp(name, "sendrecv") == 0) {
        return send_recv;
    }
    if (strcmp(name, "allreduce") == 0) {
        return all_reduce;
    }
    fail("usage: mpi_patterns [--static|--whole] halo|sendrecv|allreduce "
         "BYTES:STEPS...");
}

int main(int argc, char **argv)
{
    pattern_t *pattern;
    int        i;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &num_ranks);
    left      = (rank + num_ranks - 1) % num_ranks;
    right     = (rank + 1) % num_ranks;
    is_static = (argc > 1) && (strcmp(argv[1], "--static") == 0);
    is_whole  = (argc > 1) && (strcmp(argv[1], "--whole") == 0);
    i         = 1 + is_static + is_whole;
    pattern   = find_pattern((argc > i) ? argv[i] : "");

    for (++i; i < argc; ++i) {
        play(pattern, argv[i]);
    }

    MPI_Finalize();
    return EXIT_SUCCESS;
}
