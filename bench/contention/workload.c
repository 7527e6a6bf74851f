/* SPDX-License-Identifier: BSD-3-Clause */

#include "workload.h"

#include "cores.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

/* What the layers above the queue take */
#define SEND_TICKS     20
#define HANDLER_TICKS  20
#define PROGRESS_TICKS 20
#define PENDING_TICKS  100  /* a progress call that tries a pending request */
#define SKEW_TICKS     1000 /* between looks at whether the step has ended */

#define STALL_TICKS 10000000

typedef struct {
    uint32_t next_number; /* that the receiver expects */
    uint64_t counted;
    int      is_waiting;
    uint64_t waits_since; /* in messages received */
} sender_t;

/* Outside the cache model: none of this is the queue's cost. */
static struct {
    workload_t        workload;
    workload_counts_t counts;
    sender_t          senders[CORES_MAX];
    uint32_t          last_sender[TRANSPORT_MAX_FIFOS];
    uint64_t          received;
    uint64_t          last_arrival;
    uint64_t          start_time;
} run;

static void end_wait(sender_t *sender)
{
    uint64_t wait = run.received - sender->waits_since;

    if (sender->is_waiting && (wait > run.counts.longest_wait)) {
        run.counts.longest_wait = wait;
    }
    sender->is_waiting = 0;
}

/* As UCP does it: a refused send is pending until the transport is ready. */
static void send_one(stamp_t stamp)
{
    const transport_t *transport = run.workload.transport;
    sender_t          *self      = &run.senders[stamp.sender];

    self->is_waiting  = 1;
    self->waits_since = run.received;
    while (!transport->send(stamp, run.workload.length)) {
        ++run.counts.access_errors;
        while (!transport->is_ready()) {
            ++run.counts.polls;
            transport->sender_progress();
            cores_wait(cores_around(PENDING_TICKS));
        }
    }
    end_wait(self);
}

static void run_sender(uint32_t index)
{
    const workload_t *workload = &run.workload;
    stamp_t           stamp    = { index, 0 };

    workload->transport->connect();
    cores_wait(cores_around(SKEW_TICKS));
    for (;;) {
        cores_wait(cores_around(SEND_TICKS));
        send_one(stamp);
        ++stamp.number;
        while (workload->in_steps &&
               (run.received <
                (uint64_t)stamp.number * workload->num_senders)) {
            workload->transport->sender_progress();
            cores_wait(cores_around(SKEW_TICKS));
        }
    }
}

static void start_counting(void)
{
    unsigned i;

    memset(&run.counts, 0, sizeof(run.counts));
    memset(&cache_counts, 0, sizeof(cache_counts));
    run.start_time = cores_now();
    for (i = 0; i < run.workload.num_senders; ++i) {
        run.senders[i].counted = 0;
    }
}

static void stop_counting(void)
{
    unsigned i;

    run.counts.cache           = cache_counts;
    run.counts.ticks           = cores_now() - run.start_time;
    run.counts.fewest_received = UINT64_MAX;
    for (i = 0; i < run.workload.num_senders; ++i) {
        end_wait(&run.senders[i]);
        if (run.senders[i].counted < run.counts.fewest_received) {
            run.counts.fewest_received = run.senders[i].counted;
        }
    }
}

static void handle(unsigned fifo, const void *data, size_t length)
{
    unsigned warm_up = run.workload.num_messages / 2;
    stamp_t  stamp;

    cache_copy(data, length, 0);
    cores_spend(cores_around(HANDLER_TICKS));
    memcpy(&stamp, data, sizeof(stamp));
    if ((length != run.workload.length) ||
        (stamp.sender >= run.workload.num_senders) ||
        (stamp.number != run.senders[stamp.sender].next_number++)) {
        errx(EXIT_FAILURE, "a message is corrupt, or out of order");
    }

    ++run.senders[stamp.sender].counted;
    run.counts.handovers += (run.last_sender[fifo] != stamp.sender);
    run.last_sender[fifo] = stamp.sender;
    run.last_arrival      = cores_now();

    if (++run.received == warm_up) {
        start_counting();
    } else if (run.received == warm_up + run.workload.num_messages) {
        stop_counting();
        cores_stop();
    }
}

static void run_receiver(void)
{
    while (cores_now() - run.last_arrival < STALL_TICKS) {
        run.workload.transport->receiver_progress(handle);
        cores_wait(cores_around(PROGRESS_TICKS));
    }
    errx(EXIT_FAILURE, "no more messages arrive");
}

static void run_core(int core)
{
    if ((unsigned)core < run.workload.num_senders) {
        run_sender(core);
    } else {
        run_receiver();
    }
}

workload_counts_t workload_run(const workload_t *workload)
{
    memset(&run, 0, sizeof(run));
    run.workload = *workload;
    if (!workload->transport->open()) {
        errx(EXIT_FAILURE, "cannot make the queue of %s",
             workload->transport->name);
    }

    cores_run((int)workload->num_senders + 1, workload->seed, run_core);
    workload->transport->close();
    return run.counts;
}
