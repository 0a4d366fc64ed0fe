"""What must hold of a job with and without a PID namespace."""

import json

from pool import COMPLETED, NATIVE_HOLD, NODE_HOLD, OLD, REMOVED, SNIPPET, TRANSFER, WORKLOAD, Job, wait_until

CHECKPOINTING = f"""
echo "$CGLEASH_MEMORY_BYTES" >>limits
[ "$(wc -l <limits)" = 3 ] || exit 85
exec {WORKLOAD} hog 20
"""


class Behaviours:
    @classmethod
    def submit_common(cls):
        cls.visited = Job("pid FOLDER/pid wait-file GATE")
        cls.removed = Job(
            "FOLDER",
            "kill_sig = SIGUSR1",
            script="""trap 'echo USR1 >"$1/signal"; exit' USR1; echo $$ >"$1/pid"; sleep 9999 & wait""",
        )
        cls.checkpointing = Job("", TRANSFER, "checkpoint_exit_code = 85", script=CHECKPOINTING)
        cls.hog = Job("hog 200")
        cls.with_snippet = Job("hog 200", SNIPPET)
        cls.failing = Job("exit 3")
        cls.killing_itself = Job("raise KILL")
        cls.missing = Job("", TRANSFER, "executable = /no/such/program")

    def test_an_exit_code_is_the_jobs(self):
        self.assert_completed(self.failing, 3, ExitBySignal=False)

    def test_a_job_that_kills_itself_is_not_held(self):
        self.assert_completed(self.killing_itself, None, "signaled", ExitBySignal=True, ExitSignal=9)

    def test_condor_rm_delivers_the_jobs_own_kill_signal(self):
        self.removed.started()
        self.removed.condor("rm")
        self.assert_ad(self.removed, self.removed.settled(), JobStatus=REMOVED)
        self.assertEqual(wait_until(lambda: self.removed.read("../signal"), "the signal"), "USR1\n")

    def test_a_self_checkpointing_job_restarts_under_its_limit(self):
        ad = self.assert_completed(self.checkpointing, ChirpCgleashNeedIs="at-least")
        self.assertGreaterEqual(ad.ChirpCgleashNeedMB, 20)
        limits = self.checkpointing.read("limits").split()
        self.assertEqual([110 <= int(limit) >> 20 <= 128 for limit in limits], [True] * 3, limits)

    def test_a_hog_is_held_and_completes_with_a_larger_request(self):
        self.assert_held(self.hog, NODE_HOLD if self.node else NATIVE_HOLD)
        self.assert_ad(self.hog, self.hog.release_with(256), JobStatus=COMPLETED, ExitCode=0)

    def test_the_submit_snippet_holds_with_our_reason(self):
        job = self.with_snippet
        ad = self.assert_held(job, NATIVE_HOLD if OLD else (3, 102), ChirpCgleashVerdict="memory-limit")
        reason = ad.ChirpCgleashSummary if OLD else ad.HoldReason
        self.assertRegex(reason, r"Killed at its memory limit of 1[12]\d.* \(slot Memory 128 MiB\)")
        self.assertIn(f"Try {ad.ChirpCgleashAdviceMB} MiB", reason)
        self.assertGreater(ad.ChirpCgleashAdviceMB, 128)

    def test_condor_ssh_to_job_gets_a_shell_and_leaves_the_job_alone(self):
        job = self.visited
        job.started()
        seen = job.condor("ssh_to_job", "cat $_CONDOR_SCRATCH_DIR/.cgleash/report.json")
        job.gate.touch()
        self.assertEqual(json.loads(seen)["job"]["command"][0], str(WORKLOAD))
        self.assert_completed(job)
