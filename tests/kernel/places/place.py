"""What the tests of every place share."""

import json
import re
import subprocess
from pathlib import Path

from cgroups import V1, require_guest
from harness import BACKEND, ENFORCEMENT, PATIENCE, Case, Record, sh, words

MANUAL = Path(__file__).resolve().parents[3] / "docs/environments.md"
KERNEL = ENFORCEMENT[BACKEND]
HOG = "workload hog 200 sleep 600"
WAITS = "workload say ready wait-file go"


def as_root(command):
    """Changes the guest. Returns the command's output."""
    require_guest()
    done = subprocess.run(words(command), capture_output=True, text=True, timeout=PATIENCE, check=False)
    if done.returncode != 0:
        raise AssertionError(f"{command} gave {done.returncode}: {done.stdout}{done.stderr}")
    return done.stdout


def named_cgroup(text):
    """The memory cgroup in the text of a /proc/PID/cgroup."""
    return re.search(r"^\d+:memory:(\S+)" if V1 else r"^0::(\S+)", text, re.MULTILINE)[1]


def cgroup_of(pid):
    return named_cgroup(Path(f"/proc/{pid}/cgroup").read_text())


def quoted(text):
    """What a message tells the user to type."""
    return re.findall(r'"([^"]+)"', text)


def manual_block(holding, page=MANUAL):
    """The block of code in the manual that holds this text."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    (block,) = [block for block in blocks if holding in block]
    return block


class Place(Case):
    def script(self, text, **how):
        """Runs a shell script where cgleash would start, and expects it to succeed."""
        run = self.spawn(sh(text), **how).wait()
        self.assertEqual(run.status, 0, run)
        return run

    def read_survey(self, run):
        survey = json.loads(run.stdout, object_hook=Record)
        self.assertEqual(run.status, 0 if survey.kernel_enforces else 1, run)
        return survey

    def check(self, options="", through=(), **how):
        command = words(through) + words(f"cgleash --check --report-format json {options}")
        return self.read_survey(self.spawn(command, **how).wait())

    def assert_enforced(self, run, verdict, status, enforcement=KERNEL):
        report = self.assert_verdict(run, verdict, status)
        self.assertEqual(report.limits.enforcement, enforcement, run)
        return report
