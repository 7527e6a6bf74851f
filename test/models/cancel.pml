/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An initiator shares a get with its target, which writes chunks of the
 * initiator's buffer through the kernel. The kernel takes each chunk's length
 * from an iovec in the FIFO. The initiator may take the command back at any
 * time, to cancel it or to finish alone. The target may be stopped and continued
 * at any step outside the kernel, and may die at any step.
 *
 * Nothing is written to the buffer after the completion, and the initiator
 * completes even if the target is never continued. Both sides fence between
 * their steps, so there are no store buffers.
 *
 * Each BREAK_ macro removes one precaution.
 */

#define CHUNKS       3
#define CHUNK_LENGTH 2

/* The command is BUSY while the target is inside the gate. */
mtype = { POSTED, BUSY, DONE, WITHDRAWN };
mtype command = POSTED;
byte  chunks  = CHUNKS, iov_length;

/* What /proc shows of the target. A signal takes effect only outside the
 * kernel's copy, and a target that is killed in it may end it early. */
bool in_kernel, stopped, dead;

bool completed;

inline claim_chunk()
{
    d_step { has_chunk = (chunks > 0); chunks = chunks - has_chunk }
}

active proctype target() provided(!stopped && !dead)
{
    bool has_chunk;
    byte left;

    d_step { command == POSTED -> command = BUSY }
    do
    ::
#ifdef BREAK_LENGTH_BEFORE_CLAIM
       claim_chunk();
       iov_length = CHUNK_LENGTH;
#else
       iov_length = CHUNK_LENGTH;
       claim_chunk();
#endif
       if
       :: !has_chunk -> break
       :: else
       fi;

       in_kernel = true;
       left = iov_length;
       do
       :: d_step { left > 0 -> assert(!completed); left-- }
       :: else -> break
       od;
       in_kernel = false
    od;
    command = DONE
}

active proctype signals()
{
    do
    :: d_step { !in_kernel && !stopped -> stopped = true }
       if
       :: stopped = false
       :: break
       fi
    :: dead = true; break
    :: break
    od
}

inline empty_chunks()
{
    chunks = 0
}

inline zero_length()
{
#ifndef BREAK_ZEROING
    iov_length = 0
#else
    skip
#endif
}

active proctype initiator()
{
    bool has_chunk;

    do
    :: claim_chunk()
    :: break
    od;

#ifdef BREAK_EMPTYING_BEFORE_ZEROING
    zero_length();
    empty_chunks();
#else
    empty_chunks();
    zero_length();
#endif

    /* The target may be continued between this look and the completion. */
    if
    :: d_step { command == POSTED -> command = WITHDRAWN }
    :: command == DONE
#ifdef BREAK_WAITING_FOR_THE_KERNEL
    :: command == BUSY
#endif
#ifndef BREAK_LOOKING_AT_THE_TARGET
    :: stopped || dead
#endif
    fi;
    completed = true
}

init {
    /* Nothing can move any more. */
    timeout;
    assert(completed)
}
