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
class Match:
    """The rounds of one test that were kept, and how many were played"""

    test: Test
    rounds: list[Round]
    tries: int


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


def play(machine: Machine, test: Test, wanted: int) -> Match:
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

    is_kept = fewest_pairs(test, rounds) > 0
    print("" if is_kept else " too noisy: no result", file=sys.stderr)
    return Match(test, rounds, tries)


def results_of(match: Match, far_floor: float) -> list[Result]:
    test = match.test
    groups: dict[bool, list[Round]] = {False: [], True: []}
    for each in match.rounds:
        is_far = test.is_timed and test.uses_floor and each.floor >= far_floor
        groups[is_far].append(each)

    # "The best rival" needs every rival.
    return [
        Result(
            test,
            size,
            rival.name,
            against(rival.name, group),
            match.tries - len(against(rival.name, match.rounds)),
            is_far,
        )
        for size in test.points
        for rival in test.rivals
        for is_far, group in groups.items()
        if fewest_pairs(test, group)
    ]


def near_and_far(matches: list[Match]) -> list[Result]:
    """One test may be far throughout, so all of them decide what is near."""
    floors = [each.floor for match in matches for each in match.rounds]
    far_floor = FAR * min(floors, default=0)
    return [each for match in matches for each in results_of(match, far_floor)]
