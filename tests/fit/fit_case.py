"""Runs cgleash-fit with a history and a budget that no other test shares."""

import itertools
import json
import os
import sys
from pathlib import Path

from harness import MIB, Case, Record, wait_until

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
_numbers = itertools.count()


def own_budget(mebibytes):
    """Runs share a budget only if its size is the same to the byte."""
    return f"--budget={mebibytes * MIB + os.getpid() % 4000 * 256 + next(_numbers) % 256}B"


class FitCase(Case):
    program = "cgleash-fit"
    callers = None

    def setUp(self):
        super().setUp()
        self.environment["XDG_STATE_HOME"] = str(self.folder / "state")
        self.history = self.folder / "state/cgleash/history"

    def spawn(self, command, *, cgroup=None, **how):
        """On cgroup v2 no process can enter a parent that a run has split, so all start in a child of it."""
        if cgroup is None and self.backend == "v2":
            self.callers = cgroup = self.callers or self.make_cgroup(self.cgroup, "shell")
        return super().spawn(command, cgroup=cgroup, **how)

    def attempts(self, label="*"):
        """The reports in the default history, the oldest first."""
        paths = sorted(self.history.glob(f"label={label}/*.json"), key=lambda path: path.name)
        return [json.loads(path.read_text(), object_hook=Record) for path in paths]

    def verdicts(self, label="*"):
        return [report.verdict for report in self.attempts(label)]

    def requests(self, label="*"):
        return [report.limits.requested_bytes // MIB for report in self.attempts(label)]

    def holder(self, options, name, need=1):
        """A job that says its name, and runs until there is a file of that name."""
        return self.start(f"-v --label {name} {options}", f"workload hog {need} say {name} wait-file {name}")

    def assert_waits(self, run):
        wait_until(lambda: "waits for" in run.stderr or run.stdout or run.status is not None, lambda: str(run))
        self.assertEqual((run.stdout, run.status), ("", None), run)
        return run

    def release(self, *names):
        for name in names:
            self.write(name, "")

    def assert_succeed(self, *runs):
        for run in runs:
            self.assertEqual(run.wait().status, 0, run)
