/* SPDX-License-Identifier: BSD-3-Clause */

#include "kernel.h"

#include "pin.h"

#include <fcntl.h>
#include <unistd.h>

#define SH_ACCESS_REMOTE_CHANGE \
    (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define SH_ACCESS_SUPPORTED \
    (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | \
     SH_ACCESS_REMOTE_CHANGE | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE)

int sh_kernel_register(sh_object_t *object, sh_context_t *context,
                       sh_msg_t *msg, size_t *charged_p)
{
    unsigned access  = msg->mr.access;
    size_t   charged = 0;
    int      error;

    if (access & ~SH_ACCESS_SUPPORTED) {
        return EOPNOTSUPP;
    }
    if ((msg->mr.length == 0) || ((access & SH_ACCESS_REMOTE_CHANGE) &&
                                  !(access & IBV_ACCESS_LOCAL_WRITE))) {
        return EINVAL;
    }

    error = sh_pin(sh_pointer(msg->mr.address), msg->mr.length,
                   (access & IBV_ACCESS_LOCAL_WRITE) != 0, &charged);
    if (error != 0) {
        return error;
    }

    msg->op = SH_OP_CREATE_MR;
    error   = sh_object_create(object, context, "memory region", msg, -1, NULL);
    if (error != 0) {
        sh_unpin(charged);
        return error;
    }

    *charged_p = charged;
    return 0;
}

int sh_kernel_open_xrcd(sh_object_t *object, sh_context_t *context, int fd,
                        int oflags)
{
    sh_msg_t msg   = { .op = SH_OP_OPEN_XRCD, .oflags = oflags };
    int      inode = -1;
    char     path[32];
    int      error;

    /* The fabric holds the inode, but must not hold the caller's file locks. */
    if (fd != -1) {
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
        inode = open(path, O_PATH | O_CLOEXEC);
        if (inode < 0) {
            return (errno == ENOENT) ? EBADF : errno;
        }
    }

    error = sh_object_create(object, context, "XRC domain", &msg, inode, NULL);
    if (inode >= 0) {
        close(inode);
    }
    return error;
}
