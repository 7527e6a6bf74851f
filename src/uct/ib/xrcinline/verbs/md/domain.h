/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The XRC domain that a job's processes share on a node.
 *
 * The kernel knows a domain by an inode, and whoever holds a descriptor of that
 * inode may open it. Ours is a listening Unix socket with an abstract name, so
 * no file exists. Every holder answers on it, and hands the socket itself to
 * callers of the same user. It ends with its last holder.
 */

#ifndef UCT_XRCINLINE_VERBS_MD_DOMAIN_H_
#define UCT_XRCINLINE_VERBS_MD_DOMAIN_H_

#include "shared_qp.h"

typedef struct {
    struct ibv_xrcd *xrcd;
    uint64_t         id; /* tells domains on one node apart; 40 bits, never 0 */
    int socket; /* has no name if the domain is private to this process */
    int is_served;
    uct_xrcinline_verbs_shared_qps_t shared_qps;
} uct_xrcinline_verbs_domain_t;

/* Returns NULL, or the name of the call that failed, with errno set. */
const char *
uct_xrcinline_verbs_domain_open(uct_xrcinline_verbs_domain_t *domain,
                                uct_xrcinline_verbs_device_t *device,
                                const char                   *setting);

void uct_xrcinline_verbs_domain_close(uct_xrcinline_verbs_domain_t *domain,
                                      uct_xrcinline_verbs_device_t *device);

#endif
