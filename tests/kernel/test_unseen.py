"""Each kind of memory is counted, or the report says that its figure is only a bound."""

import resource
import subprocess
from pathlib import Path

from cgroups import V1
from harness import KILLED, MIB, Case, sh, wait_until
from jobs import uncached_file


class Kinds(Case):
    def setUp(self):
        super().setUp()
        self.shm = Path("/dev/shm", self.base.name)
        self.addCleanup(self.shm.unlink, missing_ok=True)
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY,) * 2)
        Path("/proc/sys/fs/pipe-user-pages-soft").write_text("0")

    def assert_counted_or_a_bound(self, mebibytes, steps, reason):
        run = self.cgleash("-m 512M", f"workload {steps}")
        if self.assert_verdict(run, "exited", 0).memory.need_bytes < mebibytes * 0.95 * MIB:
            self.assert_only_a_bound(run, reason)


class Both:
    def test_shared_memory_that_workers_filled(self):
        self.assert_counted_or_a_bound(200, "share-by-workers 200 sleep 1", "shared memory")

    def test_a_tmpfs_file(self):
        self.assert_counted_or_a_bound(100, f"write {self.shm} 100", "tmpfs")

    def test_a_locked_file(self):
        uncached_file(self, "model", 100)
        self.assert_counted_or_a_bound(100, "lock model sleep 1", "locked")

    def test_pipes(self):
        self.assert_counted_or_a_bound(100, "pipes 100 sleep 2", "pipes")

    def test_sockets(self):
        self.assert_counted_or_a_bound(60, "sockets 60 sleep 2", "sockets")

    def test_shared_memory_that_was_there_before_is_mapped_and_no_need(self):
        self.spawn(f"workload write {self.shm} 200").wait()
        run = self.cgleash("-m 64M", f"workload hog 16 attach {self.shm} fork 2 attach {self.shm} sleep 2 exit 0")
        memory = self.assert_verdict(run, "exited", 0).memory
        self.assertLess(memory.need_bytes, 24 * MIB, run)
        self.assertGreater(memory.mapped_bytes, 190 * MIB, run)

    def test_an_ordinary_job_is_told_to_ask_for_less(self):
        advice = self.cgleash("-m 800M", "workload hog 100 sleep 1").report.advice
        self.assertEqual(advice.request_bytes, 160 * MIB, advice)


class Kernel(Both, Kinds):
    def test_a_short_spike_of_several_processes(self):
        # Linux 5.10 keeps no peak.
        self.assert_counted_or_a_bound(80, "sleep 3 fork 3 hog 20 sleep 0.3", "between two samples")

    def test_a_short_spike_of_one(self):
        self.assert_counted_or_a_bound(60, "sleep 3 spike 60 0 sleep 1", "between two samples")

    def test_a_job_that_crawls_over_a_mapped_file_is_told_to_ask_for_more(self):
        uncached_file(self, "data", 200)
        run = self.cgleash("-m 24M", "workload hog 4 thrash data 4")
        self.assertGreaterEqual(self.assert_only_a_bound(run, "mapped files").advice.request_bytes, 48 * MIB, run)

    def test_a_long_command_line_is_not_charged_twice(self):
        run = self.cgleash("-m 8M", ["workload", "sleep", "0.5", "exit", "0", *["x"] * 150_000])
        self.assertEqual([one.name for one in self.assert_verdict(run, "exited", 0).memory.largest_processes], ["workload"])


class DirectoryUser(Case):
    """A user whom /etc/passwd does not list, as with LDAP."""

    backend = "poll"

    def name(self, **variables):
        self.folder.chmod(0o777)
        self.base.chmod(0o755)
        return self.cgleash("-m 64M", "workload exit 0", root=True, before="user 54321", env=variables).report.job.user

    def test_the_name_is_the_logins_or_else_the_number(self):
        self.assertEqual((self.name(USER="from-ldap"), self.name()), ("from-ldap", "54321"))


class Swap(Case):
    def test_swapped_pages_are_need(self):
        run = self.cgleash("-m 64M --swap 200M", "workload grow 150 20 sleep 2")
        report = self.assert_verdict(run, "exited", 0)
        self.assert_near(report.memory.need_bytes, 150, run)
        self.assertGreater(report.advice.request_bytes, 150 * MIB)
        self.assertFalse(report.limits.changed_by_job)


class Polled(Both, Kinds):
    backend = "poll"

    def test_huge_pages(self):
        Path("/proc/sys/vm/nr_hugepages").write_text("50")
        self.addCleanup(Path("/proc/sys/vm/nr_hugepages").write_text, "0")
        self.assert_only_a_bound(self.cgleash("-m 512M", "workload huge 100 sleep 1"), "huge pages")

    def test_tmpfs_files_over_the_limit_are_in_the_advice(self):
        run = self.cgleash("-m 64M", f"workload write {self.shm} 200 sleep 1")
        advice = self.assert_only_a_bound(run, "tmpfs").advice
        self.assertGreater(advice.request_bytes, 200 * MIB, run)
        self.assertIn("tmpfs", advice.text)

    def test_a_neighbours_shared_memory_is_not_put_down_to_the_job(self):
        run = self.start("-m 160M", "workload hog 100 say ready wait-file go").expect("ready")
        self.spawn(f"workload write {self.shm} 100").wait()
        self.write("go", "")
        self.assert_near(self.assert_verdict(run.wait(), "exited", 0).memory.need_bytes, 100, run)

    def test_older_shared_memory_that_is_mapped_again_and_again_is_no_need(self):
        self.spawn(f"workload write {self.shm} 100").wait()
        run = self.cgleash("-m 32M", f"workload repeat 4 attach {self.shm} free")
        self.assertLess(self.assert_verdict(run, "exited", 0).memory.shared_bytes, MIB, run)

    def test_older_shared_memory_that_is_deleted_under_the_job_is_no_need(self):
        self.spawn(f"workload write {self.shm} 100").wait()
        job = f"workload attach {self.shm} wait-look t.csv say ready wait-file go hog 16 wait-look t.csv"
        run = self.start("-m 32M --timeline t.csv", job).expect("ready")
        self.shm.unlink()
        self.write("go", "")
        self.assert_near(self.assert_verdict(run.wait(), "exited", 0).memory.need_bytes, 16, run)

    def test_older_shared_memory_that_was_deleted_before_the_job_mapped_it_is_no_need(self):
        self.spawn(f"workload write {self.shm} 100").wait()
        deleting = sh(f'exec 3<{self.shm}; rm {self.shm}; exec "$@"') + ["sh"]
        run = self.cgleash("-m 32M", "workload hog 16 attach-fd 3 sleep 2", through=deleting)
        self.assertLess(self.assert_verdict(run, "exited", 0).memory.need_bytes, 24 * MIB, run)

    def test_a_job_of_another_user_is_not_killed_for_what_its_forks_share(self):
        without_ptrace = ["setpriv", "--bounding-set", "-sys_ptrace"]
        job = "workload hog 100 fork 8 sleep 2"
        self.assert_only_a_bound(self.cgleash("-m 300M --user job", job, through=without_ptrace, root=True), "hide")

    def test_nor_is_one_that_changed_its_group(self):
        self.write("setgid", Path(self.launcher[0]).with_name("workload").read_bytes())
        subprocess.run(sh("chown 0:0 setgid && chmod 2755 setgid"), cwd=self.folder, check=True)
        self.assert_only_a_bound(self.cgleash("-m 300M", "./setgid hog 100 fork 8 sleep 2"), "hide")

    def test_under_a_limit_that_kills_as_a_group_the_last_report_names_it(self):
        self.assertFalse(V1)
        self.outer.limit(128)
        self.outer.write("memory.oom.group", 1)
        run = self.cgleash("-m 512M", "workload grow 200 10 sleep 600")
        wait_until(lambda: not self.live_processes(), "the group's end")
        self.assertEqual((run.status, run.report.verdict), (KILLED, "running"))
        shown = self.spawn(["cgleash-report", "show", run.report_path]).wait().stdout
        self.assert_mentions(shown, f"128 MiB on {self.outer.name}", "probably")
        for unfinished in self.folder.glob(".cgleash-*"):
            unfinished.unlink()

    def test_a_job_that_fits_under_that_limit_is_not_killed_early(self):
        self.outer.limit(128)
        self.outer.write("memory.oom.group", 1)
        self.assert_verdict(self.cgleash("-m 512M", "workload grow 120 5 sleep 1"), "exited", 0)
