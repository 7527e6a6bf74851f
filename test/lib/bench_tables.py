# SPDX-License-Identifier: BSD-3-Clause
"""For bench.test: print the benchmark's tables for the floors given."""

import sys

from catalog import Test
from report import print_tables
from rounds import Match, Round, near_and_far

matches = []
for number, floor in enumerate(map(float, sys.argv[1:])):
    test = Test("steps", {8: 1}, f"pattern{number}", is_curve=True)
    times = {test.ours.name: {8: 50.0}, test.rivals[0].name: {8: floor}}
    matches.append(Match(test, [Round(floor, times)], 1))
print_tables(near_and_far(matches))
