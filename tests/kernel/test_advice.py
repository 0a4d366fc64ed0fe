"""Real programs follow the advice for five rounds."""

import math
import signal
import sys
import time
from pathlib import Path

from harness import MIB, Case, sh, wait_until

sys.path.append(str(Path(__file__).resolve().parents[1] / "programs"))
from real_jobs import JOBS

GENEROUS = 2048 * MIB


class Advice(Case):
    def run_once(self, job, request, seconds):
        """A job that crawls is ended after `seconds`, as a scheduler's time limit would."""
        run, deadline = self.start(f"-m {request}B", sh(job)), time.monotonic() + seconds
        wait_until(lambda: run.status is not None or time.monotonic() > deadline, "the job's end")
        if run.status is None:
            run.send(signal.SIGTERM)
        return run.wait()

    def rounds(self, job, request, seconds=math.inf):
        for _ in range(5):
            run = self.run_once(job, request, seconds)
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
        time_limit = 3 * run.report.job.wall_seconds + 5
        self.assertTrue(any(run.status == 0 for run in self.rounds(job, need // 10 * MIB, time_limit)))


for program in JOBS:
    setattr(Advice, f"test_{program}", lambda self, program=program: self.follow(program))
