"""No report and no timeline holds up the watch, or is lost without a word."""

import json
import os
import signal

from harness import KILLED, Case, sh, wait_until
from processes import process


class StuckFiles(Case):
    def test_a_report_pipe_with_no_reader_stops_neither_the_limit_nor_a_signal(self):
        os.mkfifo(self.folder / "pipe")
        run = self.start("-m 64M --report pipe", "workload pid job hog 200 sleep 600", report=False)
        job = self.read_pid("job")
        wait_until(lambda: not process(job), "the kill")
        run.send(signal.SIGTERM)
        self.assertEqual(run.wait(8).status, KILLED)

    def test_a_reader_may_come_late(self):
        os.mkfifo(self.folder / "pipe")
        run = self.start("-m 64M --report pipe", "workload say ready exit 3", report=False).expect("ready")
        self.assertEqual(json.loads((self.folder / "pipe").read_text())["job"]["exit_code"], 3)
        self.assertEqual(run.wait().status, 3)

    def test_a_timeline_pipe_with_no_reader_costs_only_the_timeline(self):
        os.mkfifo(self.folder / "pipe")
        run = self.cgleash("-m 64M --timeline pipe", "workload hog 200 sleep 600")
        self.assertIn("timeline", " ".join(self.assert_verdict(run, "memory-limit", KILLED).warnings))

    def test_the_report_is_at_its_path_after_the_job_made_its_folder_anew(self):
        for script in "rm -r out; mkdir out", "mv out old; mkdir out":
            (self.folder / "out").mkdir(exist_ok=True)
            self.assert_verdict(self.cgleash("-m 64M", sh(script), report="out/r.json"), "exited", 0)
        self.assertEqual(os.listdir(self.folder / "old"), [])

    def test_a_killed_supervisor_loses_no_event_and_no_row(self):
        options = "-m 256M --soft 32M --timeline t.csv"
        run = self.start(options, "workload grow 64 2 wait-look t.csv pid job sleep 600")
        os.kill(process(self.read_pid("job")).parent, signal.SIGKILL)
        report = self.assert_verdict(run.wait(), "lost", KILLED)
        self.assertEqual([event.event for event in report.events], ["soft-limit"])
        rows = [row.split(",") for row in (self.folder / "t.csv").read_text().splitlines()[1:]]
        self.assertEqual({len(row) for row in rows}, {4})
        self.assertEqual(max(int(row[1]) for row in rows), report.memory.need_bytes)
        self.assertEqual(int(rows[-1][1]), 0)

    def test_a_report_named_with_a_dash_is_a_file_and_says_so(self):
        run = self.cgleash("-m 64M", "workload say out", report="-")
        self.assert_verdict(run, "exited", 0)
        self.assertEqual(run.stdout, "out\n")
        self.assertIn("standard output", run.stderr)
