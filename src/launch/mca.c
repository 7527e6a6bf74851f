/* SPDX-License-Identifier: BSD-3-Clause */

#include "mca.h"

#include "conf.h"

#include <stdlib.h>
#include <string.h>

#define XI_MCA_PARAM(_name, _synonym) \
    { \
        XI_MCA_PREFIX _name, _synonym, XI_MCA_PREFIX "xrcinline_gave_" _name \
    }

const xi_mca_param_t xi_mca_params[XI_MCA_COUNT] = {
    [XI_MCA_PML]          = XI_MCA_PARAM("pml", NULL),
    [XI_MCA_OB1_PRIORITY] = XI_MCA_PARAM("pml_ob1_priority", NULL),
    [XI_MCA_UCX_TLS] =
            XI_MCA_PARAM("pml_ucx_tls", XI_MCA_PREFIX "opal_common_ucx_tls"),
    [XI_MCA_UCX_DEVICES] = XI_MCA_PARAM("pml_ucx_devices", XI_MCA_PREFIX
                                        "opal_common_ucx_devices"),
    [XI_MCA_OSC]         = XI_MCA_PARAM("osc", NULL)
};

const char *xi_mca_default(xi_mca_id_t id)
{
    const char *value = getenv(xi_mca_params[id].variable);
    const char *given = getenv(xi_mca_params[id].record);

    return ((value != NULL) && (given != NULL) && (strcmp(value, given) == 0)) ?
                   value :
                   NULL;
}

void xi_mca_withdraw(xi_mca_id_t id)
{
    if (xi_mca_default(id) != NULL) {
        unsetenv(xi_mca_params[id].variable);
    }
    setenv(xi_mca_params[id].record, XI_MCA_NOT_GIVEN, 1);
}

void xi_mca_withdraw_all(void)
{
    xi_mca_id_t id;

    for (id = 0; id < XI_MCA_COUNT; ++id) {
        xi_mca_withdraw(id);
    }
}

int xi_mca_is_in_file(xi_mca_id_t id, const char *folder, const char *file)
{
    const char *const  variables[] = { xi_mca_params[id].variable,
                                       xi_mca_params[id].synonym, NULL };
    const char *const *variable;
    xi_conf_setting_t  setting;

    for (variable = variables; *variable != NULL; ++variable) {
        if (xi_conf_find(folder, file, *variable, &setting) ||
            xi_conf_find(folder, file, *variable + strlen(XI_MCA_PREFIX),
                         &setting)) {
            return 1;
        }
    }
    return 0;
}

void xi_mca_yield_to_files(const char *list)
{
    char *copy = (list != NULL) ? strdup(list) : NULL, *rest = copy, *file;
    xi_mca_id_t id;

    while ((file = strsep(&rest, ",:")) != NULL) {
        for (id = 0; id < XI_MCA_COUNT; ++id) {
            if ((xi_mca_default(id) != NULL) &&
                xi_mca_is_in_file(id, (file[0] == '/') ? "" : ".", file)) {
                xi_mca_withdraw(id);
            }
        }
    }
    free(copy);
}
