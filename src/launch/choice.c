/* SPDX-License-Identifier: BSD-3-Clause */

#include "choice.h"

#include "job.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Patterns for a list that has one of these. A backslash says "no alias". */
#define XI_CHOICE_HAS(_names) "?(^)?(*,)@(" _names ")?(,*)"
#define XI_CHOICE_NAME        "?(\\\\)xrcinline"

static int xi_choice_allows(const char *list, const char *pattern)
{
    return (strcmp(list, "all") == 0) ||
           ((list[0] == '^') != (fnmatch(pattern, list, FNM_EXTMATCH) == 0));
}

int xi_choice_allows_name(const char *tls)
{
    return xi_choice_allows(tls, XI_CHOICE_HAS(XI_CHOICE_NAME));
}

int xi_choice_allows_memory(const char *tls)
{
    return xi_choice_allows(tls, XI_CHOICE_HAS(XI_CHOICE_NAME "|sm|shm"));
}

int xi_choice_allows_device(const char *devices, const char *name)
{
    char pattern[128];

    snprintf(pattern, sizeof(pattern), XI_CHOICE_HAS("%s"), name);
    return xi_choice_allows(devices, pattern);
}

void xi_choice_tell(const char *variable, const char *value)
{
    if ((getenv(XI_CHOICE_TOLD) == NULL) && xi_job_take_the_word()) {
        fprintf(stderr,
                "xrcinline: stepping aside: %s=%s leaves it out: unset "
                "that%s\n",
                variable, value,
                (value[0] == '^')                  ? "" :
                (strcmp(variable, "UCX_TLS") == 0) ? ", or add xrcinline" :
                                                     ", or add memory");
    }
}
