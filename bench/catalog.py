# SPDX-License-Identifier: BSD-3-Clause
"""What is measured, and against what."""

from dataclasses import dataclass, replace
from random import Random

from contestants import (
    FEWER,
    INTEL_MPI,
    MPICH,
    NO_IDLERS,
    POSIX,
    RC_VERBS,
    SERVICE_RIVALS,
    SHARED_HEAP,
    VADER,
    XRCINLINE,
    Contestant,
)

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB


@dataclass(frozen=True)
class Test:
    """What one short run measures."""

    name: str
    points: dict[int, int]  # iterations for each size
    variant: str = ""
    rivals: tuple[Contestant, ...] = (POSIX,)
    ranks: int = 2
    device: str = "memory"
    is_curve: bool = False  # summed up in the table, and drawn
    is_timed: bool = True  # or else it gives KiB, whatever the floor does
    uses_floor: bool = True  # or else no data passes between the cores
    rounds: int = 9
    ours: Contestant = XRCINLINE

    @property
    def kind(self) -> str:
        """The name without a number of ranks"""
        return self.name.partition("-")[0]

    @property
    def path(self) -> list[str]:
        """From the group that it is in, down to its variant"""
        group = "shared-heap" if self.ours is SHARED_HEAP else ""
        return [part for part in (group, self.name, self.variant) if part]

    @property
    def title(self) -> str:
        return "/".join(self.path)

    @property
    def label(self) -> str:
        first, last = min(self.points), max(self.points)
        return f"{self.title}:{first}" + (f"-{last}" if last > first else "")

    @property
    def names(self) -> set[str]:
        """Those that select it on the command line"""
        ends = range(1, len(self.path) + 1)
        return {self.label, *("/".join(self.path[:end]) for end in ends)}


def sizes_between(first: int, last: int) -> list[int]:
    """Powers of 2 and halfway between them, which are NetPIPE's sizes"""
    ladder = [n << shift for shift in range(2, 24) for n in (2, 3)]
    return [size for size in ladder if first <= size <= last]


def trips_for(sizes: list[int]) -> dict[int, int]:
    """Some tens of milliseconds at each size"""
    return {size: max(20, 20_000 * KIB // (size // 4 + KIB)) for size in sizes}


def netpipe(first: int, last: int, repeats: int) -> Test:
    points = dict.fromkeys(sizes_between(first, last), repeats)
    return Test("netpipe", points, rivals=MPI_RIVALS, is_curve=True)


def mpi_curve(variant: str, points: dict[int, int]) -> Test:
    return Test("mpi_curve", points, variant, MPI_RIVALS, is_curve=True)


def crowd(name: str, ranks: int, points: dict[int, int]) -> Test:
    return Test(name, points, str(ranks), MPI_RIVALS, ranks)


def memory(ranks: int) -> Test:
    points = {8: 20, KIB: 20, 4 * KIB: 20, 64 * KIB: 5, 256 * KIB: 2, MIB: 1}
    return Test("memory", points, str(ranks), ranks=ranks, is_timed=False)


def draw_steps(seed: int, pattern: str) -> dict[int, int]:
    """A size from each octave, with some milliseconds of steps"""
    draw = Random(f"{seed} {pattern}")
    sizes = [int(2 ** (octave + draw.random())) for octave in range(8, 22)]
    return {size: min(600, max(20, 16 * MIB // size)) for size in sizes}


def on_each_core(ranks: int, seed: int) -> list[Test]:
    """The sizes of FFTW's matrix give each rank as much as each of two has."""
    suffix = "" if ranks == 2 else f"-{ranks}"
    rivals = (*MPI_RIVALS, MPICH, INTEL_MPI)
    matrices = {
        size * ranks // 2: count
        for size, count in [(128 * KIB, 500), (2 * MIB, 50), (8 * MIB, 15)]
    }
    steps = [
        Test("steps" + suffix, draw_steps(seed, name), name, rivals, ranks)
        for name in ("faces", "shift", "vector", "alltoall", "bcast")
    ]
    return [
        *(replace(test, is_curve=True) for test in steps),
        Test("fftw" + suffix, matrices, "", MPI_RIVALS, ranks, rounds=41),
    ]


def services(name: str, *servers: str) -> list[Test]:
    """A batch has 4 MiB or 4096 blocks at most, and a short one 12 blocks."""
    sizes = [256, 1000, 4 * KIB, 16 * KIB, 50_000, 256 * KIB, MIB]
    batches = {size: min(4096, 4 * MIB // size) for size in sizes}
    few = dict.fromkeys(sizes[:5], 12)
    single = dict.fromkeys([8, *sizes], 1)
    patterns = {"call": single, "get": batches, "put": batches, "lend": single}
    patterns |= {"get-few": few, "put-few": few}
    return [
        Test(f"{name}-{server}", points, variant, SERVICE_RIVALS, rounds=5)
        for server in servers
        for variant, points in patterns.items()
    ]


def all_services() -> list[Test]:
    """Stock UCX needs the server, so one that is away needs --against."""
    small = {256: 4096, 1000: 2048, 4 * KIB: 1024}
    curves = services("services", "poll", "sleep")
    curves += services("mapped", "poll", "sleep")
    curves += [
        replace(test, ours=SHARED_HEAP)
        for test in services("services", "poll", "sleep")
    ]
    idle = Test("services-sleep", {8: 3}, "idle", SERVICE_RIVALS[:1], rounds=3)
    return [
        *(replace(test, is_curve=True) for test in curves),
        *(Test("services-away", small, each, ()) for each in ("get", "put")),
        replace(idle, uses_floor=False),
    ]


def shared_heap(seed: int) -> list[Test]:
    """Its gains and its costs, against a job without it"""
    blocks = {20 * KIB: 100_000, 256 * KIB: 10_000, 4 * MIB: 200, 64 * MIB: 4}
    costs = [
        Test("heap", {32 * KIB: 200_000, 32 * MIB: 400}, "compute"),
        Test("heap", blocks, "churn"),
        Test("heap", dict.fromkeys(blocks, 10_000), "calls"),
        Test("heap", {GIB: 1}, "touch", rounds=5),
        Test("heap", {GIB: 5_000_000}, "random", rounds=3),
        Test("heap", {GIB: 2}, "fork", rounds=3),
        Test("tables", {64 * KIB: 2, MIB: 1}, "64", ranks=64, is_timed=False),
    ]
    tests = on_each_core(2, seed)
    tests += [replace(test, uses_floor=test.name != "heap") for test in costs]
    return [
        replace(test, ours=SHARED_HEAP, rivals=(XRCINLINE,)) for test in tests
    ]


MPI_RIVALS = (POSIX, VADER)
CURVE_SIZES = [8 << shift for shift in range(20)]

# The last size before a message takes another path, less UCP's 8-byte header
THRESHOLDS = [16, 48, 1016, 8248, 32767]
EDGE_SIZES = [size + step for size in THRESHOLDS for step in (-1, 0, 1)]

STRIDED_BLOCKS = {8: 100_000, 256: 50_000, 2 * KIB: 10_000}

TESTS = [
    Test("am_lat", {8: 300_000}),
    Test("am_bw", {8: 2_000_000}),
    Test("tag_lat", {8: 200_000}),
    Test("tag_lat", {64: 200_000}),
    Test("tag_lat", {256: 200_000}),
    Test("tag_lat", {KIB: 100_000}),
    Test("tag_lat", {2 * KIB: 100_000}),
    Test("tag_lat", {4 * KIB: 50_000}),
    Test("tag_lat", {8 * KIB: 50_000}),
    Test("tag_bw", {8: 1_000_000}),
    Test("tag_bw", {64 * KIB: 10_000}),
    Test("tag_bw", {MIB: 1_000}),
    Test("tag_bw", {16 * MIB: 60}),
    Test("tag_bw", {64 * KIB: 10_000}, "heap"),
    Test("tag_bw", {MIB: 1_000}, "heap"),
    Test("tag_bw", {16 * MIB: 60}, "heap"),
    Test("tag_bw", {MIB: 1_000}, "errors"),
    Test("put_lat", {8: 300_000}),
    Test("put_bw", {8: 3_000_000}),
    Test("put_bw", {8: 3_000_000}, "bcopy"),
    Test("get", {8: 3_000_000}, "bcopy"),
    Test("add_lat", {8: 300_000}),
    Test("add_mr", {8: 3_000_000}),
    Test("fadd", {8: 3_000_000}),
    Test("swap", {8: 3_000_000}),
    Test("cswap", {8: 3_000_000}),
    Test("ucp_put_lat", {8: 300_000}),
    Test("ucp_put_bw", {8: 3_000_000}),
    Test("ucp_put_bw", {64 * KIB: 50_000}),
    Test("ucp_get", {8: 2_000_000}),
    Test("ucp_get", {64 * KIB: 50_000}),
    Test("ucp_add", {8: 2_000_000}),
    Test("ucp_fadd", {8: 2_000_000}),
    Test("ucp_swap", {8: 2_000_000}),
    Test("ucp_cswap", {8: 2_000_000}),
    Test("mpi_lat", {8: 200_000}, rivals=MPI_RIVALS),
    Test("mpi_lat", {256: 200_000}, rivals=MPI_RIVALS),
    Test("mpi_lat", {4 * KIB: 50_000}, rivals=MPI_RIVALS),
    Test("mpi_lat", {MIB: 500}, rivals=MPI_RIVALS),
    Test("strided", STRIDED_BLOCKS, "put"),
    Test("strided", STRIDED_BLOCKS, "get"),
    netpipe(8, 768, 5_000),
    netpipe(KIB, 48 * KIB, 1_000),
    netpipe(64 * KIB, 4 * MIB, 40),
    mpi_curve("touch", trips_for(CURVE_SIZES)),
    mpi_curve("both", trips_for(CURVE_SIZES)),
    mpi_curve("cold", dict.fromkeys(CURVE_SIZES, 10)),
    mpi_curve("edges", trips_for(EDGE_SIZES)),
    Test("idle_peers", {8: 500_000}, rivals=(NO_IDLERS,), ranks=64),
    crowd("allreduce", 8, {8: 5_000, 4 * KIB: 2_000, 256 * KIB: 300}),
    crowd("allreduce", 16, {8: 2_000, 4 * KIB: 1_000, 256 * KIB: 150}),
    crowd("alltoall", 8, {8: 5_000, 4 * KIB: 2_000, 256 * KIB: 80}),
    crowd("alltoall", 16, {8: 2_000, 4 * KIB: 500, 256 * KIB: 20}),
    crowd("start", 16, {8: 1}),
    memory(16),
    memory(64),
    Test("backlog", {MIB: 1_000}, is_timed=False),
    Test("endpoints", {8: 10_000}, rivals=(FEWER,)),
]


def all_tests(cores: int, seed: int) -> list[Test]:
    tests = on_each_core(2, seed)
    tests += on_each_core(cores, seed) if cores > 2 else []
    return tests + TESTS + all_services() + shared_heap(seed)


def verbs_tests(device: str) -> list[Test]:
    """Few enough messages for an emulated device"""
    return [
        Test(name, {8: count}, rivals=(RC_VERBS,), device=device)
        for name, count in [("am_lat", 5_000), ("am_bw", 10_000)]
    ]
