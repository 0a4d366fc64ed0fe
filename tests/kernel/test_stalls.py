"""Thrashing and throttling are named, and told apart; honest work at the limit is not."""

import signal

from harness import KILLED, MIB, Concurrent, wait_until
from jobs import uncached_file


class Stalls(Concurrent):
    together = 6

    def test_thrashing_is_named_claims_no_kill_and_still_obeys_sigterm(self):
        uncached_file(self, "data", 64)
        run = self.start("-m 64M", "workload hog 56 say ready thrash data 600").expect("ready")
        wait_until(lambda: "thrashing" in run.stderr, lambda: f"a warning from {run}")
        run.send(signal.SIGTERM)
        report = self.assert_verdict(run.wait(), "signaled", -signal.SIGTERM)
        self.assertEqual([event.event for event in report.events], ["stall"], run)
        self.assertIs(report.memory.oom_killed, False)
        self.assertGreater(report.memory.stalled_seconds, 0)
        self.assertIn("64 MiB", run.stderr)

    def test_the_timeout_ends_a_thrashing_job_and_its_advice_cures_it(self):
        uncached_file(self, "data", 64)
        run = self.cgleash("-m 64M --stall-timeout 4s", "workload hog 56 thrash data 600")
        report = self.assert_verdict(run, "stalled", KILLED)
        self.assertGreaterEqual(report.memory.stalled_seconds, 4)
        self.assertIn("64 MiB", report.hold.reason)
        self.assertLessEqual(report.advice.request_bytes, (120 * 1.5 + 32) * MIB)
        options = f"-m {report.advice.request_bytes}B --stall-timeout 1s"
        rerun = self.cgleash(options, "workload evict data hog 56 thrash data 6")
        self.assertEqual(self.assert_verdict(rerun, "exited", 0).events, [])

    def test_an_ancestors_throttle_is_named_and_earns_no_hold(self):
        self.outer.write("memory.high", "32M")
        run = self.start("-m 256M", "workload say ready hog 128").expect("ready")
        wait_until(lambda: "throttled" in run.stderr, lambda: f"a warning from {run}")
        self.outer.write("memory.high", "max")
        self.assert_verdict(run.wait(), "exited", 0)
        self.assertIn(self.outer.name, " ".join(event.detail for event in run.events("stall")), run)

    def test_the_timeout_blames_an_ancestors_throttle_on_the_ancestor(self):
        self.outer.write("memory.high", "32M")
        run = self.cgleash("-m 256M --stall-timeout 2s", "workload hog 128")
        report = self.assert_verdict(run, "outer-limit", KILLED)
        self.assertEqual(report.limits.outer, {"cgroup": self.outer.name, "bytes": 32 * MIB})
        self.assertIs(report.memory.oom_killed, False)

    def test_a_throttle_on_a_named_parent_is_blamed_on_it(self):
        shell, jobs = (self.make_cgroup(self.cgroup, leaf) for leaf in ("shell", "jobs"))
        jobs.delegate()
        jobs.write("memory.high", "32M")
        run = self.cgleash(
            f"-m 256M --stall-timeout 2s --cgroup {jobs.name}", "workload hog 128", cgroup=shell
        )
        self.assertEqual(self.assert_verdict(run, "outer-limit", KILLED).limits.outer.cgroup, jobs.name)

    def test_the_timeout_blames_thrashing_at_an_ancestors_limit_on_the_ancestor(self):
        uncached_file(self, "data", 64)
        self.outer.limit(66)
        run = self.cgleash("-m 256M --stall-timeout 2s", "workload hog 56 thrash data 600")
        self.assertEqual(self.assert_verdict(run, "outer-limit", KILLED).limits.outer.cgroup, self.outer.name)


class HonestWork(Concurrent):
    """Each job works at its limit for longer than thrashing takes to be named."""

    together = 6
    SECONDS = 11

    def assert_never_named(self, mebibytes, steps, data=None):
        if data:
            uncached_file(self, "data", data)
        run = self.cgleash(
            "-m 32M --stall-timeout 1s", f"workload hog {mebibytes} {steps.format(self.SECONDS)}"
        )
        report = self.assert_verdict(run, "exited", 0)
        self.assertEqual((report.events, report.memory.stalled_seconds, run.stderr), ([], 0, ""))
        self.assertGreater(report.memory.peak_bytes, 30 * MIB)

        advised = report.advice.request_bytes
        self.assertLessEqual(advised, (mebibytes * 1.5 + 32) * MIB)
        self.assert_verdict(
            self.cgleash(f"-m {advised}B", f"workload hog {mebibytes} {steps.format(1)}"), "exited", 0
        )

    def test_a_streaming_reader(self):
        self.assert_never_named(25, "repeat {} read data", data=24)

    def test_a_streaming_writer(self):
        self.assert_never_named(25, "repeat {} write data 16")

    def test_single_passes_over_mapped_files(self):
        # Each pass has a new file, so that no page comes back.
        self.assert_never_named(25, "repeat {} write data 16 evict data map data")

    def test_random_reads_of_a_big_file(self):
        self.assert_never_named(25, "read data random data {}", data=40)

    def test_a_sleeping_job_at_its_limit(self):
        self.assert_never_named(29, "read data sleep {}", data=4)

    def test_a_busy_job_at_its_limit(self):
        self.assert_never_named(29, "read data spin {}", data=4)
