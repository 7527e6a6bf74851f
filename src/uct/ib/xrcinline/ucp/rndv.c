/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "rndv.h"

#include "survey.h"

/* The variables of Open MPI, of MPICH's launcher and of srun. The first two may
 * run inside a Slurm step of another size. */
static int uct_xrcinline_rndv_job_is_on_one_node(void)
{
    static const struct {
        const char *ranks, *ranks_here;
    } launchers[] = { { "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE" },
                      { "PMI_SIZE", "MPI_LOCALNRANKS" },
                      { "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE" } };
    const char *ranks, *ranks_here;
    size_t      i;

    /* A spawned job's parent may be anywhere. */
    if ((getenv("OMPI_PARENT_PORT") != NULL) ||
        (getenv("PMI_SPAWNED") != NULL)) {
        return 0;
    }

    for (i = 0; i < ucs_static_array_size(launchers); ++i) {
        ranks      = getenv(launchers[i].ranks);
        ranks_here = getenv(launchers[i].ranks_here);
        if ((ranks != NULL) && (ranks_here != NULL)) {
            return strcmp(ranks, ranks_here) == 0;
        }
    }
    return 0;
}

int uct_xrcinline_rndv_is_ours(int is_intra_node)
{
    return (is_intra_node || uct_xrcinline_rndv_job_is_on_one_node()) &&
           (uct_xrcinline_survey_count("cuda_cpy") == 0) &&
           (uct_xrcinline_survey_count("rocm_cpy") == 0);
}
