/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A receiver falls asleep while two senders send, each on a FIFO of its own.
 * The first may lease its FIFO, and may die at any step.
 *
 * The receiver never stays asleep on a message whose send has returned. A plain
 * store waits in a buffer until a fence, or until memory takes it. The doze is
 * assumed to outlast that wait.
 *
 * Each BREAK_ macro removes one precaution.
 */

#define QUOTA(sender) (2 - (sender))
#define HAS_RECORD(l) (records[l] > received[l])

/* The segment. A sleep's number is reused here, but only when nobody holds it. */
byte records[2], sleeper;
bool bell[2], is_owned[2];

/* Stores that other cores cannot see yet */
byte buffered_records[2], buffered_sleeper;

bool wakeup, dead[2];
byte returned[2], received[2], seen_sleep[2];

#define FLUSH_RECORDS(l) records[l] = records[l] + buffered_records[l]; buffered_records[l] = 0
#define FLUSH_SLEEPER \
    sleeper = (buffered_sleeper != 0 -> buffered_sleeper : sleeper); buffered_sleeper = 0

active proctype memory()
{
end:
    do
    :: d_step { buffered_records[0] > 0 -> FLUSH_RECORDS(0) }
    :: d_step { buffered_records[1] > 0 -> FLUSH_RECORDS(1) }
    :: d_step { buffered_sleeper != 0 -> FLUSH_SLEEPER }
    od
}

inline end_sleep()
{
    d_step { sleeper = (sleeper == seen_sleep[me] -> 0 : sleeper); seen_sleep[me] = 0 }
}

proctype sender(byte me) provided(!dead[me])
{
    bool is_leased;

    do
    :: returned[me] == QUOTA(me) -> break
    :: else ->
        is_owned[me] = true;
        buffered_records[me]++;
        if
        :: is_leased && bell[me]
        :: else ->
#ifndef BREAK_SENDERS_FENCE
            d_step { FLUSH_RECORDS(me) }
#endif
            bell[me] = true;
            seen_sleep[me] = sleeper;
            if
            :: seen_sleep[me] != 0 ->
#ifdef BREAK_WAKE_FIRST
                end_sleep();
                wakeup = true;
#else
                wakeup = true;
                end_sleep();
#endif
                is_leased = false
            :: seen_sleep[me] == 0 && me == 0 -> is_leased = true
            :: seen_sleep[me] == 0 && !is_leased
            fi;

            /* Giving a FIFO up is a release. */
            if
            :: d_step { !is_leased -> FLUSH_RECORDS(me); is_owned[me] = false }
            :: else
            fi
        fi;
        returned[me]++
    od
}

active proctype receiver()
{
    bool was_rung, is_unsure, has_timer;

    do
    :: d_step { received[0] = records[0]; received[1] = records[1] }
       wakeup = false;
       d_step {
           do
           :: buffered_sleeper++;
              if
              :: buffered_sleeper != seen_sleep[0] && buffered_sleeper != seen_sleep[1] &&
                 buffered_sleeper != sleeper -> break
              :: else
              fi
           od;
           skip
       }
#ifndef BREAK_RECEIVERS_FENCE
       d_step { FLUSH_SLEEPER }
#endif
       d_step { was_rung = was_rung || bell[0]; bell[0] = false; bell[1] = false }
#ifndef BREAK_DOZING
       is_unsure = was_rung && is_owned[0];
#endif
       if
       :: HAS_RECORD(0) || HAS_RECORD(1) -> d_step { buffered_sleeper = 0; sleeper = 0; is_unsure = false }
       :: else ->
           d_step { has_timer = has_timer || is_unsure; was_rung = false; is_unsure = false }
end:       if
           :: wakeup
           :: d_step { has_timer && buffered_records[0] == 0 -> has_timer = false }
           fi
       fi
    od
}

init {
    atomic { run sender(0); run sender(1) }
    if
    :: dead[0] = true
    :: skip
    fi;

    /* Nothing can move any more. */
    timeout;
    assert(returned[1] == QUOTA(1) && received[0] >= returned[0] && received[1] == QUOTA(1))
}
