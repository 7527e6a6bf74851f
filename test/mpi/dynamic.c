/* SPDX-License-Identifier: BSD-3-Clause */

/* Memory that joins a dynamic window and leaves it, as coarrays' does. */

#include "check.h"

#include <stdlib.h>

#define NUM_BLOCKS 3

static void put_into_new_blocks(MPI_Win window, int size)
{
    int      right = (rank + 1) % num_ranks;
    int      left  = (rank + num_ranks - 1) % num_ranks;
    char    *out   = malloc(size), *blocks[NUM_BLOCKS];
    MPI_Aint ours[NUM_BLOCKS], theirs[NUM_BLOCKS];
    int      i;

    for (i = 0; i < NUM_BLOCKS; ++i) {
        blocks[i] = malloc(size);
        MPI_Win_attach(window, blocks[i], size);
        MPI_Get_address(blocks[i], &ours[i]);
    }
    MPI_Sendrecv(ours, NUM_BLOCKS, MPI_AINT, left, 0, theirs, NUM_BLOCKS,
                 MPI_AINT, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    fill(out, size, rank);
    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, window);
    for (i = 0; i < NUM_BLOCKS; ++i) {
        MPI_Put(out, size, MPI_BYTE, right, theirs[i], size, MPI_BYTE, window);
    }
    MPI_Win_unlock(right, window);
    MPI_Barrier(MPI_COMM_WORLD);

    for (i = 0; i < NUM_BLOCKS; ++i) {
        check_bytes("a put", blocks[i], size, left);
        MPI_Win_detach(window, blocks[i]);
        free(blocks[i]);
    }
    free(out);
}

int main(int argc, char **argv)
{
    MPI_Win window;
    int     size;

    start(&argc, &argv);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (size = 1; size >= 0; size = next_size(size)) {
        put_into_new_blocks(window, size);
    }
    MPI_Win_free(&window);
    return finish("dynamic");
}
