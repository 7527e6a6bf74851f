/* SPDX-License-Identifier: BSD-3-Clause */

/* Spawn two more ranks, and pass checked messages round a ring of all. */

#include "check.h"

#include <stdlib.h>

#define NUM_CHILDREN 2

static void pass_round(MPI_Comm all)
{
    char *out = new_buffer(), *in = new_buffer();
    int   self, count, left, size;

    MPI_Comm_rank(all, &self);
    MPI_Comm_size(all, &count);
    left = (self + count - 1) % count;
    for (size = 1; size >= 0; size = next_size(size)) {
        fill(out, size, self);
        MPI_Sendrecv(out, size, MPI_BYTE, (self + 1) % count, 0, in, size,
                     MPI_BYTE, left, 0, all, MPI_STATUS_IGNORE);
        check_bytes("a message", in, size, left);
    }
    free(in);
    free(out);
}

int main(int argc, char **argv)
{
    MPI_Comm others, all;
    int      is_child;

    start(&argc, &argv);
    MPI_Comm_get_parent(&others);
    is_child = (others != MPI_COMM_NULL);
    if (!is_child) {
        MPI_Comm_spawn(argv[0], argv + 1, NUM_CHILDREN, MPI_INFO_NULL, 0,
                       MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
    }

    MPI_Intercomm_merge(others, is_child, &all);
    pass_round(all);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&others);
    return finish(is_child ? "spawned" : "spawn");
}
