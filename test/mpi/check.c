/* SPDX-License-Identifier: BSD-3-Clause */

#include "check.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char guard_bytes[] = "nothing may be written here";

int rank, num_ranks;

static long largest = MAX_SIZE;

void start(int *argc, char ***argv)
{
    MPI_Init(argc, argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &num_ranks);
    if (*argc > 1) {
        largest = strtol((*argv)[1], NULL, 10);
    }
}

int finish(const char *name)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%s: ok\n", name);
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}

int next_size(int size)
{
    /* UCP adds 8 bytes to a message of one piece. */
    static const int sizes[] = {
        1,    2,     7,     8,      9,      15,      16,      17,      48,
        49,   55,    56,    57,     63,     64,      65,      256,     1015,
        1016, 1017,  1024,  2040,   2041,   4096,    8247,    8248,    8249,
        8256, 16457, 65536, 262143, 262145, 1048576, 4194307, MAX_SIZE
    };
    size_t i;

    for (i = 0; i < sizeof(sizes) / sizeof(*sizes); ++i) {
        if ((sizes[i] > size) && (sizes[i] <= largest)) {
            return sizes[i];
        }
    }
    return -1;
}

void require(int condition, const char *what, size_t size)
{
    if (!condition) {
        fprintf(stderr, "rank %d: %s is wrong at %zu bytes\n", rank, what,
                size);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
}

void *new_buffer(void)
{
    void *buffer = malloc(MAX_SIZE + sizeof(guard_bytes));

    require(buffer != NULL, "malloc", MAX_SIZE);
    return buffer;
}

/* No two words are alike, so a piece in the wrong place shows. */
static uint64_t word_at(size_t offset, size_t size, unsigned seed)
{
    uint64_t word = (offset + ((uint64_t)seed << 32) + (size * 31)) *
                    0x9e3779b97f4a7c15U;

    return word ^ (word >> 32);
}

void fill(void *buffer, size_t size, unsigned seed)
{
    uint64_t word;
    size_t   i;

    for (i = 0; i + sizeof(word) <= size; i += sizeof(word)) {
        word = word_at(i, size, seed);
        memcpy((char *)buffer + i, &word, sizeof(word));
    }
    word = word_at(i, size, seed);
    memcpy((char *)buffer + i, &word, size - i);
}

void check_bytes(const char *what, const void *buffer, size_t size,
                 unsigned seed)
{
    int      same = 1;
    uint64_t word;
    size_t   i;

    for (i = 0; i + sizeof(word) <= size; i += sizeof(word)) {
        word = word_at(i, size, seed);
        same &= !memcmp((const char *)buffer + i, &word, sizeof(word));
    }
    word = word_at(i, size, seed);
    require(same && !memcmp((const char *)buffer + i, &word, size - i), what,
            size);
}

void guard(void *buffer, size_t size)
{
    memcpy((char *)buffer + size, guard_bytes, sizeof(guard_bytes));
}

void check_guard(const char *what, const void *buffer, size_t size)
{
    require(!memcmp((const char *)buffer + size, guard_bytes,
                    sizeof(guard_bytes)),
            what, size);
}

static unsigned pair_seed(int from, int to)
{
    return ((from + 1) << 16) + to;
}

void all_to_all(char *out, char *in, size_t block)
{
    int peer;

    for (peer = 0; peer < num_ranks; ++peer) {
        fill(out + (peer * block), block, pair_seed(rank, peer));
    }
    guard(in, block * num_ranks);
    MPI_Alltoall(out, (int)block, MPI_BYTE, in, (int)block, MPI_BYTE,
                 MPI_COMM_WORLD);
    for (peer = 0; peer < num_ranks; ++peer) {
        check_bytes("MPI_Alltoall", in + (peer * block), block,
                    pair_seed(peer, rank));
    }
    check_guard("the end of MPI_Alltoall", in, block * num_ranks);
}
