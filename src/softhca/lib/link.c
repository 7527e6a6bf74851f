/* SPDX-License-Identifier: BSD-3-Clause */

#include "link.h"

#include "settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/userfaultfd.h>
#include <os/fdpass.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SH_LINK_PROGRAM  "xrcinline-fabric"
#define SH_LINK_TYPE     (SOCK_SEQPACKET | SOCK_CLOEXEC)
#define SH_LINK_ATTEMPTS 1000

static void sh_link_wait(int socket, short events)
{
    struct pollfd wait = { .fd = socket, .events = events };
    int           cancel;

    /* A call that was cut short would leave its reply for the next one. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    poll(&wait, 1, -1);
    pthread_setcancelstate(cancel, NULL);
}

int sh_link_is_broken(int socket)
{
    struct pollfd state = { .fd = socket };

    return poll(&state, 1, 0) == 1;
}

int sh_link_send(int socket, const sh_msg_t *msg, int fd)
{
    int ret;

    while ((ret = xi_fdpass_send(socket, NULL, 0, msg, sizeof(*msg), fd)) ==
           -EAGAIN) {
        sh_link_wait(socket, POLLOUT);
    }
    return ((ret == -EPIPE) || (ret == -ECONNRESET)) ? EIO : -ret;
}

int sh_link_call(int socket, sh_msg_t *msg, int fd, int *reply_fd_p)
{
    xi_fdpass_info_t info;
    int              ret;

    ret = sh_link_send(socket, msg, fd);
    if (ret != 0) {
        return ret;
    }

    while ((ret = xi_fdpass_recv(socket, msg, sizeof(*msg), &info)) ==
           -EAGAIN) {
        sh_link_wait(socket, POLLIN);
    }
    if ((ret != 0) || (info.length == 0)) {
        return EIO;
    }

    if (reply_fd_p != NULL) {
        *reply_fd_p = info.fd;
    } else if (info.fd >= 0) {
        close(info.fd);
    }
    return (info.length == sizeof(*msg)) ? msg->error : EPROTO;
}

static socklen_t sh_link_name(struct sockaddr_un *name)
{
    name->sun_family  = AF_UNIX;
    name->sun_path[0] = '\0';
    return offsetof(struct sockaddr_un, sun_path) + 1 +
           snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1,
                    "xrcinline-fabric-%u-%s", geteuid(), sh_settings()->fabric);
}

/* The program lies beside this library. It gets none of our environment. */
static int sh_link_spawn(int listener)
{
    char                       path[PATH_MAX] = "";
    char *const                argv[]         = { path, NULL };
    posix_spawn_file_actions_t files;
    const char                *slash;
    Dl_info                    self;
    pid_t                      child;
    int                        error;

    if (dladdr((void *)sh_link_spawn, &self) &&
        ((slash = strrchr(self.dli_fname, '/')) != NULL)) {
        snprintf(path, sizeof(path), "%.*s/" SH_LINK_PROGRAM,
                 (int)(slash - self.dli_fname), self.dli_fname);
    }

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, listener, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null",
                                     O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    error = posix_spawn(&child, path, &files, NULL, argv, argv + 1);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) {
        sh_say("cannot start '%s': %s; run 'make install' again", path,
               strerror(error));
        return error;
    }

    /* It forks and exits at once, so that the application has no child. */
    while ((waitpid(child, NULL, 0) < 0) && (errno == EINTR)) {
    }
    return 0;
}

/* Whoever binds the name starts the fabric. EAGAIN if a race was lost. */
static int sh_link_connect(int client)
{
    struct sockaddr_un name;
    socklen_t          length = sh_link_name(&name);
    int                listener, error;

    if (connect(client, (struct sockaddr *)&name, length) == 0) {
        return 0;
    }
    if (errno != ECONNREFUSED) {
        return (errno == EINTR) ? EAGAIN : errno;
    }

    listener = socket(AF_UNIX, SH_LINK_TYPE, 0);
    if ((listener < 0) ||
        (bind(listener, (struct sockaddr *)&name, length) != 0) ||
        (listen(listener, SOMAXCONN) != 0) ||
        (connect(client, (struct sockaddr *)&name, length) != 0)) {
        error = (errno == EADDRINUSE) ? EAGAIN : errno;
    } else {
        error = sh_link_spawn(listener);
    }

    if (listener >= 0) {
        close(listener);
    }
    return error;
}

/* Random bytes that the kernel gave this program, and a forked child's PID */
static uint64_t sh_link_process(void)
{
    uint64_t halves[2];

    memcpy(halves, sh_pointer(getauxval(AT_RANDOM)), sizeof(halves));
    return (halves[0] ^ halves[1]) + getpid();
}

static int sh_link_hello(int client, int memory_fd, xi_segment_t *polls)
{
    const sh_settings_t *settings = sh_settings();
    sh_msg_t             msg      = { .op    = SH_OP_HELLO,
                                      .hello = { SH_PROTOCOL_VERSION, settings->node,
                                                 settings->profile.num_ports,
                                                 settings->profile.max_qp, sh_link_process(),
                                                 settings->lost_acks,
                                                 (settings->profile.flags & SH_IS_LATE) != 0 } };
    int                  fd       = -1;
    int                  error;

    if (!xi_fdpass_peer_is_us(client)) {
        return EPERM;
    }

    error = sh_link_call(client, &msg, memory_fd, &fd);
    if (error != 0) {
        return (error == EIO) ? EAGAIN : error;
    }

    error = (fd < 0) ? EMFILE : -xi_segment_map(polls, fd);
    close(fd);
    return error;
}

/* We keep no copy: with no reader left, it would block munmap() for good. */
static void sh_link_report_unmaps(int client)
{
    int fd = (int)syscall(SYS_userfaultfd,
                          O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);

    if (fd >= 0) {
        sh_link_call(client, &(sh_msg_t){ .op = SH_OP_WATCH_MEMORY }, fd, NULL);
        close(fd);
    }
}

static int sh_link_try(int memory_fd, int *socket_p, xi_segment_t *polls)
{
    int client = socket(AF_UNIX, SH_LINK_TYPE, 0);
    int error;

    if (client < 0) {
        return errno;
    }

    error = sh_link_connect(client);
    if (error == 0) {
        error = sh_link_hello(client, memory_fd, polls);
    }
    if (error != 0) {
        close(client);
        return error;
    }

    sh_link_report_unmaps(client);
    *socket_p = client;
    return 0;
}

int sh_link_open(int *socket_p, xi_segment_t *polls)
{
    int memory_fd = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    int error, attempt;

    if (memory_fd < 0) {
        error = errno;
        sh_say("cannot open /proc/self/mem: %m; mount /proc, and after a "
               "change of user call prctl(PR_SET_DUMPABLE, 1)");
        return error;
    }

    for (attempt = 1;
         (error = sh_link_try(memory_fd, socket_p, polls)) == EAGAIN &&
         (attempt < SH_LINK_ATTEMPTS);
         ++attempt) {
        poll(NULL, 0, 5);
    }
    close(memory_fd);

    if ((error == EPERM) || (error == EPROTO)) {
        sh_say("the running fabric is %s: set XRCINLINE_SOFTHCA_FABRIC to a "
               "new name",
               (error == EPROTO) ?
                       "of another version" :
                       "another user's, or our own user is not mapped");
    } else if (error != 0) {
        sh_say("cannot reach the fabric: %s; check 'ulimit -n -u'",
               strerror(error));
    }
    return error;
}
