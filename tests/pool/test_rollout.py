"""The commands of docs/htcondor.md, as they are printed, on a node that has a wrapper of its own."""

import os
import re
import shutil
import time
from pathlib import Path

from pool import COMPLETED, CONFIG, DYNAMIC, HOLD_AT_SLOT, PREFIX, SHIPPED, SITE
from pool import Job, PoolCase, set_starter, tool, wait_for_schedd, wait_until

MANUAL = (Path(__file__).parents[2] / "docs/htcondor.md").read_text()
REPORTS = Path("/var/log/cgleash")


def follow(heading):
    """Runs the commands under this heading, and returns what they print."""
    section = MANUAL.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return tool("sh", "-ec", "".join(re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S)))


class RollOut(PoolCase):
    def setUp(self):
        shutil.rmtree(SITE)
        (CONFIG / "startd-cron.conf").unlink()
        shutil.copytree(PREFIX, "/usr/local", dirs_exist_ok=True)
        own = Path("/scratch/own-wrapper")
        own.write_text('#!/bin/sh\necho site\n"$@"\n')
        own.chmod(0o755)
        set_starter(wrapper=False)
        (CONFIG / "20-site.conf").write_text(f"USER_JOB_WRAPPER = {own}\n")

    def test_measure_read_enforce_and_undo(self):
        self.assertRegex(follow("1. Measure"), "USER_JOB_WRAPPER = .*/condor-wrapper")
        wait_for_schedd("JOB_TRANSFORM_NAMES", lambda names: "cgleash" in names)
        greedy = Job("hog 80 sleep 2", DYNAMIC, memory=40)
        self.assert_completed(greedy, ChirpCgleashLimitMB=None)
        self.assertEqual(greedy.read("out"), "site\n")

        results = follow("2. Read the results")
        self.assertRegex(results, r"(?m)^job 40 8\d$")
        self.assertIn("workload", results)

        follow("3. Enforce")
        fitting, hog = Job("hog 270", DYNAMIC, memory=256), Job("hog 290", DYNAMIC, memory=256)
        self.assert_completed(fitting, ChirpCgleashLimitMB=282, MemoryProvisioned=256)
        ad = self.assert_held(hog, HOLD_AT_SLOT)
        self.assertIn("(RequestMemory 256 MiB + 10% margin).", ad.ChirpCgleashSummary)
        ask = "condor_status", "-af", "CgleashEnforcement"
        wait_until(lambda: set(tool(*ask).split()) == {"cgroup-v2"}, lambda: tool(*ask), pause=2)

        follow("4. Undo")
        wait_for_schedd("JOB_TRANSFORM_NAMES", lambda names: "cgleash" not in names)
        job = Job("hog 80", DYNAMIC, memory=40)
        self.assert_ad(job, job.settled(), JobStatus=COMPLETED, ChirpCgleashVerdict=None, CgleashHolds=None)
        self.assertEqual(job.read("out"), "site\n")

        # Last, because the clock's jumps could upset the pool.
        self.assertEqual([self.reports_left_after(days) for days in (29, 31)], [3, 0])

    def reports_left_after(self, days):
        """Only a clock that is set back gives a file an old time of change."""
        jump = days * 86400
        reports = {path: path.read_bytes() for path in REPORTS.iterdir()}
        time.clock_settime(time.CLOCK_REALTIME, time.time() - jump)
        try:
            for path, text in reports.items():
                path.unlink()
                path.write_bytes(text)
        finally:
            time.clock_settime(time.CLOCK_REALTIME, time.time() + jump)
        tool("systemd-tmpfiles", "--clean", SHIPPED / "tmpfiles.conf")
        return len(os.listdir(REPORTS))
