/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Where Open MPI has UCX only because xrcinline-run asked for it, the program
 * must not be the worse for that. Some of what it needs is known only as
 * Open MPI opens its PML components.
 */

#ifndef UCT_XRCINLINE_LOADER_OMPI_H_
#define UCT_XRCINLINE_LOADER_OMPI_H_

struct ucp_context;

/* If this new context is the PML's and cannot reach all the ranks, destroy it
 * and return 1. Open MPI then takes its next choice. */
int uct_xrcinline_ompi_decline(struct ucp_context *context, const void *caller);

#endif
