"""The manual's recipes, in a real Snakemake. Polling writes no cgroup."""

import json
import os
import re
import subprocess

from harness import BIN, HERE, MIB, Case

ASKS_FOR_ADVICE = """\
import subprocess

def advised(label, default):
    def request(wildcards, input, attempt):
        return int(subprocess.check_output(
            ["cgleash-report", "advise", "history", "--label", label, "--default", default, "--policy", "thrifty",
             "--input-size", str(input.size), "--attempt", str(attempt), "--format", "mib"]))
    return request

rule analyse:
    input: "{sample}.dat"
    output: "{sample}.result"
    retries: 5
    resources:
        mem_mb=advised("analyse", default="4G"),
        input_bytes=lambda wildcards, input: input.size
    shell:
        "cgleash -m {resources.mem_mb}M --history history --label {rule} --input-size {resources.input_bytes}"
        " -- ./analysis {input} >{output}"
"""


def recipe(page, language):
    return re.search(rf"```{language}\n((?:import |rule |mkdir -p learnt).*?)```", (HERE.parents[1] / page).read_text(), re.S)[1]


class Snakemake(Case):
    def setUp(self):
        super().setUp()
        self.write("bin/cgleash", f'#!/bin/sh\nexec {BIN}/cgleash --enforce poll --config /dev/null "$@"\n').chmod(0o755)
        # The input says how many MiB the job needs.
        self.write("analysis", f'#!/bin/sh\nexec {BIN}/workload hog "$(cat "$1")" sleep 0.7\n').chmod(0o755)

    def workflow(self, script):
        """The reports of the jobs that it ran."""
        earlier = set(self.dir.glob("history/*/*"))
        done = subprocess.run(["sh", "-ec", script], cwd=self.dir, capture_output=True, text=True, check=False,
                              env={**os.environ, "HOME": str(self.dir), "PATH": f"{self.dir}/bin:{BIN}:/usr/bin:/bin"})
        self.assertEqual(done.returncode, 0, done.stderr)
        return [json.loads(path.read_text()) for path in sorted(set(self.dir.glob("history/*/*")) - earlier)]

    def test_every_attempt_keeps_its_report(self):
        self.write("Snakefile", recipe("docs/environments.md", "python").replace("4000", "80"))
        self.write("input.dat", "110")
        self.workflow("snakemake --cores=1")
        [group] = json.loads(self.output("summary", "history", "--by=label", "--format=json"))["groups"]
        self.assertEqual((group["name"], group["verdicts"]), ("analyse", {"exited": 1, "memory-limit": 1}))
        self.assertEqual(group["median_need"], {"bytes": 80 * MIB, "is": "more-than"})

    def test_the_second_run_reserves_far_less_and_a_job_that_has_grown_is_retried(self):
        # The inputs do not exist when Snakemake first asks for the resources.
        self.write("Snakefile", ASKS_FOR_ADVICE +
                   '\nrule make:\n    output: "{need}.dat"\n    shell: "echo {wildcards.need} >{output}"\n')
        first = self.workflow("snakemake --cores=1 40.result 42.result")
        second = self.workflow("snakemake --cores=1 --forceall 40.result 42.result")
        reserved = [sum(one["limits"]["requested_bytes"] for one in reports) for reports in (first, second)]
        self.assertLess(reserved[1], reserved[0] / 2)
        self.assertEqual([(one["verdict"], one["job"]["input_bytes"]) for one in first + second], [("exited", 3)] * 4)
        *killed, last = self.workflow("snakemake --cores=1 90.result")
        self.assertEqual(({one["verdict"] for one in killed}, last["verdict"]), ({"memory-limit"}, "exited"))

    def test_the_profile_replaces_the_requests(self):
        self.write("Snakefile", recipe("docs/environments.md", "python"))
        self.write("input.dat", "40")
        [first] = self.workflow("snakemake --cores=1")
        [second] = self.workflow("rm result.dat\n" + recipe("docs/requests.md", "sh"))
        self.assertEqual((first["limits"]["requested_bytes"], second["verdict"]), (4000 * MIB, "exited"))
        self.assertLess(second["limits"]["requested_bytes"], 200 * MIB)

    def test_the_profile_applies_to_a_rule_that_says_mem(self):
        self.write("Snakefile", 'rule big:\n    output: "size"\n    resources: mem="16GB"\n'
                                '    shell: "echo {resources.mem_mb} {resources.mem} >size"\n')
        self.write("history", f"label,need_bytes\nbig,{100 * MIB}\n")
        self.workflow(recipe("docs/requests.md", "sh").strip() + " --default-resources")
        self.assertEqual((self.dir / "size").read_text(), "148 148MB\n")
