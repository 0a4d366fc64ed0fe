"""What cgleash-fit asks for, when it runs a job again, and what it remembers."""

import json
import os
import signal
import stat
import subprocess

from fit_case import FitCase, own_budget
from harness import BIN, KILLED, MIB, sh

NEEDS_100 = "workload hog 100 sleep 0.3"


class Requests(FitCase):
    def test_with_no_options_it_runs_the_job_silently_under_the_commands_name(self):
        self.write("align.sh", "exit 3\n")
        run = self.cgleash("", "nice sh ./align.sh sample.fq")
        self.assertEqual((self.assert_verdict(run, "exited", 3).job.label, run.stderr), ("sh align.sh", ""))

    def test_a_file_is_no_part_of_the_label(self):
        self.write("xaa", "")
        for command, label in ("sort xaa", "sort"), ("echo xab", "echo xab"), ("sh xaa", "sh xaa"):
            self.assertEqual(self.cgleash(own_budget(64), command).report.job.label, label)

    def test_no_heap_size_is_advised_from_a_request_that_will_change(self):
        run = self.cgleash(own_budget(100), "workload name java threads 4 hog 8 sleep 1")
        self.assertIn("Give it a heap size of its own.", run.stderr)

    def test_without_retries_a_new_label_gets_the_whole_budget_and_each_run_halves_that(self):
        budget = own_budget(1024)
        for _ in range(5):
            self.assert_succeed(self.cgleash(budget, NEEDS_100))
        requests = self.requests()
        self.assertEqual([size // 8 for size in requests[:3]], [128, 64, 32])
        self.assertTrue(100 < requests[-1] < 160, requests)

    def test_the_request_is_what_advise_gives(self):
        budget = own_budget(1024)
        for options, policy in ("", "careful"), ("--retries 2", "thrifty"):
            for _ in range(3):
                advised = subprocess.run(
                    [BIN / "cgleash-report", "advise", self.history, "--label", policy, "--default", "300M",
                     "--policy", policy, "--format", "mib"], capture_output=True, check=True).stdout
                run = self.cgleash(f"{budget} --label {policy} --default 300M {options}", NEEDS_100)
                self.assertEqual(run.report.limits.requested_bytes, int(advised) * MIB)

    def test_a_run_that_waits_asks_for_what_is_known_when_it_starts(self):
        budget = own_budget(1024)
        first = self.holder(budget, "a", 30).expect("a")
        second = self.assert_waits(self.start(f"-v {budget} --label a", "true"))
        self.release("a")
        self.assert_succeed(first, second)
        self.assertEqual(second.report.limits.requested_bytes // MIB // 8, 64)

    def test_a_margin_a_fixed_soft_limit_and_an_input_work_as_with_cgleash(self):
        self.write("input", "12345")
        run = self.cgleash(f"{own_budget(1024)} --default 20M --soft 100M --margin 10% --input input", "true")
        limits = run.report.limits
        self.assertEqual((limits.requested_bytes, limits.hard_bytes, run.report.job.input_bytes),
                         (100 * MIB, 110 * MIB, 5))

    def test_bad_options_are_named(self):
        for options, words in (("--retries -1", "--retries: "), ("--budget 4", "no unit"), ("--default 0", "no job"),
                               ("--budgte 1G", "Did you mean --budget"), ("--overbook --enforce off", "--overbook")):
            run = self.spawn([*self.launcher, *options.split(), "touch", "ran"]).wait()
            self.assertEqual((run.status, (self.folder / "ran").exists()), (125, False), run)
            self.assertIn(words, run.stderr)


class Refusals(FitCase):
    def assert_refused(self, options, command):
        run = self.cgleash(options, command)
        self.assertIn("more than the whole budget of ", self.assert_verdict(run, "not-started", 125).summary)

    def test_a_request_above_the_budget_is_refused_without_waiting(self):
        budget = own_budget(100)
        holder = self.holder(budget, "a").expect("a")
        for size in "102M", "max":
            self.assert_refused(f"{budget} -m {size}", "true")
        self.release("a")
        self.assert_succeed(holder)

    def test_so_is_a_job_that_has_needed_more_but_no_other_job_of_its_label(self):
        for label in "", "--label big":
            self.assert_succeed(self.cgleash(f"{own_budget(300)} {label}", NEEDS_100))
            self.assert_refused(f"{own_budget(64)} {label}", NEEDS_100)
            self.assert_succeed(self.cgleash(f"{own_budget(64)} {label}", "workload hog 5"))
            self.assert_verdict(self.cgleash(f"{own_budget(64)} {label} -m 10M", NEEDS_100), "memory-limit", KILLED)

    def test_a_kill_at_the_whole_budget_is_proof_only_for_that_very_job(self):
        options = f"{own_budget(64)} --retries 5 --label task"
        script = self.write("task", 'exec workload hog "${NEED:-100}" sleep 0.3\n')
        run = self.cgleash(options, "sh task")
        self.assert_verdict(run, "memory-limit", KILLED)
        self.assertIn("it had the whole budget", run.stderr)
        self.assert_refused(options, "sh task")
        self.assert_succeed(self.cgleash(options, "sh task", env={"NEED": "5"}))
        script.write_text("true\n")
        self.assert_succeed(self.cgleash(options, "sh task"))


class Retries(FitCase):
    def test_a_job_that_memory_ended_runs_again_with_more_and_the_next_needs_no_retry(self):
        options = f"{own_budget(1024)} --default 20M --retries 3"
        self.assert_verdict(self.cgleash(options, NEEDS_100), "exited", 0)
        *killed, last = self.verdicts()
        self.assertEqual((set(killed), last, self.requests()[0]), ({"memory-limit"}, "exited", 20))
        self.assertEqual(self.cgleash(options, NEEDS_100).stderr, "")

    def test_attempts_within_one_second_all_count_in_a_summary(self):
        self.cgleash(f"{own_budget(1024)} -m 4M --retries 5", "workload grow 120 1 sleep 0.1")
        summary = subprocess.run([BIN / "cgleash-report", "summary", self.history, "--format=json"],
                                 capture_output=True, check=True)
        [group] = json.loads(summary.stdout)["groups"]
        self.assertGreater(len(self.attempts()), 2)
        self.assertEqual(group["verdicts"], {"exited": 1, "memory-limit": len(self.attempts()) - 1})

    def test_there_are_no_more_attempts_than_were_asked_for(self):
        for retries in 0, 2:
            run = self.cgleash(f"{own_budget(1024)} -m 8M --retries {retries} --label {retries}", "workload hog 500")
            self.assert_verdict(run, "memory-limit", KILLED)
            self.assertEqual(self.verdicts(retries), ["memory-limit"] * (retries + 1))

    def test_a_job_that_outlives_a_kill_runs_again_only_if_it_then_fails(self):
        for status, attempts in (0, 1), (1, 2):
            script = f"workload hog 60 sleep 0.5 || exit {status}"
            options = f"{own_budget(1024)} -m 40M --retries 3 --on-oom process --label {status}"
            self.assert_succeed(self.cgleash(options, sh(script)))
            self.assertEqual(self.verdicts(status), ["exited"] * attempts)

    def test_no_other_job_runs_again(self):
        for number, (options, script, status) in enumerate([
            ("", "exit 137", 137), ("", "kill -9 $$", KILLED), ("", "exit 1", 1), ("--time 200ms", "sleep 60", 124),
            ("--soft 10M --on-soft stop", "workload hog 20 sleep 60", KILLED),
        ]):
            run = self.cgleash(f"{own_budget(256)} --retries 3 --overbook --label {number} {options}", sh(script))
            self.assertEqual((run.status, len(self.attempts(number))), (status, 1), run)

    def test_a_job_that_was_asked_to_end_does_not_run_again_unless_it_is_under_nohup(self):
        for name, before, attempts in ("TERM", "", 1), ("HUP", "ignore HUP", 2):
            run = self.start(f"{own_budget(1024)} -m 32M --retries 1 --label {name}",
                             f"workload ignore {name} say ready wait-file {name} hog 40 sleep 1", before=before)
            run.expect("ready").send(signal.Signals[f"SIG{name}"])
            self.release(name)
            run.wait()
            self.assertEqual(len(self.attempts(name)), attempts, run)


class History(FitCase):
    def test_the_default_is_private_and_lies_in_the_home_without_the_variable(self):
        home = self.base / "home"
        home.mkdir()
        self.assert_succeed(self.cgleash(own_budget(64), "true", env={"XDG_STATE_HOME": "", "HOME": str(home)}))
        [report] = home.glob(".local/state/cgleash/history/label=true/*")
        self.assertEqual({stat.S_IMODE(folder.stat().st_mode) for folder in report.parents[:3]}, {0o700})

    def test_a_job_still_runs_if_it_cannot_be_written(self):
        run = self.cgleash(own_budget(64), "true", env={"XDG_STATE_HOME": "/dev/null"})
        self.assert_succeed(run)
        self.assertIn("Nothing is learnt", run.stderr)

    def fill(self, folder, count):
        text = next(self.history.glob("label=true/*")).read_text()
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            (folder / f"{number:010}.json").write_text(text)

    def test_it_keeps_the_newest_reports_of_the_labels_that_ran_last(self):
        budget = own_budget(64)
        self.cgleash(budget, "true")
        self.fill(self.history / "label=true", 450)
        self.cgleash(budget, "true")
        names = sorted(path.name for path in self.history.glob("label=true/*"))
        self.assertEqual((len(names), names[0]), (400, f"{52:010}.json"))
        for number in range(500):
            self.fill(self.history / f"label={number}", 1)
            os.utime(self.history / f"label={number}", (number, number))
        self.cgleash(f"{budget} --label new", "true")
        kept = {path.name[6:] for path in self.history.iterdir()}
        self.assertEqual(kept, {"true", "new", *map(str, range(117, 500))})

    def test_a_history_that_is_named_loses_nothing_and_a_damaged_report_is_passed_over_silently(self):
        self.cgleash(own_budget(64), "true")
        self.fill(self.folder / "own/label=true", 450)
        self.write("own/label=true/damaged.json", "{")
        run = self.cgleash(f"{own_budget(64)} --history own", "true")
        self.assertEqual((run.status, run.stderr, len(os.listdir(self.folder / "own/label=true"))), (0, "", 452))
