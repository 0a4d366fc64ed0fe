"""--time and --cpu-time. Each promise holds for both, on every back end."""

import signal

from harness import KILLED, Concurrent, sh, wait_until
from processes import process

TIMED_OUT = 124
BUSY = "spin 600"


class BothLimits:
    """`limit` ends a job that is busy, after it has had time to start. `words` name it."""

    def assert_timed_out(self, run):
        report = self.assert_verdict(run, "time-limit", TIMED_OUT)
        self.assertIn(self.words, report.summary)
        self.assertEqual(report.memory.need_is, "at-least")
        self.assertGreaterEqual(self.used(report.job), self.seconds, run)
        return report

    def test_a_job_is_sent_sigterm(self):
        run = self.cgleash(f"-m 64M {self.limit}", f"workload {BUSY}")
        self.assertEqual(self.assert_timed_out(run).job.signal, signal.SIGTERM)
        self.assertIn(f"cgleash: time-limit: Ended at {self.words}", run.stderr)

    def test_a_job_that_ignores_sigterm_is_killed_ten_seconds_later(self):
        run = self.cgleash(self.limit, f"workload count TERM {BUSY}")
        job = self.assert_timed_out(run).job
        self.assertEqual((job.signal, run.stdout), (signal.SIGKILL, "signal 15\n"))
        self.assertGreaterEqual(job.wall_seconds, run.events("time-limit")[0].seconds + 9.99)

    def test_a_daemon_is_warned_and_may_save_its_work(self):
        daemon = f"workload daemon count TERM wait-signal TERM sleep 1 say saved; workload daemon {BUSY}"
        run = self.cgleash(f"{self.limit} --linger 1h", sh(daemon))
        self.assertEqual(self.assert_timed_out(run).job.exit_code, 0)
        self.assertEqual(run.stdout, "signal 15\nsaved\n")

    def test_a_stopped_job_is_woken_to_take_the_signal(self):
        script = f"workload daemon {BUSY}; exec workload count TERM pid job raise STOP wait-signal TERM say saved"
        run = self.start(self.limit, sh(script))
        job = self.read_pid("job")
        wait_until(lambda: run.status is not None or not process(job) or process(job).state == "T", "the stop")
        self.assert_timed_out(run.wait())
        self.assertEqual(run.stdout, "signal 15\nsaved\n")

    def test_a_warned_job_that_then_outgrows_its_memory_is_not_told_to_ask_for_more(self):
        script = f"workload daemon {BUSY}; exec workload count TERM wait-signal TERM hog 200 sleep 600"
        report = self.assert_timed_out(self.cgleash(f"-m 64M {self.limit}", sh(script)))
        self.assertTrue(report.memory.oom_killed)

    def test_the_warn_signal_goes_to_the_main_process_alone(self):
        script = f"trap 'echo saving; kill $!; wait $!; echo $?; exit' USR1; workload {BUSY} & wait"
        run = self.cgleash(f"{self.limit} --warn-signal USR1", sh(script))
        self.assert_timed_out(run)
        self.assertEqual(run.stdout, "saving\n143\n")

    def test_measuring_alone_only_records_it(self):
        run = self.cgleash(f"{self.limit} --enforce off", f"workload burn {self.seconds + 0.5}")
        limits = self.assert_verdict(run, "exited", 0).limits
        self.assertEqual(len(run.events("time-limit")), 1, run)
        self.assertEqual((limits.allowed_wall_seconds, limits.allowed_cpu_seconds), (None, None))


class Wall(BothLimits, Concurrent):
    limit, seconds, words = "--time 0:00:03", 3, "its time limit of 3 s"

    def used(self, job):
        return job.wall_seconds

    def test_a_job_within_its_limits_is_left_alone(self):
        run = self.cgleash("--time 2-00:00:00 --cpu-time 1:30:00", "workload sleep 0.3 exit 124")
        limits = self.assert_verdict(run, "exited", 124).limits
        self.assertEqual((limits.allowed_wall_seconds, limits.allowed_cpu_seconds), (172800, 5400))

    def test_a_job_that_meets_its_memory_limit_first_is_told_so(self):
        self.assert_verdict(self.cgleash("-m 64M --time 1m", "workload hog 200 sleep 600"), "memory-limit", KILLED)


class Cpu(BothLimits, Concurrent):
    limit, seconds, words = "--cpu-time 1.5s", 1.5, "its CPU time limit of 1.5 s"

    def used(self, job):
        return job.user_seconds + job.system_seconds

    def test_children_that_have_exited_count(self):
        self.assert_timed_out(self.cgleash(self.limit, sh("while :; do workload burn 0.01; done")))

    def test_so_do_children_that_nobody_waits_for(self):
        job = "workload ignore CHLD repeat 600 child-burns 0.3"
        self.assert_timed_out(self.cgleash(self.limit, job))

    def test_sleeping_uses_none(self):
        self.assert_verdict(self.cgleash(self.limit, "workload sleep 2"), "exited", 0)

    def test_of_two_time_limits_the_first_is_named_and_the_job_is_warned_once(self):
        run = self.cgleash("--cpu-time 0.5s --time 8s", f"workload count TERM {BUSY}")
        self.assertIn("CPU time limit", self.assert_verdict(run, "time-limit", TIMED_OUT).summary)
        self.assertEqual((len(run.events("time-limit")), run.stdout), (2, "signal 15\n"))
