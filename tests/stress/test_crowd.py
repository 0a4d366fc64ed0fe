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
ROOM = 150  # What a squeezed round's parent has to spare, in MiB.
# A hog that has nearly reached its own limit may be the parent's largest process. The other jobs offer
# themselves first, by a tenth of the parent's limit, so that a hog's verdict is certain.
OFFERED = "oom-score 200"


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

    def read(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.text += os.read(self.fd, 8192).decode()
        return self.text

    def killers(self):
        """The cgroup whose limit ran out, by its victim's. The kernel logs ten of these in 5 s at most."""
        return {job: limit for limit, job in re.findall(r"oom_memcg=(\S+),task_memcg=(\S+?),", self.read())}

    def killed_processes(self):
        return {int(pid) for pid in re.findall(r"Killed process (\d+)", self.read())}

    def killed_cgroups(self):
        # The kernel names the cgroup even if its victim has exited meanwhile, and then kills nothing.
        lines = re.findall(r"(already exiting)|Killed process|Tasks in (\S+) are going to be", self.read())
        return {cgroup for (spared, _), (_, cgroup) in itertools.pairwise(lines) if cgroup and not spared}


class UnderOneParent(Day):
    def setUp(self):
        super().setUp()
        self.callers = self.make_cgroup(self.outer, "beside")
        self.own(self.outer.path / "cgroup.procs")

    def kernel_log(self):
        """From now on."""
        log = KernelLog()
        self.addCleanup(os.close, log.fd)
        return log


class Crowd(UnderOneParent):
    def script(self, jobs, parent):
        """One shell starts them all, as a pilot does. Each lane's first job waits for the end of the input."""
        lanes = []
        for lane in range(LANES):
            lines = []
            for name, kind in list(jobs.items())[lane::LANES]:
                steps = f"{OFFERED * (kind.verdict != 'memory-limit')} pid {name}.pid say ready echo {kind.steps}"
                words = f"--report {name}.json {parent} {kind.options} -- workload {steps}"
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
        log = self.kernel_log()
        shell = self.spawn(["sh", script], cgroup=home, stdin=subprocess.PIPE)
        shell.expect("ready", LANES)
        ran_out = lambda: self.cgroup.counters("memory.events.local")["oom"]
        before = ran_out()
        if squeezed:
            self.cgroup.limit(int(self.cgroup.read("memory.current")) // MIB + ROOM)
        shell.process.stdin.close()

        def ended():
            log.read()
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
        # A job with no limit is not killed as a group, so the log names only its process.
        victims = log.killed_cgroups() | log.killed_processes()
        for name, kind in jobs.items():
            self.trial(name, self.judge, name, kind, int(statuses[name]), victims)

    def judge(self, name, kind, status, victims):
        report = self.read_report(f"{name}.json")
        verdict, right_status = kind.verdict, kind.status
        if verdict != "memory-limit" and victims & {report.limits.cgroup, self.read_pid(f"{name}.pid")}:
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
        for number in range(ROUNDS):
            self.play(number)
            print(f"     round {number + 1} of {ROUNDS}: {dict(self.tally)}", flush=True)
        self.conclude()
        self.assertGreaterEqual(self.tally["outer-limit"], ROUNDS // 2)


class Race(UnderOneParent):
    def test_a_hog_is_told_which_of_two_limits_took_it(self):
        """The parent has room for one hog to reach its own limit, but not for three at once."""
        self.cgroup.limit(20)
        log = self.kernel_log()
        while min(self.tally["memory-limit"], self.tally["outer-limit"]) < (30 if FULL else 2):
            self.assertLess(self.tally.total(), 900, f"one limit always wins: {self.tally}")
            options, steps = f"--cgroup {self.cgroup.name} -m 16M", "workload say ready echo grow 100 5"
            runs = [self.start(options, steps, cgroup=self.callers, stdin=subprocess.PIPE) for _ in range(3)]
            for run in runs:
                run.expect("ready")
            for run in runs:
                run.process.stdin.close()
            reports = [run.wait().report for run in runs]
            killers = log.killers()
            for report in reports:
                verdicts = {report.limits.cgroup: "memory-limit", self.cgroup.name: "outer-limit"}
                if killer := killers.get(report.limits.cgroup):
                    self.assertEqual(report.verdict, verdicts[killer], report.summary)
                self.tally[report.verdict if killer else "not logged"] += 1
        self.conclude()
