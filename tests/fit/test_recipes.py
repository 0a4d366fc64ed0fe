"""The manual's recipes, in the real programs. Polling writes no cgroup."""

import re
from pathlib import Path

from fit_case import FitCase, own_budget
from harness import BIN, sh

PAGE = Path(__file__).resolve().parents[2] / "docs/fit.md"
SNAKEFILE = """
rule all:
    input: "piped", "scripted", "inline"
rule piped:
    output: "piped"
    shell: "echo begun >>{output}; true | workload hog 300 sleep 0.5; echo done >>{output}"
rule scripted:
    output: "scripted"
    script: "script.py"
rule inline:
    output: "inline"
    run:
        import time
        held = b"x" * (200 << 20)
        time.sleep(0.5)
        open(output[0], "w").write("done")
"""


class Recipes(FitCase):
    def follow(self, holding, budget, change=("", ""), status=0):
        self.write("cgleash-fit", f'#!/bin/sh\nexec {" ".join(self.launcher)} {own_budget(budget)} "$@"\n', 0o755)
        [recipe] = [block for block in re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.S) if holding in block]
        environment = {"PATH": f"{self.folder}:{BIN}:/usr/bin:/bin", "HOME": str(self.base), "TMPDIR": str(self.base)}
        script = f"set -e; trap 'rm -rf .snakemake' EXIT\n{recipe.replace(*change)}"
        run = self.spawn(sh(script), env=environment).wait(240)
        self.assertEqual(run.status, status, run)
        return run

    def test_snakemake_has_every_kind_of_rule_limited_and_retried(self):
        self.write("Snakefile", SNAKEFILE)
        self.write("script.py", 'import time\nheld = b"x" * (250 << 20)\ntime.sleep(0.5)\n'
                                'open(snakemake.output[0], "w").write("done")\n')
        self.follow("snakemake", 1600, ("1G", "200M"))
        for rule, need, output in ("piped", 300, "begun\ndone\n"), ("scripted", 250, "done"), ("inline", 200, "done"):
            *killed, last = self.attempts(rule)
            self.assertEqual(({one.verdict for one in killed}, last.verdict), ({"memory-limit"}, "exited"))
            self.assertGreater(last.memory.need_bytes, need << 20)
            self.assertEqual((self.folder / rule).read_text(), output)

    def test_a_snakemake_job_is_never_run_again_over_its_own_unfinished_output(self):
        self.write("Snakefile", SNAKEFILE.replace(', "scripted", "inline"', ""))
        change = "4 --cluster-sync 'cgleash-fit", "0 --jobname {jobid}.sh --cluster-sync 'cgleash-fit --retries 3"
        run = self.follow("snakemake", 1600, change, status=1)
        self.assertIn("Give Snakemake --retries", run.stderr)

    def test_cmake_builds_a_program_whose_compilers_are_killed_at_first(self):
        self.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(sum CXX)\n"
                                     "add_executable(sum main.cpp large.cpp)\n")
        self.write("main.cpp", "int large();\nint main() { return large(); }\n")
        self.write("large.cpp", "#include <iostream>\nint large() { std::cout << 42; return 0; }\n")
        self.follow("cmake", 320)
        self.assertEqual(self.spawn("build/sum").wait().stdout, "42")
        self.assertEqual((self.verdicts().count("exited"), set(self.verdicts())), (2, {"exited", "memory-limit"}))
