# SPDX-License-Identifier: BSD-3-Clause
"""Compare xrcinline with UCX's posix+cma and Open MPI's ob1/vader,
or on a verbs device with UCX's rc_verbs.

The contestants take turns in short runs, with the cache-line floor timed
between them. A round in which the floor moved is dropped, and a speed-up is
the median of the other rounds' ratios.
"""

import argparse
import os
import sys
from pathlib import Path

from catalog import TESTS, verbs_tests
from machine import Machine, RunError
from plot import write_svg
from report import print_tables, write_csv
from rounds import play


def parse_arguments() -> argparse.Namespace:
    allowed = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
    parser = argparse.ArgumentParser(prog="contrib/bench", description=__doc__)
    parser.add_argument(
        "tests",
        nargs="*",
        metavar="TEST[:BYTES]",
        help="default: all of " + ", ".join(test.label for test in TESTS),
    )
    parser.add_argument(
        "--rounds", type=int, default=9, help="rounds to keep (default: 9)"
    )
    parser.add_argument(
        "--cpus",
        default=",".join(allowed[:2]),
        metavar="A,B",
        help="the two CPUs to run on (default: %(default)s)",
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
    parser.add_argument("--build", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()

    arguments.cpus = tuple(arguments.cpus.split(","))
    if len(arguments.cpus) != 2 or len({*arguments.cpus} & {*allowed}) != 2:
        parser.error(f"--cpus takes two of these CPUs: {','.join(allowed)}")
    if arguments.rounds < 1:
        parser.error("--rounds takes a number from 1 up")
    arguments.known = TESTS
    if arguments.device:
        arguments.known = verbs_tests(arguments.device)
    for name in arguments.tests:
        if not any(name in t.names for t in arguments.known):
            parser.error(f"there is no test '{name}'; --help lists them")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    build = arguments.build
    machine = Machine(
        build / "obj", build / "install/bin/xrcinline-run", arguments.cpus
    )
    tests = [
        test
        for test in arguments.known
        if not arguments.tests or test.names & {*arguments.tests}
    ]

    # Tried first, so that a bad path does not waste the run
    csv_path = arguments.csv or build / "bench.csv"
    svg_path = arguments.svg or build / "bench.svg"
    csv_path.open("a").close()
    if any(test.is_curve for test in tests):
        svg_path.open("a").close()

    results = []
    for number, test in enumerate(tests, 1):
        title = f"[{number:2}/{len(tests)}] {test.label:28}"
        print(title, end="", file=sys.stderr, flush=True)
        results += play(machine, test, arguments.rounds)
    if not results:
        raise RunError("no round was steady; stop other programs")

    print()
    print_tables(results)
    with csv_path.open("w", encoding="utf-8") as file:
        write_csv(results, file)
    print(f"CSV: {csv_path}")
    if any(result.test.is_curve for result in results):
        with svg_path.open("w", encoding="utf-8") as file:
            write_svg(results, file)
        print(f"SVG: {svg_path}")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (RunError, OSError) as failure:
        sys.exit(f"\ncontrib/bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
