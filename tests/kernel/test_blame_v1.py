"""Cgroup v1 tells unreliably which limit ran out."""

import collections
import os
import re
import subprocess

from harness import KILLED, Case
from processes import process


def kernel_log():
    """For each killed job's cgroup, the cgroup whose limit did it."""
    log = subprocess.run(["dmesg", "-c"], capture_output=True, text=True, check=True).stdout
    # The kernel names its victim first, and kills nothing if that has exited meanwhile.
    chosen = re.findall(r"oom_memcg=([^,]+),task_memcg=([^,]+),task=[^,]+,pid=(\d+),", log)
    return {job: limit for limit, job, pid in reversed(chosen) if f"Killed process {pid} " in log}


class Blame(Case):
    def test_a_parent_that_holds_the_launcher_too_is_always_named(self):
        self.outer.limit(96)
        for _ in range(24):
            run = self.cgleash("-m 512M", "workload hog 200")
            self.assertEqual(self.assert_verdict(run, "outer-limit", KILLED).limits.outer.cgroup, self.outer.name)
            self.assert_nothing_left()

    def test_it_is_named_when_the_supervisor_is_its_victim(self):
        self.outer.limit(96)
        run = self.start("-m 512M", "workload pid job wait-file go hog 200")
        with open(f"/proc/{process(self.read_pid('job')).parent}/oom_score_adj", "w") as score:
            score.write("1000")
        with open(f"/proc/{self.read_pid('job')}/oom_score_adj", "w") as score:
            score.write("-900")
        self.write("go", "")
        self.assertEqual(self.assert_verdict(run.wait(), "outer-limit", KILLED).limits.outer.cgroup, self.outer.name)

    def test_no_job_in_a_crowd_gets_a_wrong_verdict(self):
        self.outer.limit(160)
        verdicts = collections.Counter()
        logged = 0
        for _ in range(8):
            kernel_log()
            limits = (32, 128) * 6
            runs = [self.start(f"-m {limit}M", "workload hog 60 sleep 0.5") for limit in limits]
            for run in runs:
                run.wait()
            self.assert_nothing_left()
            killers = kernel_log()
            for run, limit in zip(runs, limits):
                if not run.report_path.exists():
                    continue  # The kernel killed the launcher before it had begun.
                verdict = run.report.verdict
                verdicts[verdict] += 1
                self.assertNotIn(verdict, ("host-memory", "signaled", "inner-limit"), run)
                if limit == 128:
                    self.assertNotEqual(verdict, "memory-limit", run)
                # The kernel logs only so many kills a second.
                cgroup = f"{self.cgroup.name}/cgleash-{run.pid}"
                if cgroup in killers:
                    logged += 1
                    # A small job may have filled its own limit too when the parent's took it.
                    outside = ["outer-limit", "outside-memory"] + ["memory-limit"] * (limit == 32)
                    self.assertIn(verdict, ["memory-limit"] if killers[cgroup] == cgroup else outside, run)
        self.assertGreater(min(verdicts["memory-limit"], verdicts["outer-limit"], logged), 3, (verdicts, logged))

    def test_a_user_who_may_not_listen_to_the_parents_still_gets_true_verdicts(self):
        for cgroup in self.outer, self.cgroup:
            os.chmod(cgroup.path / "cgroup.event_control", 0o200)
        self.outer.limit(96)
        self.assert_verdict(self.cgleash("-m 32M", "workload hog 200"), "memory-limit", KILLED)
        self.assert_verdict(self.cgleash("-m 512M", "workload hog 200"), "outer-limit", KILLED)
        self.assert_verdict(self.cgleash("-m 32M", "workload hog 200"), "memory-limit", KILLED)
