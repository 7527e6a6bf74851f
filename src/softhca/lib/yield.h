/* SPDX-License-Identifier: BSD-3-Clause */

/* Giving up the core after an empty poll. */

#ifndef SH_YIELD_H_
#define SH_YIELD_H_

/*
 * The fabric may need this core to produce what the caller waits for. But a
 * caller may poll under a spinlock, and if it always lost the core there, a
 * thread that wants the lock on that core would never get it. So this does
 * nothing for a while after the core went to a busy thread of this process.
 */
void sh_yield(void);

#endif
