"""Jobs of which one run shows only a part. Each has a slot of 512 MiB."""

import json
from pathlib import Path

from pool import BUILD, REMOVED, TRANSFER, WORKLOAD, Job, PoolCase, set_site, tool, wait_until

MIB = 1 << 20
REPORTS = Path("/scratch/reports-of-parts")
HISTORY = Path("/scratch/history-of-parts")
LAST_PART = f"[ ! -e saved ] || exec {WORKLOAD} hog 20 sleep 1\n"
FIRST_PART = f"{WORKLOAD} hog 200 sleep 1; touch saved\n"
# It saves its state and exits 0 when it is asked to end.
WAITS = """trap 'exit 0' TERM; echo $$ >"$1/pid"; sleep 9999 & wait"""


def job_of(script, *lines):
    return Job("FOLDER", *lines, script=script, memory=512)


class Parts(PoolCase):
    policy = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for folder in REPORTS, HISTORY:
            folder.mkdir()
            folder.chmod(0o1777)
        set_site(f"report-dir = {REPORTS}\nhistory = {HISTORY}\n")

    def reports(self, job):
        paths = sorted(REPORTS.glob(f"job_*_{job.id}.0_*.json"))
        self.assertEqual({path.stat().st_mode & 0o777 for path in paths}, {0o600})
        return [json.loads(path.read_text()) for path in paths]

    def assert_keeps_its_request(self, job, **expected):
        self.assert_completed(job, ChirpCgleashNeedIs="at-least", ChirpCgleashAdviceMB=512, **expected)

    def evicted(self, *lines, script=LAST_PART + FIRST_PART + WAITS):
        job = job_of(script, *lines)
        job.started()
        job.condor("vacate_job")
        return job

    def test_the_part_after_a_checkpoint_lowers_no_request_and_the_part_before_keeps_its_report(self):
        job = job_of(LAST_PART + FIRST_PART + "exit 85", TRANSFER, "checkpoint_exit_code = 85", "batch_name = parts")
        self.assert_keeps_its_request(job)
        self.assertEqual([report["memory"]["need_bytes"] >= 200 * MIB for report in self.reports(job)], [True, False])
        ads = tool("condor_history", "-l", str(job.id))
        for source in HISTORY, REPORTS, "-":
            advised = tool(BUILD / "bin/cgleash-report", "advise", source, "--label=parts", "--format=mib", input=ads)
            self.assertGreater(int(advised), 200, source)

    def test_a_checkpoint_with_status_0_is_not_taken_for_the_whole_job(self):
        script = f"[ ! -e saved ] || exit 3; touch saved; exec {WORKLOAD} hog 20 sleep 1"
        job = job_of(script, TRANSFER, "checkpoint_exit_code = 0")
        self.assert_completed(job, 3)
        self.assertEqual([report["memory"]["need_is"] for report in self.reports(job)], ["at-least"] * 2)

    def test_a_job_that_goes_on_from_spooled_files_keeps_its_request(self):
        job = self.evicted(TRANSFER, "job_max_vacate_time = 600", "when_to_transfer_output = ON_EXIT_OR_EVICT")
        self.assert_keeps_its_request(job, runs=2)

    def test_a_job_that_goes_on_from_files_in_its_own_folder_keeps_its_request(self):
        self.assert_keeps_its_request(self.evicted(), runs=2)

    def test_a_job_that_starts_from_scratch_or_never_checkpoints_is_told_to_ask_for_less(self):
        again = self.evicted(TRANSFER, script=f"""[ -e "$1/pid" ] || {{ {WAITS}; }}; exec {WORKLOAD} hog 20 sleep 1""")
        whole = job_of(f"exec {WORKLOAD} hog 20 sleep 1", TRANSFER, "checkpoint_exit_code = 85")
        for job, runs in (again, 2), (whole, 1):
            self.assertLess(self.assert_completed(job, runs=runs, ChirpCgleashNeedIs="exact").ChirpCgleashAdviceMB, 100)

    def test_a_vacated_or_removed_job_that_exits_0_has_not_shown_its_need(self):
        script = f"""[ ! -e "$1/pid" ] || exit 3; {WORKLOAD} hog 20 sleep 1; {WAITS}"""
        vacated = self.evicted(script=script)
        self.assert_completed(vacated, 3, runs=2)
        removed = job_of(script)
        removed.started()
        removed.condor("rm")
        self.assert_ad(removed, removed.settled(), JobStatus=REMOVED)
        wait_until(lambda: self.reports(removed)[0]["verdict"] != "running", "the last report")
        for job in vacated, removed:
            report = self.reports(job)[0]
            self.assertEqual((report["job"]["exit_code"], report["memory"]["need_is"]), (0, "at-least"))
            self.assertGreaterEqual(report["advice"]["request_bytes"], 512 * MIB)
