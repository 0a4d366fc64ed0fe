"""Which program held the memory, and when.

The pipelines mark each step with STEP=NAME in its environment. That is the name to expect, and it lets the test add
up the kernel's shares of the step's processes for itself.
"""

import contextlib
import json
import shutil
import time
from collections import Counter
from pathlib import Path

from harness import IN_GUEST, KILLED, MIB, PATIENCE, Concurrent, sh
from processes import process

PROGRAMS = Path(__file__).resolve().parents[1] / "programs"
PRELUDE = """
set -e
held() { head -c1 >/dev/null; sleep "$HOLD"; cat >/dev/null; }
py() { script=$1; shift; STEP="python3 $script" python3 "$script" "$@"; }
pl() { STEP="perl $1" perl "$@"; }
"""
PERL = "my $kept = ''; vec($kept, $ARGV[0] * 2**20, 8) = 1; select(undef, undef, undef, $ENV{HOLD});\n"
PERL_FORKS = (
    "my ($all, $own) = ('', ''); vec($all, 40 * 2**20, 8) = 1; my $worker = 0;\n"
    "for (1..3) { $worker = !fork(); last if $worker; }\n"
    "$0 = 'worker token=hunter2' if $worker; vec($own, 8 * 2**20, 8) = 1;\n"
    "select(undef, undef, undef, $ENV{HOLD} + 0.3); 1 while wait() > 0;\n"
)
NODE = "globalThis.kept = Buffer.alloc(process.argv[2] << 20, 1); setTimeout(() => {}, process.env.HOLD * 1000);\n"


def sizes_in(path):
    rows = (line.split() for line in path.read_text().splitlines())
    return {row[0][:-1]: int(row[1]) * 1024 for row in rows if row[-1] == "kB"}


def step_of(pid):
    return [one[5:] for one in Path(f"/proc/{pid}/environ").read_text().split("\0") if one.startswith("STEP=")]


class StepsCase(Concurrent):
    together = 2 if IN_GUEST else 1

    def setUp(self):
        super().setUp()
        self.environment["HOLD"] = "1" if self.backend == "poll" else "2"
        for name in "prep.py", "call.py", "plot.py":
            shutil.copy(PROGRAMS / "stage.py", self.folder / name)
        self.write("count.pl", PERL)
        self.write("merge.pl", PERL)

    def programs(self, run):
        return {program.name: program for program in run.report.memory.programs}


class Pipelines(StepsCase):
    def true_sizes(self):
        sizes = Counter()
        for pid in self.live_processes():
            with contextlib.suppress(OSError, KeyError, AttributeError):
                folder = Path(f"/proc/{pid}")
                # One that gives itself a title writes over its environment.
                step = step_of(pid) or step_of(process(pid).parent)
                if step:
                    shares, status = sizes_in(folder / "smaps_rollup"), sizes_in(folder / "status")
                    sizes[step[0]] += shares["Pss_Anon"] + shares["Pss_Shmem"] + status["VmPTE"]
        return sizes

    def check(self, script, largest, runs=None):
        """Runs the pipeline. The truth is the most that two readings in a row show."""
        run = self.start("-m 700M", ["bash", "-c", PRELUDE + script])
        truth, last = Counter(), Counter()
        deadline = time.monotonic() + 2 * PATIENCE
        while run.status is None and time.monotonic() < deadline:
            now = self.true_sizes()
            truth |= now & last
            last = now
            time.sleep(0.2 if IN_GUEST else 0.1)
        report = self.assert_verdict(run, "exited", 0)
        programs = self.programs(run)
        self.assertEqual((max(truth, key=truth.get), report.memory.programs[0].name), (largest, largest), run)
        for name, size in truth.items():
            self.assertIn(name, programs, run)
            self.assertAlmostEqual(programs[name].peak_bytes, size, delta=max(3 * MIB, size / 20), msg=f"{name} {run}")
            self.assertEqual(programs[name].runs, (runs or {}).get(name, 1), run)
            self.assertLessEqual(programs[name].peak_bytes, report.memory.need_bytes, run)
            self.assertGreater(programs[name].running_seconds, float(self.environment["HOLD"]) / 2, run)
        return run

    def assert_set_the_peak(self, run, words):
        shown = self.spawn(["cgleash-report", "show", run.report_path]).wait().stdout
        self.assertIn(words, " ".join(shown.split()))

    def numbers(self, mebibytes):
        self.write("numbers", "".join(f"{number * 7919 % 10007:10239}\n" for number in range(mebibytes * 100)))

    def test_two_python_stages(self):
        run = self.check("py prep.py alone 30 0; py call.py alone 90 0", "python3 call.py")
        prep, call = self.programs(run)["python3 prep.py"], self.programs(run)["python3 call.py"]
        self.assertLess(prep.start_seconds, prep.end_seconds)
        self.assertLessEqual(prep.end_seconds, call.start_seconds)
        self.assertLessEqual(call.end_seconds, run.report.job.wall_seconds)
        self.assert_set_the_peak(run, "python3 call.py set the peak, for")

    def test_small_steps_after_a_large_one(self):
        self.check("pl count.pl 200; pl merge.pl 12; py plot.py copying 10 5 2", "perl count.pl")

    def test_a_pool_of_forks_that_share(self):
        run = self.check("py prep.py alone 110 0; py call.py fork 60 5 4", "python3 prep.py")
        self.assert_set_the_peak(run, "python3 prep.py set the peak")

    def test_a_pool_that_is_larger_than_any_process(self):
        self.check("py prep.py alone 60 0; py call.py fork 5 25 4", "python3 call.py")

    def test_a_pool_that_copies_what_it_shares(self):
        self.check("py call.py copying 40 30 3; pl count.pl 100", "python3 call.py")

    def test_a_pool_of_spawned_workers(self):
        run = self.check("pl count.pl 50; py call.py spawn 5 25 2", "python3 call.py")
        self.assertNotIn("python3", self.programs(run))

    def test_a_pool_from_a_fork_server(self):
        self.check("py call.py forkserver 5 25 2; pl count.pl 40", "python3 call.py")

    def test_a_pool_in_shared_memory(self):
        self.check("py call.py mapped 50 0 3; pl count.pl 90", "perl count.pl")

    def test_two_pools_at_once_that_share_in_different_ways(self):
        # Each holds on until the other has surely started.
        self.environment["HOLD"] = "8" if IN_GUEST else "2"
        run = self.check("py prep.py fork 70 2 3 & py call.py copying 30 30 3; wait", "python3 call.py")
        self.assert_set_the_peak(run, "python3 call.py and python3 prep.py set the peak together")

    def test_threads(self):
        self.check("py call.py threads 10 20 4; pl count.pl 30", "python3 call.py")

    def test_two_steps_at_once_set_a_peak_that_neither_has_alone(self):
        run = self.check("pl count.pl 80; pl merge.pl 60 | STEP='workload' workload hog 55 sleep $HOLD",
                         "perl count.pl")
        self.assert_set_the_peak(run, "perl merge.pl and workload set the peak together")

    def test_a_loop_counts_its_runs(self):
        run = self.check("for size in 20 60 40; do pl count.pl $size; sleep $HOLD; done", "perl count.pl",
                         {"perl count.pl": 3})
        count = self.programs(run)["perl count.pl"]
        self.assertLess(count.running_seconds, count.end_seconds - count.start_seconds - 1)

    def test_sort_in_a_pipe(self):
        self.numbers(50)
        self.check("pl count.pl 20; cat numbers | STEP=sort sort -S 300M --parallel=1 | held", "sort")

    def test_awk_tail_and_page_cache(self):
        self.numbers(30)
        self.check("""cp numbers copy; cat numbers copy | STEP=tail tail -n 9000 | held
                      STEP=awk awk '{ kept[NR] = $0 } END { for (i in kept) print kept[i] }' numbers | held""", "tail")

    def test_a_parallel_make(self):
        self.write("Makefile", "all: a b c\n\tSTEP='perl merge.pl' perl merge.pl 50\n"
                               "a b c:\n\tSTEP='perl count.pl' HOLD=3 perl count.pl 30\n")
        self.check("make -s -j3", "perl count.pl", {"perl count.pl": 3})

    def test_xargs(self):
        self.check("""printf '20\\n25\\n' | xargs -P2 -n1 env STEP='perl count.pl' HOLD=3 perl count.pl
                      pl merge.pl 30""", "perl count.pl", {"perl count.pl": 2})

    def test_perl_workers_that_rename_themselves(self):
        self.write("forks.pl", PERL_FORKS)
        run = self.check("pl forks.pl; pl count.pl 90", "perl count.pl")
        self.assertNotIn("hunter2", json.dumps(run.report.memory.programs))

    def test_java(self):
        self.assertEqual(self.spawn(["javac", "-J-Xint", "-d", ".", PROGRAMS / "Stage.java"]).wait(600).status, 0)
        self.check("""pl count.pl 30
                      STEP='java Stage' java -Xint -XX:+UseSerialGC -Xms200m -Xmx200m -Dkey=hunter2 -cp . Stage 40""",
                   "java Stage")

    def test_node(self):
        self.write("index.js", NODE)
        self.check("STEP='node index.js' node --no-warnings index.js 70; pl count.pl 30", "node index.js")

    def test_scripts_behind_wrappers_and_an_exec(self):
        self.write("annotate", "#!/usr/bin/env perl\n" + PERL, 0o755)
        self.write("first.pl", PERL + "$ENV{STEP} = 'perl merge.pl'; exec 'perl', 'merge.pl', 70;\n")
        self.check("""timeout 600 nice env STEP='perl annotate' ./annotate 40
                      setarch -R env STEP='perl first.pl' perl first.pl 20""", "perl merge.pl")

    def test_subcommands(self):
        # The workload's own steps stand in for those of a program that always takes one.
        shutil.copy(shutil.which("workload", path=self.environment["PATH"]), self.folder / "samtools")
        self.check("STEP='samtools hog' ./samtools hog 30 sleep $HOLD; "
                   "STEP='samtools gulp' ./samtools gulp 60 sleep $HOLD", "samtools gulp")


class Kills(StepsCase):
    def killed(self, script, options="-m 96M"):
        run = self.cgleash(options, sh(script))
        self.assert_verdict(run, "memory-limit", KILLED)
        return run

    def test_the_summary_names_the_stage_that_was_killed_and_not_an_earlier_one(self):
        self.write("leak.pl", "my @kept; while (1) { push @kept, 'x' x 2**20; select(undef, undef, undef, 0.01) }\n")
        run = self.killed("perl count.pl 70; perl leak.pl --token hunter2; echo done")
        self.assertIn("Largest process: perl leak.pl (", run.report.summary)
        self.assertIn("perl leak.pl", run.stderr)
        self.assertNotIn("hunter2", run.stderr)
        self.assertEqual(run.report.memory.programs[0].name, "perl leak.pl", run)

    def test_workers_are_named_together(self):
        run = self.killed("perl count.pl 60; workload fork 3 grow 100 40 sleep 60; echo done")
        self.assertRegex(run.report.summary, r"Largest program: workload \(\d+ MiB in 4 processes\)")

    def test_a_steady_step_is_not_named_without_the_one_that_grew_beside_it(self):
        run = self.killed("workload name steady hog 60 pid ready sleep 60 | "
                          "workload name leaky wait-file ready grow 99 30")
        self.assertRegex(run.report.summary, r"Largest process: steady \(6\d MiB\), then leaky \(\d+ MiB\)")

    def test_a_job_that_goes_on_names_the_step_that_it_lost(self):
        run = self.cgleash("-m 96M --on-oom process", sh("workload name leaky grow 200 10; perl count.pl 20; exit 0"))
        self.assertRegex(self.assert_verdict(run, "exited", 0).summary, r"lost a process.* leaky \(\d+ MiB\)")
        self.assert_near(self.programs(run)["perl count.pl"].peak_bytes, 21, run)


class Bounds(StepsCase):
    def test_no_argument_is_in_a_name(self):
        script = """perl -e 'sleep 2' hunter2 & sh -c 'sleep 2; :' hunter2 & perl count.pl 9 hunter2 &
                    bash -c 'exec -a hunter2 sleep 2' & echo 'sleep 2' | perl - hunter2 &
                    workload say hunter2 sleep 2; wait"""
        run = self.cgleash("", sh(script))
        self.assertEqual(set(self.programs(run)) - {"bash"}, {"sh", "sleep", "perl", "perl count.pl", "workload"}, run)

    def test_a_spike_between_two_looks_is_that_of_its_process(self):
        run = self.cgleash("-m 256M", sh("perl count.pl 40; workload hog 8 sleep 2.5 spike 70 1 sleep 2.5; :"))
        self.assertEqual(run.report.memory.programs[0].name, "workload", run)
        self.assertAlmostEqual(run.report.memory.programs[0].peak_bytes / MIB, 78, delta=4, msg=run)
        self.assertAlmostEqual(run.report.memory.largest_processes[0].bytes / MIB, 78, delta=4, msg=run)

    def test_many_different_programs_leave_a_short_table(self):
        for number in range(40):
            self.write(f"step{number}.sh", "sleep 2.5; :\n")
        run = self.cgleash("-m 256M", sh("perl count.pl 30; for step in step*.sh; do sh $step & done; wait"))
        names = [program.name for program in run.report.memory.programs]
        self.assertEqual((len(names), names[0]), (20, "perl count.pl"))
