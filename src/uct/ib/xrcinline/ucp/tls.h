/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading and rewriting a value of UCX_TLS. */

#ifndef UCT_XRCINLINE_UCP_TLS_H_
#define UCT_XRCINLINE_UCP_TLS_H_

#include <ucs/datastruct/string_buffer.h>

/* The value of a list that leaves nothing out */
#define UCT_XRCINLINE_ALL "all"

/* Sets of transports, as bits */
enum {
    UCT_XRCINLINE_TLS_OURS = 1 << 0,
    UCT_XRCINLINE_TLS_SHM  = 1 << 1, /* UCX's posix and sysv */
    UCT_XRCINLINE_TLS_IB   = 1 << 2  /* UCX's rc, ud and dc */
};

/* The sets that the value asks for by name. "all" and "^..." name none. */
unsigned uct_xrcinline_tls_named(const char *tls);

/* Make a value without these sets. It has ours, unless that is one of them. */
void uct_xrcinline_tls_rewrite(const char *tls, unsigned dropped,
                               ucs_string_buffer_t *result);

/* Make a value without ours. If it names ours, UCX's own for memory and for
 * adapters take that place. */
void uct_xrcinline_tls_replace_ours(const char          *tls,
                                    ucs_string_buffer_t *result);

#endif
