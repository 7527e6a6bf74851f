# SPDX-License-Identifier: BSD-3-Clause
"""Run the tests that were asked for, and write their results."""

import sys
from dataclasses import replace

from catalog import Test
from contestants import INTEL_MPI, MPICH, OTHER_BUILD
from launch import Launcher, RunError
from machine import Machine, cpu_name
from options import parse_arguments
from plot import write_svg
from report import print_tables, write_csv
from rounds import near_and_far, play


def with_rivals_at_hand(test: Test, launcher: Launcher) -> Test:
    if OTHER_BUILD in launcher.prefixes:
        return replace(test, rivals=(OTHER_BUILD,))
    rivals = tuple(filter(launcher.is_installed, test.rivals))
    return replace(test, rivals=rivals)


def main() -> int:
    arguments, tests = parse_arguments()
    given = {
        MPICH: arguments.mpich,
        INTEL_MPI: arguments.intel_mpi,
        OTHER_BUILD: arguments.against,
    }
    launcher = Launcher(
        arguments.build / "install",
        {who: prefix for who, prefix in given.items() if prefix},
    )
    machine = Machine(arguments.build / "obj", launcher, arguments.cpus)
    tests = [with_rivals_at_hand(test, launcher) for test in tests]
    tests = [test for test in tests if test.rivals]
    if not tests:
        raise RunError("the only rival there is another build: give --against")

    # Tried first, so that a bad path does not waste the run
    csv_path = arguments.csv or arguments.results / "bench.csv"
    svg_path = arguments.svg or arguments.results / "bench.svg"
    csv_path.open("a").close()
    if any(test.is_curve for test in tests):
        svg_path.open("a").close()

    matches = []
    for number, test in enumerate(tests, 1):
        title = f"[{number:2}/{len(tests)}] {test.label:31} "
        print(title, end="", file=sys.stderr, flush=True)
        matches.append(play(machine, test, arguments.rounds or test.rounds))
    results = near_and_far(matches)
    if not results:
        raise RunError("no round was steady; stop other programs")

    print(f"\n{cpu_name()}, CPUs {','.join(machine.cpus)}\n")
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
