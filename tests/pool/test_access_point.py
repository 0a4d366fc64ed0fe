"""The shipped access-point policy, on a node that limits each job to its request and a margin."""

import json
import re
import socket
import threading
from pathlib import Path

from pool import COMPLETED, EXECUTING, HAS_RETRY_REQUEST_MEMORY, HELD, HOLD_AT_SLOT, KEEPS_VACATE_REASON, NODE_HOLD
from pool import OLD, OUR_HOLD, RUNNING, SNIPPET, TRANSFER, UPDATED, WORKLOAD, Job, PoolCase, set_site, tool

REPORTS = Path("/scratch/reports")
MAIN = f"base = request\nmargin = 50%\nsoft = 80%\nreport-dir = {REPORTS}\nsyslog = yes\nexempt-users = nobody\n"
DROP_IN = "margin = 10%\nexempt-users = other\nexempt-attributes = IsPilot, Project=atlas\n"


class SiteWithMargin(PoolCase):
    policy = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        REPORTS.mkdir(exist_ok=True)
        REPORTS.chmod(0o1733)
        cls.listen_as_syslog()
        set_site(MAIN, local=DROP_IN)

    @classmethod
    def listen_as_syslog(cls):
        cls.syslog = []
        server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        server.bind("/dev/log")
        Path("/dev/log").chmod(0o666)
        cls.addClassCleanup(Path("/dev/log").unlink)

        def keep_lines():
            while True:
                cls.syslog.append(server.recv(65536).decode())

        threading.Thread(target=keep_lines, daemon=True).start()

    def reports(self, job):
        return [json.loads(path.read_text()) for path in sorted(REPORTS.glob(f"job_*_{job.id}.0_*.json"))]


class MainCases(SiteWithMargin):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.large_slot = Job("hog 1150 sleep 600", "MY.SlotMB = 16000", memory=1000)
        cls.released = Job("hog 150 sleep 10", "MY.SlotMB = 1024", memory=100)
        cls.healthy = Job(script=f"echo out; echo err >&2; exec {WORKLOAD} hog 30 sleep 2 exit 3")

    def test_a_healthy_job_is_measured_and_otherwise_left_alone(self):
        ad = self.assert_completed(self.healthy, 3, NumHolds=None, ChirpCgleashAction="none")
        self.assertGreaterEqual(ad.ChirpCgleashNeedMB, 30)
        files = {path.name: path.read_text() for path in self.healthy.outputs.iterdir()}
        self.assertEqual(files, {"out": "out\n", "err": "err\n"})

    def test_a_hold_gives_the_request_and_margin_not_the_slot(self):
        ad = self.assert_held(self.large_slot, OUR_HOLD, MemoryProvisioned=16000, ChirpCgleashLimitMB=1100)
        self.assertIn("Killed at its memory limit of 1100 MiB (RequestMemory 1000 MiB + 10% margin).", ad.HoldReason)
        self.assertNotIn("16000", ad.HoldReason)
        self.assertGreater(ad.ChirpCgleashNeedMB, 1000)
        self.assertGreater(ad.ChirpCgleashAdviceMB, 1100)

    def test_a_job_released_with_the_advised_request_completes_and_each_run_is_recorded(self):
        job = self.released
        advice = self.assert_held(job, OUR_HOLD, ChirpCgleashVerdict="memory-limit").ChirpCgleashAdviceMB
        self.assert_ad(job, job.release_with(advice), JobStatus=COMPLETED, ExitCode=0, ChirpCgleashVerdict="exited")
        self.assertEqual([report["verdict"] for report in self.reports(job)], ["memory-limit", "exited"])
        lines = [line.split()[2:4] for line in self.syslog if f" job={job.id}.0 " in line]
        self.assertEqual(lines, [["owner=job", "verdict=memory-limit"], ["owner=job", "verdict=exited"]])


class AccessPoint(SiteWithMargin):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if HAS_RETRY_REQUEST_MEMORY:
            cls.retried = Job("hog 200", "retry_request_memory = 256")
        if OLD:
            # 23.9.6 reads memory.peak and never misses the hold, so the ad is made as such a requeue leaves it.
            left = {"Verdict": '"memory-limit"', "Summary": '"Try 192 MiB."', "LimitMB": 125, "Holds": 0}
            cls.requeued = Job("hog 1", *(f"MY.ChirpCgleash{name} = {value}" for name, value in left.items()))
        cls.near_limit = Job("hog 100 sleep 10", "MY.SlotMB = 1024", memory=100)
        cls.tightened = Job("hog 100 sleep 600", 'MY.CgleashMemory = "64M"', memory=512)
        cls.exempt_user = Job("hog 80", memory=40, user="other")
        cls.exempt_project = Job("hog 80", 'MY.Project = "ATLAS"', memory=40)
        cls.no_request = Job("hog 30 exit 137", memory=None)
        cls.static_no_request = Job("hog 200", "MY.SlotMB = 512", memory=None)
        cls.static_hog = Job("hog 600 sleep 600", "MY.SlotMB = 512", memory=None)
        own_rule = 'on_exit_hold = ExitCode =?= 4', 'on_exit_hold_reason = "$(DOLLAR)(four)"', "on_exit_hold_subcode = 44"
        cls.own_rule = Job("exit 4", *own_rule)
        cls.replaced_rule = Job("hog 200", SNIPPET, *own_rule)
        talking = f"echo so far | tee partial; exec {WORKLOAD} hog 200"
        cls.unfinished = Job("", TRANSFER, "transfer_output_files = partial, result", script=talking)
        cls.without_chirp = Job("hog 200", "MY.WantRemoteUpdates = false", "MY.WantDelayedUpdates = false")
        cls.missing = Job("", "executable = /no/such/program")

    if HAS_RETRY_REQUEST_MEMORY:

        def test_retry_request_memory_still_completes_the_job(self):
            self.assert_completed(self.retried, runs=2, RequestMemory=256, NumHolds=None)

    if OLD:

        def test_a_job_that_was_requeued_at_its_own_limit_is_held_at_its_next_start(self):
            job = self.requeued
            self.assert_held(job, OUR_HOLD, HoldReason="cgleash: Not started again. Try 192 MiB.")
            self.assert_ad(job, job.release_with(128), JobStatus=COMPLETED, ChirpCgleashVerdict="exited")

    def test_neither_policy_releases_a_hold_for_disk_that_has_the_codes_of_one_for_memory(self):
        description = f"executable = {WORKLOAD}\n{SNIPPET}\nqueue"
        submitted = tool("condor_submit", "-dry-run", "-", "-", user="job", input=description)
        rules = [
            tool("condor_config_val", "SYSTEM_PERIODIC_RELEASE_cgleash").strip(),
            re.search("^PeriodicRelease ?=(.*)", submitted, re.M)[1],
        ]
        ad = """[CgleashHolds = true; NumShadowStarts = 1; ChirpCgleashGuardedRun = 1;
                 HoldReasonCode = 34; HoldReasonSubCode = 0; HoldReason = "{}"]"""
        for reason, released in (
            ("Job has gone over cgroup memory limit of 128 megabytes.", "true"),
            ("Job has exceeded allocated disk (1 GB). Consider increasing the value of request_disk.", "false"),
            ("Job is using 2048KB of space, over the limit of 1024KB", "false"),
        ):
            answers = tool("classad_eval", "-quiet", ad.format(reason), *rules)
            self.assertEqual(answers.split()[-2:], [released] * 2, answers)

    def test_a_job_above_its_soft_limit_is_not_left_crawling(self):
        self.assert_completed(self.near_limit)
        (report,) = self.reports(self.near_limit)
        self.assertEqual(report["limits"]["soft_bytes"] >> 20, 88)
        self.assertIn("soft-limit", [event["event"] for event in report["events"]])

    def test_a_job_can_tighten_its_limit(self):
        ad = self.assert_held(self.tightened, OUR_HOLD, ChirpCgleashLimitMB=64)
        self.assertIn("(CgleashMemory 64 MiB)", ad.HoldReason)

    def test_exempt_jobs_are_only_measured(self):
        for job in self.exempt_user, self.exempt_project:
            self.assertGreaterEqual(self.assert_completed(job, ChirpCgleashLimitMB=None).ChirpCgleashNeedMB, 80)
            self.assertRegex(self.reports(job)[0]["warnings"][0], "only measured: exempt-")
            self.assertEqual(job.read("err"), "")

    def test_a_job_with_no_request_is_not_limited_to_the_size_of_its_executable(self):
        self.assertGreater(self.assert_completed(self.no_request, 137).ChirpCgleashLimitMB, 110)

    def test_a_job_with_no_request_has_its_static_slot_and_the_hold_names_that(self):
        self.assertGreater(self.assert_completed(self.static_no_request).ChirpCgleashLimitMB, 490)
        ad = self.assert_held(self.static_hog, HOLD_AT_SLOT)
        self.assertIn("(slot Memory 512 MiB", ad.ChirpCgleashSummary)
        self.assertNotIn("128 MiB", ad.ChirpCgleashSummary)

    def test_a_jobs_own_rule_for_holds_works_beside_ours(self):
        self.assert_held(self.own_rule, (3, 44), HoldReason="$(four)")
        self.assert_held(self.replaced_rule, HOLD_AT_SLOT)

    def test_a_healthy_job_costs_the_schedd_one_update_at_most(self):
        for job, most in (self.near_limit, 1), (self.no_request, 1), (self.exempt_user, 0):
            job.settled()
            self.assertLessEqual(job.events().count(UPDATED), most, job)

    def test_one_kill_is_one_hold(self):
        self.assert_held(self.tightened, OUR_HOLD, NumHolds=1)

    def test_a_hog_that_has_not_written_its_outputs_gets_our_reason_and_what_there_is(self):
        job = self.unfinished
        ad = self.assert_held(job, OUR_HOLD if KEEPS_VACATE_REASON else NODE_HOLD, ChirpCgleashVerdict="memory-limit")
        self.assertIn("cgleash: Killed at its memory limit", ad.HoldReason)
        if KEEPS_VACATE_REASON:
            self.assertEqual((job.read("out"), job.read("partial")), ("so far\n",) * 2)
        self.assertFalse((job.outputs / "result").exists())
        # The reason of that run must not stand for the next one's, which fails only in its transfer.
        self.assertEqual(job.release_with(256).hold, (12, 2))

    def test_without_chirp_the_hold_is_the_nodes(self):
        self.assert_held_by_node(self.without_chirp, "Killed at its memory limit", ChirpCgleashVerdict=None)

    def test_a_missing_executable_on_a_shared_file_system_is_held_with_our_reason(self):
        ad = self.assert_held(self.missing, (3, 0), ChirpCgleashVerdict="not-started")
        self.assertRegex(ad.HoldReason, "^cgleash: .*/no/such/program")

    def test_exit_137_is_not_taken_for_a_kill(self):
        self.assert_completed(self.no_request, 137)


class UpdatesDuringTheRun(PoolCase):
    """The starter sends delayed attributes with each update, which is normally every five minutes."""

    policy = True
    starter = "STARTER_INITIAL_UPDATE_INTERVAL = 2\nSTARTER_UPDATE_INTERVAL = 2\nSHADOW_QUEUE_UPDATE_INTERVAL = 2"

    def test_a_job_that_has_checkpointed_is_not_held_and_is_still_marked_for_a_rerun(self):
        script = f"""[ -e saved ] || {{ touch saved; exit 85; }}
        exec {WORKLOAD} pid "$1/pid" wait-file "$2" """
        job = Job("FOLDER GATE", TRANSFER, "checkpoint_exit_code = 85", script=script)
        job.started()

        # Only the end of the first stretch sends a summary, and only an update delivers it.
        def updated(ad):
            return ad.JobStatus == HELD or ad.ChirpCgleashSummary

        ad = job.until(updated, EXECUTING)
        self.assert_ad(job, ad, JobStatus=RUNNING, ChirpCgleashAction="none", ChirpCgleashEndedRun=None)
        self.assertEqual(ad.ChirpCgleashGuardedRun, None if OLD else 1)
        job.gate.touch()
        self.assert_completed(job, NumHolds=None)
