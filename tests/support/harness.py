"""Runs the real cgleash for a test, and checks afterwards that it left nothing.

    class Limits(Case):
        def test_a_hog_is_killed(self):
            run = self.cgleash("-m 64M", "workload hog 200")
            self.assert_verdict(run, "memory-limit", KILLED)

In the guest, cgleash runs as the user `job` in `self.cgroup`, which is delegated unless the back end is
poll; `self.outer` is root's cgroup above that. Elsewhere it runs as the caller, and only ever polls.
$CGLEASH_BACKEND, or a class's `backend`, chooses v2, v1 or poll. Run `workload` to see its steps.
"""

import contextlib
import itertools
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

from cgroups import IN_GUEST, JOB_ID, MIB, V1, Cgroup, require_guest
from processes import adopt_orphans, alive, descendants, process

BIN = Path(os.environ["CGLEASH_BIN"])
BACKEND = os.environ.get("CGLEASH_BACKEND") or ("poll" if not IN_GUEST else "v1" if V1 else "v2")
ENFORCEMENT = {"v2": "cgroup-v2", "v1": "cgroup-v1", "poll": "poll"}
KILLED = -signal.SIGKILL
PATIENCE = 120 if IN_GUEST else 30  # Seconds; only a failing test waits so long.
# Steps that hold a job until its processes have been counted, with --timeline t.csv. Samples can be seconds apart,
# so a sleep alone will not do. This one only lets the next count fall due.
SEEN = "sleep 0.3 wait-look t.csv"

if not IN_GUEST:
    from schema import schema_faults

    adopt_orphans()

_numbers = itertools.count(1)
_saving = threading.Lock()


def words(given):
    """A string is split as a shell would; a list stays as it is."""
    if isinstance(given, str):
        return shlex.split(given)
    return [word if isinstance(word, bytes) else str(word) for word in given]


def sh(script):
    return ["sh", "-c", script]


def wait_until(condition, what, patience=PATIENCE):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {patience} s for {what() if callable(what) else what}")
        time.sleep(0.05 if IN_GUEST else 0.005)
    return value


def end(pid):
    """Kills a process that a test's job has left running."""
    if alive(pid):
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not alive(pid), f"the end of process {pid}")


class Record(dict):
    """A JSON object whose fields are attributes, as in report.limits.hard_bytes."""

    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Run:
    """A started command. Its output goes to files, so that no leftover can keep a test waiting."""

    def __init__(self, case, argv, report, **popen):
        self.case, self.argv, self.report_path = case, argv, report
        number = next(_numbers)
        self._out, self._err = case.base / f"out-{number}", case.base / f"err-{number}"
        with self._out.open("ab") as out, self._err.open("ab") as err:
            case.own(self._out, self._err)
            defaults = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, "start_new_session": True}
            self.process = subprocess.Popen(argv, **{"cwd": case.folder, **defaults, **popen})
        self.pid = self.process.pid

    @property
    def status(self):
        """The exit code, minus the signal, or None while it runs."""
        return self.process.poll()

    @property
    def output(self):
        return self._out.read_bytes()

    @property
    def stdout(self):
        return self.output.decode(errors="replace")

    @property
    def stderr(self):
        return self._err.read_bytes().decode(errors="replace")

    @property
    def report(self):
        """As it stands now."""
        return self.case.read_report(self.report_path)

    def events(self, name):
        return [event for event in self.report.events if event.event == name]

    def wait(self, patience=PATIENCE):
        wait_until(lambda: self.status is not None, lambda: f"the end of {self}", patience)
        self.case.assertNotRegex(self.stderr, "Sanitizer|runtime error:")
        return self

    def expect(self, text, count=1):
        """Waits until the output holds `text` this many times."""
        seen = lambda: self.stdout.count(text) >= count
        wait_until(lambda: seen() or self.status is not None, lambda: f"{text!r} from {self}")
        self.case.assertTrue(seen(), f"no {text!r} from {self}")
        return self

    def send(self, number):
        os.kill(self.pid, number)

    def __str__(self):
        path = self.report_path
        report = path.read_text(errors="replace") if path and path.is_file() else "none"
        return (
            f"{str(self.argv)[:2000]}\nstatus: {self.status}\nstdout: {self.stdout[-1000:]!r}\n"
            f"stderr: {self.stderr[-3000:]}\nreport: {' '.join(report.split())[:3000]}"
        )


class Case(unittest.TestCase):
    backend = BACKEND
    program = "cgleash"
    always = ()  # Options for every run.
    maxDiff = None

    def setUp(self):
        # /tmp may be tmpfs, whose files are no page cache.
        self.base = Path(tempfile.mkdtemp(prefix="cgleash-test-", dir="/scratch" if IN_GUEST else "/var/tmp"))
        self.addCleanup(shutil.rmtree, self.base)
        self.folder, self._tmpdir = self.base / "work", self.base / "tmp"
        self.folder.mkdir()
        self._tmpdir.mkdir()
        self.own(self.base, self.folder, self._tmpdir)
        self.runs, self._cgroups, self._pids = [], [], None
        if IN_GUEST or self.backend != "poll":
            self.outer = self.make_cgroup(Cgroup(), f"test-{os.getpid()}-{next(_numbers)}")
            self.cgroup = self.make_cgroup(self.outer, "parent")
            if self.backend != "poll":
                self.cgroup.delegate()
        self.launcher = [str(BIN / self.program), *self.always] + ["--enforce", "poll"] * (self.backend == "poll")
        if not IN_GUEST:
            self.launcher += ["--config", os.devnull]
        self.environment = {
            "PATH": f"{BIN}:/usr/bin:/bin",
            "LC_ALL": "C",
            "TMPDIR": str(self._tmpdir),
            "CGLEASH": " ".join(self.launcher),  # For scripts.
            **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")},
        }
        self.addCleanup(self._remove_leftovers)
        self.addCleanup(self.assert_nothing_left)

    def own(self, *paths):
        """Gives files to the user who runs cgleash."""
        for path in paths if IN_GUEST else ():
            os.chown(path, JOB_ID, JOB_ID)

    def write(self, name, content, mode=0o644):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        self.own(path)
        return path

    def make_cgroup(self, parent, leaf):
        """A cgroup that is the test's own, and so no leftover. Keep it below self.outer."""
        self._cgroups.append(parent.make(leaf))
        return self._cgroups[-1]

    def delegate_pids(self):
        """Lets cgleash use the pids controller, in a guest. Returns the folder of root's pids cgroup above it."""
        if not V1:
            for cgroup in Cgroup(), self.outer:
                cgroup.write("cgroup.subtree_control", "+pids")
            return self.outer.path
        outer = Path("/sys/fs/cgroup/pids" + self.outer.name)
        self._pids = outer / "parent"
        for folder in outer, self._pids:
            folder.mkdir()
        self.own(self._pids, self._pids / "cgroup.procs")
        self.addCleanup(outer.rmdir)
        self.addCleanup(self._pids.rmdir)  # This fails if cgleash has left a cgroup in it.
        self.addCleanup(self.assert_nothing_left)
        return outer

    def mount(self, options):
        """A tmpfs at "disk" in the test's folder."""
        require_guest()
        disk = self.folder / "disk"
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "disk", disk], check=True)
        self.addCleanup(subprocess.run, ["umount", "--lazy", disk], check=True)
        self.addCleanup(self.assert_nothing_left)
        return disk

    def spawn(self, command, *, cgroup=None, root=False, before="", env=None, report=None, **popen):
        """Starts any command where cgleash would start. `before` is steps of workload to take first."""
        steps = []
        if self._pids:
            steps += ["pid", self._pids / "cgroup.procs"]
        if IN_GUEST:
            steps += ["pid", (cgroup or self.cgroup).path / "cgroup.procs"] + ["user", JOB_ID] * (not root)
        steps += words(before)
        argv = words([BIN / "workload", *steps, "exec"] if steps else []) + words(command)
        path = self.folder / report if report else None
        self.runs.append(Run(self, argv, path, env={**self.environment, **(env or {})}, **popen))
        return self.runs[-1]

    def start(self, options, command, *, report=True, through=(), **how):
        """Starts cgleash. `report` is a path, or False for none; `through` is a command to start it with."""
        options = words(options)
        spelled = " ".join(map(os.fsdecode, options)).lower().replace("=", " ")
        if any(mark in spelled for mark in ("--enforce auto", "--enforce kernel", "--check")):
            require_guest()
        if report is True:
            report = f"report-{next(_numbers)}.json"
        reporting = ["--report", str(report)] if report else []
        argv = [*words(through), *self.launcher, *reporting, *options, "--", *words(command)]
        return self.spawn(argv, report=report, **how)

    def cgleash(self, options, command, **how):
        """Runs cgleash to its end."""
        return self.start(options, command, **how).wait()

    def read_report(self, path):
        report = json.loads((self.folder / path).read_bytes().decode(), object_hook=Record)
        self.assertEqual(report.format, 1)
        if not IN_GUEST:
            self.assertEqual(schema_faults(BIN.parent, report), [])
        elif report not in self.__dict__.setdefault("_saved", []):
            self._saved.append(report)
            with _saving, open("/out/reports.jsonl", "a") as saved:
                print(json.dumps([self.id(), report]), file=saved)
        return report

    def read_pid(self, name):
        """Waits for the first line of a file that the step `pid` writes."""
        path = self.folder / name
        return int(wait_until(lambda: path.exists() and path.read_text().split(), f"a PID in {name}")[0])

    def assert_verdict(self, run, verdict, status):
        """Also checks what the verdict implies for the hold and the advice. Returns the report."""
        if run.status == KILLED and run.report_path.exists() and run.report.verdict == "running":
            # A limit above the launcher may kill the front as well, and the supervisor then reports alone.
            if verdict in ("outer-limit", "outside-memory", "host-memory"):
                wait_until(lambda: run.report.verdict != "running", "the supervisor's report")
        report = run.report if run.report_path.exists() else Record(verdict=None)
        if (report.verdict, run.status) != (verdict, status):
            self.fail(f"{report.verdict}, not {verdict} with status {status}, from {run}")
        too_little = verdict in ("memory-limit", "soft-limit", "stalled")
        self.assertEqual(report.hold is not None, too_little, run)
        if too_little and "--soft" not in report.advice.text:
            self.assertGreater(report.advice.request_bytes, report.limits.requested_bytes or 0, run)
        elif not too_little and verdict not in ("exited", "signaled"):
            self.assertIsNone(report.advice, run)
        return report

    def assert_only_a_bound(self, run, reason):
        """The job succeeded, but the report owns up to what it could not see, and lowers nothing."""
        report = self.assert_verdict(run, "exited", 0)
        self.assertEqual(report.memory.need_is, "at-least", run)
        self.assertGreaterEqual(report.advice.request_bytes, report.limits.requested_bytes, run)
        self.assertIn(reason, " ".join(report.warnings), run)
        return report

    def assert_mentions(self, text, *facts):
        for fact in facts:
            self.assertIn(str(fact), text)

    def assert_near(self, measured, mebibytes, note=None):
        """Within 5% or 2 MiB."""
        self.assertIsNotNone(measured, note)
        self.assertAlmostEqual(measured / MIB, mebibytes, delta=max(2, mebibytes / 20), msg=note)

    def live_processes(self):
        pids = self.outer.processes() if IN_GUEST else [one.pid for one in descendants(os.getpid())]
        return [pid for pid in pids if alive(pid)]

    def leftovers(self):
        left = [process(pid) for pid in self.live_processes()]
        if IN_GUEST:
            ours = {cgroup.name for cgroup in self._cgroups}
            left += [cgroup.name for cgroup in self.outer.tree() if cgroup.name not in ours]
        for folder, folders, files in os.walk(self.folder):
            left += [f"{folder}/{name}" for name in folders + files if name.startswith(".")]
        return left + os.listdir(self._tmpdir)

    def assert_nothing_left(self):
        # A killed launcher is cleaned up after by its supervisor, a moment later.
        wait_until(lambda: not self.leftovers(), lambda: f"these to go: {self.leftovers()}", PATIENCE / 6)

    def _remove_leftovers(self):
        def killed():
            pids = self.live_processes()
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        def removed():
            with contextlib.suppress(OSError):
                for cgroup in self.outer.tree():
                    cgroup.path.rmdir()
            return not self.outer.path.exists()

        wait_until(killed, "the test's processes to die")
        for run in self.runs:
            run.process.wait()
        if IN_GUEST:
            wait_until(removed, "the test's cgroups to go")
        else:
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass


class Concurrent(Case):
    """Tests that mostly wait, and that need less than a quarter of the guest's memory."""

    together = 4 if IN_GUEST else 1
