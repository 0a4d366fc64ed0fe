"""The launcher's own tests of signals, the terminal and statuses hold for cgleash-fit."""

import importlib.util
from pathlib import Path

from fit_case import FitCase, own_budget
from harness import sh


def launchers_tests(name):
    spec = importlib.util.spec_from_file_location(name, Path(__file__).resolve().parents[1] / f"cli/test_{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Overbooked(FitCase):
    def setUp(self):
        self.always = own_budget(900), "--retries=2", "--overbook"
        super().setUp()


class Signals(Overbooked, launchers_tests("signals").Signals):
    pass


class Terminal(Overbooked, launchers_tests("signals").Terminal):
    def test_a_second_attempt_has_the_terminal_and_job_control_too(self):
        self.launch("hog 80 sleep 1 count INT say grown wait-signal INT echo exit 7", "runs again", "grown")
        self.type("\x03", "signal 02")
        self.type("\x1a", "Stopped", "prompt>")
        self.type("fg\nline\n", "read line", "prompt>")
        self.type("echo status $?\n", "status 7")


class Statuses(Overbooked, launchers_tests("statuses").Statuses):
    pass


class Inheritance(FitCase):
    def test_a_second_attempt_inherits_what_a_job_does_under_cgleash(self):
        show = sh("exec 2>&1; workload hog 30 sleep 0.3; ls /proc/self/fd; umask; env | grep -v MEMORY_BYTES | sort")
        signals = ["sh", "-c", "workload hog 30 sleep 0.3; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"]
        through = [*sh('umask 027; exec 7</dev/null <&-; exec "$@"'), "sh"]
        for job in show, signals:
            how = {"through": through, "before": "block USR1 ignore USR2 ignore CHLD"}
            direct = self.spawn([*through, "cgleash", *self.launcher[1:], *job], before=how["before"]).wait()
            run = self.cgleash(f"{own_budget(200)} -m 20M --retries 1", job, **how)
            self.assertIn("runs again", run.stderr)
            self.assertEqual((run.status, run.stdout), (0, direct.stdout))
