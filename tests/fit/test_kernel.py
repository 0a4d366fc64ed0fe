"""What only a guest can show: the kernel's part, enclosing limits, and other users."""

import contextlib
import os
import random
import signal
import subprocess
from pathlib import Path

from cgroups import LIMIT_FILE, V1
from fit_case import FitCase, own_budget
from harness import ENFORCEMENT, KILLED, MIB, sh, wait_until
from processes import descendants
from test_line import budget_files


class Kernel(FitCase):
    def test_the_total_never_passes_the_budget(self):
        dice = random.Random(1)
        self.write("tasks", "".join(f"hog {dice.choice([8, 20, 50, 90])} sleep 0.7\n" for _ in range(24)))
        for options in "--overbook", "":
            line = f"xargs -P12 -L1 $CGLEASH -q --budget 128M --retries 5 {options} --label x{options} workload <tasks"
            run, highest = self.spawn(sh(line), cgroup=self.cgroup), 0
            while run.status is None:
                # The kernel holds each of these cgroups to its limit, and every job is in one of them.
                before = set(self.cgroup.path.glob("cgleash-*"))
                limits = {path: self.limit_of(path) for path in before}
                highest = max(highest, sum(limits[path] for path in before if path.exists()))
            self.assert_succeed(run)
            self.assertTrue(64 * MIB < highest <= 128 * MIB, highest / MIB)
            reports = self.attempts(f"x{options}")
            self.assertEqual({one.limits.enforcement for one in reports}, {ENFORCEMENT[self.backend]})
            self.assertEqual({one.limits.cgroup.count("/cgleash-") for one in reports}, {2 if options else 1})
            self.assertEqual(sum(one.verdict == "exited" for one in reports), 24)

    @staticmethod
    def limit_of(path):
        """0 while it holds no process."""
        try:
            is_used = any(file.read_text() for file in path.rglob("cgroup.procs"))
            return int((path / LIMIT_FILE).read_text()) if is_used else 0
        except OSError:
            return 0

    def test_if_the_kernel_is_first_it_takes_the_youngest_job_too_and_that_uses_up_no_retry(self):
        options = f"{own_budget(200)} --overbook -m 190M"
        old = self.start(f"{options} --label old", "workload hog 110 say old wait-file grow hog 60 say grown "
                                                   "wait-file old").expect("old")
        young = self.holder(options, "young", 50).expect("young")
        launcher = [one.pid for one in descendants(young.pid) if one.name == self.program]
        [job] = [one.pid for one in descendants(young.pid) if one.name == "workload"]
        wait_until(lambda: Path(f"/proc/{job}/oom_score_adj").read_text() == "1000\n", "the mark of a victim")
        stopped = launcher + [one.pid for one in descendants(old.pid) if one.name == self.program]
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        self.release("grow")
        old.expect("grown")
        for pid in stopped:
            os.kill(pid, signal.SIGCONT)
        self.release("old", "young")
        self.assert_succeed(old, young)
        first, second = self.attempts("young")
        self.assertEqual([event.event for event in first.events], ["oom-kill"])
        self.assertIn(first.verdict, ["outer-limit", *["outside-memory"] * V1])
        self.assertEqual((second.verdict, self.verdicts("old")), ("exited", ["exited"]))

    def test_a_job_that_outgrows_the_whole_budget_is_told_so(self):
        run = self.cgleash(f"{own_budget(64)} --overbook --retries 2", "workload hog 100")
        self.assert_verdict(run, "memory-limit", KILLED)
        self.assertEqual(len(self.attempts()), 1)

    def test_the_default_budget_is_what_the_enclosing_limit_has_spare(self):
        self.outer.limit(300)
        neighbour = self.spawn("workload hog 100 say ready wait-file done").expect("ready")
        first = self.holder("", "a").expect("a")
        self.assertTrue(170 * MIB < first.report.limits.hard_bytes < 190 * MIB, first)
        second = self.assert_waits(self.start("-v -m 50M", "true"))
        self.release("a", "done")
        self.assert_succeed(first, second, neighbour)

    def test_the_same_budget_under_another_limit_is_another_line(self):
        budget, runs = own_budget(100), []
        for name in "ab":
            place = self.make_cgroup(self.outer, name)
            place.limit(200)
            place.delegate()
            runs.append(self.start(budget, f"workload say {name} wait-file go", cgroup=place).expect(name))
        self.release("go")
        self.assert_succeed(*runs)

    def test_a_job_that_is_killed_from_outside_runs_again_with_the_same_request(self):
        self.outer.limit(100)
        run = self.cgleash(f"{own_budget(400)} -m 300M --retries 1", "workload hog 200")
        self.assert_verdict(run, "outer-limit", KILLED)
        self.assertEqual(self.requests(), [300, 300])

    def test_the_next_run_removes_the_cgroups_of_overbooked_runs_that_were_all_killed(self):
        run = self.holder(f"{own_budget(100)} --overbook", "a").expect("a")
        doomed = self.live_processes()
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in doomed:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        run.wait()
        self.assert_succeed(self.cgleash(f"{own_budget(100)} --overbook", "true"))
        self.assertEqual(list(self.cgroup.path.glob("cgleash*")), [])


class OtherUsers(FitCase):
    def as_other(self, command):
        return self.spawn(command, root=True, before="user 1600", env={"XDG_STATE_HOME": "/tmp/other"})

    def test_another_user_can_neither_take_room_nor_read_lock_or_remove_the_budget(self):
        budget = own_budget(100)
        holder = self.holder(budget, "a").expect("a")
        [file] = budget_files(holder)
        self.assert_succeed(self.as_other(f"cgleash-fit --enforce poll {budget} -m 100M true"))
        for command in "cat", "rm -f", "truncate -s0":
            self.assertNotEqual(self.as_other(f"{command} {file}").wait().status, 0)
        self.release("a")
        self.assert_succeed(holder)

    def test_nor_split_or_block_it_by_taking_its_names_first(self):
        budget = own_budget(100)
        first = self.holder(budget, "a").expect("a")
        [file] = budget_files(first)
        self.release("a")
        self.assert_succeed(first)
        names = [f"{file}{ending}" for ending in ("", "-pipe", "-link", "-folder")]
        self.addCleanup(subprocess.run, ["rm", "-rf", *names], check=True)
        squatter = self.as_other(sh("umask 0; : >{0}; mkfifo {1}; ln -s /etc/passwd {2}; mkdir {3}; exec 9<{0}; "
                                    "flock 9; echo ready; exec workload wait-file b".format(*names))).expect("ready")
        second = self.holder(f"{budget} -m 100M", "b").expect("b")
        third = self.assert_waits(self.start(f"-v {budget}", "true"))
        self.release("b")
        self.assert_succeed(squatter, second, third)
        self.assertEqual(file.stat().st_size, 0)
