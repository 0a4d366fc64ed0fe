"""A job borrows spare memory, and gives it back before a job within its limit has to pay."""

import os
import signal
from pathlib import Path

from cgroups import MIB
from harness import KILLED, Case, sh, wait_until

FROM_800 = "workload oom-score 800 exec"  # As HTCondor starts its jobs.


class LoanCase(Case):
    def setUp(self):
        super().setUp()
        self.callers = self.make_cgroup(self.cgroup, "callers")
        self.launcher += ["--cgroup", self.cgroup.name]

    def spawn(self, command, **how):
        return super().spawn(command, cgroup=self.callers, **how)

    def holding(self, options, steps, then="", **how):
        """Starts a job, and waits until it has taken these steps. SIGUSR2 lets it go on."""
        command = f"workload pid pid-{len(self.runs)} count USR2 {steps} say ready wait-signal USR2 {then}"
        name = f"pid-{len(self.runs)}"
        run = self.start(options, command, **how).expect("ready")
        run.job = self.read_pid(name)
        return run

    def go_on(self, run):
        run.send(signal.SIGUSR2)
        return run

    def assert_recalled(self, run, *facts):
        report = self.assert_verdict(run.wait(), "memory-limit", KILLED)
        self.assertTrue(run.events("borrow") and run.events("recall"), run)
        self.assert_mentions(report.summary, "recall", "borrowed", *facts)
        self.assertGreater(report.advice.request_bytes, report.limits.hard_bytes + report.memory.borrowed_bytes, run)
        return report

    def assert_undisturbed(self, run):
        report = self.assert_verdict(self.go_on(run).wait(), "exited", 0)
        self.assertEqual(run.events("recall"), [], run)
        return report


def score(pid):
    return int(Path(f"/proc/{pid}/oom_score_adj").read_text())


class Borrowing(LoanCase):
    def test_a_job_finishes_on_borrowed_memory_and_is_told_what_to_ask_for(self):
        for steps in ("hog 150", "gulp 150", "fork 2 hog 50 meet 3", "sleep 2 gulp 150", "sleep 2 hog 150"):
            with self.subTest(steps):
                run = self.cgleash("-m 64M --borrow 200%", f"workload {steps}")
                report = self.assert_verdict(run, "exited", 0)
                self.assertEqual((report.limits.hard_bytes, report.limits.borrow_bytes), (64 * MIB, 128 * MIB))
                self.assert_near(report.memory.borrowed_bytes + 64 * MIB, 150, run)
                self.assertGreater(report.advice.request_bytes, 150 * MIB, run)
                self.assertEqual([event.event for event in report.events], ["borrow"], run)
                self.assertEqual((run.stderr, report.limits.changed_by_job), ("", False), run)

    def test_the_loan_has_an_end(self):
        run = self.cgleash("-m 64M --borrow 32M", "workload hog 200")
        report = self.assert_verdict(run, "memory-limit", KILLED)
        self.assert_near(report.memory.borrowed_bytes, 32, run)
        self.assertEqual(run.events("recall"), [], run)
        self.assert_mentions(report.hold.reason, "all that it may", "more than 9")

    def test_a_job_within_its_limit_sees_that_limit_and_borrows_no_cache(self):
        limit = "cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.max"
        run = self.cgleash("-m 64M --borrow 200%", sh(f"workload hog 20 write data 100 evict data read data; {limit}"))
        report = self.assert_verdict(run, "exited", 0)
        self.assertEqual((int(run.stdout), report.memory.borrowed_bytes, report.events), (64 * MIB, 0, []), run)

    def test_the_soft_limit_still_warns(self):
        run = self.cgleash("-m 64M --soft 50% --warn-signal USR1 --borrow 100M", "workload count USR1 hog 120")
        self.assert_verdict(run, "exited", 0)
        self.assertEqual([event.event for event in run.report.events], ["soft-limit", "borrow"], run)
        self.assertEqual(run.stdout.count("signal"), 1, run)

    def test_a_limit_that_is_the_jobs_alone_only_caps_the_loan(self):
        self.outer.limit(200)
        options = "-m 64M --borrow 1G --reserve 50%"
        self.assert_verdict(self.cgleash(options, "workload hog 180 sleep 1"), "exited", 0)
        run = self.cgleash(options, "workload hog 300")
        self.assert_verdict(run, "memory-limit", KILLED)
        self.assertEqual(run.events("recall"), [], run)

    def test_nothing_is_lent_out_of_the_reserve(self):
        self.outer.limit(300)
        other = self.holding("-m 240M", "hog 220")
        run = self.cgleash("-m 56M --borrow 100M", "workload hog 70")
        report = self.assert_verdict(run, "memory-limit", KILLED)
        self.assertEqual((report.memory.borrowed_bytes, run.events("recall")), (0, []), run)
        self.assertIn("No memory was spare", report.summary)
        self.assert_undisturbed(other)

    def test_page_cache_counts_as_spare(self):
        self.outer.limit(512)
        other = self.holding("-m 490M", "write data 480")
        self.assert_verdict(self.cgleash("-m 20M --borrow 200M", "workload hog 180 sleep 1"), "exited", 0)
        self.assert_undisturbed(other)

    def test_a_borrower_is_the_kernels_first_choice_until_it_has_repaid(self):
        run = self.holding("-m 32M --borrow 100M", "hog 80", "free wait-signal USR2", through=FROM_800)
        wait_until(lambda: score(run.job) == 1000, "the highest score")
        self.go_on(run)
        wait_until(lambda: score(run.job) == 900, "the usual score")
        self.assert_undisturbed(run)

    def test_check_says_whether_there_is_room(self):
        self.outer.limit(200)
        for options, facts in (
            ("-m 100M --borrow 50%", ("can borrow: yes", "up to 50 MiB")),
            ("-m 200M --borrow 50%", ("can borrow: no", "no room")),
            ("-m 100M", ("can borrow: no", "not asked for")),
        ):
            run = self.spawn(f"cgleash --check --cgroup {self.cgroup.name} {options}").wait()
            self.assert_mentions(" ".join(run.stdout.split()), *facts)


class Recalls(LoanCase):
    def setUp(self):
        super().setUp()
        self.outer.limit(616)  # The reserve begins at 360 MiB, and half of it is gone at 488.

    def squeeze(self, size, steps=None):
        """An honest job, which takes its memory slowly."""
        return self.holding(f"-m {size + 10}M", steps or f"grow {size} 5")

    def test_as_few_go_as_will_do(self):
        small, large, medium = (self.holding("-m 32M --borrow 200M", f"hog {size}") for size in (50, 130, 70))
        honest = self.squeeze(160)
        self.assert_recalled(large, "32 MiB", "616 MiB", self.outer.name)
        for run in (small, medium, honest):
            self.assert_undisturbed(run)

    def test_of_equal_borrowers_one_goes(self):
        runs = [self.holding("-m 32M --borrow 200M", "hog 80") for _ in range(3)]
        honest = self.squeeze(150)
        self.assertEqual(sorted(str(run.status) for run in runs), [str(KILLED), "None", "None"])
        for run in [honest, *(run for run in runs if run.status is None)]:
            self.assert_undisturbed(run)

    def test_a_need_that_takes_the_place_of_cache_is_seen_at_once(self):
        reader = self.holding("-m 600M", "write data 590 read data")
        borrower = self.holding("-m 32M --borrow 200M", "hog 100")
        self.assert_undisturbed(self.squeeze(330))
        self.assert_recalled(borrower)
        self.assertEqual(self.outer.counters("memory.events.local")["oom"], 0)
        self.assert_undisturbed(reader)

    def test_a_job_that_has_repaid_is_left_alone(self):
        repaid = self.holding("-m 64M --borrow 200M", "spike 200 500 hog 50")
        honest = self.squeeze(325)
        self.assertGreater(self.assert_undisturbed(repaid).memory.borrowed_bytes, 130 * MIB)
        self.assert_undisturbed(honest)

    def test_a_warned_job_that_repays_goes_on(self):
        shedding = "count USR1 hog 200 say holding wait-signal USR1 free wait-file end"
        run = self.start("-m 32M --borrow 200M --warn-signal USR1", f"workload {shedding}").expect("holding")
        honest = self.squeeze(300, "hog 150 grow 150 20")
        self.write("end", "")
        report = self.assert_verdict(run.wait(), "exited", 0)
        self.assertEqual((len(run.events("recall")), run.stdout.count("signal")), (1, 1), run)
        self.assertIn("recalled", report.summary)
        self.assert_undisturbed(honest)

    def test_a_warned_job_that_keeps_the_loan_is_ended(self):
        # The first stops within the reserve, and so leaves the borrower all of its time.
        for size, had_time in ((167, True), (320, False)):
            run = self.holding("-m 32M --borrow 200M --warn-signal USR1", "count USR1 hog 200")
            honest = self.squeeze(size)
            self.assert_recalled(run)
            (recall,), (kill,) = run.events("recall"), run.events("limit-kill")
            self.assertEqual(kill.seconds - recall.seconds >= 9.9, had_time, run)
            self.assert_undisturbed(honest)

    def test_a_job_that_dies_of_its_warning_was_recalled(self):
        run = self.holding("-m 32M --borrow 200M --warn-signal USR1", "hog 200")
        honest = self.squeeze(170)
        self.assertEqual(self.assert_recalled(run).job.signal, signal.SIGUSR1)
        self.assert_undisturbed(honest)

    def test_a_pilot_loses_only_its_payload(self):
        script = "workload hog 200 say ready sleep 100; echo payload ended; workload wait-file end"
        run = self.start("-m 32M --borrow 200M --on-oom process", sh(script)).expect("ready")
        honest = self.squeeze(250)
        run.expect("payload ended")
        self.write("end", "")
        self.assertTrue(self.assert_verdict(run.wait(), "exited", 0).memory.oom_killed)
        self.assertEqual(len(run.events("recall")), 1, run)
        self.assert_undisturbed(honest)

    def test_a_pilot_is_ended_if_no_payload_holds_its_loan(self):
        file = Path("/dev/shm", self.base.name)
        self.addCleanup(file.unlink, missing_ok=True)
        for steps in ("hog 200", f"write {file} 200"):
            run = self.holding("-m 32M --borrow 200M --on-oom process", steps)
            honest = self.squeeze(170)
            self.assert_recalled(run)
            self.assert_undisturbed(honest)

    def test_a_borrower_that_the_kernel_takes_first_was_recalled(self):
        run = self.holding("-m 32M --borrow 400M --reserve 0", "hog 380")
        wait_until(lambda: score(run.job) == 1000, "the highest score")
        honest = self.squeeze(340, "hog 340")
        self.assert_recalled(run, self.outer.name)
        self.assertTrue(run.events("oom-kill"), run)
        self.assert_undisturbed(honest)

    def test_a_stopped_launcher_keeps_no_other_waiting(self):
        stopped, other = (self.holding("-m 32M --borrow 200M", f"hog {size}") for size in (150, 100))
        wait_until(lambda: score(stopped.job) == 1000, "the loan to be shown")
        supervisor = int(Path(f"/proc/{stopped.job}/stat").read_text().split()[3])
        os.kill(supervisor, signal.SIGSTOP)
        honest = self.squeeze(118)
        self.assert_recalled(other)
        os.kill(supervisor, signal.SIGCONT)
        self.assert_undisturbed(stopped)
        self.assert_undisturbed(honest)


class WithoutV2(Case):
    def test_the_limit_stands_and_that_is_said(self):
        for options in ("", "--enforce poll"):
            run = self.cgleash(f"-m 32M --borrow 200M {options}", "workload hog 100 sleep 30")
            report = self.assert_verdict(run, "memory-limit", KILLED)
            self.assertIn("--borrow is not applied", run.stderr)
            self.assertEqual((report.limits.borrow_bytes, report.memory.borrowed_bytes), (None, None))
