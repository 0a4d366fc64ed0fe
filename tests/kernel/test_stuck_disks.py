"""A file system that hangs, and a parent that is crowded."""

import signal
import subprocess
from pathlib import Path

from harness import KILLED, Case, sh, wait_until
from processes import alive


class FrozenDisk(Case):
    """The guest's disk is frozen while the job runs. /dev/shm still works."""

    def setUp(self):
        super().setUp()
        self.safe = Path("/dev/shm", self.base.name)
        self.safe.mkdir()
        self.own(self.safe)
        self.addCleanup(subprocess.run, ["rm", "-r", self.safe], check=True)

    def freeze(self, run):
        run.expect("ready")
        subprocess.run(["fsfreeze", "-f", "/scratch"], check=True)
        self.addCleanup(subprocess.run, ["fsfreeze", "-u", "/scratch"], check=True)
        (self.safe / "go").touch()

    def test_the_limit_holds_while_the_timeline_hangs(self):
        job = f"workload say ready wait-file {self.safe}/go sleep 2 hog 200 sleep 600"
        run = self.start("-q -m 64M --enforce poll --timeline t.csv", job, report=self.safe / "r")
        self.freeze(run)
        self.assertIn("timeline", " ".join(self.assert_verdict(run.wait(), "memory-limit", KILLED).warnings))

    def test_signals_work_while_the_timeline_the_report_and_standard_error_hang(self):
        # The job's changed limit earns a warning.
        script = f"echo $$ >job; echo ready; workload wait-file {self.safe}/go; exec workload sleep 600"
        run = self.start("-m 64M --timeline t.csv", sh(script))
        self.freeze(run)
        limit = Path("/sys/fs/cgroup" + run.report.limits.cgroup, "memory.max")
        for _ in range(2):
            limit.write_text("1G")
            wait_until(lambda: int(limit.read_text()) == 64 << 20, "the limit to be restored")
        run.send(signal.SIGTERM)
        self.assertEqual(run.wait().status, -signal.SIGTERM)
        self.assertFalse(alive(self.read_pid("job")))

    def assert_nothing_left(self):
        wait_until(lambda: not self.live_processes(), "the writers to end")
        # The supervisor was killed as it made this.
        for unfinished in self.folder.glob(".cgleash-*"):
            unfinished.unlink()
        super().assert_nothing_left()


class CrowdedParent(Case):
    def test_runs_between_them_remove_what_dead_runs_left(self):
        callers = self.make_cgroup(self.cgroup, "callers")
        self.cgroup.enable_memory()
        for number in range(110):
            self.own(self.cgroup.make(f"cgleash-{900_000 + number}").path)
        for _ in range(30):
            self.cgleash(f"-m 64M --cgroup {self.cgroup.name}", "workload exit 0", cgroup=callers)
        self.assertEqual(self.leftovers(), [])
