"""Fork bombs, and what the kernel's pids controller adds to --processes."""

import os
import signal

from cgroups import V1
from harness import KILLED, Case, sh
from processes import process

BOMBS = (
    "workload bomb",
    "timeout 600 workload bomb",
    ["bash", "-c", "bomb() { bomb | bomb & }; bomb; sleep 600"],
    ["bash", "-c", "bomb() { bomb | bomb & }; bomb"],
)


class Bombs:
    def test_a_fork_bomb_leaves_nothing_behind(self):
        for bomb in BOMBS:
            run = self.cgleash("--processes 30 --linger 1m", bomb)
            self.check(run, self.assert_verdict(run, "process-limit", KILLED))
            self.assertEqual(self.leftovers(), [])


class Controller(Bombs, Case):
    def setUp(self):
        super().setUp()
        self.pids = self.delegate_pids()

    def check(self, run, report):
        self.assertEqual((report.job.most_processes, report.warnings), (30, []), run)

    def test_a_job_that_exits_at_the_refusal_is_still_told_why(self):
        run = self.cgleash("--processes 1", sh("workload exit 0; exit 0"))
        self.assert_verdict(run, "process-limit", KILLED)

    def test_a_job_is_not_blamed_for_a_limit_above_it(self):
        (self.pids / "pids.max").write_text("12")
        self.assert_verdict(self.cgleash("--processes 30", "workload fork 20 sleep 0.1"), "exited", 99)

    def test_nor_for_one_of_its_own_making(self):
        run = self.cgleash("--processes 30", sh("cgleash -q --report inner --processes 4 workload fork 9 sleep 600; true"))
        self.assert_verdict(run, "exited", 0)
        self.assertEqual(self.read_report("inner").verdict, "process-limit")

    def test_a_cgroup_of_its_own_is_no_way_out(self):
        run = self.cgleash("--processes 10", "cgleash -q --processes 100 workload fork 20 sleep 600")
        self.assert_verdict(run, "process-limit", KILLED)

    def test_the_front_removes_the_cgroups_of_a_killed_supervisor(self):
        run = self.start("--processes 10", "workload pid job sleep 600")
        os.kill(process(self.read_pid("job")).parent, signal.SIGKILL)
        self.assert_verdict(run.wait(), "lost", KILLED)

    def test_the_parent_is_given_back_as_it_was_found(self):
        job = self.assert_verdict(self.cgleash("--processes 10", "workload fork 4 meet 5"), "exited", 0).job
        self.assertEqual(job.most_processes_exact, (self.pids / "pids.peak").exists())
        self.assertIn(job.most_processes, [5] if job.most_processes_exact else range(1, 6))
        self.assertEqual("" if V1 else self.cgroup.read("cgroup.subtree_control"), "")


class NotDelegated(Bombs, Case):
    def check(self, run, report):
        self.assertIn("--processes is enforced by polling", run.stderr)
        self.assertGreater(report.job.most_processes, 30)


class Polled(Bombs, Case):
    backend = "poll"

    def check(self, run, report):
        self.assertEqual((report.job.most_processes_exact, report.warnings), (False, []), run)
