/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Lanes, desks and a gate, between threads that share one mapping. Payloads are
 * plain accesses, so ThreadSanitizer reports any that the atomics leave
 * unordered, even on a CPU that would have ordered them.
 */

#include <queue/gate.h>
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

static xi_rxq_t  rxq;
static xi_gate_t gate;
static uint64_t  lent;    /* the memory behind the gate */
static unsigned  started; /* senders that have sent once */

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

/* Until then, senders outnumber the lanes and nothing is consumed, so only the
 * owner word orders them. Relaxed, so as not to. */
static void await_first_messages(void)
{
    while (__atomic_load_n(&started, __ATOMIC_RELAXED) < SENDERS) {
        sched_yield();
    }
}

/* Bursts earn leases, and the pauses between them hand lanes over. */
static void *send_all(void *arg)
{
    unsigned  name = *(const unsigned *)arg, number;
    xi_port_t port;
    xi_txq_t  txq;
    char     *dest;

    require(xi_port_open(&port) == 0, "a port");
    xi_txq_init(&txq, &rxq.layout, port.addr.id, 256);
    for (number = 0; number < MESSAGES; ++number) {
        int bounces = (number % 3) == 0;

        while ((dest = bounces ? xi_txq_reserve_bounce(&txq) :
                                 xi_txq_reserve_inline(&txq)) == NULL) {
            require(txq.fault == NULL, "a lane");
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

    xi_port_close(&port);
    return NULL;
}

static unsigned receive_from(xi_rxq_lane_t *lane, unsigned *counts)
{
    static void *kept;
    xi_message_t message;
    unsigned     number, i;

    if (xi_rxq_peek(&rxq, lane, &message) != XI_RXQ_MESSAGE) {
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
        xi_rxq_keep(&rxq, lane, &message);
    }
    xi_rxq_consume(lane, &message);
    xi_rxq_credit(lane);
    return 1;
}

static void test_lanes(const xi_port_t *port)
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
        for (found = i = 0; i < rxq.layout.geometry.num_lanes; ++i) {
            found += receive_from(&rxq.lanes[i], counts);
        }
        total += found;
        if (found == 0) {
            sched_yield();
        }
        if ((polls % 500) == 0) {
            xi_rxq_sweep(&rxq);
            xi_rxq_sleep(&rxq);
            require(xi_rxq_reclaim(&rxq, port) == 0, "a tail");
        }
    }
    for (i = 0; i < SENDERS; ++i) {
        pthread_join(threads[i], NULL);
    }
}

static void *post_jobs(void *arg)
{
    xi_desk_t *desk = rxq.layout.desks;
    uint64_t   id   = (uintptr_t)arg | 1, round;

    for (round = 0; round < ROUNDS; ++round) {
        while (!xi_desk_hand_over(desk, XI_DESK_NO_OWNER, id)) {
            sched_yield();
        }
        desk->job.address = id + round;
        xi_desk_set_limit(desk, 1);
        xi_desk_set_status(desk, XI_DESK_POSTED, 0);
        while (xi_status_state(xi_desk_status(desk)) != XI_DESK_DONE) {
            sched_yield();
        }
        require(desk->old_value == id + round, "a job's result");
        xi_desk_hand_over(desk, id, XI_DESK_NO_OWNER);
    }
    return NULL;
}

static void test_desks(void)
{
    xi_desk_t *desk = rxq.layout.desks;
    pthread_t  threads[2];
    unsigned   served = 0;
    uint64_t   status;

    pthread_create(&threads[0], NULL, post_jobs, &threads[0]);
    pthread_create(&threads[1], NULL, post_jobs, &threads[1]);
    for (; served < 2 * ROUNDS; sched_yield()) {
        status = xi_desk_status(desk);
        if (xi_desk_has_work(desk, status) &&
            xi_desk_take_job(desk, status, XI_DESK_BUSY)) {
            desk->old_value = desk->job.address;
            xi_desk_set_status(desk, XI_DESK_DONE, 1);
            ++served;
        }
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void *write_until_closed(void *arg)
{
    uint64_t   token = *(const uint64_t *)arg;
    xi_pass_t *pass;
    int        is_open;

    do {
        pass = xi_gate_take_pass(&gate, 1);
        xi_pass_show(pass, token);
        is_open = xi_gate_is_open(&gate, 0, token);
        if (is_open) {
            sched_yield();
            lent = token;
        }
        xi_pass_return(pass);
        sched_yield();
    } while (is_open);
    return NULL;
}

static void test_gate(void)
{
    pthread_t thread;
    uint64_t  token;

    for (token = 1; token <= ROUNDS / 10; ++token) {
        xi_gate_open(&gate, 0, token);
        pthread_create(&thread, NULL, write_until_closed, &token);
        while (!xi_pass_is_for(gate.passes, token)) {
            sched_yield();
        }

        xi_gate_close(&gate, 0);
        while (xi_pass_is_for(gate.passes, token)) {
            sched_yield();
        }
        lent = 0;
        pthread_join(thread, NULL);
        require(lent == 0, "memory behind a closed gate");
    }
}

int main(void)
{
    const xi_geometry_t geometry = { 3, 4096, 2, 1, 256, 0, 64 };
    xi_port_t           port;

    require((xi_port_open(&port) == 0) && (xi_rxq_create(&rxq, &geometry) == 0),
            "the set-up");
    test_lanes(&port);
    test_desks();
    test_gate();
    puts("queue: ok");
    return EXIT_SUCCESS;
}
