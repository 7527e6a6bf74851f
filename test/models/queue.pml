/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The receive queue of src/queue: borrowing and leasing FIFOs, moving between
 * them, and taking them back. Any sender but the last may die at any step.
 *
 * Every published message arrives once, whole and in its sender's order, and
 * every sender that lives sends all that it has. A cell stands for the first
 * word of a cache line, and a record takes one or two.
 *
 * Each BREAK_ macro removes one precaution.
 */

/* Both more senders and more messages would be too many states. */
#ifdef CROWD
#define SENDERS       3
#define QUOTA(sender) 1
#else
#define SENDERS       2
#define QUOTA(sender) ((sender) == 1 -> 3 : 1)
#endif

#define FIFOS   2 /* only FIFO 0 can be leased */
#define RING    4
#define LARGEST 2

#define NOBODY   0
#define RECEIVER (SENDERS + 1)

#define AT(fifo, at)   ((fifo) * RING + (at) % RING)
#define TAG(at)        ((at) + 1)
#define HAS_RECORD(l)  (word[AT(l, head[l])] == TAG(head[l]))
#define HAS_ROOM(l, t) ((t) + LARGEST < head[l] + RING)
#define IS_FREE(l)     (owner[l] == NOBODY && HAS_ROOM(l, tail[l]))
#define IS_DEAD(id)    (id != NOBODY && id != RECEIVER && dead[id])

/* The segment */
byte owner[FIFOS], tail[FIFOS], head[FIFOS];
byte word[FIFOS * RING], size[FIFOS * RING], payload[FIFOS * RING];

/* For checking, by sender */
bool dead[SENDERS + 1];
byte published[SENDERS + 1], received[SENDERS + 1];

#ifdef BREAK_ORDER
#define MAY_MOVE true
#else
#define MAY_MOVE (head[fifo] >= sent)
#endif

inline publish()
{
    d_step {
        word[AT(fifo, at)] = TAG(at);
        size[AT(fifo, at)] = length;
        published[me]++
    }
}

proctype sender(byte me) provided(!dead[me])
{
    byte fifo, at, sent, length;
    bool is_leased;

    do
    :: published[me] == QUOTA(me) -> break
    :: published[me] < QUOTA(me) ->
        if
        :: is_leased && HAS_ROOM(fifo, at)
        :: d_step { !is_leased && IS_FREE(fifo) -> owner[fifo] = me; at = tail[fifo] }
        :: d_step {
               !is_leased && MAY_MOVE && IS_FREE(1 - fifo) ->
               fifo = 1 - fifo; owner[fifo] = me; at = tail[fifo]; sent = 0
           }
        fi;

        /* A payload may look like a header, of this lap or of the next. */
        if
        :: length = 1
        :: atomic { me == 1 -> length = 2; word[AT(fifo, at + 1)] = TAG(at + 1) }
        :: atomic { me == 1 -> length = 2; word[AT(fifo, at + 1)] = TAG(at + 1 + RING) }
        fi;

#ifndef BREAK_VETTING
        d_step {
            if
            :: word[AT(fifo, at + length)] == TAG(at + length) -> word[AT(fifo, at + length)] = 0
            :: else
            fi
        }
#endif
#ifdef BREAK_HEADER_LAST
        publish();
        payload[AT(fifo, at)] = me * 8 + published[me] - 1;
#else
        payload[AT(fifo, at)] = me * 8 + published[me];
        publish();
#endif

        /* A leaseholder need never give its FIFO back. */
        if
        :: d_step { fifo == 0 && (is_leased || head[fifo] >= at) -> is_leased = true; at = at + length; sent = at }
        :: d_step { is_leased = false; sent = at + length; tail[fifo] = sent; at = 0 };
           owner[fifo] = NOBODY
        fi
    od
}

proctype receiver()
{
    byte fifo, was, from;

end:
    do
    :: atomic {
           if
           :: HAS_RECORD(0) -> fifo = 0
           :: HAS_RECORD(1) -> fifo = 1
           fi
       }
       d_step {
           from = payload[AT(fifo, head[fifo])] / 8;
           assert(from != 0 && payload[AT(fifo, head[fifo])] % 8 == received[from]);
           received[from]++;
           payload[AT(fifo, head[fifo])] = 0;
           from = 0
       }
       d_step { head[fifo] = head[fifo] + size[AT(fifo, head[fifo])]; fifo = 0 }
#ifndef BREAK_RECLAIMING
    :: atomic {
           if
           :: IS_DEAD(owner[0]) -> fifo = 0
           :: IS_DEAD(owner[1]) -> fifo = 1
           fi;
           was = owner[fifo];
           owner[fifo] = RECEIVER
       }
       if
#ifndef BREAK_LAST_RECORD
       :: HAS_RECORD(fifo) -> owner[fifo] = was
#endif
       :: else -> tail[fifo] = head[fifo]; owner[fifo] = NOBODY
       fi;
       d_step { was = 0; fifo = 0 }
#endif
    od
}

proctype killer(byte victim)
{
    if
    :: dead[victim] = true
    :: skip
    fi
}

init {
    byte i;

    atomic {
        run receiver();
        for (i : 1 .. SENDERS) {
            run sender(i);
            if
            :: i < SENDERS -> run killer(i)
            :: else
            fi
        }
    }

    /* Nothing can move any more. */
    timeout;
    d_step {
        for (i : 1 .. SENDERS) {
            assert(received[i] == published[i] && (dead[i] || published[i] == QUOTA(i)))
        }
        skip
    }
}
