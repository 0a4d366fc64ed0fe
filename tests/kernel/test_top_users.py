"""What top shows to whom, and the figures that only a cgroup gives."""

import json
import sys
from pathlib import Path

from harness import JOB_ID, MIB
from jobs import uncached_file

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from test_top import IMPOSTOR, TopCase  # noqa: E402


class Users(TopCase):
    def test_a_user_sees_only_their_own_jobs_and_root_sees_all(self):
        own = self.holding("--enforce poll -m 64M", 8)
        others = self.holding("--enforce poll -m 64M", 9, root=True, before="user 1600", report=False)
        roots = self.holding("--enforce poll -m 64M", 10, root=True, report=False)
        self.assertEqual([job["pid"] for job in self.jobs()], [own.pid])
        self.assertEqual([job["pid"] for job in self.jobs(root=True, before="user 1600")], [others.pid])
        self.assertEqual([(job["pid"], job["user"]) for job in self.jobs(root=True)],
                         [(roots.pid, "root"), (others.pid, "1600"), (own.pid, "job")])

    def test_a_job_that_root_starts_for_a_user_is_shown_as_that_users(self):
        self.holding(f"-m 64M --user {JOB_ID}:{JOB_ID}", 8, root=True, report=False)
        self.assertEqual([job["user"] for job in self.jobs(root=True)], ["job"])

    def test_a_job_cannot_pass_for_another_users(self):
        record = {"user": "root", "label": self.label, "need_bytes": 1, "highest_need_bytes": 1}
        self.write("record", json.dumps(record))
        # This makes its folder in /proc root's.
        hidden = "import ctypes; ctypes.CDLL(None).prctl(4, 0)\n" + IMPOSTOR
        self.spawn(["python3", "-c", hidden, "record"]).expect("ready")
        self.addCleanup(self.write, "go", "")
        self.assertEqual([job["user"] for job in self.jobs(root=True)], ["job"])


class Figures(TopCase):
    def test_a_loan(self):
        self.holding("-m 32M --borrow 200%", 52)
        self.assert_near(self.jobs()[0]["borrowed_bytes"], 20)
        self.assertRegex(self.top(), r"borrows 2\d MiB")

    def test_a_stall_is_shown_while_it_lasts(self):
        uncached_file(self, "data", 64)
        script = "workload pid thrasher hog 56 thrash data 600; workload hog 4 wait-file go"
        self.start(f"-m 64M --label {self.label}", ["sh", "-c", script])
        self.addCleanup(self.write, "go", "")
        self.job_where(lambda job: job["stalled"])
        self.assertIn("stalled", self.top())
        self.spawn(["kill", self.read_pid("thrasher")]).wait()
        self.job_where(lambda job: job["stalled"] is False and job["need_bytes"] < 10 * MIB)
