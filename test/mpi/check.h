/* SPDX-License-Identifier: BSD-3-Clause */

/* Buffers whose every byte is known, and the message sizes to try. */

#ifndef TEST_MPI_CHECK_H_
#define TEST_MPI_CHECK_H_

#include <mpi.h>
#include <stddef.h>

#define MAX_SIZE (64 << 20)

extern int rank, num_ranks;

/* An argument lowers the largest size, for a slow device. */
void start(int *argc, char ***argv);

/* Rank 0 prints "NAME: ok" once every rank has got this far. */
int finish(const char *name);

/* From 0 to the largest, with both sides of each threshold, and then -1 */
int next_size(int size);

/* Room for MAX_SIZE bytes and a guard */
void *new_buffer(void);

void fill(void *buffer, size_t size, unsigned seed);

/* Put a guard after the bytes that a receive may write. */
void guard(void *buffer, size_t size);

/* These end the job if anything is wrong. */
void check_bytes(const char *what, const void *buffer, size_t size,
                 unsigned seed);
void check_guard(const char *what, const void *buffer, size_t size);
void require(int condition, const char *what, size_t size);

/* MPI_Alltoall, checked, between two buffers from new_buffer() */
void all_to_all(char *out, char *in, size_t block);

#endif
