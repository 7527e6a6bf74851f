/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The kernel's part in memory regions and XRC domains, which is the same under
 * our own provider and under libmlx5. These return 0 or an errno.
 */

#ifndef SH_KERNEL_H_
#define SH_KERNEL_H_

#include "context.h"

/* Takes msg->mr, and gives msg->number and the bytes to unpin with the region.
 */
int sh_kernel_register(sh_object_t *object, sh_context_t *context,
                       sh_msg_t *msg, size_t *charged_p);

/* With an fd of -1, the domain is new and private. */
int sh_kernel_open_xrcd(sh_object_t *object, sh_context_t *context, int fd,
                        int oflags);

#endif
