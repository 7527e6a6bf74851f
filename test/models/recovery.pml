/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * One sender connects to a node, joins its other processes over the shared QP,
 * replays after that breaks, and leaves or rests. Any process may die at any step, which
 * also stands for closing, and the network may lose one request or its
 * acknowledgement for good.
 * With SUCCESSOR, process 2 starts once 0 has gone, with its SRQ; and to keep the
 * search small, nothing else fails.
 *
 * A live process gets each of its messages once and in order, and no other. A put
 * runs once at most. A peer fails only if its process has gone, or if the network
 * left its put in doubt. No QP stays held that its sender does not use.
 *
 * Each BREAK_ macro removes one precaution.
 */

#define PEERS 3
#define QPS   4 /* numbered from 1 */
#define NOBODY PEERS

#ifdef SUCCESSOR
#define HAS_SUCCESSOR true
#else
#define HAS_SUCCESSOR false
#endif

#define SRQ(p) ((p) % 2)

/* Peer 0 sends a message; peer 1 a message, a put and a message; peer 2 nothing. */
#define OPS(p)       ((p) == 0 -> 1 : ((p) == 1 -> 3 : 0))
#define IS_PUT(p, i) ((p) == 1 && (i) == 1)
#define MESSAGES_BEFORE(p, i) ((i) - ((p) == 1 && (i) > 1))

#ifdef BREAK_NEW_LINK_ID
#define LINK_ID(p) SRQ(p)
#else
#define LINK_ID(p) (p)
#endif

mtype = { IDLE, JOINING, POLLING, READING, CONNECTED, RESTING, LEAVING, CLOSED, FAILED,
          MESSAGE, PUT, JOIN, READ };

/* The sender */
mtype state[PEERS] = IDLE;
byte  posted[PEERS], acked[PEERS];
byte  qp;
bool  sender_lives = true, network_failed;
chan  sq = [9] of { mtype, byte, byte };

/* The node. Its receive QPs have the numbers of the sender's. */
bool lives[PEERS] = true;
bool has_started;
byte creator[QPS], holders[QPS];
bool in_error[QPS], disconnected[QPS];
chan cq[2] = [4] of { byte, byte, byte, byte };

typedef link_t { bool exists; byte number }
link_t links[QPS * PEERS];
#define LINK(q, p) links[((q) * PEERS) + (p)]

/* Each process's slot, its stream, and what its handler and its memory have seen */
byte asked_on[PEERS], asked_first[PEERS], answered_on[PEERS];
bool is_repeated, knows_stream[PEERS];
byte next[PEERS], delivered[PEERS], puts;

#define EXISTS(p)   ((p) != 2 || has_started)
#define IS_UP(p)    (EXISTS(p) && lives[p])
#define OWNER(srq)  ((srq) == 0 && has_started -> 2 : (srq))
#define IS_ON_QP(p) (state[p] != IDLE && state[p] != CLOSED && state[p] != FAILED)
#define IS_SILENT   (holders[qp] == 0 || in_error[qp])

/* Scratch, which is 0 between steps */
mtype kind;
byte  who, what, where, id, i;

inline open_link(q, p, first)
{
    if
    :: !knows_stream[p] -> knows_stream[p] = true; next[p] = first
    :: else
    fi;
#ifndef BREAK_ONE_LINK_FOR_A_REPEATED_JOIN
    if
    :: LINK(q, p).exists
    :: else ->
#endif
        LINK(q, p).exists = true;
        LINK(q, p).number = first
#ifndef BREAK_ONE_LINK_FOR_A_REPEATED_JOIN
    fi
#endif
}

#define IS_FREE(q) \
    (holders[q] == 0 && asked_on[0] != (q) && asked_on[1] != (q) && asked_on[2] != (q) && \
     !LINK(q, 0).exists && !LINK(q, 1).exists && !LINK(q, 2).exists)

/* States that differ only in what is dead are then the same. */
inline tidy()
{
    for (i : 1 .. QPS - 1) {
        if
        :: i != qp && holders[i] == 0 ->
            creator[i] = 0; in_error[i] = false; disconnected[i] = false
        :: else
        fi
    }
    for (i : 0 .. PEERS - 1) {
        answered_on[i] = (answered_on[i] == qp -> qp : 0);
        if
        :: !sender_lives || state[i] == FAILED ->
            state[i] = FAILED; posted[i] = 0; acked[i] = 0
        :: else
        fi
    }
    i = 0
}

inline destroy_qp()
{
    disconnected[qp] = true;
    qp = 0;
    tidy()
}

/* The head of the queue has failed. "culprit" is NOBODY after a timeout. */
inline recover(is_refused, culprit)
{
    do
    :: sq ? kind, who, what ->
#ifndef BREAK_FAILING_A_PUT_IN_DOUBT
        if
        :: kind == PUT && !is_refused -> state[who] = FAILED
        :: else
        fi
#endif
    :: empty(sq) -> break
    od;

    for (i : 0 .. PEERS - 1) {
        if
#ifdef BREAK_SPARING_THE_NEIGHBOURS
        :: IS_ON_QP(i) -> state[i] = FAILED
#else
        :: IS_ON_QP(i) && i == culprit -> state[i] = FAILED
        :: IS_ON_QP(i) && i != culprit -> state[i] = IDLE
#endif
        :: else
        fi;
#ifndef BREAK_REPLAY
        posted[i] = acked[i]
#endif
    }
    destroy_qp()
}

inline execute()
{
    if
    :: kind == MESSAGE -> cq[SRQ(who)] ! qp, LINK_ID(who), who, MESSAGES_BEFORE(who, what)
    :: kind == PUT -> puts++; assert(puts == 1)
    :: kind == JOIN -> asked_on[who] = qp; asked_first[who] = what
    :: kind == READ
    fi
}

inline acknowledge()
{
    sq ? _, _, _;
    if
    :: kind == MESSAGE || kind == PUT -> acked[who]++
    :: kind == READ -> state[who] = (answered_on[who] == qp -> CONNECTED : POLLING)
    :: else
    fi
}

/* The next owner of an SRQ has other keys, but takes any message. */
#define IS_REFUSED (!IS_UP((kind == MESSAGE -> OWNER(SRQ(who)) : who)))

active proctype adapter()
{
    do
    :: atomic {
        nempty(sq) && sender_lives ->
        sq ? <kind, who, what>;
        if
        :: IS_SILENT -> recover(false, NOBODY)
        :: !IS_SILENT && IS_REFUSED ->
            in_error[qp] = true;
            where = who;
            recover(true, where)
        :: !IS_SILENT && !IS_REFUSED -> execute(); acknowledge()
        :: !IS_SILENT && !network_failed && !HAS_SUCCESSOR ->
            network_failed = true;
            if
            :: !IS_REFUSED -> execute()
            :: true
            fi;
            recover(false, NOBODY)
        fi;
        kind = 0; who = 0; what = 0; where = 0; i = 0
    }
    od
}

#ifdef BREAK_FINISHING_BEFORE_DISCONNECTING
#define IS_DONE(p) (!IS_ON_QP(p) || state[p] == LEAVING)
#else
#define IS_DONE(p) (!IS_ON_QP(p))
#endif

/* The first link comes with the connection. A closed process rejects that. */
proctype peer(byte p)
{
    do
    :: atomic {
        sender_lives && EXISTS(p) && state[p] == IDLE &&
        (qp != 0 || IS_FREE(1) || IS_FREE(2) || IS_FREE(3)) ->
        if
        :: acked[p] == OPS(p) && knows_stream[p] -> state[p] = CLOSED
        :: else ->
            if
            :: qp != 0 -> state[p] = JOINING
            :: qp == 0 && !lives[p] -> state[p] = FAILED
            :: qp == 0 && lives[p] ->
                qp = (IS_FREE(1) -> 1 : (IS_FREE(2) -> 2 : 3));
                creator[qp] = p;
                holders[qp] = 1 << p;
                open_link(qp, p, MESSAGES_BEFORE(p, posted[p]));
                state[p] = CONNECTED
            fi
        fi
    }
    :: atomic {
        sender_lives && state[p] == JOINING ->
        sq ! JOIN, p, MESSAGES_BEFORE(p, posted[p]);
#ifdef BREAK_WAITING_FOR_THE_ANSWER
        state[p] = CONNECTED
#else
        state[p] = POLLING
#endif
    }
    /* Reads that would find nothing new are left out. */
    :: atomic {
        sender_lives && state[p] == POLLING &&
        (answered_on[p] == qp || !lives[p] || IS_SILENT) ->
        sq ! READ, p, 0;
        state[p] = READING
    }
    :: atomic {
        sender_lives && state[p] == CONNECTED ->
        if
        :: posted[p] < OPS(p) ->
            sq ! (IS_PUT(p, posted[p]) -> PUT : MESSAGE), p, posted[p];
            posted[p]++
        :: posted[p] == OPS(p) -> state[p] = LEAVING
        :: posted[p] == OPS(p) && p == 1 -> state[p] = RESTING
        fi
    }
    :: atomic { sender_lives && state[p] == LEAVING && acked[p] == OPS(p) -> state[p] = CLOSED }
    od
}

#ifdef BREAK_WAITING_FOR_A_PUT
#define MAY_STOP true
#else
#define MAY_STOP (acked[1] >= 2 || posted[1] < 2 || creator[qp] == 1)
#endif

/* It stops a QP whose creator has gone. */
active proctype route()
{
    do
    :: atomic {
        sender_lives && qp != 0 && !lives[creator[qp]] && MAY_STOP ->
        recover(false, NOBODY);
        kind = 0; who = 0; what = 0; i = 0
    }
    :: atomic {
        sender_lives && qp != 0 && IS_DONE(0) && IS_DONE(1) && IS_DONE(2) ->
        do
        :: sq ? _, _, _
        :: empty(sq) -> break
        od;
        for (i : 0 .. PEERS - 1) {
            state[i] = (state[i] == LEAVING -> CLOSED : state[i])
        }
        i = 0;
        destroy_qp()
    }
    od
}

inline receive(p)
{
    cq[SRQ(p)] ? where, id, who, what;
    if
    :: id == LINK_ID(p) && LINK(where, p).exists ->
#ifndef BREAK_NUMBERING
        if
        :: LINK(where, p).number != next[p]
        :: else ->
#endif
            assert(who == p && what == delivered[p]);
            delivered[p]++;
            next[p]++
#ifndef BREAK_NUMBERING
        fi
#endif
        ;
        LINK(where, p).number++
    :: else
    fi;
    where = 0; id = 0; who = 0; what = 0
}

inline answer(p)
{
    where = asked_on[p];
    if
    :: holders[where] != 0 ->
#ifndef BREAK_HOLDING_THE_QP
        holders[where] = holders[where] | (1 << p);
#endif
        open_link(where, p, asked_first[p]);
        answered_on[p] = where
    :: else
    fi;

    /* The sender may have written it a second time before it saw the answer. */
    if
    :: !is_repeated && p == 1 -> is_repeated = true
    :: true -> asked_on[p] = 0; asked_first[p] = 0
    fi;
    where = 0
}

#ifdef BREAK_EMPTYING_THE_CQ_FIRST
#define MAY_FREE(p) true
#else
#define MAY_FREE(p) (len(cq[SRQ(p)]) == 0)
#endif

/* The creator hears of a disconnection, and the others have to ask the sender. */
#ifdef BREAK_KEEPALIVE
#define IS_UNUSED(q, p) (creator[q] == p && disconnected[q])
#else
#define IS_UNUSED(q, p) ((q) != qp)
#endif

#define MAY_RELEASE(q, p) \
    (IS_UNUSED(q, p) && (LINK(q, p).exists -> asked_on[p] != (q) : (holders[q] & (1 << p)) != 0))

inline release(q, p)
{
    if
    :: LINK(q, p).exists ->
        LINK(q, p).exists = false;
        LINK(q, p).number = 0;
#ifdef BREAK_REMEMBERING_THE_STREAM
        knows_stream[p] = false
#endif
    :: else -> holders[q] = holders[q] & ~(1 << p); tidy()
    fi
}

#define RELEASE(q) :: atomic { IS_UP(p) && MAY_FREE(p) && MAY_RELEASE(q, p) -> release(q, p) }

#define END_QP(q) :: atomic { IS_UP(p) && creator[q] == p && disconnected[q] && !in_error[q] -> in_error[q] = true }

proctype receiver(byte p)
{
    do
    :: atomic { IS_UP(p) && nempty(cq[SRQ(p)]) -> receive(p) }
    :: atomic { IS_UP(p) && asked_on[p] != 0 -> answer(p) }
    RELEASE(1) RELEASE(2) RELEASE(3)
    END_QP(1) END_QP(2) END_QP(3)
    od
}

inline die(p)
{
    lives[p] = false;
    knows_stream[p] = true;
    asked_on[p] = 0; asked_first[p] = 0; next[p] = 0; delivered[p] = 0;
    for (i : 1 .. QPS - 1) {
        holders[i] = holders[i] & ~(1 << p);
        LINK(i, p).exists = false;
        LINK(i, p).number = 0
    }
    tidy();
    do
    :: cq[SRQ(p)] ? _, _, _, _
    :: empty(cq[SRQ(p)]) -> break
    od
}

#define IS_SERVED(p) \
    (!IS_UP(p) || ((state[p] == CLOSED || state[p] == RESTING) && delivered[p] == MESSAGES_BEFORE(p, OPS(p))) || \
     (state[p] == FAILED && p == 1 && network_failed))

init
{
    atomic {
        run peer(0); run peer(1); run peer(2);
        run receiver(0); run receiver(1); run receiver(2)
    }

    do
    :: atomic { lives[0] -> die(0) }
    :: atomic { lives[1] && !HAS_SUCCESSOR -> die(1) }
    :: atomic { !lives[0] && !has_started && HAS_SUCCESSOR -> has_started = true }
    :: atomic {
        sender_lives && !HAS_SUCCESSOR ->
        sender_lives = false;
        do
        :: sq ? _, _, _
        :: empty(sq) -> break
        od;

        if
        :: qp != 0 -> destroy_qp()
        :: else -> tidy()
        fi
    }
    :: break
    od;

    timeout;
    d_step {
        assert(!sender_lives || (IS_SERVED(0) && IS_SERVED(1) && IS_SERVED(2)));
        assert(!sender_lives || !lives[1] || state[1] == FAILED || puts == 1);
        for (i : 1 .. QPS - 1) {
            assert(holders[i] == 0 || i == qp)
        }
    }
}
