"""A node with cgroup v1, whose starter holds a job only if its slot, or a limit above that, has run out."""

from pool import NODE_HOLD_WITHOUT_BLAME, OUR_HOLD, RETRY, SNIPPET, TRANSFER, DYNAMIC, COMPLETED
from pool import Job, PoolCase, SmallNode, set_node, set_site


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

    def test_at_the_slots_limit_the_nodes_hold_comes_before_htcondors(self):
        self.assert_held_by_node(self.at_slot, "Killed at", ChirpCgleashVerdict="memory-limit", NumHolds=1)

    def test_below_the_slot_a_job_is_held_with_or_without_a_policy(self):
        for job in self.below_slot, self.huge_slot:
            self.assert_held_by_node(job, r"Killed at its memory limit of 50 MiB \(RequestMemory 50 MiB\)")
        self.assertIn("(RequestMemory 50 MiB)", self.assert_held(self.with_policy, OUR_HOLD).HoldReason)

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
        self.assert_held_by_node(self.no_policy, "Killed at the limit of 200 MiB on /small", NODE_HOLD_WITHOUT_BLAME)
        self.assertIn("A larger request would not help", self.no_policy.read("err"), str(self.no_policy))


class RetryRequestMemory(PoolCase):
    def test_it_works_with_the_nodes_hold_and_without(self):
        set_site("base = request\n")
        for is_set_up in True, False:
            set_node(is_set_up)
            job = Job("hog 200", DYNAMIC, "retry_request_memory = 256", memory=50)
            self.assert_completed(job, runs=2, RequestMemory=256)
