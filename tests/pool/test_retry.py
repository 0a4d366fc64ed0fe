"""Jobs that correct their own request, alone and as nodes of a DAG."""

import os
import re
from pathlib import Path

from pool import COMPLETED, DYNAMIC, EXECUTING, HELD, RETRY, SHIPPED, SNIPPET, USERS, WORKLOAD
from pool import Job, PoolCase, set_policy, set_site, tool, wait_until

LEAK = "hog 1500"


class Retry(PoolCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        set_site("base = request\n")
        cls.growing = Job("hog 250", DYNAMIC, RETRY, memory=100)
        cls.static = Job("hog 250", "MY.SlotMB = 1024", RETRY, memory="100MB")
        cls.leak = Job(LEAK, DYNAMIC, "cgleash_most = 0.25 GB", RETRY, memory=100)
        cls.impatient = Job(LEAK, DYNAMIC, RETRY, "cgleash_tries = 2", memory=50)
        cls.failing = Job("exit 3", DYNAMIC, RETRY, memory=100)

    def test_a_job_that_asks_for_100_and_needs_250_finishes(self):
        for job in self.growing, self.static:
            ad = self.assert_ad(job, job.finished(), JobStatus=COMPLETED, ExitCode=0)
            self.assertIn(job.events().count(EXECUTING), (2, 3, 4))
            self.assertIn(ad.ChirpCgleashRetryMB, range(251, 641))

    def test_a_leak_stops_at_the_ceiling(self):
        ad = self.held_for_good(self.leak, ChirpCgleashRetryMB=256, MemoryProvisioned=256)
        self.assertIn("not run again: it has reached its ceiling of 256 MiB", ad.ChirpCgleashSummary)

    def test_a_leak_stops_after_its_tries(self):
        ad = self.held_for_good(self.impatient, runs=2)
        self.assertIn("it has had its 2 tries", ad.ChirpCgleashSummary)

    def test_a_job_that_fails_for_another_reason_runs_once_and_keeps_its_request(self):
        self.assert_completed(self.failing, 3, ChirpCgleashRetryMB=None)
        self.assertEqual(tool("condor_history", str(self.failing.id), "-limit", "1", "-af", "RequestMemory"), "100\n")

    def submitted(self, *lines):
        description = "\n".join([f"executable = {WORKLOAD}", *lines, RETRY, "queue"])
        return tool("sh", "-c", "condor_submit -dry-run - - 2>&1", user="job", input=description)

    def test_sizes_are_read_as_request_memory_reads_them(self):
        for request, most, expected in (
            ("request_memory = 100", "", ["100", "1600"]),
            ("RequestMemory=1.5 gb", "cgleash_most = 4GiB", ["1536", "4096"]),
            ("request_memory = 2 * 1024", "cgleash_most = 3000", ["2048", "3000"]),
            ("request_memory = 512000K", "cgleash_most = 1T", ["500", "1048576"]),
        ):
            ad = self.submitted(request, most)
            self.assertEqual([re.search(f"^Cgleash{name}MB=(.*)", ad, re.M)[1] for name in ("First", "Most")], expected)
            self.assertNotIn("WARNING", ad)
        with self.assertRaisesRegex(AssertionError, "needs a request_memory"):
            self.submitted()
        with self.assertRaisesRegex(AssertionError, "cgleash_most must be a size"):
            self.submitted("request_memory = 100", "cgleash_most = lots")


class RetryForAll(PoolCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        set_policy(SHIPPED / "access-point.conf", SHIPPED / "retry.conf")

    def test_a_plain_job_finishes(self):
        job = Job("hog 250", DYNAMIC, memory=100)
        self.assert_ad(job, job.finished(), JobStatus=COMPLETED, ExitCode=0, CgleashMostMB=1600)

    def test_a_job_that_may_start_only_once_stays_held(self):
        job = Job("hog 250", DYNAMIC, "requirements = NumJobStarts == 0", memory=100)
        self.assertIn("its requirements allow no further start", self.held_for_good(job, runs=1).HoldReason)
        release = tool("condor_config_val", "SYSTEM_PERIODIC_RELEASE_cgleash").strip()
        self.assertEqual(tool("condor_q", str(job.id), "-af", f"({release}) =?= true"), "false\n")

    def test_each_job_of_a_factory_has_a_ceiling_of_its_own(self):
        description = f"executable = {WORKLOAD}\nrequest_memory = $(m)\nmax_materialize = 2\nhold = true\nqueue m in 50, 900"
        cluster = tool("condor_submit", "-terse", user="job", input=description).split(".")[0]
        ask = "condor_q", cluster, "-af", "CgleashMostMB"
        self.assertEqual(wait_until(lambda: len(found := tool(*ask).split()) == 2 and found, "both"), ["800", "14400"])

    def test_a_job_can_lower_the_ceiling_and_the_tries(self):
        leak = Job(LEAK, DYNAMIC, "MY.CgleashMostMB = 256", memory=100)
        opted_out = Job(LEAK, "MY.CgleashTries = 1", memory=100)
        self.assertIn("ceiling of 256 MiB", self.held_for_good(leak).ChirpCgleashSummary)
        self.held_for_good(opted_out, runs=1)


class Dag(PoolCase):
    starter = "DAGMAN_USER_LOG_SCAN_INTERVAL = 1\nDAGMAN_SUBMIT_DELAY = 0\nDAGMAN_STARTUP_CYCLE_DETECT = false"

    def test_retry_waits_for_a_held_node_and_reruns_a_removed_one(self):
        folder = Path("/scratch/dag")
        folder.mkdir()
        os.chown(folder, USERS["job"], USERS["job"])
        nodes = {
            "held": f"request_memory = 100\n{SNIPPET}",
            "corrected": f"request_memory = 100\n{RETRY}",
            "removed": "request_memory = 100 + 200 * $(RETRY)\n"
            "periodic_remove = JobStatus == 5 && HoldReasonSubCode == 102",
        }
        for name, lines in nodes.items():
            script = folder / name
            script.write_text(f"#!/bin/sh\necho run >>{name}.runs; {WORKLOAD} hog 150 && touch {name}.done\n")
            script.chmod(0o755)
            common = f"executable = {script}\nshould_transfer_files = NO\nrequest_disk = 10M\n{DYNAMIC}"
            (folder / f"{name}.sub").write_text(f"{common}\n{lines}\nqueue\n")
        (folder / "all.dag").write_text("".join(f"JOB {name} {name}.sub\nRETRY {name} 2\n" for name in nodes))
        tool("condor_submit_dag", "all.dag", user="job", cwd=folder)

        def log():
            return (folder / "all.dag.dagman.out").read_text()[-3000:]

        wait_until(lambda: len(list(folder.glob("*.done"))) == 2, log)
        held = ["condor_q", "-all", "-constraint", 'DAGNodeName == "held"', "-af", "JobStatus"]
        wait_until(lambda: tool(*held) == f"{HELD}\n", log, pause=2)
        runs = {name: len((folder / f"{name}.runs").read_text().split()) for name in nodes}
        self.assertEqual(runs, {"held": 1, "corrected": 2, "removed": 2})
