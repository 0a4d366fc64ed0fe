"""Processes that outlast the main one."""

import os
import signal
import time

from harness import KILLED, Case, end, sh, wait_until
from processes import alive


class Leftovers(Case):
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

    def test_there_is_no_wait_once_sigterm_has_ended_the_main_process(self):
        run = self.start("-m 64M --linger 1h", sh("workload sleep 600 & exec workload say ready sleep 600"))
        run.expect("ready").send(signal.SIGTERM)
        self.assertEqual(self.assert_verdict(run.wait(), "signaled", -signal.SIGTERM).job.killed_processes, 1)

    def test_a_busy_one_that_is_stopped_for_a_time_finishes(self):
        run = self.start("-m 64M", sh("workload burn 1.5 say finished & exec workload pid main exit 0"))
        main = self.read_pid("main")
        wait_until(lambda: not os.path.exists(f"/proc/{main}"), "the main process's end")
        os.killpg(run.pid, signal.SIGSTOP)
        time.sleep(0.6)
        os.killpg(run.pid, signal.SIGCONT)
        self.assertEqual((run.wait().status, run.stdout, run.stderr), (0, "finished\n", ""))

    def test_with_no_memory_limit_a_daemon_lives_on(self):
        for options in "", "--time 1h", "--processes 50 -q":
            for number, script in enumerate(["workload daemon pid {} sleep 600", "nohup workload pid {} spin 600 &"]):
                name = f"daemon{len(options)}-{number}"
                run = self.cgleash(options, sh(f"{script.format(name)}\nworkload wait-file {name}"))
                report = self.assert_verdict(run, "exited", 0)
                self.assertTrue(alive(self.read_pid(name)), run)
                self.assertEqual((report.memory.need_is, report.advice, run.stderr), ("at-least", None, ""))
                end(self.read_pid(name))

    def test_but_not_past_a_time_limit_or_linger(self):
        self.assert_verdict(self.cgleash("--time 1s", sh("workload daemon sleep 600; sleep 600")), "time-limit", 124)
        self.assert_nothing_left()
        self.assert_verdict(self.cgleash("--linger 0", "workload daemon sleep 600"), "exited", 0)

    def test_enforce_off_leaves_them_running(self):
        run = self.cgleash("--enforce off", sh("workload pid p sleep 600 & workload wait-file p"))
        report = self.assert_verdict(run, "exited", 0)
        self.assertTrue(alive(self.read_pid("p")))
        self.assertEqual((report.job.leftover_processes, report.job.killed_processes, run.stderr), (1, 0, ""))
        end(self.read_pid("p"))

    def test_under_enforce_off_a_killed_launcher_takes_only_the_main_process_along(self):
        run = self.start("--enforce off", sh("workload pid p sleep 600 & exec workload pid main sleep 600"))
        child, main = self.read_pid("p"), self.read_pid("main")
        run.send(signal.SIGKILL)
        wait_until(lambda: run.report.verdict == "lost", "the last report")
        self.assertEqual((alive(main), alive(child)), (False, True))
        self.assertEqual(run.report.job.leftover_processes, 1)
        self.assertIn("The others were left running", run.report.summary)
        end(child)


class OwnGroup(Case):
    """The launcher leads the job's process group, so "kill -- -$$" finds none. These are the manual's ways round."""

    def test_kill_0_reaches_the_whole_job(self):
        run = self.cgleash("-m 64M", sh("workload sleep 600 & trap '' TERM; kill 0; wait $!; echo $?"))
        self.assertEqual((run.status, run.stdout), (0, "143\n"))

    def test_under_setsid_the_job_leads_a_group(self):
        script = "workload sleep 600 & trap '' TERM; kill -s TERM -- -$$; wait $!; echo $?"
        run = self.cgleash("-m 64M", ["setsid", *sh(script)])
        self.assertEqual((run.status, run.stdout), (0, "143\n"))
