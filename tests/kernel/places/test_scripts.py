"""Submit scripts, which share their cgroup with the cgleash commands that they run."""

import os
import signal
from pathlib import Path

from cgroups import LIMIT_FILE, V1, Cgroup
from harness import KILLED, MIB, sh, wait_until
from kernel_log import KernelLog
from place import HOG, KERNEL, WAITS, Place, cgroup_of, named_cgroup
from processes import alive, descendants


class Scripts(Place):
    together = 3

    def outcomes(self, *names):
        reports = [self.read_report(name) for name in names]
        self.assertEqual({report.limits.enforcement for report in reports}, {KERNEL})
        return [report.verdict for report in reports]

    def assert_put_back(self, run):
        self.assertEqual(named_cgroup(run.stdout), self.cgroup.name)
        if not V1:
            self.assertEqual(self.cgroup.read("cgroup.subtree_control"), "")

    def test_commands_in_sequence_each_get_their_own_verdict(self):
        run = self.script(
            f"""cgleash -m 32M --report a workload hog 8; cgleash -m 32M --report b {HOG}
                cgleash -m 32M --report c workload exit 137; cat /proc/self/cgroup"""
        )
        self.assertEqual(self.outcomes(*"abc"), ["exited", "memory-limit", "exited"])
        self.assert_put_back(run)

    def test_one_of_several_commands_at_once_dies_alone(self):
        run = self.script(
            f"""for name in a b c; do cgleash -m 32M --report $name workload pid $name.pid wait-file go & done
                workload wait-file a.pid wait-file b.pid wait-file c.pid
                cgleash -m 32M --report d {HOG}; : >go; wait; cat /proc/self/cgroup"""
        )
        self.assertEqual(self.outcomes(*"abcd"), ["exited"] * 3 + ["memory-limit"])
        self.assert_put_back(run)

    def test_commands_that_start_while_others_end_are_all_enforced(self):
        run = self.script(
            """for lane in a b c d; do
                 for n in 1 2 3 4 5; do cgleash -m 32M --report $lane$n workload exit 0; done &
               done; wait; cat /proc/self/cgroup"""
        )
        self.assertEqual(self.outcomes(*(lane + n for lane in "abcd" for n in "12345")), ["exited"] * 20)
        self.assertEqual(run.stderr, "")
        self.assert_put_back(run)

    def test_a_script_is_put_back_although_it_has_a_cgroup_of_its_own_making(self):
        self.make_cgroup(self.cgroup, "spare")
        if not V1:
            self.cgroup.write("cgroup.subtree_control", "-memory")
        self.assert_put_back(self.script("cgleash -m 32M workload exit 0; cat /proc/self/cgroup"))

    def test_an_inner_cgleash_has_its_own_limit_below_the_outer_one(self):
        run = self.cgleash("-m 128M", sh(f"cgleash -m 32M --report inner {HOG}; exit 0"))
        outer, inner = self.assert_enforced(run, "exited", 0), self.read_report("inner")
        self.assertEqual((inner.verdict, inner.limits.hard_bytes), ("memory-limit", 32 * MIB))
        self.assertEqual(os.path.dirname(inner.limits.cgroup), outer.limits.cgroup)
        self.assertEqual(inner.limits.outer, {"cgroup": outer.limits.cgroup, "bytes": 128 * MIB})

    def test_an_inner_cgleash_cannot_have_more_than_the_outer_one(self):
        log = KernelLog()
        self.addCleanup(log.close)
        run = self.cgleash("-m 64M --on-oom process", sh(f"echo $$ >shell; cgleash -m 1G --report inner {HOG}; exit 0"))
        if V1 and self.read_pid("shell") in log.killed():
            # Cgroup v1 may take further victims before the first one's pages are free.
            self.assert_enforced(run, "memory-limit", KILLED)
            return
        outer, inner = self.assert_enforced(run, "exited", 0), self.read_report("inner")
        self.assertEqual((inner.verdict, inner.advice), ("outer-limit", None))
        self.assertEqual(inner.limits.outer, {"cgroup": outer.limits.cgroup, "bytes": 64 * MIB})

    def test_an_inner_cgleash_that_is_the_whole_job_ends_the_outer_one_for_memory(self):
        # On cgroup v2 the inner one stays below the outer limit, whose kill would take its report along.
        run = self.cgleash("-m 64M", f"cgleash -m 1G {HOG}")
        self.assert_enforced(run, "memory-limit" if V1 else "inner-limit", KILLED)

    def crash(self):
        """Kills every process of a cgleash at once. Returns its cgroup, and the daemon that lives on in it."""
        run = self.start("-m 32M", sh("workload daemon pid daemon sleep 600; exec workload sleep 600"))
        daemon = self.read_pid("daemon")
        left = Cgroup(cgroup_of(daemon))
        launcher = [run.pid] + [one.pid for one in descendants(run.pid) if one.name == "cgleash"]
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in reversed(launcher):
                os.kill(pid, number)
        wait_until(lambda: not any(map(alive, launcher)), "cgleash to die")
        run.wait()
        self.assertTrue(alive(daemon))
        return left, daemon

    def beside(self, run):
        """Where the script is while that command runs."""
        return Cgroup(cgroup_of(run.pid))

    def test_a_crashed_run_is_swept_and_a_live_one_is_not(self):
        script = self.spawn(WAITS).expect("ready")
        live = self.start("-m 32M", WAITS).expect("ready")
        self.cgroup, parent = self.beside(script), self.cgroup
        left, daemon = self.crash()
        self.assert_enforced(self.cgleash("-m 32M", "workload exit 0"), "exited", 0)
        self.assertEqual((left.path.exists(), alive(daemon)), (False, False))
        self.write("go", "")
        self.assert_enforced(live.wait(), "exited", 0)
        self.assertEqual(os.path.dirname(live.report.limits.cgroup), parent.name)

    def test_a_crashed_run_is_swept_although_its_pid_is_in_use_again(self):
        self.script(f"mkdir {self.cgroup.path}/cgleash-1; cgleash -m 32M workload exit 0")
        self.assertFalse((self.cgroup.path / "cgleash-1").exists())

    def test_a_live_run_is_not_swept_from_another_pid_namespace(self):
        live = self.start("-m 32M", WAITS, root=True).expect("ready")
        how = {"through": "unshare --pid --fork --mount-proc", "root": True, "cgroup": self.beside(live)}
        self.assert_enforced(self.cgleash("-m 32M", "workload exit 0", **how), "exited", 0)
        self.write("go", "")
        self.assert_enforced(live.wait(), "exited", 0)

    def test_a_cgroup_that_is_not_a_runs_is_never_swept(self):
        names = ["cgleash-mine", "other-1"]
        kept = [self.make_cgroup(self.cgroup, name) for name in names]
        for cgroup in kept:
            cgroup.delegate()
            cgroup.limit(48)
        shell = self.make_cgroup(self.cgroup, "shell")
        run = self.cgleash(f"-m 32M --cgroup {self.cgroup.name}", "workload exit 0", cgroup=shell)
        self.assert_enforced(run, "exited", 0)
        self.assertEqual([cgroup.read(LIMIT_FILE) for cgroup in kept], [str(48 * MIB)] * 2)


class OtherSchedulers(Place):
    """No scheduler runs here: these are their variables, in a cgroup that is limited as theirs are."""

    together = 3

    def job(self, command, limit, options="", **variables):
        self.outer.limit(limit)
        cgroup = self.make_cgroup(self.outer, "job.77")
        return self.cgleash(options, command, cgroup=cgroup, env=variables)

    def test_a_kill_at_lsfs_limit_is_the_jobs_own(self):
        run = self.job(HOG, 64, LSB_JOBID="77", LSB_CG_MEMLIMIT="0x4000000")
        report = self.assert_enforced(run, "memory-limit", KILLED, "poll")
        self.assertEqual(report.job.id, "77")
        self.assertEqual((report.limits.source, report.limits.requested_bytes), ("LSB_CG_MEMLIMIT", 64 * MIB))

    def test_an_lsf_job_of_several_tasks_has_the_memory_of_all_on_this_host(self):
        variables = {"LSB_CG_MEMLIMIT": "0x2000000", "LSB_MCPU_HOSTS": "guest 3 other 5 "}
        run = self.job("workload hog 64 sleep 1", 96, LSB_JOBID="77", **variables)
        self.assertEqual(self.assert_verdict(run, "exited", 0).limits.requested_bytes, 96 * MIB)

    def test_under_bsub_hl_the_limit_of_one_task_is_that_of_the_host(self):
        variables = {"LSB_CG_MEMLIMIT": "0x4000000", "LSB_MCPU_HOSTS": "guest 3 "}
        run = self.job(HOG, 64, LSB_JOBID="77", **variables)
        self.assertEqual(self.assert_verdict(run, "memory-limit", KILLED).limits.requested_bytes, 64 * MIB)

    def slurm_job(self, name):
        """Starts a job that asked for 256 MiB in the cgroups that Slurm makes, and lowers its limit."""
        job = self.make_cgroup(self.make_cgroup(self.outer, "slurmstepd.scope"), name)
        job.limit(256)
        variables = {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "256"}
        step = self.make_cgroup(job, "step_batch")
        run = self.start("", "workload say ready wait-file go hog 200", cgroup=step, env=variables).expect("ready")
        job.limit(64)
        self.write("go", "")
        return self.assert_verdict(run.wait(), "memory-limit", KILLED)

    def test_a_limit_that_slurm_lowered_is_still_the_jobs_own(self):
        self.assertIn("limit of 64 MiB", self.slurm_job("job_7").summary)

    def test_so_it_is_under_the_names_of_slurm_26_05(self):
        self.assertIn("limit of 64 MiB", self.slurm_job("s5K1KKYAYG5D00").summary)

    def test_a_kill_at_a_pbs_limit_that_equals_the_request_is_the_jobs_own(self):
        # Polling does not see files in tmpfs, so only the kernel can end this job.
        file = Path("/dev/shm", self.base.name)
        self.addCleanup(file.unlink, missing_ok=True)
        run = self.job(f"workload hog 32 write {file} 100", 64, "-m 64mb", PBS_JOBID="77.server")
        self.assertEqual(self.assert_enforced(run, "memory-limit", KILLED, "poll").job.id, "77.server")
