/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * One put or get of every other block of a window on heap memory, between two
 * fences. Prints each size of a block with the nanoseconds for each block.
 *
 * Usage: mpi_strided put|get BYTES:BLOCKS...
 */

#include "mpi_common.h"

#define NUM_STEPS 5

static void play(int is_put, const char *point, int rank)
{
    double       seconds[NUM_STEPS];
    char        *exposed, *packed;
    MPI_Datatype strided;
    MPI_Win      window;
    long         count, i;
    int          size, total, step;

    parse_point(point, &size, &count);
    total   = size * (int)count;
    exposed = new_buffer((size_t)total * 2);
    packed  = new_buffer(total);
    MPI_Type_vector((int)count, size, 2 * size, MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    MPI_Win_create(exposed, (MPI_Aint)total * 2, 1, MPI_INFO_NULL,
                   MPI_COMM_WORLD, &window);

    for (step = 0; step < NUM_STEPS; ++step) {
        memset(is_put ? packed : exposed, step + 2,
               (size_t)total * (is_put ? 1 : 2));
        MPI_Win_fence(0, window);
        seconds[step] = MPI_Wtime();
        if ((rank == 0) && is_put) {
            MPI_Put(packed, total, MPI_BYTE, 1, 0, 1, strided, window);
        } else if (rank == 0) {
            MPI_Get(packed, total, MPI_BYTE, 1, 0, 1, strided, window);
        }
        MPI_Win_fence(0, window);
        seconds[step] = (MPI_Wtime() - seconds[step]) / (double)count;

        for (i = 0; (rank == is_put) && (i < total); i += size) {
            if ((is_put ? exposed[2 * i] : packed[i]) != step + 2) {
                fail("wrong bytes arrived");
            }
        }
    }

    print_slowest_median(size, seconds, NUM_STEPS);
    MPI_Win_free(&window);
    MPI_Type_free(&strided);
    free(packed);
    free(exposed);
}

int main(int argc, char **argv)
{
    int rank, i;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if ((argc < 3) ||
        ((strcmp(argv[1], "put") != 0) && (strcmp(argv[1], "get") != 0))) {
        fail("usage: mpi_strided put|get BYTES:BLOCKS...");
    }

    for (i = 2; i < argc; ++i) {
        play(strcmp(argv[1], "put") == 0, argv[i], rank);
    }

    MPI_Finalize();
    return EXIT_SUCCESS;
}
