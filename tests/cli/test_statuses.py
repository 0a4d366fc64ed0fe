"""cgleash ends as the job's main process did, and blames memory only when it was memory."""

import os
import signal

from harness import KILLED, Concurrent, sh, wait_until
from processes import alive, process


class Statuses(Concurrent):
    def test_an_exit_code_is_passed_on(self):
        for code in 0, 1, 43, 125, 127, 137, 255:
            with self.subTest(code):
                run = self.cgleash("-m 64M", f"workload exit {code}")
                job = self.assert_verdict(run, "exited", code).job
                self.assertEqual((job.exit_code, job.signal, run.stderr), (code, None, ""))

    def test_death_by_a_signal_is_passed_on(self):
        for number in signal.SIGSEGV, signal.SIGABRT, signal.SIGINT, signal.SIGRTMIN + 2:
            with self.subTest(number):
                run = self.cgleash("-m 64M", sh(f"ulimit -c 0; exec workload raise {number:d}"))
                job = self.assert_verdict(run, "signaled", -number).job
                self.assertEqual((job.exit_code, job.signal, run.stderr), (None, number, ""))

    def test_death_by_a_signal_is_passed_on_even_if_the_caller_ignores_it(self):
        run = self.cgleash(
            "-m 64M", "env --default-signal workload raise TERM", before="ignore TERM block TERM"
        )
        self.assert_verdict(run, "signaled", -signal.SIGTERM)

    def test_the_launcher_dumps_no_core_of_its_own(self):
        allow_cores = [*sh('ulimit -c "$(ulimit -Hc)"; exec "$@"'), "sh"]
        run = self.start("-m 64M", sh("ulimit -c 0; kill -SEGV $$"), through=allow_cores)
        ending = wait_until(
            lambda: os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG), "the end"
        )
        self.assertEqual((ending.si_code, ending.si_status), (os.CLD_KILLED, signal.SIGSEGV))

    def test_kill_9_is_not_blamed_on_memory(self):
        report = self.assert_verdict(self.cgleash("-m 64M", sh("kill -9 $$")), "signaled", KILLED)
        self.assertIs(report.memory.oom_killed, False)

    def test_printing_killed_is_not_blamed_on_memory(self):
        self.assert_verdict(self.cgleash("-m 64M", sh("echo Killed >&2; exit 1")), "exited", 1)

    def test_the_status_is_the_main_processes_and_not_an_orphans(self):
        run = self.start(
            "-m 64M", sh("workload daemon pid orphan wait-file go; exec workload pid main sleep 600")
        )
        orphan, main = self.read_pid("orphan"), self.read_pid("main")
        self.write("go", "")
        wait_until(lambda: process(orphan) is None, "the orphan to be reaped")
        self.assertIsNone(run.status)
        os.kill(main, signal.SIGKILL)
        self.assert_verdict(run.wait(), "signaled", KILLED)

    def test_a_missing_program_gives_127(self):
        for program in "no-such-program", "./no/such/program":
            with self.subTest(program):
                run = self.cgleash("-m 64M", [program])
                self.assertIn(program, self.assert_verdict(run, "not-started", 127).summary)
                self.assertIn(program, run.stderr)

    def test_what_cannot_be_executed_gives_126(self):
        self.write("data", "text\n")
        (self.folder / "folder").mkdir()
        for program in "./data", "./folder":
            with self.subTest(program):
                run = self.cgleash("-m 64M", [program])
                self.assertIsNone(self.assert_verdict(run, "not-started", 126).job.exit_code)
                self.assertIn(program, run.stderr)

    def test_a_script_without_an_interpreter_line_runs_as_under_env(self):
        self.write("script", "exit 9\n", mode=0o755)
        self.assert_verdict(self.cgleash("-m 64M", "./script"), "exited", 9)


class Leftovers(Concurrent):
    def test_a_daemon_is_killed_and_counted_before_the_launcher_ends(self):
        run = self.cgleash(
            "-m 64M", sh("workload daemon ignore TERM pid daemon sleep 600; workload wait-file daemon")
        )
        self.assertFalse(alive(self.read_pid("daemon")))
        self.assertEqual(self.assert_verdict(run, "exited", 0).job.leftover_processes, 1)

    def test_a_leftover_that_keeps_forking_does_not_survive(self):
        run = self.cgleash(
            "-m 256M", sh("(while :; do workload daemon pid p sleep 600; done) & workload wait-file p")
        )
        self.assertGreater(self.assert_verdict(run, "exited", 0).job.leftover_processes, 0)
        self.assertEqual(list(filter(alive, map(int, (self.folder / "p").read_text().split()))), [])

    def test_a_child_that_the_caller_had_before_exec_is_left_alone(self):
        caller = [
            *sh('workload pid stranger hog 100 pid full wait-file go & workload wait-file full; exec "$@"'),
            "sh",
        ]
        run = self.cgleash("-m 64M --timeline t.csv", "workload wait-look t.csv", through=caller)
        self.assertTrue(alive(self.read_pid("stranger")))
        self.write("go", "")
        self.assertEqual(self.assert_verdict(run, "exited", 0).job.leftover_processes, 0)


class KilledLauncher(Concurrent):
    def start_job(self):
        run = self.start(
            "-m 64M --timeline t.csv",
            sh("workload daemon pid daemon sleep 600; exec workload pid job sleep 600"),
        )
        self.read_pid("daemon")
        return run, process(self.read_pid("job"))

    def assert_lost(self, run):
        run.wait()
        self.assert_nothing_left()
        self.assert_verdict(run, "lost", KILLED)

    def test_sigkill_to_the_launcher_gives_lost_and_leaves_nothing(self):
        run, _ = self.start_job()
        run.send(signal.SIGKILL)
        self.assert_lost(run)

    def test_sigkill_to_the_whole_process_group_gives_lost_and_leaves_nothing(self):
        run, _ = self.start_job()
        os.killpg(run.pid, signal.SIGKILL)
        self.assert_lost(run)

    def test_sigkill_to_the_supervisor_gives_lost_and_leaves_nothing(self):
        run, job = self.start_job()
        os.kill(job.parent, signal.SIGKILL)
        self.assert_lost(run)

    def test_sigkill_to_the_witness_does_not_harm_the_job(self):
        run, job = self.start_job()
        launchers = {pid for pid in self.live_processes() if alive(pid) and process(pid).name == "cgleash"}
        (witness,) = launchers - {run.pid, job.parent}
        os.kill(witness, signal.SIGKILL)
        wait_until(lambda: not alive(witness), "the witness to die")
        run.send(signal.SIGTERM)
        self.assert_verdict(run.wait(), "signaled", -signal.SIGTERM)

    def test_sigkill_at_any_moment_of_the_start_leaves_nothing(self):
        script = """for delay in 0 0.001 0.002 0.003 0.005 0.008 0.012 0.02 0.03 0.05 0.08; do
                        $CGLEASH -m 64M --report r.json workload sleep 600 &
                        workload sleep $delay; kill -9 $!; wait $!; echo $?
                    done"""
        self.assertEqual(set(self.spawn(sh(script)).wait().stdout.split()), {"137"})
        self.assert_nothing_left()
