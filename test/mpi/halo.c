/* SPDX-License-Identifier: BSD-3-Clause */

/* Two ranks exchange 1 MiB ten times, between blocks from malloc(), or with
 * --static between static arrays. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIZE (1 << 20)

int main(int argc, char **argv)
{
    static char arrays[2 * SIZE];
    char       *block = malloc(sizeof(arrays));
    char       *out = (argc > 1) ? arrays : block, *in = out + SIZE;
    int         rank, step, is_wrong = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (step = 0; step < 10; ++step) {
        memset(out, step + rank, SIZE);
        MPI_Sendrecv(out, SIZE, MPI_BYTE, 1 - rank, 0, in, SIZE, MPI_BYTE,
                     1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        is_wrong |= (in[0] != step + 1 - rank) ||
                    (memcmp(in, in + 1, SIZE - 1) != 0);
    }

    printf("halo: %s\n", is_wrong ? "wrong bytes" : "ok");
    free(block);
    MPI_Finalize();
    return is_wrong;
}
