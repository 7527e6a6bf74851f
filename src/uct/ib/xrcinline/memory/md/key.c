/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "key.h"

#include <os/process.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/time/time.h>

#include <errno.h>
#include <unistd.h>

/* The owner answers from its async thread, so only a stopped one takes long. */
#define UCT_XRCINLINE_SHM_KEY_POINTER_SEC       10
#define UCT_XRCINLINE_SHM_KEY_POINTER_STEP_USEC 100

void uct_xrcinline_shm_mkey_pack(uct_md_h tl_md, uct_mem_h memh,
                                 int is_revocable, void *buffer)
{
    uct_xrcinline_shm_md_t         *md     = uct_xrcinline_shm_md(tl_md);
    uct_xrcinline_shm_region_t     *region = memh;
    uct_xrcinline_shm_packed_key_t *packed = buffer;
    xi_segment_ref_t                ref    = uct_xrcinline_shm_exports_find(
                              &md->exports, region->address, region->length);

    *packed = (uct_xrcinline_shm_packed_key_t){ .process_id = *xi_process_id(),
                                                .address    = region->address,
                                                .length     = region->length,
                                                .token      = region->token,
                                                .index      = region->index,
                                                .segment    = { ref.segment.id,
                                                                ref.segment.fd },
                                                .segment_offset = ref.offset };

    if (is_revocable) {
        atomic_store_explicit(&md->last_revocable_key, (uintptr_t)buffer,
                              memory_order_relaxed);
        packed->flags = UCT_XRCINLINE_SHM_KEY_REVOCABLE |
                        UCT_XRCINLINE_SHM_KEY_TARGET_WRITES;
        packed->token_table = uct_xrcinline_shm_token_table_add(
                &md->token_table, &md->exports, region);
    } else if (md->is_under_valgrind && (ref.segment.id == 0)) {
        packed->flags = UCT_XRCINLINE_SHM_KEY_TARGET_WRITES;
    }

    if ((packed->segment.id != 0) || (packed->token_table.id != 0)) {
        packed->domain = md->exports.socket.addr;
        packed->pid    = md->exports.pid;
    }
    uct_xrcinline_addr_seal(&packed->hdr, UCT_XRCINLINE_ADDR_SHM_KEY,
                            sizeof(*packed));
}

/* A token names one region of one process. */
int uct_xrcinline_shm_rkey_compare(uct_rkey_t first, uct_rkey_t second)
{
    const uct_xrcinline_shm_key_t *a = uct_xrcinline_shm_key(first),
                                  *b = uct_xrcinline_shm_key(second);
    const uint64_t left[]            = { a->process_id, a->token, a->flags };
    const uint64_t right[]           = { b->process_id, b->token, b->flags };

    return memcmp(left, right, sizeof(left));
}

/* Threads that share a key may all get here, and then store the same values. */
static uct_xrcinline_shm_path_t
uct_xrcinline_shm_key_map(uct_xrcinline_shm_key_t *key, xi_attach_need_t need)
{
    xi_segment_t segment;
    int          ret;

    if (!key->is_own) {
        if (key->segment == NULL) {
            return UCT_XRCINLINE_SHM_PATH_KERNEL;
        }

        ret = uct_xrcinline_shm_mapping_attach(key->segment, need, &segment);
        if (ret == -EAGAIN) {
            return UCT_XRCINLINE_SHM_PATH_UNKNOWN;
        }
        if ((ret == -ENOENT) || (ret == -ECONNREFUSED)) {
            /* Something else may be there now, and only the target knows. */
            return UCT_XRCINLINE_SHM_PATH_TARGET;
        }
        if ((ret != 0) ||
            !uct_xrcinline_shm_is_within(key->segment_offset, key->length, 0,
                                         segment.size)) {
            return UCT_XRCINLINE_SHM_PATH_KERNEL;
        }

        atomic_store_explicit(&key->shift,
                              (uintptr_t)segment.base + key->segment_offset -
                                      key->address,
                              memory_order_relaxed);
    }

    if (key->flags == 0) {
        atomic_store_explicit(&key->direct_length, key->length,
                              memory_order_release);
    }
    return UCT_XRCINLINE_SHM_PATH_MAPPED;
}

/* Returns as xi_attach_step() does. */
static int uct_xrcinline_shm_key_map_tokens(const uct_xrcinline_shm_key_t *key,
                                            xi_segment_t *table)
{
    int ret = (key->token_table != NULL) ?
                      uct_xrcinline_shm_mapping_attach(
                              key->token_table, XI_ATTACH_NEEDED, table) :
                      -ENOENT;

    return ((ret == 0) && (table->size < sizeof(uct_xrcinline_shm_tokens_t))) ?
                   -EPROTO :
                   ret;
}

uct_xrcinline_shm_path_t
uct_xrcinline_shm_key_find_path(uct_xrcinline_shm_key_t *key, int is_write)
{
    xi_segment_t table;
    int          ret;

    if (is_write && (key->flags & UCT_XRCINLINE_SHM_KEY_TARGET_WRITES)) {
        return UCT_XRCINLINE_SHM_PATH_TARGET;
    }

    ret = (key->flags & UCT_XRCINLINE_SHM_KEY_REVOCABLE) ?
                  uct_xrcinline_shm_key_map_tokens(key, &table) :
                  0;
    if (ret != 0) {
        return (ret == -EAGAIN) ? UCT_XRCINLINE_SHM_PATH_UNKNOWN :
                                  UCT_XRCINLINE_SHM_PATH_TARGET;
    }
    return uct_xrcinline_shm_key_map(key, XI_ATTACH_NEEDED);
}

int uct_xrcinline_shm_key_is_revoked(const uct_xrcinline_shm_key_t *key)
{
    xi_segment_t table;

    return (key->flags & UCT_XRCINLINE_SHM_KEY_REVOCABLE) &&
           ((uct_xrcinline_shm_key_map_tokens(key, &table) != 0) ||
            !uct_xrcinline_shm_tokens_have(table.base, key->index, key->token));
}

static ucs_status_t
uct_xrcinline_shm_key_get_pointer(uct_xrcinline_key_t *handle, uint64_t address,
                                  void **pointer_p)
{
    uct_xrcinline_shm_key_t *key =
            ucs_container_of(handle, uct_xrcinline_shm_key_t, handle);
    ucs_time_t deadline = ucs_get_time() +
                          ucs_time_from_sec(UCT_XRCINLINE_SHM_KEY_POINTER_SEC);
    uct_xrcinline_shm_path_t path;

    if (!uct_xrcinline_shm_is_within(address, 1, key->address, key->length)) {
        return UCS_ERR_INVALID_ADDR;
    }
    if (key->flags != 0) {
        /* A pointer could not be taken back. */
        return UCS_ERR_UNREACHABLE;
    }

    while (((path = uct_xrcinline_shm_key_map(key, XI_ATTACH_URGENT)) ==
            UCT_XRCINLINE_SHM_PATH_UNKNOWN) &&
           (ucs_get_time() < deadline)) {
        usleep(UCT_XRCINLINE_SHM_KEY_POINTER_STEP_USEC);
    }
    if (path != UCT_XRCINLINE_SHM_PATH_MAPPED) {
        return UCS_ERR_UNREACHABLE;
    }

    *pointer_p = uct_xrcinline_shm_key_pointer(key, address);
    return UCS_OK;
}

void uct_xrcinline_shm_key_release(uct_xrcinline_shm_key_t *key)
{
    if (--key->refcount == 0) {
        uct_xrcinline_shm_mapping_put(key->segment);
        uct_xrcinline_shm_mapping_put(key->token_table);
        ucs_free(key);
    }
}

static void uct_xrcinline_shm_key_release_handle(uct_xrcinline_key_t *handle)
{
    uct_xrcinline_shm_key_release(
            ucs_container_of(handle, uct_xrcinline_shm_key_t, handle));
}

static uct_xrcinline_shm_mapping_t *
uct_xrcinline_shm_key_get_mapping(const uct_xrcinline_shm_packed_key_t *packed,
                                  uct_xrcinline_shm_export_name_t       name)
{
    xi_segment_addr_t addr =
            uct_xrcinline_shm_export_address(packed->domain, packed->pid, name);

    return (name.id != 0) ? uct_xrcinline_shm_mapping_get(&addr) : NULL;
}

ucs_status_t uct_xrcinline_shm_rkey_unpack(const void           *buffer,
                                           uct_rkey_t           *rkey_p,
                                           uct_xrcinline_key_t **handle_p)
{
    const uct_xrcinline_shm_packed_key_t *packed = uct_xrcinline_addr_require(
            buffer, UCT_XRCINLINE_ADDR_SHM_KEY, sizeof(*packed));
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
        .address        = packed->address,
        .length         = packed->length,
        .process_id     = packed->process_id,
        .token          = packed->token,
        .index          = packed->index,
        .flags          = packed->flags,
        .is_own         = (packed->process_id == *xi_process_id()),
        .refcount       = 1,
        .segment_offset = packed->segment_offset,
        .handle         = { uct_xrcinline_shm_key_get_pointer,
                            uct_xrcinline_shm_key_release_handle }
    };

    if (!key->is_own) {
        key->segment =
                uct_xrcinline_shm_key_get_mapping(packed, packed->segment);
    } else if (!(key->flags & UCT_XRCINLINE_SHM_KEY_REVOCABLE)) {
        /* Valgrind sees our own stores. */
        key->flags = 0;
    }
    if (key->index < UCT_XRCINLINE_SHM_NUM_TOKENS) {
        key->token_table =
                uct_xrcinline_shm_key_get_mapping(packed, packed->token_table);
    }

    *rkey_p   = (uintptr_t)key;
    *handle_p = &key->handle;
    return UCS_OK;
}
