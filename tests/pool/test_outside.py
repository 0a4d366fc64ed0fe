"""Jobs that memory ends through no fault of their requests. Only one slot fits them, so they run in turn."""

from pool import HELD, OLD, SNIPPET, TRANSFER, Job, PoolCase, SmallNode


class LimitAboveTheSlot(SmallNode):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        steps = "pid FOLDER/pid hog 300"
        cls.rerun = Job(steps, "MY.CgleashReruns = 1", memory=1024)
        cls.snippet = Job(steps, SNIPPET, "MY.CgleashReruns = 0", memory=1024)
        cls.no_policy = Job(steps, TRANSFER, "MY.CgleashHolds = false", "MY.CgleashReruns = 0", memory=1024)

    def test_the_job_is_rerun_and_then_held_with_the_limit_named(self):
        for job, runs in (self.rerun, 2), (self.snippet, 1):
            ad = self.assert_blameless(job)
            self.assert_ad(job, ad, ChirpCgleashVerdict="outer-limit", ChirpCgleashOutsideKills=runs)
            self.assertIn("limit of 200 MiB on /condor.service/small", ad.HoldReason)
            self.assertEqual(len(job.read("../pid").split()), runs)

    def test_with_no_policy_the_job_is_not_told_to_ask_for_more_and_does_not_loop(self):
        job = self.no_policy
        if OLD:
            ad = self.assert_ad(job, job.settled(), JobStatus=HELD, runs=2)
            self.assertIn("cgleash-job-not-started", ad.HoldReason)
            self.assertIn("limit of 200 MiB above the slot", job.read("err"))
        else:
            self.assert_completed(job, 137, "outer-limit", ChirpCgleashAdviceMB=None)
            self.assertIn("A larger request would not help", job.read("err"))


class MachineRunsOut(PoolCase):
    policy = True

    def test_the_job_is_rerun_and_then_held_without_blame(self):
        job = Job("pid FOLDER/pid hog 1000 hog 1000 hog 1000", "MY.CgleashReruns = 1", memory=4096)
        ad = self.assert_blameless(job)
        self.assertIn(ad.ChirpCgleashVerdict, ("host-memory", "outside-memory"))
        self.assertEqual(len(job.read("../pid").split()), 2)
        self.assertIn("Killed", ad.ChirpCgleashRerunReason)
