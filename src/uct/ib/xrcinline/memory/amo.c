/* SPDX-License-Identifier: BSD-3-Clause */

/* The atomics of the memory device. On private memory, the peer makes them. */

#include "config.h"

#include "rma.h"

#include <queue/atomic.h>

#include <inttypes.h>

#define UCT_XRCINLINE_SHM_AMO_IS_SAME(_op) \
    ((int)XI_ATOMIC_##_op == (int)UCT_ATOMIC_OP_##_op)

static_assert(UCT_XRCINLINE_SHM_AMO_IS_SAME(ADD) &&
                      UCT_XRCINLINE_SHM_AMO_IS_SAME(AND) &&
                      UCT_XRCINLINE_SHM_AMO_IS_SAME(OR) &&
                      UCT_XRCINLINE_SHM_AMO_IS_SAME(XOR) &&
                      UCT_XRCINLINE_SHM_AMO_IS_SAME(SWAP) &&
                      UCT_XRCINLINE_SHM_AMO_IS_SAME(CSWAP),
              "UCT's opcodes are passed on as they are");

static UCS_F_NOINLINE ucs_status_t
uct_xrcinline_shm_amo_any(uct_xrcinline_shm_ep_t     *ep,
                          uct_xrcinline_shm_access_t *access, void *result)
{
    ucs_status_t status;

    if (((const xi_command_atomic_t *)access->arg)->op >= XI_ATOMIC_NUM_OPS) {
        return UCS_ERR_UNSUPPORTED;
    }
    if ((access->address % access->size) != 0) {
        ucs_error("xrcinline: Invalid atomic address 0x%" PRIx64
                  ": align it to %zu bytes",
                  access->address, access->size);
        return UCS_ERR_INVALID_PARAM;
    }

    status = uct_xrcinline_shm_access(
            ep, access, &(uct_iov_t){ result, access->size, NULL, 0, 1 }, 1);
    return ((status == UCS_INPROGRESS) && (result == NULL)) ? UCS_OK : status;
}

static UCS_F_ALWAYS_INLINE ucs_status_t
uct_xrcinline_shm_amo(uct_ep_h tl_ep, unsigned size, unsigned op,
                      uint64_t operand, uint64_t compare, void *result,
                      uint64_t address, uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_xrcinline_shm_ep_t  *ep  = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_key_t *key = uct_xrcinline_shm_key(rkey);

    UCT_TL_EP_STAT_ATOMIC(&ep->super.super);
    if (ucs_unlikely((op >= XI_ATOMIC_NUM_OPS) || ((address % size) != 0)) ||
        !uct_xrcinline_shm_access_is_direct(ep, key, address, size)) {
        return uct_xrcinline_shm_amo_any(
                ep,
                &(uct_xrcinline_shm_access_t){
                        .kind    = UCT_XRCINLINE_SHM_ATOMIC,
                        .key     = key,
                        .address = address,
                        .size    = size,
                        .comp    = comp,
                        .arg     = &(xi_command_atomic_t){ operand, compare, op,
                                                           0 },
                        .is_short = 1 },
                result);
    }

    uct_xrcinline_shm_access_count(ep, key, 0);
    xi_atomic_apply(uct_xrcinline_shm_key_pointer(key, address), size, op,
                    operand, compare, result);
    return UCS_OK;
}

#define UCT_XRCINLINE_SHM_AMO_DEFINE(_bits) \
    ucs_status_t uct_xrcinline_shm_ep_atomic##_bits##_post( \
            uct_ep_h tl_ep, unsigned opcode, uint##_bits##_t value, \
            uint64_t address, uct_rkey_t rkey) \
    { \
        return uct_xrcinline_shm_amo(tl_ep, sizeof(value), opcode, value, 0, \
                                     NULL, address, rkey, NULL); \
    } \
\
    ucs_status_t uct_xrcinline_shm_ep_atomic##_bits##_fetch( \
            uct_ep_h tl_ep, uct_atomic_op_t opcode, uint##_bits##_t value, \
            uint##_bits##_t *result, uint64_t address, uct_rkey_t rkey, \
            uct_completion_t *comp) \
    { \
        return uct_xrcinline_shm_amo(tl_ep, sizeof(value), opcode, value, 0, \
                                     result, address, rkey, comp); \
    } \
\
    ucs_status_t uct_xrcinline_shm_ep_atomic_cswap##_bits( \
            uct_ep_h tl_ep, uint##_bits##_t compare, uint##_bits##_t swap, \
            uint64_t address, uct_rkey_t rkey, uint##_bits##_t *result, \
            uct_completion_t *comp) \
    { \
        return uct_xrcinline_shm_amo(tl_ep, sizeof(swap), UCT_ATOMIC_OP_CSWAP, \
                                     swap, compare, result, address, rkey, \
                                     comp); \
    }

UCT_XRCINLINE_SHM_AMO_DEFINE(32)
UCT_XRCINLINE_SHM_AMO_DEFINE(64)
