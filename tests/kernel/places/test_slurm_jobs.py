"""A whole Slurm job: its steps, ranks and nodes, as a user meets them with no help from the site."""

from pathlib import Path

from harness import BIN, MIB, wait_until
from place import as_root, manual_block
from slurm import PAGE, SlurmCase

HOG = "workload hog 100 sleep 2"


class JobCase(SlurmCase):
    def assert_needs(self, allocation, mebibytes, note=None):
        """The job was told to hold so much. Slurm's own processes and the launchers add to that."""
        self.assertIn(allocation.need_is, ("exact", "sampled"), note)
        self.assertTrue(mebibytes <= allocation.need_bytes / MIB <= mebibytes + 30, (allocation, note))


class Allocation(JobCase):
    together = 2

    def test_what_srun_starts_is_measured_also_when_m_repeats_the_request(self):
        state, output = self.run_job("--mem=800M -n4", f"cgleash -m 800M --report r srun {HOG}")
        report = self.read_report("r")
        self.assertEqual((state, output), ("COMPLETED", ""))
        self.assert_needs(report.allocation, 400)
        self.assertEqual((report.advice.request_bytes, report.advice.option), (512 * MIB, "--mem=512M"))
        self.assertIn("only while this command ran", report.advice.text)

    def test_the_line_in_the_manual_covers_a_whole_script(self):
        self.write("prepare", "#!/bin/sh\nexec workload hog 150 sleep 2\n", 0o755)
        self.write("analysis", "#!/bin/sh\nexec workload hog 20 sleep 2\n", 0o755)
        job = self.submit("", manual_block("srun ./analysis", PAGE))
        self.assertEqual(self.finish(job), ("COMPLETED", ""))
        report = self.read_report(f"report-{job}.json")
        self.assert_needs(report.allocation, 150)
        self.assertTrue(report.allocation.whole_script)
        self.assertNotIn("only", report.advice.text)

    def test_a_plain_first_line_works_too_with_options_or_without_a_shell(self):
        for line in f"{BIN}/cgleash --report r -- sh", "/usr/bin/env -S cgleash --report r":
            self.assertEqual(self.run_job("--mem=200M", f"#!{line}\necho once\n"), ("COMPLETED", "once\n"))
            self.assertTrue(self.read_report("r").allocation.whole_script)

    def test_a_command_that_fails_after_a_kill_elsewhere_has_met_the_memory_limit(self):
        self.run_job("--mem=300M -n4", f"cgleash --report r srun {HOG}; echo $? >status")
        report = self.read_report("r")
        self.assertEqual((report.verdict, report.allocation.need_is), ("memory-limit", "more-than"), report)
        self.assertEqual((self.folder / "status").read_text(), "137\n")
        self.assertGreater(report.advice.request_bytes, 400 * MIB)

    def test_a_command_that_succeeds_after_a_kill_elsewhere_keeps_its_status_and_asks_for_more(self):
        script = "cgleash --report r sh -c 'srun workload hog 300; sleep 1; echo went on'; echo $? >status"
        _, output = self.run_job("--mem=200M", script)
        report = self.read_report("r")
        self.assert_mentions(output, "went on\n", f"Try {report.advice.option}")
        self.assertEqual((report.verdict, (self.folder / "status").read_text()), ("exited", "0\n"))
        self.assertEqual((report.job.lost_processes, report.allocation.need_is), (1, "more-than"))
        self.assertGreater(report.advice.request_bytes, 200 * MIB)

    def test_a_kill_at_a_steps_own_smaller_limit_is_not_put_down_to_the_request(self):
        self.run_job("--mem=600M", "cgleash --report r srun --mem=50M workload hog 100")
        report = self.read_report("r")
        self.assertEqual((report.verdict, report.advice.request_bytes), ("exited", 600 * MIB), report)

    def test_the_advice_leaves_room_for_a_step_with_a_mem_of_its_own(self):
        for request in 600, 250:
            self.run_job(f"--mem={request}M", "cgleash --report r sh -c 'srun --mem=250M workload hog 20 sleep 2; :'")
            self.assertEqual(self.read_report("r").advice.option, "--mem=250M")

    def test_the_advice_from_within_such_a_step_is_for_srun(self):
        self.run_job("--mem=600M", "srun --mem=250M cgleash --report r workload hog 40 sleep 2")
        self.assertIn("give it to srun", self.read_report("r").advice.text)
        self.assertIn("only in a step", self.spawn("cgleash-report advise r --format sbatch").wait().stderr)

    def test_four_ranks_give_four_reports_one_answer_and_one_job(self):
        state, output = self.run_job("--mem=800M -n4", "srun cgleash --report r.json workload hog 100 sleep 4")
        self.assertEqual((state, output), ("COMPLETED", ""))
        reports = [self.read_report(name) for name in ("r.json", "r.1.json", "r.2.json", "r.3.json")]
        self.assertEqual([(one.job.step, one.job.rank, one.job.tasks) for one in reports],
                         [(0, rank, 4) for rank in range(4)])
        self.assertEqual({one.advice.option for one in reports}, {"--mem=512M"})
        self.assertEqual(self.summary("r*.json").jobs, 1)

    def test_the_whole_job_names_the_rank_that_was_killed_and_how_uneven_they_were(self):
        rank = "exec workload sleep 2 hog $((SLURM_PROCID == 2 ? 400 : 20)) sleep 4"
        self.run_job("--mem=300M -n3", f"srun cgleash --report r.json sh -c '{rank}'")
        options = {self.read_report(name).advice.option for name in ("r.json", "r.1.json", "r.2.json")}
        self.assertEqual(options, {"--mem=768M"})
        shown = self.show("r.json")
        self.assertTrue(shown.startswith("memory-limit"), shown)
        self.assert_mentions(shown, "verdict memory-limit", "need more than 300 MiB", "died first rank 2 of step 0",
                             "rank 2 of step 0 held the most", "Try --mem=")

    def test_a_task_with_a_smaller_limit_keeps_its_own_advice(self):
        self.run_job("--mem=800M -n2", "srun cgleash -m 300M --report r workload hog 40 sleep 2")
        report = self.read_report("r.1")
        self.assertEqual((report.allocation, report.advice.option), (None, "--memory=64M"))

    def test_a_script_that_a_step_has_submitted_is_not_taken_for_that_step(self):
        self.environment.update(SLURM_STEP_ID="3", SLURM_STEP_NUM_TASKS="8", SLURM_PROCID="5")
        self.run_job("--mem=400M", "cgleash --report r workload hog 40 sleep 2")
        report = self.read_report("r")
        self.assertEqual((report.job.step, report.job.rank, report.advice.option), (None, None, "--mem=64M"))

    def test_files_in_tmpfs_that_filled_the_allocation_are_named(self):
        file = Path("/dev/shm", self.base.name)
        self.addCleanup(file.unlink, missing_ok=True)
        _, output = self.run_job("--mem=100M", f"cgleash workload write {file} 150")
        self.assert_mentions(output, "memory-limit", "Files in tmpfs")

    def test_the_advice_is_for_each_cpu_if_the_request_was(self):
        _, output = self.run_job("--mem-per-cpu=100M -c4", "cgleash --report r workload hog 500")
        advice = self.read_report("r").advice
        self.assert_mentions(output, "(--mem-per-cpu=100M)", f"Try {advice.option}.")
        self.assertEqual((advice.option, advice.request_bytes), ("--mem-per-cpu=256M", 1024 * MIB))

    def test_a_script_that_is_cancelled_leaves_the_need_so_far_and_shows_that_it_died(self):
        job = self.submit("--mem=400M", "cgleash --report r workload hog 100 pid ready sleep 600; echo never")
        self.read_pid("ready")
        wait_until(lambda: (self.read_report("r").memory.need_bytes or 0) > 90 * MIB, "the need")
        self.assertIn("It still runs.", self.show("r"))
        as_root(f"scancel {job}")
        self.assertEqual(self.finish(job)[0], "CANCELLED")
        wait_until(lambda: "It has died" in self.show("r"), "the launcher's end")
        report = self.read_report("r")
        self.assertEqual((report.verdict, report.allocation.need_is), ("running", "at-least"))
        self.assertGreater(report.allocation.need_bytes, 90 * MIB)

    def test_an_array_task_is_named_as_slurm_takes_it_and_the_jobs_name_is_its_label(self):
        array = self.submit("--mem=50M --array=1-2 -J align", "cgleash --report r$SLURM_ARRAY_TASK_ID true")
        wait_until(lambda: not as_root(f"squeue -h -j {array}"), "the array")
        job = self.read_report("r2").job
        self.assertEqual((job.array_task, job.name, job.label, job.nodes), (f"{array}_2", "align", "align", 1))

    def test_one_busy_task_of_four_uses_a_quarter_of_the_cpus_at_most(self):
        rank = "exec workload $([ $SLURM_PROCID = 0 ] && echo spin || echo sleep) 6"
        self.run_job("--mem=200M -n4", f"cgleash --report r srun sh -c '{rank}'")
        report = self.read_report("r")
        self.assertEqual(report.job.requested_cpus, 4)
        self.assertGreater(report.allocation.cpu_seconds, 1)
        share = report.allocation.cpu_seconds / report.job.wall_seconds / 4
        self.assertAlmostEqual(self.summary("r").cpu_efficiency, share, places=2)
        self.assertLess(share, 0.3)


class TimeLimit(SlurmCase):
    together = 3

    def test_a_job_that_lasts_until_the_sigkill_has_said_why_it_was_told_to_end(self):
        job = self.submit("--mem=200M -t1", "exec cgleash --report r workload ignore TERM hog 40 sleep 600")
        self.assertEqual(self.finish(job, patience=240)[0], "TIMEOUT")
        wait_until(lambda: "It has died" in self.show("r"), "the SIGKILL")
        self.assertIn("SIGTERM at its time limit", self.read_report("r").summary)

    def test_slurms_time_limit_is_named_and_the_status_stays(self):
        job = self.submit("--mem=200M -t1", "exec cgleash --report r workload hog 40 sleep 600")
        self.assertEqual(self.finish(job, patience=240)[0], "TIMEOUT")
        wait_until(lambda: self.read_report("r").verdict != "running", "the last report")
        report = self.read_report("r")
        self.assertEqual((report.verdict, report.job.signal), ("time-limit", 15))
        self.assertIn("time limit in Slurm", report.summary)

    def test_without_exec_the_need_so_far_is_left(self):
        job = self.submit("--mem=200M -t1", "cgleash --report r workload hog 40 sleep 600; echo never")
        self.assertEqual(self.finish(job, patience=240)[0], "TIMEOUT")
        report = self.read_report("r")
        self.assertEqual((report.verdict, report.memory.need_is), ("running", "at-least"))
        self.assertGreater(report.memory.need_bytes, 36 * MIB)


class TwoNodes(JobCase):
    nodes = ("a", "b")
    JOB = "--mem=800M -N2 -n4 --ntasks-per-node=2"
    RANK = "sh -c 'exec workload hog $((SLURM_NODEID == 1 ? 100 : 30)) sleep 4'"

    def test_the_worst_node_sets_the_request_and_one_that_was_not_measured_lowers_nothing(self):
        self.assertEqual(self.run_job(self.JOB, f"srun cgleash --report r.json {self.RANK}"), ("COMPLETED", ""))
        self.assert_needs(self.read_report("r.json").allocation, 60)
        self.assertEqual(self.read_report("r.json").advice.option, "--mem=800M")
        self.assert_mentions(self.show("r.json"), "from 2 of 2 nodes", "the worst node is b", "Ask for --mem=256M")
        self.assertEqual(self.summary("r*.json").median_need["is"], "sampled")
        self.assertEqual(self.summary("r.json r.1.json").median_need["is"], "at-least")
        self.assertEqual(self.script("cgleash-report advise r.json r.1.json --format sbatch").stdout, "--mem=800M\n")

    def test_a_script_alone_sees_only_its_first_node(self):
        self.run_job(self.JOB, f"cgleash --report r srun {self.RANK}")
        report = self.read_report("r")
        self.assertEqual((report.job.nodes, report.advice.option), (2, "--mem=800M"))
        self.assertIn("2 nodes", report.advice.text)
        self.assertEqual(self.summary("r").median_need["is"], "at-least")
