/* SPDX-License-Identifier: BSD-3-Clause */

/* Whether the MPI that is first in PATH would give its traffic to UCX. */

#include "info.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define XI_INFO_NOLOCAL_RISK \
    "a receive from MPI_ANY_SOURCE can then hang in MPICH 5.0.2, and shared " \
    "windows fail, over any transport"

/* The priority of Open MPI's ucx component, on a device that it does not know
 */
#define XI_INFO_UCX_PRIORITY 19

static void xi_info_check_open_mpi(xi_info_t *info)
{
    static const char *const prefixes[] = {
        "ompi:version:full:", "mca:pml:base:param:pml:value:",
        "mca:pml:ucx:param:pml_ucx_tls:value:",
        "mca:pml:ucx:param:pml_ucx_devices:value:",
        "mca:pml:ob1:param:pml_ob1_priority:value:"
    };
    static const char remedy[] =
            "start jobs through xrcinline-run, and set no pml or pml_* "
            "parameter, in OMPI_MCA_* or in your mca-params.conf";
    char        found[5][64];
    const char *version = found[0], *pml = found[1], *tls = found[2];

    xi_info_ask("ompi_info --parsable --all 2>/dev/null", prefixes, found, 5);
    if (version[0] == '\0') {
        xi_info_note(info, "openmpi", XI_INFO_OK, NULL,
                     "there is no MPI in PATH");
    } else if ((pml[0] != '\0') &&
               ((pml[0] == '^') == (strstr(pml, "ucx") != NULL))) {
        xi_info_note(info, "openmpi", XI_INFO_ERROR, remedy,
                     "Open MPI %s would not choose UCX: its pml is %s", version,
                     pml);
    } else if (tls[0] == '\0') {
        xi_info_note(
                info, "openmpi", XI_INFO_ERROR,
                "use one that was configured --with-ucx, and that can load UCX",
                "Open MPI %s has no UCX component", version);
    } else if (((strcmp(tls, "any") != 0) &&
                (strstr(tls, "xrcinline") == NULL)) ||
               ((strcmp(found[3], "any") != 0) &&
                (strtol(found[4], NULL, 10) >= XI_INFO_UCX_PRIORITY))) {
        /* It would, on the adapters that it knows. */
        xi_info_note(info, "openmpi",
                     (strstr(info->between_nodes, "/mlx") != NULL) ?
                             XI_INFO_WARNING :
                             XI_INFO_ERROR,
                     remedy,
                     "Open MPI %s chooses UCX only on certain adapters: its "
                     "pml_ucx_tls is %s, and its pml_ob1_priority is %s",
                     version, tls, found[4]);
    } else {
        xi_info_note(info, "openmpi", XI_INFO_OK, NULL,
                     "Open MPI %s chooses UCX", version);
    }
}

static int xi_info_mpich_has_no_local(void)
{
    const char *value = getenv("MPIR_CVAR_NOLOCAL");

    value = (value != NULL) ? value : getenv("MPIR_CVAR_NO_LOCAL");
    return (value != NULL) && (fnmatch("@(1|yes|true|on)", value,
                                       FNM_EXTMATCH | FNM_CASEFOLD) == 0);
}

/* A device such as "ch4:ucx,ofi" lists its networks, the default first. */
static void
xi_info_check_mpich(xi_info_t *info, const char *version, const char *device)
{
    const char *network  = getenv("MPIR_CVAR_CH4_NETMOD");
    int         uses_ucx = ((network != NULL) && (network[0] != '\0')) ?
                                   (strcasecmp(network, "ucx") == 0) :
                                   (fnmatch("ch4:ucx*", device, 0) == 0);

    if (strstr(device, "ucx") == NULL) {
        xi_info_note(info, "mpich", XI_INFO_ERROR,
                     "use Open MPI, or an MPICH that was configured "
                     "--with-device=ch4:ucx",
                     "MPICH %s has no UCX: its device is %s", version, device);
    } else if (!uses_ucx) {
        xi_info_note(info, "mpich", XI_INFO_ERROR,
                     "set MPIR_CVAR_CH4_NETMOD=ucx and MPIR_CVAR_NOLOCAL=1; "
                     "but " XI_INFO_NOLOCAL_RISK,
                     "MPICH %s would not choose UCX", version);
    } else if (!xi_info_mpich_has_no_local()) {
        xi_info_note(info, "mpich", XI_INFO_ERROR,
                     "set MPIR_CVAR_NOLOCAL=1; but " XI_INFO_NOLOCAL_RISK,
                     "MPICH %s uses its own shared memory within a node, and "
                     "not UCX",
                     version);
    } else {
        xi_info_note(
                info, "mpich", XI_INFO_WARNING,
                "if the program needs either, unset MPIR_CVAR_NOLOCAL",
                "MPICH %s uses UCX within a node, but " XI_INFO_NOLOCAL_RISK,
                version);
    }
}

/* Several MPIs can have their tools in PATH, so mpirun says which one counts.
 */
void xi_info_check_mpi(xi_info_t *info)
{
    static const char *const prefixes[] = { "Intel(R) MPI", "mpirun (Open",
                                            "MPICH Version:", "MPICH Device:" };
    char                     found[4][64];

    xi_info_ask("exec </dev/null 2>/dev/null; mpirun --version; mpichversion",
                prefixes, found, 4);
    if (found[0][0] != '\0') {
        xi_info_note(info, "intelmpi", XI_INFO_ERROR, "use Open MPI",
                     "Intel MPI uses its own shared memory within a node, and "
                     "not UCX");
    } else if ((found[1][0] == '\0') && (found[2][0] != '\0')) {
        xi_info_check_mpich(info, found[2], found[3]);
    } else {
        xi_info_check_open_mpi(info);
    }
}
