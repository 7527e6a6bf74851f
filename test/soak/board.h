/* SPDX-License-Identifier: BSD-3-Clause */

/* What the soak's processes share, apart from the transport. */

#ifndef TEST_SOAK_BOARD_H_
#define TEST_SOAK_BOARD_H_

#include "../node/node.h"

#include <stdatomic.h>

#define NUM_WORKERS 8
#define NUM_ELDERS  2 /* the first workers, which are never killed */
#define NUM_STREAMS 65536
#define NUM_REGIONS 3
#define KEY_SIZE    128

/* Longer than this without getting on is a hang. */
#define PATIENCE_SEC 30

typedef struct {
    uint64_t address;
    char     key[KEY_SIZE];
} offer_t;

/* What others need to reach a worker */
typedef struct {
    node_address_t address;
    offer_t regions[NUM_REGIONS]; /* private, allocated, and private again */
} card_t;

typedef struct {
    long descriptors;
    long mappings;
    long heap_bytes;
} usage_t;

typedef struct {
    /* Odd while the card is valid. It changes before the interface ends. */
    atomic_uint life;
    card_t      card;
    atomic_uint partner; /* 1 + the seat that it exchanges with, or 0 */
    atomic_int
            has_accepted; /* a connection, and so made a QP that others share */
    atomic_ulong steps;
    atomic_ulong bytes;
    atomic_ulong revocations;
    atomic_uint  calms; /* how many it has reported its usage for */
    usage_t      usage;
} seat_t;

typedef struct {
    atomic_uint name;
    atomic_uint received;
} stream_t;

typedef struct {
    seat_t      seats[NUM_WORKERS];
    atomic_uint next_stream;
    stream_t    streams[NUM_STREAMS];
    atomic_uint calms; /* the elders are to drop all and report their usage */
    atomic_uint meetings; /* how often any of them has waited for the rest */
    atomic_int  is_over;
} board_t;

extern board_t    *board;
extern const char *port; /* of the soft HCA, or NULL for the memory device */

/* A number below the limit, from this process's seeded sequence */
uint64_t draw(uint64_t limit);
void     draw_from(uint64_t seed);

__attribute__((noreturn, format(printf, 1, 2))) void
die(const char *format, ...);

void worker_run(unsigned seat, unsigned generation);

#endif
