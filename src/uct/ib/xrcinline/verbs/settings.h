/* SPDX-License-Identifier: BSD-3-Clause */

/* From our settings and the site's to a verbs interface's parameters. */

#ifndef UCT_XRCINLINE_VERBS_SETTINGS_H_
#define UCT_XRCINLINE_VERBS_SETTINGS_H_

#include "iface_def.h"

typedef struct {
    uint32_t tx_queue_len;
    uint32_t tx_bufs;
    uint32_t rx_queue_len;
} uct_xrcinline_verbs_sizes_t;

/* Needs the device and the port. Sets what is not in the sizes in the
 * interface. */
ucs_status_t
uct_xrcinline_verbs_settings_read(uct_xrcinline_verbs_iface_t        *iface,
                                  const uct_xrcinline_iface_config_t *config,
                                  uct_xrcinline_verbs_sizes_t        *sizes);

#endif
