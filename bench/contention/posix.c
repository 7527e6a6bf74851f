/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A model of the FIFO in UCX 1.22's posix transport, with its default settings.
 *
 * All senders claim the elements of one ring by compare-and-swap on one
 * counter, and try again at once if they lose. The receiver publishes its own
 * count twice a lap. Each element has a bounce buffer, whose place is in its
 * first line.
 */

#include "cache.h"
#include "cores.h"
#include "transport.h"

#include <string.h>

#define NUM_ELEMENTS 256
#define ELEMENT_SIZE 128
#define CREDIT_BATCH (NUM_ELEMENTS / 2)

#define ALIGNED(bytes) __attribute__((aligned(bytes)))

typedef struct {
    uint64_t filled ALIGNED(ELEMENT_SIZE); /* its position plus 1 */
    size_t          length;
    stamp_t         payload;
} element_t;

static struct {
    uint64_t claimed  ALIGNED(CACHE_LINE);
    uint64_t credited ALIGNED(CACHE_LINE);
    element_t         elements[NUM_ELEMENTS];
    char              buffers[NUM_ELEMENTS][TRANSPORT_SEG_SIZE];
} shared;

static uint64_t known_credit[CORES_MAX];
static uint64_t received;

static int open_fifo(void)
{
    memset(&shared, 0, sizeof(shared));
    received = 0;
    return cache_open(&shared, sizeof(shared));
}

static uint64_t load(const uint64_t *word)
{
    return *(const uint64_t *)cache_read(word);
}

static void store(uint64_t *word, uint64_t value)
{
    *(uint64_t *)cache_write(word) = value;
}

static void read_credit(void)
{
    known_credit[cores_self()] = load(&shared.credited);
}

static int has_room(uint64_t position)
{
    return position < known_credit[cores_self()] + NUM_ELEMENTS;
}

static int claim(uint64_t *position_p)
{
    do {
        *position_p = load(&shared.claimed);
        if (!has_room(*position_p)) {
            read_credit();
            if (!has_room(*position_p)) {
                return 0;
            }
        }
        cache_atomic(&shared.claimed);
    } while (shared.claimed != *position_p);

    ++shared.claimed;
    return 1;
}

static void *payload_of(element_t *element, size_t length)
{
    if (length <= sizeof(element->payload)) {
        return &element->payload;
    }

    cache_read(element);
    return shared.buffers[element - shared.elements];
}

static int send_message(stamp_t stamp, size_t length)
{
    element_t *element;
    uint64_t   position;
    void      *dest;

    if (!claim(&position)) {
        return 0;
    }

    element = &shared.elements[position % NUM_ELEMENTS];
    dest    = payload_of(element, length);
    cache_copy(dest, length, 1);
    memcpy(dest, &stamp, sizeof(stamp));
    element->length = length;
    store(&element->filled, position + 1);
    return 1;
}

static int is_ready(void)
{
    read_credit();
    return has_room(load(&shared.claimed));
}

static void do_nothing(void)
{
}

static void receiver_progress(transport_handler_t handler)
{
    element_t *element;
    unsigned   count;

    for (count = 0; count < TRANSPORT_MAX_POLL; ++count) {
        element = &shared.elements[received % NUM_ELEMENTS];
        if (load(&element->filled) != received + 1) {
            return;
        }

        handler(0, payload_of(element, element->length), element->length);
        if ((++received % CREDIT_BATCH) == 0) {
            store(&shared.credited, received);
        }
    }
}

const transport_t transport_posix = { .name              = "posix",
                                      .open              = open_fifo,
                                      .close             = cache_close,
                                      .connect           = read_credit,
                                      .send              = send_message,
                                      .is_ready          = is_ready,
                                      .sender_progress   = do_nothing,
                                      .receiver_progress = receiver_progress };
