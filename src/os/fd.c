/* SPDX-License-Identifier: BSD-3-Clause */

#include "fd.h"

#include "lock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

XI_LOCK_DEFINE(xi_fd_lock)

static struct {
    int   *fds;
    size_t count;
} xi_fd_unshared;

int xi_fd_lift(int fd)
{
    int lifted;

    if ((fd < 0) || (fd > STDERR_FILENO)) {
        return fd;
    }

    lifted = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return lifted;
}

int xi_fd_may_keep(int fd)
{
    struct rlimit limit;

    return (getrlimit(RLIMIT_NOFILE, &limit) != 0) ||
           ((rlim_t)fd < limit.rlim_cur / 2);
}

/* Each number stays taken, by a socket with no name, so that closing it later
 * closes nothing of the application's. */
static void xi_fd_replace_in_child(void)
{
    size_t i;
    int    fd, blank;

    for (i = 0; i < xi_fd_unshared.count; ++i) {
        fd = xi_fd_unshared.fds[i];
        close(fd);
        blank = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if ((blank >= 0) && (blank != fd)) {
            dup3(blank, fd, O_CLOEXEC);
            close(blank);
        }
    }
}

static __attribute__((constructor)) void xi_fd_watch_forks(void)
{
    pthread_atfork(NULL, NULL, xi_fd_replace_in_child);
}

int xi_fd_open_unshared(int type)
{
    int  fd = -ENOMEM;
    int *fds;

    xi_lock(&xi_fd_lock);
    fds = realloc(xi_fd_unshared.fds,
                  (xi_fd_unshared.count + 1) * sizeof(*fds));
    if (fds != NULL) {
        xi_fd_unshared.fds = fds;
        fd = xi_fd_lift(socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
        if (fd >= 0) {
            fds[xi_fd_unshared.count++] = fd;
        } else {
            fd = -errno;
        }
    }
    xi_unlock(&xi_fd_lock);
    return fd;
}

void xi_fd_close_unshared(int fd)
{
    size_t i;

    xi_lock(&xi_fd_lock);
    for (i = 0; i < xi_fd_unshared.count; ++i) {
        if (xi_fd_unshared.fds[i] == fd) {
            xi_fd_unshared.fds[i] = xi_fd_unshared.fds[--xi_fd_unshared.count];
            break;
        }
    }
    close(fd);
    xi_unlock(&xi_fd_lock);
}
