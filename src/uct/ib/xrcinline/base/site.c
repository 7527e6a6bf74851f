/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "site.h"

#include <launch/choice.h>
#include <launch/conf.h>
#include <ucs/debug/log.h>
#include <ucs/sys/string.h>

#include <pthread.h>
#include <stdlib.h>

int uct_xrcinline_site_is_news(const char *name)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char            seen[2048];
    char                   word[128];
    int                    is_news;

    ucs_snprintf_safe(word, sizeof(word), "<%s>", name);
    pthread_mutex_lock(&lock);
    is_news = (strstr(seen, word) == NULL);
    if (is_news) {
        ucs_strncpy_zero(seen + strlen(seen), word,
                         sizeof(seen) - strlen(seen));
    }
    pthread_mutex_unlock(&lock);
    return is_news;
}

void uct_xrcinline_site_warn(const char *name, const char *port,
                             const char *why)
{
    if (uct_xrcinline_site_is_news(name)) {
        ucs_warn("xrcinline: %s does not follow UCX_IB_%s, since %s; "
                 "UCX_XRCINLINE_%s outranks that setting",
                 port, name, why, name);
    }
}

int uct_xrcinline_site_get(const char *name, const char *port, int max)
{
    xi_conf_setting_t setting;
    char              variable[64], *end;
    long              value;

    ucs_snprintf_safe(variable, sizeof(variable), "UCX_IB_%s", name);
    if (!xi_conf_find_ucx(variable, &setting) || (setting.value[0] == '\0') ||
        (strcasecmp(setting.value, "auto") == 0)) {
        return -1;
    }

    value = strtol(setting.value, &end,
                   (strncasecmp(setting.value, "0x", 2) == 0) ? 16 : 10);
    if ((*end != '\0') || (value < 0) || (value > max)) {
        uct_xrcinline_site_warn(name, port,
                                "its value is not a number in the range");
        return -1;
    }
    return (int)value;
}

int uct_xrcinline_site_allows(const char *port)
{
    xi_conf_setting_t setting;

    return !xi_conf_find_ucx("UCX_NET_DEVICES", &setting) ||
           xi_choice_allows_device(setting.value, port);
}
