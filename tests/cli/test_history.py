"""--history and --input."""

import os
import subprocess

from harness import BIN, Case, sh


class History(Case):
    def kept(self, pattern="*/*"):
        return sorted((self.folder / "history").glob(pattern))

    def test_it_gets_the_same_report_as_json_in_a_folder_that_is_made(self):
        run = self.cgleash("--history history/deep --label align", "true")
        [path] = self.kept("deep/label=align/*")
        self.assertEqual(self.read_report(path), run.report)
        self.cgleash("--history history --report-format text", "true")
        [path] = self.kept("unlabelled/*")
        self.assertEqual(self.read_report(path).verdict, "exited")

    def test_every_attempt_is_kept_in_order(self):
        for command in "workload hog 100 sleep 600", "false", "no-such-program", "true":
            self.cgleash("-m 32M --history history --label a", command, report=False)
        self.assertEqual([self.read_report(path).verdict for path in self.kept()], ["memory-limit", "exited", "not-started", "exited"])

    def test_a_job_is_there_while_it_runs(self):
        run = self.cgleash("--history history", sh("cat history/*/*"))
        self.assertIn('"verdict": "running"', run.stdout)

    def test_many_jobs_start_one_history_at_once(self):
        runs = [self.start(f"--history history --label {number % 3}", "true", report=False) for number in range(60)]
        self.assertEqual({(run.wait().status, run.stderr) for run in runs}, {(0, "")})
        self.assertEqual(len(self.kept()), 60)

    def test_a_shared_history_has_shared_labels_and_the_job_keeps_its_umask(self):
        (self.folder / "history").mkdir()
        (self.folder / "history").chmod(0o1777)
        run = self.cgleash("--history history --label a", sh("umask"), umask=0o027)
        self.assertEqual((self.kept("*")[0].stat().st_mode & 0o7777, run.stdout), (0o1777, "0027\n"))

    def test_only_a_report_in_a_folder_that_all_may_write_is_private(self):
        for shared, expected in (0o1777, 0o600), (0o1733, 0o600), (0o777, 0o600), (0o2770, 0o644), (0o755, 0o644):
            with self.subTest(oct(shared)):
                folder = self.folder / oct(shared)
                folder.mkdir()
                folder.chmod(shared)
                options = f"--history {folder} --label a"
                run = self.cgleash(options, sh(f"stat -c %a {folder}/r {folder}/*/*"), report=folder / "r", umask=0o022)
                self.assertEqual(run.stdout.split(), [f"{expected:o}"] * 2)
                self.assertEqual([path.stat().st_mode & 0o777 for path in (folder / "r", *folder.glob("*/*"))], [expected] * 2)

    def test_a_report_stays_private_whatever_mode_its_labels_folder_was_given(self):
        (self.folder / "history/label=a").mkdir(0o775, parents=True)
        (self.folder / "history").chmod(0o1777)
        self.cgleash("--history history --label a", "true", umask=0o022)
        self.assertEqual([path.stat().st_mode & 0o777 for path in self.kept()], [0o600])

    def test_any_label_has_a_folder_of_its_own_that_advise_finds(self):
        labels = [b"..", b"../../x", b"a/b", b"a%2Fb", b"A/B", b"-n \x1b[2J\n*", b"caf\xe9", "é".encode() * 499 + b"1", "é".encode() * 499 + b"2"]
        for label in labels:
            self.cgleash([b"-m", b"64M", b"--history", b"history", b"--label", label], "sleep 0.1", report=False)
        self.assertEqual((len(self.kept("*")), len(self.kept()), os.listdir(self.folder)), (len(labels), len(labels), ["history"]))
        for label in labels:
            advised = subprocess.check_output([BIN / "cgleash-report", "advise", "history", b"--label=" + label], cwd=self.folder)
            self.assertRegex(advised, rb"\A\d\dM\n\Z")

    def test_one_that_the_job_removes_is_made_again(self):
        self.cgleash("--history history", "rm -r history")
        self.assertEqual([self.read_report(path).verdict for path in self.kept()], ["exited"])

    def test_one_that_cannot_be_written_fails_before_the_job_starts(self):
        self.write("history", "a file")
        run = self.cgleash("--history history", "echo started")
        self.assertEqual((run.status, run.stdout, run.report.verdict), (125, "", "not-started"))
        self.assertIn("Not a directory", run.stderr)


class Input(Case):
    def size(self, options):
        return self.cgleash(options, "true").report.job.input_bytes

    def test_files_and_folders_add_up_and_each_file_counts_once(self):
        (self.folder / "in/deep").mkdir(parents=True)
        for name, size in ("a, b", 1), ("in/c", 20), ("in/deep/d", 300), ("staged", 4000):
            self.write(name, "x" * size)
        for link, target in ("in/e", "../staged"), ("in/again", "c"), ("in/deep/up", ".."), ("in/broken", "gone"):
            (self.folder / link).symlink_to(target)
        os.mkfifo(self.folder / "in/pipe")
        self.assertEqual(self.size(["--input", "a, b", "--input", "in", "--input", "in/c"]), 4321)

    def test_what_cannot_be_measured_is_null_and_said_and_the_job_runs(self):
        self.write("a", "x")
        for path in "gone", "/dev/null":
            run = self.cgleash(f"--input a --input {path}", "true")
            self.assertEqual((run.status, run.report.job.input_bytes), (0, None))
            self.assertIn(f'cannot measure the input "{path}"', run.stderr)

    def test_an_option_replaces_the_config_and_two_options_conflict(self):
        self.write("a", "x")
        self.write("b", "xx")
        self.write("paths.conf", "input = a\ninput = b\n")
        self.write("size.conf", "input-size = 7\n")
        self.assertEqual([self.size(f"--config {options}") for options in
                          ("paths.conf", "paths.conf --input b", "paths.conf --input-size 9", "size.conf --input a")], [3, 2, 9, 1])
        self.assertEqual(self.cgleash("--input a --input-size 9", "true").status, 125)
