"""What a second attempt reads, and what is left of the first one's output."""

from fit_case import FitCase, own_budget
from harness import KILLED


class Streams(FitCase):
    def shell(self, line):
        """FIT is a run whose first attempt is too small for ./job, which copies its input and then grows."""
        self.write("job", '#!/bin/sh\ncat "$@"; exec workload hog 30 sleep 0.3\n', 0o755)
        self.write("input", "one\ntwo\nthree\n")
        return self.spawn(["bash", "-c", line.replace("FIT", f"$CGLEASH {own_budget(200)} -m 20M --retries 1")]).wait()

    def assert_output(self, line, expected):
        run = self.shell(line)
        self.assertEqual((run.status, (self.folder / "out").read_text()), (0, expected), run)
        self.assertEqual(self.verdicts(), ["memory-limit", "exited"])
        return run

    def test_a_file_is_read_again_and_the_jobs_own_output_file_is_begun_anew(self):
        run = self.assert_output("FIT ./job <input >out; exit $?", "one\ntwo\nthree\n")
        self.assertNotIn("stays", run.stderr)

    def test_a_log_that_is_begun_anew_says_so(self):
        self.assert_output("FIT ./job <input >out 2>&1; exit $?",
                           'cgleash: "job" runs again: retry 1 of 1.\none\ntwo\nthree\n')

    def test_the_input_is_read_from_where_the_first_attempt_began_and_the_callers_position_stays(self):
        self.assert_output("{ read -r line; FIT ./job >out; cat >>out; } <input", "two\nthree\n")

    def test_an_output_that_others_share_loses_nothing(self):
        run = self.assert_output("{ echo before; FIT ./job <input; echo after; } >out",
                                 "before\n" + "one\ntwo\nthree\n" * 2 + "after\n")
        self.assertIn("stays in its output", run.stderr)

    def test_nor_does_one_that_is_appended_to(self):
        self.assert_output("echo before >out; FIT ./job input >>out; exit $?", "before\n" + "one\ntwo\nthree\n" * 2)

    def test_a_pipe_on_the_output_stays_open_for_the_second_attempt(self):
        run = self.assert_output("FIT ./job input | cat >out", "one\ntwo\nthree\n" * 2)
        self.assertIn("stays in its output", run.stderr)

    def test_other_descriptors_are_there_again(self):
        self.assert_output("FIT sh -c './job <&7' 7<input >out; exit $?", "one\ntwo\nthree\n")

    def test_a_job_that_has_read_a_pipe_does_not_run_again_on_the_rest(self):
        for line in "cat input | FIT ./job", "FIT ./job <(cat input)":
            run = self.shell(line + "; exit $?")
            self.assertEqual((run.status, run.stdout), (128 - KILLED, "one\ntwo\nthree\n"), run)
            self.assertIn("read from a pipe", run.stderr)

    def test_a_pipe_that_it_has_not_read_is_no_obstacle(self):
        self.assert_output("echo unread | { FIT ./job input >out; cat >>out; }", "one\ntwo\nthree\nunread\n")

    def test_what_another_program_has_appended_is_not_cut_off(self):
        self.write("other", "#!/bin/sh\necho ours; [ -e once ] || echo theirs >>out; touch once; ./job\n", 0o755)
        self.assert_output("FIT ./other >out; exit $?", "ours\ntheirs\nours\n")

    def test_doubled_output_is_named_even_under_quiet_and_only_if_there_is_some(self):
        for number, (line, is_doubled) in enumerate([("./job input | cat", True), ("./job | cat", False),
                                                     ("sh -c './job input >&3' 3>out; exit $?", True)]):
            run = self.shell(f"FIT -q --label {number} {line}")
            self.assertEqual((run.status, "stays in its output" in run.stderr), (0, is_doubled), run)


class Pipelines(FitCase):
    def test_stages_that_do_not_fit_together_still_do_not_wait_for_each_other(self):
        late = "sleep 0.5; exec"
        for line in ("FIT seq 100000 | FIT wc -l", f"({late} FIT seq 100000) | FIT wc -l",
                     f"FIT seq 100000 | cat | sort | ({late} FIT wc -l)",
                     f"({late} FIT seq 100000) | cat | FIT cat | FIT wc -l",
                     "yes 25000 | head -4 | xargs -P4 -n1 FIT seq | FIT wc -l"):
            run = self.spawn(["bash", "-c", line.replace("FIT", f"$CGLEASH {own_budget(100)} -m 60M")]).wait()
            self.assertEqual((run.status, run.stdout), (0, "100000\n"), run)

    def test_jobs_that_only_share_their_pipes_still_wait(self):
        alone = "sh -c 'mkdir turn && sleep 0.6 && rmdir turn || echo clash'"
        jobs = f"for i in 1 2 3; do $CGLEASH {own_budget(100)} -m 60M {alone} <&3 & done 3<&0; wait"
        run = self.spawn(["bash", "-c", f"sleep 2 | {{ {jobs}; }} | cat"]).wait()
        self.assertEqual((run.status, run.stdout), (0, ""), run)
