/* SPDX-License-Identifier: BSD-3-Clause */

#include "run_env.h"

#include "installed.h"

#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XI_RUN_MAX_VARIABLES 32

static const char *xi_run_names[XI_RUN_MAX_VARIABLES];
static int         xi_run_num_names;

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

static char *xi_run_join(const char *left, char separator, const char *right)
{
    char *text;

    if (asprintf(&text, "%s%c%s", left, separator, right) < 0) {
        xi_run_die(XI_RUN_FAILED, "out of memory");
    }
    return text;
}

static void xi_run_remember(const char *name)
{
    int i;

    for (i = 0; i < xi_run_num_names; ++i) {
        if (!strcmp(xi_run_names[i], name)) {
            return;
        }
    }
    if (xi_run_num_names == XI_RUN_MAX_VARIABLES) {
        xi_run_die(XI_RUN_FAILED, "too many variables");
    }
    xi_run_names[xi_run_num_names++] = name;
}

void xi_run_set(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0) {
        xi_run_die(XI_RUN_FAILED, "cannot set %s: %s", name, strerror(errno));
    }
    xi_run_remember(name);
}

static int xi_run_conf_sets(const char *folder, const char *name)
{
    int         found = 0;
    char       *line  = NULL;
    size_t      size  = 0;
    const char *text;
    char       *path;
    FILE       *file;

    if (folder == NULL) {
        return 0;
    }

    path = xi_run_join(folder, '/', "ucx.conf");
    file = fopen(path, "r");
    free(path);
    if (file == NULL) {
        return 0;
    }

    while (!found && (getline(&line, &size, file) >= 0)) {
        /* UCX also skips the byte order mark that some editors write. */
        text = line + strspn(line, " \t\xef\xbb\xbf");
        if (!strncmp(text, name, strlen(name))) {
            text += strlen(name);
            text += strspn(text, " \t");
            found = (*text == '=') || (*text == ':');
        }
    }

    free(line);
    fclose(file);
    return found;
}

/* The environment would override these files. A site's ucx.conf is not the
 * user's, and running this command is the way to depart from it. */
static int xi_run_user_conf_sets(const char *name)
{
    return xi_run_conf_sets(getenv("HOME"), name) ||
           xi_run_conf_sets(getenv("UCX_CONFIG_DIR"), name) ||
           xi_run_conf_sets(".", name);
}

void xi_run_default(const char *name, const char *value)
{
    if (getenv(name) != NULL) {
        xi_run_remember(name);
    } else if (!xi_run_user_conf_sets(name)) {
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

/* The dynamic loader splits LD_PRELOAD at colons and spaces. */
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

/* Last, because a sanitizer's runtime insists on being preloaded first */
static void xi_run_append(const char *name, const char *path)
{
    const char *old = getenv(name);
    char       *list;

    if (strpbrk(path, ": ") != NULL) {
        xi_run_die(XI_RUN_FAILED,
                   "%s cannot hold '%s': install under a path with no space or "
                   "colon",
                   name, path);
    }

    if ((old == NULL) || (*old == '\0')) {
        xi_run_set(name, path);
    } else if (xi_run_list_has(old, path)) {
        xi_run_remember(name);
    } else {
        list = xi_run_join(old, ':', path);
        xi_run_set(name, list);
        free(list);
    }
}

void xi_run_preload(const char *library)
{
    char *path = xi_run_find(library);

    xi_run_append("LD_PRELOAD", path);
    free(path);
}

/* Setting the variable would hide what a ucx.conf gives it. */
void xi_run_add_folder_of(const char *name, const char *library)
{
    char *path = xi_run_find(library);

    if ((getenv(name) == NULL) && xi_run_user_conf_sets(name)) {
        xi_run_append("LD_PRELOAD", path);
    } else {
        xi_run_append(name, dirname(path));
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
    const char *value;
    int         i;

    for (i = 0; i < xi_run_num_names; ++i) {
        value = getenv(xi_run_names[i]);
        if (value != NULL) {
            printf("%s=", xi_run_names[i]);
            xi_run_print_quoted(value);
            putchar('\n');
        }
    }
}
