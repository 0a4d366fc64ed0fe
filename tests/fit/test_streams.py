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

    def test_the_input_is_read_from_where_the_first_attempt_began_and_the_callers_position_stays(self):
        self.assert_output("{ read -r line; FIT ./job >out; cat >>out; } <input", "two\nthree\n")

    def test_an_output_that_others_share_loses_nothing(self):
        run = self.assert_output("{ echo before; FIT ./job <input; echo after; } >out",
                                 "before\n" + "one\ntwo\nthree\n" * 2 + "after\n")
        self.assertIn("stays in the output", run.stderr)

    def test_nor_does_one_that_is_appended_to(self):
        self.assert_output("echo before >out; FIT ./job input >>out; exit $?", "before\n" + "one\ntwo\nthree\n" * 2)

    def test_a_pipe_on_the_output_stays_open_for_the_second_attempt(self):
        run = self.assert_output("FIT ./job input | cat >out", "one\ntwo\nthree\n" * 2)
        self.assertIn("stays in the output", run.stderr)

    def test_other_descriptors_are_there_again(self):
        self.assert_output("FIT sh -c './job <&7' 7<input >out; exit $?", "one\ntwo\nthree\n")

    def test_a_job_that_has_read_a_pipe_does_not_run_again_on_the_rest(self):
        for line in "cat input | FIT ./job", "FIT ./job <(cat input)":
            run = self.shell(line + "; exit $?")
            self.assertEqual((run.status, run.stdout), (128 - KILLED, "one\ntwo\nthree\n"), run)
            self.assertIn("read from a pipe", run.stderr)

    def test_a_pipe_that_it_has_not_read_is_no_obstacle(self):
        self.assert_output("echo unread | { FIT ./job input >out; cat >>out; }", "one\ntwo\nthree\nunread\n")
