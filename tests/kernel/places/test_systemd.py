"""A user who has logged in through PAM, on a guest that systemd booted."""

import os
import pty
import select
import signal
import subprocess
from pathlib import Path

from cgroups import JOB_ID, MOUNT, V1, Cgroup
from harness import BIN, KILLED, MIB, end, sh, wait_until
from place import HOG, Place, as_root, manual_block, named_cgroup, quoted
from processes import alive, process

USER_SLICE = f"/user.slice/user-{JOB_ID}.slice"
MANAGER = f"user@{JOB_ID}.service"
APP_SLICE = f"{USER_SLICE}/{MANAGER}/app.slice"
BUS = {"XDG_RUNTIME_DIR": f"/run/user/{JOB_ID}"}


class Terminal:
    """A command that has a terminal of its own."""

    def __init__(self, *command):
        self.unread = ""
        self.master, slave = pty.openpty()
        environment = {"TERM": "dumb", "PATH": "/usr/bin"}
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command], stdin=slave, stdout=slave, stderr=slave, env=environment
        )
        self.slave = slave  # While it is open, login's hangup does not close the terminal.

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        """Returns what came before it."""

        def arrived():
            while select.select([self.master], [], [], 0)[0]:
                self.unread += os.read(self.master, 4096).decode(errors="replace")
            return text in self.unread

        wait_until(arrived, lambda: f"{text!r} after {self.unread!r}")
        before, _, self.unread = self.unread.partition(text)
        return before

    def run(self, line):
        self.type(f"echo BEG''IN; {line}; echo EN''D\n")
        self.expect("BEGIN\r\n")
        return self.expect("END\r\n").replace("\r", "")

    def close(self):
        os.close(self.slave)
        os.close(self.master)
        wait_until(lambda: self.process.poll() is not None, "the logout")


class LoggedIn(Place):
    """self.terminal is the login shell. Commands that are not typed there start in its session's cgroup."""

    @classmethod
    def setUpClass(cls):
        Path("/home/job/.bash_profile").write_text(f"PATH={BIN}:/usr/bin PS1='ready> '\n")
        Path("/home/job/.hushlogin").touch()
        Path("/etc/sudoers").write_text("root ALL=(ALL) ALL\njob ALL=(ALL) NOPASSWD:SETENV: ALL\n")
        # The guest does not start the unit that would remove it.
        Path("/run/nologin").unlink(missing_ok=True)
        cls.terminal = Terminal("login", "-f", "job")
        cls.addClassCleanup(cls.terminal.close)
        cls.terminal.expect("ready> ")
        cls.session = Cgroup(named_cgroup(cls.terminal.run("cat /proc/self/cgroup")))

    def setUp(self):
        super().setUp()
        self.assertRegex(self.session.name, rf"^{USER_SLICE}/session-\w+\.scope$")
        self.cgroup = self.session
        self.terminal.run(f"cd {self.folder}")

    def leftovers(self):
        users = Cgroup("/user.slice")
        left = [cgroup.name for cgroup in users.tree() if "cgleash" in cgroup.name]
        left += [
            one for one in map(process, users.processes()) if one and one.name in ("cgleash", "workload")
        ]
        for folder in "/run", BUS["XDG_RUNTIME_DIR"]:
            left += Path(folder, "systemd/transient").glob("cgleash*")
        return left + super().leftovers()

    def limit(self, unit, setting, size="256M"):
        as_root(f"systemctl set-property --runtime {unit} {setting}={size}")
        self.addCleanup(as_root, f"systemctl set-property --runtime {unit} {setting}=infinity")


class Login(LoggedIn):
    def assert_in_scope(self, report, parent=APP_SLICE):
        self.assertRegex(report.limits.cgroup, rf"^{parent}/cgleash-[^/]+\.scope/cgleash-\d+$")

    def test_the_kernel_enforces_with_no_set_up(self):
        shown = self.terminal.run(
            f"cgleash -m 64M --report r -- {HOG}; echo status $?; cat /proc/self/cgroup"
        )
        self.assert_mentions(
            shown, "cgleash: memory-limit: Killed", "status 137", f"0::{self.session.name}\n"
        )
        report = self.read_report("r")
        self.assertEqual((report.limits.enforcement, report.warnings), ("cgroup-v2", []))
        self.assert_in_scope(report)

    def test_overbooked_jobs_of_cgleash_fit_share_one_cgroup_and_their_fronts_stay_in_the_login(self):
        runs = []
        for name in "abc":
            line = f"cgleash-fit --budget 200M --overbook --history h --report {name}.json"
            runs.append(self.spawn(f"{line} workload hog 10 say ready wait-file {name}").expect("ready"))
        self.assertLessEqual({run.pid for run in runs}, set(self.session.processes()))
        [pool] = {self.read_report(f"{name}.json").limits.cgroup.rpartition("/")[0] for name in "abc"}
        self.assertEqual(Cgroup(pool).read("memory.max"), str(200 * MIB))
        # The run that made the pool ends first.
        for name, run in zip("abc", runs):
            self.write(name, "")
            self.assertEqual((run.wait().status, run.stderr), (0, ""), run)

    def test_a_daemon_of_a_run_with_no_limit_keeps_a_process_in_the_login_as_it_would_have(self):
        before = set(self.session.processes())
        job = "workload daemon pid daemon sleep 600 >/dev/null 2>&1"
        shown = self.terminal.run(f"cgleash --report r sh -c '{job}' 2>&1 | cat")
        self.assertEqual((shown, self.read_report("r").limits.enforcement), ("", "cgroup-v2"))
        daemon = self.read_pid("daemon")
        self.addCleanup(end, daemon)
        self.assertTrue(alive(daemon))
        self.assertEqual([process(pid).name for pid in set(self.session.processes()) - before], ["cgleash-login"])
        end(daemon)
        wait_until(lambda: set(self.session.processes()) == before, "the login to be let go")

    def test_arguments_environment_descriptors_and_status_are_unchanged(self):
        show = "printf '[%s]' \"$@\"; env | sort; ls /proc/self/fd; umask; pwd; exit 43"
        job = [*sh(show), "-", "$HOME", "${X}", "%n", "", "a b\n", ";", b"\xff"]
        direct = self.spawn(job, env={"CGLEASH_MEMORY_BYTES": str(64 * MIB)}).wait()
        run = self.cgleash("-m 64M", job)
        self.assert_in_scope(self.assert_enforced(run, "exited", 43))
        self.assertEqual((run.output, run.stderr), (direct.output, ""))

    def test_the_job_has_the_terminal_and_job_control(self):
        terminal = self.terminal
        terminal.type("cgleash -m 64M --report r workload count INT pid job wait-signal INT echo exit 7\n")
        job = self.read_pid("job")
        terminal.type("\x03")
        terminal.expect("signal 02")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        self.assertEqual(process(job).state, "T")
        terminal.type("fg\n")
        wait_until(lambda: process(job).state != "T", "the job to go on")
        terminal.type("a line\n")
        self.assertNotIn("signal 02", terminal.expect("read a line"))
        self.assertEqual(terminal.run("true"), "")
        self.assertEqual(self.read_report("r").job.exit_code, 7)
        self.assert_in_scope(self.read_report("r"))

    def test_commands_at_once_and_within_each_other_are_all_enforced(self):
        self.script(
            f"""cgleash -m 32M --report a workload pid a.pid wait-file go & workload wait-file a.pid
                cgleash -m 128M --report b sh -c 'cgleash -m 32M --report c {HOG}; exit 0'; : >go; wait"""
        )
        a, b, c = map(self.read_report, "abc")
        self.assertEqual([a.verdict, b.verdict, c.verdict], ["exited", "exited", "memory-limit"])
        self.assert_in_scope(a)
        self.assertEqual(os.path.dirname(c.limits.cgroup), b.limits.cgroup)

    def test_nothing_is_left_when_either_half_of_the_launcher_is_killed(self):
        for half in "front", "supervisor":
            run = self.start("-m 64M", sh("workload daemon sleep 600; echo $PPID ready; sleep 600")).expect(
                "ready"
            )
            os.kill(run.pid if half == "front" else int(run.stdout.split()[0]), signal.SIGKILL)
            run.wait()
            self.assert_nothing_left()
            self.assert_enforced(run, "lost", KILLED)

    def test_a_batch_job_stays_where_it_is(self):
        for variable in "SLURM_JOB_ID", "LSB_JOBID", "PBS_JOBID", "_CONDOR_SCRATCH_DIR":
            run = self.cgleash("-m 64M", "cat /proc/self/cgroup", env={variable: "1"})
            self.assert_enforced(run, "exited", 0, "poll")
            self.assertEqual(named_cgroup(run.stdout), self.session.name)

    def test_a_limit_on_the_users_slice_stays_above_the_job(self):
        self.limit(os.path.basename(USER_SLICE), "MemoryMax")
        report = self.assert_enforced(self.cgleash("-m 64M", "workload exit 0"), "exited", 0)
        self.assertEqual(report.limits.outer, {"cgroup": USER_SLICE, "bytes": 256 * MIB})

    def test_a_limit_on_the_session_is_not_left_and_the_fix_keeps_it(self):
        self.limit(self.session.path.name, "MemoryMax")
        run = self.cgleash("-m 64M", "cat /proc/self/cgroup")
        self.assertEqual(named_cgroup(run.stdout), self.session.name)
        self.assert_mentions(run.stderr, "polling", "would leave the limit of 256 MiB")
        self.addCleanup(as_root, f"chown -R root {self.session.path}")
        as_root(sh(quoted(self.check().fix)[0]))
        report = self.assert_enforced(self.cgleash("-m 64M", HOG), "memory-limit", KILLED)
        self.assertEqual(report.limits.outer, {"cgroup": self.session.name, "bytes": 256 * MIB})

    def in_application(self, *properties):
        return ["systemd-run", "--user", "--scope", "--quiet", *properties]

    def test_a_desktop_terminal_gets_a_scope_unless_it_has_a_limit(self):
        run = self.cgleash("-m 64M", HOG, through=self.in_application(), env=BUS)
        self.assert_in_scope(self.assert_enforced(run, "memory-limit", KILLED))
        run = self.cgleash(
            "-m 64M", "workload exit 0", through=self.in_application("-pMemoryMax=200M"), env=BUS
        )
        self.assertEqual(self.assert_enforced(run, "exited", 0).limits.outer.bytes, 200 * MIB)

    def test_under_sudo_the_job_stays_in_the_users_slice(self):
        run = self.cgleash("-m 64M --user job", f"{BIN}/{HOG}", through="sudo")
        self.assert_in_scope(self.assert_enforced(run, "memory-limit", KILLED), USER_SLICE)

    def test_root_does_not_leave_a_limit_on_the_users_manager(self):
        self.limit(MANAGER, "MemoryMax")
        run = self.cgleash("-m 64M", "true", through=[*self.in_application(), "sudo"], env=BUS)
        self.assertEqual(self.assert_enforced(run, "exited", 0).limits.outer.bytes, 256 * MIB)

    def test_another_user_does_not_leave_this_users_limit_and_is_told_how_to_get_a_scope(self):
        as_root(
            sh("echo other:x:1501:1501::/tmp:/bin/sh >>/etc/passwd; echo 'other:*:19000::::::' >>/etc/shadow")
        )
        other = {"through": "workload user 1501 exec", "root": True}
        self.base.chmod(0o755)
        survey = self.check(**other)
        self.assertIn("systemd gave no scope", survey.summary)
        as_root(quoted(survey.fix)[0])
        self.addCleanup(as_root, "loginctl disable-linger other")
        as_root("systemctl start user@1501.service")  # It is starting; this waits for it.
        self.assertTrue(self.check(**other).kernel_enforces)
        self.limit(os.path.basename(USER_SLICE), "MemoryMax")
        self.assertIn(f"would leave the limit of 256 MiB on {USER_SLICE}", self.check(**other).summary)

    def test_check_prints_what_the_manual_shows(self):
        self.limit(os.path.basename(USER_SLICE), "MemoryMax", "8G")
        shown = self.terminal.run("cgleash --check | sed 's/cgleash-.*scope/cgleash-….scope/'")
        self.assertEqual(
            "$ cgleash --check\n" + shown, manual_block("The kernel enforces memory limits here")
        )


class Services(Place):
    @classmethod
    def setUpClass(cls):
        Path("/etc/sudoers").write_text("root ALL=(ALL) ALL\n")

    def service(self, *properties):
        settings = [f"--property={setting}" for setting in properties]
        run = [
            "systemd-run",
            "--quiet",
            "--pipe",
            "--wait",
            "--collect",
            "--same-dir",
            f"--setenv=PATH={BIN}:/usr/bin",
        ]
        return {"through": [*run, *settings, "env"], "root": True}

    def test_both_fixes_for_a_users_service_work(self):
        setting, command = quoted(self.check(**self.service("User=job")).fix)
        survey = self.check(**self.service("User=job", setting))
        self.assertEqual((survey.kernel_enforces, survey.warnings), (True, []))
        terminal = Terminal("env", "SHELL=/bin/sh", *sh(command))
        self.addCleanup(terminal.close)
        terminal.expect("$ ")
        self.assertIn("The kernel enforces", terminal.run(f"{BIN}/cgleash --check"))
        terminal.type("exit\n")

    def test_roots_service_polls_until_it_is_delegated_and_outlives_a_kill_either_way(self):
        survey = self.check(**self.service())
        self.assertFalse(survey.kernel_enforces)
        for properties, enforcement in ([], "poll"), (quoted(survey.fix), "cgroup-v2"):
            script = sh(f"cgleash -m 64M --report r {HOG}; sleep 1; echo alive")
            run = self.spawn(self.service(*properties)["through"] + script, root=True).wait()
            self.assertEqual(run.stdout, "alive\n", run)
            report = self.read_report("r")
            self.assertEqual((report.verdict, report.limits.enforcement), ("memory-limit", enforcement))

    def test_a_service_that_systemd_stops_at_a_kill_is_warned_of_that(self):
        survey = self.check(**self.service("Delegate=yes", "OOMPolicy=stop"))
        self.assertIn("systemd stops all of", survey.warnings[0])


class HybridLogin(LoggedIn):
    """systemd delegates no cgroup v1 controller to a user."""

    def test_it_polls_and_the_fix_gives_the_kernels_enforcement(self):
        self.assertTrue(V1 and (MOUNT.parent / "unified/cgroup.procs").exists(), "the guest is not hybrid")
        self.assert_enforced(self.cgleash("-m 64M", HOG), "memory-limit", KILLED, "poll")
        command, option = quoted(self.check().fix)
        as_root(command)
        self.assertIn(
            "status 137", self.terminal.run(f"cgleash -m 64M {option} --report r {HOG}; echo status $?")
        )
        limits = self.read_report("r").limits
        self.assertEqual((limits.enforcement, limits.swap_bytes), ("cgroup-v1", 0))
        self.assertTrue(limits.cgroup.startswith(self.session.name))
