# SPDX-License-Identifier: BSD-3-Clause
"""One short run of one test over one transport."""

import os
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from catalog import Test
from contestants import (
    FEW,
    FEWER,
    INTEL_MPI,
    MPICH,
    NO_IDLERS,
    XRCINLINE,
    Contestant,
)
from launch import TIMEOUT, Launcher, RunError, open_mpi

# The programs that have a rank on each CPU
PINNED_PROGRAMS = {
    "steps": "steps",
    "fftw": "mpi_fftw",
    "strided": "mpi_strided",
    "backlog": "mpi_backlog",
    "heap": "mpi_heap",
}


def cpu_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(": ")[2]
    return os.uname().machine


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


def point_arguments(test: Test) -> list[str]:
    return [f"{size}:{count}" for size, count in test.points.items()]


@dataclass(frozen=True)
class Machine:
    """Where the programs are, and the CPUs that they run on."""

    build: Path
    launcher: Launcher
    cpus: tuple[str, ...]

    def floor(self) -> float:
        """Nanoseconds for a cache line to cross between the first two CPUs."""
        command = [str(self.build / "bench/floor"), *self.cpus[:2]]
        return float(self.launcher.run(command, None))

    def measure(self, test: Test, who: Contestant) -> dict[int, float]:
        """Nanoseconds, or KiB, for each size."""
        if test.kind in PINNED_PROGRAMS:
            return self._pinned(test, who)
        if test.kind in ("services", "mapped"):
            return self._services(test, who)
        if test.name in ("mpi_lat", "mpi_curve", "idle_peers"):
            return self._pair(test, who)
        if test.name in ("allreduce", "alltoall", "memory", "tables"):
            return self._crowd(test.name, test, who)
        if test.name == "netpipe":
            return self._netpipe(test, who)

        ((size, count),) = test.points.items()
        if test.name == "start":
            start = time.monotonic_ns()
            self._crowd("allreduce", test, who)
            return {size: time.monotonic_ns() - start}
        if test.name == "endpoints":
            command = [str(self.build / "bench/endpoints")]
            command += [str(FEW if who is FEWER else count)]
            command = self.launcher.wrap(
                command, XRCINLINE if who is FEWER else who
            )
            return {size: float(self.launcher.run(command, None))}
        return {size: self._perftest(test, size, count, who)}

    def _perftest(
        self, test: Test, size: int, count: int, who: Contestant
    ) -> float:
        port = free_port()
        command = ["ucx_perftest", "-f", "-v", "-p", str(port)]
        command += ["-t", test.name, "-s", str(size)]
        command += ["-n", str(count), "-w", str(count // 10)]
        if not test.name.startswith(("tag_", "ucp_")):
            command += ["-x", who.uct_name, "-d", test.device]
        if test.variant == "heap":
            command = ["env", "UCX_ALLOC_PRIO=heap", *command]
        elif test.variant == "errors":
            command += ["-e"] if who.is_ours else []
        elif test.variant:
            command += ["-D", test.variant]

        with subprocess.Popen(
            self.launcher.wrap([*command, "-c", self.cpus[0]], who),
            env={**os.environ, **who.env},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server:
            try:
                wait_for_listener(port, server)
                client = [*command, "-c", self.cpus[1], "127.0.0.1"]
                output = self.launcher.run(client, who)
            finally:
                server.kill()

        # An emulated device stalls for milliseconds, so take its median. Else
        # the last column, messages a second, has the most digits.
        columns = output.splitlines()[-1].split(",")
        if test.device != "memory" and test.name == "am_lat":
            return 1e3 * float(columns[1])
        return 1e9 / float(columns[-1])

    def _pinned(self, test: Test, who: Contestant) -> dict[int, float]:
        suffix = "-mpich" if who in (MPICH, INTEL_MPI) else ""
        program = PINNED_PROGRAMS[test.kind]
        rank = [str(self.build / f"bench/{program}{suffix}")]
        rank += [test.variant] if test.variant else []
        if test.name == "strided":
            rank = ["env", "OMPI_MCA_osc=ucx", *rank]
        command = self.launcher.pinned_job(
            rank + point_arguments(test), self.cpus[: test.ranks], who
        )
        return self._points(command, test, who)

    def _services(self, test: Test, who: Contestant) -> dict[int, float]:
        command = [str(self.build / "bench/services")]
        command += ["mapped" if test.kind == "mapped" else "malloc"]
        command += [test.name.partition("-")[2]]
        command += [test.variant.partition("-")[0], *self.cpus[:2]]
        return self._points(command + point_arguments(test), test, who)

    def _pair(self, test: Test, who: Contestant) -> dict[int, float]:
        mode = "plain" if test.variant in ("", "edges") else test.variant
        command = open_mpi(yields=False)
        command += ["-n", str(2 if who is NO_IDLERS else test.ranks)]
        command += [str(self.build / "bench/mpi_pair"), mode, *self.cpus[:2]]
        return self._points(command + point_arguments(test), test, who)

    def _crowd(
        self, mode: str, test: Test, who: Contestant
    ) -> dict[int, float]:
        command = ["taskset", "-c", ",".join(self.cpus[:2])]
        command += [*open_mpi(yields=True), "-n", str(test.ranks)]
        command += [str(self.build / "bench/mpi_crowd"), mode]
        return self._points(command + point_arguments(test), test, who)

    def _points(
        self, command: list[str], test: Test, who: Contestant
    ) -> dict[int, float]:
        lines = self.launcher.run(command, who).splitlines()
        rows = map(str.split, lines[-len(test.points):])
        return {int(size): float(value) for *_, size, value in rows}

    def _netpipe(self, test: Test, who: Contestant) -> dict[int, float]:
        first, last = min(test.points), max(test.points)
        with tempfile.NamedTemporaryFile("r") as output:
            rank = ["NPopenmpi", "-p", "0", "-l", str(first), "-u", str(last)]
            rank += ["-n", str(test.points[first]), "-o", output.name]
            command = self.launcher.pinned_job(rank, self.cpus[:2], who)
            self.launcher.run(command, who)
            rows = [line.split() for line in output]

        # Its times have too few digits. Its rates are in 2^20 bits a second.
        return {
            int(size): 1e9 * int(size) * 8 / (float(rate) * 2**20)
            for size, rate, _ in rows
        }
