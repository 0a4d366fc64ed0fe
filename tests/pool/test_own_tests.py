"""HTCondor's own tests of its cgroups, on a node that runs as root. test_glidein.py has them without root."""

from own_tests import HOG, HTCondorsOwnTests, set_hook
from pool import CONFIG, DYNAMIC, HELD, OLD, Job, PoolCase


class AsRoot(HTCondorsOwnTests, PoolCase):
    starter = "LOCAL_UNIVERSE_CGROUP_ENFORCEMENT = true"

    @classmethod
    def job(cls, steps="", *lines, **options):
        return Job(steps, DYNAMIC, *lines, **options)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        set_hook(CONFIG)
        cls.submit_own_tests()

    if not OLD:

        def test_a_job_of_the_local_universe_is_held_too_and_a_healthy_one_hears_nothing(self):
            hog, healthy = (Job(steps, "universe = local", memory=50) for steps in (HOG, "hog 10"))
            self.assert_ad(hog, hog.settled(), JobStatus=HELD)
            self.assertEqual((healthy.settled().ExitCode, healthy.read("err")), (0, ""))
