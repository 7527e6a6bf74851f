# SPDX-License-Identifier: BSD-3-Clause
"""Starting a program or an MPI job for one contestant."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from contestants import INTEL_MPI, MPICH, OTHER_BUILD, Contestant

TIMEOUT = 300


class RunError(Exception):
    """A run failed, or did not use the transport that it was meant to."""


def sent_over_xrcinline(stderr: str) -> bool:
    return any(
        line.startswith("xrcinline: device=")
        and " inline=0 bounce=0 zcopy=0 " not in line
        for line in stderr.splitlines()
    )


def open_mpi(yields: bool) -> list[str]:
    command = ["mpirun", "--oversubscribe", "--bind-to", "none"]
    return [*command, "--mca", "mpi_yield_when_idle", str(int(yields))]


@dataclass(frozen=True)
class Launcher:
    ours: Path  # the prefix that xrcinline is installed in
    prefixes: dict[Contestant, Path]  # of the other MPIs, and the other build

    def is_installed(self, who: Contestant) -> bool:
        return who in self.prefixes or who not in (MPICH, INTEL_MPI)

    def wrap(self, command: list[str], who: Contestant | None) -> list[str]:
        if who is None or not who.is_ours:
            return command
        prefix = self.prefixes[who] if who is OTHER_BUILD else self.ours
        return [str(prefix / "bin/xrcinline-run"), *who.options, *command]

    def pinned_job(
        self, rank: list[str], cpus: tuple[str, ...], who: Contestant
    ) -> list[str]:
        """One rank for each CPU, which is bound before its MPI starts"""
        command = open_mpi(yields=False)
        if who in (MPICH, INTEL_MPI):
            prefix = self.prefixes[who]
            command = ["env", f"LD_LIBRARY_PATH={prefix}/lib"]
            command += [f"I_MPI_ROOT={prefix}"]
            command += [f"I_MPI_PIN_PROCESSOR_LIST={','.join(cpus)}"]
            command += [f"{prefix}/bin/mpiexec.hydra", "-hosts", "localhost"]
        for cpu in cpus:
            command += ["-n", "1", "taskset", "-c", cpu, *rank, ":"]
        return command[:-1]

    def run(self, command: list[str], who: Contestant | None) -> str:
        command = self.wrap(command, who)
        try:
            done = subprocess.run(
                command,
                env={**os.environ, **(who.env if who else {})},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=TIMEOUT,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise RunError(str(error)) from error

        problem = ""
        if done.returncode != 0:
            problem = "failed"
        elif who and who.is_ours and not sent_over_xrcinline(done.stderr):
            problem = "sent nothing over xrcinline"
        elif "xrcinline: the shared heap" in done.stderr:
            problem = "had no shared heap"
        if problem:
            raise RunError(
                f"{' '.join(command)} {problem}:\n{done.stdout}{done.stderr}"
            )
        return done.stdout
