"""The text that advise writes for other programs. Real ones read it in test_snakemake.py and in the pools."""

from harness import HOSTILE
from runs import AdviceCase, lines_of, run

TWO = [run(1000, label="align"), run(100, label="sort_reads")]


class Formats(AdviceCase):
    def advice(self, form, *options, runs=TWO, status=0):
        return self.call("advise", "-", f"--format={form}", *options, stdin="".join(lines_of(runs)), status=status)

    def test_submit_lines_for_one_label(self):
        self.assertEqual(self.advice("submit", "--label=align").stdout, 'request_memory = 1344M\nMY.CgleashLabel = "align"\n')
        self.assertIn("request_memory = 1152M\nretry_request_memory = 1728M, 3000M\n",
                      self.advice("submit", "--label=align", "--policy=thrifty", "--most=3000M").stdout)

    def test_submit_lines_for_all_labels_always_give_a_request(self):
        self.assertEqual(self.advice("submit").stdout, """request_memory = \\
  (CgleashLabel ?: JobBatchName) =?= "align" ? 1344 : \\
  (CgleashLabel ?: JobBatchName) =?= "sort_reads" ? 148 : \\
  1344
""")
        self.assertTrue(self.advice("submit", "--default=2G").stdout.endswith("\n  2048\n"))

    def test_the_map(self):
        self.assertEqual(self.advice("classad-map").stdout, "* align 1344\n* sort_reads 148\n")
        self.assertEqual(self.advice("classad-map", "--label=align", "--attempt=2").stdout, "* align 2016\n")

    def test_the_profile_warns_that_it_cannot_retry(self):
        self.assertEqual(self.advice("snakemake", "--default=2G").stdout,
                         "set-resources:\n  - align:mem_mb=1344\n  - sort_reads:mem_mb=148\ndefault-resources:\n  - mem_mb=2048\n")
        self.assertIn("same request", self.advice("snakemake", "--policy=thrifty").stderr)

    def test_the_nextflow_config(self):
        self.assertEqual(self.advice("nextflow", "--policy=thrifty", "--most=3000M", runs=[run(1000, label="RNA:ALIGN")]).stdout, """process {
    withName: 'RNA:ALIGN' {
        memory = { task.attempt == 1 ? 1152.MB : task.attempt == 2 ? 1728.MB : 3000.MB }
        errorStrategy = { task.exitStatus in 137..140 ? 'retry' : 'terminate' }
        maxRetries = 2
    }
}
""")
        self.assertNotIn("errorStrategy", self.advice("nextflow").stdout)

    def test_a_label_stays_text(self):
        odd = [run(100, label="""/!a.b 'c' "$(d)"/""")]
        self.assertIn(r'''=?= "/!a.b 'c' \"$(DOLLAR)(d)\"/" ?''', self.advice("submit", runs=odd).stdout)
        self.assertEqual(self.advice("classad-map", runs=odd).stdout, r'''* "/!a.b 'c' \"$(d)\"/" 148''' + "\n")
        self.assertIn(r"""withName: '/\\!a\\.b \'c\' "\\$\\(d\\)"/' {""", self.advice("nextflow", runs=odd).stdout)

    def test_a_label_that_a_format_cannot_hold_is_named_and_left_out(self):
        cases = [(form, HOSTILE) for form in ("submit", "classad-map", "snakemake", "nextflow")]
        for form, label in *cases, ("snakemake", "a:b=1"), ("submit", "a\\"), ("submit", "$$(Memory)"):
            done = self.advice(form, runs=[*TWO, run(1, label=label)])
            self.assertEqual(done.stdout, self.advice(form).stdout)
            self.assertIn("left out the label", done.stderr)
            self.assert_harmless(done.stderr)
            self.assertEqual(self.advice(form, f"--label={label}", "--default=1G", status=1).stdout, "")
