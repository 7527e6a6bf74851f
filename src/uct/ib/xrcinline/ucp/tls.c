/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "tls.h"

#include "survey.h"

#include <fnmatch.h>

#define UCT_XRCINLINE_TLS_NEGATE '^'

/* The set that a transport or one of UCP's aliases is in, or 0 */
static unsigned uct_xrcinline_tls_set_of(const char *name)
{
    static const struct {
        const char *pattern;
        unsigned    set;
    } sets[] = { { UCT_XRCINLINE_NAME, UCT_XRCINLINE_TLS_OURS },
                 { "@(posix|sysv|mm|sm|shm)", UCT_XRCINLINE_TLS_SHM },
                 { "@(ib|rc|ud|dc)?([_:]*)", UCT_XRCINLINE_TLS_IB } };
    size_t i;

    /* A backslash says that the name is no alias. */
    name += (name[0] == '\\');
    for (i = 0; i < ucs_static_array_size(sets); ++i) {
        if (fnmatch(sets[i].pattern, name, FNM_EXTMATCH) == 0) {
            return sets[i].set;
        }
    }
    return 0;
}

/* Whether it lists what may be used, and not what may not */
static int uct_xrcinline_tls_is_positive(const char *tls)
{
    return (tls[0] != UCT_XRCINLINE_TLS_NEGATE) &&
           (strcmp(tls, UCT_XRCINLINE_ALL) != 0);
}

static void uct_xrcinline_tls_names(const char *tls, ucs_string_buffer_t *names)
{
    ucs_string_buffer_init(names);
    if (strcmp(tls, UCT_XRCINLINE_ALL) != 0) {
        ucs_string_buffer_appendf(names, "%s",
                                  tls + (tls[0] == UCT_XRCINLINE_TLS_NEGATE));
    }
}

static unsigned uct_xrcinline_tls_listed(const char *tls)
{
    ucs_string_buffer_t names;
    unsigned            sets = 0;
    char               *name;

    uct_xrcinline_tls_names(tls, &names);
    ucs_string_buffer_for_each_token(name, &names, ",") {
        sets |= uct_xrcinline_tls_set_of(name);
    }
    ucs_string_buffer_cleanup(&names);
    return sets;
}

unsigned uct_xrcinline_tls_named(const char *tls)
{
    return uct_xrcinline_tls_is_positive(tls) ? uct_xrcinline_tls_listed(tls) :
                                                0;
}

/* UCP warns of any name that it cannot find, even after a "^". Each of these is
 * both a component and a transport or an alias. */
static void
uct_xrcinline_tls_add_if_there(ucs_string_buffer_t *result, const char *name)
{
    if (uct_xrcinline_survey_count(name) > 0) {
        ucs_string_buffer_appendf(result, "%s,", name);
    }
}

/* The aliases for shared memory also stand for transports that stay. */
static void
uct_xrcinline_tls_add_rest_of(ucs_string_buffer_t *result, const char *alias)
{
    int is_sm = !strcmp(alias, "sm") || !strcmp(alias, "shm");

    if (is_sm || !strcmp(alias, "mm")) {
        uct_xrcinline_tls_add_if_there(result, "xpmem");
    }
    if (is_sm) {
        uct_xrcinline_tls_add_if_there(result, "knem");
        uct_xrcinline_tls_add_if_there(result, "cma");
    }
}

static void uct_xrcinline_tls_rewrite_positive(ucs_string_buffer_t *names,
                                               unsigned             dropped,
                                               ucs_string_buffer_t *result)
{
    char *name;

    if (!(dropped & UCT_XRCINLINE_TLS_OURS)) {
        ucs_string_buffer_appendf(result, UCT_XRCINLINE_NAME ",");
    }

    ucs_string_buffer_for_each_token(name, names, ",") {
        if (uct_xrcinline_tls_set_of(name) &
            (dropped | UCT_XRCINLINE_TLS_OURS)) {
            uct_xrcinline_tls_add_rest_of(result, name);
        } else {
            ucs_string_buffer_appendf(result, "%s,", name);
        }
    }
}

static void uct_xrcinline_tls_rewrite_negative(ucs_string_buffer_t *names,
                                               unsigned             dropped,
                                               ucs_string_buffer_t *result)
{
    char *name;

    ucs_string_buffer_appendf(result, "%c", UCT_XRCINLINE_TLS_NEGATE);
    ucs_string_buffer_for_each_token(name, names, ",") {
        if (uct_xrcinline_tls_set_of(name) != UCT_XRCINLINE_TLS_OURS) {
            ucs_string_buffer_appendf(result, "%s,", name);
        }
    }

    if (dropped & UCT_XRCINLINE_TLS_OURS) {
        ucs_string_buffer_appendf(result, UCT_XRCINLINE_NAME ",");
    }
    if (dropped & UCT_XRCINLINE_TLS_SHM) {
        uct_xrcinline_tls_add_if_there(result, "posix");
        uct_xrcinline_tls_add_if_there(result, "sysv");
    }
    if (dropped & UCT_XRCINLINE_TLS_IB) {
        uct_xrcinline_tls_add_if_there(result, "ib");
    }

    if (ucs_string_buffer_length(result) == 1) {
        ucs_string_buffer_reset(result);
        ucs_string_buffer_appendf(result, UCT_XRCINLINE_ALL);
    }
}

void uct_xrcinline_tls_rewrite(const char *tls, unsigned dropped,
                               ucs_string_buffer_t *result)
{
    ucs_string_buffer_t names;

    uct_xrcinline_tls_names(tls, &names);
    if (uct_xrcinline_tls_is_positive(tls)) {
        uct_xrcinline_tls_rewrite_positive(&names, dropped, result);
    } else {
        uct_xrcinline_tls_rewrite_negative(&names, dropped, result);
    }
    ucs_string_buffer_rtrim(result, ",");
    ucs_string_buffer_cleanup(&names);
}

void uct_xrcinline_tls_replace_ours(const char          *tls,
                                    ucs_string_buffer_t *result)
{
    if (uct_xrcinline_tls_named(tls) & UCT_XRCINLINE_TLS_OURS) {
        ucs_string_buffer_appendf(result, "sm,");
        uct_xrcinline_tls_add_if_there(result, "ib");
    }
    uct_xrcinline_tls_rewrite(tls, UCT_XRCINLINE_TLS_OURS, result);
}
