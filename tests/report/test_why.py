"""cgleash-report why"""

import re

from harness import HOLDS, HOSTILE_SHOWN, Case, one_line

PASTED = HOLDS / "pasted-from-mail.txt"


def message(limit, usage, label="Last measured"):
    return f"Job has gone over cgroup memory limit of {limit} megabytes. {label} usage: {usage} megabytes."


class RealPools(Case):
    def test_the_slot_is_told_from_the_request_and_the_sample_from_the_usage(self):
        self.assert_says(
            self.output("why", PASTED), "Job 5120.0", "slot1_10@node4.example.org",
            "16000 MiB is the size of the slot, not the request of 1000 MiB", "8 CPUs for a request of 1",
            "1085 MiB is only the last sample", "1. A limit near the request", "2. A burst", "3. The machine",
            "What the text cannot tell", "What to check next", "journalctl -k")

    def test_standard_input_and_mail_change_nothing(self):
        text = PASTED.read_text()
        for pasted in [
            text,
            "\ufeffDear admins,\r\n\r\n" + "".join(f"> {line}\r\n" for line in text.splitlines()) + "Thanks",
            text.replace("\n", "\n\n"),
            text.replace(" = ", "\u00a0= ").replace('"Error', "“Error").replace('memory."', "memory.”"),
            text.replace("Memory", "\x1b[01;31m\x1b[KMemory\x1b[m\x1b[K"),
            text.replace("RequestMemory =", "requestmemory="),
        ]:
            self.assertEqual(self.output("why", stdin=pasted), self.output("why", PASTED))

    def test_every_form_of_a_pools_output_gives_the_same_answer(self):
        for version, usage in [("23.9", "128 MiB is the peak"), ("25.14", "128 MiB may be no measurement")]:
            for forms in [["queue.txt", "queue.json", "queue-new.txt"], ["history.txt", "history.json", "history.jsonl"]]:
                with self.subTest(version=version, form=forms[0]):
                    [text] = {self.output("why", HOLDS / version / form) for form in forms}
                    self.assert_says(text, "Job 1.0", "128 MiB is the size of the slot, not the request of 100 MiB",
                                     "rounds requests up", usage, "Job 2.0", "'MemoryUsage > 50'",
                                     "Not about memory: 1 other hold, such as: Transfer input files failure")

    def test_a_listing_or_a_job_log_gives_what_it_can(self):
        for version in ["23.9", "25.14"]:
            for form in ["queue-hold.txt", "job.log"]:
                self.assert_says(self.output("why", HOLDS / version / form), "slot1_1@localhost",
                                 "128 MiB is the size of the slot, which may be more than the request",
                                 'The request. Paste all of "condor_q -l JOB"')
            self.assert_says(self.output("why", HOLDS / version / "queue-hold.txt"), "'MemoryUsage > 50'")


def policy(expression, result="TRUE", name="HoldReason", **attributes):
    reason = f"The system macro SYSTEM_PERIODIC_HOLD expression '{expression}' evaluated to {result}"
    return f'ClusterId = 9\nProcId = 0\n{name} = "{reason}"\n' + "".join(f"{k} = {v}\n" for k, v in attributes.items())


class Policies(Case):
    def check(self, text, said, unsaid):
        with self.subTest(text):
            answer = one_line(self.output("why", stdin=text))
            self.assert_says(answer, *said)
            self.assertNotRegex(answer, unsaid)

    def test_the_comparison_that_was_true_is_the_cause(self):
        either = "(DiskUsage > RequestDisk) || (MemoryUsage > RequestMemory)"
        requests = dict(RequestDisk=20000000, RequestMemory=2000)
        self.check(policy(either, DiskUsage=27500000, MemoryUsage=733, **requests),
                   ["held for disk space, not for memory", "request_disk = 32768M"], "request_memory")
        self.check(policy(either, DiskUsage=5, MemoryUsage="((ResidentSetSize + 1023) / 1024)", ResidentSetSize=2500000, **requests),
                   ["held for memory", "MemoryUsage is 2442 MiB, and the policy allows 2000 MiB"], "request_disk")
        self.check(policy(either), ["held by a policy", "Which part of the policy was true"], "request_(disk|memory)")
        self.check(policy("MemoryUsage > RequestMemory || time() - QDate > 60", MemoryUsage=7, **requests),
                   ["held by a policy"], "request_memory")
        self.check(policy("JobStatus == 2 && ImageSize / 1024 > 2 * RequestMemory", ImageSize=8 << 20, **requests),
                   ["held for its virtual size", "ImageSize is 8 GiB, and the policy allows 4000 MiB"], "request_memory =")
        self.check(policy("ImageSize > 4000000"), ["not its real memory"], "for memory")

    def test_an_expression_that_could_not_be_evaluated_is_no_fault_of_the_job(self):
        text = policy("MemoryUsage > RequestMemory", "UNDEFINED", HoldReasonCode=5, RequestMemory=2000)
        for form in text, text.split('"')[1]:
            self.check(form, ["broken expression", "MemoryUsage is undefined until"], "request_memory|threshold")

    def test_a_removal_is_explained_from_its_figures(self):
        self.check(policy("MemoryUsage > RequestMemory", name="RemoveReason", MemoryUsage=2442, RequestMemory=2000),
                   ["Job 9.0 was removed for memory", "2442 MiB", "request_memory = 3072"], "Paste all")
        self.assertIn("no memory hold", self.refusal("why", stdin='RemoveReason = "via condor_rm (by user memory)"\n'))

    def test_a_sites_own_words_in_a_listing_are_explained(self):
        self.check(" ID OWNER HELD_SINCE HOLD_REASON\n 33.1  u  3/14 09:12  Put on hold due to memory usage 2441406.\n",
                   ["Job 33.1 was held for memory", "2384 MiB", "The policy's threshold"], "same goes|request_memory =")

    def test_a_sites_own_words_are_explained_wherever_they_stand(self):
        words = "Your job exceeded the amount of requested memory"
        self.check(words, ["held for memory", "The request. Paste all"], "request_memory =")
        for text in [f"{words}\nRequestMemory = 2000\n", f'HoldReason = "{words}"\nRequestMemory = 2000\n']:
            self.check(text, ["request_memory = 3072"], "same goes")
        self.check("012 (7.000.000) 03/14 09:12:00 Job was held.\n\tToo much memory\n\tCode 26 Subcode 0\n...\n",
                   ["held for memory", "Too much memory"], "same goes")

    def test_prose_about_policies_is_no_hold(self):
        prose = "Our SYSTEM_PERIODIC_REMOVE looks at MemoryProvisioned, and I wonder why.\n"
        self.assertEqual(self.output("why", stdin=prose + message(128, 120)), self.output("why", stdin=message(128, 120)))
        self.assertIn("no memory hold", self.refusal("why", stdin=prose))

    def test_a_terminal_may_wrap_a_policy_anywhere(self):
        ad = policy("DiskUsage > RequestDisk || MemoryUsage > RequestMemory", DiskUsage=5, RequestDisk=9, MemoryUsage=2442,
                    RequestMemory=2000)
        row = " 33.1  u  3/14 09:12  Put on hold due to memory usage 2441406.\n"
        for text, cuts, said in [(ad, range(ad.index("The system"), ad.index("TRUE") + 4, 3), "request_memory = 3072"),
                                 (row, range(23, len(row) - 1, 2), "2384 MiB")]:
            for at in cuts:
                self.check(f"{text[:at]}\n{text[at:]}", ["held for memory", said], "same goes")


class Wordings(Case):
    def test_what_cgleash_left_in_the_ad_is_used(self):
        def ad(verdict, run=2, **more):
            return one_line(self.output("why", stdin=(
                f'HoldReason = "{message(128, 128)}"\nNumShadowStarts = 2\nChirpCgleashRun = {run}\n'
                f'ChirpCgleashVerdict = "{verdict}"\nChirpCgleashSummary = "Our words."\n'
                + "".join(f"ChirpCgleash{name} = {value}\n" for name, value in more.items()))))

        own = ad("memory-limit", NeedMB=127, NeedIs='"more-than"', LimitMB=128, AdviceMB=320)
        self.assert_says(own, "verdict is memory-limit. Our words.", "more than 128 MiB", "request_memory = 320")
        outside = ad("host-memory", NeedMB=20, NeedIs='"at-least"')
        self.assert_says(outside, "at least 20 MiB", "asking for more will not help")
        self.assertNotRegex(own + outside, "Causes that fit|request_memory = 192|Measure the need")
        self.assertNotIn("Our words", ad("host-memory", run=1))

    def test_one_hold_counts_once_however_often_its_message_stands(self):
        text = message(128, 120)
        for pasted in [f'HoldReason = "{text}"\nLastHoldReason = "{text}"\n', f"HoldReason: {text}\nLastHoldReason: {text}\n",
                       (HOLDS / "25.14/job.log").read_text()]:
            answer = self.output("why", stdin=pasted)
            self.assertEqual((answer.count("Causes that fit"), answer.count("The same goes")), (1, 0))

    def test_a_hold_for_memory_before_the_start_is_explained(self):
        for reason, cause in [
            ("Job was OOM killed by cgroup memory limit before it could start. Consider requesting more memory.",
             "Raise request_memory, to 128"),
            ("Failed to execute '/a': (errno=12: 'Cannot allocate memory')", "The node was out of memory"),
        ]:
            ad = f'HoldReason = "Error from slot1@n: {reason}"\nHoldReasonCode = 6\nRequestMemory = 2\n'
            self.assert_says(self.output("why", stdin=ad), "The job never ran", cause)

    def test_each_wording_and_each_kind_of_figure_has_its_own_explanation(self):
        for text, said, unsaid in [
            (message(2048, 2000), "1. The job needs more than the slot's 2048 MiB", "burst"),
            (message(2048, 100), "1. A burst: the job grew from 100 MiB", "near the request"),
            (message(2048, 2048), "may be no measurement", "last sample"),
            (message(2048, 3000), "lets jobs pass their slot", "lower limit"),
            (message(2048, 0, "Peak"), "died before HTCondor had measured it", "burst"),
            (message(128, 120) + "\nRequestMemory = 400", "raised after this run", "request_memory ="),
            (message(128, 120) + "\nRequestMemory = 128", "equals the request", "not the request"),
            (message(128, 9) + "\nRequestMemory = 20 * RequestCpus", "the expression 20 * RequestCpus", "of 20 MiB"),
            ("Job has gone over cgroup memory limit of 160", "cut off", "160"),
            ("Docker job has gone over memory limit of 2048 Mb", "Docker container", "CGROUP"),
            ("Job has encountered an out-of-memory event.", "the message has no figure", "MiB"),
            ("Worker node is out of memory", "was evicted", "was held"),
            ("memory usage exceeded request_memory", "not with the request", "kernel killed"),
        ]:
            with self.subTest(text):
                answer = one_line(self.output("why", stdin=text))
                self.assertIn(said, answer)
                self.assertNotIn(unsaid, answer)

    def test_a_hold_of_ours_is_not_taken_for_a_guess_by_a_policy(self):
        for summary in [
            "Killed at its memory limit of 141 MiB (RequestMemory 128 MiB + 10% margin). Try 192 MiB.",
            "Killed at the limit of 200 MiB on /small, which is not the job's own.",
            "Killed because the machine ran out of memory.",
            "Stopped at its soft limit of 90 MiB.",
            "Ended after thrashing for 300 s just below its memory limit of 128 MiB.",
            "Not started again: memory outside the job ended its last 4 runs.",
        ]:
            for text in f"cgleash: {summary}", f'HoldReason = "cgleash: {summary}"\nHoldReasonCode = 26':
                with self.subTest(text):
                    answer = one_line(self.output("why", stdin=text))
                    self.assert_says(answer, "cgleash wrote this text", "condor_release")
                    self.assertNotRegex(answer, "policy|Causes that fit|Measure the need")

    def test_a_hold_for_time_or_processes_is_not_put_down_to_memory(self):
        for summary in ["Ended at its CPU time limit of 2 h (--cpu-time).",
                        "Ended at its limit of 10 processes and threads (--processes).",
                        "Ended at a limit on its time or its processes, not for memory."]:
            ad = f'ClusterId = 1\nProcId = 0\nJobStatus = 5\nHoldReason = "cgleash: {summary}"\nHoldReasonCode = 3\n'
            answer = one_line(self.output("why", stdin=ad))
            self.assert_says(answer, "held at a limit on time or processes, not for memory", "Keep request_memory")
            self.assertNotIn("condor_qedit", answer)

    def test_jobs_held_alike_are_explained_once(self):
        ads = "".join(f'ClusterId = 7\nHoldReason = "{message(2048, 100 + n)}"\nProcId = {n}\n\n' for n in range(50))
        text = self.output("why", stdin=ads)
        self.assertEqual(text.count("Causes that fit"), 1)
        self.assert_says(text, "Job 7.0 was held", "49 more holds: 7.1, 7.2,")

    def test_jobs_that_need_different_requests_are_advised_apart(self):
        policy = 'HoldReason = "memory usage exceeded request_memory"\nMemoryProvisioned = '
        for ads, requests in [
            ([f"{policy}{slot}" for slot in (1024, 16384, 1024)], ["1536", "24576"]),
            ([f"{policy}1024\nResidentSetSize_RAW = {mib * 1024}" for mib in (1100, 9000, 1101)], ["1536", "10240"]),
            ([f'HoldReason = "{message(1024, usage)}"' for usage in (1100, 9000, 1101)], ["1536", "10240"]),
        ]:
            with self.subTest(ads[0]):
                pasted = "".join(f"ClusterId = {n}\n{ad}\n\n" for n, ad in enumerate(ads))
                text = one_line(self.output("why", stdin=pasted))
                self.assertEqual(re.findall(r"request_memory = (\d+)", text), requests)
                self.assertIn("The same goes for 1 more hold: 2", text)

    def test_a_slot_of_0_counts_as_not_given(self):
        for text in [message(0, 0), message(0, 500), "Docker job has gone over memory limit of 0 Mb"]:
            answer = one_line(self.output("why", stdin=text))
            self.assertIn("The limit: the message has no figure above 0", answer)
            self.assertNotRegex(answer, r"request_memory =|\b0 MiB")
        policy = 'HoldReason = "memory usage exceeded request_memory"\n'
        self.assertEqual(self.output("why", stdin=policy + "MemoryProvisioned = 0"), self.output("why", stdin=policy))

    def test_an_earlier_memory_hold_is_not_taken_for_the_present_one(self):
        ad = f'HoldReason = "via condor_hold"\nHoldReasonCode = 1\nLastHoldReason = "{message(128, 120)}"\n'
        self.assert_says(self.output("why", stdin=ad), "was stopped", "now held for another reason: via condor_hold")

    def test_names_stay_text(self):
        text = self.output("why", stdin=f'HoldReason = "Error from \x1b[2J\x9b\u202e: {message(128, 120)}"\n')
        self.assert_harmless(text)
        self.assertEqual(text.count(HOSTILE_SHOWN[-10:]), 2)

    def test_a_refusal_names_the_cause(self):
        for content, cause in [
            ("", "no memory hold"),
            ("ClusterId = 1\nRequestMemory = 100\n", "no memory hold"),
            ('HoldReason = "Cannot open memory.dat"\nHoldReasonCode = 13\n', "not about memory: Cannot open"),
            ('HoldReason = "Too much disk"\nHoldReasonCode = 34\nHoldReasonSubCode = 104\n', "not about memory"),
            ('HoldReason = "cgleash: Cannot run memory-test."\nHoldReasonCode = 26\n', "not about memory"),
            ((HOLDS / "23.9/queue.json").read_text()[:900], "Paste all of it"),
            ('{"a":' + "[" * 100_000, "limit of 32 levels"),
            (PASTED.read_text().encode("utf-16"), "UTF-16"),
            (PASTED.read_text().replace("=", "=3D"), "quoted-printable"),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.refusal("why", self.write("paste", content)))
        self.assertIn("limit of 64 MiB", self.refusal("why", "/dev/zero"))
