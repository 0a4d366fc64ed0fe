"""A site lends its jobs spare memory."""

import json
import re

from cgroups import MIB, Cgroup
from pool import HOLD_AT_SLOT, NODE_HOLD, Job, PoolCase, set_site, set_starter, tool, wait_until

ROOM = "CGROUP_MEMORY_LIMIT_POLICY = custom\nCGROUP_HARD_MEMORY_LIMIT_EXPR = 2 * Memory + 32\n"
LOAN = "borrow = 100%\n"
REPORT = 'MY.CgleashReport = "report"'


class Loans(PoolCase):
    """The slots share 640 MiB."""

    policy = True
    hold = HOLD_AT_SLOT
    starter = f"{ROOM}BASE_CGROUP = lending"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        set_site(LOAN)
        if not Cgroup("/condor.service/lending").path.exists():
            Cgroup("/condor.service").make("lending").limit(640)

    def test_a_borrower_is_held_when_an_honest_job_needs_the_memory(self):
        borrower = Job("hog 230 pid FOLDER/pid wait-file GATE", REPORT)
        borrower.started()
        honest = Job("hog 300 sleep 1", memory=512)
        ad = self.assert_held(borrower, self.hold)
        self.assertRegex(ad.HoldReason, r"recall: .* borrowed 10\d MiB .* 128 MiB .* 640 MiB .* Try 3\d\d MiB")
        self.assertIn("recall", [event["event"] for event in json.loads(borrower.read("report"))["events"]])
        self.assert_completed(honest)


class LoansWithoutPolicy(Loans):
    policy = False
    hold = NODE_HOLD


class Room(PoolCase):
    policy = True

    def wait_for_machine_ad(self, expected):
        tool("condor_reconfig", "-daemon", "startd")
        ask = ["condor_status", "-constraint", "SlotID == 9", "-af", "CgleashCanBorrow", "CgleashBorrowing"]
        wait_until(lambda: re.match(expected, tool(*ask)), lambda: tool(*ask), pause=2)

    def test_a_job_finishes_above_its_slot_only_where_htcondor_leaves_room(self):
        set_site(LOAN)
        job = Job("hog 200")
        self.assert_held(job, HOLD_AT_SLOT)
        self.assertIn("Nothing can be borrowed", job.read("err"))
        self.wait_for_machine_ad("false .* no room")

        set_starter(ROOM)
        job, modest = Job("hog 200", REPORT), Job("hog 200", 'MY.CgleashBorrow = "25%"')
        ad = self.assert_completed(job, MemoryProvisioned=128, ChirpCgleashLimitMB=128)
        self.assertGreater(ad.ChirpCgleashAdviceMB, 200)
        self.assertAlmostEqual(json.loads(job.read("report"))["memory"]["borrowed_bytes"] / MIB, 72, delta=3)
        self.assertEqual(job.read("err"), "")
        self.assertIn("borrowed 3", self.assert_held(modest, HOLD_AT_SLOT).ChirpCgleashSummary)
        self.wait_for_machine_ad("true ")
