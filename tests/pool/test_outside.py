"""Jobs that memory ends through no fault of their requests. Only one slot fits them, so they run in turn."""

from pool import OLD, SNIPPET, TRANSFER, Job, PoolCase, SmallNode


class LimitAboveTheSlot(SmallNode):
    steps = "pid FOLDER/pid hog 300"

    def assert_limit_named(self, job, runs):
        ad = self.assert_blameless(job)
        self.assert_ad(job, ad, ChirpCgleashVerdict="outer-limit", ChirpCgleashOutsideKills=runs)
        self.assertIn("limit of 200 MiB on /condor.service/small", ad.HoldReason)
        self.assertEqual(len(job.read("../pid").split()), runs)

    def test_the_job_is_rerun_and_then_held_with_the_limit_named(self):
        self.assert_limit_named(Job(self.steps, "MY.CgleashReruns = 1", memory=1024), runs=2)

    def test_a_job_with_the_snippet_and_no_reruns_is_held_at_once(self):
        self.assert_limit_named(Job(self.steps, SNIPPET, "MY.CgleashReruns = 0", memory=1024), runs=1)

    def test_a_job_that_may_start_only_once_is_not_left_waiting_for_a_rerun(self):
        self.assert_limit_named(Job(self.steps, "requirements = NumJobStarts == 0", memory=1024), runs=1)


class LimitAboveTheSlotWithOnlyTheWrapper(SmallNode):
    policy = node = False

    def test_the_job_is_not_told_to_ask_for_more_and_does_not_loop(self):
        job = Job("hog 300", TRANSFER, "MY.CgleashReruns = 0", memory=1024)
        if OLD:
            self.assert_completed(job, 125, "outside-memory", runs=2)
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
