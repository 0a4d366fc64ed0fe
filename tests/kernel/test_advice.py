"""Real programs follow the advice for five rounds."""

import sys
from pathlib import Path

from harness import MIB, Case, sh

sys.path.append(str(Path(__file__).resolve().parents[1] / "programs"))
from real_jobs import JOBS

GENEROUS = 2048 * MIB


class Advice(Case):
    def rounds(self, job, request):
        for _ in range(5):
            run = self.cgleash(f"-m {request}B", sh(job))
            print(f"  {request // MIB} MiB: {run.report.verdict}, {run.report.advice and run.report.advice.text}")
            yield run
            self.assertIsNotNone(run.report.advice, run)
            request = run.report.advice.request_bytes

    def follow(self, name):
        prepare, job, need = JOBS[name]
        self.assertEqual(self.spawn(sh(prepare)).wait().status, 0)
        for run in self.rounds(job, GENEROUS):
            self.assert_verdict(run, "exited", 0)
            self.assertNotEqual(run.report.memory.need_is, "at-least", run)
        self.assertLess(run.report.limits.requested_bytes, GENEROUS, run)
        self.assertTrue(any(run.status == 0 for run in self.rounds(job, need // 10 * MIB)))


for program in JOBS:
    setattr(Advice, f"test_{program}", lambda self, program=program: self.follow(program))
