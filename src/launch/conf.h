/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Looking for one setting in the files of UCX or of Open MPI, before either is
 * loaded. A line counts in any section, unless it sets UCX_TLS.
 */

#ifndef XI_CONF_H_
#define XI_CONF_H_

#include <limits.h>

#define XI_CONF_SWITCH "UCX_XRCINLINE_ENABLE"

typedef struct {
    const char *value;          /* in the environment, or the word below */
    char        word[1024];     /* a file's first one, which may be cut */
    char        path[PATH_MAX]; /* empty for the environment */
} xi_conf_setting_t;

/* Whether FOLDER/FILE has "name = value", "--mca name value" or "-x
 * name=value". The last of them goes to *setting. A NULL folder has no files.
 */
int xi_conf_find(const char *folder, const char *file, const char *name,
                 xi_conf_setting_t *setting);

/* The same for the environment and every ucx.conf, ranked as UCX ranks them */
int xi_conf_find_ucx(const char *name, xi_conf_setting_t *setting);

/* Whether the user has chosen UCX_TLS, in the environment or in a ucx.conf that
 * is not the site's. in_effect is the value that UCX has, or "" if unknown. */
int xi_conf_find_own_tls(const char *in_effect, xi_conf_setting_t *setting);

/* Whether the switch is off. If so, *setting says where. */
int xi_conf_is_off(xi_conf_setting_t *setting);

#endif
