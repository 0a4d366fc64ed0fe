"""What older kernels lack. strace makes the calls fail as they would there."""

import itertools
from pathlib import Path

from cgroups import LIMIT_FILE, MOUNT, V1, Cgroup
from harness import KILLED, MIB, sh, wait_until
from place import HOG, WAITS, Place, as_root, named_cgroup, quoted

SWAP_FILE = "memory.memsw.limit_in_bytes" if V1 else "memory.swap.max"
_numbers = itertools.count()


class Lacking(Place):
    def strace(self, call, error, *files):
        """A command to start cgleash with. The test fails unless the call was made, and failed."""
        log = self.folder / f"trace-{next(_numbers)}"
        self.addCleanup(lambda: self.assertIn("(INJECTED)", log.read_text()))
        paths = "".join(f" -P {file}" for file in files)
        return f"strace -f --seccomp-bpf -qq -o {log} -e trace={call} -e inject={call}:error={error}{paths}"

    def without(self, *files):
        return self.strace("openat", "ENOENT", *files)


class MissingFromV2(Lacking):
    together = 3

    def test_without_clone3_the_job_is_in_its_cgroup_before_it_starts(self):
        # Before Linux 5.3, and before 5.7, which added the cgroup argument.
        for error in "ENOSYS", "E2BIG":
            job = sh(f"cat /proc/self/cgroup; exec {HOG}")
            run = self.cgleash("-m 64M", job, through=self.strace("clone3", error))
            report = self.assert_enforced(run, "memory-limit", KILLED)
            self.assertEqual(named_cgroup(run.stdout), report.limits.cgroup)

    def test_without_cgroup_kill_daemons_are_still_killed(self):
        job = sh("workload daemon fork 5 pid daemon sleep 600; workload wait-file daemon")
        run = self.cgleash("-m 64M", job, through=self.without("cgroup.kill"))
        self.assertEqual(self.assert_enforced(run, "exited", 0).job.leftover_processes, 6)

    def test_without_memory_peak_the_peak_is_null_and_the_need_is_measured(self):
        run = self.cgleash("-m 64M", "workload hog 40 sleep 2", through=self.without("memory.peak"))
        memory = self.assert_enforced(run, "exited", 0).memory
        self.assertIsNone(memory.peak_bytes)
        self.assert_near(memory.need_bytes, 40, run)

    def test_with_only_the_files_of_linux_4_18_the_whole_job_ends_at_its_limit(self):
        through = self.without("cgroup.kill", "memory.peak", "memory.oom.group", "memory.events.local")
        run = self.cgleash("-m 64M", sh(f"while :; do {HOG}; done"), through=through)
        self.assert_enforced(run, "memory-limit", KILLED)

    def test_without_pressure_files_thrashing_is_still_seen(self):
        self.assertFalse((self.cgroup.path / "memory.pressure").exists(), "boot the guest with psi=0")
        self.script("workload write data 64 evict data")
        run = self.cgleash("-m 64M --stall-timeout 2s", "workload hog 56 thrash data 600")
        self.assert_enforced(run, "stalled", KILLED)


class MissingFromV1(Place):
    def test_without_a_count_of_kills_a_kill_is_not_said_to_be_something_else(self):
        # Before Linux 4.13 the file ends after two lines. In a new PID namespace the cgroup's name is known.
        files = "".join(f" -P {self.cgroup.path}/cgleash-{pid}/memory.oom_control" for pid in range(1, 9))
        old = b"oom_kill_disable 0\nunder_oom 0\n".ljust(64, b"\n").hex()
        strace = f"strace -f -qq -o trace -e trace=pread64 -e inject=pread64:poke_exit=@arg2={old}{files}"
        run = self.cgleash("-m 64M", HOG, through=f"unshare --pid --fork --mount-proc {strace}", root=True)
        self.assertEqual((run.report.verdict, run.report.memory.oom_killed), ("lost", None), run)
        self.assertIn("cannot be read", run.stderr)

    def test_a_job_that_lifts_its_limit_and_outgrows_it_unseen_is_still_ended(self):
        lift = "".join(f"echo -1 >$own/{file}; " for file in (SWAP_FILE, LIMIT_FILE))
        job = f"""own=$(echo {self.cgroup.path}/cgleash-*); kill -STOP $PPID; {lift}
                  workload hog 100 pid grown sleep 600 & workload wait-file grown; kill -CONT $PPID; wait"""
        run = self.cgleash("-m 64M", sh(job))
        self.assertTrue(self.assert_enforced(run, "memory-limit", KILLED).limits.changed_by_job)

    def test_a_job_may_use_an_outer_limit_that_is_raised_while_it_runs(self):
        self.outer.limit(64)
        run = self.start("-m 1G", f"{WAITS} hog 100").expect("ready")
        for file in SWAP_FILE, LIMIT_FILE:
            self.outer.write(file, 256 * MIB)
        own = Cgroup(run.report.limits.cgroup)
        wait_until(lambda: int(own.read(LIMIT_FILE)) > 128 * MIB, "the job's limit to follow")
        self.write("go", "")
        self.assert_enforced(run.wait(), "exited", 0)

    def test_swap_that_has_no_limit_to_go_with_is_not_blamed_on_the_kernel(self):
        run = self.cgleash("--soft 32M", "workload exit 0")
        self.assertIn("needs --memory", run.stderr)


class NoSwapAccounting(Lacking):
    def setUp(self):
        super().setUp()
        self.assertIn("/dev/vdb", Path("/proc/swaps").read_text(), "the guest has no swap")

    def test_with_swap_on_the_machine_it_warns_and_does_not_blame_permissions(self):
        run = self.cgleash("-m 64M", "workload exit 0", through=self.without(SWAP_FILE))
        self.assertIsNone(self.assert_enforced(run, "exited", 0).limits.swap_bytes)
        (line,) = run.stderr.splitlines()
        self.assertIn("Swap cannot be limited", line)
        self.assertNotRegex(line.lower(), "permi|denied|delegat|belongs")

    def test_check_says_so_and_after_its_fix_nothing_is_warned_of(self):
        survey = self.check(through=self.without(SWAP_FILE))
        self.assertEqual((survey.kernel_enforces, survey.swap_off), (True, False))
        self.addCleanup(as_root, "swapon /dev/vdb")
        as_root(quoted(survey.fix)[0])
        survey = self.check(through=self.without(SWAP_FILE))
        self.assertEqual((survey.swap_off, survey.fix, survey.warnings), (True, None, []))
        run = self.cgleash("-m 64M", HOG, through=self.without(SWAP_FILE))
        self.assertEqual(self.assert_enforced(run, "memory-limit", KILLED).warnings, [])


class LocalEvents(Place):
    """With the mount option memory_localevents, a cgroup's counters leave out its children's."""

    together = 3

    @classmethod
    def setUpClass(cls):
        as_root(f"mount -o remount,nsdelegate,memory_localevents {MOUNT}")
        cls.addClassCleanup(as_root, f"mount --options-mode ignore -o remount,nsdelegate {MOUNT}")

    def setUp(self):
        super().setUp()
        self.assertIn("memory_localevents", Path("/proc/self/mountinfo").read_text())

    def in_sub_cgroup(self, limit):
        return sh(
            f"""own=$(echo {self.cgroup.path}/cgleash-*); mkdir $own/sub; echo $$ >$own/sub/cgroup.procs
                echo +memory >$own/cgroup.subtree_control; echo {limit} >$own/sub/memory.max; exec {HOG}"""
        )

    def test_a_kill_in_a_sub_cgroup_at_the_jobs_limit_is_found(self):
        self.assert_enforced(self.cgleash("-m 64M", self.in_sub_cgroup("max")), "memory-limit", KILLED)

    def test_a_kill_at_the_sub_cgroups_own_limit_is_told_apart(self):
        self.assert_enforced(self.cgleash("-m 128M", self.in_sub_cgroup("32M")), "inner-limit", KILLED)

    def test_an_outer_limit_is_named(self):
        self.outer.limit(64)
        report = self.assert_enforced(self.cgleash("-m 256M", HOG), "outer-limit", KILLED)
        self.assertEqual(report.limits.outer, {"cgroup": self.outer.name, "bytes": 64 * MIB})
