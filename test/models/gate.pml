/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A leaseholder sends optional puts to one word, each with the next value, and
 * at any time takes back those that the target has not consumed. It then makes
 * them itself, and rewinds the ring unless a message follows them. The target
 * may go away for good between its calls.
 *
 * Each put is made once and in order, and a message is delivered after the puts
 * before it. The initiator finishes whatever the target does. The gate orders
 * all that is done inside it, so there are no store buffers.
 *
 * Each BREAK_ macro removes one precaution.
 */

#define RECORDS 4

#define NONE    0
#define PUT     1
#define MESSAGE 2

#define OPEN     0
#define RECEIVER 1
#define SENDER   2

/* A message's value is that of the last put before it. */
byte kind[RECORDS + 1], value[RECORDS + 1];
byte head, gate, voided;

byte memory;
bool finished;

inline make_put(new)
{
    d_step { assert(new == memory + 1); memory = new }
}

active proctype target()
{
    byte at, seen;

    do
    :: kind[at] == MESSAGE ->
       assert(memory >= value[at]);
       at++;
       head = at
    :: kind[at] == PUT ->
       seen = value[at];
#ifndef BREAK_THE_GATE
       d_step { gate == OPEN -> gate = RECEIVER }
#endif
       if
#ifndef BREAK_READING_AGAIN
       :: d_step { kind[at] == PUT -> seen = value[at] }
#else
       :: true ->
#endif
          if
#ifndef BREAK_VOIDING
          :: at < voided
#endif
          :: else -> make_put(seen)
          fi;
          at++
       :: else
       fi;
#ifdef BREAK_CREDIT_BEFORE_LEAVING
       gate = OPEN;
       head = at
#else
       head = at;
       gate = OPEN
#endif
    :: break
    od
}

inline send(what)
{
    value[tail] = last;
    kind[tail]  = what;
    tail++;
    sent++
}

inline take_back()
{
    d_step { gate == OPEN -> gate = SENDER }
    from = head;
    at   = (from > voided -> from : voided);
    do
    :: at < tail ->
       if
       :: kind[at] == PUT -> make_put(value[at])
       :: else
       fi;
       at++
    :: else -> break
    od;

#ifndef BREAK_KEEPING_MESSAGES
    tail = (from > run_start -> from : run_start);
#else
    tail = from;
#endif
    kind[tail] = NONE;
    run_start  = tail;
    voided     = tail;
    gate       = OPEN
}

active proctype initiator()
{
    byte tail, run_start, last, sent, from, at, last_message;

    do
    :: sent < RECORDS -> last++; kind[tail + 1] = NONE; send(PUT)
    :: sent < RECORDS ->
       kind[tail + 1] = NONE;
       send(MESSAGE);
       run_start    = tail;
       last_message = tail
    :: sent > 0 -> take_back(); assert(tail >= last_message)
    :: take_back(); break
    od;

    assert(memory == last);
    finished = true
}

init {
    /* Nothing can move any more. */
    timeout;
    assert(finished)
}
