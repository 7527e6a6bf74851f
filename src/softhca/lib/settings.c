/* SPDX-License-Identifier: BSD-3-Clause */

#include "settings.h"

#include "fault.h"

#include <errno.h>
#include <pthread.h>
#include <softhca/protocol.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SH_ENV_MAX_INLINE "XRCINLINE_SOFTHCA_MAX_INLINE"
#define SH_ENV_FABRIC     "XRCINLINE_SOFTHCA_FABRIC"
#define SH_ENV_LEAKS      "XRCINLINE_SOFTHCA_LEAKS"

static sh_settings_t sh_current;
static int           sh_current_is_valid;

void sh_say(const char *format, ...)
{
    int     error = errno;
    char    text[512];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    dprintf(2, "softhca: %s\n", text);
    errno = error;
}

static const char *sh_getenv(const char *name, const char *fallback)
{
    const char *value = getenv(name);

    return ((value != NULL) && (*value != '\0')) ? value : fallback;
}

/* Leaves the value alone if the variable is not set. */
static int sh_read_number(const char *name, unsigned long max, unsigned *value)
{
    const char   *text = sh_getenv(name, NULL);
    unsigned long number;

    if (text == NULL) {
        return 1;
    }
    if (!sh_parse_number(text, max, &number)) {
        sh_say("%s=%s is not allowed: set it to a number from 0 to %lu", name,
               text, max);
        return 0;
    }

    *value = number;
    return 1;
}

static int sh_read_switch(const char *name, int *value)
{
    static const char *const words[] = { "n", "y", "no", "yes", "0", "1" };
    const char              *text    = sh_getenv(name, "n");
    unsigned                 i;

    for (i = 0; i < sizeof(words) / sizeof(*words); ++i) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = (i % 2) != 0;
            return 1;
        }
    }

    sh_say("%s=%s is not allowed: set it to y or n", name, text);
    return 0;
}

static void sh_settings_read(void)
{
    const char         *name    = sh_getenv(SH_ENV_PROFILE, "xrc");
    const sh_profile_t *profile = sh_profile_find(name);

    if (profile == NULL) {
        sh_say(SH_ENV_PROFILE "=%s is not a profile; these are:", name);
        sh_profile_list(stderr);
        return;
    }

    sh_current.profile = *profile;
    sh_current.fabric  = strdup(sh_getenv(SH_ENV_FABRIC, ""));
    if ((sh_current.fabric == NULL) ||
        (strlen(sh_current.fabric) > SH_MAX_FABRIC_NAME)) {
        sh_say(SH_ENV_FABRIC " is too long: use at most %d bytes",
               SH_MAX_FABRIC_NAME);
        return;
    }

    sh_current_is_valid =
            sh_read_number(SH_ENV_NODE, SH_MAX_NODES - 1, &sh_current.node) &&
            sh_read_number(SH_ENV_MAX_INLINE, SH_MAX_INLINE,
                           &sh_current.profile.max_inline) &&
            sh_read_switch(SH_ENV_LEAKS, &sh_current.list_leaks) &&
            sh_fault_configure(sh_getenv(SH_ENV_FAIL, NULL));
}

const sh_settings_t *sh_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, sh_settings_read);
    if (!sh_current_is_valid) {
        errno = EINVAL;
        return NULL;
    }
    return &sh_current;
}
