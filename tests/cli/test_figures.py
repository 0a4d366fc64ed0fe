"""CPU time, reads and writes, and the most processes: in the report, the timeline and the last line."""

import csv

from harness import BACKEND, MIB, SEEN, Case, sh

START = 0.5  # Seconds of CPU time that a workload may take to start and end, in a guest on a busy machine.


def cpu_time(job):
    return job.user_seconds + job.system_seconds


class Figures(Case):
    def finished(self, command, options=""):
        return self.assert_verdict(self.cgleash(options, command), "exited", 0)

    def test_cpu_time_agrees_with_gnu_time(self):
        """GNU time leaves out its own start, which can take 0.15 s in a guest. So the job must be long."""
        job = self.finished("/usr/bin/time -o times -f '%U %S' workload fork 3 burn 4").job
        theirs = sum(map(float, (self.folder / "times").read_text().split()))
        self.assertAlmostEqual(cpu_time(job), theirs, delta=theirs * 0.02)

    def test_it_includes_a_daemon_that_gnu_time_cannot_see(self):
        job = self.finished("workload daemon burn 2", "--linger 1m").job
        self.assertTrue(1.99 < cpu_time(job) < 2 + START, job)

    def test_and_a_daemon_that_had_to_be_killed(self):
        script = "workload daemon burn 1 pid daemon sleep 600; workload wait-file daemon"
        report = self.assert_verdict(self.cgleash("-m 64M", sh(script)), "exited", 0)
        self.assertGreater(cpu_time(report.job), 0.99)
        self.assertNotIn("lower bounds", " ".join(report.warnings))

    def test_and_children_that_nobody_waits_for(self):
        report = self.finished("workload ignore CHLD child-burns 1 child-burns 1 sleep 0.5")
        if BACKEND == "v2":
            self.assertTrue(1.99 < cpu_time(report.job) < 2 + START, report)
            self.assertIn("so the bytes read and written are lower bounds", " ".join(report.warnings))
        else:
            self.assertTrue(1 < cpu_time(report.job) < 2 + START, report)
            self.assertIn("so its CPU time and the bytes read and written are lower", " ".join(report.warnings))

    def test_reads_and_writes_are_those_of_the_whole_tree_and_leave_out_the_cache(self):
        script = "workload write a 30 evict a; workload daemon read a read a write b 10"
        report = self.finished(sh(script), "--linger 1m")
        self.assertAlmostEqual(report.job.written_bytes / MIB, 40, delta=2)
        self.assertAlmostEqual(report.job.read_bytes / MIB, 31, delta=2)
        self.assertNotIn("lower bounds", " ".join(report.warnings))

    def test_the_most_processes_include_threads(self):
        job = self.finished(f"workload fork 3 threads 2 meet 4 {SEEN}", "--timeline t.csv").job
        self.assertEqual(job.most_processes, 12)

    def test_the_verbose_line_has_time_and_cpu_use(self):
        self.assertRegex(self.cgleash("-v", "workload burn 0.2").stderr, r"It ran [\d.]+ s, and used 0\.\d+ s of CPU time\.\n$")

    def timeline(self, columns, command):
        report = self.finished(command, f"--timeline t.csv --timeline-with {columns}")
        with open(self.folder / "t.csv", newline="") as file:
            return report.job, list(csv.DictReader(file))

    def test_the_timeline_has_the_columns_that_are_asked_for_after_the_others(self):
        _, rows = self.timeline("processes,CPU", "workload sleep 0.2")
        self.assertEqual(list(rows[0]), "seconds need_bytes cache_bytes limit_bytes cpu_seconds processes".split())

    def test_its_totals_grow_to_those_of_the_report(self):
        script = f"workload write a 20; workload fork 4 meet 5 burn 0.2 meet 10 {SEEN}; workload write b 20 burn 0.1 {SEEN}"
        job, rows = self.timeline("cpu,io,processes", sh(script))
        for column, total in ("cpu_seconds", cpu_time(job)), ("written_bytes", job.written_bytes):
            figures = [float(row[column]) for row in rows]
            self.assertEqual(figures, sorted(figures))
            self.assertAlmostEqual(figures[-1], total, delta=total / 100)
            self.assertTrue(any(total * 0.4 < figure < total * 0.999 for figure in figures), figures)
        self.assertEqual(max(int(row["processes"]) for row in rows), 6)
