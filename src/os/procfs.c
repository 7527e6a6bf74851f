/* SPDX-License-Identifier: BSD-3-Clause */

#include "procfs.h"

#include "segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define XI_PROCFS_PATH_MAX 64
#define XI_PROCFS_TEXT_MAX 128

static int xi_procfs_links_to(const char *path, uint64_t id)
{
    static const char memfd[]       = "/memfd:";
    char target[XI_PROCFS_TEXT_MAX] = "", wanted[XI_PROCFS_TEXT_MAX];

    snprintf(wanted, sizeof(wanted), XI_SEGMENT_ID_FORMAT, id);
    return (readlink(path, target, sizeof(target) - 1) > 0) &&
           (strncmp(target, memfd, strlen(memfd)) == 0) &&
           (strstr(target, wanted) != NULL);
}

int xi_procfs_has_segment(pid_t pid, int fd, uint64_t id)
{
    char path[XI_PROCFS_PATH_MAX];

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
    return xi_procfs_links_to(path, id);
}

/* Opening some other file could have effects, so the name is checked first. It
 * is checked again, since the descriptor may have been replaced. */
int xi_procfs_open_segment(pid_t pid, int fd, uint64_t id)
{
    char        path[XI_PROCFS_PATH_MAX];
    struct stat info;
    int         ours;

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
    if (!xi_procfs_links_to(path, id)) {
        return -ENOENT;
    }

    ours = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (ours < 0) {
        return -errno;
    }

    snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", ours);
    if (!xi_procfs_links_to(path, id) || (fstat(ours, &info) != 0) ||
        (info.st_uid != geteuid())) {
        close(ours);
        return -EACCES;
    }
    return ours;
}

/* The start of one of a thread's files, or "" */
static const char *xi_procfs_read(pid_t pid, pid_t tid, const char *name,
                                  char text[XI_PROCFS_TEXT_MAX])
{
    char    path[XI_PROCFS_PATH_MAX];
    ssize_t length = 0;
    int     fd;

    snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, name);
    fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = read(fd, text, XI_PROCFS_TEXT_MAX - 1);
        close(fd);
    }

    text[(length > 0) ? length : 0] = '\0';
    return text;
}

/* A signal, a debugger and a control group's freezer all stop a thread on its
 * way back from the kernel, when its last call is over. */
int xi_procfs_is_outside_copy(pid_t pid, pid_t tid)
{
    char        text[XI_PROCFS_TEXT_MAX];
    const char *after_name =
            strrchr(xi_procfs_read(pid, tid, "stat", text), ')');
    char *end;
    long  call;

    if ((after_name != NULL) && (strncasecmp(after_name, ") T", 3) == 0)) {
        return 1;
    }

    xi_procfs_read(pid, tid, "wchan", text);
    if ((strcmp(text, "do_freezer_trap") == 0) ||
        (strcmp(text, "get_signal") == 0)) {
        return 1;
    }

    call = strtol(xi_procfs_read(pid, tid, "syscall", text), &end, 10);
    return (end != text) && (call != SYS_process_vm_readv) &&
           (call != SYS_process_vm_writev);
}
