"""replay, on generated traces."""

import random
import re

from fleets import long_named
from harness import GIB, MIB
from runs import POLICIES, AdviceCase, Job, kill, lines_of, run, trace, workflow


class Replay(AdviceCase):
    def attempts(self, jobs, *options):
        text = self.output("replay", "-", "--format=attempts", *options, stdin=jobs if isinstance(jobs, str) else trace(jobs))
        return [list(map(int, line.split())) for line in text.splitlines()]

    def test_each_line_rises_to_the_first_request_that_fits(self):
        jobs = workflow(1)
        for policy in POLICIES:
            for job, requests in zip(jobs, self.attempts(jobs, f"--policy={policy}"), strict=True):
                self.assertEqual(requests, sorted(set(requests)))
                self.assertEqual([request >= job.need for request in requests], [False] * (len(requests) - 1) + [True])

    def test_no_need_is_read_before_its_job_has_ended(self):
        jobs = workflow(2)
        dice = random.Random(2)
        for policy in POLICIES:
            honest = self.attempts(jobs, f"--policy={policy}")
            for moment in [0, 10, 20, *dice.sample(range(0, 4000, 10), 15)]:
                for need in MIB, 900 * GIB:
                    # The job that starts at this moment, those still running, and all later ones.
                    changed = [job._replace(need=need) if job.start >= moment or job.start + job.wall > moment else job
                               for job in jobs]
                    for job, old, new in zip(jobs, honest, self.attempts(changed, f"--policy={policy}")):
                        if job.start <= moment:
                            self.assertEqual(old[: len(new)], new[: len(old)], job)

    def test_a_job_that_takes_no_time_does_not_see_itself_or_the_next(self):
        jobs = [Job("a", 1, need, 8 * GIB, 5, 0) for need in (100 * MIB, 4 * GIB)]
        first, second = self.attempts(jobs)
        self.assertEqual((first, second[0]), ([8 * GIB], 4 * GIB))

    def test_a_request_is_chosen_at_submission_where_the_history_says_when_that_was(self):
        queued = ("label,need_bytes,requested_bytes,start_seconds,wall_seconds,queued_seconds\n"
                  + "".join(f"a,{GIB},{8 * GIB},{start},10,{wait}\n" for start, wait in [(0, 0), (100, 95), (200, 150)]))
        self.assertEqual(self.attempts(queued), [[8 * GIB], [8 * GIB], [4 * GIB]])
        self.assertEqual(self.attempts(queued, "--chosen-at=submit"), self.attempts(queued))
        self.assertEqual(self.attempts(queued, "--chosen-at=Start"), [[8 * GIB], [4 * GIB], [2 * GIB]])
        self.assert_says(self.output("replay", "-", stdin=queued), "chosen when its job was submitted")
        self.assert_says(self.output("replay", "-", "--chosen-at=start", stdin=queued), "chosen when its job started")
        done = self.call("replay", "-", "--chosen-at=submit", stdin=trace(workflow(1, 5)))
        self.assert_says(done.stderr, "does not say when 5 jobs came into the queue")

    def test_the_lines_keep_the_order_of_the_input(self):
        jobs = workflow(3)
        self.assertEqual(self.attempts(jobs[::-1])[::-1], self.attempts(jobs))

    def test_it_chooses_as_advise_does(self):
        jobs = workflow(4)
        late = next(number for number, job in enumerate(jobs) if job.label == "late")
        for policy in POLICIES:
            replayed = self.attempts(jobs, f"--policy={policy}")
            for number in late, *range(20, 400, 37):
                job = jobs[number]
                ended = trace([old for old in jobs[:number] if old.start + old.wall <= job.start])
                for attempt, request in enumerate(replayed[number], 1):
                    advised = self.output("advise", "-", f"--label={job.label}", f"--input-size={job.input}", "--default=8G",
                                          f"--attempt={attempt}", f"--policy={policy}", "--format=mib", stdin=ended)
                    self.assertEqual(int(advised) * MIB, request)

    def test_the_table_has_the_score_of_those_attempts_beside_that_of_the_requests(self):
        jobs = workflow(5, 2000)
        needed = sum(job.need * job.wall for job in jobs)
        for policy, least_quality, most_retried in ("careful", 40, 1), ("thrifty", 80, 8):
            attempts = self.attempts(jobs, f"--policy={policy}")
            quality = 100 * needed / sum((sum(tries[:-1]) / 2 + tries[-1]) * job.wall for job, tries in zip(jobs, attempts))
            retried = sum(len(tries) > 1 for tries in attempts)
            self.assertGreater(quality, least_quality)
            self.assertLess(retried / 20, most_retried)
            table = self.output("replay", "-", f"--policy={policy}", stdin=trace(jobs))
            asked = sum(job.requested * job.wall for job in jobs)
            self.assertRegex(table, rf"(?m)^requested +{asked / GIB / 3600:.1f} +{100 * needed / asked:.1f}% +0 ")
            self.assertRegex(table, rf"(?m)^{policy} +[\d.]+ +{quality:.1f}% +{retried} ")
            self.assertEqual(set(re.findall(r"(?m)^(flat|linear|humps|late) ", table)), {"flat", "linear", "humps", "late"})

    def test_a_long_label_keeps_its_end(self):
        table = self.output("replay", "-", stdin=long_named())
        self.assertEqual(set(re.findall(r"(?m)^ACME:\S+:(\w+) ", table)), {"INDEX", "SORT"})

    def test_real_kills_and_failures_are_told_apart_from_the_figures(self):
        history = "".join(lines_of([kill(512), run(600, request=1024), kill(512), run(5, "host-memory", request=1024)]))
        self.assertEqual([[size // MIB for size in line] for line in self.attempts(history)], [[512, 768], [1024], [816], [816]])
        self.assert_says(self.output("replay", "-", stdin=history), "On 1 job,", "2 runs really had too little",
                         "started 1 of them with more", "leave out 1 run")

    def test_a_trace_of_needs_alone_is_played_in_its_order(self):
        needs = f"label,need_bytes\na,{100 * MIB}\na,{100 * MIB}\n"
        self.assertEqual(self.attempts(needs), [[], [148 * MIB]])
        self.assertEqual(self.attempts(needs, "--default=1G"), [[GIB], [512 * MIB]])
        self.assertIn("No job can be compared", self.output("replay", "-", stdin=needs))
