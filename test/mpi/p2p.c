/* SPDX-License-Identifier: BSD-3-Clause */

/* Point-to-point messages of every size, with every byte checked. */

#include "check.h"

#include <stdlib.h>
#include <string.h>

#define FLOOD_COUNT    300
#define FLOOD_MAX_SIZE 20000

static char *out, *in;

/* Each rank sends to the one that is this far ahead; 0 is itself. */
static void shift(int size, int distance, int synchronous)
{
    int         to   = (rank + distance) % num_ranks;
    int         from = (rank + num_ranks - distance) % num_ranks;
    MPI_Request request;
    MPI_Status  status;
    int         count;

    fill(out, size, (rank * 2) + synchronous);
    guard(in, size);
    MPI_Irecv(in, MAX_SIZE, MPI_BYTE, from, 0, MPI_COMM_WORLD, &request);
    if (synchronous) {
        MPI_Ssend(out, size, MPI_BYTE, to, 0, MPI_COMM_WORLD);
    } else {
        MPI_Send(out, size, MPI_BYTE, to, 0, MPI_COMM_WORLD);
    }
    MPI_Wait(&request, &status);

    MPI_Get_count(&status, MPI_BYTE, &count);
    require(count == size, "the count of a shift", size);
    check_bytes("a shift", in, size, (from * 2) + synchronous);
    check_guard("the end of a shift", in, size);
}

/* The message is there before its receive, and is gathered from every other
 * byte. */
static void unexpected_and_strided(int size)
{
    int          from = (rank + num_ranks - 1) % num_ranks;
    MPI_Datatype strided;
    MPI_Request  request;
    size_t       i;

    fill(in, size, rank + 1000);
    for (i = 0; i < (size_t)size; ++i) {
        out[2 * i] = in[i];
    }

    MPI_Type_vector(size, 1, 2, MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    MPI_Isend(out, 1, strided, (rank + 1) % num_ranks, 1, MPI_COMM_WORLD,
              &request);
    MPI_Probe(from, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, size, MPI_BYTE, from, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&strided);
    check_bytes("an unexpected message", in, size, from + 1000);
}

static int flood_size(int source, int number)
{
    unsigned hash = (unsigned)((source * FLOOD_COUNT) + number) * 2654435761U;

    return (int)(((hash >> 8) % FLOOD_MAX_SIZE) >> (hash % 11));
}

static void flood_rank_0(void)
{
    MPI_Request requests[FLOOD_COUNT];
    char       *message;
    int         i;

    for (i = 0; i < FLOOD_COUNT; ++i) {
        message = out + ((size_t)i * FLOOD_MAX_SIZE);
        fill(message, flood_size(rank, i), (rank * FLOOD_COUNT) + i);
        MPI_Isend(message, flood_size(rank, i), MPI_BYTE, 0, 2, MPI_COMM_WORLD,
                  &requests[i]);
    }
    MPI_Waitall(FLOOD_COUNT, requests, MPI_STATUSES_IGNORE);
}

/* Each source's messages must come in the order in which they were sent. */
static void receive_flood(void)
{
    int        numbers[num_ranks];
    MPI_Status status;
    int        i, source, size;

    memset(numbers, 0, sizeof(numbers));
    for (i = 0; i < FLOOD_COUNT * (num_ranks - 1); ++i) {
        MPI_Recv(in, FLOOD_MAX_SIZE, MPI_BYTE, MPI_ANY_SOURCE, 2,
                 MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &size);
        source = status.MPI_SOURCE;
        require(size == flood_size(source, numbers[source]), "the order", size);
        check_bytes("a flood", in, size,
                    (source * FLOOD_COUNT) + numbers[source]++);
    }
}

int main(int argc, char **argv)
{
    int size, distance;

    start(&argc, &argv);
    out = new_buffer();
    in  = new_buffer();

    for (size = 0; size >= 0; size = next_size(size)) {
        shift(size, 1, 0);
        if (size > MAX_SIZE / 32) {
            continue;
        }
        for (distance = 0; distance < num_ranks; ++distance) {
            shift(size, distance, 1);
            shift(size, distance, 0);
        }
        unexpected_and_strided(size);
    }

    if (rank == 0) {
        receive_flood();
    } else {
        flood_rank_0();
    }

    free(in);
    free(out);
    return finish("p2p");
}
