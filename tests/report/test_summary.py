"""cgleash-report summary"""

import csv
import io
import json
import os
import re
from collections import Counter
from datetime import datetime, timedelta, timezone

from fleets import jobs, long_named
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
                                 "p95_need": need(190), "highest_need": need(200), "request_bytes": 264 * MIB,
                                 "killing_hosts": []})
        [row] = self.rows()
        self.assertAlmostEqual(float(row["unused_gib_hours"]), unused, places=5)
        columns = ["exited", "lost", "median_need_bytes", "p95_need_bytes", "highest_need_bytes", "request_bytes"]
        self.assertEqual([int(row[name]) for name in columns], [20, 0, 100 * MIB, 190 * MIB, 200 * MIB, 264 * MIB])
        self.assert_says(self.output("summary", self.dir), "sim 20 100 MiB 190 MiB 200 MiB 35.9 264 MiB 20 exited")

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

    def test_a_few_kills_among_many_jobs_do_not_make_a_host_stand_out(self):
        def listed(*hosts):
            lines = [json.dumps(report(base, job__host=host)) + "\n" for host, _, _ in hosts for base in ("exited", "host-memory")]
            counts = [count for _, jobs, kills in hosts for count in (jobs - kills, kills)]
            text = "".join(line * count for line, count in zip(lines, counts))
            return [host["name"] for host in json.loads(self.output("summary", "-", "--format=json", stdin=text))["killing_hosts"]]

        self.assertEqual(listed(("only", 2000, 3)), [])
        self.assertEqual(listed(("busy", 2000, 3), ("other", 2000, 0)), [])
        self.assertEqual(listed(("bad", 200, 8), ("other", 2000, 2)), ["bad"])
        # Among so many hosts, one has three kills by chance.
        self.assertEqual(listed(("unlucky", 50, 3), *((f"n{n}", 50, n % 2) for n in range(60))), [])

    def test_short_jobs_get_a_unit_that_shows_their_waste(self):
        self.add(memory__need_bytes=24 * MIB, limits__requested_bytes=64 * MIB, job__wall_seconds=2)
        self.assert_says(self.output("summary", self.dir), "UNUSED MiB-s", "24 MiB 80.0 ")
        self.assertAlmostEqual(float(self.rows()[0]["unused_gib_hours"]) * 1024 * 3600, 80, places=3)
        self.add(memory__need_bytes=0, limits__requested_bytes=GIB, job__wall_seconds=36000, job__command=["long"])
        self.assert_says(self.output("summary", self.dir), "UNUSED GiB-h", " 10.0 ", " 0.000022 ")

    def test_reports_are_grouped_by_label_folder_and_account(self):
        self.write("runs/a/1.json", report(job__label="align", job__account="bio"))
        self.write("runs/a/2.json", report(job__label="align"))
        self.write("runs/b/1.json", report())
        for by, jobs in [("label", {"align": 2, None: 1}), ("group", {"bio": 1, None: 2}),
                         ("folder", {"runs/a": 2, "runs/b": 1})]:
            groups = json.loads(self.output("summary", "runs", "--by", by, "--format=json"))["groups"]
            self.assertEqual({group["name"]: group["jobs"] for group in groups}, jobs)

    def test_since_goes_by_the_end_of_a_job_and_says_what_has_no_date(self):
        now = datetime.now(timezone.utc)
        for days, wall in [(1, 1), (10, 1), (10, 5 * 86400)]:
            self.add(job__started=f"{now - timedelta(days):%Y-%m-%dT%H:%M:%SZ}", job__wall_seconds=wall)
        for since, jobs in [("7d", 2), ("36H", 1), ("2w", 3), (f"{now - timedelta(3):%Y-%m-%d}", 1), ("1h", 0)]:
            self.assertEqual(self.summary("--since", since)["jobs"], jobs, since)
        self.add(job__started=None)
        self.assertIn("left out 1 job with no date", self.call("summary", self.dir, "--since=7d", "--format=csv").stderr)
        for bad in ["7", "03/02/2026", "2026-02-30", "soon"]:
            self.assertIn("such as 7d", self.refusal("summary", self.dir, "--since", bad, status=2))

    def test_wide_adds_time_processor_use_and_kills_after_the_usual_columns(self):
        hour = dict(job__wall_seconds=3600, job__user_seconds=3000, job__system_seconds=600, job__requested_cpus=4,
                    limits__requested_bytes=2 * GIB)
        for base in ["exited", "memory-limit", "host-memory"]:
            self.add(base, **hour)
        [group] = self.summary("--wide")["groups"]
        wide = {"median_wall_seconds": 3600, "wall_hours": 3, "cpu_efficiency": 0.25, "kills": 2,
                "unexplained_kills": 0, "lost_gib_hours": 4, "reserved_gib_hours": 4}
        self.assertEqual(group, {**self.summary()["groups"][0], **wide})
        [row] = self.rows("--wide")
        self.assertEqual(list(row), [*self.rows()[0], *wide, "time-limit", "process-limit"])
        self.assertEqual({name: float(row[name]) for name in wide}, wide)
        self.assert_says(self.output("summary", self.dir, "--wide"), "1 h 25% 2 4.0 1 exited")

    def test_a_long_name_keeps_its_start_and_its_end(self):
        table = self.output("summary", "-", "--by=label", stdin=long_named())
        for step in "INDEX", "SORT":
            self.assertRegex(table, rf"(?m)^ACME:\S+\.\.\.\S+:{step} ")

    def test_a_large_size_is_in_gib_and_a_request_is_never_rounded_down(self):
        for mib in 27183, 10300, 11111, 70001:
            history = "".join(jobs(1, need=mib * MIB, request=128 * GIB))
            [group] = json.loads(self.output("summary", "-", "--format=json", stdin=history))["groups"]
            *needs, request = re.findall(r"([\d.]+) GiB", self.output("summary", "-", stdin=history))
            self.assertEqual(needs, [f"{mib / 1024:.1f}"] * 3)
            self.assertTrue(0 <= float(request) - group["request_bytes"] / GIB < 0.1, request)

    def test_unused_and_lost_memory_have_one_unit(self):
        history = "".join([*jobs(1, seconds=60), *jobs(1, "memory-limit", seconds=1)])
        self.assert_says(self.output("summary", "-", "--wide", stdin=history), "UNUSED MiB-h", "LOST MiB-h")

    def test_an_array_that_was_cut_short_is_named_as_damaged(self):
        line = json.dumps(report())
        for cut in f"[{line},\n{line}", f"[{line},\n{line},", f"[{line},\n{line[:100]}":
            self.assertIn("not valid JSON", self.call("summary", "-", stdin=cut, status=1).stderr)

    def test_a_report_that_a_stray_bracket_closes_early_is_not_counted(self):
        line = json.dumps(report())
        early = line.replace(', "job":', '}, "job":')
        for text in f"{line}\n{early}\n", f"[{line}, {early}]":
            self.assertEqual(json.loads(self.call("summary", "-", "--format=json", stdin=text, status=1).stdout)["jobs"], 1)

    def test_brackets_in_a_string_do_not_end_a_record(self):
        reports = [report(job__label=label) for label in ('}]"}', "\\", "[" * 40)]
        groups = json.loads(self.output("summary", "-", "--by=label", "--format=json", stdin=json.dumps(reports)))["groups"]
        self.assertEqual({group["name"] for group in groups}, {one["job"]["label"] for one in reports})

    def test_reports_may_come_as_lines_in_a_row_or_in_an_array(self):
        reports = [report(base) for base in ("exited", "memory-limit", "outer-limit")]
        forms = ["".join(json.dumps(one, indent=indent) + "\n" for one in reports) for indent in (None, 0, 2)]
        forms += [json.dumps(reports), json.dumps(reports, indent=2), "\ufeffMy jobs\r\n\r\n" + forms[0].replace("\n", "\r\n\r\n")]
        [text] = {self.output("summary", "-", "--by=user", stdin=form) for form in forms}
        self.assertIn("1 exited, 1 memory-limit, 1 outer-limit", text)

    def test_a_line_that_was_cut_short_is_named_and_takes_no_other_along(self):
        line = json.dumps(report())
        for cut in [line[:100], line[:line.index(",") + 1]]:
            done = self.call("summary", "-", "--format=json", stdin=f"{line}\n{cut}\n{line}\n", status=1)
            self.assertEqual(json.loads(done.stdout)["jobs"], 2)
            self.assert_says(done.stderr, "line 2: it is not valid JSON", "left out 1 damaged record")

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
