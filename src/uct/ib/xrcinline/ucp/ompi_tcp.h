/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The network that Open MPI has been told to use for TCP. A job that moves from
 * Open MPI's tcp to UCX's must stay on it: the hosts may not reach each other
 * on any other.
 */

#ifndef UCT_XRCINLINE_UCP_OMPI_TCP_H_
#define UCT_XRCINLINE_UCP_OMPI_TCP_H_

#include <ucs/datastruct/string_buffer.h>

/* Append a value for UCX_NET_DEVICES with the interfaces that
 * btl_tcp_if_include or btl_tcp_if_exclude leave, if this program has Open MPI
 * and one is set. */
void uct_xrcinline_ompi_tcp_devices(ucs_string_buffer_t *result);

#endif
