"""Jobs and machines that are in a bad state."""

import csv
import itertools
import os
import signal
import subprocess
import time

from cgroups import Cgroup, require_guest
from harness import KILLED, Case, Concurrent, sh, wait_until

HOG = "workload hog 48 sleep 60"
OUTCOMES = [("workload exit 3", "exited", 3), (HOG, "memory-limit", KILLED)]


class Forking(Case):
    MOST = 24

    def setUp(self):
        require_guest()
        super().setUp()
        Cgroup().write("cgroup.subtree_control", "+pids")

    def start_forking(self, options, parent):
        """The children fork for ever, and a third of them exit, so that new PIDs keep coming."""
        self.outer.write("pids.max", self.MOST)
        loop = "while (1) { my $child = fork; exit if $child && $child % 3 == 0; waitpid -1, 1 }"
        script = f"if (!fork) {{ setpriority 0, 0, 19; setpgrp; {loop} }}"
        run = self.start(options, ["perl", "-e", f"{script} <STDIN>; {parent}"], stdin=subprocess.PIPE)
        wait_until(
            lambda: self.outer.counters("pids.events")["max"] > 100, lambda: f"pids.max to bind: {run}"
        )
        return run

    def test_a_signal_ends_all_of_a_job_that_forks_without_end(self):
        run = self.start_forking("-m 128M", "")
        run.send(signal.SIGTERM)
        self.assert_verdict(run.wait(), "signaled", -signal.SIGTERM)
        self.assertEqual(self.live_processes(), [])
        run.process.stdin.close()

    def test_it_is_still_held_to_its_limit(self):
        run = self.start_forking("-m 48M", 'exec "workload", "hog", 100, "sleep", 60')
        run.process.stdin.close()
        self.assert_verdict(run.wait(), "memory-limit", KILLED)
        self.assertEqual(self.live_processes(), [])

    def test_with_too_few_pids_for_the_launcher_the_job_runs_or_is_refused_clearly(self):
        verdicts = []
        for most in 1, 2, 3, 4:
            self.outer.write("pids.max", most)
            run = self.cgleash("-m 16M", "workload exit 3")
            verdicts.append(run.report.verdict)
            if run.status == 125:
                self.assert_verdict(run, "not-started", 125)
                self.assert_mentions(run.stderr, "pids.max")
            else:
                self.assert_verdict(run, "exited", 3)
            self.assert_nothing_left()
        self.assertEqual((verdicts[0], verdicts[-1]), ("not-started", "exited"))


class ForkingUnderPolling(Forking):
    backend = "poll"


class Unkillable(Concurrent):
    def test_a_hog_that_the_oom_killer_must_spare_is_ended_at_its_limit(self):
        run = self.cgleash("-m 16M", "workload oom-score -1000 hog 48 sleep 60", root=True)
        self.assert_verdict(run, "memory-limit", KILLED)

    def test_a_process_that_sigkill_cannot_end_is_announced_and_does_not_hang_the_launcher(self):
        # The freezer of cgroup v1 holds a process as a dead file server does.
        freezer = self.base / "freezer"
        freezer.mkdir()
        subprocess.run(["mount", "-t", "cgroup", "-o", "freezer", "freezer", freezer], check=True)
        self.addCleanup(subprocess.run, ["umount", freezer], check=True)
        (freezer / "ice").mkdir()
        state = freezer / "ice/freezer.state"
        self.addCleanup(state.write_text, "THAWED")

        job = sh("workload pid stuck sleep 3600 & exec workload wait-file go exit 3")
        run = self.start("-m 16M", job)
        stuck = self.read_pid("stuck")
        (freezer / "ice/cgroup.procs").write_text(str(stuck))
        state.write_text("FROZEN")
        wait_until(lambda: state.read_text() == "FROZEN\n", "the freeze")
        self.write("go", "")
        report = self.assert_verdict(run.wait(), "exited", 3)
        self.assert_mentions(run.stderr, "could not be killed")
        self.assertIn(stuck, Cgroup(report.limits.cgroup).processes())

        state.write_text("THAWED")
        wait_until(lambda: not self.live_processes(), "the thawed process to die")
        self.cgleash("", "workload exit 0", cgroup=Cgroup(f"{self.cgroup.name}/cgleash.callers"))

    def test_a_launcher_that_is_starved_while_it_clears_up_does_not_give_up(self):
        delay = "-P cgroup.kill -e trace=openat -e inject=openat:delay_enter=11s:when=1"
        job = sh("workload daemon hog 200 pid daemon sleep 600; workload wait-file daemon")
        run = self.cgleash("-m 256M", job, through=f"strace -f --seccomp-bpf -qq -o trace {delay}")
        self.assertIn("DELAYED", (self.folder / "trace").read_text())
        (warning,) = self.assert_verdict(run, "exited", 0).warnings
        self.assertIn("Killed what was idle", warning)


class FullDisk(Concurrent):
    def assert_true_or_absent(self, disk, fill):
        for job, verdict, status in OUTCOMES:
            command = sh(f"{fill} 2>/dev/null; exec {job}")
            run = self.cgleash("-m 16M --timeline disk/t.csv", command, report="disk/r.json")
            self.assertEqual(run.status, status, run)
            if run.report_path.exists():
                self.assert_verdict(run, verdict, status)
            else:
                self.assert_mentions(run.stderr, "No space", verdict)
            self.assertTrue((disk / "t.csv").read_text().endswith("\n"))
            self.assert_nothing_left()
            for path in disk.iterdir():
                path.unlink()

    def test_without_blocks_the_verdict_is_in_the_report_or_on_standard_error(self):
        self.assert_true_or_absent(self.mount("size=64k"), "workload write disk/filler 1")

    def test_without_inodes_the_verdict_is_in_the_report_or_on_standard_error(self):
        self.assert_true_or_absent(self.mount("nr_inodes=5"), "touch disk/1 disk/2 disk/3")

    def test_a_standard_error_without_room_changes_nothing(self):
        with open("/dev/full", "w") as full:
            for job, verdict, status in OUTCOMES:
                self.assert_verdict(self.cgleash("-v -m 16M", job, stderr=full), verdict, status)


class Descriptors(Concurrent):
    def test_closed_ones_stay_closed_for_the_job_and_no_message_lands_in_a_file(self):
        sets = [closed for count in (1, 2, 3) for closed in itertools.combinations("012", count)]
        for closed, (job, verdict, status) in [
            *zip(sets, itertools.cycle(OUTCOMES)),
            (sets[-1], OUTCOMES[1]),
        ]:
            through = [*sh('exec "$@" ' + " ".join(f"{fd}>&-" for fd in closed)), "sh"]
            check = "".join(f"test -e /proc/$$/fd/{fd} && exit 99; " for fd in closed)
            run = self.cgleash("-v -m 16M --timeline t.csv", sh(f"{check}exec {job}"), through=through)
            self.assert_verdict(run, verdict, status)
            self.assertNotIn("cgleash", (self.folder / "t.csv").read_text())

    def test_a_closed_pipe_on_standard_error_kills_neither_launcher_nor_job(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        # The last two options each earn a warning before the job starts.
        for job, verdict, status in [("workload sleep 0.3 exit 3", "exited", 3), OUTCOMES[1]]:
            run = self.cgleash("-v -m 16M --on-soft stop --warn-signal USR1", job, stderr=writer)
            self.assertTrue(self.assert_verdict(run, verdict, status).warnings)

    def test_a_full_pipe_on_standard_error_delays_neither_the_kill_nor_the_report(self):
        reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.addCleanup(os.close, writer)
        os.write(writer, bytes(1 << 20))
        os.set_blocking(writer, True)
        run = self.start("-m 16M --on-soft stop", HOG, stderr=writer)
        with open(reader, "rb"):
            wait_until(lambda: run.report_path.exists() and run.report.verdict != "running", "the report")
        self.assert_verdict(run.wait(), "memory-limit", KILLED)


class Clock(Case):
    YEAR = 365 * 86400

    def jump(self, seconds):
        require_guest()
        time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)

    def run_through_jumps(self, options, steps, after):
        started = time.monotonic()
        run = self.start(f"{options} --timeline t.csv", f"workload {steps} say ready wait-file go {after}")
        run.expect("ready")
        for jump in 10 * self.YEAR, -30 * self.YEAR:
            self.jump(jump)
            self.addCleanup(self.jump, -jump)
            time.sleep(0.4)  # The report must show this time.
            size = (self.folder / "t.csv").stat().st_size
            wait_until(lambda: (self.folder / "t.csv").stat().st_size > size, "a look after the jump")
        self.write("go", "")
        wall = run.wait().report.job.wall_seconds
        self.assertTrue(0.8 <= wall <= time.monotonic() - started, run)
        with open(self.folder / "t.csv") as rows:
            times = [float(row["seconds"]) for row in csv.DictReader(rows)]
        self.assertEqual(times, sorted(times))
        self.assertTrue(0 <= times[0] and times[-1] <= time.monotonic() - started, times)
        return run

    def test_jumps_do_not_cut_a_checkpoint_short(self):
        options = "-m 32M --soft 4M --on-soft stop --warn-signal USR1"
        run = self.run_through_jumps(options, "count USR1 hog 6 wait-signal USR1", "say saved")
        self.assert_verdict(run, "soft-limit", KILLED)
        self.assertIn("saved", run.stdout)

    def test_polling_goes_on_after_a_jump_back(self):
        run = self.run_through_jumps("-m 16M --enforce poll", "", "hog 48 sleep 60")
        self.assert_verdict(run, "memory-limit", KILLED)
