/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * OpenSHMEM on the symmetric heap and on static data. With the argument "ptr",
 * shmem_ptr() must reach the neighbour's heap.
 */

#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NUM_WORDS  (1 << 18)
#define NUM_ROUNDS 50

static long static_words[NUM_WORDS];
static long lock;

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "PE %d: %s is wrong\n", shmem_my_pe(), what);
        shmem_global_exit(EXIT_FAILURE);
    }
}

static void put_and_get(long *words, long *own)
{
    int  next = (shmem_my_pe() + 1) % shmem_n_pes();
    long count, i;

    for (count = 1; count <= NUM_WORDS; count *= 8) {
        for (i = 0; i < count; ++i) {
            own[i] = (next * count) + i;
        }
        shmem_barrier_all();
        shmem_long_put(words, own, count, next);
        shmem_barrier_all();

        memset(own, 0, count * sizeof(*own));
        shmem_long_get(own, words, count, next);
        for (i = 0; i < count; ++i) {
            require(words[i] == (shmem_my_pe() * count) + i, "a put");
            require(own[i] == (next * count) + i, "a get");
        }
    }
}

static void count_together(long *words)
{
    int round;

    shmem_barrier_all();
    words[0] = words[1] = 0;
    shmem_barrier_all();
    for (round = 0; round < NUM_ROUNDS; ++round) {
        shmem_long_atomic_fetch_add(&words[0], 1, 0);
        shmem_set_lock(&lock);
        shmem_long_p(&words[1], shmem_long_g(&words[1], 0) + 1, 0);
        shmem_quiet();
        shmem_clear_lock(&lock);
    }

    shmem_barrier_all();
    require(shmem_long_g(&words[0], 0) == (long)NUM_ROUNDS * shmem_n_pes(),
            "an atomic");
    require(shmem_long_g(&words[1], 0) == (long)NUM_ROUNDS * shmem_n_pes(),
            "a lock");
}

static void store_directly(long *heap)
{
    int   next   = (shmem_my_pe() + 1) % shmem_n_pes();
    long *theirs = shmem_ptr(&heap[2], next);

    require(theirs != NULL, "shmem_ptr");
    if (theirs != NULL) {
        *theirs = next + 1000;
    }
    shmem_barrier_all();
    require(heap[2] == shmem_my_pe() + 1000, "a store through shmem_ptr");
}

int main(int argc, char **argv)
{
    static long own[NUM_WORDS];
    long       *heap;

    shmem_init();
    heap = shmem_malloc(sizeof(static_words));

    put_and_get(heap, own);
    put_and_get(static_words, own);
    count_together(heap);
    count_together(static_words);
    if ((argc > 1) && (strcmp(argv[1], "ptr") == 0)) {
        store_directly(heap);
    }

    shmem_barrier_all();
    if (shmem_my_pe() == 0) {
        puts("shmem: ok");
    }
    shmem_free(heap);
    shmem_finalize();
    return EXIT_SUCCESS;
}
