"""The manual's recipe for many tasks in one allocation of a real Slurm."""

import json

from harness import MIB, Record
from place import MANUAL, manual_block
from slurm import SlurmCase

NEEDS = [10, 120, 20, 60, 150, 10, 30, 100, 15, 140]


class Tasks(SlurmCase):
    def test_tasks_that_need_twice_the_allocation_all_finish_and_slurm_sees_no_kill(self):
        self.write("task", '#!/bin/sh\nexec workload grow "$1" 10 sleep 1 say done\n', 0o755)
        self.write("inputs", "".join(f"{need}\n" for need in NEEDS))
        self.environment["XDG_STATE_HOME"] = str(self.folder / "state")
        job = self.submit("--mem=320M", manual_block("#SBATCH", MANUAL.with_name("fit.md")))
        state, output = self.finish(job, patience=400)
        self.assertEqual((state, output.count("done\n")), ("COMPLETED", len(NEEDS)), output)
        paths = self.folder.glob("state/cgleash/history/label=task/*")
        reports = [json.loads(path.read_text(), object_hook=Record) for path in paths]
        self.assertEqual({one.verdict for one in reports}, {"exited", "memory-limit"})
        self.assertEqual({one.limits.enforcement for one in reports}, {"poll"})
        self.assertLessEqual(max(one.limits.hard_bytes for one in reports), 300 * MIB)
