/* SPDX-License-Identifier: BSD-3-Clause */

#include "run_exec.h"

#include "installed.h"
#include "run_env.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XI_RUN_TOOL_PREFIX "xrcinline-"

/* Returns if none of these folders, with colons between, has the command. */
static void xi_run_try_folders(const char *folders, char **argv)
{
    char *copy = (folders != NULL) ? strdup(folders) : NULL;
    char *rest = copy, *folder, *path;

    while ((folder = strsep(&rest, ":")) != NULL) {
        path = xi_run_join(folder, '/', argv[0]);
        execvp(path, argv);
        free(path);
    }
    free(copy);
}

/* Our other tools are those of this installation, in PATH or not. */
static void xi_run_try_tools(char **argv)
{
    const char *self = xi_installed_self();
    char       *copy;

    if ((self != NULL) &&
        !strncmp(argv[0], XI_RUN_TOOL_PREFIX, strlen(XI_RUN_TOOL_PREFIX))) {
        copy = strdup(self);
        xi_run_try_folders(dirname(copy), argv);
        free(copy);
    }
}

/* mpirun gives its agent a program's name as it was typed, having found it in
 * the folders of --path, in PATH, or else in the current folder. */
void xi_run_exec(char **argv)
{
    int is_name = (strchr(argv[0], '/') == NULL);
    int error;

    if (is_name) {
        xi_run_try_tools(argv);
        xi_run_try_folders(getenv("OMPI_exec_path"), argv);
    }

    execvp(argv[0], argv);
    error = errno;
    if (is_name && (getenv("PMIX_RANK") != NULL)) {
        xi_run_try_folders(".", argv);
    }

    xi_run_die((error == ENOENT) ? XI_RUN_NOT_FOUND : XI_RUN_CANNOT_RUN,
               "cannot run '%s': %s", argv[0], strerror(error));
}
