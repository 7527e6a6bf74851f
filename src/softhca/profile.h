/* SPDX-License-Identifier: BSD-3-Clause */

/* The devices that the soft HCA can be, and how xrcinline-run names one. */

#ifndef SH_PROFILE_H_
#define SH_PROFILE_H_

#include <stdint.h>
#include <stdio.h>

#define SH_DEVICE_NAME "softhca0"
#define SH_ENV_PROFILE "XRCINLINE_SOFTHCA_PROFILE"
#define SH_ENV_NODE    "XRCINLINE_SOFTHCA_NODE"

#define SH_MAX_NODES 254
#define SH_MAX_PORTS 2

enum {
    SH_HAS_XRC         = 1 << 0,
    SH_HAS_OPEN_QP     = 1 << 1,
    SH_HAS_SRQ         = 1 << 2, /* says so */
    SH_SRQ_FAILS       = 1 << 3, /* but cannot create one */
    SH_HAS_ATOMICS     = 1 << 4,
    SH_ROUNDS_INLINE   = 1 << 5, /* grants the rest of the queue entry */
    SH_IGNORES_INLINE  = 1 << 6, /* reads through the key despite the flag */
    SH_CLAIMS_400_GBPS = 1 << 7,
    SH_INFLATES_INLINE = 1 << 8,  /* a query gives the limit, not the grant */
    SH_ONE_QP_SLOT     = 1 << 9,  /* see lib/qp_table.h */
    SH_REFUSES_MUTELY  = 1 << 10, /* no errno for a QP that is too large */
    SH_IS_LATE = 1 << 11, /* with writes, and with a failed QP's last receive */
    SH_INLINE_FITS_MTU = 1 << 12, /* which is 1024 */
    SH_USES_LIBMLX5    = 1 << 15  /* which decides all of the above */
};

/* What becomes of a request for more inline bytes than the limit */
typedef enum {
    SH_EXCESS_REFUSED,
    SH_EXCESS_CLAMPED,
    SH_EXCESS_ZEROED
} sh_excess_t;

typedef struct {
    const char *name;
    unsigned    flags;
    uint32_t    max_inline;
    sh_excess_t excess;
    uint32_t    inline_budget; /* for a whole send queue, so depth matters */
    uint32_t    max_qp;        /* on a node */
    uint8_t     num_ports;
    const char *summary;
} sh_profile_t;

/* NULL if there is none of that name */
const sh_profile_t *sh_profile_find(const char *name);

void sh_profile_list(FILE *stream);

/* Read a whole decimal number up to max. Returns whether it is one. */
int sh_parse_number(const char *text, unsigned long max, unsigned long *value);

#endif
