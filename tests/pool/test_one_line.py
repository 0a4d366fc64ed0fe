"""A pool whose only change is USER_JOB_WRAPPER."""

import json
from pathlib import Path

from behaviours import Behaviours
from pool import HAS_RETRY_REQUEST_MEMORY, NATIVE_HOLD, SUSPENDED, TRANSFER, WAS_SUSPENDED
from pool import Job, PoolCase, wait_until

SHOW_LIMIT = 'cat "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.max"'


class OneLine(Behaviours, PoolCase):
    node = False

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.vacated = Job(
            "FOLDER",
            script="""[ ! -e "$1/signal" ] || exit 0
            trap 'echo TERM >"$1/signal"; exit 1' TERM; echo $$ >"$1/pid"; sleep 9999 & wait""",
        )
        cls.suspended = Job("pid FOLDER/pid wait-file GATE")
        if HAS_RETRY_REQUEST_MEMORY:
            cls.retried = Job("hog 200", "retry_request_memory = 256")
        cls.submit_common()
        cls.short = Job("hog 30", TRANSFER)
        cls.looking = Job(script=f"{SHOW_LIMIT}; cp $_CONDOR_SCRATCH_DIR/.cgleash/report.json seen.json")
        asking = 'MY.CgleashReport = "mine.json"\nMY.CgleashTimeline = "mine.csv"'
        cls.crashing = Job("raise SEGV", TRANSFER, asking)
        cls.streaming = Job("write data 200 read data")
        cls.updating = Job("hog 200", "MY.WantRemoteUpdates = true")
        cls.bad_script = Job("", TRANSFER, 'transfer_output_files = ""', script="#!/no/such/interpreter\n")
        cls.loosening = cls.submit_loosening()

    @staticmethod
    def submit_loosening():
        Path("/scratch/roomy.ad").write_text("ClusterId = 1\nMemory = 9999\nRequestMemory = 9999\n")
        Path("/scratch/off.conf").write_text("enforce = off\n")
        variables = (
            "_CONDOR_JOB_AD=/scratch/roomy.ad _CONDOR_MACHINE_AD=/scratch/roomy.ad _CONDOR_JOB_PIDS=1 "
            "CGLEASH_CONFIG=/scratch/off.conf CGLEASH_MEMORY_BYTES=9999999999 SLURM_MEM_PER_NODE=9999"
        )
        return Job("", f'environment = "{variables}"', "MY.CgleashMemory = 9999", script=SHOW_LIMIT)

    def test_the_shortest_job_has_its_attributes_and_no_word_from_us(self):
        ad = self.assert_completed(self.short)
        self.assertIn(ad.ChirpCgleashNeedMB, range(30, 36))
        self.assertIn(ad.ChirpCgleashAdviceMB, range(ad.ChirpCgleashNeedMB, 128))
        self.assertEqual({path.name: path.read_text() for path in self.short.outputs.iterdir()}, {"out": "", "err": ""})

    def test_the_limit_that_is_reported_is_on_the_jobs_cgroup(self):
        ad = self.assert_completed(self.looking)
        limit = int(self.looking.read("out"))
        self.assertIn(ad.ChirpCgleashLimitMB, range(110, 129))
        self.assertEqual(-(-limit >> 20), ad.ChirpCgleashLimitMB)
        report = json.loads(self.looking.read("seen.json"))
        self.assertEqual((report["verdict"], report["limits"]["hard_bytes"]), ("running", limit))
        self.assertEqual(report["job"]["id"], f"{ad.ClusterId}.0")

    def test_the_report_comes_back_when_asked_for(self):
        self.assert_ad(self.crashing, self.crashing.settled(), ChirpCgleashVerdict="signaled")
        self.assertEqual(json.loads(self.crashing.read("mine.json"))["verdict"], "signaled")
        names = {path.name for path in self.crashing.outputs.iterdir()}
        self.assertEqual(names, {"out", "err", "mine.json", "mine.csv"})

    def test_page_cache_is_neither_held_nor_counted(self):
        self.assertLess(self.assert_completed(self.streaming).ChirpCgleashNeedMB, 32)

    def test_a_job_cannot_loosen_its_limit(self):
        self.assertIn(self.assert_completed(self.loosening).ChirpCgleashLimitMB, range(110, 129))
        self.assertLessEqual(int(self.loosening.read("out")), 128 << 20)
        self.assertIn("CgleashMemory is ignored", self.loosening.read("err"))

    def test_remote_updates_bring_the_verdict_to_a_native_hold(self):
        ad = self.assert_held(self.updating, NATIVE_HOLD, ChirpCgleashVerdict="memory-limit")
        self.assertGreater(ad.ChirpCgleashAdviceMB, 128)
        self.assertIn("cgleash: Killed at its memory limit", self.updating.read("../log"))

    if HAS_RETRY_REQUEST_MEMORY:

        def test_retry_request_memory_completes_the_job(self):
            self.assert_completed(self.retried, runs=2, RequestMemory=256)

    def test_a_signal_is_the_jobs(self):
        self.assert_completed(self.crashing, None, "signaled", ExitBySignal=True, ExitSignal=11)

    def test_a_script_with_no_interpreter_and_a_list_of_outputs_exits_as_from_a_shell(self):
        self.assert_completed(self.bad_script, 127, "not-started")
        self.assertIn("its interpreter does not", self.bad_script.read("err"))

    def test_a_missing_executable_waits_for_no_hold_and_leaves_no_file(self):
        self.assertLess(self.assert_completed(self.missing, 127, "not-started").RemoteWallClockTime, 200)
        self.assertIn("/no/such/program", self.missing.read("err"))
        self.assertEqual({path.name for path in self.missing.outputs.iterdir()}, {"out", "err"})

    def test_a_vacated_job_gets_its_signal_and_runs_again(self):
        self.vacated.started()
        self.vacated.condor("vacate_job")
        self.assert_completed(self.vacated, runs=2)
        self.assertEqual(self.vacated.read("../signal"), "TERM\n")

    def test_a_suspended_job_stands_still_and_goes_on(self):
        job = self.suspended
        cgroup = Path(f"/proc/{job.started()}/cgroup").read_text().strip().split(":")[2]
        job.condor("suspend")
        self.assert_ad(job, job.until(lambda ad: ad.JobStatus == SUSPENDED, WAS_SUSPENDED), JobStatus=SUSPENDED)
        wait_until(lambda: "frozen 1" in Path(f"/sys/fs/cgroup{cgroup}/cgroup.events").read_text(), "the freeze")
        job.gate.touch()
        job.condor("continue")
        self.assert_completed(job, TotalSuspensions=1)
