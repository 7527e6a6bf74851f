/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The end of a duplex with two buffers. Either side may close it at any time,
 * while messages are queued or kept, and either may die. Once the host has freed
 * it, another guest writes to its buffers.
 *
 * A message is read from a mapping that is still there, with the bytes that were
 * sent, and none that a live receiver was sent is left behind.
 *
 * Each BREAK_ macro removes one precaution.
 */

#define HOST  0
#define GUEST 1
#define OTHER (1 - side)

#define OPEN   0
#define CLOSED 1
#define LEFT   2

#ifdef BREAK_WAITING_FOR_THE_GUEST
#define GUEST_IS_DONE CLOSED
#else
#define GUEST_IS_DONE LEFT
#endif

#ifdef BREAK_WAITING_FOR_THE_HOST
#define HOST_IS_DONE OPEN
#else
#define HOST_IS_DONE CLOSED
#endif

/* Buffers, by where they are */
byte held[2] = 1;
byte queued[2];
byte kept[2];

byte state[2];
bool is_dead[2];
bool has_ended[2];

#define is_reused has_ended[HOST]

inline deliver()
{
    atomic {
        assert(!has_ended[side] && !is_reused);
        queued[side]--;
        if
        :: held[side]++
        :: kept[side]++
        fi
    }
}

proctype process(bit side)
{
    bool is_over;

    do
    :: atomic { state[side] == OPEN && held[side] > 0 -> held[side]-- }
       assert(!is_reused);
       if
       :: queued[OTHER]++
       :: break
       fi
    :: queued[side] > 0 -> deliver()
    :: atomic {
           kept[side] > 0 ->
           assert(!has_ended[side] && !is_reused);
           kept[side]--;
           held[side]++
       }
    :: !has_ended[side] && kept[side] == 0 ->
       is_over = is_dead[OTHER] ||
                 state[OTHER] >= (side == HOST -> GUEST_IS_DONE : HOST_IS_DONE);
       state[side] = CLOSED;
#ifndef BREAK_DRAINING
       do
       :: is_over && queued[side] > 0 -> deliver()
       :: else -> break
       od;
#endif
#ifndef BREAK_PINNING
       is_over = is_over && kept[side] == 0;
#endif
       if
       :: atomic {
              is_over ->
              has_ended[side] = true;
              state[side] = (side == GUEST -> LEFT : CLOSED)
          }
       :: else
       fi
    :: break
    od;
    is_dead[side] = true
}

init
{
    atomic { run process(HOST); run process(GUEST) }
}
