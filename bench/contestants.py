# SPDX-License-Identifier: BSD-3-Clause
"""One short run of one test over one transport."""

import os
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

TIMEOUT = 120


class RunError(Exception):
    """A run failed, or did not use the transport that it was meant to."""


@dataclass(frozen=True)
class Contestant:
    name: str
    env: dict[str, str]
    uct_name: str = ""  # for ucx_perftest's UCT tests


XRCINLINE = Contestant(
    "xrcinline",
    {"UCX_TLS": "xrcinline,self", "UCX_XRCINLINE_REPORT": "y"},
    "xrcinline",
)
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
FEW = 1000
FEWER = Contestant(f"{FEW} of ours", {})
RC_VERBS = Contestant("rc_verbs", {}, "rc_verbs")
VADER = Contestant(
    "ob1/vader", {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
)


@dataclass(frozen=True)
class Test:
    name: str  # ucx_perftest's, mpi_lat or endpoints
    size: int
    iterations: int
    device: str = "memory"
    variant: str = ""  # a UCT data layout, "heap" buffers, or "errors" mode

    @property
    def rivals(self) -> list[Contestant]:
        if self.device != "memory":
            return [RC_VERBS]
        if self.name == "endpoints":
            return [FEWER]
        return [POSIX, VADER] if self.name == "mpi_lat" else [POSIX]

    @property
    def title(self) -> str:
        return f"{self.name}/{self.variant}" if self.variant else self.name

    @property
    def label(self) -> str:
        return f"{self.title}:{self.size}"

    @property
    def names(self) -> set[str]:
        """Those that select it on the command line"""
        return {self.name, self.title, self.label}

    @property
    def is_uct(self) -> bool:
        return not self.name.startswith(("tag_", "ucp_", "mpi_"))


def free_port() -> int:
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        return int(sock.getsockname()[1])


def wait_for_listener(port: int, server: subprocess.Popen[str]) -> None:
    """Trying to connect would use up the server's one session."""
    listening = f":{port:04X} 00000000:0000 0A"
    deadline = time.monotonic() + TIMEOUT
    while listening not in Path("/proc/net/tcp").read_text():
        if server.poll() is not None or time.monotonic() > deadline:
            raise RunError("the ucx_perftest server did not start")
        time.sleep(0.002)


@dataclass(frozen=True)
class Machine:
    """Where the programs are, and the two CPUs that they run on."""

    build: Path
    launcher: Path
    cpus: tuple[str, str]

    def floor(self) -> float:
        """Nanoseconds for a cache line to cross between the CPUs."""
        command = [str(self.build / "bench/floor"), *self.cpus]
        return float(self._run(command, None))

    def measure(self, test: Test, who: Contestant) -> float:
        """Nanoseconds for each message."""
        if test.name == "mpi_lat":
            return self._mpi(test, who)
        if test.name == "endpoints":
            count = FEW if who is FEWER else test.iterations
            command = [str(self.launcher), str(self.build / "bench/endpoints")]
            return float(self._run([*command, str(count)], None))
        return self._perftest(test, who)

    def _wrap(self, command: list[str], who: Contestant | None) -> list[str]:
        return [str(self.launcher), *command] if who is XRCINLINE else command

    def _run(self, command: list[str], who: Contestant | None) -> str:
        command = self._wrap(command, who)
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
        elif who is XRCINLINE and not sent_over_xrcinline(done.stderr):
            problem = "sent nothing over xrcinline"
        if problem:
            raise RunError(
                f"{' '.join(command)} {problem}:\n{done.stdout}{done.stderr}"
            )
        return done.stdout

    def _perftest(self, test: Test, who: Contestant) -> float:
        port = free_port()
        command = ["ucx_perftest", "-f", "-v", "-p", str(port)]
        command += ["-t", test.name, "-s", str(test.size)]
        command += ["-n", str(test.iterations)]
        command += ["-w", str(test.iterations // 10)]
        if test.is_uct:
            command += ["-x", who.uct_name, "-d", test.device]
        if test.variant == "heap":
            command = ["env", "UCX_ALLOC_PRIO=heap", *command]
        elif test.variant == "errors":
            command += ["-e"] if who is XRCINLINE else []
        elif test.variant:
            command += ["-D", test.variant]

        with subprocess.Popen(
            self._wrap([*command, "-c", self.cpus[0]], who),
            env={**os.environ, **who.env},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server:
            try:
                wait_for_listener(port, server)
                client = [*command, "-c", self.cpus[1], "127.0.0.1"]
                output = self._run(client, who)
            finally:
                server.kill()

        # An emulated device stalls for milliseconds, so take its median. Else
        # the last column, messages a second, has the most digits.
        columns = output.splitlines()[-1].split(",")
        if test.device != "memory" and test.name == "am_lat":
            return 1e3 * float(columns[1])
        return 1e9 / float(columns[-1])

    def _mpi(self, test: Test, who: Contestant) -> float:
        command = ["mpirun", "-n", "2", "--host", "localhost:2"]
        command += ["--bind-to", "none", str(self.build / "bench/mpi_latency")]
        command += [str(test.size), str(test.iterations), *self.cpus]
        return float(self._run(command, who).splitlines()[-1])


def sent_over_xrcinline(stderr: str) -> bool:
    return any(
        line.startswith("xrcinline: device=")
        and " inline=0 bounce=0 zcopy=0 " not in line
        for line in stderr.splitlines()
    )
