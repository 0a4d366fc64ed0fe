"""At each system call of the launcher in turn, the call fails, or the process that makes it is killed."""

import ctypes
import errno
import shutil
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from cgroups import IN_GUEST, LIMIT_FILE, MIB, Cgroup, require_guest
from day import FULL, Day
from harness import BIN, KILLED, PATIENCE, sh

# The kernel has no error to return from these. The only futex calls are the C library's wake-ups.
INFALLIBLE = {"brk", "exit_group", "set_tid_address", "getpgrp", "getpid", "getppid", "gettid"}
INFALLIBLE |= {"getuid", "geteuid", "getgid", "getegid", "futex"}
ERRORS = [errno.ENOMEM, errno.EIO, errno.EACCES, errno.EMFILE]

# The short day in the guest spoils these, where a run changes phase, and a few others at random.
TURNING_POINTS = {"clone", "clone3", "setsid", "renameat", "exit_group"}
OTHERS = 6

LIMIT = 16
JOBS = {"fits": "hog 2 sleep 0.05 exit 7", "hog": f"hog 48 sleep {PATIENCE / 6} say survived exit 7"}

_seccomp = ctypes.CDLL("libseccomp.so.2")
_seccomp.seccomp_syscall_resolve_num_arch.restype = ctypes.c_char_p


class Call(NamedTuple):
    process: str
    number: int
    nth: int

    @property
    def name(self):
        return _seccomp.seccomp_syscall_resolve_num_arch(0, self.number).decode()

    def __str__(self):
        return f"{self.name} number {self.nth} of process {self.process}"


class Sabotage(Day):
    options = f"-m {LIMIT}M --timeline timeline.csv"
    home = None  # The cgroup to start in, if not the usual one.
    supervisor, main = "0.2", "0.2.1"  # The front's first child writes the timeline.

    def sabotage(self, steps, *fault):
        """Returns the run, the launcher's status, and the lines of the saboteur's log."""
        log = self.folder / "calls.log"
        through = [BIN / "saboteur", log, *fault, "--"]
        run = self.start(
            self.options, f"{BIN}/workload say started {steps}", through=through, cgroup=self.home
        )
        run.wait(PATIENCE / 2)
        self.assertEqual(run.status, 0, f"the launcher's caller was harmed: {run}")
        lines = [line.split() for line in log.read_text().splitlines()]
        return run, next(int(line[1]) for line in lines if line[0] == "status"), lines

    def calls(self, steps):
        _, _, lines = self.sabotage(steps)
        counts = Counter((line[1], int(line[2])) for line in lines if line[0] == "call")
        calls = [Call(*kind, nth + 1) for kind, count in sorted(counts.items()) for nth in range(count)]
        self.assertLessEqual({"0", self.supervisor, self.main}, {call.process for call in calls})
        return calls

    def share_of(self, calls):
        if FULL or not IN_GUEST:
            return calls
        chosen = set(self.random.sample(calls, OTHERS))
        return [call for call in calls if call.name in TURNING_POINTS or call in chosen]

    def expect(self, good, what, run, status):
        if not good:
            self.fail(f"{what}; the launcher's status was {status}\n{run}")


class FailingCalls(Sabotage):
    def fail_one(self, job, call, error):
        started = time.monotonic()
        run, status, lines = self.sabotage(JOBS[job], *call, error)
        report = self.report_of(run)
        # A failure while it tidies up may leave an empty cgroup, for the next run to remove.
        self.assertEqual(list(self.folder.glob(".*")), [])
        self.assert_swept_by_the_next_run()
        expect = lambda good, what: self.expect(good, what, run, status)
        if "started" not in run.stdout:
            # The C library and the dynamic loader have their own words, and exit 127.
            expect(status in (125, 126, 127) and run.stderr.strip(), "no job and no clear error")
            expect(report.verdict in ("absent", "not-started"), f"no job, but {report.verdict}")
            return "refused"
        ran_to_its_end = job == "fits" or "survived" in run.stdout
        verdict, right_status = ("exited", 7) if ran_to_its_end else ("memory-limit", KILLED)
        if report.verdict == "lost" and "cannot be read" in run.stderr and status == right_status == KILLED:
            return "said that the cause is unknown"
        expect(report.verdict == verdict, f"{report.verdict} in place of {verdict}")
        # If it cannot signal itself, it can still give the status that a shell would show.
        expect(status == right_status or (status, call.name) == (137, "kill"), "wrong status")
        expect(0 <= report.job.wall_seconds <= time.monotonic() - started, "wrong wall time")
        limits = report.limits
        limited = limits.enforcement == self.enforcement and limits.hard_bytes == LIMIT * MIB
        limited &= self.backend == "poll" or limits.swap_bytes == 0
        if not limited or "survived" in run.stdout:
            expect(report.warnings and "cgleash: " in run.stderr, "a limit is missing, unannounced")
            return "announced a weaker limit"
        expect(not limits.changed_by_job, "the job is said to have changed its limit")
        expect(report.memory.need_bytes != 0 or self.backend == "poll", "a need of 0")
        return "correct" if ["spoiled"] in lines else "call not reached"

    def fail_each(self, job):
        for call in self.share_of([call for call in self.calls(JOBS[job]) if call.name not in INFALLIBLE]):
            error = self.random.choice(ERRORS)
            self.trial(f"{errno.errorcode[error]} from {call}", self.fail_one, job, call, error)
        self.conclude()
        self.assertTrue(self.tally["correct"] and self.tally["refused"], self.tally)

    def test_a_job_that_fits_runs_correctly_or_is_refused_clearly(self):
        self.fail_each("fits")

    def test_a_hog_is_killed_and_told_why_or_refused_clearly(self):
        self.fail_each("hog")


class FailingClock(Sabotage):
    """In the guest, reading the clock is a system call."""

    fail_one = FailingCalls.fail_one

    def test_the_wall_time_stays_true(self):
        for call in self.calls(JOBS["fits"]):
            if call.name == "clock_gettime" and call.process == self.supervisor and call.nth <= 8:
                self.trial(str(call), self.fail_one, "fits", call, errno.EIO)
        self.conclude()
        self.assertTrue(self.tally["correct"], self.tally)


class FailingSiteConfig(Sabotage):
    options = ""
    supervisor, main = "0.1", "0.1.1"

    def test_an_unreadable_file_is_reported_where_another_file_says(self):
        require_guest()
        folder = Path("/etc/cgleash/conf.d")
        (folder / "m.conf").mkdir(parents=True)
        self.addCleanup(shutil.rmtree, folder.parent)
        for name in "a", "z":
            (folder / f"{name}.conf").write_text(f"report = {self.folder}/{name}.json\n")
            self.cgleash("", "workload exit 0", report=False)
            self.assertIn("m.conf", self.read_report(f"{name}.json").summary)

    def test_a_limit_in_the_sites_config_is_never_skipped(self):
        require_guest()
        folder = Path("/etc/cgleash/conf.d")
        folder.mkdir(parents=True)
        self.addCleanup(shutil.rmtree, folder.parent)
        (folder / "limit.conf").write_text(f"memory = {LIMIT}M\n")
        calls = [call for call in self.calls("exit 7") if call.process == "0" and call.name not in INFALLIBLE]
        for call in calls:
            if call.name in ("faccessat", "openat", "getdents64", "newfstatat", "fcntl") and call.nth <= 4:
                self.trial(str(call), self.fail_one, call)
        self.conclude()

    def fail_one(self, call):
        run, status, _ = self.sabotage("exit 7", *call, errno.EIO)
        if "started" not in run.stdout:
            self.expect(status == 125 and run.stderr, "no job and no clear error", run, status)
            return "refused"
        self.expect(run.report.limits.hard_bytes == LIMIT * MIB, "the limit was skipped", run, status)
        return "correct"


class FailingBesideANeighbour(Sabotage):
    def test_the_neighbour_keeps_its_limit(self):
        neighbour = self.start("-m 32M", "workload say ready wait-file go").expect("ready")
        limit = Cgroup(neighbour.report.limits.cgroup).path / LIMIT_FILE
        self.home = Cgroup(f"{self.cgroup.name}/cgleash.callers")
        calls = [
            call for call in self.calls("exit 7") if call.process == self.supervisor and call.name not in INFALLIBLE
        ]
        # The last files that it opens are those by which it decides whether to put the parent back.
        opens = [call for call in calls if call.name == "openat"][-6:]
        for call in calls if FULL else opens + [call for call in calls if call.name == "getdents64"][-2:]:
            run, _, _ = self.sabotage("exit 7", *call, errno.EMFILE)
            self.assertTrue(limit.exists() and int(limit.read_text()) == 32 * MIB, f"after {call}: {run}")
            self.tally["kept"] += 1
        self.write("go", "")
        self.assert_verdict(neighbour.wait(), "exited", 0)
        self.conclude()


class FewDescriptors(Day):
    """One failed call is soon over. Under a low "ulimit -n", the same call fails every time."""

    def run_with_limit(self, most):
        through = [*sh(f'ulimit -n {most}; exec "$@"'), "sh"]
        run = self.cgleash(f"-m {LIMIT}M", f"workload say started {JOBS['hog']}", through=through)
        self.assert_nothing_left()
        verdict = self.report_of(run).verdict
        if "started" not in run.stdout:
            self.assertTrue(
                run.status in (125, 127) and run.stderr and verdict in ("absent", "not-started"), run
            )
            return "refused"
        if "survived" in run.stdout:
            self.assertIn("not applied", run.stderr, run)
            return "announced a weaker limit"
        self.assertEqual(run.status, KILLED, run)
        self.assertTrue(verdict == "memory-limit" or verdict in ("lost", "absent") and run.stderr, run)
        return verdict

    def test_a_hog_is_killed_or_refused_or_the_gap_is_announced(self):
        for most in range(4, 40, 1 if FULL or not IN_GUEST else 4):
            self.trial(f"ulimit -n {most}", self.run_with_limit, most)
        self.conclude()
        self.assertTrue(self.tally["refused"] and self.tally["memory-limit"], self.tally)


class KilledAtCalls(Sabotage):
    def kill_one(self, job, call, action):
        run, status, lines = self.sabotage(JOBS[job], *call, action)
        report = self.report_of(run)
        expect = lambda good, what: self.expect(good, what, run, status)
        verdict, right_status = ("exited", 7) if job == "fits" else ("memory-limit", KILLED)
        allowed = {verdict, "lost"}
        if call.process == "0" and "started" not in run.stdout:
            allowed.add("absent")
        expect("survived" not in run.stdout, "the job ran on without its limit")
        expect(report.verdict in allowed, f"{report.verdict} in place of {verdict} or lost")
        if call.process != "0":
            expect(status == (right_status if report.verdict == verdict else KILLED), "wrong status")
        if report.verdict == verdict:
            expect(report.limits.enforcement == self.enforcement, "wrong enforcement")
            expect(report.memory.oom_killed is (job == "hog"), "wrong oom_killed")
        self.assert_nothing_left()
        return report.verdict if ["spoiled"] in lines else "call not reached"

    def kill_at_each(self, job):
        # The job's own process is not the launcher.
        for call in self.share_of([call for call in self.calls(JOBS[job]) if call.process != self.main]):
            self.trial(f"killed at {call}", self.kill_one, job, call, "kill")
        self.conclude()
        self.assertTrue(self.tally["lost"], self.tally)

    def test_a_job_that_fits_gets_no_memory_verdict(self):
        self.kill_at_each("fits")

    def test_a_hog_is_never_said_to_have_ended_for_another_reason(self):
        self.kill_at_each("hog")


class KilledAtBirth(Sabotage):
    """Some kernels kill a child that is cloned into a cgroup, before it has done anything."""

    def test_the_job_is_started_another_way(self):
        first = next(call for call in self.calls("exit 7") if (call.process, call.name) == (self.main, "write"))
        run, status, lines = self.sabotage("exit 7", *first, "kill")
        self.assertIn(["spoiled"], lines)
        self.assertEqual((status, run.report.verdict, run.stdout), (7, "exited", "started\n"), run)
        self.assertEqual(run.report.limits.enforcement, self.enforcement)


class GroupKilledAtCalls(Sabotage):
    """The job is a daemon at once, so that a signal to the group misses it."""

    backend = "poll"

    def kill_one(self, call):
        run, status, lines = self.sabotage("fork 1 daemon sleep 3600", *call, "kill-group")
        verdict = self.report_of(run).verdict
        self.expect(verdict in ("absent", "running", "lost", "exited"), verdict, run, status)
        self.assert_swept_by_the_next_run()
        return verdict if ["spoiled"] in lines else "call not reached"

    def test_a_daemon_never_outlives_the_launcher_that_polls_it(self):
        for call in self.calls("fork 1 daemon sleep 3600"):
            if call.name in ("clone", "setsid", "renameat", "execve"):
                self.trial(f"group killed at {call}", self.kill_one, call)
        self.conclude()
