/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The list of pieces that an initiator has in flight to one target.
 *
 * Every put, get and atomic that cannot be made with a load or a store is a
 * piece. Pieces start and complete in order. Each has a protocol, which moves
 * its bytes.
 */

#ifndef UCT_XRCINLINE_SHM_PROTO_LIST_H_
#define UCT_XRCINLINE_SHM_PROTO_LIST_H_

#include <os/copy.h>
#include <queue/optional.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/time/time.h>
#include <uct/ib/xrcinline/base/ep.h>
#include <uct/ib/xrcinline/memory/md/key.h>

#define UCT_XRCINLINE_SHM_LIST_SIZE 128

/* Bounds what either side copies for one peer in one call */
#define UCT_XRCINLINE_SHM_MAX_ROUND (4 * UCS_MBYTE)

/* Of a short or bcopy access. UCP moves anything longer with zero-copy. */
#define UCT_XRCINLINE_SHM_MAX_COPY 32768

/* A shorter rendezvous is a get like any other. */
#define UCT_XRCINLINE_SHM_MIN_MESSAGE (4 * UCS_KBYTE)

/* One core is done with less before a second could start. */
#define UCT_XRCINLINE_SHM_MIN_LARGE        (32 * UCS_KBYTE)
#define UCT_XRCINLINE_SHM_MIN_LARGE_MAPPED (128 * UCS_KBYTE)

/* A shorter copy gains nothing from non-temporal stores. */
#define UCT_XRCINLINE_SHM_MIN_STREAMED 2048

/* A target that stays inside the gate for this long may be stopped. */
#define UCT_XRCINLINE_SHM_OVERDUE_MSEC 10

typedef enum {
    UCT_XRCINLINE_SHM_GET,
    UCT_XRCINLINE_SHM_PUT,
    UCT_XRCINLINE_SHM_ATOMIC,
    UCT_XRCINLINE_SHM_FLUSH /* only a completion */
} uct_xrcinline_shm_kind_t;

typedef enum {
    UCT_XRCINLINE_SHM_UNCHOSEN,
    UCT_XRCINLINE_SHM_ALONE,  /* we copy, by a mapping or the kernel */
    UCT_XRCINLINE_SHM_SHARED, /* each side copies some chunks in that way */
    UCT_XRCINLINE_SHM_SERVED  /* both copy every byte, through the queues */
} uct_xrcinline_shm_proto_t;

typedef enum {
    UCT_XRCINLINE_SHM_WAITING, /* the target has no command for it */
    UCT_XRCINLINE_SHM_POSTING, /* it has some, and we have more to do */
    UCT_XRCINLINE_SHM_POSTED,
    UCT_XRCINLINE_SHM_DONE
} uct_xrcinline_shm_state_t;

/* What the user has asked for. A piece begins with the same. */
typedef struct {
    uct_xrcinline_shm_kind_t kind;
    int                      is_short;
    int                      is_message;
    uct_xrcinline_shm_key_t *key;
    uint64_t                 address;
    size_t                   size;
    uct_completion_t        *comp;
    uct_unpack_callback_t    unpack;
    const void              *arg;
    uct_xrcinline_shm_path_t path;
} uct_xrcinline_shm_access_t;

typedef struct {
    /* What is left to move */
    char    *local;
    uint64_t address;
    size_t   length;

    size_t                   size; /* its length at first */
    uct_xrcinline_shm_key_t *key;  /* NULL once a short one has returned */
    uct_xrcinline_ep_t      *ep;   /* NULL once it is canceled */
    uct_completion_t        *comp; /* or NULL */
    void                    *copy; /* a buffer of our own, or NULL */
    uct_unpack_callback_t unpack;  /* takes that buffer to the user; or NULL */
    const void           *arg;     /* for that, or an xi_command_atomic_t */

    uint64_t      position; /* that an answer for it will name */
    xi_txq_mark_t mark;     /* of its last command */
    union {
        uint64_t access_errors; /* the target's count, before its first */
        uint64_t round_end;     /* of a shared one, as an address */
    };

    /* The policy's */
    ucs_time_t started, finished; /* if it is large */
    ucs_time_t copy_time;         /* of both sides */
    void      *timing;
    uint8_t    is_exchange, is_usually_served, is_trial, is_rival, is_announced;

    ucs_status_t status;
    uint8_t      kind, proto, state, path;
    uint8_t      is_short;    /* its arguments last only for its call */
    uint8_t      is_message;  /* a rendezvous, of a buffer just written */
    uint8_t      is_optional; /* we could still do it alone */
    uint8_t      is_awaited;  /* its call waits a moment for it */
    uint8_t      is_syncing;
    uint8_t      holds_key;
    uint8_t      is_part; /* of an operation that the next piece goes on with */
    uint8_t      has_faulted; /* the kernel refused one of its two buffers */
} uct_xrcinline_shm_piece_t;

/* What the lists of one interface have in common */
typedef struct {
    xi_command_t                 command; /* the start of each of ours */
    ucs_log_level_t              failure_level;
    int                          saw_denial;
    uct_xrcinline_shm_exports_t *exports;
    uct_xrcinline_counters_t    *counters;
} uct_xrcinline_shm_initiator_t;

/* Zeroed memory is an empty list, for a target that can only be mapped. */
typedef struct {
    uct_xrcinline_shm_piece_t *pieces; /* a ring, or NULL while it is idle */
    unsigned head, next, tail; /* all before "next" are posted or done */
    unsigned base; /* the ring's start; an empty list goes back to its warm
                      lines */
    unsigned   num_posted; /* pieces that wait for the target */
    unsigned   num_needed; /* those of them that are not optional */
    unsigned   num_misses; /* offers that the target has not taken */
    unsigned   num_steps;  /* changes whenever a piece gets anywhere */
    int        is_fenced;  /* nothing may join it until it is empty */
    ucs_time_t heard_at;   /* of the target, since we began to wait */
    uint64_t   heard_head;

    uct_xrcinline_shm_initiator_t *initiator;
    xi_txq_t                      *txq;
    xi_txq_mark_t                  last_write, last_share;
    xi_process_t                   process;
    int                            may_copy; /* we, across processes */
    int may_share;      /* it, in a way that we can cancel */
    int streams;        /* long copies to its queue bypass the caches */
    int key_may_expire; /* of the last write that has no position */
} uct_xrcinline_shm_list_t;

#define uct_xrcinline_shm_list_for_each(_piece, _index, _list) \
    for ((_index) = (_list)->head; \
         ((_index) != (_list)->tail) && \
         (((_piece) = uct_xrcinline_shm_list_at(_list, _index)), 1); \
         ++(_index))

/* A piece for one entry of the access's list. It needs room. */
uct_xrcinline_shm_piece_t *
uct_xrcinline_shm_list_append(uct_xrcinline_shm_list_t         *list,
                              const uct_xrcinline_shm_access_t *access,
                              const uct_iov_t *iov, uint64_t address);

/* The status is kept unless there is an earlier error. */
void uct_xrcinline_shm_list_finish(uct_xrcinline_shm_list_t  *list,
                                   uct_xrcinline_shm_piece_t *piece,
                                   ucs_status_t               status);

/* Give a piece that is to be unpacked a buffer, if it has none. Returns 0, and
 * sets its status, if memory has run out. */
int uct_xrcinline_shm_piece_has_buffer(uct_xrcinline_shm_piece_t *piece);

/* Whether a put or an atomic before this index has yet to reach this state */
int uct_xrcinline_shm_list_has_write(const uct_xrcinline_shm_list_t *list,
                                     unsigned                        end,
                                     uct_xrcinline_shm_state_t       state);

/* Whether a get has yet to read any of these bytes */
int uct_xrcinline_shm_list_will_read(const uct_xrcinline_shm_list_t *list,
                                     uint64_t address, uint64_t length);

/* Log why the target has denied an access, and return the user's status. */
ucs_status_t
uct_xrcinline_shm_list_access_error(const uct_xrcinline_shm_list_t *list,
                                    uint64_t answer, int key_may_expire);

/* Free its memory. No piece may have a completion. */
void uct_xrcinline_shm_list_cleanup(uct_xrcinline_shm_list_t *list);

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_list_is_empty(const uct_xrcinline_shm_list_t *list)
{
    return list->head == list->tail;
}

static inline int
uct_xrcinline_shm_list_is_overdue(const uct_xrcinline_shm_list_t *list)
{
    return ucs_get_time() - list->heard_at >
           ucs_time_from_msec(UCT_XRCINLINE_SHM_OVERDUE_MSEC);
}

static UCS_F_ALWAYS_INLINE uct_xrcinline_shm_piece_t *
uct_xrcinline_shm_list_at(const uct_xrcinline_shm_list_t *list, unsigned index)
{
    xi_assert(index - list->head < list->tail - list->head);
    return &list->pieces[(index - list->base) % UCT_XRCINLINE_SHM_LIST_SIZE];
}

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_piece_is_posted(const uct_xrcinline_shm_piece_t *piece)
{
    return (piece->state == UCT_XRCINLINE_SHM_POSTING) ||
           (piece->state == UCT_XRCINLINE_SHM_POSTED);
}

/* Whether it can go with the one before it, by that one's protocol */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_piece_is_small(const uct_xrcinline_shm_piece_t *piece)
{
    return !piece->is_message && (piece->size < UCT_XRCINLINE_SHM_MIN_LARGE);
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_list_set_state(uct_xrcinline_shm_list_t  *list,
                                 uct_xrcinline_shm_piece_t *piece,
                                 uct_xrcinline_shm_state_t  state)
{
    int change = -uct_xrcinline_shm_piece_is_posted(piece);

    xi_assert(piece->state != UCT_XRCINLINE_SHM_DONE);
    piece->state = state;
    change += uct_xrcinline_shm_piece_is_posted(piece);
    if ((change > 0) && (list->num_posted == 0)) {
        list->heard_at = ucs_get_time();
    }

    list->num_posted += change;
    list->num_needed += piece->is_optional ? 0 : change;
    ++list->num_steps;
    xi_assert(list->num_needed <= list->num_posted);
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_piece_advance(uct_xrcinline_shm_piece_t *piece, size_t length)
{
    xi_assert(length <= piece->length);
    piece->local = (piece->local != NULL) ? (piece->local + length) : NULL;
    piece->address += length;
    piece->length -= length;
}

/* Copy to a buffer in the target's queue. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_copy_out(int streams, char *dest, const char *src,
                           size_t size)
{
    if (streams && (size >= UCT_XRCINLINE_SHM_MIN_STREAMED)) {
        xi_copy_streaming(dest, src, size);
    } else {
        xi_copy(dest, src, size);
    }
}

/* Of the piece's first bytes */
static UCS_F_ALWAYS_INLINE xi_range_t uct_xrcinline_shm_piece_range(
        const uct_xrcinline_shm_piece_t *piece, size_t length)
{
    return (xi_range_t){ piece->address, length, piece->key->token,
                         piece->key->index, piece->has_faulted };
}

static inline void
uct_xrcinline_shm_piece_release(uct_xrcinline_shm_piece_t *piece)
{
    if (piece->holds_key) {
        uct_xrcinline_shm_key_release(piece->key);
    }
    if (piece->copy != NULL) {
        ucs_free(piece->copy);
    }
}

#endif
