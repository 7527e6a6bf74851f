# SPDX-License-Identifier: BSD-3-Clause
"""The command line."""

import argparse
import os
from pathlib import Path

from catalog import Test, all_tests, verbs_tests

DEFAULT_SEED = 1

DESCRIPTION = """Compare xrcinline with UCX's posix+cma, Open MPI's ob1/vader,
MPICH and Intel MPI, or on a verbs device with UCX's rc_verbs. The contestants
take turns in short runs, with the cache-line floor timed between them. A pair
of runs with different floors is dropped, and a speed-up is the median of the
other pairs' ratios."""

EPILOG = """It runs on a release build of the installed UCX's source, which it
makes once. For another UCX, give --with-ucx=PREFIX --with-ucx-src=DIR, or
--with-ucx=/usr for the installed one. MPICH and Intel MPI take part if
micromamba is there to install them."""


def one_cpu_of_each_core() -> list[str]:
    cores: dict[str, str] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        topology = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology")
        siblings = (topology / "thread_siblings_list").read_text()
        cores.setdefault(siblings, str(cpu))
    return list(cores.values())


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="contrib/bench", description=DESCRIPTION, epilog=EPILOG
    )
    tests = all_tests(len(one_cpu_of_each_core()), DEFAULT_SEED)
    labels = [test.label for test in tests]
    parser.add_argument(
        "tests",
        nargs="*",
        metavar="TEST[:BYTES]",
        help="default: all of " + ", ".join(labels),
    )
    parser.add_argument(
        "--rounds",
        type=int,
        help="rounds to keep (default: 9, and 41 for fftw)",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=DEFAULT_SEED,
        help="from which the sizes of the steps are drawn (default: 1)",
    )
    parser.add_argument(
        "--cpus",
        default=",".join(one_cpu_of_each_core()),
        metavar="A,B,...",
        help="the CPUs to run on; two ranks take the first two "
        "(default: one of each core)",
    )
    parser.add_argument(
        "--against",
        type=Path,
        metavar="PREFIX",
        help="compare only with the xrcinline that is installed there, "
        "built for the same UCX",
    )
    parser.add_argument(
        "--csv", type=Path, metavar="FILE", help="default: build/bench.csv"
    )
    parser.add_argument(
        "--svg",
        type=Path,
        metavar="FILE",
        help="for the size curves (default: build/bench.svg)",
    )
    parser.add_argument(
        "--device",
        metavar="PORT",
        help="a verbs port, such as mlx5_0:1, for am_lat and am_bw",
    )
    for name in ("--build", "--results", "--mpich", "--intel-mpi"):
        parser.add_argument(name, type=Path, help=argparse.SUPPRESS)
    return parser


def parse_arguments() -> tuple[argparse.Namespace, list[Test]]:
    parser = make_parser()
    arguments = parser.parse_args()

    allowed = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
    cpus = arguments.cpus = tuple(arguments.cpus.split(","))
    if len(cpus) < 2 or len({*cpus} & {*allowed}) != len(cpus):
        parser.error(f"--cpus takes two or more of {','.join(allowed)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds takes a number from 1 up")
    if arguments.against:
        if not (arguments.against / "bin/xrcinline-run").is_file():
            parser.error("--against takes a prefix with bin/xrcinline-run")

    known = all_tests(len(cpus), arguments.seed)
    if arguments.device:
        known = verbs_tests(arguments.device)
    for name in arguments.tests:
        if not any(name in test.names for test in known):
            parser.error(f"there is no test '{name}'; --help lists them")

    names = {*arguments.tests}
    return arguments, [t for t in known if not names or t.names & names]
