"""A soft limit never leaves a job throttled by memory.high. The other promises are in cli/test_soft_limits.py."""

from harness import KILLED, Concurrent, wait_until
from jobs import cgroup_of, uncached_file


class Throttling(Concurrent):
    def assert_lifted(self, options, steps):
        run = self.start(options, f"workload say ready {steps}").expect("ready")
        job = cgroup_of(run)
        wait_until(
            lambda: job.read("memory.high") == "max", lambda: f"memory.high to be lifted for {run}", 30
        )
        self.write("go", "")
        self.assertIs(self.assert_verdict(run.wait(), "exited", 0).limits.changed_by_job, False)
        return run

    def test_it_is_lifted_for_a_job_far_above_it(self):
        self.assertTrue(self.assert_lifted("-m 256M --soft 32M", "hog 128 wait-file go").events("soft-limit"))

    def test_it_is_lifted_for_a_job_just_above_it(self):
        self.assertTrue(self.assert_lifted("-m 64M --soft 90%", "hog 61 wait-file go").events("soft-limit"))

    def test_it_is_lifted_when_it_squeezes_a_hot_mapped_file(self):
        uncached_file(self, "data", 8)
        self.assertFalse(
            self.assert_lifted("-m 64M --soft 90%", "hog 53 thrash data 4 wait-file go").events("stall")
        )

    def test_a_job_that_does_not_fit_is_killed_and_does_not_crawl(self):
        for share in "50%", "90%":
            with self.subTest(share):
                run = self.start(f"-m 64M --soft {share}", "workload hog 200").wait(patience=20)
                self.assert_verdict(run, "memory-limit", KILLED)

    def test_streaming_five_times_the_limit_never_reaches_it(self):
        run = self.cgleash(
            "-m 12M --soft 50% --on-soft stop", "workload hog 2 write data 60 read data map data"
        )
        self.assertEqual(self.assert_verdict(run, "exited", 0).events, [])

    def test_rereading_a_file_larger_than_it_does_not_stop_the_job(self):
        run = self.cgleash(
            "-m 64M --soft 16M --on-soft stop", "workload hog 4 write data 24 repeat 3 read data"
        )
        self.assertEqual(self.assert_verdict(run, "exited", 0).events, [])
