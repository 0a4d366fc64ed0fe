"""A pool keeps a history, and takes its requests from what advise makes of that."""

import json
import re
import shutil
from pathlib import Path

from pool import BUILD, COMPLETED, DYNAMIC, HAS_RETRY_REQUEST_MEMORY, RETRY, SHIPPED
from pool import USERS, Job, PoolCase, set_policy, set_site, tool, wait_until

HISTORY = Path("/scratch/history")
REPORT_TOOL = "/scratch/cgleash-report"
ODD = '/a "b" $(c)/'
ODD_LINE = r'MY.CgleashLabel = "/a \"b\" $(DOLLAR)(c)/"'


def advise(*options):
    return tool(REPORT_TOOL, "advise", HISTORY, *options, user="job")


class Sizes(PoolCase):
    policy = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        shutil.copy(BUILD / "bin/cgleash-report", REPORT_TOOL)
        HISTORY.mkdir()
        with open("/etc/group", "a") as groups:
            groups.write(f"sharing:x:{USERS['job']}:other\n")
        shutil.chown(HISTORY, group="sharing")
        HISTORY.chmod(0o2770)
        set_site(f"base = request\nhistory = {HISTORY}\n")
        for job in [Job("hog 60 sleep 1", DYNAMIC, "batch_name = align", memory=500, user="other"),
                    Job("hog 20 sleep 1", DYNAMIC, ODD_LINE, memory=400)]:
            job.finished()
        cls.align, cls.odd = (int(advise("--label", label, "--format=mib")) for label in ("align", ODD))

    def assert_ran_with(self, job, request, **expected):
        ad = self.assert_completed(job, **expected)
        self.assertEqual(tool("condor_history", str(job.id), "-limit", "1", "-af", "RequestMemory"), f"{request}\n", str(job))
        self.assertEqual(ad.ChirpCgleashLimitMB, request)

    def test_submit_lines(self):
        self.assertIn(self.align, range(80, 120))
        # These jobs keep no history, so that the advice stays as it is.
        set_site("base = request\n")
        asked = Job("hog 60", DYNAMIC, f"include command : {REPORT_TOOL} advise {HISTORY} --label align --format submit")
        odd = Job("hog 20", DYNAMIC, advise("--label", ODD, "--format=submit"), RETRY)
        every = advise("--format=submit", "--default=150M")
        known, unknown = Job("hog 20", DYNAMIC, every, ODD_LINE), Job("exit 0", DYNAMIC, every)
        grown = Job("hog 100", DYNAMIC, advise("--label=align", "--format=submit", "--policy=thrifty"),
                    "" if HAS_RETRY_REQUEST_MEMORY else RETRY)
        self.assert_ran_with(asked, self.align, CgleashLabel="align")
        self.assert_ran_with(odd, self.odd, CgleashLabel=ODD)
        self.assert_ran_with(known, 75)  # One run halves the default.
        self.assert_ran_with(unknown, 150)
        self.assert_ad(grown, grown.finished(), JobStatus=COMPLETED, ExitCode=0, runs=2)

    def test_submit_lines_for_a_thousand_labels(self):
        set_site("base = request\n")
        table = "label,need_bytes\n" + "".join(f"kind{number}x,{(50 + number % 90) << 20}\n" for number in range(1000))
        every, last = (tool(REPORT_TOOL, "advise", "-", *options, input=table)
                       for options in (["--format=submit"], ["--format=mib", "--label=kind999x"]))
        self.assert_ran_with(Job("exit 0", DYNAMIC, every, 'MY.DAGNodeName = "sub+kind999x:12"'), int(last))


class SizesForAll(PoolCase):
    """The user `job` has run each label five times but `once`, and `other` none."""

    files = "access-point.conf", "retry.conf", "sizes.conf"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        set_site("base = request\n")
        report = {"format": 1, "verdict": "exited", "memory": {"need_bytes": 20 << 20, "need_is": "exact"}}
        runs = [{**report, "job": {"label": label, "user": "job", "exit_code": 0}} for label in ["align", ODD] * 5 + ["once"]]
        advise = BUILD / "bin/cgleash-report", "advise", "-", "--format=classad-map"
        sizes = tool(*advise, input="\n".join(map(json.dumps, runs)))
        cls.size = int(re.search(r"^job align (\d+)$", sizes, re.M)[1])
        Path("/etc/condor/cgleash-sizes.map").write_text(sizes)
        set_policy(*(SHIPPED / name for name in cls.files))

    def request_of(self, *lines, memory, **options):
        job = Job("exit 0", DYNAMIC, *lines, memory=memory, **options)
        # Retries go on from the user's own request.
        first = {"CgleashFirstMB": memory} if memory and "retry.conf" in self.files else {}
        limit = self.assert_completed(job, **first).ChirpCgleashLimitMB
        request = tool("condor_history", str(job.id), "-limit", "1", "-af", "RequestMemory")
        self.assertEqual(request, f"{limit}\n", str(job))
        return limit

    def test_a_job_is_sized_by_its_owners_runs_after_several(self):
        self.assertIn(self.size, range(30, 64))
        self.assertEqual(self.request_of("batch_name = align", memory=900), self.size)
        self.assertEqual(self.request_of(ODD_LINE, memory=None), self.size)
        self.assertEqual(self.request_of("batch_name = flow.dag+1", 'MY.DAGNodeName = "align_s7"', memory=900), self.size)
        self.assertEqual(self.request_of(memory=150), 150)
        self.assertEqual(self.request_of("batch_name = once", memory=200), 200)
        self.assertEqual(self.request_of("batch_name = align", memory=200, user="other"), 200)
        self.assertEqual(self.request_of("batch_name = align", "MY.CgleashSized = false", memory=200), 200)
        self.assertEqual(self.request_of("batch_name = align", "requirements = NumJobStarts == 0", memory=200), 200)

    def test_the_users_request_stays_in_the_ad_and_is_the_retry(self):
        job = Job("hog 800", DYNAMIC, "batch_name = align", memory=900)
        self.assert_ad(job, job.finished(), JobStatus=COMPLETED, ExitCode=0, runs=2, ChirpCgleashLimitMB=900)
        self.assertEqual(tool("condor_history", str(job.id), "-limit", "1", "-af", "CgleashAskedMB"), "900\n")

    def test_a_job_that_waits_keeps_its_retry_when_the_files_are_gone_and_its_own_release_rule(self):
        own_rule = "periodic_release = HoldReasonCode == 3 && HoldReasonSubCode == 7 && NumHolds < 3"
        failing = "on_exit_hold = NumHolds == 1\non_exit_hold_subcode = 7"
        job = Job("hog 200", DYNAMIC, "batch_name = align", "requirements = MY.Go =?= true", own_rule, failing, memory=300)
        self.addCleanup(set_policy, *(SHIPPED / name for name in self.files))
        set_policy()
        job.condor("qedit", "Go", "true")
        self.assert_ad(job, job.finished(), JobStatus=COMPLETED, ExitCode=0, runs=3)

    def test_each_job_of_a_factory_keeps_its_own_request(self):
        description = ("executable = /bin/true\nbatch_name = align\nrequest_memory = $(m)\nrequirements = false\n"
                       "max_materialize = 3\nqueue m in 500, 500, 900\n")
        cluster = tool("condor_submit", "-terse", user="job", input=description).split(".")[0]
        ask = "condor_q", cluster, "-af", "CgleashAskedMB", "RequestMemory"
        found = wait_until(lambda: len(words := tool(*ask).split()) == 6 and words, "all three")
        self.assertEqual(list(map(int, found)), [500, self.size, 500, self.size, 900, self.size])


class SizesWithNoOtherPolicy(SizesForAll):
    files = ("sizes.conf",)
