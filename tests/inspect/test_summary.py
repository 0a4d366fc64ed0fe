"""cgleash-report summary"""

import csv
import io
import json
import os
from collections import Counter

from harness import GIB, HOSTILE, HOSTILE_SHOWN, MIB, REPORTS, Case, report


def need(mib, kind="exact"):
    return {"bytes": mib * MIB, "is": kind}


class Summary(Case):
    count = 0

    def add(self, base="exited", times=1, **changes):
        text = json.dumps(report(base, **{"job__command": ["sim"], **changes}))
        for _ in range(times):
            self.count += 1
            self.write(f"{self.count}.json", text)

    def add_killed(self, mib):
        self.add("memory-limit", limits__requested_bytes=mib * MIB, limits__hard_bytes=mib * MIB,
                 memory__need_bytes=3 * MIB)

    def summary(self, *args):
        return json.loads(self.output("summary", self.dir, "--format", "json", *args))

    def rows(self, *args):
        return list(csv.DictReader(io.StringIO(self.output("summary", self.dir, "--format=csv", *args))))

    def test_real_reports_are_all_counted(self):
        groups = json.loads(self.output("summary", REPORTS, "--by", "host", "--format", "json"))["groups"]
        self.assertEqual(sum((Counter(group["verdicts"]) for group in groups), Counter()),
                         Counter(json.loads(path.read_text())["verdict"] for path in REPORTS.glob("*.json")))

    def test_the_figures_are_the_same_in_each_format(self):
        for mib in range(10, 210, 10):
            self.add(memory__need_bytes=mib * MIB, limits__requested_bytes=GIB, job__wall_seconds=7200)
        unused = (20 * 1024 - 2100) / 1024 * 2
        [group] = self.summary()["groups"]
        self.assertAlmostEqual(group.pop("unused_gib_hours"), unused)
        self.assertEqual(group, {"name": "sim", "jobs": 20, "verdicts": {"exited": 20}, "median_need": need(100),
                                 "p95_need": need(190), "highest_need": need(200), "request_bytes": 256 * MIB,
                                 "killing_hosts": []})
        [row] = self.rows()
        self.assertAlmostEqual(float(row["unused_gib_hours"]), unused, places=5)
        columns = ["exited", "lost", "median_need_bytes", "p95_need_bytes", "highest_need_bytes", "request_bytes"]
        self.assertEqual([int(row[name]) for name in columns], [20, 0, 100 * MIB, 190 * MIB, 200 * MIB, 256 * MIB])
        self.assert_says(self.output("summary", self.dir), "sim 20 100 MiB 190 MiB 200 MiB 35.9 256 MiB 20 exited")

    def test_a_kill_counts_as_more_than_the_limit_and_not_as_its_sample(self):
        self.add(times=2, memory__need_bytes=50 * MIB)
        self.add_killed(128)
        [group] = self.summary()["groups"]
        self.assertEqual((group["median_need"], group["highest_need"]), (need(50), need(128, "more-than")))
        self.assertEqual(group["request_bytes"], 192 * MIB)
        self.assertEqual(self.rows()[0]["highest_need_is"], "more-than")
        self.assert_says(self.output("summary", self.dir), "50 MiB > 128 MiB > 128 MiB", "lower bounds")

    def test_a_kill_at_a_low_limit_leaves_the_highest_need_open(self):
        self.add(memory__need_bytes=500 * MIB)
        self.add_killed(128)
        self.assertEqual(self.summary()["groups"][0]["highest_need"], need(500, "at-least"))

    def test_jobs_that_tell_nothing_of_their_need_give_no_figures(self):
        for base in ["outer-limit", "host-memory", "running", "not-started"]:
            self.add(base)
        self.add(memory__need_bytes=None)
        [group] = self.summary()["groups"]
        self.assertEqual(group["jobs"], 5)
        for field in ["median_need", "p95_need", "highest_need", "unused_gib_hours", "request_bytes"]:
            self.assertIsNone(group[field])
        self.assertEqual(self.rows()[0]["unused_gib_hours"], "")

    def test_groups_come_in_order_of_waste(self):
        self.add(job__user="a", job__host="x", limits__requested_bytes=GIB)
        self.add(job__user="b", job__host=None, limits__requested_bytes=9 * GIB)
        for by, names in [("user", ["b", "a"]), ("host", [None, "x"]), ("command", ["sim"])]:
            self.assertEqual([group["name"] for group in self.summary("--by", by)["groups"]], names)

    def test_a_host_that_keeps_killing_stands_out(self):
        for host, fine, killed in [("bad", 6, 4), ("unlucky", 1, 2), ("busy", 100, 3)]:
            self.add(times=fine, job__host=host)
            self.add("host-memory", times=killed, job__host=host)
        self.add("memory-limit", times=5, job__host="strict")
        self.assertEqual(self.summary()["killing_hosts"], [{"name": "bad", "jobs": 10, "outside_kills": 4}])
        self.assertEqual(self.rows()[0]["killing_hosts"], "bad")
        self.assert_says(self.output("summary", self.dir), "killing jobs from outside bad 4 of 10 jobs")

    def test_a_damaged_file_is_named_and_the_rest_are_counted(self):
        self.add(times=2)
        self.write("cut.json", '{"format": 1, "verd')
        self.write("new.json", report(format=2))
        (self.dir / "link.json").symlink_to("nowhere")
        done = self.call("summary", self.dir, "absent.json", "--format", "json", status=1)
        self.assertEqual(json.loads(done.stdout)["jobs"], 2)
        self.assert_says(done.stderr, "cut.json", "new.json", "link.json", "absent.json", "left out 4 of 6 files")

    def test_a_folder_is_searched_once_to_any_depth_for_reports_alone(self):
        self.write("a/b/job.report", report())
        self.write("a/.job.report.tmp", "{")
        self.write("a/job.CSV", "seconds")
        os.mkfifo(self.dir / "pipe")
        (self.dir / "a/up").symlink_to(self.dir)
        self.assertEqual(self.summary(self.dir / "a", self.dir / "a/job.CSV")["jobs"], 1)

    def test_a_file_counts_once_under_all_its_names_and_a_copy_counts_again(self):
        self.add(times=2)
        (self.dir / "latest.json").symlink_to("1.json")
        os.link(self.dir / "2.json", self.dir / "kept.json")
        self.assertEqual(self.summary()["jobs"], 2)
        self.assertEqual(self.summary(".", "1.json", "./2.json", "latest.json")["jobs"], 2)

    def test_an_empty_folder_is_a_failure(self):
        self.assertIn("no reports", self.refusal("summary", self.dir))

    def test_names_stay_text(self):
        formulas = ['=HYPERLINK("x","y")', "+1", "-1", "@SUM(A1)", " =1"]
        for name in [*formulas, HOSTILE, "\t=1", "日本"]:
            self.add("host-memory", times=3, job__host=name)
        self.assertEqual({group["name"] for group in self.summary("--by", "host")["groups"]},
                         {*formulas, HOSTILE, "\t=1", "日本"})
        for column in ["host", "killing_hosts"]:
            self.assertEqual({row[column] for row in self.rows("--by", "host")},
                             {*("'" + name for name in formulas), HOSTILE_SHOWN, r"\t=1", "日本"})
        for form in ["table", "csv", "json"]:
            self.assert_harmless(self.output("summary", self.dir, "--by", "host", "--format", form))

    def test_progress_shows_only_on_a_terminal_and_is_erased(self):
        self.add(times=600)
        self.assertIn("\rRead 500 of 600 reports\r\x1b[K", self.on_terminal("summary", self.dir))
        self.assertNotIn("Read", self.output("summary", self.dir))
