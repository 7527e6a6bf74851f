/* SPDX-License-Identifier: BSD-3-Clause */

#include "xrcinline_config.h"

#include "conf.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* With the bytes of UTF-8's byte order mark */
#define XI_CONF_SEPARATORS " \t\r\n=\xef\xbb\xbf"

/* The word after the name, or NULL if the line does not set it */
static const char *xi_conf_parse(char *line, const char *name)
{
    const char *previous = "-", *word;
    char       *rest;

    line[strcspn(line, "#")] = '\0';
    for (word     = strtok_r(line, XI_CONF_SEPARATORS, &rest); word != NULL;
         previous = word, word = strtok_r(NULL, XI_CONF_SEPARATORS, &rest)) {
        if ((previous[0] == '-') && (strcmp(word, name) == 0)) {
            word = strtok_r(NULL, XI_CONF_SEPARATORS, &rest);
            return (word != NULL) ? word : "";
        }
    }
    return NULL;
}

/* A section can name the CPUs that it is for, and only UCX tells them apart. If
 * in_effect is given, a line of such a section counts only with that value. */
static int xi_conf_read(const char *folder, const char *file, const char *name,
                        const char *in_effect, xi_conf_setting_t *setting)
{
    char        path[PATH_MAX], *line = NULL;
    size_t      size     = 0;
    int         is_found = 0, has_condition = 0;
    const char *value;
    FILE       *stream;

    if (folder == NULL) {
        return 0;
    }

    snprintf(path, sizeof(path), "%s/%s", folder, file);
    stream = fopen(path, "re");
    if (stream == NULL) {
        return 0;
    }

    while (getline(&line, &size, stream) >= 0) {
        value = line + strspn(line, XI_CONF_SEPARATORS);
        if ((value[0] == '[') ||
            (isalpha(value[0]) && (strncmp(value, "UCX_", 4) != 0))) {
            has_condition = (value[0] != '[');
        }

        value = xi_conf_parse(line, name);
        if ((value != NULL) && (!has_condition || (in_effect == NULL) ||
                                (strcmp(value, in_effect) == 0))) {
            snprintf(setting->word, sizeof(setting->word), "%s", value);
            setting->value = setting->word;
            memcpy(setting->path, path, sizeof(path));
            is_found = 1;
        }
    }
    free(line);
    fclose(stream);
    return is_found;
}

int xi_conf_find(const char *folder, const char *file, const char *name,
                 xi_conf_setting_t *setting)
{
    return xi_conf_read(folder, file, name, NULL, setting);
}

static int xi_conf_find_own(const char *name, const char *in_effect,
                            xi_conf_setting_t *setting)
{
    const char *value = getenv(name);

    if (value != NULL) {
        setting->value   = value;
        setting->path[0] = '\0';
        return 1;
    }

    return xi_conf_read(".", "ucx.conf", name, in_effect, setting) ||
           xi_conf_read(getenv("UCX_CONFIG_DIR"), "ucx.conf", name, in_effect,
                        setting) ||
           xi_conf_read(getenv("HOME"), "ucx.conf", name, in_effect, setting);
}

int xi_conf_find_ucx(const char *name, xi_conf_setting_t *setting)
{
    return xi_conf_find_own(name, NULL, setting) ||
           xi_conf_find(XRCINLINE_UCX_CONF_DIR, "ucx.conf", name, setting);
}

/* "all" in a file is no choice: 'ucx_info -c' writes it. */
int xi_conf_find_own_tls(const char *in_effect, xi_conf_setting_t *setting)
{
    return xi_conf_find_own("UCX_TLS", in_effect, setting) &&
           ((setting->path[0] == '\0') || (strcmp(setting->value, "all") != 0));
}

int xi_conf_is_off(xi_conf_setting_t *setting)
{
    return xi_conf_find_ucx(XI_CONF_SWITCH, setting) &&
           (fnmatch("@(n|no|off|0)", setting->value,
                    FNM_EXTMATCH | FNM_CASEFOLD) == 0);
}
