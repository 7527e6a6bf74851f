/* SPDX-License-Identifier: BSD-3-Clause */

/* The remote keys of the memory device. A key reaches its own region alone. */

#ifndef UCT_XRCINLINE_SHM_MD_KEY_H_
#define UCT_XRCINLINE_SHM_MD_KEY_H_

#include "mapping.h"
#include "md.h"

#include <stdatomic.h>

enum {
    UCT_XRCINLINE_SHM_KEY_REVOCABLE     = UCS_BIT(0),
    UCT_XRCINLINE_SHM_KEY_TARGET_WRITES = UCS_BIT(1) /* and nobody else */
};

/* How an access gets to the memory */
typedef enum {
    UCT_XRCINLINE_SHM_PATH_MAPPED, /* by loads and stores */
    UCT_XRCINLINE_SHM_PATH_KERNEL, /* by a copy across processes */
    UCT_XRCINLINE_SHM_PATH_TARGET, /* by a command to its owner */
    UCT_XRCINLINE_SHM_PATH_UNKNOWN /* until the owner answers a request for a
                                      mapping */
} uct_xrcinline_shm_path_t;

typedef struct {
    uct_xrcinline_addr_hdr_t hdr;
    uint64_t                 process_id;
    uint64_t                 address;
    uint64_t                 length;
    uint64_t                 token;
    uint32_t                 index;
    uint8_t                  flags;
    xi_socket_addr_t         domain; /* these two for the segments below */
    int32_t                  pid;
    uct_xrcinline_shm_export_name_t segment; /* that it lies in */
    uint64_t                        segment_offset;
    uct_xrcinline_shm_export_name_t token_table;
} UCS_S_PACKED uct_xrcinline_shm_packed_key_t;

UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_shm_packed_key_t,
                               UCT_XRCINLINE_ADDR_KEY_SIZE);

/* What a uct_rkey_t points to */
typedef struct {
    uint64_t address;
    atomic_uint_least64_t
            direct_length; /* 0 unless it is mapped, and has no flag */
    atomic_uintptr_t
                shift; /* from the owner's addresses to ours, once mapped */
    uint64_t    length;
    uint64_t    process_id;
    uint64_t    token;
    uint32_t    index;
    unsigned    flags;
    int         is_own; /* this process's */
    atomic_uint refcount;
    atomic_int  is_used; /* by a get that may be a rendezvous */
    uint64_t    segment_offset;
    uct_xrcinline_shm_mapping_t *segment;     /* or NULL */
    uct_xrcinline_shm_mapping_t *token_table; /* or NULL */
    uct_xrcinline_key_t          handle;
} uct_xrcinline_shm_key_t;

UCT_XRCINLINE_BACKEND_OP(mkey_pack)    uct_xrcinline_shm_mkey_pack;
UCT_XRCINLINE_BACKEND_OP(rkey_compare) uct_xrcinline_shm_rkey_compare;
UCT_XRCINLINE_BACKEND_OP(rkey_unpack)  uct_xrcinline_shm_rkey_unpack;

/* Keep it beyond the user's release. */
static inline uct_xrcinline_shm_key_t *
uct_xrcinline_shm_key_hold(uct_xrcinline_shm_key_t *key)
{
    ++key->refcount;
    return key;
}

void uct_xrcinline_shm_key_release(uct_xrcinline_shm_key_t *key);

/* Whether this is the first such call. It is a hint, so threads may race. */
static inline int
uct_xrcinline_shm_key_take_first_use(uct_xrcinline_shm_key_t *key)
{
    int is_used = atomic_load_explicit(&key->is_used, memory_order_relaxed);

    atomic_store_explicit(&key->is_used, 1, memory_order_relaxed);
    return !is_used;
}

/* Whether its owner may take the memory away with no fault of ours */
static inline int
uct_xrcinline_shm_key_may_expire(const uct_xrcinline_shm_key_t *key)
{
    return (key->flags & UCT_XRCINLINE_SHM_KEY_REVOCABLE) ||
           (key->segment != NULL);
}

/* Maps what the access needs, if that can be done now. */
uct_xrcinline_shm_path_t
uct_xrcinline_shm_key_find_path(uct_xrcinline_shm_key_t *key, int is_write);

/* Needs a path for reading other than through the target. */
int uct_xrcinline_shm_key_is_revoked(const uct_xrcinline_shm_key_t *key);

static UCS_F_ALWAYS_INLINE uct_xrcinline_shm_key_t *
uct_xrcinline_shm_key(uct_rkey_t rkey)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): UCT keeps an integer */
    return (uct_xrcinline_shm_key_t *)rkey;
}

/* Neither 0 nor UCT_INVALID_RKEY */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_key_is_given(const uct_xrcinline_shm_key_t *key)
{
    return (uintptr_t)key + 1 > 1;
}

/* Whether this process can address these bytes itself. There is at least one.
 * The acquire pairs with uct_xrcinline_shm_key_map(), for keys that
 * threads share. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_key_is_direct(uct_xrcinline_shm_key_t *key, uint64_t address,
                                size_t length)
{
    uint64_t end;

    return !__builtin_add_overflow(address - key->address, length, &end) &&
           (end <=
            atomic_load_explicit(&key->direct_length, memory_order_acquire));
}

/* The same, as a count of the bytes from this address on */
static UCS_F_ALWAYS_INLINE uint64_t uct_xrcinline_shm_key_direct_room(
        uct_xrcinline_shm_key_t *key, uint64_t address)
{
    uint64_t room;

    return __builtin_sub_overflow(atomic_load_explicit(&key->direct_length,
                                                       memory_order_acquire),
                                  address - key->address, &room) ?
                   0 :
                   room;
}

/* What a copy through its mapping adds to the report's count */
static UCS_F_ALWAYS_INLINE size_t uct_xrcinline_shm_key_mapped_bytes(
        const uct_xrcinline_shm_key_t *key, size_t length)
{
    return key->is_own ? 0 : length;
}

static UCS_F_ALWAYS_INLINE char *
uct_xrcinline_shm_key_pointer(const uct_xrcinline_shm_key_t *key,
                              uint64_t                       address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys have integers */
    return (char *)(address +
                    atomic_load_explicit(&key->shift, memory_order_relaxed));
}

#endif
