/* SPDX-License-Identifier: BSD-3-Clause */

#include "settings.h"

#include "fault.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SH_ENV_MAX_INLINE "XRCINLINE_SOFTHCA_MAX_INLINE"
#define SH_ENV_FABRIC     "XRCINLINE_SOFTHCA_FABRIC"
#define SH_ENV_LEAKS      "XRCINLINE_SOFTHCA_LEAKS"
#define SH_ENV_COUNTS     "XRCINLINE_SOFTHCA_COUNTS"
#define SH_ENV_LOSE_ACKS  "XRCINLINE_SOFTHCA_LOSE_ACKS"
#define SH_ENV_CM_PACKETS "XRCINLINE_SOFTHCA_CM_PACKETS"
#define SH_ENV_CM_TIMEOUT "XRCINLINE_SOFTHCA_CM_TIMEOUT"
#define SH_ENV_FAILOVER   "XRCINLINE_SOFTHCA_FAILOVER"
#define SH_ENV_SUBNETS    "XRCINLINE_SOFTHCA_SUBNETS"
#define SH_ENV_LINK_LOCAL "XRCINLINE_SOFTHCA_LINK_LOCAL"
#define SH_ENV_MEMLOCK    "XRCINLINE_SOFTHCA_AMPLE_MEMLOCK"

/* The kernel's: 4.096 us times 2 to the power of 20 */
#define SH_CM_TIMEOUT_MSEC     4295
#define SH_CM_MAX_TIMEOUT_MSEC 1000000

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
static int sh_read_number(const char *name, unsigned long min,
                          unsigned long max, unsigned *value)
{
    const char   *text = sh_getenv(name, NULL);
    unsigned long number;

    if (text == NULL) {
        return 1;
    }
    if (!sh_parse_number(text, max, &number) || (number < min)) {
        sh_say("%s=%s is not allowed: set it to a number from %lu to %lu", name,
               text, min, max);
        return 0;
    }

    *value = number;
    return 1;
}

/* Its place in a list that ends with NULL, or -1. The text may be NULL. */
static int sh_find_word(const char *text, const char *const *words)
{
    int i;

    for (i = 0; (text != NULL) && (words[i] != NULL); ++i) {
        if (strcasecmp(text, words[i]) == 0) {
            return i;
        }
    }
    return -1;
}

static int sh_read_switch(const char *name, int *value)
{
    static const char *const words[] = {
        "n", "y", "no", "yes", "0", "1", NULL
    };
    const char *text  = sh_getenv(name, "n");
    int         index = sh_find_word(text, words);

    if (index < 0) {
        sh_say("%s=%s is not allowed: set it to y or n", name, text);
        return 0;
    }

    *value = index % 2;
    return 1;
}

/* FATE:KIND:N, FATE:KIND:FIRST-LAST or FATE:KIND:/PERIOD */
static int sh_add_packet_rule(sh_network_t *network, char *text)
{
    /* In the order of their enums */
    static const char *const fates[] = { "lose", "delay", "repeat", NULL };
    static const char *const kinds[] = { "req",  "rep",  "rtu", "rej",
                                         "dreq", "drep", "any", NULL };
    int                      fate    = sh_find_word(strsep(&text, ":"), fates);
    int                      kind    = sh_find_word(strsep(&text, ":"), kinds);
    int                      is_period = (text != NULL) && (text[0] == '/');
    const char              *from      = strsep(&text, is_period ? "" : "-");
    unsigned long            first, last;

    if ((network->num_rules == SH_CM_MAX_RULES) || (fate < 0) || (kind < 0) ||
        (from == NULL) ||
        !sh_parse_number(from + is_period, UINT32_MAX, &first) ||
        !sh_parse_number((text != NULL) ? text : from + is_period, UINT32_MAX,
                         &last) ||
        (first == 0) || (last < first)) {
        return 0;
    }

    network->rules[network->num_rules].fate   = fate;
    network->rules[network->num_rules].kind   = kind;
    network->rules[network->num_rules].period = is_period ? first : 0;
    network->rules[network->num_rules].first  = first;
    network->rules[network->num_rules++].last = last;
    return 1;
}

static int sh_read_lost_acks(sh_lost_acks_t *lost)
{
    const char   *text = sh_getenv(SH_ENV_LOSE_ACKS, "0:0");
    char          copy[32], *count = copy;
    unsigned long length, number;

    snprintf(copy, sizeof(copy), "%s", text);
    if (!sh_parse_number(strsep(&count, ":"), UINT32_MAX, &length) ||
        (count == NULL) || !sh_parse_number(count, UINT32_MAX, &number)) {
        sh_say(SH_ENV_LOSE_ACKS
               "=%s is not allowed: give BYTES:COUNT, such as 100:1",
               text);
        return 0;
    }

    *lost = (sh_lost_acks_t){ length, number };
    return 1;
}

static int sh_read_packet_rules(sh_network_t *network)
{
    const char *text  = sh_getenv(SH_ENV_CM_PACKETS, NULL);
    char       *copy  = (text != NULL) ? strdup(text) : NULL;
    char       *rest  = copy;
    int         valid = (text == NULL) || (copy != NULL);

    while (valid && (rest != NULL)) {
        valid = sh_add_packet_rule(network, strsep(&rest, ","));
    }
    free(copy);

    if (!valid) {
        sh_say(SH_ENV_CM_PACKETS
               "=%s is not allowed: give up to %d of "
               "FATE:KIND:N, with commas between. FATE is lose, delay or "
               "repeat; KIND is req, rep, rtu, rej, dreq, drep or any; N is a "
               "number from 1, a range such as 2-5, or a period such as /10",
               text, SH_CM_MAX_RULES);
    }
    return valid;
}

static int sh_read_subnets(sh_network_t *network)
{
    /* In the order of their enum */
    static const char *const words[] = { "routed", "separate", "shared", NULL };
    const char              *text    = sh_getenv(SH_ENV_SUBNETS, "routed");
    int                      index   = sh_find_word(text, words);

    if (index < 0) {
        sh_say(SH_ENV_SUBNETS
               "=%s is not allowed: set it to routed, separate or shared",
               text);
        return 0;
    }

    network->subnets = index;
    return 1;
}

static int sh_read_network(sh_network_t *network)
{
    network->timeout_msec = SH_CM_TIMEOUT_MSEC;
    return sh_read_number(SH_ENV_CM_TIMEOUT, 1, SH_CM_MAX_TIMEOUT_MSEC,
                          &network->timeout_msec) &&
           sh_read_number(SH_ENV_FAILOVER, 1, UINT32_MAX,
                          &network->failover_at) &&
           sh_read_subnets(network) && sh_read_packet_rules(network);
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
            sh_read_number(SH_ENV_NODE, 0, SH_MAX_NODES - 1,
                           &sh_current.node) &&
            sh_read_number(SH_ENV_MAX_INLINE, 0, SH_MAX_INLINE,
                           &sh_current.profile.max_inline) &&
            sh_read_number(SH_ENV_MEMLOCK, 1, UINT32_MAX,
                           &sh_current.ample_memlock_kib) &&
            sh_read_switch(SH_ENV_LEAKS, &sh_current.list_leaks) &&
            sh_read_switch(SH_ENV_COUNTS, &sh_current.prints_counts) &&
            sh_read_switch(SH_ENV_LINK_LOCAL, &sh_current.link_local) &&
            sh_read_network(&sh_current.network) &&
            sh_read_lost_acks(&sh_current.lost_acks) &&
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

union ibv_gid sh_settings_gid(uint32_t ip)
{
    union ibv_gid link_local = { .global = { htobe64(SH_LINK_LOCAL_PREFIX),
                                             htobe64(ip) } };

    return sh_settings()->link_local ? link_local : sh_gid(ip);
}
