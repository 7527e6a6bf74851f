/* SPDX-License-Identifier: BSD-3-Clause */

/* The product's queue, compiled to run on the simulated cores */

#include "hooks.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include <queue/layout.c>
#include <queue/rxq.c>
#include <queue/txq.c>
#include <queue/txq_acquire.c>
#include <queue/txq_bounce.c>
#include <queue/txq_lease.c>
/* NOLINTEND(bugprone-suspicious-include) */
