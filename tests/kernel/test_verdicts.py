"""Who killed the job, on cgroup v2. The plainest case of each verdict is in test_scenarios.py."""

import os
import signal
from pathlib import Path

from harness import KILLED, MIB, Case, Concurrent, sh, wait_until
from jobs import SUB_CGROUP
from kernel_log import KernelLog
from processes import alive, process


class OwnLimit(Concurrent):
    def test_the_report_of_a_kill_holds_the_kernels_figures(self):
        run = self.cgleash("-m 64M --timeline t.csv", "workload name athena hog 48 wait-look t.csv hog 150")
        report = self.assert_verdict(run, "memory-limit", KILLED)
        self.assertEqual((report.job.signal, report.job.exit_code), (signal.SIGKILL, None))
        self.assertEqual((report.limits.hard_bytes, report.limits.swap_bytes), (64 * MIB, 0))
        if (self.cgroup.path / "memory.peak").exists():
            self.assert_near(report.memory.peak_bytes, 64)
        else:
            self.assertIsNone(report.memory.peak_bytes)
        self.assert_near(report.memory.need_bytes, 64)
        self.assertEqual(report.memory.largest_processes[0].name, "athena")
        for text in report.summary, report.hold.reason, run.stderr:
            self.assert_mentions(text, "64 MiB", "athena")

    def test_a_shell_sees_137_even_if_the_job_would_exit_0(self):
        run = self.spawn(sh("$CGLEASH -m 64M sh -c 'workload hog 200 & wait; exit 0'; echo $?")).wait()
        self.assertEqual(run.stdout, "137\n")

    def test_no_process_of_the_job_runs_on_after_the_kill(self):
        run = self.cgleash("-m 64M", sh("while :; do echo started; workload hog 200; done"))
        self.assert_verdict(run, "memory-limit", KILLED)
        self.assertEqual(run.stdout, "started\n")

    def test_a_kill_is_known_even_if_the_launcher_was_stopped_meanwhile(self):
        run = self.start("-m 64M", "workload pid job wait-file go hog 200")
        job = self.read_pid("job")
        launchers = set(self.live_processes()) - {job}
        for pid in launchers:
            os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: all(process(pid).state == "T" for pid in launchers), "the launcher to stop")
        self.write("go", "")
        wait_until(lambda: not alive(job), "the job to die")
        for pid in launchers:
            os.kill(pid, signal.SIGCONT)
        self.assert_verdict(run.wait(), "memory-limit", KILLED)

    def test_a_job_that_the_kernel_may_not_kill_is_ended_all_the_same(self):
        run = self.cgleash("-m 64M", "workload oom-score -1000 hog 200", root=True)
        self.assert_verdict(run, "memory-limit", KILLED)

    def test_a_limit_too_small_to_start_in_is_still_a_memory_verdict(self):
        self.assert_verdict(self.cgleash("-m 16K", "workload hog 8"), "memory-limit", KILLED)

    def test_with_on_oom_process_a_killed_main_process_is_a_memory_verdict(self):
        self.assert_verdict(
            self.cgleash("-m 64M --on-oom process", "workload hog 200"), "memory-limit", KILLED
        )

    def test_a_roomy_limit_above_is_named_and_not_blamed(self):
        self.outer.limit(200)
        report = self.assert_verdict(self.cgleash("-m 64M", "workload hog 128"), "memory-limit", KILLED)
        self.assertEqual(report.limits.outer, {"cgroup": self.outer.name, "bytes": 200 * MIB})

    def test_a_pilot_that_survived_its_payload_can_still_reach_its_own_limit(self):
        run = self.cgleash(
            "-m 64M", sh(f"{SUB_CGROUP}; workload pid $sub/cgroup.procs hog 200; exec workload hog 200")
        )
        self.assert_verdict(run, "memory-limit", KILLED)


class InstantHog(Case):
    def test_it_is_a_memory_verdict_200_times_of_200(self):
        # The smaller the limit, the sooner the kill, and the closer the race with the launcher.
        loop = "for n in $(seq 100); do $CGLEASH -q -m 8M --report $0-$n.json workload hog 200; echo $?; done"
        for run in [self.spawn([*sh(loop), name]) for name in "ab"]:
            self.assertEqual(run.wait(patience=600).stdout.split(), ["137"] * 100)
        verdicts = [self.read_report(path).verdict for path in self.folder.glob("*.json")]
        self.assertEqual(verdicts, ["memory-limit"] * 200)


class OuterLimits(Concurrent):
    def assert_outer_limit(self, run, cgroup, mebibytes):
        report = self.assert_verdict(run, "outer-limit", KILLED)
        self.assertEqual(report.limits.outer, {"cgroup": cgroup.name, "bytes": mebibytes * MIB})
        self.assert_mentions(run.stderr, cgroup.name, f"{mebibytes} MiB")

    def start_sibling(self, steps):
        return self.spawn(f"workload {steps}", cgroup=self.make_cgroup(self.outer, f"sibling-{len(self.runs)}"))

    def test_the_parents_limit_is_named(self):
        self.outer.limit(200)
        self.cgroup.limit(64)
        self.assert_outer_limit(self.cgleash("-m 256M", "workload hog 128"), self.cgroup, 64)

    def test_a_job_without_a_limit_is_not_told_to_ask_for_more(self):
        self.outer.limit(64)
        self.assert_outer_limit(self.cgleash("", "workload hog 128"), self.outer, 64)

    def test_of_two_equal_limits_the_parents_runs_out_first(self):
        # It holds the launcher too.
        self.cgroup.limit(64)
        self.assert_outer_limit(self.cgleash("-m 64M", "workload hog 200"), self.cgroup, 64)

    def test_under_an_equal_limit_that_kills_as_a_group_the_jobs_own_runs_out_first(self):
        self.cgroup.limit(64)
        self.cgroup.write("memory.oom.group", 1)
        self.assert_verdict(self.cgleash("-m 64M", "workload hog 200"), "memory-limit", KILLED)

    def test_the_launcher_outlives_a_limit_that_kills_as_a_group(self):
        self.outer.limit(64)
        self.outer.write("memory.oom.group", 1)
        run = self.cgleash("-m 256M", "workload hog 128")
        self.assert_outer_limit(run, self.outer, 64)
        self.assertLess(run.report.limits.hard_bytes, 64 * MIB)
        self.assertIn(self.outer.name, " ".join(run.report.warnings))

    def test_the_launcher_outlives_a_tmpfs_writer(self):
        self.outer.limit(64)
        shm = Path("/dev/shm", self.base.name)
        self.addCleanup(shm.unlink, missing_ok=True)
        self.assert_outer_limit(self.cgleash("-m 256M", f"workload write {shm} 128"), self.outer, 64)

    def test_the_launcher_outlives_many_small_processes(self):
        self.outer.limit(32)
        self.assert_outer_limit(self.cgleash("-m 256M", "workload fork 48 hog 1 sleep 600"), self.outer, 32)

    def test_a_job_killed_for_a_siblings_growth_is_told_of_the_limit_that_ran_out(self):
        self.outer.limit(128)
        self.cgroup.limit(112)
        run = self.start("-m 100M", "workload hog 90 say ready sleep 600").expect("ready")
        self.start_sibling("hog 60").wait()
        self.assert_outer_limit(run.wait(), self.outer, 128)

    def test_a_siblings_death_is_not_the_jobs(self):
        self.outer.limit(64)
        run = self.start("-m 32M", "workload pid job wait-file go raise KILL")
        job, log = self.read_pid("job"), KernelLog()
        self.addCleanup(log.close)
        self.assertEqual(self.start_sibling("hog 200").wait().status, KILLED)
        self.write("go", "")
        run.wait()
        # While the sibling dies, the kernel may look for a second victim. Its log says whether it took the job.
        if job in log.killed():
            self.assert_outer_limit(run, self.outer, 64)
        else:
            self.assertIs(self.assert_verdict(run, "signaled", KILLED).memory.oom_killed, False)

    def test_a_limit_hidden_by_a_cgroup_namespace_gives_outside_memory(self):
        self.outer.limit(64)
        hide = 'umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec workload user 1500 exec "$@"'
        through = ["unshare", "--cgroup", "--mount", *sh(hide), "sh"]
        run = self.cgleash("-m 256M", "workload hog 128", through=through, root=True)
        self.assertEqual(self.assert_verdict(run, "outside-memory", KILLED).limits.enforcement, "cgroup-v2")


class WholeMachine(Case):
    def test_an_ancestors_earlier_kill_is_not_blamed_when_the_machine_runs_out(self):
        self.outer.limit(64)
        run = self.start("-m 8G", "workload say ready wait-file go grow 4000 0").expect("ready")
        self.spawn("workload hog 200", cgroup=self.make_cgroup(self.outer, "sibling")).wait()
        self.assertGreater(self.outer.counters("memory.events.local")["oom"], 0)
        self.outer.limit(16384)
        # Filling the machine takes seconds, so the two kills are not close together.
        self.write("go", "")
        self.assert_verdict(run.wait(), "host-memory", KILLED)

    def test_a_job_is_killed_without_using_the_machines_swap(self):
        def swapped_out():
            return dict(map(str.split, Path("/proc/vmstat").read_text().splitlines()))["pswpout"]

        self.assertGreater(len(Path("/proc/swaps").read_text().splitlines()), 1, "the guest has no swap")
        before = swapped_out()
        self.assert_verdict(self.cgleash("-m 64M", "workload hog 200"), "memory-limit", KILLED)
        self.assertEqual(swapped_out(), before)
