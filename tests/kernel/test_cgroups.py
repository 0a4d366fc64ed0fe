"""The job's cgroup on v2: where it is made, what is set in it, and that it goes."""

import itertools

from cgroups import Cgroup
from harness import KILLED, MIB, Concurrent, sh, wait_until
from jobs import OWN_CGROUP, cgroup_of, uncached_file

KNOBS = ["memory.max", "memory.high", "memory.low", "memory.swap.max", "memory.oom.group"]
PRINT_KNOBS = sh(f"{OWN_CGROUP}; cd $own; cat {' '.join(KNOBS)}")


class Settings(Concurrent):
    def test_the_job_finds_its_limit_in_its_own_cgroup(self):
        run = self.cgleash("-m 64M", PRINT_KNOBS)
        self.assertEqual(run.stdout.split(), [str(64 * MIB), "max", "0", "0", "1"])

    def test_every_option_reaches_its_file_and_the_report(self):
        run = self.cgleash(
            "-m 60M --margin 4M --soft 75% --protect 25% --swap 8M --on-oom process", PRINT_KNOBS
        )
        sizes = [64 * MIB, 48 * MIB, 16 * MIB, 8 * MIB]
        self.assertEqual(run.stdout.split(), [*map(str, sizes), "0"])
        self.assertEqual(
            [run.report.limits[f"{name}_bytes"] for name in ("hard", "soft", "protect", "swap")], sizes
        )

    def test_the_report_gives_the_limit_that_the_kernel_read_back(self):
        limits = self.cgleash(f"-m {64 * MIB + 1000}B", "workload exit 0").report.limits
        self.assertEqual((limits.requested_bytes, limits.hard_bytes), (64 * MIB + 1000, 64 * MIB))

    def test_a_job_without_a_limit_finds_the_one_above_it(self):
        self.outer.limit(128)
        self.assertEqual(self.cgleash("", PRINT_KNOBS).stdout.split()[0], str(128 * MIB))

    def test_a_job_under_no_limit_at_all_is_only_measured(self):
        run = self.cgleash("", PRINT_KNOBS)
        self.assertEqual(run.stdout.split()[:4], ["max", "max", "0", "max"])
        self.assertEqual((run.report.limits.hard_bytes, run.stderr), (None, ""))

    def test_protected_cache_survives_a_neighbours_streaming(self):
        self.cgroup.limit(64)
        uncached_file(self, "data", 32)
        run = self.start("-m 64M --protect 48M", "workload read data say ready wait-file go").expect("ready")
        callers = Cgroup(f"{self.cgroup.name}/cgleash.callers")
        self.assert_verdict(self.cgleash("-m 1G", "workload write stream 64", cgroup=callers), "exited", 0)
        self.assertGreater(cgroup_of(run).counters("memory.stat")["file"], 30 * MIB)
        self.write("go", "")
        self.assert_verdict(run.wait(), "exited", 0)


class ChangedLimits(Concurrent):
    def test_whatever_root_changes_is_restored_and_reported(self):
        run = self.start("-m 64M --soft 48M --protect 16M", "workload say ready wait-file go").expect("ready")
        job = cgroup_of(run)
        before = [job.read(knob) for knob in KNOBS]
        for knob, value in zip(KNOBS, ["max", "max", 0, "max", 0]):
            job.write(knob, value)
        wait_until(lambda: [job.read(knob) for knob in KNOBS] == before, "the limits to be restored")
        self.write("go", "")
        self.assertEqual(self.assert_verdict(run.wait(), "exited", 0).limits.hard_bytes, 64 * MIB)
        self.assert_mentions(" ".join(event.detail for event in run.events("limit-changed")), *KNOBS)
        self.assertIn("memory.max", run.stderr)

    def test_a_job_that_lifts_its_limit_and_grows_at_once_is_killed(self):
        run = self.cgleash(
            "-m 64M", sh(f"{OWN_CGROUP}; echo max >$own/memory.max; exec workload hog 128 sleep 600")
        )
        self.assertIs(self.assert_verdict(run, "memory-limit", KILLED).limits.changed_by_job, True)

    def test_a_change_just_before_the_end_is_reported(self):
        run = self.cgleash("-m 64M", sh(f"{OWN_CGROUP}; echo max >$own/memory.max"))
        self.assertIs(self.assert_verdict(run, "exited", 0).limits.changed_by_job, True)

    def test_a_job_that_dies_of_lowering_its_limit_is_not_told_to_ask_for_more(self):
        # The limit may be restored before the kernel has chosen a victim, and then the job lives on.
        lower = "read _; while :; do echo 16M >$own/memory.max; done"
        run = self.cgleash("-m 256M", sh(f"{OWN_CGROUP}; workload hog 64 say ready sleep 600 | {{ {lower}; }}"))
        self.assert_verdict(run, "inner-limit", KILLED)


class Placement(Concurrent):
    def assert_refused(self, options, *facts, **how):
        run = self.cgleash(f"-m 64M {options}", "workload say started", **how)
        self.assertEqual(run.stdout, "")
        for text in self.assert_verdict(run, "not-started", 125).summary, run.stderr:
            self.assert_mentions(text, *facts)

    def delegated_child(self, leaf):
        child = self.make_cgroup(self.cgroup, leaf)
        child.delegate()
        return child

    def test_the_job_is_alone_in_a_fresh_cgroup_from_its_first_instruction(self):
        run = self.cgleash("-m 64M", sh(f"{OWN_CGROUP}; echo $own $$; exec cat $own/cgroup.procs"))
        path, pid, *members = run.stdout.split()
        job = cgroup_of(run)
        self.assertEqual((path, members, job.path.parent), (str(job.path), [pid], self.cgroup.path))
        self.assertFalse(job.path.exists())

    def test_a_shell_that_shares_the_cgroup_is_put_back(self):
        run = self.spawn(
            sh("$CGLEASH -q -m 64M --report r.json workload hog 200; cat /proc/self/cgroup")
        ).wait()
        report = self.read_report("r.json")
        self.assertEqual((report.verdict, report.limits.enforcement), ("memory-limit", "cgroup-v2"))
        self.assertEqual(
            (run.stdout, self.cgroup.read("cgroup.subtree_control")), (f"0::{self.cgroup.name}\n", "")
        )

    def test_a_parent_can_be_named_in_either_spelling(self):
        shell, jobs = self.delegated_child("shell"), self.delegated_child("jobs")
        for spelling in jobs.name, jobs.path, f"{jobs.path}/":
            with self.subTest(spelling):
                run = self.cgleash(f"-m 64M --cgroup {spelling}", "cat /proc/self/cgroup", cgroup=shell)
                self.assertRegex(run.stdout, rf"\A0::{jobs.name}/cgleash-\d+\n\Z")

    def test_a_named_parent_that_does_not_work_is_an_error(self):
        self.assert_refused("--cgroup /no/such", "/no/such", "--cgroup")
        self.assert_refused("--cgroup /scratch", "/scratch")
        self.assert_refused(f"--cgroup {self.outer.name}", self.outer.name, "root")

    def test_a_named_parent_outside_an_enclosing_limit_is_refused(self):
        shell, jobs = self.delegated_child("shell"), self.delegated_child("jobs")
        shell.limit(128)
        self.assert_refused(f"--cgroup {jobs.name}", shell.name, "128 MiB", cgroup=shell)

    def test_without_delegation_it_polls_and_says_why_in_one_line(self):
        roots = self.make_cgroup(self.outer, "roots")
        run = self.cgleash("-m 64M", "workload exit 0", cgroup=roots)
        self.assertEqual(self.assert_verdict(run, "exited", 0).limits.enforcement, "poll")
        (line,) = run.stderr.splitlines()
        self.assert_mentions(line.lower(), "poll", roots.name, "root")
        self.assert_verdict(
            self.cgleash("-m 64M", "workload hog 128 sleep 600", cgroup=roots), "memory-limit", KILLED
        )

    def test_without_delegation_or_a_limit_it_says_nothing(self):
        run = self.cgleash("", "workload exit 0", cgroup=self.make_cgroup(self.outer, "roots"))
        self.assertEqual((run.status, run.stderr), (0, ""))

    def test_without_delegation_enforce_kernel_refuses_to_run(self):
        roots = self.make_cgroup(self.outer, "roots")
        self.assert_refused("--enforce kernel", roots.name, "root", cgroup=roots)

    def test_poll_and_off_write_no_cgroup_even_where_they_could(self):
        for mode in "poll", "off":
            with self.subTest(mode):
                script = f"cat /proc/self/cgroup; find {self.cgroup.path} -mindepth 1 -type d"
                run = self.cgleash(f"-m 64M --enforce {mode}", sh(script))
                self.assertEqual((run.stdout, run.stderr), (f"0::{self.cgroup.name}\n", ""))


class Removal(Concurrent):
    def test_a_daemon_and_a_frozen_sub_cgroup_are_killed_counted_and_removed(self):
        script = f"""{OWN_CGROUP}; mkdir -p $own/a/b
                     workload daemon pid daemon sleep 600
                     workload daemon pid $own/a/b/cgroup.procs pid frozen sleep 600
                     workload wait-file daemon wait-file frozen; echo 1 >$own/a/cgroup.freeze"""
        run = self.cgleash("-m 64M", sh(script))
        self.assertFalse(cgroup_of(run).path.exists())
        self.assertEqual(self.assert_verdict(run, "exited", 0).job.leftover_processes, 2)

    def test_no_mix_of_options_leaves_anything_even_with_a_missing_program(self):
        choices = [
            "-m 64M",
            "--soft 32M --on-soft stop",
            "--protect 8M --swap 8M",
            "--on-oom process --timeline t.csv",
        ]
        script = ""
        for mix in itertools.product(*([choice, ""] for choice in choices)):
            for program in "workload exit 0", "./missing":
                script += (
                    f"$CGLEASH --report r.json {' '.join(mix)} {program}; echo $? {self.cgroup.path}/*/\n"
                )
        nothing = f"{self.cgroup.path}/*/"
        self.assertEqual(
            self.spawn(sh(script)).wait().stdout.splitlines(), [f"0 {nothing}", f"127 {nothing}"] * 16
        )
