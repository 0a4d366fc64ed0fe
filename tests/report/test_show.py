"""cgleash-report show"""

import json
import os
import re

from harness import HEADER, HOSTILE, HOSTILE_SHOWN, MIB, REPORTS, Case, report


class Show(Case):
    def test_a_real_kill_is_shown_whole(self):
        path = REPORTS / "memory-limit.json"
        data = json.loads(path.read_text())
        text = self.output("show", path)
        self.assert_says(text, data["summary"], data["advice"]["text"], "oom-kill",
                         f"pid {data['memory']['largest_processes'][0]['pid']}")
        self.assertRegex(text, rf"need +█+·* +more than {data['limits']['hard_bytes'] // MIB} MiB")
        self.assertRegex(text, r"Need over time\n +[▁-█]+\n")

    def test_the_bars_share_one_scale(self):
        data = report(memory__need_bytes=25 * MIB, memory__peak_bytes=None, limits__requested_bytes=50 * MIB,
                      limits__hard_bytes=100 * MIB)
        bars = re.findall(r"(\w+) +(█+)·* +(.*)", self.output("show", self.write("r", data)))
        self.assertEqual([(name, len(bar), size) for name, bar, size in bars],
                         [("need", 10, "25 MiB"), ("request", 20, "50 MiB"), ("limit", 40, "100 MiB")])

    def test_a_loan_starts_where_the_limit_ends(self):
        data = report(memory__need_bytes=100 * MIB, memory__peak_bytes=None, limits__hard_bytes=75 * MIB,
                      limits__requested_bytes=75 * MIB, limits__borrow_bytes=75 * MIB,
                      memory__borrowed_bytes=25 * MIB)
        self.assertRegex(self.output("show", self.write("r", data)), r"borrowed +·{30}█{10} +25 MiB of up to 75 MiB")

    def test_the_other_figures_stand_beside_their_limits(self):
        data = report(job__wall_seconds=5400, job__user_seconds=100, job__system_seconds=20, job__most_processes=7,
                      job__most_processes_exact=False, job__read_bytes=300 * MIB, job__written_bytes=None,
                      limits__allowed_wall_seconds=7200, limits__allowed_processes=64)
        text = self.output("show", self.write("r", data))
        self.assert_says(text, "time 1 h 30 min; the limit is 2 h", "CPU time 2 min (1 min 40 s user, 20 s system)",
                         "processes at least 7 at once, with threads; the limit is 64", "read 300 MiB from storage")
        self.assertNotIn("written", text)

    def test_what_was_not_measured_is_not_shown_as_0(self):
        text = self.output("show", self.write("r", {"format": 1, "verdict": "running"}))
        self.assert_says(text, "need not measured")
        self.assertNotIn("0", text)

    def test_a_job_killed_from_outside_needs_at_least_what_was_seen(self):
        self.assertRegex(self.output("show", REPORTS / "outer-limit.json"), r"need .* at least .*(.|\n)*outer limit +█")

    def test_colour_is_only_for_a_terminal_that_wants_it(self):
        path = REPORTS / "memory-limit.json"
        self.assertIn("\x1b[31mmemory-limit\x1b[0m", self.on_terminal("show", path))
        self.assertNotIn("\x1b", self.on_terminal("show", path, NO_COLOR="1"))
        self.assertNotIn("\x1b", self.on_terminal("show", path, TERM="dumb"))
        self.assertNotIn("\x1b", self.output("show", path))

    def test_names_stay_text(self):
        data = report(summary=HOSTILE, job__command=[HOSTILE], job__host=HOSTILE, job__user=HOSTILE, job__id=HOSTILE,
                      warnings=[HOSTILE], advice={"request_bytes": 1, "text": HOSTILE},
                      memory__largest_processes=[{"pid": 1, "name": HOSTILE, "bytes": 1}],
                      events=[{"seconds": 0, "event": HOSTILE, "detail": HOSTILE}])
        text = self.output("show", self.write("r", data))
        self.assert_harmless(text)
        self.assertEqual(text.count(HOSTILE_SHOWN), 10)


class Timelines(Case):
    def setUp(self):
        super().setUp()
        self.recorded = self.write("run/t.csv", f"{HEADER}0,{11 * MIB},,\n")
        self.report = self.write("moved/r.json", report(timeline=str(self.recorded)))

    def test_the_option_comes_first_then_the_file_beside_the_report_then_the_recorded_one(self):
        self.assertIn("up to 11 MiB", self.output("show", self.report))
        self.write("moved/t.csv", f"{HEADER}0,{12 * MIB},,\n")
        self.assertIn("up to 12 MiB", self.output("show", self.report))
        other = self.write("other.csv", f"{HEADER}0,{13 * MIB},,\n")
        self.assertIn("up to 13 MiB", self.output("show", self.report, "--timeline", other))

    def test_a_report_with_the_name_of_the_timeline_is_not_taken_for_it(self):
        timeline = self.write("t/job", f"{HEADER}0,{14 * MIB},,\n")
        text = json.dumps(report(timeline=str(timeline)))
        for saved in [text, "\ufeff\r\n" + text]:
            for path in [self.write("r/job", saved), self.write("r/copy", saved)]:
                self.assertIn("up to 14 MiB", self.output("show", path))
                self.assertIn("</svg>", self.output("plot", path))
        timeline.unlink()
        self.assertIn("Name it with --timeline", self.refusal("plot", "r/job"))

    def test_a_timeline_that_is_gone_or_is_a_pipe_is_only_mentioned(self):
        self.recorded.unlink()
        self.assertIn("--timeline", self.call("show", self.report).stderr)
        os.mkfifo(self.recorded)
        self.assertIn("--timeline", self.call("show", self.report).stderr)

    def test_a_damaged_timeline_is_named_and_the_report_still_shown(self):
        self.recorded.write_text(HEADER + "0,1,1,1\n1,many,1,1\n")
        done = self.call("show", self.report, status=1)
        self.assert_says(done.stderr, "t.csv", 'line 3 has "many" for need_bytes')
        self.assertIn("exited", done.stdout)
