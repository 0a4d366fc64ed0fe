"""Jobs of a real Slurm."""

from pathlib import Path

from harness import MIB, wait_until
from place import HOG, as_root, named_cgroup
from slurm import SlurmCase


class Slurm(SlurmCase):
    together = 3

    def test_it_polls_inside_the_jobs_cgroup_with_the_request_from_the_variable(self):
        job = self.submit(
            "--mem=100M", "cat /proc/self/cgroup >shell; cgleash --report r cat /proc/self/cgroup"
        )
        state, output = self.finish(job)
        self.assertEqual(state, "COMPLETED", output)
        self.assertEqual(output, (self.folder / "shell").read_text())
        report = self.read_report("r")
        self.assertEqual((report.job.id, report.limits.enforcement), (job, "poll"))
        self.assertEqual((report.limits.source, report.limits.hard_bytes), ("SLURM_MEM_PER_NODE", 100 * MIB))
        self.assertEqual(report.limits.outer.bytes, 100 * MIB)

    def test_memory_per_processor_gives_what_slurm_enforces_for_the_job_and_for_a_step(self):
        script = (
            "cgleash --report job true; srun --ntasks=1 --cpus-per-task=1 --exact cgleash --report step true"
        )
        _, output = self.finish(self.submit("--ntasks=2 --mem-per-cpu=60M", script))
        for name, size in ("job", 120), ("step", 60):
            limits = self.read_report(name).limits
            self.assertEqual((limits.requested_bytes, limits.outer.bytes), (size * MIB, size * MIB), output)

    def test_a_runtime_is_warned_that_slurms_limit_is_not_on_its_own_cgroup(self):
        _, output = self.finish(self.submit("--mem=100M", "cgleash workload name java threads 4 hog 8 sleep 2 exit 0"))
        self.assertIn("-Xmx50m", output)

    def assert_requests(self, mebibytes, options, script):
        _, output = self.finish(self.submit(options, script))
        limits = self.read_report("r").limits
        self.assertEqual((limits.requested_bytes, limits.outer.bytes), (mebibytes * MIB,) * 2, output)

    def test_a_variable_inherited_from_a_smaller_job_does_not_lower_the_request(self):
        self.environment["SLURM_MEM_PER_NODE"] = "40"
        self.assert_requests(200, "--cpus-per-task=2 --mem-per-cpu=100M", "cgleash --report r true")

    def test_a_step_that_takes_less_than_its_job_has_its_own_figure(self):
        self.assert_requests(100, "--mem=300M", "srun --mem=100M cgleash --report r true")

    def test_a_step_that_takes_more_than_its_processors_share_has_its_own_figure(self):
        step = "srun --ntasks=1 --cpus-per-task=1 --exact --mem=150M cgleash --report r true"
        self.assert_requests(150, "--ntasks=3 --mem-per-cpu=60M", step)

    def test_a_kill_by_slurms_limit_is_the_jobs_own(self):
        # Polling does not see files in tmpfs, so only the kernel can end this job.
        file = Path("/dev/shm", self.base.name)
        self.addCleanup(file.unlink, missing_ok=True)
        state, output = self.finish(
            self.submit("--mem=100M", f"cgleash --report r workload hog 50 write {file} 200")
        )
        report = self.read_report("r")
        self.assertEqual((report.verdict, state), ("memory-limit", "OUT_OF_MEMORY"), output)
        self.assertEqual([event.event for event in report.events], ["oom-kill"])
        self.assertGreater(report.advice.request_bytes, 100 * MIB)

    def test_a_larger_request_than_slurms_is_told_of_slurms_limit(self):
        job = self.submit("--mem=100M", f"cat /proc/self/cgroup; cgleash -m 1G --report r {HOG}")
        _, output = self.finish(job)
        report = self.read_report("r")
        self.assertEqual((report.verdict, report.limits.outer.bytes), ("outer-limit", 100 * MIB), output)
        self.assertIn("Ask Slurm for more", report.summary)
        self.assertTrue(named_cgroup(output).startswith(report.limits.outer.cgroup + "/"), report)

    def test_scancel_is_no_memory_verdict(self):
        job = self.submit("--mem=100M", "exec cgleash --report r workload pid started sleep 600")
        self.read_pid("started")
        as_root(f"scancel {job}")
        wait_until(lambda: self.read_report("r").verdict != "running", "the last report")
        report = self.read_report("r")
        self.assertEqual((report.verdict, report.job.signal), ("signaled", 15))

    def test_a_script_that_ends_in_exec_has_the_jobs_limit_and_need(self):
        self.write("analysis", "#!/bin/sh\nexec workload hog 40 sleep 2\n", 0o755)
        command = 'exec cgleash --report "report-$SLURM_JOB_ID.json" -- ./analysis input.dat'
        job = self.submit("", f"#!/bin/sh\n#SBATCH --mem=4G\n{command}\n")
        state, output = self.finish(job)
        self.assertEqual(state, "COMPLETED", output)
        report = self.read_report(f"report-{job}.json")
        self.assertEqual((report.verdict, report.limits.hard_bytes), ("exited", 4096 * MIB))
        self.assert_near(report.memory.need_bytes, 40)

    def test_check_says_that_slurm_delegates_nothing(self):
        survey = self.check(through="srun --quiet --mem=100M sh -c '\"$@\" 2>&1' -")
        self.assertEqual((survey.enforcement, survey.enclosing_limits[0].bytes), ("poll", 100 * MIB))
        self.assertIn("delegates no cgroup", survey.fix)

    def test_htcondor_reads_the_classad_of_check(self):
        self.outer.limit(128)
        self.script("cgleash --check --report-format classad >ad")
        values = "CgleashKernelEnforces 'CgleashEnclosingLimits[0].Bytes' CgleashFix"
        self.assertEqual(
            self.script(f"condor_status -ads ad -af {values}").stdout, f"true {128 * MIB} undefined\n"
        )
