# SPDX-License-Identifier: BSD-3-Clause
"""The cases of summary.test. It lists them, or runs the one that is named."""

import json
import os
import random
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable
from typing import Any

CASES: dict[str, Callable[[], None]] = {}
SUMMARY = ["xrcinline-info", "--summary"]


def case(function: Callable[[], None]) -> Callable[[], None]:
    CASES[function.__name__] = function
    return function


def line(rank: int, **changes: object) -> bytes:
    keys: dict[str, object] = {
        "device": "memory", "mode": "shm", "max_inline": 1024, "inline": 10,
        "bounce": 20, "zcopy": 30, "endpoints": 4, "send_qps": 4, "srqs": 1,
        "mapped": 300, "host": f"node{rank // 2}", "rank": rank,
        "inline_bytes": 100, "bounce_bytes": 200, "kernel_bytes": 150,
        "served_bytes": 250, "adapter_bytes": 0, "refused": 1, "fallbacks": 0,
        "shm_bytes": 4096,
    } | changes
    words = (f"{key}={value}" for key, value in keys.items())
    text = ("xrcinline: " + " ".join(words)).encode("latin-1")
    return text + b" end=%08x" % zlib.crc32(text)


def lines(count: int = 4, **changes: object) -> list[bytes]:
    return [line(rank, **changes) for rank in range(count)]


def run(log: bytes, *options: str) -> subprocess.CompletedProcess[bytes]:
    command = [*SUMMARY, *options]
    return subprocess.run(command, input=log, capture_output=True, check=False)


def summary(log: bytes | list[bytes]) -> Any:
    """The JSON, once the text has been seen to fit a terminal"""
    if isinstance(log, list):
        log = b"\n".join(log) + b"\n"
    rows = run(log).stdout.decode("ascii").splitlines()
    assert 0 < len(rows) <= 40, rows
    assert all(len(row) <= 80 and row.isprintable() for row in rows), rows
    return json.loads(run(log, "--json").stdout)


def names(notes: list[Any]) -> list[str]:
    return [note["name"] for note in notes]


@case
def the_sums() -> None:
    port = lines(device="mlx5_0:1", mode="xrc", adapter_bytes=2000)
    found = summary(lines() + port)
    assert (found["ranks"], found["hosts"], found["lines"]) == (4, 2, 8)
    assert names(found["devices"]) == ["mlx5_0:1", "memory"]
    assert found["devices"][1] == {
        "name": "memory", "mode": "shm", "lines": 4,
        "operations": {"inline": 40, "bounce": 80, "zcopy": 120},
        "bytes": {"inline": 400, "bounce": 800, "mapped": 1200, "kernel": 600,
                  "served": 1000, "adapter": 0},
        "refused": 4, "fallbacks": 0, "shm_bytes": 16384,
    }
    assert found["outliers"] == found["advice"] == []

    rows = run(b"\n".join(lines() + port)).stdout.decode().splitlines()
    shares = "memory shm 3.9 KiB 25% 10% 20% 30% 15% 25% -"
    assert shares.split() in [row.split() for row in rows], rows


@case
def prefixes_and_endings_and_encodings() -> None:
    clean = summary(lines())
    for prefix in (b"[1,3]<stderr>:", b"  12: ", b"2026-01-02T03:04:05Z\t",
                   b"\x1b[31m", b"xrcinline: ", b"xrcinxrcinline: dev"):
        assert summary([prefix + each for each in lines()]) == clean, prefix
    for ending in (b"\r\n", b"\r", b"  \n\n", b"\x1b[0m\n", b'"}\n', b""):
        assert summary(ending.join(lines())) == clean, ending
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be"):
        text = b"\r\n".join(lines()).decode()
        assert summary(text.encode(encoding)) == clean, encoding


@case
def binary_bytes_and_very_long_lines() -> None:
    noise = random.Random(1).randbytes(1 << 20)
    long = b"x" * (8 << 20)
    first, second, third, fourth = lines()
    log = [noise + first, long + second + long, third + noise, fourth]
    assert summary(log) == summary(lines())


@case
def keys_of_a_later_release() -> None:
    assert summary(lines(novel="a:b")) == summary(lines())


@case
def a_line_that_is_cut_anywhere() -> None:
    whole = line(7)
    start = len("xrcinline: device=")
    ends = range(start, len(whole))
    for rest in (b"\n", b"", b"hello\n"):
        found = summary(b"".join(whole[:end] + rest for end in ends) + line(0))
        assert found["devices"] == summary([line(0)])["devices"]
        assert found["unreadable_lines"] == len(ends)
        assert names(found["advice"]) == ["unreadable"]


@case
def a_line_whose_start_is_lost() -> None:
    whole = line(7)
    tails = [whole[start:] for start in range(1, whole.index(b" shm_b"))]
    assert summary([line(0), *tails])["unreadable_lines"] == len(tails)

    # Other text has come between its two parts.
    for cut in (5, whole.index(b" mapped"), whole.index(b" rank")):
        found = summary([line(0), whole[:cut], b"hello", whole[cut:]])
        assert found["unreadable_lines"] == 1, cut


@case
def a_line_that_is_spliced_or_changed_anywhere() -> None:
    ours, theirs = line(7), line(8, inline=77, kernel_bytes=999)
    start, end = ours.index(b" bounce="), ours.index(b" kernel_bytes")
    log = [ours[:cut] + theirs[cut:] for cut in range(start, end)]
    log += [ours[:at] + b"9" + ours[at:] for at in range(start, len(ours))]
    found = summary([line(0), *log])
    assert (found["lines"], found["unreadable_lines"]) == (1, len(log))


@case
def no_report_line() -> None:
    for log in (b"", b"hello\n", line(0)[:-3]):
        for options in ((), ("--json",)):
            result = run(log, *options)
            assert (result.returncode, result.stdout) == (1, b"")
            assert b"UCX_XRCINLINE_REPORT" in result.stderr


@case
def text_stays_text() -> None:
    odd = '"\\%s%n</script>'
    log = lines(device=odd) + [line(9, device=odd, host=odd, mapped=1 << 30)]
    found = summary(log)
    assert names(found["devices"]) == [odd]
    assert found["outliers"][0]["host"] == odd

    for name in ("\x1b[2J", "\x9b", "a" * 100):
        bad = [line(1, host=name), line(1, device=name), line(1, mode=name)]
        assert summary([line(0), *bad])["unreadable_lines"] == 3


@case
def numbers_and_limits() -> None:
    most = 2**64 - 1
    found = summary(lines(mapped=most) + [line(5, mapped=most + 1)])
    assert found["devices"][0]["bytes"]["mapped"] == most
    assert (found["unreadable_lines"], found["over_limit"]) == (1, False)

    assert summary([line(1 << 40)])["ranks"] == 1
    found = summary([line(0, device=f"port{n}") for n in range(100)])
    assert (len(found["devices"]), found["over_limit"]) == (64, True)


@case
def the_busiest_rank() -> None:
    (note,) = summary(lines(8) + [line(8, mapped=1 << 30)])["outliers"]
    assert (note["name"], note["rank"], note["host"]) == ("bytes", 8, "node4")
    assert summary(lines(9, mapped=1 << 30))["outliers"] == []


@case
def a_ranks_idle_workers_do_not_make_it_stand_out() -> None:
    nothing: dict[str, Any] = dict.fromkeys(
        ("inline", "bounce", "zcopy", "mapped", "inline_bytes", "bounce_bytes",
         "kernel_bytes", "served_bytes"), 0)
    busy, idle = lines(8, mapped=1 << 30), lines(8, **nothing)
    for log in (busy + 3 * idle, idle[:3] + busy):
        assert summary(log)["outliers"] == []


@case
def long_names_of_devices_stay_apart() -> None:
    ports = [f"rocep129s0f0v1{number}:1" for number in range(2)]
    log = b"\n".join(line(0, device=port) for port in ports)
    assert set(ports) <= set(run(log).stdout.decode().split())
    assert summary(log)["lines"] == 2


@case
def the_advice() -> None:
    cases: dict[str, dict[str, Any]] = {
        "shared_heap": {"kernel_bytes": 1 << 30, "mapped": 0},
        "private_buffers": {"kernel_bytes": 1 << 30},
        "memory_queue": {"refused": 100},
        "verbs_queue": {"refused": 100, "mode": "xrc"},
        "fallbacks": {"fallbacks": 1},
        "unused": {"inline": 0, "bounce": 0, "zcopy": 0},
    }
    for name, changes in cases.items():
        assert names(summary(lines(4, **changes))["advice"]) == [name]
    assert summary(lines(refused=100, inline=10**6))["advice"] == []
    assert summary(lines(served_bytes=1 << 30))["advice"] == []

    several = summary(lines(refused=100, fallbacks=1) + [line(4)[:-1]])
    assert len(several["advice"]) == 3


def peak_kib(log: bytes, times: int) -> int:
    with tempfile.TemporaryFile() as sink:
        # A shell's child, since this process's own peak would be inherited
        script = '"$@" <&0 & echo $! >&2; wait'
        command = ["bash", "-c", script, "-", *SUMMARY]
        pipe = subprocess.PIPE
        shell = subprocess.Popen(command, stdin=pipe, stdout=sink, stderr=pipe)
        assert shell.stdin and shell.stderr
        pid = int(shell.stderr.readline())
        for _ in range(times):
            shell.stdin.write(log)
        with open(f"/proc/{pid}/status", encoding="ascii") as status:
            peak = next(row for row in status if row.startswith("VmHWM"))
        shell.communicate()
        assert os.fstat(sink.fileno()).st_size > 0
    return int(peak.split()[1])


@case
def a_hundred_thousand_ranks() -> None:
    log = b"\n".join(lines(100_000)) + b"\n"
    found = summary(log)
    assert (found["ranks"], found["hosts"]) == (100_000, 50_000)
    assert found["devices"][0]["bytes"]["inline"] == 100 * 100_000
    assert peak_kib(log, 6) < peak_kib(log, 1) + 1024 < 32 * 1024


if __name__ == "__main__":
    if len(sys.argv) > 1:
        CASES[sys.argv[1]]()
    else:
        print(*CASES)
