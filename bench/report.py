# SPDX-License-Identifier: BSD-3-Clause
"""Results as tables and as CSV."""

import csv
from statistics import geometric_mean, median
from typing import TextIO

from rounds import Result

Row = dict[str, str]


def row(result: Result) -> Row:
    ours = f"{result.value(result.test.ours.name):.1f}"
    theirs = f"{result.value(result.rival):.1f}"
    is_timed = result.test.is_timed
    return {
        "test": result.test.title,
        "bytes": str(result.size),
        "against": result.rival,
        "xrcinline_ns": ours if is_timed else "",
        "against_ns": theirs if is_timed else "",
        "speedup": f"{result.speedup:.2f}",
        "min": f"{min(result.ratios):.2f}",
        "max": f"{max(result.ratios):.2f}",
        "floor_ns": f"{result.floor:.1f}",
        "rounds": str(len(result.rounds)),
        "dropped": str(result.dropped),
        "xrcinline_kib": "" if is_timed else ours,
        "against_kib": "" if is_timed else theirs,
        "low95": f"{result.interval[0]:.2f}",
        "high95": f"{result.interval[1]:.2f}",
    }


def curves(results: list[Result]) -> dict[str, list[Result]]:
    """By title. Far rounds make curves of their own."""
    found: dict[str, list[Result]] = {}
    for result in results:
        if result.test.is_curve:
            title = result.test.title + (", far" if result.is_far else "")
            found.setdefault(title, []).append(result)
    return found


def over_the_best(curve: list[Result]) -> dict[int, float]:
    """At each size, the speed-up over the rival that does best there"""
    return {
        size: min(each.speedup for each in curve if each.size == size)
        for size in sorted({each.size for each in curve})
    }


def summary(title: str, found: list[list[Result]], rival: str = "") -> Row:
    points = [
        (speedup, size)
        for curve in found
        for size, speedup in over_the_best(
            [each for each in curve if rival in ("", each.rival)]
        ).items()
    ]
    speedups, sizes = zip(*points)
    return {
        "curve": title,
        "bytes": f"{min(sizes)}-{max(sizes)}",
        "points": str(len(points)),
        "floor_ns": f"{median(curve[0].floor for curve in found):.1f}",
        "against": rival or "the best",
        "geomean": f"{geometric_mean(speedups):.2f}",
        "worst": f"{min(points)[0]:.2f}",
        "worst_bytes": str(min(points)[1]),
    }


def summaries(results: list[Result]) -> list[Row]:
    """Of each curve, and of all the patterns of one kind together"""
    rows = []
    groups: dict[str, list[list[Result]]] = {}
    for title, curve in curves(results).items():
        rows.append(summary(title, [curve]))
        if curve[0].test.kind in ("steps", "services", "mapped"):
            name = title.replace("/" + curve[0].test.variant, "")
            groups.setdefault(name, []).append(curve)
    for name, found in groups.items():
        rivals = [rival.name for rival in found[0][0].test.rivals]
        if found[1:]:
            rows += [summary(name, found, rival) for rival in [*rivals, ""]]
    return rows


def print_table(rows: list[Row], remark: str) -> None:
    if not rows:
        return
    widths = {
        key: max(len(key), *(len(each[key]) for each in rows))
        for key in rows[0]
        if rows[0][key]
    }
    for each in [{key: key for key in widths}, *rows]:
        print("  ".join(each[key].rjust(widths[key]) for key in widths))
    print(f"\n{remark}\n")


def print_tables(results: list[Result]) -> None:
    single = [each for each in results if not each.test.is_curve]
    print_table(
        [row(each) for each in single if each.test.is_timed],
        "A test has two rows if its cores were both near and far.\n"
        "Times are for one message one way, or for one collective or job.\n"
        "A speed-up above 1 is a win. low95 and high95 bound its median.",
    )
    print_table(
        summaries(results),
        "'The best' is the fastest rival at each size. The CSV has each size.",
    )
    print_table(
        [row(each) for each in single if not each.test.is_timed],
        "memory: shared memory for each rank, after all-to-alls up to each "
        "size.\ntables: its page tables, likewise.\n"
        "backlog: what a receiver grows by while 1000 messages wait.",
    )


def write_csv(results: list[Result], file: TextIO) -> None:
    rows = [row(each) for each in results]
    writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
