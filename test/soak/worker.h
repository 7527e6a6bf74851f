/* SPDX-License-Identifier: BSD-3-Clause */

/* One process of the soak. */

#ifndef TEST_SOAK_WORKER_H_
#define TEST_SOAK_WORKER_H_

#include "board.h"

/* A region has a slice that each worker writes, and then bytes that all read.
 * Successors in a seat take turns, since a dead one's put may still be served.
 */
#define SLICE_SIZE    (128 << 10)
#define SLICE_TURNS   4
#define SLICES_SIZE   ((size_t)NUM_WORKERS * SLICE_TURNS * SLICE_SIZE)
#define CONSTANT_SIZE (5 << 20)
#define REGION_SIZE   (SLICES_SIZE + CONSTANT_SIZE)
#define PLAIN_REGION  2
#define PLAIN_SIZE    (SLICES_SIZE + (2 * (size_t)SLICE_SIZE))

#define MAX_MESSAGE 8256

typedef struct {
    uct_ep_h          ep; /* or NULL */
    unsigned          seat;
    unsigned          life;
    unsigned          stream;
    unsigned          sent;
    int               has_failed;
    uint64_t          addresses[NUM_REGIONS];
    uct_rkey_bundle_t keys[NUM_REGIONS];
} link_t;

extern node_t  node;
extern seat_t *own_seat;
extern size_t  own_slice;

/* Registered memory, for a message and for an access */
extern char     *outbox;
extern uct_mem_h local_memh;

/* Any part of a seed's bytes can be made, or checked. */
void fill(void *buffer, size_t length, uint64_t seed, size_t offset);
void check(const char *what, const void *buffer, size_t length, uint64_t seed,
           size_t offset);

/* Spread over the orders of magnitude, from 1 to the limit */
size_t draw_length(size_t limit);

/* A turn of a wait that began at this time. Long after that, it is a hang. */
void wait_a_little(const char *what, double start);

void on_completion(uct_completion_t *comp);

/* Repeat an operation until it has resources, and then wait for its completion
 * in *comp. Gives whether it succeeded. */
#define COMPLETE(link, comp, operation) \
    ({ \
        double       began = node_seconds(); \
        ucs_status_t result; \
\
        *(comp) = (uct_completion_t){ on_completion, 1, UCS_OK }; \
        while ((result = (operation)) == UCS_ERR_NO_RESOURCE) { \
            wait_a_little(#operation, began); \
        } \
        link_wait(link, comp, result); \
    })

int link_is_alive(const link_t *link);

/* A message on some other link, whose dead peer may break a QP that both use */
void chat(const link_t *but);

/* Only a peer whose life has ended may fail, or with no link, any. */
int link_wait(const link_t *link, const uct_completion_t *comp,
              ucs_status_t status);

/* messages.c */
ucs_status_t
     message_receive(void *arg, void *data, size_t length, unsigned flags);
void message_release_kept(void);
void message_send(link_t *link, const offer_t *offer); /* of a loan, or NULL */

/* memory.c */
void memory_open(card_t *card, unsigned life);
void memory_close(void);
void memory_write_and_read(link_t *link);
void memory_read(link_t *link);
void memory_write_and_read_batch(link_t *link);
void memory_exchange(link_t *link);
void memory_lend(link_t *link);
void memory_note_loan(unsigned seat, unsigned life, const offer_t *loan);
void memory_use_loan(link_t *link);

#endif
