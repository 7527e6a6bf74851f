/* SPDX-License-Identifier: BSD-3-Clause */

#include "ompi.h"

#include "next.h"

#include <fnmatch.h>
#include <launch/conf.h>
#include <launch/job.h>
#include <launch/mca.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UCT_XRCINLINE_OMPI_ERROR (-1)

/* How mca_base_framework_t begins, in Open MPI 4 and 5 */
typedef struct {
    const char *project;
    const char *name;
} uct_xrcinline_ompi_framework_t;

UCT_XRCINLINE_EXPORT int
mca_base_framework_open(uct_xrcinline_ompi_framework_t *framework, int flags);

/* As it is loaded, UCX takes SIGSEGV, SIGHUP and others from the program, and
 * its standard output for warnings. Handing them back would be too late for a
 * runtime whose other threads fault on purpose. */
static const struct {
    const char *name;
    const char *value;
} uct_xrcinline_ompi_manners[] = { { "UCX_ERROR_SIGNALS", "" },
                                   { "UCX_DEBUG_SIGNO", "0" },
                                   { "UCX_LOG_FILE", "stderr" } };

#define UCT_XRCINLINE_OMPI_NUM_MANNERS \
    (sizeof(uct_xrcinline_ompi_manners) / sizeof(*uct_xrcinline_ompi_manners))

static _Thread_local int uct_xrcinline_ompi_is_choosing;

/* Open MPI 5's mpirun turns a --tune file into variables, but for those that
 * are set. Its ranks never hear of the file, so we give way in mpirun itself.
 */
static __attribute__((constructor)) void
uct_xrcinline_ompi_yield_to_tune(int argc, char **argv)
{
    int i;

    /* If we are loaded late, the program may have cut its arguments short. */
    for (i = 1; (i < argc) && (argv[i] != NULL); ++i) {
        if (fnmatch("?(-)-tune", argv[i], FNM_EXTMATCH) == 0) {
            xi_mca_yield_to_files(argv[i + 1]);
        } else if (fnmatch("--tune=*", argv[i], 0) == 0) {
            xi_mca_yield_to_files(strchr(argv[i], '=') + 1);
        }
    }
}

/* Only ob1 has fault tolerance and sessions. MPI_Init() has moved the state on
 * by now, and MPI_Session_init() leaves it. */
static int uct_xrcinline_ompi_needs_ob1(const void *caller)
{
    const bool *is_tolerant =
            uct_xrcinline_loader_next("ompi_ftmpi_enabled", NULL, caller);
    const int32_t *state =
            uct_xrcinline_loader_next("ompi_mpi_state", NULL, caller);

    return ((is_tolerant != NULL) && *is_tolerant) ||
           ((state != NULL) && (*state == 0) &&
            (uct_xrcinline_loader_next("MPI_Session_init", NULL, caller) !=
             NULL));
}

static int
uct_xrcinline_ompi_open_pml(__typeof__(mca_base_framework_open) *open,
                            uct_xrcinline_ompi_framework_t *pml, int flags)
{
    int               is_set[UCT_XRCINLINE_OMPI_NUM_MANNERS], ret;
    xi_conf_setting_t users;
    size_t            i;

    for (i = 0; i < UCT_XRCINLINE_OMPI_NUM_MANNERS; ++i) {
        is_set[i] =
                !xi_conf_find_ucx(uct_xrcinline_ompi_manners[i].name, &users) &&
                (setenv(uct_xrcinline_ompi_manners[i].name,
                        uct_xrcinline_ompi_manners[i].value, 0) == 0);
    }

    uct_xrcinline_ompi_is_choosing = 1;
    ret                            = open(pml, flags);
    uct_xrcinline_ompi_is_choosing = 0;

    for (i = 0; i < UCT_XRCINLINE_OMPI_NUM_MANNERS; ++i) {
        if (is_set[i]) {
            unsetenv(uct_xrcinline_ompi_manners[i].name);
        }
    }
    return ret;
}

/* For the pml, this reads its parameters, loads UCX, and calls ucp_init(). */
int mca_base_framework_open(uct_xrcinline_ompi_framework_t *framework,
                            int                             flags)
{
    const void                          *caller = __builtin_return_address(0);
    __typeof__(mca_base_framework_open) *next   = uct_xrcinline_loader_next(
              __func__, mca_base_framework_open, caller);

    if (next == NULL) {
        return UCT_XRCINLINE_OMPI_ERROR;
    }
    if (strcmp(framework->name, "pml") != 0) {
        return next(framework, flags);
    }

    if (uct_xrcinline_ompi_needs_ob1(caller)) {
        xi_mca_withdraw_all();
    }
    return (xi_mca_default(XI_MCA_PML) != NULL) ?
                   uct_xrcinline_ompi_open_pml(next, framework, flags) :
                   next(framework, flags);
}

/* UCP tells its resources only by printing them. */
static int uct_xrcinline_ompi_reaches_ranks(char *info)
{
    const char *useless = xi_job_spans_nodes() ?
                                  "@(@(cuda|rocm|gdr|ze)_*|*/@(lo|memory*))" :
                                  "@(@(cuda|rocm|gdr|ze)_*|@(self|cma|knem)/*)";
    char       *line;

    while ((line = strsep(&info, "\n")) != NULL) {
        if ((fnmatch("#* resource * */*", line, 0) == 0) &&
            (fnmatch(useless, strrchr(line, ' ') + 1, FNM_EXTMATCH) != 0)) {
            return 1;
        }
    }
    return 0;
}

int uct_xrcinline_ompi_decline(struct ucp_context *context, const void *caller)
{
    void (*print)(struct ucp_context *, FILE *),
            (*cleanup)(struct ucp_context *);
    char  *info;
    size_t size;
    FILE  *stream;
    int    declines;

    if (!uct_xrcinline_ompi_is_choosing ||
        (strcmp(xi_mca_default(XI_MCA_PML), XI_MCA_ANY_PML) != 0)) {
        return 0;
    }

    print   = uct_xrcinline_loader_next("ucp_context_print_info", NULL, caller);
    cleanup = uct_xrcinline_loader_next("ucp_cleanup", NULL, caller);
    if ((print == NULL) || (cleanup == NULL) ||
        ((stream = open_memstream(&info, &size)) == NULL)) {
        return 0;
    }

    print(context, stream);
    fclose(stream);
    declines = !uct_xrcinline_ompi_reaches_ranks(info);
    free(info);
    if (declines) {
        fputs("xrcinline: stepping aside: UCX has no device that reaches the "
              "other ranks: see to UCX_TLS and UCX_NET_DEVICES\n",
              stderr);
        cleanup(context);
        xi_mca_withdraw_all();
        uct_xrcinline_ompi_is_choosing = 0;
    }
    return declines;
}
