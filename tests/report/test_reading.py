"""Which reports are opened, and what is said of the rest."""

import json

from harness import HEADER, MIB, REPORTS, SCHEMA, VALIDATOR, Case, report


class Fixtures(Case):
    def test_every_report_of_format_1_is_valid_and_opens(self):
        verdicts = set()
        for path in sorted(REPORTS.glob("*.json")):
            with self.subTest(path.name):
                data = json.loads(path.read_text())
                VALIDATOR.validate(data)
                verdicts.add(data["verdict"])
                self.assertEqual(self.output("show", path).splitlines()[0], f"{data['verdict']}: {data['summary']}")
                if data["timeline"]:
                    self.assertIn("</svg>", self.output("plot", path))
        self.assertLessEqual({"exited", "memory-limit", "outer-limit", "host-memory", "soft-limit", "running"}, verdicts)

    def test_the_schema_is_sound_and_refuses_what_is_wrong(self):
        VALIDATOR.check_schema(SCHEMA)
        self.assertTrue(VALIDATOR.is_valid(report(added_later=1)))
        for changes in [{"verdict": "fine"}, {"memory__need_bytes": "1"}, {"job": {}}, {"verdict": "stalled"}]:
            self.assertFalse(VALIDATOR.is_valid(report(**changes)), changes)

    def test_the_schema_keeps_every_field_and_verdict_of_format_1(self):
        def assert_kept(old, new):
            self.assertLessEqual(set(old.get("enum", [])), set(new.get("enum", [])))
            for name, field in old.get("items", old).get("properties", {}).items():
                assert_kept(field, new.get("items", new)["properties"][name])

        assert_kept(json.loads((REPORTS.parent / "format-1.schema.json").read_text()), SCHEMA)

    def test_the_reader_knows_every_verdict_of_the_schema(self):
        for verdict in SCHEMA["properties"]["verdict"]["enum"]:
            self.assertTrue(self.output("show", "-", stdin=json.dumps(report(verdict=verdict))).startswith(verdict))


class Reading(Case):
    def test_the_way_a_report_was_saved_does_not_matter(self):
        clean = self.output("show", self.write("r", report()))
        pretty = json.dumps(report(), indent=2, sort_keys=True)
        for saved in ["\ufeff" + pretty, pretty.replace("\n", "\r\n"), f"\n\n{pretty}\n\n"]:
            self.assertEqual(self.output("show", self.write("r", saved)), clean)

    def test_unknown_fields_are_ignored(self):
        more = report(gpu={"memory": {"need_bytes": "lots"}}, job__queue=[1, {"host": 2}])
        self.assertEqual(self.output("show", self.write("a", more)), self.output("show", self.write("b", report())))

    def test_a_newer_format_says_so_whatever_else_has_changed(self):
        newer = self.write("r", {"verdict": {"kind": 1}, "events": 3, "format": 2})
        self.assert_says(self.refusal("show", newer), "format 2, newer than the format 1", "Upgrade")

    def test_an_unknown_name_is_put_down_to_a_newer_release(self):
        for changes, cause in [({"verdict": "melted"}, '.verdict is "melted"'),
                               ({"limits__enforcement": "cgroup-v3"}, '.limits.enforcement is "cgroup-v3"')]:
            said = self.refusal("show", self.write("r", report(**changes)))
            self.assert_says(said, "a newer cgleash wrote it", cause, "Upgrade")
            self.assertNotIn("damaged", said)

    def test_a_kill_at_the_schedulers_limit_proves_no_need_of_the_margin_above_it(self):
        timeline = self.write("t.csv", f"{HEADER}0,{990 * MIB},0,{1200 * MIB}\n")
        path = self.write("r.json", report(
            "memory-limit", summary="Killed.", advice=None, timeline=str(timeline), memory__need_bytes=990 * MIB,
            limits__requested_bytes=1000 * MIB, limits__hard_bytes=1200 * MIB,
            limits__outer={"cgroup": "/slurm/job_1", "bytes": 1000 * MIB}))
        self.assertRegex(self.output("show", path), r"need +█+·+ +more than 1000 MiB\n")
        self.assertIn(">need: more than 1000 MiB<", self.output("plot", path))
        self.assert_says(self.output("summary", path), "1 > 1000 MiB > 1000 MiB > 1000 MiB")
        [group] = json.loads(self.output("summary", path, "--format", "json"))["groups"]
        self.assertEqual(group["highest_need"], {"bytes": 1000 * MIB, "is": "more-than"})

    def test_a_refusal_names_the_file_and_the_cause(self):
        whole = json.dumps(report())
        for content, cause in [
            ("", "it is empty"),
            (whole[:200], "not valid JSON"),
            (whole + whole, "not valid JSON"),
            (b'{"summary": "\xff"}', "UTF-8"),
            (whole.encode("utf-16"), "UTF-16"),
            ('Verdict = "exited"\n', "--report-format json"),
            ({"name": "something else"}, "not a report"),
            ({"format": 1}, ".verdict is missing"),
            (report(verdict=3), "damaged: .verdict should be a string"),
            (report(memory__need_bytes=-1), ".memory.need_bytes should be a whole number"),
            (report(limits__hard_bytes=2**63), ".limits.hard_bytes should be a whole number"),
            (report(job__wall_seconds=1e300), ".job.wall_seconds should be a number"),
            (report(job__command="ls"), ".job.command should be an array"),
            (report(events=[{"event": "stall"}]), ".events[].seconds is missing"),
            ('{"x":' + "[" * 1_000_000, "limit of 32 levels"),
            (whole + " " * (16 * MIB), "limit of 16 MiB"),
        ]:
            with self.subTest(cause):
                self.assert_says(self.refusal("show", self.write("bad.json", content)), "bad.json", cause)

    def test_what_is_not_a_file_is_refused(self):
        self.assertIn("No such file", self.refusal("show", "absent.json"))
        self.assertIn("Is a directory", self.refusal("plot", self.dir))
        self.assertIn("found no report", self.refusal("show", self.dir))
        self.assertIn("limit of 16 MiB", self.refusal("show", "/dev/zero"))
