"""cgleash-report list."""

import csv
import io

from harness import HISTORIES, MIB, REPORTS, Case, report

SACCT = """JobID|JobName|State|ExitCode|ReqMem|MaxRSS
14_10|fit|OUT_OF_MEMORY|0:125|1G|
14_2|fit|OUT_OF_MEMORY|0:125|1G|
14_3|fit|COMPLETED|0:0|1G|
14_[20-29%2]|fit|CANCELLED|0:0|1G|
"""


class List(Case):
    def add(self, base, job_id, minute=0, **changes):
        started = f"2026-03-02T08:{minute:02}:00Z"
        number = len(list(self.dir.glob("runs/*")))
        self.write(f"runs/{number}.json", report(base, job__id=job_id, job__started=started, **changes))

    def ids(self, *options):
        return self.output("list", "runs", "--format", "ids", *options)

    def test_each_job_has_a_line_with_its_file_in_the_order_of_their_starts(self):
        self.add("memory-limit", "8.0", minute=2)
        self.add("exited", "9.0", minute=1, job__exit_code=3)
        heading, first, second = (" ".join(line.split()) for line in self.output("list", "runs").splitlines())
        self.assertEqual(heading, "JOB VERDICT NEED REQUEST ASK FOR STARTED TIME LABEL FILE")
        self.assertRegex(first, r"^9.0 exited, failed >= 42 MiB 256 MiB .* runs/1.json$")
        self.assertEqual(second, "8.0 memory-limit > 220 MiB 200 MiB 320 MiB 2026-03-02T08:02:00Z 41.6 s simulate "
                                 "runs/0.json")

    def test_csv_has_bytes_and_leaves_empty_what_is_unknown(self):
        table = csv.DictReader(io.StringIO(self.output("list", REPORTS, "--format=csv")))
        rows = {row["verdict"]: row for row in table}
        stopped = rows["soft-limit"]
        self.assertEqual((stopped["need_bytes"], stopped["need_is"]), (str(64 * MIB), "more-than"))
        self.assertEqual(rows["host-memory"]["advised_bytes"], "")
        self.assertEqual([rows[verdict]["failed"] for verdict in ("exited", "memory-limit", "running")],
                         ["false", "true", ""])
        self.assertEqual((rows["not-started"]["need_bytes"], rows["not-started"]["started"]), ("", ""))
        self.assertEqual(rows["not-started"]["file"], str(REPORTS / "not-started.json"))

    def test_verdicts_and_the_time_choose_the_jobs(self):
        for number, base in enumerate(["exited", "memory-limit", "host-memory", "memory-limit"]):
            self.add(base, f"7.{number}", minute=number * 10)
        self.assertEqual(self.ids(), "7.0,7.1,7.2,7.3\n")
        self.assertEqual(self.ids("--verdict", "memory-limit", "--verdict", "Host-Memory"), "7.1,7.2,7.3\n")
        self.assertEqual(self.ids("--verdict", "exited,host-memory"), "7.0,7.2\n")
        self.assertEqual(self.ids("--verdict", "memory-limit", "--since", "2026-03-02T08:20Z"), "7.3\n")
        self.assertEqual(self.ids("--verdict", "stalled"), "")

    def test_the_tasks_of_one_array_are_its_numbers(self):
        for job_id, task in ("15", "14_10"), ("16", "14_2"), ("16", "14_2"):
            self.add("memory-limit", job_id, job__array_task=task)
        self.assertEqual(self.ids(), "2,10\n")
        self.add("memory-limit", "31", job__array_task="30_1")
        done = self.call("list", "runs", "--format", "ids")
        self.assertEqual(done.stdout, "14_10,14_2,30_1\n")
        self.assertIn("not all tasks of one array", done.stderr)

    def test_a_job_that_was_run_again_goes_by_its_last_run_but_not_by_another_commands(self):
        for job_id in "7.0", "8.0":
            self.add("memory-limit", job_id, job__command=["align", "a.fq"])
        self.add("exited", "7.0", minute=5, job__command=["align", "a.fq"])
        self.add("exited", "8.0", minute=5, job__command=["align", "b.fq"])
        self.assertEqual(self.ids("--verdict", "memory-limit"), "8.0\n")

    def test_a_job_that_lost_a_process_is_marked_and_gets_no_advice(self):
        self.add("exited", "7.0", memory__oom_killed=True, advice=None)
        self.assert_says(self.output("list", "runs"), "JOB VERDICT NEED REQUEST STARTED", "exited, lost a process")

    def test_a_schedulers_history_is_listed_too(self):
        self.write("runs/sacct.txt", SACCT)
        self.assertEqual(self.ids("--verdict", "memory-limit"), "2,10\n")
        self.assertEqual(self.ids(), "2,3,10,20-29\n")
        self.assertGreater(len(self.output("list", HISTORIES / "sacct.txt").splitlines()), 3)

    def test_an_id_that_is_missing_or_could_add_to_a_command_is_left_out_and_counted(self):
        for job_id in None, "1 --uid=0", "-1", "$(id)", "2,3", "44":
            self.add("memory-limit", job_id)
        done = self.call("list", "runs", "--format", "ids")
        self.assertEqual(done.stdout, "44\n")
        self.assertIn("left out 5 jobs", done.stderr)

    def test_a_wrong_or_empty_verdict_is_refused(self):
        self.assert_says(self.refusal("list", ".", "--verdict", "killed", status=2), "memory-limit")
        self.assert_says(self.refusal("list", ".", "--verdict", "", status=2), "empty")
