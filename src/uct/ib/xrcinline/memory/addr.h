/* SPDX-License-Identifier: BSD-3-Clause */

/* The addresses of the memory device. Their bodies are in host byte order. */

#ifndef UCT_XRCINLINE_SHM_ADDR_H_
#define UCT_XRCINLINE_SHM_ADDR_H_

#include "iface_def.h"

#include <os/user.h>
#include <uct/ib/xrcinline/base/address.h>

typedef struct {
    uct_xrcinline_addr_hdr_t hdr;
    uint64_t                 system_id; /* of this boot, and the SHM_GROUP */
    uint64_t                 net_id; /* where its socket's name can be seen */
    xi_user_t                user;
    uint8_t                  padding[1];
} UCS_S_PACKED uct_xrcinline_shm_device_addr_t;

typedef struct {
    uct_xrcinline_addr_hdr_t hdr;
    xi_socket_addr_t         socket; /* whose id is the queue's too */
    uint32_t                 seg_size;
    int32_t                  pid;
    int32_t                  queue_fd;
} UCS_S_PACKED uct_xrcinline_shm_iface_addr_t;

UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_shm_device_addr_t,
                               UCT_XRCINLINE_ADDR_DEVICE_SIZE);

_Static_assert(XI_LAYOUT_VERSION + XI_ATTACH_VERSION ==
                       UCT_XRCINLINE_ADDR_VERSION + 6,
               "the address's version must rise with either of the others");

/* The device address as one number, which is not 0 */
uint64_t
uct_xrcinline_shm_addr_neighbours(const uct_xrcinline_shm_iface_t *iface);

UCT_XRCINLINE_IFACE_OP(iface_get_device_address)
uct_xrcinline_shm_get_device_address;
UCT_XRCINLINE_IFACE_OP(iface_get_address) uct_xrcinline_shm_get_iface_address;
UCT_XRCINLINE_DEVICE_OP(why_unreachable)  uct_xrcinline_shm_why_unreachable;
UCT_XRCINLINE_DEVICE_OP(ep_leads_to)      uct_xrcinline_shm_ep_leads_to;

/* Find the queue that a new endpoint leads to, or log why there is none. */
ucs_status_t uct_xrcinline_shm_addr_resolve(const uct_ep_params_t *params,
                                            xi_segment_addr_t     *queue);

#endif
