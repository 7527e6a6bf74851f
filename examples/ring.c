/* SPDX-License-Identifier: BSD-3-Clause */

/* An MPI job to try xrcinline with: each rank passes a sum to the next. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define STEPS 1000

int main(int argc, char **argv)
{
    int sum = 0;
    int rank, size, step;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    for (step = 0; step < STEPS; ++step) {
        sum += rank;
        MPI_Sendrecv_replace(&sum, 1, MPI_INT, (rank + 1) % size, 0,
                             (rank + size - 1) % size, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    }

    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("ring: %d ranks, sum %d\n", size, sum);
    }

    MPI_Finalize();
    return (sum == STEPS * size * (size - 1) / 2) ? EXIT_SUCCESS : EXIT_FAILURE;
}
