/* SPDX-License-Identifier: BSD-3-Clause */

#include "run_ompi.h"

#include "installed.h"
#include "run_env.h"
#include "run_pml.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Only variables that start with OMPI_MCA_ reach spawned ranks on other hosts.
 */
#define XI_RUN_COPY_PREFIX    "OMPI_MCA_xrcinline"
#define XI_RUN_SETTING_PREFIX "UCX_XRCINLINE_"

static int xi_run_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Call for each variable with this prefix and a plain name. The call may set
 * others. */
static void xi_run_for_each(const char *prefix,
                            void (*call)(const char *name, const char *value))
{
    char  *name;
    size_t i, length;

    for (i = 0; environ[i] != NULL; ++i) {
        for (length = 0; isalnum((unsigned char)environ[i][length]) ||
                         (environ[i][length] == '_');
             ++length) {
        }
        if (xi_run_starts_with(environ[i], prefix) &&
            (environ[i][length] == '=')) {
            name = strndup(environ[i], length);
            call(name, environ[i] + length + 1);
            free(name);
        }
    }
}

/* mpirun puts such a variable into a command for the other hosts' shells. So a
 * copy is an "x", and then the value with all but plain bytes as %XX. */
static void xi_run_give_setting(const char *name, const char *value)
{
    char  *copy = xi_run_join(XI_RUN_COPY_PREFIX, '_', name), *text;
    size_t size;
    FILE  *stream = open_memstream(&text, &size);

    fputc('x', stream);
    for (; *value != '\0'; ++value) {
        fprintf(stream,
                (isalnum((unsigned char)*value) ||
                 (strchr("_.,:/", *value) != NULL)) ?
                        "%c" :
                        "%%%02X",
                (unsigned char)*value);
    }
    fclose(stream);
    xi_run_set(copy, text);
    free(text);
    free(copy);
}

static void xi_run_take_setting(const char *copy, const char *text)
{
    char  *value;
    size_t size;
    FILE  *stream = open_memstream(&value, &size);

    for (text += (*text == 'x'); *text != '\0'; ++text) {
        if ((text[0] == '%') && (text[1] != '\0') && (text[2] != '\0')) {
            fputc((int)strtoul((char[]){ text[1], text[2], '\0' }, NULL, 16),
                  stream);
            text += 2;
        } else {
            fputc(*text, stream);
        }
    }
    fclose(stream);
    xi_run_default(copy + strlen(XI_RUN_COPY_PREFIX "_"), value);
    free(value);
}

void xi_run_ompi_reach_ranks(void)
{
    const char *self = xi_installed_self();
    const char *tls  = xi_run_tls_with_xrcinline();

    /* mpirun puts the path into a command for the other hosts' shells, between
     * double quotes, and then splits it at spaces. */
    if ((self == NULL) || (strpbrk(self, " \n\"$`\\!=") != NULL)) {
        fputs("xrcinline-run: mpirun cannot pass this program's path to other "
              "hosts: install it under a plainer one, or put it after mpirun\n",
              stderr);
        return;
    }

    /* For Open MPI 4, and for 5. An agent of the user's comes after ours. */
    xi_run_prepend("OMPI_MCA_orte_fork_agent", self, ' ');
    xi_run_prepend("PRTE_MCA_odls_base_exec_agent", self, ' ');

    xi_run_for_each(XI_RUN_SETTING_PREFIX, xi_run_give_setting);
    if (tls != NULL) {
        xi_run_give_setting("UCX_TLS", tls);
    }
}

/* Elsewhere, a setting that is missing has been unset on purpose. */
void xi_run_ompi_take_settings(void)
{
    if (getenv("PMIX_RANK") != NULL) {
        xi_run_for_each(XI_RUN_COPY_PREFIX "_UCX_", xi_run_take_setting);
    }
}

int xi_run_ompi_pass_option(const char *name, int is_given)
{
    char *copy = xi_run_join(XI_RUN_COPY_PREFIX, '_', name);

    is_given |= (getenv("PMIX_RANK") != NULL) && (getenv(copy) != NULL);
    if (is_given) {
        xi_run_set(copy, "y");
    }
    free(copy);
    return is_given;
}
