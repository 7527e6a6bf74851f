/* SPDX-License-Identifier: BSD-3-Clause */

#include "xrcinline_config.h"

#include "run_ucx_conf.h"

#include "run_env.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define XI_RUN_TLS "UCX_TLS"

static int xi_run_has_conf(const char *folder)
{
    char *path;
    int   has_conf;

    if (folder == NULL) {
        return 0;
    }

    path     = xi_run_join(folder, '/', "ucx.conf");
    has_conf = (access(path, R_OK) == 0);
    free(path);
    return has_conf;
}

static __attribute__((noreturn)) void xi_run_ucx_info(int fd, int only_site)
{
    dup2(fd, STDOUT_FILENO);
    dup2(fd, STDERR_FILENO);
    if (!only_site || ((chdir("/") == 0) && (unsetenv("HOME") == 0) &&
                       (unsetenv("UCX_CONFIG_DIR") == 0))) {
        execl(XRCINLINE_UCX_INFO, "ucx_info", "-c", NULL);
    }
    _exit(XI_RUN_CANNOT_RUN);
}

/* The value as UCX reads it, to be freed, or NULL */
static char *xi_run_ask_tls(int only_site)
{
    char  *line = NULL, *value = NULL;
    size_t size = 0;
    FILE  *output;
    int    fds[2];
    pid_t  pid;

    if ((pipe2(fds, O_CLOEXEC) != 0) || ((pid = fork()) < 0)) {
        return NULL;
    }
    if (pid == 0) {
        xi_run_ucx_info(fds[1], only_site);
    }

    close(fds[1]);
    output = fdopen(fds[0], "r");
    while (getline(&line, &size, output) >= 0) {
        if (value == NULL) {
            sscanf(line, XI_RUN_TLS "=%m[^\n]", &value);
        }
    }
    free(line);
    fclose(output);
    waitpid(pid, NULL, 0);
    return value;
}

void xi_run_export_own_tls(void)
{
    char *with_own, *without;

    if ((getenv(XI_RUN_TLS) != NULL) ||
        (!xi_run_has_conf(getenv("HOME")) &&
         !xi_run_has_conf(getenv("UCX_CONFIG_DIR")) && !xi_run_has_conf("."))) {
        return;
    }

    with_own = xi_run_ask_tls(0);
    without  = xi_run_ask_tls(1);
    if ((with_own != NULL) && (without != NULL) &&
        (strcmp(with_own, without) != 0)) {
        xi_run_set(XI_RUN_TLS, with_own);
    }
    free(with_own);
    free(without);
}
