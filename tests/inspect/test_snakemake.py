"""The manual's recipe, in a real Snakemake. Polling writes no cgroup."""

import json
import os
import re
import subprocess

from harness import BIN, HERE, MIB, Case


class Snakemake(Case):
    def test_every_attempt_keeps_its_report(self):
        manual = (HERE.parents[1] / "docs/environments.md").read_text()
        self.write("Snakefile", re.search(r"```python\n(rule .*?)```", manual, re.S)[1].replace("4000", "80"))
        self.write("input.dat", "")
        self.write("analysis", f"#!/bin/sh\nexec {BIN}/workload hog 110 sleep 1\n").chmod(0o755)
        self.write("bin/cgleash", f'#!/bin/sh\nexec {BIN}/cgleash --enforce poll --config /dev/null "$@"\n').chmod(0o755)
        done = subprocess.run(["/usr/bin/snakemake", "--cores=1"], cwd=self.dir, capture_output=True, text=True, check=False,
                              env={**os.environ, "HOME": str(self.dir), "PATH": f"{self.dir}/bin:/usr/bin:/bin"})
        self.assertEqual(done.returncode, 0, done.stderr)
        [group] = json.loads(self.output("summary", "reports", "--by=label", "--format=json"))["groups"]
        self.assertEqual((group["name"], group["verdicts"]), ("analyse", {"exited": 1, "memory-limit": 1}))
        self.assertEqual(group["median_need"], {"bytes": 80 * MIB, "is": "more-than"})
