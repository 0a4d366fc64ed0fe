"""What becomes of a killed job when the wrapper's word is late or lost."""

import os
import signal
import threading
from pathlib import Path

from pool import COMPLETED, HOLD_AT_SLOT, NATIVE_HOLD, OLD, OUR_HOLD, RELEASED, REMOVED, SITE, UPDATED
from pool import Job, SmallNode, set_site, tool, wait_until

AT_THE_GATE = "pid FOLDER/pid wait-file GATE"
NO_CHIRP = "MY.WantRemoteUpdates = false\nMY.WantDelayedUpdates = false"


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def starter_of(pid):
    while Path(f"/proc/{pid}/comm").read_text() != "condor_starter\n":
        pid = parent_of(pid)
    return pid


class SlowSchedd(SmallNode):
    def setUp(self):
        (SITE / "conf.d/patience.conf").unlink(missing_ok=True)

    def slow_down(self, job):
        """Until the job's run is over, the schedd stands still for 4 s at a time."""
        schedd = int(tool("pgrep", "--oldest", "-x", "condor_schedd"))
        over = threading.Event()

        def stutter():
            while not over.is_set():
                os.kill(schedd, signal.SIGSTOP)
                over.wait(4)
                os.kill(schedd, signal.SIGCONT)
                over.wait(0.5)

        job.started()
        thread = threading.Thread(target=stutter)
        thread.start()
        try:
            job.gate.touch()
            wait_until(lambda: {"004", "005", "012"} & set(job.events()), job.__str__)
        finally:
            over.set()
            thread.join()

    def test_an_overrun_is_held_once_and_its_ad_says_why(self):
        job = Job(f"{AT_THE_GATE} hog 180")
        self.slow_down(job)
        self.assert_held(job, HOLD_AT_SLOT, NumHolds=1, ChirpCgleashVerdict="memory-limit", ChirpCgleashAction="hold")

    def test_a_kill_from_outside_is_run_again_and_then_held(self):
        job = Job(f"{AT_THE_GATE} hog 300", "MY.CgleashReruns = 1", memory=1024)
        self.slow_down(job)
        self.assert_blameless(job, ChirpCgleashVerdict="outer-limit")
        self.assertEqual(len(job.read("../pid").split()), 2)


class LostWord(SmallNode):
    node = False  # As at a site that has only the wrapper and the policy.

    def end_unheard(self, job):
        """The starter stands still until the wrapper has given up on it."""
        pid = job.started()
        wait_until(lambda: UPDATED in job.events(), job.__str__)
        starter, front = starter_of(pid), parent_of(parent_of(pid))
        os.kill(starter, signal.SIGSTOP)
        try:
            job.gate.touch()
            wait_until(lambda: ") Z " in Path(f"/proc/{front}/stat").read_text(), "the wrapper's end")
        finally:
            os.kill(starter, signal.SIGCONT)

    def test_an_overrun_that_was_announced_and_never_reported_is_held_and_stays_held(self):
        set_site(urgent="chirp-timeout = 1s\n")
        job = Job(f"{AT_THE_GATE} hog 180")
        self.end_unheard(job)
        ad = self.assert_held(job, NATIVE_HOLD if OLD else OUR_HOLD, NumHolds=1)
        self.assertIn(ad.ChirpCgleashVerdict, (None, "memory-limit"))
        release = tool("condor_config_val", "SYSTEM_PERIODIC_RELEASE_cgleash").strip()
        self.assertEqual(tool("condor_q", str(job.id), "-af", f"({release}) =?= true"), "false\n")
        self.assertNotIn(RELEASED, job.events())

    def test_a_healthy_job_that_is_never_reported_completes(self):
        set_site(urgent="chirp-timeout = 1s\n")
        job = Job(f"{AT_THE_GATE} exit 137")
        self.end_unheard(job)
        self.assert_ad(job, job.settled(), JobStatus=COMPLETED, ExitCode=137, runs=1)

    def test_without_any_attribute_the_status_alone_brings_the_right_hold(self):
        set_site("enforce = poll\n")
        polled = Job("hog 100 sleep 600", NO_CHIRP, "MY.CgleashMemory = 50")
        missing = Job("", NO_CHIRP, "executable = /no/such/program")
        self.assertIn("more memory than it asked for", self.assert_held(polled, OUR_HOLD).HoldReason)
        self.assertIn("Not started", self.assert_held(missing, (3, 0)).HoldReason)
        if OLD:  # It requeues the job, whatever the status.
            return
        set_site()
        outside = Job("hog 300", NO_CHIRP, memory=1024)
        ad = self.assert_held(outside, (3, 0), ChirpCgleashVerdict=None)
        self.assertIn("a larger request would not help", ad.HoldReason)


class SiteThatRemovesRestartedJobs(SmallNode):
    def test_the_reason_for_the_rerun_stays_in_the_ad(self):
        # Requirements that refer to the count only through another attribute still get a rerun.
        while_idle = "periodic_remove = JobStatus == 1 && !IsNew\nMY.IsNew = NumJobStarts == 0\nrequirements = IsNew"
        for rule in while_idle, "periodic_remove = NumJobStarts > 1":
            script = '[ ! -e "$1/ran" ] || exec sleep 600; touch "$1/ran"; exec /scratch/workload hog 300'
            job = Job("FOLDER", rule, memory=1024, script=script)
            ad = self.assert_ad(job, job.finished(), JobStatus=REMOVED)
            self.assertIn("limit of 200 MiB on /condor.service/small", ad.ChirpCgleashRerunReason)
