/* SPDX-License-Identifier: BSD-3-Clause */

/* The fortified longjmp() refuses to change stacks. */
#undef _FORTIFY_SOURCE

#include "cores.h"

#include <setjmp.h>
#include <ucontext.h>

#define STACK_SIZE 65536

/* Setting a context makes a system call, so that only starts a core. */
typedef struct {
    jmp_buf    resume;
    ucontext_t start;
    int        has_started;
    char       stack[STACK_SIZE];
} core_t;

typedef struct {
    uint64_t clock;
    int      core;
} turn_t;

static core_t   cores[CORES_MAX];
static turn_t   running = { 0, CORES_NONE };
static turn_t   waiting[CORES_MAX]; /* a heap, with the earliest first */
static int      num_waiting;
static jmp_buf  stopped;
static uint64_t random_state;

/* SplitMix64 */
uint64_t cores_random(void)
{
    uint64_t value = (random_state += UINT64_C(0x9e3779b97f4a7c15));

    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

uint64_t cores_around(uint64_t mean)
{
    return (mean / 2) + (((cores_random() >> 32) * (mean + 1)) >> 32);
}

int cores_self(void)
{
    return running.core;
}

uint64_t cores_now(void)
{
    return running.clock;
}

void cores_spend(uint64_t ticks)
{
    running.clock += ticks;
}

static turn_t exchange_earliest(turn_t turn)
{
    turn_t earliest = waiting[0];
    int    at       = 0, child;

    while ((child = (2 * at) + 1) < num_waiting) {
        child += (child + 1 < num_waiting) &&
                 (waiting[child + 1].clock < waiting[child].clock);
        if (waiting[child].clock > turn.clock) {
            break;
        }
        waiting[at] = waiting[child];
        at          = child;
    }
    waiting[at] = turn;
    return earliest;
}

static void enter(core_t *core)
{
    if (core->has_started) {
        _longjmp(core->resume, 1);
    }
    core->has_started = 1;
    setcontext(&core->start);
}

static void switch_to_earliest(void)
{
    if (_setjmp(cores[running.core].resume) == 0) {
        running = exchange_earliest(running);
        enter(&cores[running.core]);
    }
}

void cores_wait(uint64_t ticks)
{
    running.clock += ticks;
    if ((num_waiting > 0) && (waiting[0].clock <= running.clock)) {
        switch_to_earliest();
    }
}

static void prepare(int index, void (*body)(int))
{
    getcontext(&cores[index].start);
    cores[index].has_started            = 0;
    cores[index].start.uc_stack.ss_sp   = cores[index].stack;
    cores[index].start.uc_stack.ss_size = STACK_SIZE;
    makecontext(&cores[index].start, (void (*)(void))body, 1, index);
}

static void run_until_stopped(void)
{
    if (_setjmp(stopped) == 0) {
        running = (turn_t){ 0, 0 };
        enter(&cores[0]);
    }
    running.core = CORES_NONE;
}

void cores_run(int count, uint64_t seed, void (*body)(int core))
{
    int i;

    random_state = seed;
    for (i = 0; i < count; ++i) {
        prepare(i, body);
    }
    for (num_waiting = 0; num_waiting < count - 1; ++num_waiting) {
        waiting[num_waiting] = (turn_t){ 0, num_waiting + 1 };
    }
    run_until_stopped();
}

void cores_stop(void)
{
    _longjmp(stopped, 1);
}
