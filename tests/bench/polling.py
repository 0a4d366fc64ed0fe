"""The cost, the accuracy and the overshoot of polling, on this machine. No cgroup is written."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import MIB, Command, missed, program, running, show, workload

CGLEASH = [program("cgleash"), "-q", "--config", "/dev/null", "--enforce", "poll"]


def need_of(limit: str, job: Command) -> float:
    """In MiB."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*CGLEASH, "-m", limit, "--report", "r.json", *job], cwd=folder, check=False)
        return float(json.loads(Path(folder, "r.json").read_text())["memory"]["need_bytes"] / MIB)


def cost() -> None:
    print("Polling: processor time of the launcher, beside sleeping processes")
    for what, limit, count, steps in (
        ("1 process", "1G", 1, "hog 100"),
        ("10 processes", "1G", 10, "fork 9 hog 10"),
        ("10 processes just below the limit", "104M", 10, "fork 9 hog 10"),
        ("100 processes", "1G", 100, "fork 99 hog 0.25"),
        ("1,000 processes", "1G", 1000, "fork 999 hog 0.25"),
        ("1,000 threads", "1G", 1, "threads 1000"),
    ):
        with running([*CGLEASH, "-m", limit, *workload(f"{steps} say ready sleep 60")], lines=count) as launcher:
            share = launcher.share_of_core(15) * 100
        most = 0.2 if count <= 10 and "threads" not in steps else 1
        show(what, f"{share:.2f}% of a core", share < most, f"under {most}%")


def peaks() -> None:
    print("Polling: the least that is found of a peak of 250 ms, in 8 runs that start it at different moments")
    for what, quiet, truth, steps in (
        ("one process", 2, 100, "spike 100 250 sleep 0.3"),
        ("ten new workers", 2, 100, "fork 9 meet 10 hog 10 meet 20 sleep 0.25"),
        ("four forks that copy shared pages", 2, 100, "fork 3 dirty meet 4 sleep 0.25"),
        ("ten new workers after 2 minutes", 120, 100, "fork 9 meet 10 hog 10 meet 20 sleep 0.25"),
    ):
        first = "hog 25" if "dirty" in steps else ""
        jobs = [workload(f"{first} sleep {quiet + run * 0.525} {steps}") for run in range(8)]
        with ThreadPoolExecutor(len(jobs)) as pool:
            least = min(pool.map(lambda job: need_of("8G", job), jobs)) / truth * 100
        show(what, f"{least:.0f}%", least >= 95, "at least 95%")


def by_peer(tool: str, job: Command) -> float | None:
    """In MiB, at its shortest interval. Of prmon's figures, this is the one that divides shared pages."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--json-summary", "r.json", "-i", "1"] if tool == "prmon" else ["-O", "r", "-i", "1"]
        try:
            subprocess.run([program(tool), *options, "--", *job], cwd=folder, capture_output=True, check=True, timeout=60)
        except subprocess.TimeoutExpired:
            return None
        if tool == "prmon":
            return float(json.loads(Path(folder, "r.json").read_text())["Max"]["pss"] / 1024)
        return float(json.loads(Path(folder, "r.summary").read_text())["memory"][0])


def shapes() -> None:
    peers = [tool for tool in ("resource_monitor", "prmon") if shutil.which(tool)]
    print(f"Polling: need in MiB, by {', '.join(['cgleash', *peers])} (the others are conda-forge's ndcctools and prmon)")
    for what, truth, steps in (
        ("steady", 200, "hog 200 sleep 2"),
        ("a spike of 50 ms", 220, "hog 20 sleep 2.3 spike 200 50 sleep 1"),
        ("four workers after a quiet time", 400, "sleep 4.3 fork 3 hog 100 meet 4 sleep 1"),
        ("100 workers after a quiet time", 400, "sleep 4.3 fork 99 hog 4 meet 100 sleep 1"),
        ("forks that share", 240, "hog 200 fork 3 hog 10 sleep 2"),
        ("shared memory", 200, "share 200 fork 3 dirty sleep 2"),
        ("200 MiB of mapped file", 20, "hog 20 write data 200 thrash data 2"),
        ("freed lazily, then as much again", 100, "hog 100 sleep 1 free-lazily sleep 1 hog 100 sleep 2"),
    ):
        ours = need_of("8G", workload(steps))
        theirs = [size for tool in peers if (size := by_peer(tool, workload(steps))) is not None]
        # The programs' own stacks and data are not in the truth.
        good = all(abs(ours - truth) <= abs(size - truth) + 1 for size in theirs)
        show(f"{what} ({truth})", ", ".join(f"{size:.0f}" for size in (ours, *theirs)), good, "the closest")


def overshoot() -> None:
    print("Polling: overshoot of a 256 MiB limit, median and worst of 40")
    median = {}
    for what, steps in (
        ("one process at full speed", "hog 1024"),
        ("the same, after 2 s of quiet just below it", "hog 240 sleep 2 hog 784"),
        ("four processes at full speed", "fork 3 hog 256"),
        ("4 threads", "threads 4 sleep 0.4 hog 1024"),
        ("1,000 threads", "threads 1000 sleep 0.4 hog 1024"),
    ):
        overs = [need_of("256M", workload(f"{steps} sleep 5")) - 256 for _ in range(40)]
        median[what] = statistics.median(overs)
        show(what, f"{median[what]:.0f} MiB, {max(overs):.0f} MiB")
    more = (median["1,000 threads"] - median["4 threads"]) / 256 * 100
    show("what the threads add", f"{more:+.1f}% of the limit", more <= 1, "nothing, within 1%")


if __name__ == "__main__":
    for part in cost, peaks, shapes, overshoot:
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
    sys.exit(bool(missed))
