"""The report: its fields, its three formats, and the file that holds it."""

import calendar
import json
import os
import pwd
import signal
import socket
import time
from pathlib import Path

from harness import KILLED, MIB, Case, sh, wait_until

HOG = "workload hog 100 sleep 600"
HOSTILE = [
    *(b"", b"two words", b"\"double\" 'single' back\\slash\\", b'\nVerdict = "forged"\n', b"\r\t\x01\x7f"),
    *(
        b"\x1b[2J\x1b]0;title\x07",
        b"\xff\xfe\xc3(\xed\xa0\x80",
        "é日本\u009b\u202e".encode(),
        b"{} {0} %s%n $(x) `y`",
    ),
]
STRING = r'"(?:[^"\\]|\\.)*"'


class ReportCase(Case):
    def read_text(self, run):
        """The file must be UTF-8 with nothing in it that a terminal would obey."""
        text = run.report_path.read_bytes().decode()
        self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f]")
        return text

    def read_ad(self, run):
        ad = {}
        for line in self.read_text(run).removesuffix("\n").split("\n"):
            self.assertRegex(line, rf'\A[A-Za-z]\w* = (?:{STRING}|[^"\\])+\Z')
            name, value = line.split(" = ", 1)
            self.assertNotIn(name, ad)
            ad[name] = value
        return ad


class Fields(ReportCase):
    def test_the_report_describes_the_job(self):
        command = ["workload", "hog", "32", "spin", "0.2", "sleep", "0.3"]
        before = time.time()
        report = self.assert_verdict(self.cgleash("-m 64M", command), "exited", 0)
        job = report.job
        self.assertEqual((job.command, job.id, job.leftover_processes), (command, None, 0))
        self.assertEqual((job.user, job.host), (pwd.getpwuid(os.getuid()).pw_name, socket.gethostname()))
        self.assertTrue(
            before - 1 <= calendar.timegm(time.strptime(job.started, "%Y-%m-%dT%H:%M:%SZ")) <= time.time()
        )
        self.assertTrue(0.5 <= job.wall_seconds <= time.time() - before, job)
        self.assertTrue(0 < job.user_seconds + job.system_seconds < job.wall_seconds, job)
        self.assertEqual((report.limits.enforcement, report.limits.source), ("poll", "--memory"))
        self.assertEqual((report.events, report.timeline), ([], None))

    def test_what_polling_cannot_measure_is_null(self):
        report = self.cgleash("-m 64M", "workload hog 8 sleep 0.2").report
        unknown = (
            report.memory.peak_bytes,
            report.memory.stalled_seconds,
            report.limits.cgroup,
            report.limits.swap_bytes,
        )
        self.assertEqual(unknown, (None,) * 4)

    def test_a_kill_gives_a_hold_with_the_limit_and_the_largest_process(self):
        run = self.cgleash("-m 60M --margin 4M", "workload name athena hog 100 sleep 600")
        report = self.assert_verdict(run, "memory-limit", KILLED)
        self.assertEqual((report.hold.code, report.hold.subcode), (34, 102))
        for text in report.summary, report.hold.reason, run.stderr:
            self.assert_mentions(text, "64 MiB", "60 MiB", "athena")
        self.assertIn("unknown", report.advice.text)

    def test_verbose_always_prints_the_summary(self):
        run = self.cgleash("-v -m 64M", "workload exit 0")
        self.assertIn(run.report.summary, run.stderr)
        self.assertEqual(run.stdout, "")

    def test_quiet_prints_nothing_even_after_a_kill(self):
        run = self.cgleash("-q -m 64M", HOG)
        self.assert_verdict(run, "memory-limit", KILLED)
        self.assertEqual(run.stdout + run.stderr, "")

    def test_the_classad_holds_the_verdict_the_hold_and_the_need(self):
        ad = self.read_ad(self.cgleash("-m 64M --report-format classad", HOG))
        self.assertEqual(ad["Verdict"], '"memory-limit"')
        self.assertIn("64 MiB", ad["HoldReason"])
        self.assertIn("64 MiB", ad["Summary"])
        self.assertGreater(int(ad["NeedBytes"]), 64 * MIB)

    def test_the_text_holds_the_verdict_and_the_limit(self):
        self.assert_mentions(
            self.read_text(self.cgleash("-m 64M --report-format text", HOG)), "memory-limit", "64 MiB"
        )


class HostileText(ReportCase):
    def run_in_every_format(self, options, command, verdict, status):
        runs = [
            self.cgleash(f"{options} --report-format {form}", command) for form in ("json", "classad", "text")
        ]
        self.assert_verdict(runs[0], verdict, status)
        self.assertEqual(self.read_ad(runs[1])["Verdict"], f'"{verdict}"')
        text = self.read_text(runs[2])
        self.assertIn(verdict, text)
        self.assertNotRegex(text, '(?m)^Verdict = "f|[\x7f-\x9f\u202e]')
        for run in runs:
            self.assertEqual(run.status, status)
            self.assertRegex(run.stderr, "\\A(cgleash: [^\x00-\x1f\x7f-\x9f\u202e\ufffd]+\n)+\\Z")
        return runs

    def test_arguments_reach_the_job_unchanged_and_break_no_report(self):
        runs = self.run_in_every_format("-v -m 64M", ["printf", r"%s\0", *HOSTILE], "exited", 0)
        for run in runs:
            self.assertEqual(run.output.split(b"\0")[:-1], HOSTILE)
        for given, reported in zip(HOSTILE, runs[0].report.job.command[2:], strict=True):
            if b"\xff" not in given:
                self.assertEqual(reported.encode(), given)

    def test_a_process_name_breaks_no_report(self):
        name = b'a) R "\\\n\x1b[2J\xff'
        runs = self.run_in_every_format(
            "-m 64M", ["workload", "name", name, "hog", 100, "sleep", 600], "memory-limit", KILLED
        )
        self.assertIn("a) R ", runs[0].report.memory.largest_processes[0].name)

    def test_the_name_of_a_missing_program_breaks_no_report(self):
        self.run_in_every_format("-m 64M", [b"".join(HOSTILE)], "not-started", 127)

    def test_a_huge_command_line_reaches_the_job(self):
        run = self.cgleash("-m 64M", [*sh("echo $# ${#1}"), "sh", "x" * 100_000, *["word"] * 20_000])
        self.assert_verdict(run, "exited", 0)
        self.assertEqual(run.stdout, "20001 100000\n")


class ReportFile(ReportCase):
    def assert_fails_before_the_job(self, path, *facts, **how):
        run = self.cgleash(["-m", "64M", "--report", path], "workload say started", report=False, **how)
        self.assertEqual((run.status, run.stdout), (125, ""), run.stderr)
        self.assert_mentions(run.stderr, path, *facts)

    def test_a_missing_folder_fails_before_the_job_starts(self):
        self.assert_fails_before_the_job("missing/r.json", "does not exist")

    def test_a_folder_in_place_of_the_file_fails_before_the_job_starts(self):
        (self.folder / "results").mkdir()
        self.assert_fails_before_the_job("results", "folder")

    def test_a_read_only_folder_fails_before_the_job_starts(self):
        (self.folder / "results").mkdir(mode=0o555)
        powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
        self.assert_fails_before_the_job("results/r.json", "Permission denied", through=powerless)

    def test_a_folder_that_the_job_removes_puts_the_verdict_on_standard_error(self):
        (self.folder / "results").mkdir()
        run = self.cgleash("-m 64M", sh("rm -r results; exit 3"), report="results/r.json")
        self.assertEqual(run.status, 3)
        self.assert_mentions(run.stderr.lower(), "results/r.json", "exited")

    def test_the_job_already_finds_running_in_place_of_an_old_report(self):
        self.cgleash("-m 64M", HOG, report="r.json")
        run = self.cgleash("-m 64M", "cp r.json seen.json", report="r.json")
        seen = self.read_report("seen.json")
        self.assertEqual((seen.verdict, seen.job.exit_code, seen.memory.need_bytes), ("running", None, None))
        self.assert_verdict(run, "exited", 0)

    def test_a_reader_sees_only_whole_reports_and_never_the_old_verdict_once_the_job_runs(self):
        self.cgleash("-m 64M", HOG, report="r.json")
        # The long command makes a report of many pages, which a plain write would show in part.
        run = self.start(
            "-m 64M", ["workload", "say", "ready", "sleep", 600, *["say", "x" * 50_000] * 10], report="r.json"
        )
        verdicts, deadline = [], time.monotonic() + 30
        while "lost" not in verdicts and time.monotonic() < deadline:
            started = "ready" in run.stdout
            try:
                verdict = json.loads(run.report_path.read_bytes())["verdict"]
            except FileNotFoundError:
                verdict = None
            if started:
                verdicts.append(verdict)
            if started and len(verdicts) == 10:
                run.send(signal.SIGKILL)
        self.assertEqual(set(verdicts), {"running", "lost"})

    def test_the_report_has_the_permissions_of_any_new_file(self):
        run = self.cgleash("-m 64M", "workload exit 0", umask=0o027)
        self.assertEqual(run.report_path.stat().st_mode & 0o777, 0o640)

    def test_a_name_as_long_as_the_file_system_allows_works(self):
        self.assert_verdict(self.cgleash("-m 64M", "workload exit 0", report="r" * 255), "exited", 0)

    def test_a_link_of_ones_own_is_followed(self):
        (self.folder / "link.json").symlink_to("real.json")
        self.cgleash("-m 64M", "workload exit 0", report="link.json")
        self.assertEqual(self.read_report("real.json").verdict, "exited")
        self.assertTrue((self.folder / "link.json").is_symlink())

    def test_a_descriptor_gets_the_last_report_alone(self):
        run = self.cgleash("-m 64M --report /dev/stdout", "workload exit 3", report=False)
        self.assertEqual((run.status, json.loads(run.stdout)["verdict"]), (3, "exited"))


class Names(Case):
    def test_each_task_of_an_array_has_an_id_of_its_own(self):
        for variables, expected in (
            ({"LSB_JOBID": "7", "LSB_JOBINDEX": "2"}, "7[2]"),
            ({"LSB_JOBID": "7", "LSB_JOBINDEX": "0"}, "7"),
            ({"SGE_ROOT": "/sge", "JOB_ID": "7", "SGE_TASK_ID": "2"}, "7.2"),
            ({"SGE_ROOT": "/sge", "JOB_ID": "7", "SGE_TASK_ID": "undefined"}, "7"),
        ):
            self.assertEqual(self.cgleash("-m 64M", "workload exit 0", env=variables).report.job.id, expected)


class OldReports(ReportCase):
    def setUp(self):
        super().setUp()
        self.old = self.cgleash("", "true", report="r.json").report_path

    def test_a_run_that_is_cancelled_while_its_config_is_read_leaves_none(self):
        os.mkfifo(self.folder / "pipe.conf")
        run = self.start("--config pipe.conf", "true", report="r.json")
        with open(self.folder / "pipe.conf", "w"):
            run.send(signal.SIGTERM)
            self.assertEqual((run.wait().status, self.old.exists()), (-signal.SIGTERM, False))

    def test_a_run_that_is_cancelled_while_its_input_is_counted_leaves_none(self):
        # Each of these files is reached through many links, so that counting them takes seconds.
        (self.folder / "in").mkdir()
        self.write("link-0", "")
        for number in range(1, 35):
            (self.folder / f"link-{number}").symlink_to("./" * 2000 + f"link-{number - 1}")
        for number in range(5000):
            (self.folder / f"in/{number}").symlink_to("../link-34")
        self.addCleanup((self.folder / "link-34").unlink)  # The search for leftovers would take as long.
        self.write("site.conf", "report = r.json\n")
        for options in "--report r.json", "--config site.conf":
            self.write("r.json", "old")
            run = self.start(f"{options} --input in", "echo started", report=False)
            ticks = lambda: sum(map(int, Path(f"/proc/{run.pid}/stat").read_text().split()[13:15]))
            wait_until(lambda: ticks() >= 10, "the count to start")
            run.send(signal.SIGTERM)
            self.assertEqual((run.wait().status, run.stdout, self.old.exists()), (-signal.SIGTERM, "", False))

    def test_no_fault_on_the_command_line_leaves_one(self):
        for options in "--report r.json --bogus", "--bogus --report r.json", "--verbose=1 --report=r.json":
            with self.subTest(options):
                self.cgleash("", "true", report="r.json")
                run = self.cgleash(options, "true", report=False)
                self.assertEqual((run.status, self.old.exists()), (125, False))

    def test_a_report_option_of_the_jobs_own_is_not_taken_for_ours(self):
        run = self.cgleash("--bogus true --report r.json", "true", report=False)
        self.assertEqual((run.status, self.old.exists()), (125, True))

    def test_no_fault_in_the_settings_leaves_one(self):
        self.write("site.conf", "memroy = 1G\nreport = r.json\n")
        self.assertEqual(self.cgleash("--config site.conf", "true", report=False).status, 125)
        self.assertEqual(self.read_report("r.json").verdict, "not-started")
        self.assertEqual(self.cgleash("--report-format xml", "true", report="r.json").status, 125)
        self.assertFalse(self.old.exists())

    def test_a_link_to_standard_output_does_not_cost_the_job_its_output(self):
        (self.folder / "link").symlink_to("/dev/stdout")
        run = self.cgleash("--report link", "echo mine", report=False)
        self.assertRegex(run.stdout, r'(?s)\Amine\n.*"verdict": "exited"')
