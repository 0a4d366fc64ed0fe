"""What the node records of a kill that takes the wrapper along, and what it shows of running jobs."""

import json
import os
import signal
from pathlib import Path

from cgroups import MIB, Cgroup
from pool import BUILD, COMPLETED, DYNAMIC, NATIVE_HOLD, OLD
from pool import Job, PoolCase, set_node, set_site, set_starter, tool, wait_until

REPORT_TOOL = BUILD / "bin/cgleash-report"
AT_THE_GATE = "pid FOLDER/pid wait-file GATE"
# After an eviction, and on 23.9 after a kill from outside, HTCondor would start the job again.
ONCE = "requirements = NumJobStarts == 0\nperiodic_remove = JobStatus == 1 && NumJobStarts > 0"


class Records(PoolCase):
    def setUp(self):
        self.reports = Path("/scratch", f"{self._testMethodName}.reports")
        self.history = self.reports.with_suffix(".history")
        for folder in self.reports, self.history:
            folder.mkdir()
            folder.chmod(0o1733)
        self.config = f"report-dir = {self.reports}\nhistory = {self.history}\n"
        set_site(self.config)
        set_starter()

    def summary(self, form="json", folder=None):
        return tool(REPORT_TOOL, "summary", folder or self.reports, f"--format={form}")

    def wait_for_ends(self, count):
        """Returns each job's line of `list`."""

        def ended():
            lines = tool(REPORT_TOOL, "list", self.reports, "--format=csv").splitlines()[1:]
            return lines if len(lines) == count and not any(",running," in line for line in lines) else None

        return wait_until(ended, lambda: tool(REPORT_TOOL, "list", self.reports), pause=2)

    def shown(self, job):
        (path,) = self.reports.glob(f"job_*_{job.id}.0_*.json")
        # The job's own user can read the record too.
        return " ".join(tool("/scratch/cgleash-report", "show", path, user=job.user).split())

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        tool("cp", REPORT_TOOL, "/scratch")

    def test_kills_at_a_limit_above_all_slots_are_counted_with_its_name_and_raise_the_alert(self):
        Cgroup("/condor.service").make("crowded").limit(760)
        set_starter("BASE_CGROUP = crowded")
        killed = []
        # The alert needs three kills.
        for _ in range(3):
            jobs = [Job(f"hog 230 {AT_THE_GATE}", DYNAMIC, ONCE, memory=512) for _ in range(2)]
            for job in jobs:
                job.started()
            jobs.append(Job("hog 400", DYNAMIC, ONCE, memory=512))
            jobs[-1].settled()
            for job in jobs:
                job.gate.touch()
            killed += [job for job in jobs if job.settled().JobStatus != COMPLETED]
        self.assertGreaterEqual(len(killed), 3)
        self.assertEqual(sum("outer-limit" in line for line in self.wait_for_ends(9)), len(killed))
        for job in killed:
            self.assertRegex(self.shown(job), "at the limit of 760 MiB on /condor.service/crowded.* would not help")
        for folder in self.reports, self.history:
            alarming = rf"(?m)^cgleash_killing_host_kills{{host=.*}} {len(killed)}$"
            self.assertRegex(self.summary("prometheus", folder), alarming)

    def test_a_full_machine_is_named(self):
        job = Job("hog 1000 hog 1000 hog 1000", ONCE, memory=4096)
        self.assertEqual(job.settled().hold, (None, None) if OLD else NATIVE_HOLD)
        self.assertIn("host-memory", self.wait_for_ends(1)[0])
        self.assertRegex(self.shown(job), "because the machine ran out of memory.* would not help")

    def test_a_trial_finds_a_kill_at_the_slots_limit(self):
        set_site(f"{self.config}enforce = off\n")
        job = Job("hog 50 sleep 2 hog 200 # secret")
        self.assert_held(job, NATIVE_HOLD)
        self.assertIn("memory-limit", self.wait_for_ends(1)[0])
        self.assertRegex(self.shown(job), "HTCondor's limit of 128 MiB on its slot.* more than 128 MiB. Try 192 MiB")
        (record,) = self.reports.glob("*.node")
        self.assertNotIn("secret", record.read_text())

    def test_a_hard_eviction_is_not_taken_for_a_kill(self):
        job = Job(f"hog 20 {AT_THE_GATE}", ONCE)
        job.started()
        tool("condor_vacate_job", "-fast", str(job.id))
        self.assertIn("lost", self.wait_for_ends(1)[0])
        self.assertNotRegex(self.summary("prometheus"), r"(?m)^cgleash_kills\S* [1-9]")

    def test_a_job_that_dies_while_the_node_is_down_is_not_left_running(self):
        job = Job(AT_THE_GATE, ONCE)
        job.started()
        running = Path(tool("condor_config_val", "CGLEASH_NODE_FOLDER").strip())
        wait_until(running.exists, "the node's file")
        node = int(tool("pgrep", "-x", "condor-node"))
        os.kill(node, signal.SIGSTOP)
        tool("condor_vacate_job", "-fast", str(job.id))
        job.finished()
        os.kill(node, signal.SIGKILL)
        self.assertIn("lost", self.wait_for_ends(1)[0])
        wait_until(lambda: not running.exists(), "the end of the node's folder")


class SlotAds(PoolCase):
    def test_each_slot_has_the_figures_of_its_own_job_while_that_runs(self):
        set_node(after="UPDATE_INTERVAL = 3")
        sizes = {"job": 20, "other": 50}
        jobs = {user: Job(f"hog {size} {AT_THE_GATE}", user=user) for user, size in sizes.items()}
        for job in jobs.values():
            job.started()

        def with_figures():
            ads = json.loads(tool("condor_status", "-json"))
            return {ad.get("JobId"): ad for ad in ads if ad.get("CgleashJobNeedBytes") is not None}

        def both():
            ads = with_figures()
            return ads if len(ads) > 1 and all(ad["CgleashJobNeedBytes"] > 20 * MIB for ad in ads.values()) else None

        ads = wait_until(both, lambda: f"figures in two slots: {with_figures().keys()}", 2)
        self.assertEqual(set(ads), {f"{job.id}.0" for job in jobs.values()})
        for user, job in jobs.items():
            ad = ads[f"{job.id}.0"]
            self.assertAlmostEqual(ad["CgleashJobNeedBytes"] / MIB, sizes[user], delta=3)
            self.assertIn(ad["CgleashJobHardBytes"] // MIB, range(110, 129))
            self.assertNotIn("workload", json.dumps(ad))
            job.gate.touch()
            self.assert_completed(job)
        wait_until(lambda: not with_figures(), "slots without figures", 2)
