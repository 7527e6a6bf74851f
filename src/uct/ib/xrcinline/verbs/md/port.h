/* SPDX-License-Identifier: BSD-3-Clause */

/* Which ports of a device can be used, and at what address. */

#ifndef UCT_XRCINLINE_VERBS_MD_PORT_H_
#define UCT_XRCINLINE_VERBS_MD_PORT_H_

#include "device.h"

#include <uct/ib/xrcinline/base/ip.h>
#include <uct/ib/xrcinline/base/settings.h>

typedef struct {
    char                 name[UCT_DEVICE_NAME_MAX];
    uint8_t              number;
    struct ibv_port_attr attr;
    struct in6_addr      ip;
    uint32_t scope;        /* its interface's index, for a link-local address */
    int      is_ambiguous; /* see arp.h */
    __be64   subnet_prefix;  /* of InfiniBand; 0 on Ethernet */
    int      site_gid_index; /* that its address was chosen by, or -1 */
    int      lacks_site_gid, lacks_site_pkey; /* see site.h */
} uct_xrcinline_verbs_port_t;

/* In port_ip.c. Returns NULL, or why the port has no address to use. */
const char *
uct_xrcinline_verbs_port_find_address(uct_xrcinline_verbs_port_t      *port,
                                      uct_xrcinline_verbs_device_t    *device,
                                      const uct_xrcinline_md_config_t *config);

/* Log an error if the settings that choose an address are malformed. */
ucs_status_t uct_xrcinline_verbs_port_check_settings(
        const uct_xrcinline_md_config_t *config);

/* Returns 0, with the reason in the log, if the port cannot be used. */
int uct_xrcinline_verbs_port_init(uct_xrcinline_verbs_port_t      *port,
                                  uct_xrcinline_verbs_device_t    *device,
                                  uint8_t                          number,
                                  const uct_xrcinline_md_config_t *config);

/* In seconds, and in bytes of payload a second */
double uct_xrcinline_verbs_port_latency(const uct_xrcinline_verbs_port_t *port);
double
uct_xrcinline_verbs_port_bandwidth(const uct_xrcinline_verbs_port_t *port);

#endif
