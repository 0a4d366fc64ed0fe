"""The need is the truth within 5% or 2 MiB, and the advice that follows from it works."""

import subprocess
from pathlib import Path

from harness import KILLED, MIB, Case, Concurrent
from jobs import uncached_file


class Need(Concurrent):
    together = 3

    def setUp(self):
        super().setUp()
        self.shm = Path("/dev/shm", self.base.name)
        self.addCleanup(self.shm.unlink, missing_ok=True)

    def assert_needs(self, mebibytes, steps, limit="128M", mapped=0):
        run = self.cgleash(f"-m {limit}", f"workload {steps}")
        report = self.assert_verdict(run, "exited", 0)
        self.assert_near(report.memory.need_bytes, mebibytes, run)
        self.assertLessEqual(report.memory.need_bytes, report.memory.peak_bytes)
        self.assertEqual((report.events, run.stderr, report.memory.need_is), ([], "", "exact"), run)

        advised = report.advice.request_bytes
        self.assertLessEqual(advised, ((mebibytes + mapped) * 1.5 + 32) * MIB)
        self.assertEqual(advised % (8 * MIB), 0)
        self.shm.unlink(missing_ok=True)
        self.assert_verdict(self.cgleash(f"-m {advised}B", f"workload {steps}"), "exited", 0)
        return report

    def test_a_steady_job(self):
        self.assert_needs(60, "hog 60 sleep 1")

    def test_a_job_too_short_to_sample(self):
        self.assert_needs(20, "spike 20 0")

    def test_a_spike_of_100_ms_after_seconds_of_quiet(self):
        self.assert_needs(36, "hog 16 sleep 3 spike 20 100 sleep 0.5")

    def test_a_spike_of_100_ms_after_streaming(self):
        self.assert_needs(36, "hog 16 write data 40 sleep 2 spike 20 100 sleep 0.5", "48M")

    def test_four_forks_that_share_pages(self):
        self.assert_needs(80, "hog 40 fork 3 hog 10 sleep 2")

    def test_a_tmpfs_writer(self):
        self.assert_near(self.assert_needs(48, f"write {self.shm} 48").memory.shared_bytes, 48)

    def test_a_16_mib_job_that_writes_and_rereads_300_mib(self):
        self.assert_near(
            self.assert_needs(16, "hog 16 write data 300 read data", "64M").memory.peak_bytes, 64
        )

    def test_one_pass_over_a_mapped_file(self):
        uncached_file(self, "data", 32)
        self.assert_needs(8, "hog 8 map data evict data", mapped=32)

    def test_a_locked_file(self):
        uncached_file(self, "data", 7)
        self.assert_needs(15, "hog 8 lock data sleep 1")


class MultiSizeHugePages(Case):
    """From Linux 6.8 on, one fault can bring in many pages and still be counted as a plain one."""

    def turn_on(self, setting):
        file = Path("/sys/kernel/mm/transparent_hugepage/hugepages-1024kB", setting)
        file.write_text("always")
        self.addCleanup(file.write_text, "never")

    def setUp(self):
        super().setUp()
        # Pages of the largest size would be taken first, and those are counted.
        largest = Path("/sys/kernel/mm/transparent_hugepage/hugepages-2048kB/enabled")
        largest.write_text("never")
        self.addCleanup(largest.write_text, "inherit")

    def assert_needs(self, mebibytes, options, steps):
        run = self.cgleash(f"-m 256M {options}", f"workload hog 16 sleep 2.5 {steps} sleep 0.5")
        self.assert_near(self.assert_verdict(run, "exited", 0).memory.need_bytes, mebibytes, run)

    def test_a_spike_between_two_samples_is_found(self):
        self.turn_on("enabled")
        self.assert_needs(76, "", "spike 60 0")

    def test_polling_finds_it_too(self):
        self.turn_on("enabled")
        self.assert_needs(76, "--enforce poll", "spike 60 0")

    def test_so_is_one_in_shared_memory(self):
        self.turn_on("shmem_enabled")
        self.assert_needs(76, "", "share 60 free")


class CountedHugePages(Case):
    """From Linux 6.7 on, cgroups can be mounted so that a limit counts the pages of hugetlbfs."""

    def setUp(self):
        super().setUp()
        remount = ["mount", "-t", "cgroup2", "cgroup2", "/sys/fs/cgroup", "--options-mode=ignore", "-o"]
        subprocess.run([*remount, "remount,nsdelegate,memory_hugetlb_accounting"], check=True)
        self.addCleanup(subprocess.run, [*remount, "remount,nsdelegate"], check=True)
        Path("/proc/sys/vm/nr_hugepages").write_text("50")
        self.addCleanup(Path("/proc/sys/vm/nr_hugepages").write_text, "0")

    def test_they_are_need_and_the_advice_holds_them(self):
        for steps in "huge 100 sleep 1", "sleep 2.5 huge 100 free":
            run = self.cgleash("-m 512M", f"workload hog 16 {steps}")
            report = self.assert_verdict(run, "exited", 0)
            self.assert_near(report.memory.need_bytes, 116, run)
            again = self.cgleash(f"-m {report.advice.request_bytes}B", f"workload hog 16 {steps}")
            self.assert_verdict(again, "exited", 0)


class Explanations(Concurrent):
    def test_the_largest_processes_are_those_near_the_peak(self):
        script = """workload name early hog 20 wait-look t.csv
                    workload name small hog 16 wait-file go &
                    workload name large hog 48 wait-look t.csv pid go; wait
                    workload name late hog 8 wait-look t.csv"""
        run = self.cgleash("-m 128M --timeline t.csv", ["sh", "-c", script])
        large, small, *_ = self.assert_verdict(run, "exited", 0).memory.largest_processes
        self.assertEqual((large.name, large.pid, small.name), ("large", self.read_pid("go"), "small"))
        self.assert_near(large.bytes, 48)
        self.assert_near(small.bytes, 16)

    def test_tmpfs_is_named_when_it_filled_the_limit(self):
        shm = Path("/dev/shm", self.base.name)
        self.addCleanup(shm.unlink, missing_ok=True)
        report = self.assert_verdict(
            self.cgleash("-m 64M", f"workload write {shm} 100"), "memory-limit", KILLED
        )
        self.assertIn("tmpfs", report.summary)
        self.assertGreater(report.memory.shared_bytes, 60 * MIB)

    def test_a_wasteful_job_is_told_to_ask_for_less(self):
        advice = self.cgleash("-m 4G", "workload hog 40 sleep 0.5").report.advice
        self.assertTrue(40 * MIB < advice.request_bytes <= 92 * MIB, advice)

    def test_a_killed_job_is_told_that_its_need_is_unknown_and_to_try_more(self):
        report = self.assert_verdict(self.cgleash("-m 64M", "workload hog 80"), "memory-limit", KILLED)
        self.assert_mentions(report.advice.text, "unknown", "64 MiB")
        self.assertNotIn("tmpfs", report.summary)
        self.assert_verdict(
            self.cgleash(f"-m {report.advice.request_bytes}B", "workload hog 80"), "exited", 0
        )
