/* SPDX-License-Identifier: BSD-3-Clause */

/* One-sided operations on each kind of window, with every byte checked. */

#include "check.h"

#include <stdlib.h>
#include <string.h>

#define WINDOW_SIZE (1 << 20)
#define NUM_ROUNDS  10

static void put_and_get(MPI_Win window, const char *base, char *scratch)
{
    int next = (rank + 1) % num_ranks;
    int size;

    for (size = 1; (size > 0) && (size <= WINDOW_SIZE);
         size = next_size(size)) {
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
}

/* Every rank raises three counters of rank 0's, each in its own way. */
static void count_together(MPI_Win window, char *base)
{
    const long one = 1;
    long       counters[3], seen, raised, found;
    int        round;

    memset(base, 0, sizeof(counters));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);

    for (round = 0; round < NUM_ROUNDS; ++round) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Accumulate(&one, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, window);
        MPI_Fetch_and_op(&one, &seen, MPI_LONG, 0, sizeof(long), MPI_SUM,
                         window);
        MPI_Win_flush(0, window);
        found = seen;
        do {
            seen   = found;
            raised = seen + 1;
            MPI_Compare_and_swap(&raised, &seen, &found, MPI_LONG, 0,
                                 2 * sizeof(long), window);
            MPI_Win_flush(0, window);
        } while (found != seen);
        MPI_Win_unlock(0, window);
    }

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get(counters, 3, MPI_LONG, 0, 0, 3, MPI_LONG, window);
    MPI_Win_unlock(0, window);
    require(counters[0] == (long)NUM_ROUNDS * num_ranks, "MPI_Accumulate",
            sizeof(long));
    require(counters[1] == counters[0], "MPI_Fetch_and_op", sizeof(long));
    require(counters[2] == counters[0], "MPI_Compare_and_swap", sizeof(long));
}

static void use(MPI_Win window, char *base, char *scratch)
{
    put_and_get(window, base, scratch);
    count_together(window, base);
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    const char *osc = getenv("OMPI_MCA_osc");
    char       *scratch, *own, *base;
    MPI_Win     window;

    start(&argc, &argv);
    scratch = new_buffer();
    own     = new_buffer();

    MPI_Win_create(own, WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    use(window, own, scratch);
    MPI_Win_allocate(WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base,
                     &window);
    use(window, base, scratch);
    /* Without osc sm, allocated windows are UCX's, and none is shared. */
    if ((osc == NULL) || (strcmp(osc, "ucx") != 0)) {
        MPI_Win_allocate_shared(WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                                &base, &window);
        use(window, base, scratch);
    }

    free(own);
    free(scratch);
    return finish("windows");
}
