# SPDX-License-Identifier: BSD-3-Clause
"""One short run of one test over one transport."""

import os
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from catalog import FEW, FEWER, NO_IDLERS, Contestant, Test

TIMEOUT = 300


class RunError(Exception):
    """A run failed, or did not use the transport that it was meant to."""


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

    def measure(self, test: Test, who: Contestant) -> dict[int, float]:
        """Nanoseconds, or KiB, for each size."""
        if test.name in ("mpi_lat", "mpi_curve", "idle_peers"):
            return self._pair(test, who)
        if test.name in ("allreduce", "alltoall", "memory"):
            return self._crowd(test.name, test, who)
        if test.name == "netpipe":
            return self._netpipe(test, who)

        ((size, count),) = test.points.items()
        if test.name == "start":
            start = time.monotonic_ns()
            self._crowd("allreduce", test, who)
            return {size: time.monotonic_ns() - start}
        if test.name == "endpoints":
            command = [str(self.launcher), str(self.build / "bench/endpoints")]
            command += [str(FEW if who is FEWER else count)]
            return {size: float(self._run(command, None))}
        return {size: self._perftest(test, size, count, who)}

    def _wrap(self, command: list[str], who: Contestant | None) -> list[str]:
        is_ours = who is not None and who.is_ours
        return [str(self.launcher), *command] if is_ours else command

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
        elif who and who.is_ours and not sent_over_xrcinline(done.stderr):
            problem = "sent nothing over xrcinline"
        if problem:
            raise RunError(
                f"{' '.join(command)} {problem}:\n{done.stdout}{done.stderr}"
            )
        return done.stdout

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

    def _pair(self, test: Test, who: Contestant) -> dict[int, float]:
        mode = "plain" if test.variant in ("", "edges") else test.variant
        command = mpirun(2 if who is NO_IDLERS else test.ranks, yields=False)
        command += [str(self.build / "bench/mpi_pair"), mode, *self.cpus]
        return self._points(command, test, who)

    def _crowd(
        self, mode: str, test: Test, who: Contestant
    ) -> dict[int, float]:
        command = ["taskset", "-c", ",".join(self.cpus)]
        command += mpirun(test.ranks, yields=True)
        command += [str(self.build / "bench/mpi_crowd"), mode]
        return self._points(command, test, who)

    def _points(
        self, command: list[str], test: Test, who: Contestant
    ) -> dict[int, float]:
        points = [f"{size}:{count}" for size, count in test.points.items()]
        lines = self._run(command + points, who).splitlines()[-len(points):]
        return {int(size): float(n) for size, n in map(str.split, lines)}

    def _netpipe(self, test: Test, who: Contestant) -> dict[int, float]:
        first, last = min(test.points), max(test.points)
        with tempfile.NamedTemporaryFile("r") as output:
            rank = ["NPopenmpi", "-p", "0", "-l", str(first), "-u", str(last)]
            rank += ["-n", str(test.points[first]), "-o", output.name]
            command = mpirun(1, yields=False)
            command += ["taskset", "-c", self.cpus[0], *rank, ":", "-n", "1"]
            command += ["taskset", "-c", self.cpus[1], *rank]
            self._run(command, who)
            rows = [line.split() for line in output]

        # Its times have too few digits. Its rates are in 2^20 bits a second.
        return {
            int(size): 1e9 * int(size) * 8 / (float(rate) * 2**20)
            for size, rate, _ in rows
        }


def mpirun(ranks: int, yields: bool) -> list[str]:
    command = ["mpirun", "--oversubscribe", "--bind-to", "none"]
    command += ["--mca", "mpi_yield_when_idle", str(int(yields))]
    return [*command, "-n", str(ranks)]


def sent_over_xrcinline(stderr: str) -> bool:
    return any(
        line.startswith("xrcinline: device=")
        and " inline=0 bounce=0 zcopy=0 " not in line
        for line in stderr.splitlines()
    )
