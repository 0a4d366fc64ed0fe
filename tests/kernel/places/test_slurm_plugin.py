"""The SPANK plugin, in a real Slurm."""

import re
import shutil
import sys
from pathlib import Path

from harness import MIB, wait_until
from place import HOG, as_root, manual_block
from processes import alive
from slurm import PAGE, SlurmCase, job_cgroups, logs, node_states

sys.path.append(str(Path(__file__).resolve().parents[1]))
import test_scenarios  # noqa: E402

REPORTS = Path("/scratch/reports")
SITE = Path("/etc/cgleash/cgleash.conf")


class PluginCase(SlurmCase):
    more_config = "JobAcctGatherType=jobacct_gather/cgroup\nJobAcctGatherFrequency=1\nKillWait=5\n"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        shutil.rmtree(REPORTS, ignore_errors=True)
        as_root(f"install -d -m 1777 {REPORTS} {SITE.parent}")

    def setUp(self):
        super().setUp()
        SITE.write_text(f"report-dir = {REPORTS}\n")
        self.plug_in("")

    def tearDown(self):
        wait_until(lambda: node_states() == ["idle"], lambda: f"an idle node: {logs()}")
        wait_until(lambda: not job_cgroups(), lambda: f"these to go: {job_cgroups()} {logs()}", 20)
        self.assertNotIn("cgleash", as_root("ps -eo comm"))

    def pids_in(self, name):
        return [int(pid) for pid in (self.folder / name).read_text().split()]

    def site_report(self, job, step="batch"):
        return self.read_report(REPORTS / f"{job}.{step}.json")

    def outcome(self, options, script):
        job = self.submit(options, script)
        state, output = self.finish(job)
        return job, (state, self.ending(job).ExitCode, re.sub(rf"\b{job}\b", "ID", output))

    def assert_unchanged(self, options, script, state="COMPLETED"):
        """Returns the id of the job that ran with the plugin."""
        self.plug_in(None)
        _, without = self.outcome(options, script)
        self.plug_in("")
        job, found = self.outcome(options, script)
        self.assertEqual((found, found[0]), (without, state))
        return job

    def assert_only_delegates(self):
        job = self.submit("--mem=200M", "exec cgleash --report r workload pid ready sleep 600")
        self.read_pid("ready")
        as_root(f"scancel {job}")
        wait_until(lambda: self.read_report("r").verdict != "running", "the last report")
        report = self.read_report("r")
        self.assertEqual((report.verdict, report.job.signal, report.limits.enforcement), ("signaled", 15, "cgroup-v2"))
        self.assertEqual(list(REPORTS.glob(f"{job}.*")), [])


class Main(PluginCase):
    def test_every_task_runs_under_the_kernels_enforcement_and_a_job_that_fits_sees_no_difference(self):
        script = "echo out; echo err >&2; srun -l sh -c 'echo $SLURM_PROCID; workload hog 50 sleep 2' | sort; exit 3"
        job = self.assert_unchanged("--mem=300M -n2", script, "FAILED")
        for step in "batch", "0", "0.1":
            report = self.site_report(job, step)
            self.assertEqual((report.verdict, report.limits.enforcement), ("exited", "cgroup-v2"), report)
        self.assertGreater(self.site_report(job).allocation.need_bytes, 100 * MIB)
        self.assertEqual(self.summary(f"{REPORTS}/{job}.*").jobs, 1)

    def test_a_runtime_that_sizes_its_heap_from_its_own_cgroup_finds_no_new_limit(self):
        look = "sh -c 'cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.max'"
        job = self.assert_unchanged("--mem=300M", f"{look}; srun --mem=100M {look}")
        limits = [self.site_report(job, step).limits.hard_bytes for step in ("batch", "0")]
        self.assertEqual(limits, [300 * MIB, 100 * MIB])

    def test_a_script_that_would_go_on_after_a_kill_is_ended_and_told_what_to_ask_for(self):
        job = self.submit("--mem=100M", f"{HOG}; sleep 600")
        state, output = self.finish(job)
        self.assertEqual((state, self.site_report(job).verdict), ("OUT_OF_MEMORY", "memory-limit"), output)
        self.assertRegex(output, r"cgleash: memory-limit: .* Try --mem=\d+M")

    def test_slurms_signals_reach_each_task_once(self):
        task = "workload count USR1 count TERM pid ready$SLURM_PROCID wait-signal USR1 wait-signal TERM sleep 1"
        job = self.submit("--mem=200M -n2", f"trap : TERM; srun sh -c 'exec {task} >got$SLURM_PROCID'")
        for rank in 0, 1:
            self.read_pid(f"ready{rank}")
        as_root(f"scancel --signal=USR1 {job}")
        wait_until(lambda: all((self.folder / f"got{rank}").read_text() for rank in (0, 1)), "the signal")
        as_root(f"scancel {job}")
        self.assertEqual(self.finish(job)[0], "CANCELLED")
        wait_until(lambda: node_states() == ["idle"], "the job's end")
        for rank in 0, 1:
            self.assertEqual((self.folder / f"got{rank}").read_text(), "signal 10\nsignal 15\n")

    def test_a_sigkill_from_slurm_ends_everything_and_leaves_no_cgroup(self):
        stubborn = "workload ignore TERM fork 1 pid ready sleep 600"
        job = self.submit("--mem=200M", f"trap '' TERM; srun cgleash -m 50M {stubborn} & exec cgleash {stubborn}")
        wait_until(lambda: (self.folder / "ready").exists() and len(self.pids_in("ready")) == 4, "the processes")
        as_root(f"scancel {job}")
        self.assertEqual(self.finish(job)[0], "CANCELLED")
        wait_until(lambda: not any(map(alive, self.pids_in("ready"))), "their end", 30)


class Transparency(PluginCase):
    # Not for Main: in Slurm 24.11 the extern step can hang after a SIGKILL, with or without the plugin.
    more_config = PluginCase.more_config + "PrologFlags=Contain\n"

    def test_a_terminal(self):
        session = "tty | cut -c1-8; set -m; sleep 9 & kill %1; wait %1; echo status $?; exit 4"
        self.write("session", f"#!/bin/sh\nexec bash --norc -ic '{session}' 2>/dev/null\n", 0o755)
        terminal = "python3 -c 'import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) >> 8)'"
        job = self.assert_unchanged("--mem=300M", f"{terminal} srun --pty ./session", "FAILED")
        self.assertEqual(self.site_report(job, 0).job.exit_code, 4)

    def test_a_shell_on_a_terminal_outlives_a_kill(self):
        self.write("session", "#!/bin/sh\nworkload hog 300; sleep 2; touch outlived\n", 0o755)
        self.run_job("--mem=200M", "python3 -c 'import pty; pty.spawn([\"srun\", \"--pty\", \"./session\"])'")
        self.assertTrue((self.folder / "outlived").exists())

    def test_a_step_that_kills_as_a_group(self):
        job = self.assert_unchanged("--mem=200M -n2 --oom-kill-step=1", "srun workload hog 80 sleep 2 say fits")
        self.assertEqual(self.site_report(job, "0.1").verdict, "exited")
        job = self.submit("--mem=100M --oom-kill-step=1", HOG)
        self.assertEqual((self.finish(job)[0], self.site_report(job).verdict), ("OUT_OF_MEMORY", "memory-limit"))

    def test_a_server_that_one_task_leaves_for_another(self):
        task = "[ $SLURM_PROCID = 0 ] && exec workload daemon wait-file ask pid answer sleep 600 >/dev/null 2>&1;"
        task += " sleep 3; touch ask; workload wait-file answer say answered; rm ask answer"
        self.assert_unchanged("--mem=200M -n2", f"srun sh -c '{task}'")

    def test_a_task_that_dies_of_a_signal_and_several_programs_in_a_step(self):
        self.write("programs", "0 echo first\n1 ./second\n")
        self.write("second", "#!/bin/sh\nsleep 1; echo second\n", 0o755)
        self.assert_unchanged("--mem=200M -n2", "srun --multi-prog programs; kill -USR2 $$", "FAILED")

    def test_a_program_that_is_missing_has_slurms_status(self):
        self.assert_unchanged("--mem=200M", "srun ./missing 2>/dev/null; echo $?")

    def test_slurm_still_counts_the_tasks_memory(self):
        job = self.submit("--mem=300M", "workload hog 100 pid ready wait-file go")
        self.read_pid("ready")
        wait_until(lambda: re.match(r" *10\d{7}\b", as_root(f"sstat -n --noconvert -o MaxRSS%20 -j {job}.batch")
                                    .replace("K", "000")), "Slurm's figure", 30)
        self.write("go", "")
        self.assertEqual(self.finish(job), ("COMPLETED", ""))

    def test_a_job_runs_whatever_is_wrong_with_the_sites_config(self):
        for config in "margin = lots", "no key", "history = /proc/none", "report-dir = /none", "cgroup = /none":
            with self.subTest(config):
                SITE.write_text(config + "\n")
                self.assertEqual(self.run_job("--mem=100M", "echo ran"), ("COMPLETED", "ran\n"))

    def test_the_sites_lines_in_the_manual_keep_a_history_by_the_jobs_name(self):
        self.script(manual_block("1777", PAGE).replace("/shared", "/scratch"), root=True)
        self.assertEqual(self.run_job("--mem=900M -J align", "workload hog 100 sleep 2"), ("COMPLETED", ""))
        advise = "cgleash-report advise /scratch/cgleash-history --label align --format sbatch"
        self.assertRegex(self.script(advise).stdout, r"^--mem=[12]\d\dM\n")

    def test_with_wrap_no_it_only_delegates_and_signals_still_arrive(self):
        self.plug_in("wrap=no")
        self.assert_only_delegates()


class BeforeWrapping(PluginCase):
    """For a Slurm before 23.11."""

    test_sigkill = Main.test_a_sigkill_from_slurm_ends_everything_and_leaves_no_cgroup

    def test_it_only_delegates(self):
        self.assert_only_delegates()


class OtherGatherer(PluginCase):
    more_config = "JobAcctGatherType=jobacct_gather/linux\n"

    def test_it_does_not_delegate_where_slurm_would_lose_sight_of_the_tasks(self):
        job = self.assert_unchanged("--mem=100M", "echo ran")
        self.assertEqual(self.site_report(job).limits.enforcement, "poll")


def play(case, scenario):
    """A row of the manual's table of guarantees. Slurm's limit is the one above the job's."""
    request = scenario.outer or (9000 if scenario.alone else 600)
    if scenario.data:
        test_scenarios.uncached_file(case, "data", scenario.data)
    shm = Path("/dev/shm", case.base.name)
    case.addCleanup(shm.unlink, missing_ok=True)
    case.write("script", scenario.script)
    case.environment.update(SHM=str(shm), BACKEND="v2")
    launch = f"cgleash {scenario.options} --report r -- sh script"
    if scenario.kill_launcher:
        launch += " >said & until [ -s said ]; do sleep 0.1; done; kill -9 $!; wait $!"
    case.finish(case.submit(f"--mem={request}M", f"{launch}\necho $? >status; sleep 2"))
    report, expected = case.read_report("r"), scenario.v2
    status = int((case.folder / "status").read_text())
    case.assertEqual((report.verdict, status), (expected.verdict, 137 if expected.status < 0 else expected.status))
    case.assertEqual((report.limits.enforcement, report.memory.oom_killed), ("cgroup-v2", expected.oom_killed))
    case.assertEqual({event.event for event in report.events}, set(expected.events), report)
    if expected.need is not None:
        case.assert_near(report.memory.need_bytes, expected.need, report)


Guarantees = type("Guarantees", (PluginCase,), {
    "__module__": __name__,
    "more_cgroup_config": "AllowedSwapSpace=25\n",
    **{"test_" + "_".join(one.name.split()): lambda case, one=one: play(case, one) for one in test_scenarios.SCENARIOS},
})
