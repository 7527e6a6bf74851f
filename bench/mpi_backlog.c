/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Rank 0 starts all its sends at once, while rank 1 makes progress for a time
 * before it posts a receive. Prints the size with the KiB by which the peak of
 * rank 1's resident memory has grown.
 *
 * Usage: mpi_backlog BYTES:MESSAGES
 */

#include "mpi_common.h"

#include <sys/resource.h>

#define DELAY_SEC  0.5
#define UNUSED_TAG 1

static long peak_kib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void send_all(const char *buffer, int size, long count)
{
    MPI_Request *requests = (void *)new_buffer(count * sizeof(MPI_Request));
    long         i;

    for (i = 0; i < count; ++i) {
        MPI_Isend(buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall((int)count, requests, MPI_STATUSES_IGNORE);
    free(requests);
}

static void receive_late(char *buffer, int size, long count)
{
    double end = MPI_Wtime() + DELAY_SEC;
    int    found;

    while (MPI_Wtime() < end) {
        MPI_Iprobe(0, UNUSED_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    while (count-- > 0) {
        MPI_Recv(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv)
{
    char *buffer;
    long  count, before;
    int   size, rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    parse_point((argc == 2) ? argv[1] : "", &size, &count);
    buffer = new_buffer(size);
    before = peak_kib();

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        send_all(buffer, size, count);
    } else if (rank == 1) {
        receive_late(buffer, size, count);

        /* Ratios are taken of this, so it is never 0. */
        printf("%d %ld\n", size, peak_kib() - before + 1);
    }

    free(buffer);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
