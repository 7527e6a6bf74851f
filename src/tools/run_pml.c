/* SPDX-License-Identifier: BSD-3-Clause */

#include "xrcinline_config.h"

#include "run_pml.h"

#include "run_env.h"

#include <launch/choice.h>
#include <launch/conf.h>
#include <launch/job.h>
#include <launch/mca.h>
#include <stdlib.h>
#include <string.h>

const char *xi_run_tls_with_xrcinline(void)
{
    static xi_conf_setting_t tls;

    return (xi_conf_find_own_tls("", &tls) && (tls.value[0] != '^') &&
            (strstr(tls.value, "xrcinline") != NULL)) ?
                   tls.value :
                   NULL;
}

/* Open MPI needs one PML on all ranks. So a rank that may be alone in doing
 * without xrcinline stays with UCX. */
static int xi_run_job_does_without_us(const char *command, int has_verbs)
{
    const char       *variable = XI_CONF_SWITCH;
    xi_conf_setting_t cause;

    if (!xi_conf_is_off(&cause)) {
        if (!xi_conf_find_own_tls("", &cause) ||
            xi_choice_allows_memory(cause.value) ||
            (has_verbs && xi_choice_allows_name(cause.value))) {
            return 0;
        }

        /* The plugin would say so too, but Open MPI may now never load it. */
        variable = "UCX_TLS";
        if (command != NULL) {
            xi_choice_tell(variable, cause.value);
            setenv(XI_CHOICE_TOLD, "y", 1);
        }
    }
    return !xi_job_is_rank() ||
           xi_job_shares((cause.path[0] == '\0') ? variable : NULL);
}

/* A rank may find a synonym from mpirun's command line beside our default. */
static void xi_run_give_default(xi_mca_id_t id, const char *value)
{
    const xi_mca_param_t *param = &xi_mca_params[id];

    if ((param->synonym != NULL) && (getenv(param->synonym) != NULL)) {
        xi_mca_withdraw(id);
    } else if ((value != NULL) && (getenv(param->record) == NULL)) {
        if ((getenv(param->variable) != NULL) ||
            xi_mca_is_in_file(id, getenv("HOME"), ".openmpi/mca-params.conf")) {
            xi_mca_withdraw(id);
        } else {
            xi_run_set(param->variable, value);
            xi_run_set(param->record, value);
        }
    }

    xi_run_show(param->variable);
    xi_run_show(param->record);
}

/* The files that this job names, as with mpirun's --tune and -am */
static void xi_run_yield_to_job_files(void)
{
    xi_mca_yield_to_files(getenv(XI_MCA_PREFIX "mca_base_envar_file_prefix"));
    xi_mca_yield_to_files(getenv(XI_MCA_PREFIX "mca_base_param_file_prefix"));
    xi_mca_yield_to_files(getenv(XI_MCA_PREFIX "mca_base_param_files"));
    xi_mca_yield_to_files(getenv(XI_MCA_PREFIX "mca_param_files"));
}

/* The loader does this too, but is too late for an Open MPI that has UCX linked
 * into its library. */
static void xi_run_keep_log_from_output(void)
{
    xi_conf_setting_t users;

    if ((getenv("PMIX_RANK") != NULL) && (xi_mca_default(XI_MCA_PML) != NULL) &&
        !xi_conf_find_ucx("UCX_LOG_FILE", &users)) {
        xi_run_set("UCX_LOG_FILE", "stderr");
    }
}

/*
 * Components are chosen by priority, so that one which declines leaves the job
 * to the next. With "any" transport, ucx has 19, or 51 on the adapters that it
 * knows. Below that comes ob1, and between them cm, where it has a fabric of
 * its own, such as Omni-Path, on which UCX would fall back to TCP.
 */
void xi_run_choose_pml(const char *command, int has_verbs, int is_comparison)
{
    /* A job that names xrcinline is to fail, and not to run without it. Only a
     * UCX that lacks threads would decline with no word of the cause. */
    int insists =
            (xi_run_tls_with_xrcinline() != NULL) && XRCINLINE_UCX_HAS_THREADS;

    /* With the rdma component, Open MPI 4.1's OpenSHMEM crashes as it ends. */
    int is_shmem =
            (command != NULL) && (!strcmp(basename(command), "oshrun") ||
                                  !strcmp(basename(command), "shmemrun"));

    const char *const values[XI_MCA_COUNT] = {
        [XI_MCA_PML]          = insists ? "ucx" : XI_MCA_ANY_PML,
        [XI_MCA_OB1_PRIORITY] = "18",
        [XI_MCA_UCX_TLS]      = "any",
        [XI_MCA_UCX_DEVICES]  = has_verbs ? "any" : NULL,
        [XI_MCA_OSC]          = is_shmem ? "ucx,sm" : NULL
    };
    xi_mca_id_t id;

    /* A new job owes nothing to what was decided for another. */
    for (id = 0; !xi_job_is_rank() && (id < XI_MCA_COUNT); ++id) {
        xi_mca_withdraw(id);
        unsetenv(xi_mca_params[id].record);
    }

    if ((getenv(xi_mca_params[XI_MCA_PML].record) == NULL) && !is_comparison &&
        xi_run_job_does_without_us(command, has_verbs)) {
        xi_mca_withdraw_all();
    }

    for (id = 0; id < XI_MCA_COUNT; ++id) {
        xi_run_give_default(id, values[id]);
    }
    xi_run_yield_to_job_files();
    xi_run_keep_log_from_output();
}
