/* SPDX-License-Identifier: BSD-3-Clause */

/* One-sided operations on each kind of window, with every byte checked. */

#include "check.h"

#include <stdlib.h>

#define WINDOW_SIZE (1 << 20)

static void put_and_get(MPI_Win window, const char *base, char *scratch)
{
    int next = (rank + 1) % num_ranks;
    int size;

    for (size = 1; size <= WINDOW_SIZE; size = next_size(size)) {
        fill(scratch, size, next);
        MPI_Win_fence(0, window);
        MPI_Put(scratch, size, MPI_BYTE, next, 0, size, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        check_bytes("MPI_Put", base, size, rank);

        fill(scratch, size, num_ranks);
        MPI_Get(scratch, size, MPI_BYTE, next, 0, size, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        check_bytes("MPI_Get", scratch, size, next);
    }
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    char   *scratch, *own, *base;
    MPI_Win window;

    start(&argc, &argv);
    scratch = new_buffer();
    own     = new_buffer();

    MPI_Win_create(own, WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    put_and_get(window, own, scratch);
    MPI_Win_allocate(WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base,
                     &window);
    put_and_get(window, base, scratch);
    MPI_Win_allocate_shared(WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                            &base, &window);
    put_and_get(window, base, scratch);

    free(own);
    free(scratch);
    return finish("windows");
}
