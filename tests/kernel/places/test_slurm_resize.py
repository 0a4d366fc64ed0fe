"""The commands of "advise --format scontrol" resize the jobs that wait in a real Slurm, and no others."""

import shlex

from harness import wait_until
from place import as_root
from slurm import SlurmCase

ODD = "it's \"$(touch run)\" `a` *|b"
QUOTED = ODD.replace('"', '""')
HISTORY = f'label,need_bytes\nalign,{60 << 20}\nRNA:SORT,{40 << 20}\n"{QUOTED}",{20 << 20}\n'
# The job that runs has all but 1000 MiB of the node.
TOO_MUCH = "--mem=2000M"


class Resize(SlurmCase):
    def advice(self, label):
        return self.script(f"cgleash-report advise runs.csv --label {shlex.quote(label)}").stdout.strip()

    def test_waiting_jobs_get_their_labels_request_and_finish(self):
        self.write("runs.csv", HISTORY)
        running = self.submit("-J align --mem=15000M", "touch started; until [ -e gate ]; do sleep 0.2; done")
        wait_until((self.folder / "started").exists, "the first job")
        script = "echo ${SLURM_MEM_PER_NODE}M"
        resized = [(self.submit(f"{TOO_MUCH} {options}", script), label) for options, label in [
            ("-J align", "align"), ("-J 0a1b --comment rule_align_wildcards_s1", "align"),
            ("-J 'nf-RNA_SORT_(s1)'", "RNA:SORT"), (f"-J {shlex.quote(ODD)}", ODD)]]
        array = self.submit("-J align --mem-per-cpu=2000M --array=1-3%2 -o task-%a", script)
        other = self.submit(f"{TOO_MUCH} -J Align", script)
        forged = shlex.quote(f"x\n0\t{other}\talign\t")
        self.submit(f"{TOO_MUCH} -J forger --comment {forged}", script)

        done = self.script("cgleash-report advise runs.csv --format scontrol | sh")
        self.assertEqual(done.stderr, "")
        for job, label in resized:
            self.assertEqual(self.finish(job), ("COMPLETED", self.advice(label) + "\n"))
        wait_until(lambda: not as_root(f"squeue -h -j {array}").strip(), "the array")
        sizes = {(self.folder / f"task-{task}").read_text() for task in (1, 2, 3)}
        self.assertEqual(sizes, {self.advice("align") + "\n"})
        self.assertEqual(as_root(f"squeue -h -o %m -j {running},{other} -S i").split(), ["15000M", "2000M"])
        self.assertFalse((self.folder / "run").exists())
        self.write("gate", "")
        self.assertEqual(self.finish(running)[0], "COMPLETED")
