"""Container jobs that the starter runs with Apptainer, inside the wrapper's limit."""

import shutil
from pathlib import Path

from pool import BUILD, OUR_HOLD, TRANSFER, Job, PoolCase

IMAGE = Path("/scratch/image")


def container_job(steps):
    container = f"universe = container\ncontainer_image = {IMAGE}/\ntransfer_container = false"
    return Job(steps, container, "executable = /bin/workload", TRANSFER)


class Apptainer(PoolCase):
    policy = True
    pool = (
        f"SINGULARITY = {shutil.which('apptainer')}",
        # The image has no shell for HTCondor's launcher, or for Apptainer's tests.
        "SINGULARITY_USE_LAUNCHER = false\nSINGULARITY_RUN_TEST_BEFORE_JOB = false",
    )

    @classmethod
    def setUpClass(cls):
        for folder in "bin dev etc proc scratch sys tmp var/tmp".split():
            (IMAGE / folder).mkdir(parents=True)
        shutil.copy(BUILD / "bin/workload", IMAGE / "bin")
        super().setUpClass()

    def test_a_job_is_measured_and_an_overrun_is_held(self):
        healthy, hog = container_job("hog 60 sleep 2 exit 3"), container_job("hog 200")
        self.assertIn(self.assert_completed(healthy, 3).ChirpCgleashNeedMB, range(60, 110))
        self.assertIn("Largest process: workload", self.assert_held(hog, OUR_HOLD, NumHolds=1).HoldReason)
