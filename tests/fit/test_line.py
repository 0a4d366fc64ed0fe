"""Runs that share a budget."""

import contextlib
import os
import random
import signal
import time
from pathlib import Path

from fit_case import FitCase, own_budget
from harness import MIB, sh, wait_until
from processes import descendants


def budget_files(run):
    links = (os.readlink(fd) for fd in Path(f"/proc/{run.pid}/fd").iterdir())
    return [Path(link) for link in links if link.startswith("/dev/shm/cgleash-fit-")]


class Line(FitCase):
    def test_a_job_waits_for_room_says_so_and_leaves_no_file(self):
        budget = own_budget(100)
        a, b = self.holder(f"{budget} -m 40M", "a").expect("a"), self.holder(f"{budget} -m 40M", "b").expect("b")
        c = self.assert_waits(self.holder(f"{budget} -m 40M", "c"))
        self.assertIn('"c" waits for 40 MiB, as number 1 in line. 80 MiB of 10', c.stderr)
        [file] = budget_files(c)
        self.assertEqual(file.stat().st_mode & 0o777, 0o600)
        self.release("a")
        c.expect("c")
        self.release("b", "c")
        self.assert_succeed(a, b, c)
        self.assertFalse(file.exists())

    def test_it_says_so_unasked_only_on_a_terminal(self):
        budget = own_budget(100)
        holder = self.holder(budget, "a").expect("a")
        master, slave = os.openpty()
        self.addCleanup(os.close, master)
        silent, told = self.start(budget, "true"), self.start(budget, "true", stderr=slave)
        os.close(slave)
        self.assertIn(b'"true" waits for', os.read(master, 1000))
        self.release("a")
        self.assert_succeed(holder, silent, told)
        self.assertEqual(silent.stderr, "")

    def test_another_budget_is_another_line(self):
        runs = [self.holder(own_budget(100), name).expect(name) for name in "ab"]
        self.release("a", "b")
        self.assert_succeed(*runs)

    def test_small_jobs_pass_a_large_one_only_as_far_as_they_cannot_starve_it(self):
        budget = own_budget(100)
        first = self.holder(f"{budget} -m 40M", "first").expect("first")
        large = self.assert_waits(self.holder(f"{budget} -m 80M", "large"))
        harmless = self.holder(f"{budget} -m 15M", "harmless").expect("harmless")
        late = self.assert_waits(self.holder(f"{budget} -m 15M", "late"))
        self.release("first")
        large.expect("large")
        self.assertEqual(late.stdout, "")
        self.release("large", "harmless", "late")
        self.assert_succeed(first, large, harmless, late)

    def test_a_run_gives_its_room_back_whichever_of_its_processes_are_killed(self):
        budget = own_budget(100)
        for kill_all in False, True:
            victim = self.holder(budget, "victim").expect("victim")
            waiter = self.assert_waits(self.start(f"-v {budget} -m 100M", "true"))
            for pid in [victim.pid] + [one.pid for one in descendants(victim.pid) if kill_all]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.assert_succeed(waiter)

    def test_a_waiting_run_that_is_ended_or_stopped_holds_up_nobody(self):
        budget = own_budget(100)
        holder = self.holder(f"{budget} -m 10M", "a").expect("a")
        for number in signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP:
            self.write("old.json", "{}")
            large = self.assert_waits(self.start(f"-v {budget} -m 100M", "true", report="old.json"))
            self.assertFalse((self.folder / "old.json").exists())
            small = self.assert_waits(self.start(f"-v {budget} -m 10M", "true"))
            large.send(number)
            self.assert_succeed(small)
            self.assertEqual(large.status, None if number == signal.SIGSTOP else -number)
        large.send(signal.SIGCONT)
        self.release("a")
        self.assert_succeed(holder, large)

    def test_nested_runs_share_their_parents_room_even_if_it_is_the_whole_budget(self):
        budget = own_budget(1000)  # A sanitized launcher itself holds over 50 MiB.
        inner = f"env -i PATH=$PATH {' '.join(self.launcher)} {budget} --history nested"
        self.assert_succeed(self.cgleash(f"{budget} -m 1000M", sh(f"{inner} -m 1000M {inner} -m 1000M true")))
        alone = "sh -c 'mkdir turn && sleep 0.5 && rmdir turn'"
        both = f"for i in 1 2; do $CGLEASH {budget} -m 400M {alone} || touch clash & done; wait; ! test -e clash"
        self.assert_succeed(self.cgleash(f"{budget} -m 640M", sh(both)))

    def test_a_parent_that_is_too_small_for_its_nested_job_runs_again(self):
        job = [*self.launcher, "--label", "inner", "workload", "hog", "60", "sleep", "0.5"]
        self.assert_succeed(self.cgleash(f"{own_budget(300)} -m 40M --retries 2 --label outer", job))

    def test_the_default_budget_is_what_an_enclosing_cgleash_or_the_allocation_leaves(self):
        outer = ["cgleash", *self.launcher[1:], "-m", "160M"]
        for how in {"through": outer}, {"env": {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "160"}}:
            run = self.cgleash(f"--label {next(iter(how))}", "true", **how)
            self.assertTrue(140 * MIB <= run.report.limits.hard_bytes <= 150 * MIB, run)


class Crowd(FitCase):
    def test_runs_that_start_at_once_and_are_killed_at_random_never_share_room_or_lose_it(self):
        dice, budget = random.Random(1), own_budget(100)
        # Only two fit. The kernel drops each one's lock when it ends.
        job = sh("for seat in 1 2; do exec 9>seat-$seat; flock -n 9 && exec sleep 0.05; done; touch crowded")
        runs = [self.start(f"{budget} -m 45M", job, report=False) for _ in range(120)]
        victims = dice.sample(runs, 50)
        for victim in victims:
            time.sleep(dice.uniform(0, 0.05))
            if victim.status is None:
                victim.send(signal.SIGKILL)
        self.assert_succeed(*(run for run in runs if run not in victims))
        self.assertFalse((self.folder / "crowded").exists())
        self.assert_succeed(self.cgleash(f"{budget} -m 100M", "true"))

    def test_the_next_run_removes_the_file_of_runs_that_were_all_killed(self):
        run = self.holder(own_budget(100), "a").expect("a")
        [file] = budget_files(run)
        run.send(signal.SIGKILL)
        wait_until(lambda: not self.live_processes(), "the run's end")
        self.assert_succeed(self.cgleash(own_budget(100), "true"))
        self.assertFalse(file.exists())
