"""Soft limits, with any back end."""

from harness import KILLED, MIB, Concurrent

WARNED = "signal 10"


class SoftLimits(Concurrent):
    def test_reaching_it_is_recorded_once_and_the_job_goes_on(self):
        job = "workload hog 128 wait-look t.csv free wait-look t.csv hog 128 wait-look t.csv"
        run = self.cgleash("-m 256M --soft 32M --timeline t.csv", job)
        self.assertEqual(self.assert_verdict(run, "exited", 0).limits.soft_bytes, 32 * MIB)
        self.assertEqual(len(run.events("soft-limit")), 1, run)

    def test_a_job_below_it_is_left_alone(self):
        options = "-m 64M --soft 50% --on-soft stop --warn-signal USR1 --timeline t.csv"
        run = self.cgleash(options, "workload hog 24 wait-look t.csv")
        self.assertEqual((self.assert_verdict(run, "exited", 0).events, run.stderr), ([], ""))

    def test_stop_ends_the_job_with_a_hold(self):
        run = self.cgleash("-m 256M --soft 32M --on-soft stop", "workload hog 64 sleep 600")
        report = self.assert_verdict(run, "soft-limit", KILLED)
        self.assertIs(report.memory.oom_killed, False)
        for text in report.hold.reason, run.stderr:
            self.assertIn("32 MiB", text)

    def test_stop_lets_a_warned_job_save_its_work_first(self):
        job = "workload count USR1 hog 64 wait-signal USR1 sleep 0.5 say saved"
        run = self.cgleash("-m 256M --soft 32M --on-soft stop --warn-signal USR1", job)
        self.assertEqual(self.assert_verdict(run, "soft-limit", KILLED).job.exit_code, 0)
        self.assertEqual(run.stdout.splitlines(), [WARNED, "saved"])

    def test_stop_ends_a_warned_job_that_goes_on(self):
        run = self.cgleash(
            "-m 256M --soft 32M --on-soft stop --warn-signal USR1", "workload count USR1 hog 64 sleep 600"
        )
        self.assertEqual(self.assert_verdict(run, "soft-limit", KILLED).job.signal, -KILLED)

    def test_it_works_without_a_hard_limit(self):
        self.assert_verdict(
            self.cgleash("--soft 32M --on-soft stop", "workload hog 64 sleep 600"), "soft-limit", KILLED
        )

    def test_the_hard_limit_still_holds_after_it(self):
        job = "workload count USR1 hog 40 wait-signal USR1 hog 160 sleep 600"
        run = self.cgleash("-m 64M --soft 50% --warn-signal USR1", job)
        self.assertEqual(self.assert_verdict(run, "memory-limit", KILLED).events[0].event, "soft-limit")

    def test_the_warning_signal_is_sent_once(self):
        job = "workload count USR1 hog 64 wait-signal USR1 free wait-look t.csv hog 64 wait-look t.csv"
        run = self.cgleash("-m 256M --soft 32M --warn-signal USR1 --timeline t.csv", job)
        self.assert_verdict(run, "exited", 0)
        self.assertEqual(run.stdout.splitlines(), [WARNED])

    def test_a_job_that_frees_memory_on_its_warning_signal_survives(self):
        run = self.cgleash("-m 64M --soft 50% --warn-signal USR1", "workload free-on USR1 grow 200 50 hog 16")
        self.assert_verdict(run, "exited", 0)
        self.assertEqual(len(run.events("soft-limit")), 1, run)

    def test_page_cache_alone_never_reaches_it(self):
        run = self.cgleash(
            "-m 64M --soft 50% --on-soft stop", "workload hog 8 write data 40 read data map data"
        )
        self.assertEqual(self.assert_verdict(run, "exited", 0).events, [])
