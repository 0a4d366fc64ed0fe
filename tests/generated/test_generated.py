"""Runs jobs made from seeds, directly and under cgleash, and checks three properties.

1. A job that fits has the same status and output as when run directly, apart from what --linger ends.
2. A job that stays well over its limit, in memory that the back end can count, is ended for that.
3. A job that succeeded succeeds again with the advised request. Unless its need is called a lower bound, that need
   is not far above the truth, and the advice covers the truth.

The truth is the kernel's count for the direct run. $SEED is the first seed, $JOBS how many, and CPU_HOG=1 starts a
process that spins beside them. A v2 guest tries cgroup v2 and polling, unless in_guest.py is given a --backend.
"""

import collections
import json
import math
import os
import subprocess
import threading
import time
import unittest
from pathlib import Path

from cgroups import MIB, V1, require_guest
from harness import BIN, ENFORCEMENT, KILLED
from jobs import Job
from play import Play

FIRST_SEED = int(os.environ.get("SEED", 1))
JOBS = int(os.environ.get("JOBS", 12))
CPU_HOG = os.environ.get("CPU_HOG") == "1"
BACKENDS = os.environ.get("CGLEASH_BACKEND", "").split() or (["v1"] if V1 else ["v2", "poll"])

SECONDS_OVER = 5  # A job has stayed over its limit after so long.
SECONDS_AT_TOP = 2  # A top that lasts so long is no short peak, which a sampled need is allowed to miss.
SMALLEST_LIMIT = 4  # MiB. Starting a shell takes about one.
LAUNCHER = 8  # MiB, for the launcher under a limit that it shares.


def just_above(size):
    """In MiB. Two runs differ by the kernel's own records, and by a huge page or two while forks copy them."""
    return math.ceil(size * 1.1 / MIB) + 4


def choose_limit(job, truth, backend):
    """In MiB or None, and whether the job is over it."""
    too_low = int((truth.pollable if backend == "poll" else truth.least) / job.excess / MIB)
    if job.limit == "over" and too_low >= SMALLEST_LIMIT:
        return too_low, True
    if job.limit == "tight":
        return just_above(truth.most), False
    return None if job.limit == "none" else 4 * just_above(truth.most), False


def promised_outputs(job, play):
    """Leaves out the parts that --linger may end."""
    if "--linger" in play.options:
        lingering = "idle", "busy"
    else:
        lingering = ("idle",) if "-m" in play.options else ()
    return [name for name in {"out", *play.outputs, *job.outlasting} if job.outlasting.get(name) not in lingering]


def differences(job, direct, play):
    if play.status != direct.status:
        yield f"the status is {play.status}, not {direct.status}"
    for name in promised_outputs(job, play):
        if play.outputs.get(name) != direct.outputs.get(name):
            yield f"{name} holds {play.outputs.get(name)!r:.80}, not {direct.outputs.get(name)!r:.80}"
    if "-q" in play.options and play.errors != direct.errors:
        yield "the standard error differs"
    if play.report.verdict != ("exited" if direct.status >= 0 else "signaled"):
        yield f"the verdict is {play.report.verdict}"
    if play.left:
        yield f"cgroups are left: {play.left}"


def wrong_figures(job, report, truth):
    need, kind = report.memory.need_bytes, report.memory.need_is
    if kind not in ("exact", "sampled"):
        return
    # A cgroup stays charged for huge pages that forks have copied in part. How many is a matter of their timing.
    copied = job.copied if report.limits.enforcement != "poll" else 0
    if need > (just_above(truth.most) + copied) * MIB:
        yield f"the {kind} need of {need / MIB:.1f} MiB is far above the truth"
    if report.advice and report.advice.request_bytes < truth.least:
        yield f"the need is {kind}, but the advice of {report.advice.request_bytes / MIB:.1f} MiB is below the truth"


class Generated(unittest.TestCase):
    together = 12  # They mostly sleep.
    tally = collections.Counter()
    lock = threading.Lock()

    @classmethod
    def setUpClass(cls):
        require_guest()
        # The emulated console is slow, and the kernel would list every process at each kill.
        Path("/proc/sys/vm/oom_dump_tasks").write_text("0")
        Path("/proc/sys/kernel/printk").write_text("1")
        # The first job would otherwise be charged for reading the programs.
        subprocess.run(["sh", "-c", 'cat "$@" >/dev/null', "sh", "/bin/sh", BIN / "workload", BIN / "cgleash"],
                       check=True)
        if CPU_HOG:
            hog = subprocess.Popen([BIN / "workload", "spin", "1e6"])
            cls.addClassCleanup(hog.wait)
            cls.addClassCleanup(hog.kill)
        cls.started = time.monotonic()

    @classmethod
    def tearDownClass(cls):
        """Shows how often each property was put to the test."""
        for backend in BACKENDS:
            counts = [f"{count} {what}" for (where, what), count in sorted(cls.tally.items()) if where == backend]
            print(f"{backend}: {', '.join(counts)}")
        print(f"{time.monotonic() - cls.started:.0f} s in all")

    def count(self, backend, what):
        with self.lock:
            self.tally[backend, what] += 1

    def check_seed(self, seed):
        self.job, self.faults = Job(seed), []
        self.direct = Play(self.job)
        try:
            self.direct.run(0)
            assert self.direct.truth and not self.direct.errors, "the job does not work"
        except Exception as error:
            raise AssertionError(f"the direct run failed\n{self.job}\n{self.direct}") from error
        for backend in BACKENDS:
            try:
                self.check_backend(backend)
            except (AssertionError, OSError) as error:
                self.note("the run", [repr(error)])
        if self.faults:
            self.fail("\n".join(["", str(self.job), f"truth: {self.direct.truth}", str(self.direct), *self.faults]))

    def note(self, promise, faults):
        """Of the latest run. Returns whether there was a fault."""
        faults, backend = list(faults), self.play.backend
        if faults:
            self.count(backend, "FAULTS")
            replay = (f"tests/support/in_guest.py --build {BIN.parent} --folder tests/generated --backend {backend} "
                      f"--env SEED={self.job.seed} --env JOBS=1 {'--env CPU_HOG=1 ' * CPU_HOG}test_generated "
                      f"-- --cgroup {'v1' if V1 else 'v2'}")
            self.faults.append(f"BROKEN on {backend}, {promise}: {'; '.join(faults)}\n  {self.play}\n"
                               f"  alone: python3 {replay}")
        return bool(faults)

    def leash(self, backend, request, seconds, neighbour=None):
        job, truth = self.job, self.direct.truth
        options = job.options + ["-m", request] * bool(request)
        # Beside those at the top, a daemon's start takes two for a moment.
        options += ["--processes", str(truth.tasks + job.brief_workers + 4)] * job.counts_processes
        # All but the smallest jobs hold most of this, so they look like the kernel's first choice.
        shared = math.ceil(truth.most * 1.3 / MIB) + LAUNCHER if neighbour == "shared limit" else None
        self.play = Play(job, backend, options, shared)
        report = self.play.run(seconds, neighbour).report
        assert report, "there is no report"
        assert report.limits.enforcement == ENFORCEMENT[backend], f"it used {report.limits.enforcement}"
        with self.lock, open("/out/reports.jsonl", "a") as saved:
            print(json.dumps([self.id(), report]), file=saved)
        return self.play

    def check_backend(self, backend):
        job, direct = self.job, self.direct
        limit, over = choose_limit(job, direct.truth, backend)
        if over:
            self.count(backend, "over the limit")
            play = self.leash(backend, f"{limit}M", SECONDS_OVER)
            if (play.report.verdict, play.status) != ("memory-limit", KILLED):
                self.note("a job over its limit is ended", [f"{play.report.verdict} with status {play.status}"])
            return

        # The kernel's high-water mark shows the shortest peak, unless cache hides it.
        brief = job.brief_top and backend != "poll" and not job.streams
        play = self.leash(backend, limit and f"{limit}M", 0 if brief else SECONDS_AT_TOP, job.neighbour)
        if play.killed_by_kernel:
            self.count(backend, "killed by the kernel at a shared limit")
            return
        self.count(backend, "fitted")
        if self.note("a job that fits is unchanged", differences(job, direct, play)) or direct.status != 0:
            return

        self.count(backend, f"{play.report.memory.need_is} needs")
        self.note("the need and the advice are true", wrong_figures(job, play.report, direct.truth))
        advice = play.report.advice
        if advice and advice.request_bytes != (limit or 0) * MIB:
            self.count(backend, "ran again as advised")
            again = self.leash(backend, f"{advice.request_bytes}B", SECONDS_AT_TOP if backend == "poll" else 0)
            self.note("a job succeeds again as advised", differences(job, direct, again))


for number in range(FIRST_SEED, FIRST_SEED + JOBS):
    setattr(Generated, f"test_seed_{number:04}", lambda self, seed=number: self.check_seed(seed))
