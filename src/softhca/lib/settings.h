/* SPDX-License-Identifier: BSD-3-Clause */

/* The XRCINLINE_SOFTHCA_* variables. */

#ifndef SH_SETTINGS_H_
#define SH_SETTINGS_H_

#include "say.h"

#include <softhca/protocol.h>

#define SH_MAX_FABRIC_NAME 48

typedef struct {
    sh_profile_t   profile;
    unsigned       node;
    const char    *fabric;
    int            list_leaks, prints_counts;
    int            link_local;
    unsigned       ample_memlock_kib; /* or 0 */
    sh_network_t   network;
    sh_lost_acks_t lost_acks;
} sh_settings_t;

/* Reads them on first use. If one is bad, says so once, and returns NULL. */
const sh_settings_t *sh_settings(void);

/* The GID of a port, in the form that the settings give it */
union ibv_gid sh_settings_gid(uint32_t ip);

#endif
