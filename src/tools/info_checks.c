/* SPDX-License-Identifier: BSD-3-Clause */

/* The traps that keep a job from using xrcinline, or from being fast. */

#include "xrcinline_config.h"

#include "info.h"

#include <errno.h>
#include <launch/conf.h>
#include <os/compiler.h>
#include <os/process.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

void xi_info_note(xi_info_t *info, const char *name, xi_info_status_t status,
                  const char *remedy, const char *format, ...)
{
    xi_info_check_t       *check = &info->checks[info->num_checks];
    const xi_info_check_t *earlier;
    va_list                args;

    if (info->num_checks == XI_INFO_MAX_CHECKS) {
        return;
    }

    *check = (xi_info_check_t){ .name   = name,
                                .status = status,
                                .remedy = (status != XI_INFO_OK) ? remedy :
                                                                   NULL };
    va_start(args, format);
    vsnprintf(check->finding, sizeof(check->finding), format, args);
    va_end(args);

    /* UCX logs the same each time that it meets a cause. */
    for (earlier = info->checks; earlier < check; ++earlier) {
        if (strcmp(earlier->finding, check->finding) == 0) {
            return;
        }
    }
    ++info->num_checks;
}

void xi_info_ask(const char *command, const char *const *prefixes,
                 char (*values)[64], size_t              count)
{
    /* NOLINTNEXTLINE(cert-env33-c): it is fixed, and found as the user would */
    FILE       *output = popen(command, "re");
    char        line[1024];
    const char *value;
    size_t      i;

    memset(values, 0, count * sizeof(*values));
    while ((output != NULL) && (fgets(line, sizeof(line), output) != NULL)) {
        for (i = 0; i < count; ++i) {
            if (strncmp(line, prefixes[i], strlen(prefixes[i])) == 0) {
                value = line + strlen(prefixes[i]);
                value += strspn(value, " \t");
                snprintf(values[i], sizeof(values[i]), "%.*s",
                         (int)strcspn(value, " \n"), value);
            }
        }
    }
    if (output != NULL) {
        pclose(output);
    }
}

void xi_info_check_ucx(xi_info_t *info)
{
    static const char *const prefixes[] = { "# Library version: ", "# Version ",
                                            "# UCT version=" };
    static const char remedy[] = "rebuild xrcinline with --with-ucx, or see to "
                                 "PATH and LD_LIBRARY_PATH";
    char              found[3][64];
    const char       *in_path;

    xi_info_ask("ucx_info -v 2>/dev/null", prefixes, found, 3);
    in_path = found[0][0] ? found[0] : found[1][0] ? found[1] : found[2];
    info->ucx_version = ucp_get_version_string();
    if (strcmp(info->ucx_version, XRCINLINE_UCX_VERSION) != 0) {
        xi_info_note(info, "ucx", XI_INFO_ERROR, remedy,
                     "built for UCX %s, but programs load UCX %s",
                     XRCINLINE_UCX_VERSION, info->ucx_version);
    } else if ((in_path[0] != '\0') &&
               (strcmp(in_path, XRCINLINE_UCX_VERSION) != 0)) {
        xi_info_note(info, "ucx", XI_INFO_WARNING, remedy,
                     "built for UCX %s, but the ucx_info in PATH is %s, and "
                     "your MPI may use that one",
                     XRCINLINE_UCX_VERSION, in_path);
    } else {
        xi_info_note(info, "ucx", XI_INFO_OK, NULL,
                     "UCX %s is what it was built for", info->ucx_version);
    }
}

void xi_info_check_switch(xi_info_t *info)
{
    xi_conf_setting_t off;

    if (xi_conf_is_off(&off)) {
        xi_info_note(info, "switch", XI_INFO_ERROR,
                     "to turn it on, remove that setting and leave out --off",
                     "xrcinline is turned off, by " XI_CONF_SWITCH "=%s in %s",
                     off.value,
                     (off.path[0] != '\0') ? off.path : "the environment");
    } else {
        xi_info_note(info, "switch", XI_INFO_OK, NULL,
                     "xrcinline is not turned off");
    }
}

/* Ranks are siblings, and a parent may have more rights. Returns an errno. */
static int xi_info_try_copy(void)
{
    xi_process_t sibling = { .id_address = (uintptr_t)xi_process_id() };
    int          ready[2], status = 0;
    uint64_t     word;
    struct iovec remote;
    pid_t        reader;
    ssize_t      moved;

    if ((pipe(ready) != 0) || ((sibling.pid = fork()) < 0)) {
        return errno;
    }
    if (sibling.pid == 0) {
        xi_process_allow_copies();
        alarm(10);
        _exit((write(ready[1], xi_process_id(), sizeof(word)) < 0) ?
                      EXIT_FAILURE :
                      pause());
    }

    close(ready[1]);
    reader =
            (read(ready[0], &sibling.id, sizeof(sibling.id)) > 0) ? fork() : -1;
    if (reader == 0) {
        remote = xi_process_range(sibling.id_address, sizeof(word));
        moved  = xi_process_copy(&sibling, 0,
                                 &(struct iovec){ &word, sizeof(word) }, &remote,
                                 1);
        _exit((moved == 0) ? EFAULT : (int)-xi_min(moved, 0));
    }

    status = ((reader > 0) && (waitpid(reader, &status, 0) > 0) &&
              WIFEXITED(status)) ?
                     WEXITSTATUS(status) :
                     EPERM;
    kill(sibling.pid, SIGKILL);
    waitpid(sibling.pid, NULL, 0);
    close(ready[0]);
    return status;
}

void xi_info_check_copies(xi_info_t *info)
{
    int error = xi_info_try_copy();

    if (error == 0) {
        xi_info_note(info, "copies", XI_INFO_OK, NULL,
                     "processes may copy across");
    } else {
        xi_info_note(info, "copies", XI_INFO_WARNING,
                     "allow process_vm_readv and ptrace in the container, and "
                     "keep kernel.yama.ptrace_scope below 2; if the sandbox "
                     "kills for these calls, set UCX_XRCINLINE_SHM_COPY=ring",
                     "copying across processes is denied (%s), so large "
                     "messages are slower",
                     strerror(error));
    }
}

void xi_info_check_memlock(xi_info_t *info)
{
    struct rlimit           limit = { RLIM_INFINITY, RLIM_INFINITY };
    const xi_info_device_t *device;
    size_t                  needed = 0;

    for (device = info->devices; device < info->devices + info->num_devices;
         ++device) {
        if (info->uses_verbs && xi_info_is_verbs(device)) {
            needed += xi_info_needs(info, device,
                                    strcmp(device->mode, "xrc") == 0)
                              .bytes +
                      device->growth_bytes;
        }
    }

    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY) {
        xi_info_note(info, "memlock", XI_INFO_OK, NULL,
                     "locked memory is unlimited");
    } else if (needed == 0) {
        xi_info_note(info, "memlock", XI_INFO_OK, NULL,
                     "the limit is %zu KiB, and no device of ours that a job "
                     "would use locks memory",
                     (size_t)limit.rlim_cur >> 10);
    } else {
        xi_info_note(info, "memlock",
                     (limit.rlim_cur < needed) ? XI_INFO_WARNING : XI_INFO_OK,
                     "set 'ulimit -l unlimited', also for the daemon that "
                     "starts the ranks",
                     "the limit is %zu KiB, and a rank may lock %zu KiB beside "
                     "its own buffers",
                     (size_t)limit.rlim_cur >> 10, needed >> 10);
    }
}
