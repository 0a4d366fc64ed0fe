"""Processes that outlast the main one."""

import os
import signal

from harness import KILLED, Case, sh, wait_until
from processes import alive


class Leftovers(Case):
    def end(self, pid):
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not alive(pid), "the leftover's end")

    def test_the_end_of_a_pipeline_finishes_its_work(self):
        script = "seq 200000 > >(sort -r | workload spin 1 exec wc -l >n)"
        run = self.cgleash("-m 256M", ["bash", "-c", script])
        report = self.assert_verdict(run, "exited", 0)
        self.assertEqual(((self.folder / "n").read_text(), run.stderr), ("200000\n", ""))
        self.assertEqual(report.job.killed_processes, 0)
        self.assertGreater(report.job.leftover_processes, 0)

    def test_an_idle_one_is_killed_and_named_aloud(self):
        run = self.cgleash("-m 64M", sh("workload name forgotten pid p sleep 600 & workload wait-file p"))
        report = self.assert_verdict(run, "exited", 0)
        self.assertEqual((report.job.leftover_processes, report.job.killed_processes), (1, 1))
        self.assert_mentions(run.stderr, "forgotten", self.read_pid("p"), "--linger")

    def test_linger_waits_for_an_idle_one(self):
        run = self.cgleash("-m 64M --linger 1m", sh("workload sleep 1 say done &"))
        self.assertEqual((self.assert_verdict(run, "exited", 0).job.killed_processes, run.stdout), (0, "done\n"))

    def test_linger_cuts_off_a_busy_one_and_the_need_is_then_a_bound(self):
        for linger in "0", "500ms":
            run = self.cgleash(f"-m 256M --linger {linger}", sh("workload spin 600 &"))
            self.assertEqual(self.assert_only_a_bound(run, "still running").job.killed_processes, 1)

    def test_the_limit_holds_for_them(self):
        run = self.cgleash("-m 64M", sh("workload spin 0.5 hog 200 spin 600 &"))
        self.assert_verdict(run, "memory-limit", KILLED)

    def test_a_signal_ends_the_wait(self):
        run = self.start("-m 64M --linger 1h", sh("workload sleep 600 & exec workload pid main exit 3"))
        main = self.read_pid("main")
        wait_until(lambda: not os.path.exists(f"/proc/{main}"), "the main process's end")
        run.send(signal.SIGTERM)
        self.assertEqual(self.assert_verdict(run.wait(), "exited", 3).job.killed_processes, 1)

    def test_enforce_off_leaves_them_running(self):
        run = self.cgleash("--enforce off", sh("workload pid p sleep 600 & workload wait-file p"))
        report = self.assert_verdict(run, "exited", 0)
        self.assertTrue(alive(self.read_pid("p")))
        self.assertEqual((report.job.leftover_processes, report.job.killed_processes, run.stderr), (1, 0, ""))
        self.end(self.read_pid("p"))

    def test_under_enforce_off_a_killed_launcher_takes_only_the_main_process_along(self):
        run = self.start("--enforce off", sh("workload pid p sleep 600 & exec workload pid main sleep 600"))
        child, main = self.read_pid("p"), self.read_pid("main")
        run.send(signal.SIGKILL)
        wait_until(lambda: run.report.verdict == "lost", "the last report")
        self.assertEqual((alive(main), alive(child)), (False, True))
        self.end(child)


class OwnGroup(Case):
    """The launcher leads the job's process group, so "kill -- -$$" finds none. These are the manual's ways round."""

    def test_kill_0_reaches_the_whole_job(self):
        run = self.cgleash("-m 64M", sh("workload sleep 600 & trap '' TERM; kill 0; wait $!; echo $?"))
        self.assertEqual((run.status, run.stdout), (0, "143\n"))

    def test_under_setsid_the_job_leads_a_group(self):
        script = "workload sleep 600 & trap '' TERM; kill -s TERM -- -$$; wait $!; echo $?"
        run = self.cgleash("-m 64M", ["setsid", *sh(script)])
        self.assertEqual((run.status, run.stdout), (0, "143\n"))
