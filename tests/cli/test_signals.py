"""Signals reach the job once, from a process or from a terminal."""

import contextlib
import os
import select
import signal
import termios
import time

from harness import Concurrent, sh, wait_until
from processes import descendants, process

PASSED_ON = [
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2),
    *(signal.SIGXCPU, signal.SIGALRM, signal.SIGWINCH, signal.SIGRTMIN + 1),
]
# Pending signals are taken lowest first, so a double would come before this one.
LAST = signal.SIGRTMIN + 9


def line(number):
    return f"signal {number:02}"


class Signals(Concurrent):
    def assert_each_arrives_once(self, senders, numbers):
        counting = " ".join(f"count {number:d}" for number in {*numbers, LAST})
        run = self.start("-m 64M", f"workload {counting} say ready wait-signal {LAST} sleep 0.2").expect(
            "ready"
        )
        sent = []
        for number in numbers:
            for send in senders:
                send(run.pid, number)
                sent.append(line(number))
                run.expect(line(number), sent.count(line(number)))
        run.send(LAST)
        self.assert_verdict(run.wait(), "exited", 0)
        self.assertEqual(run.stdout.splitlines(), ["ready", *sent, line(LAST)])

    def test_a_signal_sent_to_the_launcher_arrives_once(self):
        self.assert_each_arrives_once([os.kill], PASSED_ON)

    def test_a_signal_sent_to_the_whole_process_group_arrives_once(self):
        self.assert_each_arrives_once([os.killpg], PASSED_ON)

    def test_a_signal_to_the_group_does_not_swallow_the_next_one_to_the_launcher(self):
        # Real-time signals queue, so two that come close together never merge.
        self.assert_each_arrives_once([os.killpg, os.kill], [signal.SIGRTMIN + 1] * 5)

    def test_a_signal_to_each_launcher_process_in_turn_arrives_once_and_does_not_swallow_the_next(self):
        def to_each(order):
            def send(front, number):
                launcher = [front] + [one.pid for one in descendants(front) if one.name == self.program]
                for pid in order(launcher):
                    os.kill(pid, number)
                time.sleep(0.2)

            return send

        self.assert_each_arrives_once([to_each(list), os.kill, to_each(reversed), os.kill], [signal.SIGRTMIN + 1] * 2)

    def test_a_job_that_obeys_a_signal_and_exits_0_has_not_shown_its_need(self):
        for send in os.kill, os.killpg:
            run = self.start("-m 800M", sh("trap 'exit 0' TERM; workload hog 100 say ready sleep 600 & wait"))
            send(run.expect("ready").pid, signal.SIGTERM)
            self.assert_only_a_bound(run.wait(), "SIGTERM")

    def test_a_hang_up_under_nohup_cuts_nothing_short(self):
        run = self.start("-m 800M", "workload hog 100 say ready sleep 1.5", before="ignore HUP").expect("ready")
        os.killpg(run.pid, signal.SIGHUP)
        self.assertLess(self.assert_verdict(run.wait(), "exited", 0).advice.request_bytes, 200 << 20, run)

    def test_a_job_that_left_the_process_group_still_gets_its_signals(self):
        run = self.start("-m 64M", "setsid workload say ready sleep 600").expect("ready")
        os.killpg(run.pid, signal.SIGTERM)
        self.assert_verdict(run.wait(), "signaled", -signal.SIGTERM)

    def test_sigterm_ends_a_job_that_does_not_catch_it(self):
        run = self.start("-m 64M", "workload say ready sleep 600").expect("ready")
        run.send(signal.SIGTERM)
        self.assertEqual(
            self.assert_verdict(run.wait(), "signaled", -signal.SIGTERM).job.signal, signal.SIGTERM
        )

    def test_a_job_that_catches_sigterm_takes_its_time_and_keeps_its_status(self):
        run = self.start("-m 64M", "workload count TERM say ready wait-signal TERM sleep 1 exit 5").expect(
            "ready"
        )
        run.send(signal.SIGTERM)
        self.assert_verdict(run.wait(), "exited", 5)

    def test_sigterm_to_every_process_as_from_a_scheduler_still_gives_a_report(self):
        run = self.start("-m 64M", "workload say ready sleep 600").expect("ready")
        for pid in self.live_processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        self.assert_verdict(run.wait(), "signaled", -signal.SIGTERM)

    def test_a_job_that_is_stopped_and_continued_ends_as_usual(self):
        run = self.start("-m 64M", "workload pid job wait-file go exit 4")
        job = self.read_pid("job")
        os.kill(job, signal.SIGSTOP)
        wait_until(lambda: process(job).state == "T", "the job to stop")
        self.write("go", "")
        os.kill(job, signal.SIGCONT)
        self.assert_verdict(run.wait(), "exited", 4)


class Terminal(Concurrent):
    """An interactive shell with job control."""

    def setUp(self):
        super().setUp()
        self.master, slave = os.openpty()
        self.hang_up = self.enterContext(open(self.master, "rb", buffering=0)).close
        self.own(os.ttyname(slave))
        modes = termios.tcgetattr(slave)
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(slave, termios.TCSANOW, modes)
        self.shell = self.spawn(
            "setsid --ctty bash --norc --noediting +o history -i",
            env={"PS1": "prompt>", "HISTFILE": ""},
            start_new_session=False,
            **dict.fromkeys(["stdin", "stdout", "stderr"], slave),
        )
        os.close(slave)
        self.screen, self.matched = "", 0
        self.addCleanup(self.shell.process.kill)
        self.expect("prompt>")

    def expect(self, text):
        def shown():
            while select.select([self.master], [], [], 0)[0]:
                self.screen += os.read(self.master, 4096).decode()
            return text in self.screen[self.matched :]

        wait_until(shown, lambda: f"{text!r} in {self.screen!r}")
        self.matched = self.screen.index(text, self.matched) + len(text)

    def type(self, keys, *replies):
        os.write(self.master, keys.encode())
        for reply in replies:
            self.expect(reply)

    def press_ctrl_z(self):
        # The launcher sends SIGCONT just after it lends the terminal, and no person could type between the two.
        def launcher_rests():
            return all(one.state == "S" for one in descendants(self.shell.pid) if one.name == self.program)

        wait_until(launcher_rests, "the launcher to rest")
        self.type("\x1a", "Stopped", "prompt>")
        job = self.read_pid("job")
        wait_until(lambda: process(job).state == "T", "the job to stop")

    def launch(self, steps, *replies):
        self.type(f"$CGLEASH -m 64M --report r.json workload pid job {steps}\n", *replies)

    def test_ctrl_c_arrives_once_and_after_ctrl_z_and_fg_the_job_reads_a_line(self):
        self.launch("count INT say ready echo exit 6", "ready")
        self.type("\x03", line(signal.SIGINT))
        self.press_ctrl_z()
        self.type("fg\n", "workload")
        self.type("hello\n", "read hello", "prompt>")
        self.type("echo status $?\n", "status 6")
        self.assertEqual(self.screen.count(line(signal.SIGINT)), 1, self.screen)
        self.assertEqual(self.read_report("r.json").verdict, "exited")

    def test_ctrl_c_ends_the_job_and_the_loop_that_started_it(self):
        loop = "for n in 1 2; do $CGLEASH -m 64M --report r.json workload say ready sleep 600; done\n"
        self.type(loop, "ready")
        self.type("\x03", "prompt>")
        self.type("echo status $?\n", "status 130")
        self.assertEqual(self.screen.count("ready"), 1, self.screen)
        self.assertEqual(self.read_report("r.json").job.signal, signal.SIGINT)

    def test_ctrl_c_ends_a_scripts_loop_of_jobs_that_read_the_terminal(self):
        self.type("bash -c 'for n in 1 2; do $CGLEASH -m 64M workload echo echo; echo goes on; done'\n")
        self.type("hello\n", "read hello")
        self.type("\x03", "prompt>")
        self.type("echo status $?\n", "status 130")
        self.assertNotIn("goes on", self.screen)

    def wait_for_leftover(self, options, steps):
        script = f"workload pid job {steps} & exec workload pid main echo exit 0"
        self.type(f"$CGLEASH -m 64M {options} sh -c '{script}'\n")
        self.type("hello\n", "read hello")
        main = self.read_pid("main")
        wait_until(lambda: process(main) is None, "the main process's end")

    def test_ctrl_c_ends_the_wait_for_leftovers(self):
        self.wait_for_leftover("--linger 1h", "sleep 600")
        job = self.read_pid("job")
        wait_until(lambda: process(job).state == "S", "the leftover to sleep")
        time.sleep(1)  # It has only just started, and is idle once it has not worked for 0.2 s.
        self.type("\x03", "Killed what was idle", f"workload (pid {job})", "prompt>")
        self.assertIsNone(process(job))

    def test_ctrl_z_stops_that_wait_and_after_fg_a_busy_leftover_finishes(self):
        self.wait_for_leftover("", "wait-file main burn 3 say finished")
        self.press_ctrl_z()
        time.sleep(0.6)
        self.type("fg\n", "finished\r", "prompt>")

    def test_a_background_job_that_reads_is_stopped_until_fg(self):
        self.type("set -b\n", "prompt>")
        self.launch("echo &", "Stopped")
        self.type("fg\n", "workload")
        self.type("hello\n", "read hello", "prompt>")

    def test_a_job_that_suspends_itself_as_editors_do_gives_the_shell_control(self):
        self.launch("raise TSTP say resumed", "Stopped", "prompt>")
        self.type("fg\n", "resumed", "prompt>")

    def test_a_job_that_never_stopped_is_not_continued(self):
        self.launch("count CONT sleep 0.5 say done", "done", "prompt>")
        self.assertNotIn(line(signal.SIGCONT), self.screen)

    def test_a_job_that_makes_itself_a_group_leader_and_suspends_itself_at_once_stays_stopped(self):
        job = "import os, signal; os.setpgid(0, 0); signal.raise_signal(signal.SIGTSTP); print(6 * 7)"
        for _ in range(10):
            self.type(f"$CGLEASH -m 64M python3 -c '{job}'\n", "Stopped", "prompt>")
            self.type("fg\n", "42\r", "prompt>")

    def test_the_job_owns_the_terminal(self):
        script = "test -t 0 && test -t 1 && stty -echo </dev/tty && echo owned"
        self.type(f"$CGLEASH -m 64M sh -c '{script}'\n", "owned", "prompt>")

    def test_a_job_that_makes_itself_a_group_leader_keeps_the_terminal_also_after_ctrl_z(self):
        self.type("$CGLEASH -m 64M timeout 600 workload pid job echo echo exit 6\n")
        self.type("hello\n", "read hello")
        self.press_ctrl_z()
        self.type("fg\n", "workload")
        self.type("again\n", "read again", "prompt>")
        self.type("echo status $?\n", "status 6")

    def test_such_a_job_leaves_the_terminal_to_a_pager_and_still_stops_as_a_whole(self):
        pager = "{ read first; echo $first; workload echo echo </dev/tty; }"
        self.type(f"$CGLEASH -m 64M timeout 600 workload pid job sleep 1 say ready sleep 600 | {pager}\n", "ready")
        self.type("hello\n", "read hello")
        self.press_ctrl_z()
        self.type("kill %1\n")

    def test_a_pager_later_in_the_pipeline_can_still_read_the_terminal(self):
        pager = "{ read first; echo $first; workload echo pid go </dev/tty; }"
        self.type(f"$CGLEASH -m 64M workload say ready wait-file go | {pager}\n", "ready")
        self.type("hello\n", "read hello", "prompt>")

    def test_a_hang_up_ends_the_job_and_is_reported(self):
        self.launch("say ready sleep 600", "ready")
        self.hang_up()
        wait_until(lambda: self.read_report("r.json").verdict != "running", "the report")
        self.assertEqual(self.read_report("r.json").job.signal, signal.SIGHUP)


class Guarded:
    """Where --processes is polled, the job is in the process group of the bomb guard."""

    always = "--processes", "100"


class GuardedSignals(Guarded, Signals):
    def test_a_signal_to_the_callers_group_reaches_every_process_of_a_scripts_job(self):
        script = "trap : USR1; $CGLEASH workload count USR1 fork 1 meet 2 say ready wait-signal USR1 sleep 0.5"
        run = self.spawn(["sh", "-c", script]).expect("ready")
        os.killpg(run.pid, signal.SIGUSR1)
        self.assertEqual(run.wait().stdout.count(line(signal.SIGUSR1)), 2, run)

    def test_the_job_can_still_start_a_session(self):
        self.assert_verdict(self.cgleash("", ["python3", "-c", "import os; os.setsid()"]), "exited", 0)


class GuardedTerminal(Guarded, Terminal):
    def test_a_scripts_job_can_read_the_terminal_and_so_can_the_script_after_it(self):
        self.type("sh -c '$CGLEASH workload echo; workload echo'\n")
        self.type("hello\n", "read hello")
        self.type("again\n", "read again", "prompt>")
