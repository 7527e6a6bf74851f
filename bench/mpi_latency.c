/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * MPI ping-pong between two ranks. Prints nanoseconds, one way.
 *
 * Usage: mpi_latency BYTES ITERATIONS CPU CPU
 */

#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void play(int rank, const char *out, char *in, int size, long trips)
{
    while (trips-- > 0) {
        if (rank == 0) {
            MPI_Send(out, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        }
        MPI_Recv(in, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        if (rank == 1) {
            MPI_Send(out, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        }
    }
}

static __attribute__((noreturn)) void fail(const char *text)
{
    fprintf(stderr, "mpi_latency: %s\n", text);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    int       rank, num_ranks, size;
    cpu_set_t set;
    char     *buffer;
    double    start;
    long      trips;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &num_ranks);
    if ((argc != 5) || (num_ranks != 2)) {
        fail("usage: mpirun -n 2 mpi_latency BYTES ITERATIONS CPU CPU");
    }

    size  = (int)strtol(argv[1], NULL, 10);
    trips = strtol(argv[2], NULL, 10);
    CPU_ZERO(&set);
    CPU_SET(strtoul(argv[3 + rank], NULL, 10), &set);
    buffer = malloc((2 * (size_t)size) + 1);
    if ((buffer == NULL) || (sched_setaffinity(0, sizeof(set), &set) != 0)) {
        fail("no memory, or no such CPU");
    }

    memset(buffer, rank + 1, 2 * (size_t)size);
    play(rank, buffer, buffer + size, size, trips / 10);
    start = MPI_Wtime();
    play(rank, buffer, buffer + size, size, trips);
    if (rank == 0) {
        printf("%.1f\n", (MPI_Wtime() - start) * 1e9 / (2.0 * (double)trips));
    }

    free(buffer);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
