# SPDX-License-Identifier: BSD-3-Clause
"""Compare xrcinline with UCX's posix+cma and Open MPI's ob1/vader,
or on a verbs device with UCX's rc_verbs.

The contestants take turns in short runs, with the cache-line floor timed
between them. A round in which the floor moved is dropped, and a speed-up is
the median of the other rounds' ratios.
"""

import argparse
import csv
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import TextIO

from contestants import XRCINLINE, Machine, RunError, Test

TESTS = [
    Test("am_lat", 8, 300_000),
    Test("am_bw", 8, 2_000_000),
    Test("tag_lat", 8, 200_000),
    Test("tag_lat", 256, 200_000),
    Test("tag_lat", 4096, 50_000),
    Test("tag_bw", 8, 1_000_000),
    Test("tag_bw", 65536, 10_000),
    Test("tag_bw", 1048576, 1_000),
    Test("tag_bw", 16777216, 60),
    Test("tag_bw", 65536, 10_000, variant="heap"),
    Test("tag_bw", 1048576, 1_000, variant="heap"),
    Test("tag_bw", 16777216, 60, variant="heap"),
    Test("tag_bw", 1048576, 1_000, variant="errors"),
    Test("put_lat", 8, 300_000),
    Test("put_bw", 8, 3_000_000),
    Test("put_bw", 8, 3_000_000, variant="bcopy"),
    Test("get", 8, 3_000_000, variant="bcopy"),
    Test("add_lat", 8, 300_000),
    Test("add_mr", 8, 3_000_000),
    Test("fadd", 8, 3_000_000),
    Test("swap", 8, 3_000_000),
    Test("cswap", 8, 3_000_000),
    Test("ucp_put_lat", 8, 300_000),
    Test("ucp_put_bw", 8, 3_000_000),
    Test("ucp_put_bw", 65536, 50_000),
    Test("ucp_get", 8, 2_000_000),
    Test("ucp_get", 65536, 50_000),
    Test("ucp_add", 8, 2_000_000),
    Test("ucp_fadd", 8, 2_000_000),
    Test("ucp_swap", 8, 2_000_000),
    Test("ucp_cswap", 8, 2_000_000),
    Test("mpi_lat", 8, 200_000),
    Test("mpi_lat", 256, 200_000),
    Test("mpi_lat", 4096, 50_000),
    Test("mpi_lat", 1048576, 500),
    Test("endpoints", 8, 10_000),
]

# Few enough messages for an emulated device
VERBS_TESTS = [Test("am_lat", 8, 5_000), Test("am_bw", 8, 10_000)]

# A round counts if its slowest floor is within this factor of its fastest.
STEADY = 1.25
TRIES_FOR_EACH_ROUND = 3

# Cores that share no cache have a floor at least this many times higher.
FAR = 2.0


@dataclass(frozen=True)
class Round:
    floor: float
    times: dict[str, float]


@dataclass(frozen=True)
class Result:
    test: Test
    rival: str
    rounds: list[Round]
    dropped: int

    def row(self) -> dict[str, str]:
        ours = [each.times[XRCINLINE.name] for each in self.rounds]
        theirs = [each.times[self.rival] for each in self.rounds]
        ratios = [slow / fast for slow, fast in zip(theirs, ours)]
        return {
            "test": self.test.title,
            "bytes": str(self.test.size),
            "against": self.rival,
            "xrcinline_ns": f"{median(ours):.1f}",
            "against_ns": f"{median(theirs):.1f}",
            "speedup": f"{median(ratios):.2f}",
            "min": f"{min(ratios):.2f}",
            "max": f"{max(ratios):.2f}",
            "floor_ns": f"{median(each.floor for each in self.rounds):.1f}",
            "rounds": str(len(self.rounds)),
            "dropped": str(self.dropped),
        }


def play_round(machine: Machine, test: Test, number: int) -> Round | None:
    """Each contestant goes first in turn. None if the floor moved."""
    players = [XRCINLINE, *test.rivals]
    first = number % len(players)
    floors = [machine.floor()]
    times = {}
    for who in players[first:] + players[:first]:
        times[who.name] = machine.measure(test, who)
        floors.append(machine.floor())
    if max(floors) > STEADY * min(floors):
        return None
    return Round(median(floors), times)


def near_and_far(rounds: list[Round]) -> list[list[Round]]:
    limit = FAR * min((each.floor for each in rounds), default=0)
    return [
        [each for each in rounds if each.floor < limit],
        [each for each in rounds if each.floor >= limit],
    ]


def play(machine: Machine, test: Test, wanted: int) -> list[Result]:
    """Prints a dot for each round kept, and an x for each one dropped."""
    rounds: list[Round] = []
    tries = 0
    while len(rounds) < wanted and tries < wanted * TRIES_FOR_EACH_ROUND:
        played = play_round(machine, test, tries)
        tries += 1
        if played:
            rounds.append(played)
        print("." if played else "x", end="", file=sys.stderr, flush=True)

    print("" if rounds else " too noisy: no result", file=sys.stderr)
    return [
        Result(test, rival.name, group, tries - len(rounds))
        for rival in test.rivals
        for group in near_and_far(rounds)
        if group
    ]


def print_table(rows: list[dict[str, str]]) -> None:
    widths = {
        key: max(len(key), *(len(row[key]) for row in rows)) for key in rows[0]
    }
    for row in [{key: key for key in widths}, *rows]:
        print("  ".join(row[key].rjust(widths[key]) for key in widths))
    print("\nA test has two rows if its cores were both near and far.")
    print("Times are for one message, one way. A speed-up above 1 is a win.")


def write_csv(rows: list[dict[str, str]], file: TextIO) -> None:
    writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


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
        arguments.known = [
            replace(test, device=arguments.device) for test in VERBS_TESTS
        ]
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

    # Opened first, so that a bad path does not waste the run
    csv_path = arguments.csv or build / "bench.csv"
    with open(csv_path, "w", encoding="utf-8") as csv_file:
        rows = []
        for number, test in enumerate(tests, 1):
            title = f"[{number:2}/{len(tests)}] {test.label:22}"
            print(title, end="", file=sys.stderr, flush=True)
            results = play(machine, test, arguments.rounds)
            rows += [result.row() for result in results]
        if not rows:
            raise RunError("no round was steady; stop other programs")
        write_csv(rows, csv_file)

    print()
    print_table(rows)
    print(f"CSV: {csv_path}")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (RunError, OSError) as failure:
        sys.exit(f"\ncontrib/bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
