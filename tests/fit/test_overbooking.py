"""Jobs that are packed by what they use."""

import json
import subprocess

from fit_case import FitCase, own_budget
from harness import wait_until


class Overbooking(FitCase):
    def setUp(self):
        super().setUp()
        self.options = f"{own_budget(200)} --overbook -m 180M"

    def test_jobs_whose_requests_do_not_fit_run_together_if_their_needs_do(self):
        runs = [self.holder(self.options, name, 30).expect(name) for name in "abcd"]
        self.release(*"abcd")
        self.assert_succeed(*runs)
        self.assertEqual(self.verdicts(), ["exited"] * 4)

    def grower(self, options):
        return self.start(f"{options} --label old", "workload hog 40 say old wait-file grow grow 100 10 say grown "
                                                    "wait-file old").expect("old")

    def test_the_youngest_gives_way_to_an_older_job_that_grows_and_runs_again_without_a_retry(self):
        old = self.grower(self.options)
        middle = self.holder(self.options, "middle", 20).expect("middle")
        young = self.holder(self.options, "young", 60).expect("young")
        self.release("grow")
        old.expect("grown")
        wait_until(lambda: "runs again when there is room" in young.stderr, lambda: str(young))
        self.release("old", "middle", "young")
        self.assert_succeed(old, middle, young)
        self.assertEqual([self.verdicts(name) for name in ("old", "middle", "young")],
                         [["exited"], ["exited"], ["outer-limit", "exited"]])
        first = self.attempts("young")[0]
        self.assertEqual((first.hold, first.advice, first.memory.need_is), (None, None, "at-least"))
        self.assertIn("Ended to make room", first.summary)
        # Three such attempts would have the host listed, if they counted against it.
        for number in range(3):
            copy = {**first, "job": {**first.job, "pid": number}}
            self.write(f"state/cgleash/history/{number}.json", json.dumps(copy))
        summary = self.spawn(f"cgleash-report summary {self.history} --format json").wait()
        self.assertEqual(json.loads(summary.stdout)["killing_hosts"], [])

    def test_a_job_without_the_option_is_never_ended_for_room_though_it_is_the_youngest(self):
        old = self.grower(self.options)
        young = self.holder(self.options.replace("--overbook -m 180M", "-m 100M"), "young", 80).expect("young")
        self.release("grow")
        wait_until(lambda: "outer-limit" in self.verdicts("old"), lambda: str(old))
        self.release("old", "young")
        self.assert_succeed(old, young)
        self.assertEqual(self.verdicts("young"), ["exited"])

    def test_a_job_that_reads_a_pipe_books_its_whole_request(self):
        reader = self.start(self.options + " -m 195M", "workload say ready echo", stdin=subprocess.PIPE).expect("ready")
        other = self.assert_waits(self.holder(self.options, "other"))
        self.release("other")
        reader.process.communicate(b"line\n")
        self.assert_succeed(reader, other)
