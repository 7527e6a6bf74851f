/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * FIFOs and their gates, between threads that share one mapping. Payloads
 * are plain accesses, so ThreadSanitizer reports any that the atomics leave
 * unordered, even on a CPU that would have ordered them.
 */

#include <queue/optional.h>
#include <queue/rxq.h>

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SENDERS  5
#define MESSAGES 10000
#define ROUNDS   2000
#define BURST    40

static xi_rxq_t rxq;
static unsigned started; /* senders that have sent once */

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "queue: %s is wrong\n", what);
        exit(EXIT_FAILURE);
    }
}

static unsigned length_of(unsigned number)
{
    return 1 + ((number * 37) % 200);
}

/* Until then, senders outnumber the FIFOs and nothing is consumed, so only the
 * owner word orders them. Relaxed, so as not to. */
static void await_first_messages(void)
{
    while (__atomic_load_n(&started, __ATOMIC_RELAXED) < SENDERS) {
        sched_yield();
    }
}

/* Bursts earn leases, and the pauses between them hand FIFOs over. */
static void *send_all(void *arg)
{
    unsigned    name = *(const unsigned *)arg, number;
    xi_socket_t socket;
    xi_txq_t    txq;
    char       *dest;

    require(xi_socket_open(&socket) == 0, "a socket");
    xi_txq_init(&txq, &rxq.layout, socket.addr.id, 256);
    for (number = 0; number < MESSAGES; ++number) {
        int bounces = (number % 3) == 0;

        while ((dest = bounces ? xi_txq_reserve_bounce(&txq) :
                                 xi_txq_reserve_inline(&txq)) == NULL) {
            require(txq.fault == NULL, "a FIFO");
            sched_yield();
        }

        memset(dest, (char)number, length_of(number));
        if (bounces) {
            xi_txq_commit_bounce(&txq, name, length_of(number), 0);
        } else {
            xi_txq_commit_inline(&txq, name, length_of(number), 0);
        }
        if (number == 0) {
            __atomic_fetch_add(&started, 1, __ATOMIC_RELAXED);
            await_first_messages();
        }
        if ((number % BURST) == BURST - 1) {
            xi_txq_cleanup(&txq);
            sched_yield();
        }
    }

    xi_socket_close(&socket);
    return NULL;
}

static unsigned receive_from(xi_rxq_fifo_t *fifo, unsigned *counts)
{
    static void *kept;
    xi_message_t message;
    unsigned     number, i;

    if (xi_rxq_peek(&rxq, fifo, &message) != XI_RECORD_SOUND) {
        return 0;
    }

    number = counts[message.id]++;
    require(message.length == length_of(number), "a length");
    for (i = 0; i < message.length; ++i) {
        require(((char *)message.data)[i] == (char)number, "a byte");
    }

    if (message.bounced) {
        if (kept != NULL) {
            xi_rxq_release(&rxq, kept);
        }
        kept = message.data;
        xi_rxq_keep(&rxq, fifo, &message);
    }
    xi_rxq_consume(fifo, &message);
    xi_rxq_credit(fifo);
    return 1;
}

static void test_fifos(const xi_socket_t *socket)
{
    unsigned  counts[XI_RECORD_NUM_IDS] = { 0 }, names[SENDERS];
    unsigned  total                     = 0, polls, found, i;
    pthread_t threads[SENDERS];

    for (i = 0; i < SENDERS; ++i) {
        names[i] = i;
        pthread_create(&threads[i], NULL, send_all, &names[i]);
    }
    await_first_messages();
    for (polls = 1; total < SENDERS * MESSAGES; ++polls) {
        for (found = i = 0; i < rxq.layout.geometry.num_fifos; ++i) {
            found += receive_from(&rxq.fifos[i], counts);
        }
        total += found;
        if (found == 0) {
            sched_yield();
        }
        if ((polls % 500) == 0) {
            xi_rxq_sweep(&rxq);
            xi_rxq_sleep(&rxq);
            require(xi_rxq_reclaim(&rxq, socket) == 0, "a tail");
        }
    }
    for (i = 0; i < SENDERS; ++i) {
        pthread_join(threads[i], NULL);
    }
}

static char made[ROUNDS + 1] = { 1 }; /* by either side, for each command */
static int  is_over;

/* A message only looks at the command before it. */
static void make(const xi_message_t *message)
{
    uint64_t number = ((const xi_command_t *)message->data)->position;

    require(message->is_command ? (made[number - 1] && !made[number]++) :
                                  made[number],
            "the order of commands");
}

static void take_back(xi_txq_t *txq)
{
    xi_message_t message;
    uint64_t     position;

    while (!xi_txq_begin_take_back(txq, &position)) {
        sched_yield();
    }
    while (xi_txq_read_back(txq, &position, &message)) {
        if (message.is_command) {
            make(&message);
        }
    }
    xi_txq_end_take_back(txq, position);
}

static void *send_commands(void *socket)
{
    xi_command_t *command;
    xi_txq_t      txq;
    uint64_t      number;

    xi_txq_init(&txq, &rxq.layout, ((xi_socket_t *)socket)->addr.id + 2, 256);
    require(xi_txq_pin(&txq), "a lease");
    for (number = 1; number <= ROUNDS; ++number) {
        while ((command = xi_txq_reserve_command(&txq, sizeof(*command))) ==
               NULL) {
            sched_yield();
        }
        command->position = number;
        xi_txq_commit_command(&txq, XI_COMMAND_OPTIONAL, sizeof(*command));
        if (number % 7 == 0) {
            sched_yield();
        }
        if ((number % 10 == 0) && ((command = xi_txq_reserve_command(
                                            &txq, sizeof(*command))) != NULL)) {
            command->position = number;
            xi_txq_commit_inline(&txq, 0, sizeof(*command), 0);
        }
        if (number % 5 == 0) {
            take_back(&txq);
        }
    }

    __atomic_store_n(&is_over, 1, __ATOMIC_RELAXED);
    return NULL;
}

/* Each command is made once, by whichever side is inside the gate. */
static void test_gate(xi_socket_t *socket)
{
    xi_rxq_fifo_t *fifo;
    xi_message_t   message;
    pthread_t      thread;

    pthread_create(&thread, NULL, send_commands, socket);
    for (; !__atomic_load_n(&is_over, __ATOMIC_RELAXED); sched_yield()) {
        for (fifo = rxq.fifos; fifo < rxq.fifos + rxq.layout.geometry.num_fifos;
             ++fifo) {
            if (!xi_rxq_has_record(&rxq, fifo) ||
                !xi_gate_enter(fifo->control, XI_GATE_RECEIVER)) {
                continue;
            }
            if (xi_rxq_peek(&rxq, fifo, &message) == XI_RECORD_SOUND) {
                if (!message.is_command ||
                    (fifo->head.bytes >= xi_gate_voided(fifo->control))) {
                    make(&message);
                }
                xi_rxq_consume(fifo, &message);
                xi_rxq_credit(fifo);
            }
            xi_gate_leave(fifo->control, XI_GATE_RECEIVER);
        }
    }
    pthread_join(thread, NULL);
    require(made[ROUNDS], "the number of commands");
}

static unsigned visits;

static void *visit(void *side)
{
    while (!xi_gate_enter(rxq.layout.fifos, *(xi_gate_side_t *)side)) {
        sched_yield();
    }
    ++visits;
    xi_gate_leave(rxq.layout.fifos, *(xi_gate_side_t *)side);
    return NULL;
}

/* With no record between them, only the gate orders the two sides. */
static void test_visits(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, visit, &(xi_gate_side_t){ XI_GATE_SENDER });
    visit(&(xi_gate_side_t){ XI_GATE_RECEIVER });
    pthread_join(thread, NULL);
    require(visits == 2, "the number of visits");
}

static uint64_t before_claim;

static void *claim_a_chunk(void *share)
{
    ++before_claim;
    xi_share_claim_last(share, (struct iovec){ NULL, 1 }, 1);
    return NULL;
}

/* All that the target did before a claim, such as storing the chunk's length,
 * comes before a cancellation that finds the chunk claimed. */
static void test_cancellation(void)
{
    xi_share_t *share = &rxq.layout.fifos->share;
    pthread_t   thread;

    xi_share_offer(share, 1);
    pthread_create(&thread, NULL, claim_a_chunk, share);
    while (__atomic_load_n(&share->chunks, __ATOMIC_RELAXED) != 0) {
        sched_yield();
    }

    require((xi_share_cancel(share) == 1) && (before_claim == 1) &&
                    (share->chunk.iov_len == 0),
            "a canceled chunk");
    pthread_join(thread, NULL);
}

int main(void)
{
    const xi_geometry_t geometry = { 3, 4096, 2, 1, 256, 0, 64 };
    xi_socket_t         socket;

    require((xi_socket_open(&socket) == 0) &&
                    (xi_rxq_create(&rxq, &geometry, socket.addr.id) == 0),
            "the set-up");
    test_fifos(&socket);

    /* A new sender is sure of a lease only if no doorbell is left set. */
    xi_rxq_destroy(&rxq);
    require(xi_rxq_create(&rxq, &geometry, socket.addr.id) == 0, "a new queue");
    test_gate(&socket);
    test_visits();
    test_cancellation();
    puts("queue: ok");
    return EXIT_SUCCESS;
}
