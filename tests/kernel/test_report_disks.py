"""A report on a file system that is read-only or full."""

from harness import KILLED, Concurrent, sh

FILL = "cat /dev/zero >disk/filler 2>/dev/null"
FILL_ALL = f"rm disk/r.json; {FILL}"


class ReportDisks(Concurrent):
    def assert_fails_before_the_job(self, cause):
        run = self.cgleash("-m 64M", "workload say started", report="disk/r.json")
        self.assertEqual((run.status, run.stdout), (125, ""), run)
        self.assert_mentions(run.stderr, "disk/r.json", cause)

    def test_a_read_only_one_fails_before_the_job_starts(self):
        self.mount("ro")
        self.assert_fails_before_the_job("Read-only")

    def test_a_full_one_fails_before_the_job_starts(self):
        self.mount("size=64k")
        self.spawn(sh(FILL)).wait()
        self.assert_fails_before_the_job("No space")

    def test_when_the_job_fills_it_the_last_report_takes_the_room_of_the_first(self):
        self.mount("size=64k")
        self.assert_verdict(self.cgleash("-m 64M", sh(f"{FILL}; exit 3"), report="disk/r.json"), "exited", 3)

    def test_when_the_job_fills_it_the_verdict_is_on_standard_error_and_the_status_is_kept(self):
        self.mount("size=64k")
        run = self.cgleash("-q -m 64M --timeline disk/t.csv", sh(f"{FILL_ALL}; exit 3"), report="disk/r.json")
        self.assertEqual(run.status, 3)
        self.assert_mentions(run.stderr.lower(), "disk/r.json", "no space", "exited")

    def test_when_the_job_fills_it_a_kill_is_still_told(self):
        self.mount("size=64k")
        run = self.cgleash("-m 64M", sh(f"{FILL_ALL}; exec workload hog 200"), report="disk/r.json")
        self.assertEqual(run.status, KILLED)
        self.assert_mentions(run.stderr, "disk/r.json", "64 MiB")
