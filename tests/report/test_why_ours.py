"""cgleash-report why on what cgleash itself wrote, and beside what summary and advise say of the same job."""

import json
import subprocess

from harness import BIN, MIB, REPORTS, Case, one_line, report

SLOT = "Job has gone over cgroup memory limit of 16000 megabytes. Last measured usage: {} megabytes."


def held(usage: int = 16000, **changes: object) -> str:
    attributes = {"ClusterId": 42, "ProcId": 0, "Cmd": '"/fit"', "JobStatus": 5, "HoldReasonCode": 34,
                  "HoldReason": f'"{SLOT.format(usage)}"',
                  "NumJobStarts": 1, "NumShadowStarts": 1, "RemoteWallClockTime": 32,
                  "MemoryProvisioned": 16000, "RequestMemory": 1000, "ResidentSetSize_RAW": 1111320, **changes}
    return "".join(f"{name} = {value}\n" for name, value in attributes.items() if value is not None)


class OwnReports(Case):
    def test_a_report_is_explained_from_its_verdict_and_advice(self) -> None:
        for verdict, said in [("memory-limit", "Try 320 MiB"), ("host-memory", "more will not help"),
                              ("outer-limit", "more will not help"), ("soft-limit", "needs more than it had"),
                              ("exited", "No limit of cgleash's ended it"), ("not-started", "never ran"),
                              ("running", "did not see its end")]:
            data = report(verdict)
            answer = self.output("why", REPORTS / f"{verdict}.json")
            self.assert_says(answer, f"verdict {verdict}.", data["summary"], said)
            self.assertEqual(self.output("why", stdin=f"Hello,\n\n{json.dumps(data, sort_keys=True)}\nThanks"), answer)

    def test_reports_that_are_alike_are_explained_once(self) -> None:
        reports = [report("memory-limit", job__id=job) for job in ("1", "2")] + [report("host-memory")]
        for text in json.dumps(reports), "\n".join(map(json.dumps, reports)):
            self.assert_says(self.output("why", stdin=text), "Job 1 has", "1 more report: 2", "verdict host-memory")

    def test_a_damaged_report_is_refused(self) -> None:
        self.assertIn("Upgrade cgleash", self.refusal("why", stdin=json.dumps(report(format=2))))

    def test_the_other_forms_and_the_printed_line_say_the_same(self) -> None:
        hog = "import time; held = b'x' * (80 << 20); time.sleep(30)"
        for form in "classad", "text":
            done = subprocess.run([BIN / "cgleash", "--enforce", "poll", "--memory", "40M", "--report", self.dir / form,
                                   "--report-format", form, "--", "python3", "-c", hog],
                                  capture_output=True, encoding="utf-8", check=False)
            for text in (self.dir / form).read_text(), done.stderr:
                answer = one_line(self.output("why", stdin=text))
                self.assert_says(answer, "verdict memory-limit.", "Killed at its memory limit of")
                self.assertRegex(answer, r"Try \d+ MiB\.")
                self.assertNotRegex(answer, "policy|was held|Not about memory")


class OneAnswer(Case):
    def check(self, ad: str, limit: int, request: int) -> None:
        with self.subTest(ad):
            answer = one_line(self.output("why", stdin=ad))
            self.assertEqual(answer.count("request_memory = "), 1)
            self.assertIn(f"request_memory = {request}.", answer)
            [group] = json.loads(self.output("summary", "--format=json", self.write("ad", ad)))["groups"]
            self.assertEqual(group["highest_need"], {"bytes": limit * MIB, "is": "more-than"})
            self.assertEqual(group["request_bytes"], request * MIB)

    def test_a_job_that_died_near_its_request_in_a_large_slot_needs_more_than_its_request(self) -> None:
        self.check(held(), 1000, 1536)
        self.check(held(1085), 1000, 1536)
        self.assertIn("1536M", self.output("advise", self.write("ad", held()), "--label", "fit"))

    def test_an_ad_with_attributes_like_those_of_a_report_is_still_an_ad(self) -> None:
        self.check(held(OnExitHoldSubCode=102, PeriodicHoldSubCode=1, SiteVerdict='"fine"'), 1000, 1536)

    def test_any_other_job_needs_more_than_its_slot(self) -> None:
        self.check(held(ResidentSetSize_RAW=15_000_000), 16000, 24576)
        self.check(held(ResidentSetSize_RAW=None), 16000, 24576)

    def test_a_policy_is_passed_at_its_threshold_or_else_at_the_request(self) -> None:
        doubled = "\"The job attribute PeriodicHold expression 'MemoryUsage > 2 * RequestMemory' evaluated to TRUE\""
        self.check(held(HoldReason=doubled, HoldReasonCode=3, ResidentSetSize_RAW=2100 * 1024), 2000, 3072)
        self.check(held(HoldReason='"Too much memory"', HoldReasonCode=26, ResidentSetSize_RAW=4000 * 1024), 1000, 5120)

    def test_a_kill_that_took_the_wrapper_along_is_not_the_fault_of_the_job(self) -> None:
        removed = dict(JobStatus=3, LastJobStatus=5, HoldReason=None, LastHoldReason=f'"{SLOT.format(16000)}"')
        for ad in held(ChirpCgleashGuardedRun=1), held(ChirpCgleashGuardedRun=1, **removed):
            answer = one_line(self.output("why", stdin=ad))
            self.assert_says(answer, "lack of memory outside it", "not the job's fault", "Keep the request")
            self.assertNotIn("request_memory =", answer)
            [group] = json.loads(self.output("summary", "--format=json", self.write("ad", ad)))["groups"]
            self.assertEqual(group["verdicts"], {"outside-memory": 1})

    def test_the_guard_of_another_run_shows_nothing(self) -> None:
        again = dict(JobStatus=2, HoldReason=None, LastHoldReason=f'"{SLOT.format(16000)}"', ChirpCgleashGuardedRun=2)
        for ad in held(NumShadowStarts=2, ChirpCgleashGuardedRun=1), held(NumShadowStarts=2, **again):
            self.assertNotIn("not the job's fault", one_line(self.output("why", stdin=ad)))
