"""Several copies of one command line, a script's #! line, and a report that outlives cgleash."""

import os
import signal
import subprocess

from harness import BIN, MIB, Case, wait_until


class Ranks(Case):
    def test_each_rank_after_the_first_has_files_of_its_own_and_removes_no_others(self):
        self.write("r.json", "rank 0's")
        starters = [("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"), ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                    ("PMI_RANK", "PMI_SIZE"), ("RANK", "LOCAL_WORLD_SIZE")]
        for rank, (rank_name, size_name) in enumerate(starters, 1):
            # An MPI's daemon is itself a task of Slurm.
            variables = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1", rank_name: str(rank), size_name: "8"}
            self.cgleash("--report r.json --timeline ../work/t", "true", report=False, env=variables)
            job = self.read_report(f"r.{rank}.json").job
            self.assertEqual((job.rank, job.tasks), (rank, 8))
            self.assertTrue((self.folder / f"t.{rank}").exists())
        self.assertEqual((self.folder / "r.json").read_text(), "rank 0's")

    def test_a_descriptor_or_a_device_keeps_its_name(self):
        variables = {"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "4"}
        run = self.cgleash("--report /dev/stdout --timeline /dev/null", "true", report=False, env=variables)
        self.assertEqual((run.status, run.stderr), (0, ""))
        self.assertIn('"rank": 3', run.stdout)


class FirstLine(Case):
    def test_the_options_on_it_are_split_and_the_script_gets_its_arguments(self):
        for shell in "-- sh", "sh -e", "":
            with self.subTest(shell):
                line = f"{BIN}/cgleash --enforce poll --config /dev/null --report r {shell}"
                self.write("job", f'#!{line}\necho "$#:$1"\n', 0o755)
                run = self.spawn(["./job", "two words"]).wait()
                self.assertEqual((run.status, run.stdout, run.stderr), (0, "1:two words\n", ""))
                self.assertEqual(self.read_report("r").job.command[-2:], ["./job", "two words"])


class Killed(Case):
    def shown(self, run):
        return subprocess.run([BIN / "cgleash-report", "show", run.report_path], capture_output=True, text=True,
                              check=True).stdout

    def test_the_need_so_far_is_left_and_a_reader_can_tell_that_the_job_died(self):
        run = self.start("", "workload hog 50 pid ready sleep 600")
        self.read_pid("ready")
        wait_until(lambda: (run.report.memory.need_bytes or 0) > 45 * MIB, "the need")
        self.assertIn("It still runs.", self.shown(run))
        processes = self.live_processes()
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in processes:
                subprocess.run(["kill", f"-{number}", str(pid)], capture_output=True, check=False)
        report = run.wait().report
        self.assertEqual((report.verdict, report.memory.need_is, report.job.pid), ("running", "at-least", run.pid))
        self.assertGreater(report.job.updated, report.job.started)
        self.assertIn("It has died", self.shown(run))
        self.assertEqual(sorted(os.listdir(self.folder)), ["ready", run.report_path.name])
