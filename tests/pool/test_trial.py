"""With enforce = off, a job ends as it would in a pool without cgleash."""

from pool import HELD, KEEPS_VACATE_REASON, SHIPPED, TERMINATED, TRANSFER, WAS_HELD, WORKLOAD
from pool import Job, PoolCase, Queue, set_policy, set_site, set_starter, wait_until

OUTCOME = "JobStatus HoldReasonCode HoldReasonSubCode".split()
EXIT = "ExitBySignal ExitCode ExitSignal".split()


def file_job(text, mode=0o755, *lines):
    """A job whose executable is exactly this file."""
    path = WORKLOAD.with_name(f"file-{abs(hash((text, mode)))}")
    path.write_bytes(text)
    path.chmod(mode)
    return Job("", f"executable = {path}", *lines)


def submit_endings():
    return {
        "success": Job("hog 20"),
        "failure": Job("exit 3"),
        "exit 137": Job("exit 137"),
        "crash": Job("raise SEGV"),
        "own SIGKILL": Job("raise KILL"),
        "a signal that the policy knows": Job(script="kill -61 $$"),
        "over its request": Job("hog 80", memory=40),
        "over its slot": Job("hog 200"),
        "a child over the slot": Job(script=f"{WORKLOAD} hog 200; exit 5"),
        "a daemon left behind": Job(script=f"(sleep 5; exec {WORKLOAD} hog 200) & while :; do :; done & exit 0"),
        "missing executable": Job("", "executable = /no/such/program"),
        "missing executable and output": Job("", TRANSFER, "executable = /no/such", "transfer_output_files = a"),
        "CRLF script": file_job(b"#!/bin/sh\r\nexit 0\r\n", 0o755, "allow_crlf_script = true"),
        "no #! line": file_job(b"exit 0\n"),
        "not executable": file_job(b"#!/bin/sh\n", 0o644),
        "missing output": Job("exit 0", TRANSFER, "transfer_output_files = result"),
        "missing, and released once": Job("", "executable = /no/such", "periodic_release = NumHolds < 2"),
        "its own hold": Job("exit 4", "on_exit_hold = ExitCode =?= 4"),
    }


def outcomes(jobs):
    """Once each job's log shows its end: before that, its ad may still change."""
    for name, job in jobs.items():
        ends = 2 if "released" in name else 1
        wait_until(lambda: sum(map(job.events().count, (TERMINATED, WAS_HELD))) >= ends, job.__str__)
    Queue.refresh()
    ads = {name: job.settled() for name, job in jobs.items()}
    return {name: {key: ad.get(key) for key in OUTCOME + EXIT * (ad.JobStatus != HELD)} for name, ad in ads.items()}


class Trial(PoolCase):
    def test_every_ending_is_as_without_the_wrapper(self):
        set_starter(wrapper=False)
        without = outcomes(submit_endings())
        self.assertEqual({ad["HoldReasonCode"] for ad in without.values()}, {None, 3, 6, 12, 34})

        set_starter()
        set_policy(SHIPPED / "access-point.conf")
        set_site("enforce = off\nbase = request\nsoft = 50%\non-soft = stop\nwarn-signal = TERM\n")
        if not KEEPS_VACATE_REASON:  # The manual names this difference.
            without["missing executable and output"]["HoldReasonCode"] = 12
        jobs = submit_endings()
        self.assertEqual(outcomes(jobs), without)
        self.assertEqual(jobs["success"].settled().ChirpCgleashVerdict, "exited")
        self.assertIn("Windows line end", jobs["CRLF script"].settled().HoldReason)
