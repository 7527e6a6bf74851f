/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * FIFOs and mailboxes, between threads that share one mapping. Payloads
 * are plain accesses, so ThreadSanitizer reports any that the atomics leave
 * unordered, even on a CPU that would have ordered them.
 */

#include <queue/rxq.h>
#include <queue/txq.h>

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
            xi_txq_commit_bounce(&txq, name, length_of(number));
        } else {
            xi_txq_commit_inline(&txq, name, length_of(number));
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

    if (xi_rxq_peek(&rxq, fifo, &message) != XI_RXQ_MESSAGE) {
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

static void *post_commands(void *arg)
{
    xi_mailbox_t *mailbox = rxq.layout.mailboxes;
    uint64_t      id      = (uintptr_t)arg | 1, round;

    for (round = 0; round < ROUNDS; ++round) {
        while (!xi_mailbox_hand_over(mailbox, XI_MAILBOX_NO_OWNER, id)) {
            sched_yield();
        }
        mailbox->command.address = id + round;
        xi_mailbox_set_limit(mailbox, 1);
        xi_mailbox_set_status(mailbox, XI_MAILBOX_POSTED, 0);
        while (xi_mailbox_status_state(xi_mailbox_status(mailbox)) !=
               XI_MAILBOX_DONE) {
            sched_yield();
        }
        require(mailbox->old_value == id + round, "a command's result");
        xi_mailbox_hand_over(mailbox, id, XI_MAILBOX_NO_OWNER);
    }
    return NULL;
}

static void test_mailboxes(void)
{
    xi_mailbox_t *mailbox = rxq.layout.mailboxes;
    pthread_t     threads[2];
    unsigned      served = 0;
    uint64_t      status;

    pthread_create(&threads[0], NULL, post_commands, &threads[0]);
    pthread_create(&threads[1], NULL, post_commands, &threads[1]);
    for (; served < 2 * ROUNDS; sched_yield()) {
        status = xi_mailbox_status(mailbox);
        if (xi_mailbox_has_work(mailbox, status) &&
            xi_mailbox_take_command(mailbox, status, XI_MAILBOX_BUSY)) {
            mailbox->old_value = mailbox->command.address;
            xi_mailbox_set_status(mailbox, XI_MAILBOX_DONE, 1);
            ++served;
        }
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static uint64_t before_claim;

static void *claim_a_chunk(void *mailbox)
{
    ++before_claim;
    xi_mailbox_claim_last(mailbox, (struct iovec){ NULL, 1 }, 1);
    return NULL;
}

/* All that the target did before a claim, such as storing the chunk's length,
 * comes before a cancellation that finds the chunk claimed. */
static void test_cancellation(void)
{
    xi_mailbox_t *mailbox = rxq.layout.mailboxes;
    pthread_t     thread;

    xi_mailbox_set_chunks(mailbox, 1);
    pthread_create(&thread, NULL, claim_a_chunk, mailbox);
    while (__atomic_load_n(&mailbox->chunks, __ATOMIC_RELAXED) != 0) {
        sched_yield();
    }

    require((xi_mailbox_cancel_chunks(mailbox) == 1) && (before_claim == 1) &&
                    (mailbox->chunk.iov_len == 0),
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
    test_mailboxes();
    test_cancellation();
    puts("queue: ok");
    return EXIT_SUCCESS;
}
