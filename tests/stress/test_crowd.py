"""A hundred jobs at a time under one parent, whose own limit is hit in every other round.

What a job's verdict must be follows from what it was told to do, and from the kernel's log of its victims.
"""

import contextlib
import itertools
import json
import os
import re
import shlex
import subprocess
from typing import NamedTuple

from cgroups import MIB
from day import FULL, Day
from harness import PATIENCE, wait_until

LANES = 100
JOBS_A_LANE = 2 if FULL else 1
ROUNDS = 10 if FULL else 2
# What a squeezed round's parent has to spare. The kernel takes the largest process, and with this much
# room that is never a hog, so a hog's verdict is certain.
ROOM = 150


class Kind(NamedTuple):
    options: str
    steps: str
    verdict: str
    status: int  # As a shell shows it.


SMALL = [
    Kind("-m 16M", "hog 1", "exited", 0),
    Kind("-m 16M", "hog 1 sleep 1 exit 3", "exited", 3),
    Kind("-m 16M", "sleep 0.5 exit 137", "exited", 137),
    Kind("-m 16M", "sleep 0.5 raise KILL", "signaled", 137),
    Kind("-m 16M", "raise TERM", "signaled", 143),
    Kind("", "fork 2 hog 0.5", "exited", 0),
    Kind("-m 16M", "daemon sleep 3600", "exited", 0),
    Kind("-m 16M --timeline {name}.csv", "write {name}.data 1 read {name}.data", "exited", 0),
    Kind("-m 6M", "hog 100", "memory-limit", 137),
    Kind("-m 6M", "fork 2 hog 100", "memory-limit", 137),
    Kind("-m 6M --on-oom process", "grow 100 1", "memory-limit", 137),
    Kind("-m 16M --soft 4M --on-soft stop", "hog 5 sleep 3600", "soft-limit", 137),
    Kind("-m 16M --soft 3M", "hog 4", "exited", 0),
]
# These fit their own limits. The first cannot fit the parent's; the others may be taken for it.
GREEDY = Kind("-m 2G", "hog 1000", "outer-limit", 137)
LARGE = [Kind("-m 128M", "hog 40 sleep 5", "exited", 0), Kind("", "hog 30 sleep 5 exit 3", "exited", 3)]


class KernelLog:
    def __init__(self):
        self.fd = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self.fd, 0, os.SEEK_END)
        self.text = ""

    def killed_cgroups(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.text += os.read(self.fd, 8192).decode()
        # The kernel names the cgroup even if its victim has exited meanwhile, and then kills nothing.
        lines = re.findall(r"(already exiting)|Killed process|Tasks in (\S+) are going to be", self.text)
        return {cgroup for (spared, _), (_, cgroup) in itertools.pairwise(lines) if cgroup and not spared}


class Crowd(Day):
    def script(self, jobs, parent):
        """One shell starts them all, as a pilot does. Each lane's first job waits for the end of the input."""
        lanes = []
        for lane in range(LANES):
            lines = []
            for name, kind in list(jobs.items())[lane::LANES]:
                words = (
                    f"--report {name}.json {parent} {kind.options} -- workload say ready echo {kind.steps}"
                )
                command = f"{shlex.join(self.launcher)} {words.format(name=name)}"
                lines.append(f"{command} <&3 2>{name}.err; echo {name} $? >>statuses")
            lanes.append(f"({'; '.join(lines)}) &\n")
        return f"exec 3<&0\n{''.join(lanes)}wait\n"

    def play(self, number):
        squeezed = number % 2 == 1
        count = LANES * JOBS_A_LANE
        kinds = [GREEDY] * (count // 100) + LARGE * (count // 25) if squeezed else []
        kinds += self.random.choices(SMALL, k=count - len(kinds))
        self.random.shuffle(kinds)
        jobs = {f"job-{number}-{i}": kind for i, kind in enumerate(kinds)}

        # The launchers start inside the parent, and must split it; or beside it, and are told its name.
        beside = number % 4 in (0, 3)
        home = self.callers if beside else self.cgroup
        script = self.write("round.sh", self.script(jobs, f"--cgroup {self.cgroup.name}" * beside))
        self.write("statuses", "")
        log = KernelLog()
        self.addCleanup(os.close, log.fd)
        shell = self.spawn(["sh", script], cgroup=home, stdin=subprocess.PIPE)
        shell.expect("ready", LANES)
        ran_out = lambda: self.cgroup.counters("memory.events.local")["oom"]
        before = ran_out()
        if squeezed:
            self.cgroup.limit(int(self.cgroup.read("memory.current")) // MIB + ROOM)
        shell.process.stdin.close()

        def ended():
            log.killed_cgroups()
            for name in self.random.sample(list(jobs), 2):
                with contextlib.suppress(FileNotFoundError):
                    json.loads((self.folder / f"{name}.json").read_text())  # It is whole at any moment.
            return shell.status is not None

        wait_until(ended, "the round to end", 3 * PATIENCE)
        self.assert_nothing_left()
        self.assertEqual(ran_out() > before, squeezed)
        self.cgroup.write("memory.max", "max")
        self.cgroup.write("cgroup.subtree_control", "-memory")
        statuses = dict(map(str.split, (self.folder / "statuses").read_text().splitlines()))
        victims = log.killed_cgroups()
        for name, kind in jobs.items():
            self.trial(name, self.judge, name, kind, int(statuses[name]), victims)

    def judge(self, name, kind, status, victims):
        report = self.read_report(f"{name}.json")
        verdict, right_status = kind.verdict, kind.status
        if verdict != "memory-limit" and report.limits.cgroup in victims:
            verdict, right_status = "outer-limit", 137
        told = f"{kind}\n{report.summary} {report.warnings} {report.events}"
        self.assertTrue(
            (report.verdict, status) == (verdict, right_status), f"{report.verdict}, {status}: {told}"
        )
        self.assertTrue(report.limits.enforcement == self.enforcement, f"polled: {told}")
        self.assertEqual(report.memory.oom_killed, verdict in ("memory-limit", "outer-limit"), told)
        self.assertEqual(report.hold is not None, verdict in ("memory-limit", "soft-limit"), told)
        self.assertFalse(report.limits.changed_by_job, told)
        if verdict == "outer-limit":
            self.assertEqual((report.limits.outer.cgroup, report.advice), (self.cgroup.name, None), told)
        return verdict

    def clear_away(self):
        """A round has ended, and was found clean, before its jobs are judged."""

    def test_every_job_gets_the_verdict_that_its_steps_call_for(self):
        self.callers = self.make_cgroup(self.outer, "beside")
        os.chown(self.outer.path / "cgroup.procs", *self.cgroup.path.stat()[4:6])
        for number in range(ROUNDS):
            self.play(number)
            print(f"     round {number + 1} of {ROUNDS}: {dict(self.tally)}", flush=True)
        self.conclude()
        self.assertGreaterEqual(self.tally["outer-limit"], ROUNDS // 2)
