"""What advise learns from each kind of run. Sizes are in MiB."""

import json
import random

from harness import MIB
from runs import POLICIES, AdviceCase, kill, lines_of, run

STEADY = [run(1000 + number % 5) for number in range(30)]
HUMPS = [run(4000 if number % 10 == 3 else 500) for number in range(50)]
LINEAR = [run(100 + 2 * size, input=size) for size in [500, 100, 900, 300, 700, 200, 1000, 400, 800, 600]]


def cut_short(need):
    runs = [run(need, base, need_is="at-least") for base in ("host-memory", "outer-limit", "signaled", "running")]
    runs += [run(need, need_is="at-least", verdict=verdict) for verdict in ("time-limit", "process-limit")]
    return [*runs, run(need, need_is="at-least", job__exit_code=1)]


class Measured(AdviceCase):
    def test_a_steady_need_gets_a_little_spare_and_careful_more(self):
        self.assert_between(self.mib(STEADY), 1100, 1200)
        self.assert_between(self.mib(STEADY, "--policy=thrifty"), 1010, 1090)
        self.assertEqual(self.mib(STEADY), self.mib(STEADY, "--policy=Careful", "--default=64G"))

    def test_one_run_is_trusted_less_than_many(self):
        self.assert_between(self.mib([run(1000)]), 1300, 1400)

    def test_thrifty_starts_at_the_lower_of_two_humps_and_careful_above_both(self):
        first, second, *_ = self.ladder(HUMPS, "--policy=thrifty")
        self.assert_between(first, 500, 600)
        self.assert_between(second, 4000, 4400)
        self.assertGreater(self.mib(HUMPS), 4000)

    def test_each_attempt_gets_more_up_to_the_most(self):
        for policy in POLICIES:
            for runs in STEADY, HUMPS, [kill(100)], [*HUMPS, kill(520)], [kill(9000), *STEADY]:
                ladder = self.ladder(runs, f"--policy={policy}")
                self.assertEqual(ladder, sorted(set(ladder)))
        done = self.call("advise", "-", "--attempt=1000", "--most=3G", stdin="".join(lines_of(STEADY)))
        self.assertEqual(done.stdout, "3072M\n")
        self.assertIn("--most cuts the advice", done.stderr)

    def test_the_request_follows_the_input(self):
        for policy in POLICIES:
            for size in 150, 550, 1000, 4000:
                need = 100 + 2 * size
                self.assert_between(self.mib(LINEAR, f"--policy={policy}", f"--input-size={size}M"), need, need * 1.25)
        self.assertGreater(self.mib(LINEAR), 2100)

    def test_an_input_far_beyond_the_runs_keeps_the_default(self):
        self.assertEqual(self.mib(LINEAR, "--input-size=1T", "--default=100G"), 102400)
        table = f"label,input_bytes,need_bytes\nsim,{1 << 20},{12 << 20}\nsim,{2 << 20},{20 << 20}\n"
        self.assertEqual(self.output("advise", "-", "--input-size=40M", "--default=400M", stdin=table), "400M\n")

    def test_a_line_is_not_carried_on_for_ever_nor_past_where_it_levels_off(self):
        self.assertLess(self.mib(LINEAR, "--input-size=1T"), 25000)
        levelled = [run(min(4 * size, 2000), input=size) for size in range(50, 1001, 50)]
        self.assertLess(self.mib(levelled, "--input-size=5G"), 2600)

    def test_a_larger_input_gets_more_until_the_need_has_proved_flat(self):
        self.assertGreater(self.mib([run(1000, input=10)], "--input-size=20M"), 2000)
        flat = [run(1000, input=size) for size in (10, 50, 20, 40, 30)]
        self.assertEqual(self.mib(flat, "--input-size=5G"), self.mib(flat))

    def test_inputs_that_are_nearly_alike_give_no_steep_line(self):
        history = "label,input_bytes,need_bytes\nfit,1000000000,104857600\nfit,1000000002,104861696\nfit,1000000400,104988672\n"
        self.assert_between(int(self.output("advise", "-", "--input-size=1400M", "--format=mib", stdin=history)), 147, 220)

    def test_careful_leaves_the_default_by_halves_and_thrifty_at_once(self):
        self.assertEqual([self.mib([run(1)] * count, "--default=8G") for count in (1, 2, 3, 12)], [4096, 2048, 1024, 18])
        self.assertEqual(self.mib([run(1)], "--default=8G", "--policy=thrifty"), 10)

    def test_spare_does_not_lift_a_request_above_a_default_that_holds_every_need(self):
        self.assertEqual(self.mib([run(1000, input=10)], "--default=1100M", "--input-size=12M"), 1100)
        self.assertEqual(self.mib([run(1000)], "--default=900M"), 1344)
        self.assertGreater(self.mib(LINEAR, "--default=2200M", "--input-size=2000M"), 4100)

    def test_the_least_raises_the_first_attempt_and_each_next_one_gets_more(self):
        for policy in POLICIES:
            for runs in STEADY, HUMPS, [kill(100)]:
                ladder = self.ladder(runs, f"--policy={policy}", "--least=2G")
                self.assertEqual((ladder[0], ladder), (max(2048, self.mib(runs, f"--policy={policy}")), sorted(set(ladder))))

    def test_the_input_is_measured_as_the_launcher_measures_it(self):
        for name, size in ("in/a", 300), ("in/deep/b", 100), ("c", 150):
            with self.write(name, "").open("wb") as file:
                file.truncate(size * MIB)
        self.assertEqual(self.mib(LINEAR, "--input=in", "--input=c"), self.mib(LINEAR, "--input-size=550M"))
        self.assertIn('cannot measure the input "gone"', self.refusal("advise", "in", "--input=gone", "--default=1G"))

    def test_mapped_files_count(self):
        self.assertGreater(self.mib([run(50, memory__mapped_bytes=2000 * MIB)] * 30, "--policy=thrifty"), 2050)

    def test_a_runtime_keeps_the_room_that_the_launcher_gave_it_and_gains_none(self):
        for policy in POLICIES:
            self.assertEqual(self.mib([run(200, request=1280, advice=1280)] * 9, f"--policy={policy}"), 1280)

    def test_other_labels_do_not_count(self):
        self.assertEqual(self.mib([*STEADY, run(9000, label="other"), kill(9000, label="other")]), self.mib(STEADY))


class Drift(AdviceCase):
    def test_a_need_that_has_fallen_is_followed_but_not_at_once(self):
        for policy in POLICIES:
            self.assertLess(self.mib([run(4000)] * 100 + STEADY, f"--policy={policy}"), 1200)
            self.assertGreater(self.mib([run(4000)] * 100 + STEADY[:3], f"--policy={policy}"), 4000)

    def test_a_need_that_has_risen_is_followed(self):
        self.assertGreater(self.mib([*STEADY, run(4000)]), 4000)
        self.assertGreater(self.mib(STEADY * 5 + [run(4000)] * 8, "--policy=thrifty"), 4000)

    def test_a_steady_rise_is_met_ahead(self):
        rising = [run(1000 + 100 * number) for number in range(12)]
        for policy in POLICIES:
            self.assert_between(self.mib(rising, f"--policy={policy}"), 2200, 2700)

    def test_ever_smaller_inputs_are_no_drift(self):
        shrinking = [run(100 + 2 * size, input=size) for size in range(1000, 0, -10)]
        self.assertGreater(self.mib(shrinking), 2100)
        self.assertGreater(self.mib(shrinking, "--input-size=1000M"), 2100)

    def test_an_old_outlier_is_forgotten(self):
        self.assertGreater(self.mib([run(4000)] + [run(1000)] * 199), 4000)
        self.assertLess(self.mib([kill(4000), run(4000)] + [run(1000)] * 200), 1200)


class Bounds(AdviceCase):
    def test_after_a_kill_the_request_is_what_the_launcher_advised(self):
        for policy in POLICIES:
            self.assertEqual(self.mib([kill(1024)], f"--policy={policy}"), 1536)
            self.assertEqual(self.mib([*STEADY, kill(2048, advice=5120)], f"--policy={policy}"), 5120)
            self.assertEqual(self.mib([kill(1024)], f"--policy={policy}", "--default=4G"), 4096)

    def test_a_kill_lapses_once_the_retry_has_been_measured(self):
        self.assertEqual(self.mib([kill(900, advice=2560), *STEADY]), self.mib(STEADY))

    def test_a_kill_that_nothing_explains_stands(self):
        self.assertEqual(self.mib([kill(2048), *STEADY]), 3072)
        self.assertEqual(self.ladder([kill(2048), *STEADY], "--policy=thrifty")[:2], [self.mib(STEADY, "--policy=thrifty"), 3072])

    def test_a_job_killed_on_the_lower_hump_gets_the_upper_and_no_more(self):
        for request in self.ladder([*HUMPS, kill(544)], "--policy=thrifty")[:2]:
            self.assert_between(request, 4000, 4400)

    def test_a_kill_on_a_large_input_spares_small_ones(self):
        runs = [*LINEAR, kill(4096, input=1500)]
        self.assertEqual(self.mib(runs, "--input-size=1500M"), 6144)
        self.assertLess(self.mib(runs, "--input-size=100M"), 500)

    def test_kills_never_pull_the_advice_down(self):
        dice = random.Random(1)
        for _ in range(12):
            runs = [run(dice.choice([300, 310, 2000]), input=dice.randrange(1, 99)) for _ in range(dice.choice([0, 1, 5, 40]))]
            options = f"--policy={dice.choice(POLICIES)}", "--input-size=50M", "--default=1G"
            before = self.ladder([run(1, label="other"), *runs], *options)
            for _ in range(dice.choice([1, 250])):
                runs.insert(dice.randrange(len(runs) + 1), kill(dice.choice([16, 305, 2500]), input=dice.randrange(1, 999)))
            for old, new in zip(before, self.ladder(runs, *options)):
                self.assertGreaterEqual(new, old)

    def test_runs_that_were_cut_short_never_lower_a_request(self):
        useless = cut_short(5)
        for policy in POLICIES:
            self.assertEqual(self.ladder(STEADY + useless * 20, f"--policy={policy}"), self.ladder(STEADY, f"--policy={policy}"))
        self.assertEqual(self.mib(useless, "--default=777M"), 777)
        self.assertEqual(self.mib(useless), 8192)

    def test_a_need_that_such_a_run_showed_is_a_floor_within_its_request(self):
        for one in cut_short(400):
            self.assert_between(self.mib([run(100)] * 3 + [one] * 3), 400, 512)
            self.assert_between(self.mib([one] + [run(100)] * 30), 400, 512)
        for one in cut_short(8100):
            self.assertEqual(self.mib([*STEADY, one]), 8192)

    def test_a_kill_on_a_suspect_host_raises_nothing(self):
        rows = [(f"k{n % 3}", "COMPLETED", f"n{n % 10}") for n in range(300)]
        rows += [(f"k{n % 3}", "OUT_OF_MEMORY", "n7") for n in range(9)]
        history = "JobID|JobName|State|NodeList|Elapsed|ReqMem|MaxRSS\n" + "".join(
            f"{n}|{name}|{state}|{host}|01:00:00|64G|1G\n" for n, (name, state, host) in enumerate(rows))
        self.assertEqual(self.output("advise", "-", "--label=k0", stdin=history), "1152M\n")

    def test_a_need_that_was_not_all_seen_lowers_nothing(self):
        self.assertEqual(self.mib([run(10, need_is="at-least")] * 9, "--policy=thrifty"), 8192)

    def test_a_schedulers_sample_that_cache_may_have_filled_raises_nothing(self):
        sacct = "JobID|JobName|State|Elapsed|ReqMem|MaxRSS\n1|sim|COMPLETED|01:00:00|1000M|{}M\n"
        condor = 'JobStatus = 4\nExitCode = 0\nJobBatchName = "sim"\nRequestMemory = 1000\nResidentSetSize_RAW = {}000\n'
        for history in sacct, condor:
            self.assertEqual(self.output("advise", "-", stdin=history.format(990)), "1000M\n")
            self.assertRegex(self.output("advise", "-", stdin=history.format(100)), r"\A14\dM")

    def test_a_full_heap_or_a_crawl_raises_the_request_as_a_kill_does(self):
        for exit_code in 0, 1:
            self.assertEqual(self.mib([run(200, request=512, need_is="at-least", advice=1024, job__exit_code=exit_code)]), 1024)


class NewLabel(AdviceCase):
    OTHERS = [run(500, label=name) for name in "abcd"]

    def test_it_gets_the_default_or_a_clear_failure(self):
        self.assertEqual(self.ladder(self.OTHERS, "--default=1000M")[:2], [1000, 1504])
        self.assert_says(self.refusal("advise", "-", "--label=sim", stdin="".join(lines_of(self.OTHERS))),
                         'no run of "sim"', 'It has "a", "b"', "--default")

    def test_thrifty_starts_lower_once_three_other_labels_ask_too_much(self):
        first, second, *_ = self.ladder(self.OTHERS, "--policy=thrifty", "--default=8G")
        self.assertEqual((first, second), (640, 8192))
        self.assertEqual(self.mib(self.OTHERS[:2], "--policy=thrifty", "--default=8G"), 8192)

    def test_one_that_differs_from_an_old_one_only_in_letter_case_is_pointed_out(self):
        done = self.call("advise", "-", "--label=A", "--default=1G", stdin="".join(lines_of(self.OTHERS)))
        self.assertEqual(done.stdout, "1024M\n")
        self.assertIn('has "a", not "A"', done.stderr)

    def test_a_history_that_is_missing_or_empty(self):
        self.assert_says(self.refusal("advise", "history"), "No such file", "--default")
        done = self.call("advise", "history", "--default=2G")
        self.assertEqual((done.stdout, done.stderr), ("2048M\n", 'cgleash-report: there is no history "history" yet.\n'))
        self.assertEqual(self.output("advise", ".", "--label=x", "--default=2G"), "2048M\n")
        self.assertIn("no run to learn from", self.refusal("advise", "."))


class Asking(AdviceCase):
    def test_without_a_label_there_must_be_one_kind_of_job(self):
        self.assertEqual(self.output("advise", "-", stdin="".join(lines_of([run(1000, label=None)]))), "1344M\n")
        self.assert_says(self.refusal("advise", "-", stdin="".join(lines_of([run(1), run(1, label=None)]))),
                         '"sim", "simulate"', "--label")

    def test_verbose_says_why_in_a_sentence(self):
        for runs, options, why in [
            (STEADY, [], "30 runs needed 1000 MiB to 1004 MiB."),
            (LINEAR, ["--input-size=2000M"], "makes 4100 MiB for an input of 2000 MiB, though none had an input above 1000 MiB."),
            (HUMPS, ["--policy=thrifty"], "fits 45 of them"),
            ([run(4000)] * 9 + STEADY, [], "since the need last changed"),
            ([*STEADY, kill(2048)], ["--attempt=2"], "this is attempt 2, and 2 GiB was too little"),
            ([run(200, request=1280, advice=1280)], [], "its runtime"),
            ([run(10, memory__mapped_bytes=90 * MIB)], [], "1 run needed 100 MiB with mapped files"),
            ([run(1, label="other")], ["--default=1G"], "that is the default"),
            ([run(1)], ["--default=1G"], "each run only halves the default"),
            ([run(1)], ["--least=1G"], "the least to ask for"),
        ]:
            done = self.call("advise", "-", "--label=sim", "-v", *options, stdin="".join(lines_of(runs)))
            self.assertRegex(done.stdout, r"\A\d+M\n\Z")
            self.assertRegex(done.stderr, r'\Acgleash-report: ask for [^.]+ for "sim", because [^.]+\.\n\Z')
            self.assertIn(why, done.stderr)

    def test_mistakes_on_the_command_line_are_named(self):
        for options, cause in [("--attempt=0", "first attempt is 1"), ("--attempt=two", "--attempt"), ("--default=2000", "no unit"),
                               ("--default=max", "has a size"), ("--most=0", "too small"), ("--least=2G --most=1G", "above --most"), ("--policy=bold", "careful, thrifty"),
                               ("--format=csv", "classad-map"), ("--input=a --input-size=1", "one of them")]:
            self.assertIn(cause, self.refusal("advise", ".", *options.split(), status=2))


class HistoryFolder(AdviceCase):
    def keep(self, runs, folder="label=sim"):
        for number, line in enumerate(lines_of(runs)):
            self.write(f"history/{folder}/{1_790_000_000 + number}.000000-0.json", line)

    def test_it_gives_what_the_same_reports_give_in_one_file(self):
        dice = random.Random(2)
        runs = [dice.choice([run(dice.randrange(100, 3000)), run(5, "host-memory"), kill(3000)]) for _ in range(900)]
        self.keep(runs)
        for policy in POLICIES:
            for path in "history", "history/label=sim/", ".":
                self.assertEqual(int(self.output("advise", path, "--label=sim", "--format=mib", f"--policy={policy}")),
                                 self.mib(runs, f"--policy={policy}"))

    def test_old_reports_and_other_labels_are_not_even_read(self):
        self.keep([run(1000)] * 200)
        for name in "label=sim/1700000000.000000-0.json", "label=other/1.json", "unlabelled/1.json":
            self.write(f"history/{name}", "damaged")
        self.assertEqual(self.output("advise", "history", "--label=sim"), "1120M\n")

    def test_a_new_label_looks_at_the_others_and_at_commands(self):
        for name in "abcd":
            self.keep([run(500, label=name)], f"label={name}")
        self.keep([run(1000, label=None)], "unlabelled")
        self.assertEqual(self.output("advise", "history", "--label=new", "--default=8G", "--policy=thrifty"), "640M\n")
        self.assertEqual(self.output("advise", "history", "--label=simulate"), "1344M\n")

    def test_a_damaged_report_is_named_and_does_not_stop_a_workflow(self):
        self.keep([run(1000)])
        self.write("history/label=sim/9.json", json.dumps(run(1))[:90])
        done = self.call("advise", "history")
        self.assertEqual(done.stdout, "1344M\n")
        self.assertIn("9.json", done.stderr)
