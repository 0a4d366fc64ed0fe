"""Runs a job once, in cgroups of its own, and does to it what its seed says.

It waits on descriptors, because looking again and again would cost more under emulation than the jobs do.
"""

import contextlib
import fcntl
import itertools
import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

from cgroups import JOB_ID, MIB, Cgroup
from harness import BIN, KILLED, PATIENCE, Record, wait_until
from kernel_log import KernelLog
from processes import process
from truth import measure

STOPPED_SECONDS = 0.6  # Three times what --linger gives an idle process.
SECONDS_FOR_A_DOUBLE = 0.3  # A signal that is passed on twice has this long to show.
SECONDS_AFTER_A_KILL = 0.7  # The launcher has seen the kill by the time that the job frees its memory.
NEIGHBOUR_LIMIT = 4  # MiB.
_numbers = itertools.count(1)


class Play(contextlib.ExitStack):
    """`backend` is None for a direct run. `shared` is a limit in MiB above the job, its launcher and its neighbour."""

    def __init__(self, job, backend=None, options=(), shared=None):
        super().__init__()
        self.job, self.backend, self.options, self._shared = job, backend, list(options), shared
        self.status = self.truth = self.report = None
        self.outputs, self.errors, self.left = {}, "", []
        self.killed_by_kernel = False
        self._name = f"generated-{job.seed}-{next(_numbers)}"
        self._folder = Path("/scratch", self._name)

    def run(self, seconds_at_top, neighbour=None):
        """Returns self, with the results."""
        with self:
            self._make_folders()
            self._make_cgroups()
            gate, later = self._lock("gate"), self._lock("later")
            self._start()
            main = None
            if self._reaches_top():
                main = self._watch_main()
                self._at_top(seconds_at_top, neighbour)
            fcntl.flock(gate, fcntl.LOCK_UN)
            if self.job.stop_leftover and main:
                self._wait(main, "the main process to end")
                time.sleep(0.1)
                self._signal_group(signal.SIGSTOP)
                time.sleep(STOPPED_SECONDS)
                self._signal_group(signal.SIGCONT)
            self._wait(self._ended, "the command to return")
            fcntl.flock(later, fcntl.LOCK_UN)
            wait_until(lambda: not self._outer.processes(), lambda: f"these to end: {self._processes()}")
            self._collect()
        return self

    def _closing(self, fd):
        self.callback(os.close, fd)
        return fd

    def _open(self, name, flags):
        fd = self._closing(os.open(self._folder / name, flags, 0o666))
        os.fchown(fd, JOB_ID, JOB_ID)
        return fd

    def _lock(self, name):
        fd = self._open(name, os.O_RDONLY | os.O_CREAT)
        fcntl.flock(fd, fcntl.LOCK_EX)
        return fd

    def _make_folders(self):
        shm = Path("/dev/shm", self._name)
        for folder in self._folder, shm:
            folder.mkdir()
            os.chown(folder, JOB_ID, JOB_ID)
            self.callback(shutil.rmtree, folder)
        (self._folder / "shm").symlink_to(shm)
        os.mkfifo(self._folder / "top")
        self._top = self._open("top", os.O_RDWR)

    def _make_cgroups(self):
        self._outer = Cgroup().make(self._name)
        self.callback(wait_until, self._removed, "the job's cgroups to go")
        self._cgroup = self._outer.make("parent")
        if self._shared:
            self._outer.limit(self._shared)
        if self.backend in ("v2", "v1"):
            self._cgroup.delegate()
        if self.backend == "v2" and self.job.pids_delegated:
            for cgroup in Cgroup(), self._outer:
                cgroup.write("cgroup.subtree_control", "+pids")

    def _removed(self):
        with contextlib.suppress(OSError):
            for pid in self._outer.processes():
                os.kill(pid, signal.SIGKILL)
            for cgroup in self._outer.tree():
                cgroup.path.rmdir()
        return not self._outer.path.exists()

    def _processes(self):
        return [process(pid) for pid in self._outer.processes()]

    def launcher(self):
        if not self.backend:
            return []
        return ["cgleash", *["--enforce", "poll"] * (self.backend == "poll"), "--report", "report", *self.options, "--"]

    def _start(self):
        given = subprocess.DEVNULL
        if self.job.handed:
            given = self._closing(os.memfd_create("handed"))
            os.posix_fallocate(given, 0, self.job.handed * MIB)
        out, err = (self._open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND) for name in ("out", "err"))
        enter = [BIN / "workload", "pid", self._cgroup.path / "cgroup.procs", "user", str(JOB_ID), "exec"]
        # A group in our session, as a shell makes it. In a session of its own, SIGTSTP would stop nothing.
        self._process = subprocess.Popen(
            enter + self.launcher() + self.job.command, stdin=given, stdout=out, stderr=err, cwd=self._folder,
            env={"PATH": f"{BIN}:/usr/bin:/bin", "LC_ALL": "C"}, process_group=0)
        self.callback(self._process.wait)
        self.callback(self._process.kill)
        self._ended = self._closing(os.pidfd_open(self._process.pid))

    def _wait(self, fd, what):
        if not select.select([fd], [], [], PATIENCE)[0]:
            raise AssertionError(f"waited {PATIENCE} s for {what}: {self._processes()}")

    def _reaches_top(self):
        """False if the command returned first."""
        arrived = 0
        while arrived < self.job.arrivals:
            ready = select.select([self._top, self._ended], [], [], PATIENCE)[0]
            if not ready:
                raise AssertionError(f"only {arrived} of {self.job.arrivals} came to the top: {self._processes()}")
            if self._ended in ready:
                return False
            arrived += os.read(self._top, 4096).count(b"\n")
        return True

    def _watch_main(self):
        with contextlib.suppress(ProcessLookupError):
            return self._closing(os.pidfd_open(int((self._folder / "main").read_text())))

    def _signal_group(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def _stay(self, seconds):
        select.select([self._ended], [], [], seconds)

    def _at_top(self, seconds, neighbour):
        job = self.job
        if not self.backend:
            self.truth = measure(self._cgroup)
        self._stay(seconds)
        if job.stop:
            self._signal_group(signal.Signals[f"SIG{job.stop}"])
            # A shell, too, takes `fg` only once it has seen the command stop.
            wait_until(lambda: process(self._process.pid).state in "TZ", "the command to stop")
            self._stay(STOPPED_SECONDS)
            self._signal_group(signal.SIGCONT)
        if neighbour:
            self._kill_neighbour(neighbour)
        if job.signal:
            (os.killpg if job.to_group else os.kill)(self._process.pid, signal.Signals[f"SIG{job.signal}"])
            if job.fatal:
                self._wait(self._ended, f"SIG{job.signal} to end the command")
            self._stay(SECONDS_FOR_A_DOUBLE)

    def _kill_neighbour(self, where):
        if select.select([self._ended], [], [], 0)[0]:
            return  # The job was ended already, and its status will show that.
        if self.job.same_cgroup:
            cgroup = next(one for one in self._cgroup.tree() if self._process.pid in one.processes())
        else:
            cgroup = self._outer.make("neighbour")
        if where == "own limit":
            cgroup.limit(NEIGHBOUR_LIMIT)
        log, ours = KernelLog(), set(self._cgroup.processes())
        self.callback(log.close)
        size = 2 * (self._shared or NEIGHBOUR_LIMIT)
        steps = ["pid", cgroup.path / "cgroup.procs", "oom-score", "1000", "hog", str(size)]
        status = subprocess.run([BIN / "workload", *steps], check=False).returncode
        assert status == KILLED, f"the neighbour ended with {status}"
        self._stay(SECONDS_AFTER_A_KILL)
        # Only a limit that the two share gives the kernel a right to choose the job.
        self.killed_by_kernel = bool(self._shared and log.killed() & ours)

    def _collect(self):
        self.status = self._process.wait()
        names = [name for name in os.listdir(self._folder) if name.startswith("out")]
        self.outputs = {name: (self._folder / name).read_text() for name in sorted(names)}
        self.errors = (self._folder / "err").read_text()
        self.left = [cgroup.name for cgroup in self._cgroup.tree()[:-1]]
        with contextlib.suppress(FileNotFoundError):
            self.report = json.loads((self._folder / "report").read_text(), object_hook=Record)

    def __str__(self):
        lines = [f"run: {shlex.join(self.launcher()) or 'directly'}"]
        lines += [f"shared limit: {self._shared} MiB"] * bool(self._shared)
        lines += [f"status: {self.status}", f"errors: {self.errors!r}"]
        lines += [f"{name}: {text!r:.80}" for name, text in self.outputs.items()]
        if self.report:
            told = {name: self.report[name] for name in ("verdict", "summary", "advice", "warnings", "events")}
            lines += [f"report: {told}, need {self.report.memory.need_is} {self.report.memory.need_bytes}"]
        return "\n  ".join(lines)
