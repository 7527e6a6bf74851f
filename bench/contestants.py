# SPDX-License-Identifier: BSD-3-Clause
"""The transports and the MPIs that are compared."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Contestant:
    name: str
    env: dict[str, str] = field(default_factory=dict, compare=False)
    uct_name: str = ""  # for ucx_perftest's UCT tests
    options: tuple[str, ...] = ()  # of xrcinline-run

    @property
    def is_ours(self) -> bool:
        return self.uct_name == "xrcinline"


OUR_ENV = {"UCX_XRCINLINE_REPORT": "y"}
XRCINLINE = Contestant("xrcinline", OUR_ENV, "xrcinline")
SHARED_HEAP = Contestant(
    "shared heap", OUR_ENV, "xrcinline", ("--shared-heap",)
)
OTHER_BUILD = Contestant("other build", OUR_ENV, "xrcinline")
NO_IDLERS = Contestant("2 of ours", OUR_ENV, "xrcinline")
FEW = 1000
FEWER = Contestant(f"{FEW} of ours")
POSIX = Contestant(
    "posix+cma",
    {
        "UCX_TLS": "posix,cma,self",
        "OMPI_MCA_pml": "ucx",
        "OMPI_MCA_pml_ucx_tls": "any",
        "OMPI_MCA_pml_ucx_devices": "any",
    },
    "posix",
)

# In peer error mode, UCX uses its shared memory only if it is told to.
LOOPBACK = {"UCX_NET_DEVICES": "lo"}
MM_ERRORS = LOOPBACK | {"UCX_MM_ERROR_HANDLING": "y"}
SERVICE_RIVALS = (
    Contestant("stock UCX", LOOPBACK),
    Contestant("mm errors", MM_ERRORS),
    Contestant("mm errors, eager", MM_ERRORS | {"UCX_RNDV_THRESH": "inf"}),
)
RC_VERBS = Contestant("rc_verbs", {}, "rc_verbs")
VADER = Contestant(
    "ob1/vader", {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
)
MPICH = Contestant("MPICH")
INTEL_MPI = Contestant("Intel MPI", {"I_MPI_FABRICS": "shm"})
