"""One seeded mix of jobs on a small node: under hard limits, with borrowing, and with no limits."""

import json
import random
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from measure import MIB, Command, program, running, show, workload

NODE = Path("/sys/fs/cgroup/bench/node")
NODE_MIB = 1024
POLICIES = {"hard limits": "-m {}M", "borrowing": "-m {}M --borrow 300%", "no limits": ""}


@dataclass(frozen=True)
class Job:
    number: int
    request: int
    need: int
    seconds: float

    @property
    def honest(self) -> bool:
        return self.need < self.request

    @property
    def report(self) -> Path:
        return Path(f"/scratch/mix-{self.number}.json")

    def command(self, options: str) -> Command:
        """It works in two halves, and takes the rest of its memory for the second."""
        first, half = min(self.need, self.request) * 3 // 4, self.seconds / 2
        steps = f"hog {first} sleep {half} hog {self.need - first} sleep {half}"
        launcher = [program("cgleash"), "-q", "--cgroup", str(NODE), "--report", str(self.report)]
        return [*launcher, *options.format(self.request).split(), *workload(steps)]


def seeded_mix() -> list[Job]:
    """Every fifth job asks for too little: most by a little, a few by several times."""
    dice = random.Random(1)
    jobs = []
    for number in range(100):
        request = dice.choice([48, 64, 96, 128])
        share = 1.05 + dice.expovariate(1 / 0.75) if number % 5 == 0 else dice.uniform(0.7, 0.95)
        jobs.append(Job(number, request, round(request * share), dice.uniform(1, 4)))
    dice.shuffle(jobs)
    return jobs


def play(jobs: list[Job], options: str, promised: int) -> dict[Job, float]:
    """Starts each job once its request fits into what may be promised. Returns the seconds of those killed."""
    waiting, started = list(jobs), dict[Job, subprocess.Popen[bytes]]()
    while waiting or started:
        if waiting and sum(job.request for job in [*started, waiting[0]]) <= promised:
            job = waiting.pop(0)
            started[job] = subprocess.Popen(job.command(options))
        else:
            time.sleep(0.05)
        started = {job: process for job, process in started.items() if process.poll() is None}
    reports = {job: json.loads(job.report.read_text()) for job in jobs}
    return {job: report["job"]["wall_seconds"] for job, report in reports.items() if report["verdict"] != "exited"}


def cost() -> None:
    print("The launcher beside a flat job with a limit of 128 MiB: wake-ups a second, share of a core")
    for what, options, need in (
        ("may not borrow", "", 100),
        ("may borrow, and does not", "--borrow 100%", 100),
        ("borrows", "--borrow 100%", 200),
    ):
        launcher = [program("cgleash"), "--cgroup", str(NODE), "-m", "128M", *options.split()]
        with running([*launcher, *workload(f"hog {need} say ready sleep 100")]) as watched:
            before = watched.total("status", "voluntary_ctxt_switches")
            share = watched.share_of_core(20)
            wakeups = (watched.total("status", "voluntary_ctxt_switches") - before) / 20
        show(what, f"{wakeups:.2f}, {share:.2%}", wakeups <= 1 if need < 128 else None, "1 wake-up")


def loans() -> None:
    NODE.mkdir()
    (NODE / "memory.max").write_text(str(NODE_MIB * MIB))
    cost()
    jobs = seeded_mix()
    for load, promised in (("half empty", NODE_MIB // 2), ("fully booked", NODE_MIB)):
        print(f"{len(jobs)} jobs on a node that is {load}: finished, honest jobs killed, work lost")
        killed = {name: play(jobs, options, promised) for name, options in POLICIES.items()}
        for name, lost in killed.items():
            honest = sum(job.honest for job in lost)
            figures = f"{len(jobs) - len(lost)}, {honest}, {sum(lost.values()):.1f} s"
            show(name, figures, honest == 0 if POLICIES[name] else None, "no honest job")
        saved, at_risk = len(killed["hard limits"].keys() - killed["borrowing"].keys()), len(killed["hard limits"])
        enough = saved >= 0.8 * at_risk > 0 if promised < NODE_MIB else None
        show("saved by borrowing", f"{saved} of {at_risk}", enough, "80%")
    NODE.rmdir()
