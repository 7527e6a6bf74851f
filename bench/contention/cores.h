/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Simulated cores: coroutines, each with a clock of its own, of which the one
 * that is furthest behind runs. All chance comes from one seeded generator, so
 * a run repeats exactly. A tick stands for about a nanosecond.
 */

#ifndef CONTENTION_CORES_H_
#define CONTENTION_CORES_H_

#include <stdint.h>

#define CORES_MAX  320
#define CORES_NONE (-1)

/* Run the body, which must not return, on each core until cores_stop(). */
void cores_run(int count, uint64_t seed, void (*body)(int core));

void cores_stop(void) __attribute__((noreturn));

/* CORES_NONE outside a run */
int cores_self(void);

uint64_t cores_now(void);

/* Let time pass on this core, with no switch. */
void cores_spend(uint64_t ticks);

/* Let time pass, and run the other cores until they have caught up. */
void cores_wait(uint64_t ticks);

uint64_t cores_random(void);

/* From half of the mean to one and a half times it */
uint64_t cores_around(uint64_t mean);

#endif
