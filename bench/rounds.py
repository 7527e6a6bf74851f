# SPDX-License-Identifier: BSD-3-Clause
"""The paired method: contestants take turns, with the floor timed between."""

import sys
from dataclasses import dataclass
from math import sqrt
from statistics import median

from catalog import Test
from machine import Machine

# A pair of runs counts if the floors around them are within this factor.
STEADY = 1.25
TRIES_FOR_EACH_ROUND = 3

# Memory use repeats, and its jobs are long.
MOST_UNTIMED_ROUNDS = 1

# Cores that share no cache have a floor at least this many times higher.
FAR = 2.0


@dataclass(frozen=True)
class Round:
    floor: float
    values: dict[str, dict[int, float]]  # by contestant, then by size


@dataclass(frozen=True)
class Result:
    """One size of one test against one rival, in near or in far rounds"""

    test: Test
    size: int
    rival: str
    rounds: list[Round]
    dropped: int
    is_far: bool

    def value(self, name: str) -> float:
        return median(each.values[name][self.size] for each in self.rounds)

    @property
    def ratios(self) -> list[float]:
        return [
            each.values[self.rival][self.size]
            / each.values[self.test.ours.name][self.size]
            for each in self.rounds
        ]

    @property
    def speedup(self) -> float:
        return median(self.ratios)

    @property
    def interval(self) -> tuple[float, float]:
        """Holds the true median 19 times in 20, given 6 rounds or more."""
        ratios = sorted(self.ratios)
        outside = max(0, round(len(ratios) / 2 - sqrt(len(ratios)) - 0.5))
        return ratios[outside], ratios[-1 - outside]

    @property
    def floor(self) -> float:
        return median(each.floor for each in self.rounds)


def play_round(machine: Machine, test: Test, number: int) -> Round | None:
    """Each contestant goes first in turn. Keeps those that had our floor."""
    players = [test.ours, *test.rivals]
    first = number % len(players)
    before = machine.floor()
    floors, values = {}, {}
    for who in players[first:] + players[:first]:
        values[who.name] = machine.measure(test, who)
        floors[who.name] = (before, machine.floor())
        before = floors[who.name][1]

    ours = floors[test.ours.name]
    if test.is_timed and test.uses_floor:
        values = {
            name: value
            for name, value in values.items()
            if max(ours + floors[name]) <= STEADY * min(ours + floors[name])
        }
    return Round(median(ours), values) if len(values) > 1 else None


def against(rival: str, rounds: list[Round]) -> list[Round]:
    return [each for each in rounds if rival in each.values]


def fewest_pairs(test: Test, rounds: list[Round]) -> int:
    return min(len(against(rival.name, rounds)) for rival in test.rivals)


def near_and_far(rounds: list[Round]) -> list[list[Round]]:
    limit = FAR * min((each.floor for each in rounds), default=0)
    return [
        [each for each in rounds if each.floor < limit],
        [each for each in rounds if each.floor >= limit],
    ]


def play(machine: Machine, test: Test, wanted: int) -> list[Result]:
    """Prints a dot for each round kept, and an x for each one dropped."""
    if not test.is_timed:
        wanted = min(wanted, MOST_UNTIMED_ROUNDS)
    rounds: list[Round] = []
    tries = 0
    for _ in range(wanted * TRIES_FOR_EACH_ROUND):
        played = play_round(machine, test, tries)
        tries += 1
        rounds += [played] if played else []
        print("." if played else "x", end="", file=sys.stderr, flush=True)
        if fewest_pairs(test, rounds) >= wanted:
            break

    # "The best rival" needs every rival.
    groups = near_and_far(rounds) if test.uses_floor else [rounds]
    results = [
        Result(
            test,
            size,
            rival.name,
            against(rival.name, group),
            tries - len(against(rival.name, rounds)),
            bool(far),
        )
        for size in test.points
        for rival in test.rivals
        for far, group in enumerate(groups)
        if fewest_pairs(test, group)
    ]
    print("" if results else " too noisy: no result", file=sys.stderr)
    return results
