"""What a real Slurm records of jobs that never met cgleash, read back by cgleash-report."""

import json
import os
import re
import subprocess
from pathlib import Path

from harness import MIB, wait_until
from place import MANUAL, as_root
from slurm import SlurmCase, logs

DBD_CONF = """\
AuthType=auth/none
DbdHost=localhost
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""
# Name: options, and script.
JOBS = {
    "fits": ("--mem=400M", "workload hog 100 sleep 35"),
    "steps": ("--mem-per-cpu=200M -n2", "srun workload hog 60 sleep 10"),
    "at|once": ("--mem=400M -n2", "for i in 1 2; do srun -n1 --exact --mem=150M workload hog 80 sleep 20 & done; wait"),
    "outgrows": ("--mem=100M", "workload hog 300 sleep 10"),
    "fails": ("--mem=100M", "workload hog 40 sleep 6; exit 3"),
}


def succeeds(*command):
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


class History(SlurmCase):
    more_config = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
JobAcctGatherType=jobacct_gather/cgroup
JobAcctGatherFrequency=task=2
"""

    @classmethod
    def start_accounting(cls):
        Path("/run/mysqld").mkdir(exist_ok=True)
        cls.start("mariadbd", "--no-defaults", "--user=root", "--skip-grant-tables", "--datadir=/var/lib/mariadb",
                  "--bind-address=127.0.0.1", "--innodb-use-native-aio=0")
        wait_until(lambda: succeeds("mariadb-admin", "ping"), logs)
        config = Path("/etc/slurm/slurmdbd.conf")
        config.write_text(DBD_CONF)
        config.chmod(0o600)
        cls.start("env", f"LD_LIBRARY_PATH={os.environ['MARIADB_CLIENT']}/lib/mariadb", "slurmdbd", "-D")
        wait_until(lambda: succeeds("sacctmgr", "show", "cluster"), logs)

    def groups(self, text, *options):
        self.write("history", text)
        summary = self.script(" ".join(["cgleash-report summary history --wide --format json", *options]))
        return {group["name"]: group for group in json.loads(summary.stdout)["groups"]}

    def test_sacct_gives_the_figures_of_the_jobs_that_ran(self):
        jobs = {name: self.submit(f"-J '{name}' -A bio {options}", script) for name, (options, script) in JOBS.items()}
        as_root("scancel " + self.submit("-J never --mem=16000M", "true"))
        outputs = {name: self.finish(job)[1] for name, job in jobs.items()}
        command = re.search(r"^sacct .*?(?= \|)", (MANUAL.parent / "fleet.md").read_text().replace("\\\n", ""), re.M)[0]
        wait_until(lambda: "RUNNING" not in as_root(command), "the last records")
        text = as_root(command)
        if Path("/out").is_dir():
            Path("/out/sacct.txt").write_text(text)
            Path("/out/sacct-long.txt").write_text(as_root("sacct -a -S now-1days -p --long"))

        groups = self.groups(text)
        for name, mebibytes in ("fits", 100), ("steps", 120), ("at|once", 160):
            need = groups[name]["highest_need"]
            self.assertEqual((groups[name]["verdicts"], need["is"]), ({"exited": 1}, "sampled"), text)
            self.assertTrue(mebibytes <= need["bytes"] / MIB < mebibytes + 20, (name, text))
        fits = groups["fits"]
        self.assertTrue(35 <= fits["median_wall_seconds"] < 90, text)
        self.assertAlmostEqual(fits["unused_gib_hours"],
                               (400 - fits["highest_need"]["bytes"] / MIB) / 1024 * fits["wall_hours"])
        self.assertLess(fits["request_bytes"], 200 * MIB)
        self.assertEqual(groups["outgrows"]["highest_need"], {"bytes": 100 * MIB, "is": "more-than"}, text)
        self.assertEqual((groups["outgrows"]["verdicts"], groups["outgrows"]["kills"]), ({"memory-limit": 1}, 1))
        self.assertEqual(groups["fails"]["highest_need"]["is"], "at-least")
        self.assertEqual(groups["never"]["verdicts"], {"not-started": 1})
        self.assertEqual(self.groups(text, "--by user")["job"]["jobs"], 6)
        for options in "--noconvert", "--units=M", "--delimiter=;":
            other = self.groups(as_root(f"{command} '{options}'"))
            for name in "fits", "steps", "outgrows":
                self.assertAlmostEqual(other[name]["highest_need"]["bytes"], groups[name]["highest_need"]["bytes"],
                                       delta=MIB / 10)

        self.write("output", outputs["outgrows"])
        self.assertIn(f"Job {jobs['outgrows']} was killed for memory", self.script("cgleash-report why output").stdout)
        self.assertIn("--mem=160M", self.script("cgleash-report why history").stdout)
        self.write("log", as_root("dmesg"))
        self.assertRegex(self.script("cgleash-report why log").stdout, "killed workload .* at its own memory limit")
