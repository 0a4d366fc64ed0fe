"""--processes, on every back end. Fork bombs are in tests/kernel, because they run only in a guest."""

import signal

from cgroups import IN_GUEST
from harness import KILLED, SEEN, Concurrent, sh


class Processes(Concurrent):
    def setUp(self):
        super().setUp()
        if IN_GUEST:
            self.delegate_pids()

    def assert_ended(self, run):
        report = self.assert_verdict(run, "process-limit", KILLED)
        self.assertEqual(report.summary, "Ended at its limit of 6 processes and threads (--processes).")
        self.assertEqual((len(run.events("process-limit")), report.limits.allowed_processes), (1, 6))
        self.assertGreaterEqual(report.job.most_processes, 6)
        self.assertNotIn("polling", run.stderr)
        return report

    def test_a_job_may_have_as_many_as_the_limit(self):
        run = self.cgleash("--processes 6 --timeline t.csv", f"workload fork 5 meet 6 {SEEN}")
        self.assertEqual(self.assert_verdict(run, "exited", 0).job.most_processes, 6)

    def test_one_more_ends_it(self):
        self.assert_ended(self.cgleash("--processes 6", "workload fork 6 sleep 600"))

    def test_threads_count(self):
        self.assert_ended(self.cgleash("--processes 6", "workload threads 6 sleep 600"))

    def test_processes_that_follow_each_other_do_not_add_up(self):
        script = f"i=0; while [ $((i += 1)) -lt 100 ]; do workload burn 0.002; done; workload {SEEN}; exit"
        run = self.cgleash("--processes 2 --timeline t.csv", sh(script))
        self.assertEqual(self.assert_verdict(run, "exited", 0).job.most_processes, 2)

    def test_ignoring_sigterm_does_not_help(self):
        self.assert_ended(self.cgleash("--processes 6", "workload ignore TERM fork 20 sleep 600"))

    def test_daemons_count_after_the_main_process_has_gone(self):
        self.assert_ended(self.cgleash("--processes 6 --linger 1h", "workload daemon sleep 0.5 fork 20 sleep 600"))

    def test_a_stopped_job_is_ended_too(self):
        script = "workload daemon sleep 1 fork 20 sleep 600; exec workload raise STOP"
        self.assertEqual(self.assert_ended(self.cgleash("--processes 6", sh(script))).job.signal, signal.SIGKILL)

    def test_a_job_that_was_warned_of_its_time_is_ended_at_once_and_for_its_time(self):
        run = self.cgleash("--processes 6 --time 3s", "workload count TERM wait-signal TERM fork 20 sleep 600")
        self.assert_verdict(run, "time-limit", 124)
        self.assertEqual([event.event for event in run.report.events], ["time-limit", "process-limit"])

    def test_measuring_alone_only_records_it(self):
        run = self.cgleash("--processes 6 --enforce off --timeline t.csv", f"workload fork 20 meet 21 {SEEN}")
        report = self.assert_verdict(run, "exited", 0)
        self.assertEqual((len(run.events("process-limit")), report.job.most_processes), (1, 21))
