"""What the benchmarks share: timing commands in turn, watching a launcher, and printing against goals."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

MIB = 1 << 20
REPORT = Path("/scratch/report.json")
EARLIER = "the earlier build"
Command = list[str]
missed: list[str] = []


def program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise SystemExit(f"{name} is not on PATH")
    return path


def workload(steps: str) -> Command:
    return [program("workload"), *steps.split()]


def show(what: str, figure: str, good: bool | None = None, goal: str = "") -> None:
    verdict = "" if good is None else f"{goal}: {'ok' if good else 'MISSED'}"
    print(f"  {what:<46} {figure:<30} {verdict}".rstrip(), flush=True)
    if good is False:
        missed.append(what)


def read_stopwatch(name: str, output: bytes, status: int = 0, errors: bytes = b"") -> float:
    """The seconds that bench-stopwatch printed, if the command ended with this wait status."""
    seconds, ended = output.split()[-2:]
    if int(ended) != status:
        raise SystemExit(f"{name} ended with wait status {int(ended)}: {errors!r}")
    return float(seconds)


def in_turn(commands: Mapping[str, Command], rounds: int, status: int = 0) -> dict[str, list[float]]:
    """Seconds of each command, interleaved, after one round to warm up."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(rounds + 1):
        for name in list(commands)[:: 1 if number % 2 else -1]:
            done = subprocess.run([program("bench-stopwatch"), *commands[name]], capture_output=True, check=True)
            seconds = read_stopwatch(name, done.stdout, status, done.stderr)
            times[name] += [seconds] if number else []
            REPORT.unlink(missing_ok=True)  # or the next run would be timed freeing this one's
    return times


def medians(times: Mapping[str, list[float]]) -> dict[str, float]:
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def with_earlier(commands: Mapping[str, Command]) -> dict[str, Command]:
    """Adds the command named cgleash once more, for an earlier build if there is one."""
    earlier = shutil.which("bench-earlier")
    return {**commands, **({EARLIER: [earlier, *commands["cgleash"][1:]]} if earlier else {})}


def show_against_earlier(median: Mapping[str, float]) -> None:
    if EARLIER in median:
        ratio = median["cgleash"] / median[EARLIER]
        show(f"cgleash / {EARLIER}", f"{ratio:.3f}", ratio <= 1, "at most 1")


def fields(path: str) -> dict[str, int]:
    rows = (line.replace(":", " ").split() for line in Path(path).read_text().splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}


@dataclass
class Launcher:
    """All the processes of one running cgleash."""

    pids: list[int]
    output: IO[bytes]

    def lines(self, count: int) -> Iterator[bytes]:
        return (self.output.readline() for _ in range(count))

    def total(self, file: str, *keys: str) -> int:
        return sum(fields(f"/proc/{pid}/{file}")[key] for pid in self.pids for key in keys)

    def cpu_seconds(self) -> float:
        return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in self.pids) / 1e9

    def share_of_core(self, seconds: float) -> float:
        before, start = self.cpu_seconds(), time.monotonic()
        time.sleep(seconds)
        return (self.cpu_seconds() - before) / (time.monotonic() - start)


@contextmanager
def running(command: Command, lines: int = 1, settle: float = 4) -> Iterator[Launcher]:
    """Starts cgleash, and waits until its job has printed this many lines and settled."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            for _ in range(lines):
                process.stdout.readline()
            time.sleep(settle)
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            yield Launcher([process.pid, *map(int, children)], process.stdout)
        finally:
            process.terminate()


def in_guest() -> bool:
    return "cgleash.guest" in Path("/proc/cmdline").read_text().split() and os.geteuid() == 0
