/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A target revokes a region and reuses its memory at once, waiting for nobody,
 * while an initiator reads it chunk by chunk. The target may then register the
 * memory again, in the same entry of its table.
 *
 * A read that succeeds has no reused bytes, and one that begins after the
 * revocation does not touch the memory. Both sides fence between their steps, so
 * there are no store buffers.
 *
 * Each BREAK_ macro removes one precaution.
 */

#define CHUNKS 3

#define NO_TOKEN   0
#define KEYS_TOKEN 1

#ifdef BREAK_NEW_TOKEN
#define NEXT_TOKEN KEYS_TOKEN
#else
#define NEXT_TOKEN (KEYS_TOKEN + 1)
#endif

/* The target's table of regions, and its memory */
byte token = KEYS_TOKEN;
bool is_reused[CHUNKS];

bool revoked;

inline reuse()
{
    do
    :: is_reused[0] = true
    :: is_reused[1] = true
    :: is_reused[2] = true
    :: break
    od
}

active proctype target()
{
#ifdef BREAK_CLEARING_BEFORE_REUSE
    reuse();
#endif
    atomic { token = NO_TOKEN; revoked = true }
    reuse();
    token = NEXT_TOKEN;
    reuse()
}

active proctype initiator()
{
    bool began_late, has_reused_bytes;
    byte chunk;

    began_late = revoked;
#ifndef BREAK_CHECK_BEFORE_COPY
    if
    :: token != KEYS_TOKEN -> goto refused
    :: else
    fi;
#endif

    do
    :: d_step {
           chunk < CHUNKS ->
           assert(!began_late);
           has_reused_bytes = has_reused_bytes || is_reused[chunk];
           chunk++
       }
    :: else -> break
    od;

#ifndef BREAK_CHECK_AFTER_COPY
    if
    :: token != KEYS_TOKEN -> goto refused
    :: else
    fi;
#endif
    assert(!has_reused_bytes);

refused:
    skip
}
