"""A node with cgroup v1, whose starter holds a job only if its slot, or a limit above that, has run out."""

from pool import HELD, NATIVE_HOLD, OUR_HOLD, RETRY, SNIPPET, TRANSFER, DYNAMIC, COMPLETED
from pool import Job, PoolCase, SmallNode, set_site


class OwnLimit(PoolCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        set_site("base = request\n")
        cls.healthy = Job("hog 30 write data 200 read data exit 3", memory=100)
        cls.at_slot = Job("hog 200", SNIPPET)
        cls.below_slot = Job("hog 80", memory=50)
        cls.with_policy = Job("hog 80", SNIPPET, memory=50)
        cls.huge_slot = Job("hog 80", TRANSFER, "MY.SlotMB = 16000", memory=50)
        cls.retried = Job("hog 200", DYNAMIC, RETRY, memory=128)

    def test_a_healthy_job_is_measured_without_its_page_cache(self):
        self.assertIn(self.assert_completed(self.healthy, 3).ChirpCgleashNeedMB, range(30, 40))

    def test_at_the_slots_limit_the_hold_is_htcondors_and_the_verdict_ours(self):
        self.assert_held(self.at_slot, NATIVE_HOLD, ChirpCgleashVerdict="memory-limit", NumHolds=1)

    def test_below_the_slot_a_job_is_held_with_or_without_a_policy(self):
        self.assert_held(self.below_slot, NATIVE_HOLD)
        self.assertIn("(RequestMemory 50 MiB)", self.assert_held(self.with_policy, OUR_HOLD).HoldReason)

    def test_a_slot_that_the_machine_could_not_fill_is_left_alone_and_the_transfer_holds_the_job(self):
        ad = self.assert_ad(self.huge_slot, self.huge_slot.settled(), JobStatus=HELD, runs=1)
        self.assertIn("cgleash-over-memory-limit", ad.HoldReason)

    def test_a_job_corrects_its_request(self):
        self.assert_ad(self.retried, self.retried.finished(), JobStatus=COMPLETED, ExitCode=0)


class LimitAboveTheSlot(SmallNode):
    policy = False

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.with_policy = Job("hog 300", SNIPPET, "MY.CgleashReruns = 1", memory=1024)
        cls.no_policy = Job("hog 300", memory=1024)

    def test_the_job_is_not_told_to_ask_for_more(self):
        self.assertIn("limit of 200 MiB on /small", self.assert_blameless(self.with_policy, runs=2).HoldReason)
        self.assert_completed(self.no_policy, 137, "outer-limit")
        self.assertIn("A larger request would not help", self.no_policy.read("err"))
