"""The command line."""

import subprocess

from harness import BIN, REPORTS, Case, report


class Usage(Case):
    def test_help_and_version_need_no_file(self):
        self.assertEqual(self.output("plot", "-h"), self.output("--help"))
        self.assertRegex(self.output("--version"), r"^cgleash-report \d+\.\d+\.\d+\n$")

    def test_a_mistake_is_named_and_gives_status_2(self):
        for args, phrase in [
            ([], "no command"),
            (["draw"], "show, plot, summary, why"),
            (["show"], "needs a report"),
            (["plot", "a", "b"], "reads one file"),
            (["show", "a", "--by", "host"], "--help"),
            (["summary", "a", "--form", "csv"], "Did you mean --format?"),
            (["summary", "a", "--wide=no"], "takes no value"),
            (["plot", "a", "-o"], "missing an argument"),
            (["summary", "a", "--by", "site"], "command, user, host"),
            (["summary", "a", "--format=xml"], "table, csv, json"),
            (["why", "--" + "x" * 100_000], "--help"),
        ]:
            with self.subTest(phrase):
                self.assertIn(phrase, self.refusal(*args, status=2))

    def test_a_file_may_have_any_name(self):
        self.write("-a,b c.json", report())
        self.assertIn("exited", self.output("show", "--", "-a,b c.json"))

    def test_the_output_may_be_attached_to_its_option(self):
        path = REPORTS / "exited.json"
        svg = self.output("plot", path)
        for args, name in [(["-oplot.svg"], "plot.svg"), (["-o./a b"], "a b"), (["-o", "-ob.svg"], "-ob.svg")]:
            self.assertEqual(self.output("plot", *args, path), "")
            self.assertEqual((self.dir / name).read_text(), svg)
        self.write("-ot.csv", path.with_suffix(".csv").read_text())
        self.write("-or.json", path.read_text())
        self.assertEqual(self.output("plot", "--timeline", "-ot.csv", "-o-", "--", "-or.json"), svg)

    def test_output_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "wb") as full:
            done = subprocess.run([BIN / "cgleash-report", "show", REPORTS / "exited.json"], stdout=full,
                                  stderr=subprocess.PIPE, text=True, check=False)
        self.assertEqual(done.returncode, 1)
        self.assertIn("No space left", done.stderr)
