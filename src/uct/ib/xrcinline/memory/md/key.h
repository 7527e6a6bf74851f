/* SPDX-License-Identifier: BSD-3-Clause */

/* The remote keys of the memory device. A key reaches its own region alone. */

#ifndef UCT_XRCINLINE_SHM_KEY_H_
#define UCT_XRCINLINE_SHM_KEY_H_

#include "mapping.h"
#include "md.h"

#include <stdatomic.h>

/* What stands between a key's holder and the memory */
typedef enum {
    UCT_XRCINLINE_SHM_GUARD_NONE,
    UCT_XRCINLINE_SHM_GUARD_GATE,  /* it can be revoked */
    UCT_XRCINLINE_SHM_GUARD_TARGET /* likewise, but there is no gate: the target
                                      does it all */
} uct_xrcinline_shm_guard_t;

typedef struct {
    uct_xrcinline_addr_hdr_t hdr;
    uint64_t                 process_id;
    uint64_t                 address;
    uint64_t                 length;
    uint64_t                 token;
    uint32_t                 index;
    uint8_t                  guard;
    uint64_t                 segment; /* 0 if it cannot be mapped */
    uint64_t                 segment_address;
    xi_socket_addr_t         socket;
} UCS_S_PACKED uct_xrcinline_shm_packed_key_t;

UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_shm_packed_key_t,
                               UCT_XRCINLINE_ADDR_KEY_SIZE);

/* What a uct_rkey_t points to */
typedef struct {
    uint64_t              address;
    atomic_uint_least64_t direct_length; /* 0 unless is_mapped, and unguarded */
    uintptr_t  shift;     /* from the owner's addresses to ours; set once */
    atomic_int is_mapped; /* "shift" is set */
    uct_xrcinline_shm_guard_t    guard;
    uint64_t                     length;
    uint64_t                     process_id;
    uint64_t                     token;
    uint32_t                     index;
    uint64_t                     segment_offset;
    uct_xrcinline_shm_mapping_t *mapping; /* or NULL */
    uct_xrcinline_shm_mapping_t *gate;    /* or NULL */
    uct_xrcinline_key_t          handle;
} uct_xrcinline_shm_key_t;

void uct_xrcinline_shm_mkey_pack(uct_md_h tl_md, uct_mem_h memh,
                                 int is_revocable, void *buffer);

int uct_xrcinline_shm_rkey_compare(uct_rkey_t first, uct_rkey_t second);

ucs_status_t uct_xrcinline_shm_rkey_unpack(const void           *buffer,
                                           uct_rkey_t           *rkey_p,
                                           uct_xrcinline_key_t **handle_p);

/* Take the next step towards direct access, waiting this long at most. */
uct_xrcinline_shm_mapping_state_t
uct_xrcinline_shm_key_map(uct_xrcinline_shm_key_t *key, int msec);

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
 * The acquire pairs with uct_xrcinline_shm_key_set_local(), for keys that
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

static UCS_F_ALWAYS_INLINE char *
uct_xrcinline_shm_key_pointer(const uct_xrcinline_shm_key_t *key,
                              uint64_t                       address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys have integers */
    return (char *)(address + key->shift);
}

#endif
