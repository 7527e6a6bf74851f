/* SPDX-License-Identifier: BSD-3-Clause */

#include "run_env.h"

#include "installed.h"

#include <envz.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Those that --print-env shows */
static char  *xi_run_names;
static size_t xi_run_names_size;

void xi_run_die(int status, const char *format, ...)
{
    va_list args;

    fputs("xrcinline-run: ", stderr);
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(status);
}

void xi_run_finish_output(int status)
{
    if (fflush(stdout) != 0) {
        xi_run_die(XI_RUN_FAILED, "cannot write: %s", strerror(errno));
    }
    exit(status);
}

char *xi_run_join(const char *left, char separator, const char *right)
{
    char *text;

    if (asprintf(&text, "%s%c%s", left, separator, right) < 0) {
        xi_run_die(XI_RUN_FAILED, "out of memory");
    }
    return text;
}

void xi_run_show(const char *name)
{
    if ((envz_entry(xi_run_names, xi_run_names_size, name) == NULL) &&
        (argz_add(&xi_run_names, &xi_run_names_size, name) != 0)) {
        xi_run_die(XI_RUN_FAILED, "out of memory");
    }
}

void xi_run_set(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0) {
        xi_run_die(XI_RUN_FAILED, "cannot set %s: %s", name, strerror(errno));
    }
    xi_run_show(name);
}

void xi_run_default(const char *name, const char *value)
{
    if (getenv(name) != NULL) {
        xi_run_show(name);
    } else {
        xi_run_set(name, value);
    }
}

static char *xi_run_find(const char *library)
{
    char *path = xi_installed_library(library);

    if ((path == NULL) || (access(path, R_OK) != 0)) {
        xi_run_die(XI_RUN_FAILED, "cannot read %s: %s; run 'make install'",
                   (path != NULL) ? path : library, strerror(errno));
    }
    return path;
}

/* Each list that we add to is split at colons or spaces. */
static int xi_run_list_has(const char *list, const char *path)
{
    size_t length;

    for (; *list != '\0'; list += length + (list[length] != '\0')) {
        length = strcspn(list, ": ");
        if ((length == strlen(path)) && !strncmp(list, path, length)) {
            return 1;
        }
    }
    return 0;
}

void xi_run_prepend(const char *name, const char *item, char separator)
{
    const char *old = getenv(name);
    char       *list;

    if ((old == NULL) || (*old == '\0')) {
        xi_run_set(name, item);
    } else if (xi_run_list_has(old, item)) {
        xi_run_show(name);
    } else {
        list = xi_run_join(item, separator, old);
        xi_run_set(name, list);
        free(list);
    }
}

/* Last, because a sanitizer's runtime insists on being preloaded first */
void xi_run_preload(const char *library)
{
    const char *old  = getenv("LD_PRELOAD");
    char       *path = xi_run_find(library), *list;

    if (strpbrk(path, ": ") != NULL) {
        xi_run_die(XI_RUN_FAILED,
                   "LD_PRELOAD cannot hold '%s': install under a path with no "
                   "space or colon",
                   path);
    }

    if ((old == NULL) || (*old == '\0') || xi_run_list_has(old, path)) {
        xi_run_prepend("LD_PRELOAD", path, ':');
    } else {
        list = xi_run_join(old, ':', path);
        xi_run_set("LD_PRELOAD", list);
        free(list);
    }
    free(path);
}

static void xi_run_print_quoted(const char *value)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyz"
                                "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/";

    if (value[strspn(value, plain)] == '\0') {
        fputs(value, stdout);
        return;
    }

    putchar('\'');
    for (; *value != '\0'; ++value) {
        if (*value == '\'') {
            fputs("'\\''", stdout);
        } else {
            putchar(*value);
        }
    }
    putchar('\'');
}

void xi_run_print_env(void)
{
    const char *name = NULL, *value;

    while ((name = argz_next(xi_run_names, xi_run_names_size, name)) != NULL) {
        value = getenv(name);
        if (value != NULL) {
            printf("%s=", name);
            xi_run_print_quoted(value);
            putchar('\n');
        }
    }
}
