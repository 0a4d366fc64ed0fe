"""cgleash-report top, beside real launchers and beside processes that pose as one."""

import fcntl
import json
import os
import pty
import select
import signal
import struct
import termios
import uuid

from harness import MIB, Case, sh, wait_until

# It does what a supervisor does, with each record that is in its folder.
IMPOSTOR = """
import os, signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
for name in sys.argv[1:]:
    if os.fork() == 0:
        if os.fork() == 0:
            memory = os.memfd_create("cgleash-figures")
            os.ftruncate(memory, 1 << 40) if name == "huge" else os.write(memory, open(name, "rb").read())
            os.write(1, b"ready\\n")
        while not os.path.exists("go"):
            time.sleep(0.1)
        os._exit(0)
while not os.path.exists("go"):
    time.sleep(0.1)
"""
HOSTILE = '"\\\x1b[2J\n\x9b\u202e- slot1\nEvil = 1'


class TopCase(Case):
    def setUp(self):
        super().setUp()
        self.label = uuid.uuid4().hex[:8]  # Other tests' jobs run meanwhile.
        self.callers = None
        if self.backend != "poll":
            self.callers = self.make_cgroup(self.cgroup, "callers")
            self.launcher += ["--cgroup", self.cgroup.name]

    def spawn(self, command, **how):
        return super().spawn(command, cgroup=self.callers, **how)

    def top(self, *options, **how):
        run = self.spawn(["cgleash-report", "top", *options], **how).wait()
        self.assertEqual((run.status, run.stderr), (0, ""))
        return run.stdout

    def jobs(self, **how):
        jobs = json.loads(self.top("--format", "json", **how))["jobs"]
        return [job for job in jobs if (job["label"] or "").startswith(self.label)]

    def job_where(self, condition, **how):
        found = lambda: [job for job in self.jobs(**how) if condition(job)]  # noqa: E731
        return wait_until(found, lambda: f"another job than {self.jobs(**how)}")[0]

    def holding(self, options, mebibytes, **how):
        run = self.start(f"--label {self.label} {options}", f"workload hog {mebibytes} wait-file go", **how)
        self.job_where(lambda job: job["pid"] == run.pid and job["need_bytes"] >= mebibytes * MIB, root=True)
        self.addCleanup(self.write, "go", "")
        return run


class Top(TopCase):
    def test_it_follows_a_job_from_step_to_step_with_no_file(self):
        self.write("first.pl", "vec($kept, 60 * 2**20, 8) = 1; select(undef, undef, undef, 0.05) until -e 'next';")
        script = "perl first.pl hunter2; workload hog 20 wait-file go; :"
        run = self.start(f"-m 128M --label {self.label}", sh(script), report=False, env={"SLURM_JOB_ID": "77"})
        job = self.job_where(lambda job: job["name"] == "perl first.pl" and job["need_bytes"] > 60 * MIB)
        self.assertEqual(list(job), ["pid", "user", "id", "label", "name", "need_bytes", "highest_need_bytes",
                                     "hard_bytes", "borrowed_bytes", "stalled", "wall_seconds"])
        self.assertEqual((job["pid"], job["id"], job["hard_bytes"]), (run.pid, "77", 128 * MIB))
        self.assertEqual((job["borrowed_bytes"], job["stalled"]), (None, None if self.backend == "poll" else False))
        self.assertEqual(job["user"], self.spawn("id -un").wait().stdout.strip())
        self.assertEqual(sorted(os.listdir(self.folder)), ["first.pl"])

        self.write("next", "")
        later = self.job_where(lambda job: job["name"] == "workload" and job["need_bytes"] > 20 * MIB)
        self.assert_near(later["need_bytes"], 20)
        self.assertGreater(later["highest_need_bytes"], 60 * MIB)
        self.assertGreater(later["wall_seconds"], job["wall_seconds"])
        self.write("go", "")
        run.wait()
        self.assertEqual(self.jobs(), [])

    def test_the_job_nearest_to_its_limit_comes_first_and_each_stands_once(self):
        unlimited, roomy = self.holding("", 60), self.holding("-m 400M --timeline t.csv", 40)
        tight = self.holding("-m 16M", 10)
        self.assertEqual([job["pid"] for job in self.jobs()], [tight.pid, roomy.pid, unlimited.pid])
        lines = [line.split() for line in self.top().splitlines() if self.label in line]
        self.assertEqual([int(line[0]) for line in lines], [tight.pid, roomy.pid, unlimited.pid])
        self.assertRegex(" ".join(lines[0]), r" 10 MiB 10 MiB 16 MiB 6\d% .* workload$")

    def test_the_formats_for_node_exporter_and_the_startd(self):
        run = self.holding("-m 64M", 20, env={"_CONDOR_SLOT": "slot1_2", "PBS_JOBID": "12.0"})
        metrics = self.top("--format", "prometheus")
        self.assertRegex(metrics, rf'cgleash_job_hard_bytes{{pid="{run.pid}",.*label="{self.label}"}} {64 * MIB}\n')
        self.assertRegex(metrics, rf'cgleash_job_step_info{{pid="{run.pid}",.*step="workload"}} 1\n')
        self.assertNotRegex(metrics, rf'borrowed_bytes{{pid="{run.pid}"')
        ad = next(ad for ad in self.top("--format", "classad").split("CgleashJobUser") if self.label in ad)
        self.assert_mentions(ad, f"CgleashJobHardBytes = {64 * MIB}\n", 'CgleashJobName = "workload"\n',
                             'TARGET.JobId =?= "12.0"', "\n- slot1_2\n")

    def test_forged_figures_are_passed_over_or_stay_text(self):
        good = {"user": "somebody-else", "label": self.label + HOSTILE, "id": HOSTILE, "slot": HOSTILE,
                "name": HOSTILE * 100, "need_bytes": 1 << 56, "highest_need_bytes": 0, "hard_bytes": 0}
        records = [json.dumps(good).encode(), json.dumps({**good, "hard_bytes": 1}).encode()]
        records += [json.dumps({**good, **change}).encode() for change in (
            {"need_bytes": -1}, {"need_bytes": 1e300}, {"name": 7}, {"stalled": "yes"}, {"name": "x" * 100_000})]
        records += [b"", b"[" * 16_000, b"null", b'{"name": "\xff"}', os.urandom(20_000), b"{}"]
        names = [self.write(f"record{number}", record).name for number, record in enumerate(records)] + ["huge"]
        self.spawn(["python3", "-c", IMPOSTOR, *names]).expect("ready", len(names))
        self.addCleanup(self.write, "go", "")

        self.assertEqual([job["label"] for job in self.jobs()], [good["label"]] * 2)
        for form in "table", "json", "prometheus", "classad":
            text = self.top("--format", form)
            self.assertIn("Evil = 1", text)
            self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\nEvil|\n- slot1\n")


class OnATerminal(TopCase):
    def setUp(self):
        super().setUp()
        self.keys, self.terminal = pty.openpty()
        self.addCleanup(os.close, self.keys)
        self.addCleanup(os.close, self.terminal)
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, struct.pack("4H", 200, 150, 0, 0))
        self.seen = ""

    def on_terminal(self, *options, command=("cgleash-report", "top"), **how):
        return self.spawn([*command, *options], stdin=self.terminal, stdout=self.terminal, env={"TERM": "xterm"},
                          preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **how)

    def until(self, text):
        def arrived():
            while select.select([self.keys], [], [], 0)[0]:
                self.seen += os.read(self.keys, 65536).decode(errors="replace")
            return text in self.seen

        wait_until(arrived, lambda: f"{text!r} in {self.seen[-2000:]!r}")

    def test_it_draws_again_until_q_and_leaves_the_terminal_as_it_was(self):
        before = termios.tcgetattr(self.terminal)
        top = self.on_terminal()
        self.until("STEP")
        self.holding("-m 64M", 20)
        self.until(self.label)
        os.write(self.keys, b"q")
        self.until("\x1b[?1049l")
        self.assertEqual((top.wait().status, termios.tcgetattr(self.terminal)), (0, before))

    def test_ctrl_c_leaves_it_so_too(self):
        before = termios.tcgetattr(self.terminal)
        top = self.on_terminal()
        self.until("STEP")
        os.write(self.keys, b"\x03")
        self.until("\x1b[?25h")
        self.assertEqual((top.wait().status, termios.tcgetattr(self.terminal)), (-signal.SIGINT, before))

    def test_in_the_background_it_waits_for_the_terminal(self):
        script = "set -m; cgleash-report top & wait $!; echo stopped; read; fg >/dev/null"
        top = self.on_terminal(command=["bash", "-c", script], stderr=self.terminal)
        self.until("stopped")
        self.assertNotIn("STEP", self.seen)
        os.write(self.keys, b"\n")
        self.until("STEP")
        os.write(self.keys, b"q")
        self.assertEqual(top.wait().status, 0)

    def test_a_narrow_terminal_keeps_the_need_and_the_step(self):
        self.holding("-m 64M", 23, env={"SLURM_JOB_ID": "123456789"})
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, struct.pack("4H", 200, 60, 0, 0))
        top = self.on_terminal()
        self.until("STEP")
        os.write(self.keys, b"q")
        top.wait()
        self.until("\x1b[?1049l")
        self.assertRegex(self.seen, r"23 MiB .* 3\d% .* workload")
        self.assertNotIn("TIME", self.seen)

    def test_once_prints_one_table(self):
        self.assertEqual(self.on_terminal("--once").wait().status, 0)
        self.until("STEP")
        self.assertNotIn("\x1b[?1049h", self.seen)
