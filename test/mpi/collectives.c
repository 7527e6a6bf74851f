/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Collectives with every byte checked. Those with a block for each rank shrink
 * the block where the whole buffer would exceed MAX_SIZE.
 */

#include "check.h"

#include <stdint.h>
#include <stdlib.h>

static char *out, *in;

static void broadcast(int size)
{
    int root = size % num_ranks;

    fill(in, size, (rank == root) ? 1 : 2);
    guard(in, size);
    MPI_Bcast(in, size, MPI_BYTE, root, MPI_COMM_WORLD);
    check_bytes("MPI_Bcast", in, size, 1);
    check_guard("the end of MPI_Bcast", in, size);
}

static void all_reduce(int size)
{
    uint32_t *terms = (uint32_t *)out;
    uint32_t *sums  = (uint32_t *)in;
    uint32_t  count = size / sizeof(*terms);
    uint32_t  total = num_ranks * (num_ranks + 1) / 2;
    int       same  = 1;
    uint32_t  i;

    for (i = 0; i < count; ++i) {
        terms[i] = (rank + 1) * (i + size);
    }
    MPI_Allreduce(terms, sums, (int)count, MPI_UINT32_T, MPI_SUM,
                  MPI_COMM_WORLD);
    for (i = 0; i < count; ++i) {
        same &= sums[i] == total * (i + size);
    }
    require(same, "MPI_Allreduce", size);
}

static void all_gather(size_t block)
{
    int peer;

    fill(out, block, rank + 3);
    MPI_Allgather(out, (int)block, MPI_BYTE, in, (int)block, MPI_BYTE,
                  MPI_COMM_WORLD);
    for (peer = 0; peer < num_ranks; ++peer) {
        check_bytes("MPI_Allgather", in + (peer * block), block, peer + 3);
    }
}

int main(int argc, char **argv)
{
    int size;

    start(&argc, &argv);
    out = new_buffer();
    in  = new_buffer();

    for (size = 0; size >= 0; size = next_size(size)) {
        int block =
                (size < MAX_SIZE / num_ranks) ? size : (MAX_SIZE / num_ranks);

        broadcast(size);
        all_reduce(size);
        all_gather(block);
        all_to_all(out, in, block);
    }

    free(in);
    free(out);
    return finish("collectives");
}
