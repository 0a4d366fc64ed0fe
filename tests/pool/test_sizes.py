"""A pool keeps a history, and takes its requests from what advise makes of that."""

import shutil
from pathlib import Path

from pool import BUILD, COMPLETED, DYNAMIC, HAS_RETRY_REQUEST_MEMORY, RETRY, SHIPPED
from pool import USERS, Job, PoolCase, set_policy, set_site, tool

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

    def test_the_map(self):
        set_site("base = request\n")
        Path("/etc/condor/cgleash-sizes.map").write_text(advise("--format=classad-map"))
        set_policy(*(SHIPPED / name for name in ("access-point.conf", "retry.conf", "sizes.conf")))
        self.addCleanup(set_policy, SHIPPED / "access-point.conf")
        jobs = [(Job("hog 60", DYNAMIC, "batch_name = align", memory=500), self.align),
                (Job("hog 20", DYNAMIC, ODD_LINE, memory=None), self.odd),
                (Job("hog 60", DYNAMIC, "batch_name = flow.dag+1", 'MY.DAGNodeName = "align_s7"', memory=500), self.align),
                (Job("exit 0", DYNAMIC, "batch_name = align", "MY.CgleashSized = false", memory=200), 200),
                (Job("exit 0", DYNAMIC, memory=150), 150)]
        for job, request in jobs:
            self.assert_ran_with(job, request, CgleashFirstMB=request)
