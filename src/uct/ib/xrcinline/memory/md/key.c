/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "key.h"

#include "region.h"

#include <os/process.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/time/time.h>

/* The owner answers from its async thread, so only a stopped one takes long. */
#define UCT_XRCINLINE_SHM_KEY_POINTER_SEC       10
#define UCT_XRCINLINE_SHM_KEY_POINTER_STEP_MSEC 1

void uct_xrcinline_shm_mkey_pack(uct_md_h tl_md, uct_mem_h memh,
                                 int is_revocable, void *buffer)
{
    uct_xrcinline_shm_md_t         *md     = uct_xrcinline_shm_md(tl_md);
    uct_xrcinline_shm_region_t     *region = memh;
    uct_xrcinline_shm_packed_key_t *packed = buffer;

    *packed =
            (uct_xrcinline_shm_packed_key_t){ .process_id = *xi_process_id(),
                                              .address    = region->address,
                                              .length     = region->length,
                                              .token      = region->token,
                                              .index      = region->index,
                                              .segment    = region->segment,
                                              .segment_address =
                                                      region->segment_address };
    if (is_revocable) {
        packed->guard = uct_xrcinline_shm_region_open_gate(md, region) ?
                                UCT_XRCINLINE_SHM_GUARD_GATE :
                                UCT_XRCINLINE_SHM_GUARD_TARGET;
    }
    if ((packed->segment != 0) ||
        (packed->guard == UCT_XRCINLINE_SHM_GUARD_GATE)) {
        packed->socket = md->socket.addr;
    }

    uct_xrcinline_addr_seal(&packed->hdr, UCT_XRCINLINE_ADDR_SHM_KEY,
                            sizeof(*packed));
}

/* A token names one region of one process. */
int uct_xrcinline_shm_rkey_compare(uct_rkey_t first, uct_rkey_t second)
{
    const uct_xrcinline_shm_key_t *a = uct_xrcinline_shm_key(first),
                                  *b = uct_xrcinline_shm_key(second);
    const uint64_t left[]            = { a->process_id, a->token, a->guard };
    const uint64_t right[]           = { b->process_id, b->token, b->guard };

    return memcmp(left, right, sizeof(left));
}

/* Threads that share a key may all get here, and the others are reading it. */
static void
uct_xrcinline_shm_key_set_local(uct_xrcinline_shm_key_t *key, uintptr_t local)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    if (!atomic_load_explicit(&key->is_mapped, memory_order_relaxed)) {
        key->shift = local - key->address;
        atomic_store_explicit(&key->is_mapped, 1, memory_order_release);
        if (key->guard == UCT_XRCINLINE_SHM_GUARD_NONE) {
            atomic_store_explicit(&key->direct_length, key->length,
                                  memory_order_release);
        }
    }
    pthread_mutex_unlock(&lock);
}

uct_xrcinline_shm_mapping_state_t
uct_xrcinline_shm_key_map(uct_xrcinline_shm_key_t *key, int msec)
{
    uct_xrcinline_shm_mapping_state_t state;
    xi_segment_t                      segment;

    if (atomic_load_explicit(&key->is_mapped, memory_order_acquire)) {
        return UCT_XRCINLINE_SHM_MAPPING_MAPPED;
    }
    if (key->mapping == NULL) {
        return UCT_XRCINLINE_SHM_MAPPING_FAILED;
    }

    state = uct_xrcinline_shm_mapping_advance(key->mapping, msec, &segment);
    if (state != UCT_XRCINLINE_SHM_MAPPING_MAPPED) {
        return state;
    }
    if (!uct_xrcinline_shm_is_within(key->segment_offset, key->length, 0,
                                     segment.size)) {
        return UCT_XRCINLINE_SHM_MAPPING_FAILED;
    }

    uct_xrcinline_shm_key_set_local(key, (uintptr_t)segment.base +
                                                 key->segment_offset);
    return UCT_XRCINLINE_SHM_MAPPING_MAPPED;
}

static ucs_status_t
uct_xrcinline_shm_key_get_pointer(uct_xrcinline_key_t *handle, uint64_t address,
                                  void **pointer_p)
{
    uct_xrcinline_shm_key_t *key =
            ucs_container_of(handle, uct_xrcinline_shm_key_t, handle);
    ucs_time_t deadline = ucs_get_time() +
                          ucs_time_from_sec(UCT_XRCINLINE_SHM_KEY_POINTER_SEC);
    uct_xrcinline_shm_mapping_state_t state;

    if (!uct_xrcinline_shm_is_within(address, 1, key->address, key->length)) {
        return UCS_ERR_INVALID_ADDR;
    }
    if (key->guard != UCT_XRCINLINE_SHM_GUARD_NONE) {
        /* A pointer could not be taken back. */
        return UCS_ERR_UNREACHABLE;
    }

    do {
        state = uct_xrcinline_shm_key_map(
                key, UCT_XRCINLINE_SHM_KEY_POINTER_STEP_MSEC);
    } while ((state == UCT_XRCINLINE_SHM_MAPPING_WAITING) &&
             (ucs_get_time() < deadline));

    if (state != UCT_XRCINLINE_SHM_MAPPING_MAPPED) {
        return UCS_ERR_UNREACHABLE;
    }

    *pointer_p = uct_xrcinline_shm_key_pointer(key, address);
    return UCS_OK;
}

static void uct_xrcinline_shm_key_release(uct_xrcinline_key_t *handle)
{
    uct_xrcinline_shm_key_t *key =
            ucs_container_of(handle, uct_xrcinline_shm_key_t, handle);

    if (key->mapping != NULL) {
        uct_xrcinline_shm_mapping_put(key->mapping);
    }
    if (key->gate != NULL) {
        uct_xrcinline_shm_mapping_put(key->gate);
    }
    ucs_free(key);
}

ucs_status_t uct_xrcinline_shm_rkey_unpack(const void           *buffer,
                                           uct_rkey_t           *rkey_p,
                                           uct_xrcinline_key_t **handle_p)
{
    const uct_xrcinline_shm_packed_key_t *packed = uct_xrcinline_addr_require(
            buffer, UCT_XRCINLINE_ADDR_SHM_KEY, sizeof(*packed));
    xi_socket_addr_t         socket;
    uct_xrcinline_shm_key_t *key;

    if (packed == NULL) {
        return UCS_ERR_INVALID_PARAM;
    }

    key = ucs_malloc(sizeof(*key), "xrcinline key");
    if (key == NULL) {
        ucs_error("xrcinline: no memory for a remote key");
        return UCS_ERR_NO_MEMORY;
    }

    *key = (uct_xrcinline_shm_key_t){
        .address    = packed->address,
        .length     = packed->length,
        .process_id = packed->process_id,
        .token      = packed->token,
        .index      = packed->index,
        .guard      = ucs_min(packed->guard, UCT_XRCINLINE_SHM_GUARD_TARGET),
        .segment_offset = packed->address - packed->segment_address,
        .handle         = { uct_xrcinline_shm_key_get_pointer,
                            uct_xrcinline_shm_key_release }
    };

    socket = packed->socket;
    if (key->process_id == *xi_process_id()) {
        uct_xrcinline_shm_key_set_local(key, key->address);
    } else if (packed->segment != 0) {
        key->mapping = uct_xrcinline_shm_mapping_get(&socket, packed->segment);
    }
    if ((key->guard == UCT_XRCINLINE_SHM_GUARD_GATE) &&
        (key->index < XI_GATE_NUM_REGIONS)) {
        key->gate = uct_xrcinline_shm_mapping_get(
                &socket, UCT_XRCINLINE_SHM_GATE_SEGMENT);
    }

    *rkey_p   = (uintptr_t)key;
    *handle_p = &key->handle;
    return UCS_OK;
}
