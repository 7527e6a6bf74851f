/* SPDX-License-Identifier: BSD-3-Clause */

#include "installed.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *xi_installed_join(const char *folder, const char *name)
{
    char *path;

    return (asprintf(&path, "%s/%s", folder, name) < 0) ? NULL : path;
}

const char *xi_installed_self(void)
{
    static char path[PATH_MAX];

    return realpath("/proc/self/exe", path);
}

char *xi_installed_library(const char *library)
{
    char  self[PATH_MAX], folder[PATH_MAX];
    char *guess = NULL, *path = NULL;

    if (realpath("/proc/self/exe", self) != NULL) {
        guess = xi_installed_join(dirname(self), XI_BINDIR_TO_LIBDIR);
    }
    if ((guess != NULL) && (realpath(guess, folder) != NULL)) {
        path = xi_installed_join(folder, library);
    }
    free(guess);

    if ((path != NULL) && (access(path, R_OK) == 0)) {
        return path;
    }
    free(path);
    return xi_installed_join(XI_LIBDIR, library);
}
