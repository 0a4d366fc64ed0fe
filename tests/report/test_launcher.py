"""What the launcher of this build writes, cgleash-report and the schema accept. Polling writes no cgroup."""

import json
import os
import subprocess
import sys
from unittest import mock
from xml.etree import ElementTree

from harness import BIN, MIB, SCHEMA, VALIDATOR, Case


def hog(mib, seconds):
    return [sys.executable, "-c", f"import time; held = b'x' * ({mib} << 20); time.sleep({seconds})"]


class Launcher(Case):
    def launch(self, verdict, *args):
        path = self.dir / "r.json"
        subprocess.run([BIN / "cgleash", "--enforce", "poll", "--report", path, "--timeline", self.dir / "t.csv", *args],
                       capture_output=True, timeout=60, check=False)
        data = json.loads(path.read_text())
        VALIDATOR.validate(data)
        self.assertEqual(data["verdict"], verdict)
        shown = self.output("show", path)
        self.assertTrue(shown.startswith(verdict + ": "))
        self.assert_harmless(shown)
        ElementTree.fromstring(self.output("plot", path))
        [group] = json.loads(self.output("summary", self.dir, "--format", "json"))["groups"]
        self.assertEqual(group["verdicts"], {verdict: 1})
        return data, shown, group

    def assert_described(self, value, schema):
        if isinstance(value, dict):
            self.assertEqual(set(value), set(schema["properties"]))
            for name, member in value.items():
                self.assert_described(member, schema["properties"][name])
        elif isinstance(value, list):
            for item in value:
                self.assert_described(item, schema["items"])

    def test_a_label_and_an_input_size_reach_the_report(self):
        data, shown, _ = self.launch("exited", "--label", ' <a> "b" ', "--input-size", "1.5M", "true")
        self.assertEqual((data["job"]["label"], data["job"]["input_bytes"]), ('<a> "b"', 1.5 * MIB))
        self.assert_says(shown, 'label <a> "b"')
        job = self.launch("exited", "--label", "", "--input-size", "1234", "true")[0]["job"]
        self.assertEqual((job["label"], job["input_bytes"]), (None, 1234))

    def test_slurms_account_reaches_the_report_and_its_cpus_do_for_one_task(self):
        for tasks, cpus in ("1", 4), ("2", None):
            with mock.patch.dict(os.environ, SLURM_JOB_ACCOUNT="bio", SLURM_CPUS_ON_NODE="4", SLURM_NTASKS=tasks):
                job = self.launch("exited", "true")[0]["job"]
            self.assertEqual((job["account"], job["requested_cpus"]), ("bio", cpus))

    def test_a_job_that_fits(self):
        data, shown, group = self.launch("exited", "-m", "512M", "--", *hog(20, 1))
        self.assertEqual(group["highest_need"], {"bytes": data["memory"]["need_bytes"], "is": "sampled"})
        advised = self.output("advise", "-", "--format=mib", stdin=json.dumps(data))
        self.assertEqual(group["request_bytes"], int(advised) * MIB)
        self.assertIn("Need over time", shown)

    def test_a_job_killed_at_its_limit(self):
        data, shown, group = self.launch("memory-limit", "-m", "48M", "--", *hog(80, 30))
        self.assertEqual(group["highest_need"], {"bytes": 48 * MIB, "is": "more-than"})
        self.assertEqual(group["request_bytes"], data["advice"]["request_bytes"])
        self.assertIn("limit-kill", shown)
        self.assert_described(data, SCHEMA)

    def test_a_job_stopped_at_its_soft_limit(self):
        _, _, group = self.launch("soft-limit", "-m", "512M", "--soft", "32M", "--on-soft", "stop", "--", *hog(64, 30))
        self.assertEqual(group["highest_need"], {"bytes": 32 * MIB, "is": "more-than"})

    def test_a_job_with_no_limit_and_arguments_that_are_not_text(self):
        data, _, _ = self.launch("signaled", "--", "sh", "-c", "kill -9 $$", b"\xff\x1b[2J\n<&")
        self.assertIsNone(data["limits"]["hard_bytes"])

    def test_a_job_that_cannot_start(self):
        _, _, group = self.launch("not-started", "--", self.dir / "absent")
        self.assertIsNone(group["highest_need"])
