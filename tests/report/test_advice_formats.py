"""The text that advise writes for other programs. Real ones read it in test_snakemake.py and in the pools."""

import os
import random
import re
from unittest import mock

from harness import HOSTILE
from runs import AdviceCase, lines_of, run

TWO = [run(1000, label="align"), run(100, label="sort_reads")]


class Formats(AdviceCase):
    def advice(self, form, *options, runs=TWO, status=0):
        return self.call("advise", "-", f"--format={form}", *options, stdin="".join(lines_of(runs)), status=status)

    def test_submit_lines_for_one_label(self):
        self.assertEqual(self.advice("submit", "--label=align").stdout, 'request_memory = 1344M\nMY.CgleashLabel = "align"\n')
        self.assertIn("request_memory = 1152M\nif version >= 25.6.0\n  retry_request_memory = 1728M, 3000M\n"
                      "elif version >= 25.2.0\n  retry_request_memory = 1728, 3000\nelse\n  warning : ",
                      self.advice("submit", "--label=align", "--policy=thrifty", "--most=3000M").stdout)

    def test_submit_lines_for_all_labels_always_give_a_request(self):
        self.assertEqual(self.advice("submit").stdout.split("\n", 1)[1], """request_memory = ( \\
  CgleashKind =?= "align" ? 1344 : \\
  CgleashKind =?= "sort_reads" ? 148 : \\
  1344)
""")
        self.assertTrue(self.advice("submit", "--default=2G").stdout.endswith("\n  2048)\n"))

    def test_the_map(self):
        self.assertEqual(self.advice("classad-map").stdout, "* align 1344\n* sort_reads 148\n")
        self.assertEqual(self.advice("classad-map", "--label=align", "--attempt=2").stdout, "* align 2016\n")

    def test_the_map_has_a_line_for_a_user_after_five_runs_and_from_those_alone(self):
        def lines(*runs):
            return [line.split() for line in self.advice("classad-map", runs=runs).stdout.splitlines()]

        small, large = (run(need, label="align", job__user=user) for need, user in ((20, "small"), (1000, "large")))
        failed = run(20, label="align", job__user="small", job__exit_code=1)
        self.assertEqual([line[0] for line in lines(*[small] * 4, failed, large)], ["*"])
        (for_all, own), (alone, _) = lines(*[small] * 5, large), lines(*[small] * 5)
        self.assertEqual(own, ["small", "align", alone[2]])
        self.assertGreater(int(for_all[2]), 1000)
        self.assertEqual(len(lines(*[run(20, job__user="* x 1\n")] * 5)), 1)

    def test_the_profile_warns_that_it_cannot_retry(self):
        self.assertIn("same request", self.advice("snakemake", "--policy=thrifty").stderr)

    def test_the_profile_sets_mem_too_for_the_versions_that_keep_it_apart(self):
        for version, line in ("6.15.1", ""), ("9.15.0", "  - align:mem=1344MB\n"), ("9.16.3", ""), ("", ""):
            self.write("bin/snakemake", f"#!/bin/sh\necho {version}\n").chmod(0o755)
            with mock.patch.dict(os.environ, PATH=str(self.dir / "bin")):
                self.assertEqual(self.advice("snakemake", "--default=2G", runs=TWO[:1]).stdout,
                                 f"set-resources:\n  - align:mem_mb=1344\n{line}default-resources:\n  - mem_mb=2048\n")

    def test_the_nextflow_config_leaves_the_pipelines_retries_alone(self):
        done = self.advice("nextflow", "--policy=thrifty", "--most=3000M", runs=[run(1000, label="RNA:ALIGN")])
        self.assertEqual(done.stdout, """process {
    withName: 'RNA:ALIGN' {
        memory = { task.attempt == 1 ? 1152.MB : task.attempt == 2 ? 1728.MB : 3000.MB }
    }
}
""")
        self.assertIn("thrifty needs retries", done.stderr)

    def test_a_nextflow_tasks_one_retry_fits_every_run(self):
        humps = [run(need) for need in [1100] * 16 + [4000] * 3 + [30000]]
        random.Random(1).shuffle(humps)
        self.assertLess(self.ladder(humps, "--policy=thrifty")[1], 30000)
        first, second, *_ = map(int, re.findall(r"(\d+)\.MB", self.advice("nextflow", "--policy=thrifty", runs=humps).stdout))
        self.assertTrue(first < 30000 < second, (first, second))

    def test_a_nextflow_task_gets_a_whole_gb_for_javas_heap_unless_less_is_allowed(self):
        self.assertIn("== 1 ? 1024.MB", self.advice("nextflow", "--label=sort_reads").stdout)
        self.assertIn("== 1 ? 148.MB", self.advice("nextflow", "--label=sort_reads", "--least=1M").stdout)

    def test_a_process_is_matched_by_the_name_of_its_slurm_job(self):
        history = "JobID|JobName|State|Elapsed|ReqMem|MaxRSS\n1|nf-RNA_STAR_ALIGN_(s1)|COMPLETED|01:00:00|16G|3G\n"
        selector = re.search("withName: '(.*)'", self.output("advise", "-", "--format=nextflow", stdin=history))[1]
        self.assertTrue(re.fullmatch(selector, "RNA:STAR_ALIGN"), selector)

    def test_waiting_jobs_are_not_resized_from_a_record_with_a_gap(self):
        history = "name\tstatus\texit\trealtime\tmemory\tpeak_rss\nA\tFAILED\t137\t9m\t8 GB\t-\nB\tCOMPLETED\t0\t9m\t8 GB\t1 GB\n"
        for form in "qedit", "scontrol":
            done = self.call("advise", "-", f"--format={form}", stdin=history)
            self.assertEqual((done.stdout.count("4096"), done.stdout.count("8192")), (1, 0))
            self.assert_says(done.stderr, 'left out the label "A"', "SIGKILL")

    def test_each_run_at_most_halves_the_request_of_waiting_jobs(self):
        for runs, mib in (1, 32768), (3, 8192), (20, 1184):
            history = "label,need_bytes,requested_bytes\n" + f"fit,{1 << 30},{64 << 30}\n" * runs
            self.assertIn(f"""resize '"fit"' {mib}\n""", self.output("advise", "-", "--format=qedit", stdin=history))
            self.assertIn(f"MinMemoryNode={mib} ", self.output("advise", "-", "--format=scontrol", stdin=history))

    def test_waiting_jobs_keep_their_request_if_most_cuts_it_or_their_name_says_nothing(self):
        history = f"label,need_bytes\nbig,{40 << 30}\nwrap,{1 << 30}\nfit,{1 << 30}\n"
        done = self.call("advise", "-", "--format=scontrol", "--most=16G", stdin=history)
        self.assertEqual(re.findall(r"\((\w+) \| nf-", done.stdout), ["fit"])
        self.assert_says(done.stderr, '"big": it needs more than --most', '"wrap": Slurm gives that name')

    def test_a_label_stays_text(self):
        odd = [run(100, label="""/!a.b 'c' "$(d)"/""")]
        self.assertIn(r'''=?= "/!a.b 'c' \"$(DOLLAR)(d)\"/" ?''', self.advice("submit", runs=odd).stdout)
        self.assertEqual(self.advice("classad-map", runs=odd).stdout, r'''* "/!a.b 'c' \"$(d)\"/" 148''' + "\n")
        self.assertIn(r"""withName: '/\\!a\\.b \'c\' "\\$\\(d\\)"/' {""", self.advice("nextflow", runs=odd).stdout)

    def test_a_label_that_a_format_cannot_hold_is_named_and_left_out(self):
        cases = [(form, HOSTILE) for form in ("submit", "classad-map", "snakemake", "nextflow", "qedit", "scontrol")]
        for form, label in *cases, ("snakemake", "a:b=1"), ("submit", "a\\"), ("qedit", "a\\"), ("submit", "$$(Memory)"):
            done = self.advice(form, runs=[*TWO, run(1, label=label)])
            self.assertEqual(done.stdout, self.advice(form).stdout)
            self.assertIn("left out the label", done.stderr)
            self.assert_harmless(done.stderr)
            self.assertEqual(self.advice(form, f"--label={label}", "--default=1G", status=1).stdout, "")
