/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Messages between ranks 0 and 1. Any other ranks connect to both, and then
 * idle. Prints each size with its nanoseconds, one way.
 *
 * Usage: mpi_pair MODE CPU CPU BYTES:TRIPS...
 *
 *   plain  a ping-pong
 *   touch  the same, reading each message and writing the next
 *   both   both directions at once
 *   cold   a ping-pong with no warm-up
 */

#include "mpi_common.h"

#include <stdint.h>
#include <unistd.h>

/* Long enough that looking for the end takes nothing from the pair */
#define IDLE_USEC 200000

enum {
    TAG_PLAY,
    TAG_GREETING,
    TAG_END
};

typedef struct {
    int   rank;
    int   size;
    char *out;
    char *in;
} player_t;

static void send_one(const player_t *self)
{
    MPI_Send(self->out, self->size, MPI_BYTE, 1 - self->rank, TAG_PLAY,
             MPI_COMM_WORLD);
}

static void receive_one(const player_t *self)
{
    MPI_Recv(self->in, self->size, MPI_BYTE, 1 - self->rank, TAG_PLAY,
             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void trip_plain(const player_t *self)
{
    if (self->rank == 0) {
        send_one(self);
    }
    receive_one(self);
    if (self->rank == 1) {
        send_one(self);
    }
}

/* Read every byte that came, and write every byte that is to go. */
static void work(const player_t *self)
{
    if (memchr(self->in, 0, self->size) != NULL) {
        fail("a wrong byte arrived");
    }
    memset(self->out, (self->in[0] % 100) + 1, self->size);
}

static void trip_touch(const player_t *self)
{
    if (self->rank == 0) {
        send_one(self);
    }
    receive_one(self);
    work(self);
    if (self->rank == 1) {
        send_one(self);
    }
}

static void trip_both(const player_t *self)
{
    int i;

    for (i = 0; i < 2; ++i) {
        MPI_Sendrecv(self->out, self->size, MPI_BYTE, 1 - self->rank, TAG_PLAY,
                     self->in, self->size, MPI_BYTE, 1 - self->rank, TAG_PLAY,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static const struct {
    const char *name;
    void (*trip)(const player_t *);
    int is_warmed_up;
} modes[] = { { "plain", trip_plain, 1 },
              { "touch", trip_touch, 1 },
              { "both", trip_both, 1 },
              { "cold", trip_plain, 0 } };

#define NUM_MODES (sizeof(modes) / sizeof(*modes))

static void play(size_t mode, int rank, const char *point)
{
    player_t self = { .rank = rank };
    long     trips, i;
    double   start;

    parse_point(point, &self.size, &trips);
    self.out = new_buffer(self.size);
    self.in  = new_buffer(self.size);

    for (i = 0; modes[mode].is_warmed_up && (i <= trips / 10); ++i) {
        modes[mode].trip(&self);
    }
    trip_plain(&(player_t){ rank, 0, self.out, self.in });

    start = MPI_Wtime();
    for (i = 0; i < trips; ++i) {
        modes[mode].trip(&self);
    }
    if (rank == 0) {
        printf("%d %.1f\n", self.size,
               (MPI_Wtime() - start) * 1e9 / (2.0 * (double)trips));
    }

    free(self.in);
    free(self.out);
}

static void wait_kindly(MPI_Request *request, useconds_t nap)
{
    int is_done;

    for (;;) {
        MPI_Test(request, &is_done, MPI_STATUS_IGNORE);
        if (is_done) {
            return;
        }
        usleep(nap);
    }
}

/* Synchronous sends, so that both directions have carried something */
static void greet(int peer)
{
    MPI_Request requests[2];

    MPI_Issend(NULL, 0, MPI_BYTE, peer, TAG_GREETING, MPI_COMM_WORLD,
               &requests[0]);
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, TAG_GREETING, MPI_COMM_WORLD,
              &requests[1]);
    wait_kindly(&requests[0], 1);
    wait_kindly(&requests[1], 1);
}

static void stand_by(void)
{
    MPI_Request end;

    greet(0);
    greet(1);
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, TAG_END, MPI_COMM_WORLD, &end);
    wait_kindly(&end, IDLE_USEC);
}

int main(int argc, char **argv)
{
    int    rank, num_ranks, i;
    size_t mode = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &num_ranks);
    while ((argc > 1) && (mode < NUM_MODES) &&
           (strcmp(argv[1], modes[mode].name) != 0)) {
        ++mode;
    }
    if ((argc < 5) || (mode == NUM_MODES) || (num_ranks < 2)) {
        fail("usage: mpi_pair plain|touch|both|cold CPU CPU BYTES:TRIPS...");
    }

    if (rank >= 2) {
        stand_by();
    } else {
        for (i = 2; i < num_ranks; ++i) {
            greet(i);
        }
        pin(argv[2 + rank]);
        for (i = 4; i < argc; ++i) {
            play(mode, rank, argv[i]);
        }
        for (i = 2; (rank == 0) && (i < num_ranks); ++i) {
            MPI_Send(NULL, 0, MPI_BYTE, i, TAG_END, MPI_COMM_WORLD);
        }
    }

    MPI_Finalize();
    return EXIT_SUCCESS;
}
