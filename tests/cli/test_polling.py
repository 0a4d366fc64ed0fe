"""The limit where there is no cgroup."""

import os

from harness import KILLED, MIB, Case, sh


class Polling(Case):
    backend = "poll"

    def assert_killed(self, command):
        run = self.cgleash("-m 64M --timeline t.csv", command)
        report = self.assert_verdict(run, "memory-limit", KILLED)
        self.assertEqual([event.event for event in report.events], ["limit-kill"])
        self.assertIs(report.memory.oom_killed, True)
        self.assertGreater(report.memory.need_bytes, 64 * MIB)
        return run

    def assert_needs(self, mebibytes, command, options="-m 64M"):
        run = self.cgleash(options, command)
        report = self.assert_verdict(run, "exited", 0)
        self.assert_near(report.memory.need_bytes, mebibytes, run)
        self.assertEqual(run.stderr, "")
        return report

    def test_a_job_over_its_limit_is_killed(self):
        self.assert_killed("workload hog 200 sleep 600")

    def test_a_job_that_grows_after_a_long_quiet_is_killed(self):
        self.assert_killed("workload hog 8 sleep 2 grow 200 5 sleep 600")

    def test_a_shell_that_would_exit_0_after_losing_its_child_ends_with_it(self):
        self.assert_killed(sh("workload hog 200 sleep 600 & wait; exit 0"))

    def test_a_loop_that_restarts_its_hog_ends_at_the_first_kill(self):
        run = self.assert_killed(sh("while :; do workload say started hog 200 sleep 600; done"))
        self.assertEqual(run.stdout, "started\n")

    def test_a_daemon_counts(self):
        self.assert_killed(sh("workload daemon hog 200 sleep 600; sleep 600"))

    def test_small_processes_add_up(self):
        self.assert_killed("workload fork 11 hog 8 sleep 600")

    def test_pages_that_forks_copy_add_up(self):
        self.assert_killed("workload hog 40 fork 3 wait-look t.csv dirty sleep 600")

    def test_page_tables_count(self):
        self.assert_needs(100, "workload tables 100 sleep 1", "-m 256M")
        self.assert_killed("workload tables 100 sleep 600")

    def test_a_pool_that_is_over_its_limit_for_some_seconds_is_killed(self):
        pool = "workload fork 31 hog 12 meet 32 sleep 1 hog 23 meet 64 sleep 3"
        for _ in range(5):
            self.assert_verdict(self.cgleash("-m 700M", pool), "memory-limit", KILLED)

    def test_a_memfd_counts_only_if_the_job_made_it(self):
        self.assert_killed("workload memfd 100 sleep 600")
        with open(os.memfd_create("handed"), "wb") as handed:
            handed.write(bytes(100 * MIB))
            handed.flush()
            job = f"workload hog 16 attach-fd {handed.fileno()} sleep 1"
            run = self.cgleash("-m 64M", job, pass_fds=[handed.fileno()])
        self.assert_near(self.assert_verdict(run, "exited", 0).memory.need_bytes, 16, run)

    def test_shared_memory_counts(self):
        self.assert_killed("workload share 100 sleep 600")

    def test_a_steady_job_is_measured(self):
        report = self.assert_needs(40, "workload name steady hog 40 sleep 1")
        self.assertEqual(report.memory.largest_processes[0].name, "steady")
        self.assert_near(report.memory.largest_processes[0].bytes, 40)

    def test_pages_that_forks_share_count_once(self):
        self.assert_needs(48, "workload hog 48 fork 4 sleep 1")

    def test_shared_memory_counts_once(self):
        report = self.assert_needs(48, "workload share 48 fork 4 dirty sleep 1")
        self.assert_near(report.memory.shared_bytes, 48)

    def test_page_cache_does_not_count_even_when_mapped(self):
        self.assert_needs(16, "workload hog 16 write data 128 read data thrash data 1")

    def test_a_job_is_not_killed_for_memory_that_it_freed_lazily(self):
        job = "workload hog 40 wait-look t.csv free-lazily hog 40 wait-look t.csv"
        run = self.cgleash("-m 64M --timeline t.csv", job)
        self.assertLessEqual(self.assert_verdict(run, "exited", 0).memory.need_bytes, 64 * MIB)
        self.assertEqual(run.stderr, "")

    def test_lazily_freed_memory_counts_again_once_it_is_written(self):
        self.assert_killed("workload hog 40 free-lazily hog 40 wait-look t.csv dirty sleep 600")

    def test_with_on_oom_process_only_the_largest_process_is_killed(self):
        run = self.cgleash(
            "-m 64M --on-oom process", sh("workload hog 200 sleep 600 || workload hog 16 say retried")
        )
        self.assert_verdict(run, "exited", 0)
        self.assertEqual((run.stdout, len(run.events("limit-kill"))), ("retried\n", 1))

    def test_with_on_oom_process_a_victim_that_has_just_exited_does_not_end_the_job(self):
        script = """for i in $(seq 100); do workload wait-file done & done
                    for i in $(seq 100); do workload hog 12 sleep 0.025; done; : >done; wait"""
        for _ in range(3):
            (self.folder / "done").unlink(missing_ok=True)
            self.assert_verdict(self.cgleash("-m 18M --on-oom process", sh(script)), "exited", 0)

    def test_with_on_oom_process_workers_are_killed_until_the_job_fits_and_are_counted(self):
        script = "for i in $(seq 24); do workload hog 60 sleep 3 say lived & done; wait"
        run = self.cgleash("-m 400M --on-oom process", sh(script))
        report = self.assert_verdict(run, "exited", 0)
        lived = run.stdout.count("lived")
        self.assertIn(lived, range(3, 7), run)
        self.assertEqual(report.job.lost_processes, 24 - lived, run)
        self.assertLess(report.memory.need_bytes, 900 * MIB, run)

    def test_with_on_oom_process_a_parent_is_not_killed_for_what_its_forks_share(self):
        job = """if 1:
            import os, subprocess, time
            held = b"x" * (200 << 20)
            forks = [os.fork() or os._exit(time.sleep(2) or 0) for _ in range(4)]
            print(subprocess.run("workload hog 150 sleep 600".split()).returncode, [os.wait()[1] for _ in forks])"""
        run = self.cgleash("-m 300M --on-oom process", ["python3", "-c", job])
        self.assertIn("more than its limit of 300 MiB", self.assert_verdict(run, "exited", 0).summary)
        self.assertEqual(run.stdout, "-9 [0, 0, 0, 0]\n")

    def test_with_on_oom_process_a_killed_main_process_is_still_a_memory_verdict(self):
        self.assert_verdict(
            self.cgleash("-m 64M --on-oom process", "workload hog 200 sleep 600"), "memory-limit", KILLED
        )

    def test_enforce_off_only_measures(self):
        report = self.assert_needs(100, "workload hog 100 sleep 1", "-m 64M --enforce off")
        self.assertEqual((report.limits.enforcement, report.limits.hard_bytes), ("none", None))
        self.assertGreater(report.advice.request_bytes, 100 * MIB)

    def test_a_job_without_a_limit_is_measured_and_its_advice_suffices(self):
        job = "workload hog 100 sleep 1"
        advised = self.assert_needs(100, job, "").advice.request_bytes
        self.assertLessEqual(advised, (150 + 32) * MIB)
        self.assert_needs(100, job, f"-m {advised}B")

    def test_a_setting_that_needs_a_cgroup_is_said_not_to_apply(self):
        for option, value in ("--protect", "16M"), ("--stall-timeout", "5s"), ("--swap", "16M"):
            with self.subTest(option):
                run = self.cgleash(["-m", "64M", option, value], "workload exit 0")
                for text in run.stderr, " ".join(run.report.warnings):
                    self.assertIn(option.removeprefix("--"), text.lower())
