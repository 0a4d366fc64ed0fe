"""The timeline, with any back end."""

from harness import KILLED, MIB, Concurrent, wait_until


class Timeline(Concurrent):
    def rows(self):
        header, *lines, rest = (self.folder / "t.csv").read_text().split("\n")
        self.assertEqual((header, rest), ("seconds,need_bytes,cache_bytes,limit_bytes", ""))
        for line in lines:
            self.assertRegex(line, r"\A\d+(\.\d+)?,\d*,\d*,\d*\Z")
        rows = [[float(field) if field else None for field in line.split(",")] for line in lines]
        times = [row[0] for row in rows]
        self.assertEqual(times, sorted(times))
        return rows

    def highest_need(self):
        return max((need or 0 for _, need, _, _ in self.rows()), default=0)

    def test_it_follows_the_need_and_the_report_names_it(self):
        run = self.cgleash("-m 64M --timeline t.csv", "workload hog 40 sleep 1.5 free hog 8 sleep 2.5")
        report = self.assert_verdict(run, "exited", 0)
        self.assertEqual(report.timeline, str((self.folder / "t.csv").resolve()))
        rows = self.rows()
        self.assert_near(self.highest_need(), 40, rows)
        self.assertTrue(any(at > 1.5 and 7 * MIB < (need or 0) < 10 * MIB for at, need, _, _ in rows), rows)
        self.assertEqual({limit for *_, limit in rows}, {64 * MIB})

    def test_it_keeps_the_peak_that_the_report_gives(self):
        run = self.cgleash("-m 64M --timeline t.csv", "workload hog 16 sleep 2 spike 20 100 sleep 1")
        self.assertEqual(self.highest_need(), run.report.memory.need_bytes)

    def test_it_is_readable_while_the_job_runs(self):
        run = self.start("-m 64M --timeline t.csv", "workload hog 32 say ready wait-file go").expect("ready")
        wait_until(lambda: self.highest_need() > 30 * MIB, "the need to show")
        self.assertEqual(run.report.timeline, str((self.folder / "t.csv").resolve()))
        self.write("go", "")
        self.assert_verdict(run.wait(), "exited", 0)

    def test_it_shows_the_last_moment_before_a_kill(self):
        self.assert_verdict(
            self.cgleash("-m 64M --timeline t.csv", "workload hog 200 sleep 600"), "memory-limit", KILLED
        )
        self.assertGreater(self.highest_need(), 60 * MIB)

    def test_it_replaces_an_old_one(self):
        self.write("t.csv", "old\n" * 10_000)
        self.cgleash("-m 64M --timeline t.csv", "workload wait-look t.csv")
        self.assertTrue(self.rows())

    def test_cache_is_shown_where_it_is_measured_and_no_limit_is_an_empty_field(self):
        self.cgleash("--timeline t.csv", "workload write data 32 wait-look t.csv")
        _, _, caches, limits = zip(*self.rows())
        if self.backend == "poll":
            self.assertEqual(set(caches), {None})
        else:
            self.assertGreater(max(filter(None, caches)), 30 * MIB)
        self.assertEqual(set(limits), {None})
