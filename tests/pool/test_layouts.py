"""The other ways in which a starter encloses a job."""

from behaviours import Behaviours
from pool import NATIVE_HOLD, NODE_HOLD_WITHOUT_BLAME, OLD, SNIPPET, TRANSFER, Job, PoolCase, set_site


class PidNamespace(Behaviours, PoolCase):
    starter = "USE_PID_NAMESPACES = true"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.submit_common()
        cls.looking = Job(script="cat /proc/1/comm")
        cls.missing_streamed = Job("", TRANSFER, "executable = /no/such/program", "stream_error = true")
        cls.missing_with_policy = Job("", TRANSFER, "executable = /no/such/program", SNIPPET)

    def test_the_wrapper_is_the_first_process(self):
        self.assert_completed(self.looking)
        self.assertEqual(self.looking.read("out"), "condor-wrapper\n")

    def test_a_missing_executable_is_held_and_named(self):
        for job in self.missing, self.missing_streamed:
            self.assert_held_by_node(job, ".*/no/such/program", NODE_HOLD_WITHOUT_BLAME)
        ad = self.assert_held(self.missing_with_policy, (3, 0))
        self.assertRegex(ad.HoldReason, "^cgleash: .*/no/such/program")
        # After the node's hold, no file is transferred.
        for job in self.missing_streamed, self.missing_with_policy:
            self.assertIn("/no/such/program", job.read("err"), str(job))


# With or without a wrapper, 23.9.6 starts no job in a PID namespace: it writes the job's outer PID to
# cgroup.procs from inside.
if OLD:
    del PidNamespace


class RoomAboveTheSlot(PoolCase):
    node = False
    starter = "CGROUP_MEMORY_LIMIT_POLICY = custom\nCGROUP_HARD_MEMORY_LIMIT_EXPR = Memory + 64"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        set_site("soft = 150M\non-soft = stop\n")
        cls.hog = Job("hog 160", "MY.WantRemoteUpdates = true")
        cls.stopped = Job("hog 200 sleep 600", memory=512)
        cls.stopped_with_snippet = Job("hog 200 sleep 600", SNIPPET, memory=512)

    def test_the_limit_is_exactly_the_slot(self):
        self.assert_held(self.hog, NATIVE_HOLD, ChirpCgleashLimitMB=128, ChirpCgleashVerdict="memory-limit")

    def test_a_stop_at_the_soft_limit_is_held_where_htcondor_can_and_is_never_requeued(self):
        if OLD:
            self.assert_completed(self.stopped, None, "soft-limit", ExitSignal=9)
        else:
            self.assert_held(self.stopped, NATIVE_HOLD)
        ad = self.assert_held(self.stopped_with_snippet, (3, 102), ChirpCgleashVerdict="soft-limit")
        self.assertIn("soft limit of 150 MiB", ad.HoldReason)


class NoCgroup(PoolCase):
    node = False
    starter = "BASE_CGROUP ="

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.hog = Job("hog 200 sleep 600", SNIPPET)
        cls.bare_hog = Job("hog 200 sleep 600")

    def test_the_limit_is_polled_and_the_job_is_told(self):
        self.assert_held(self.hog, (3, 102), ChirpCgleashVerdict="memory-limit", ChirpCgleashLimitMB=128)
        self.assertIn("cannot limit memory", self.hog.read("err"))

    def test_with_only_the_wrapper_a_polled_kill_ends_the_job_by_sigkill(self):
        self.assert_completed(self.bare_hog, None, "memory-limit", ExitSignal=9)
