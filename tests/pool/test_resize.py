"""The commands of "advise --format qedit" resize the jobs that wait in a real pool, and no others."""

import shutil
import subprocess

from pool import BUILD, COMPLETED, DYNAMIC, RETRY, USERS, Job, PoolCase, tool

REPORT_TOOL = "/scratch/cgleash-report-for-resizing"
ODD = "it's \"$(touch /scratch/run)\" `a` \\b;"
ODD_LINE = r"""MY.CgleashLabel = "it's \"$(DOLLAR)(touch /scratch/run)\" `a` \b;" """
QUOTED = ODD.replace('"', '""')
HISTORY = f'label,need_bytes\nalign,{60 << 20}\n"{QUOTED}",{20 << 20}\nnot waiting,{20 << 20}\n'
TOO_MUCH = 100_000  # No slot has this, so the job waits.
ALIGN = "batch_name = align"


def advise(*options):
    return tool(REPORT_TOOL, "advise", "-", *options, input=HISTORY)


def request_of(job, program="condor_q"):
    return int(tool(program, str(job.id), "-af", "RequestMemory"))


class Resize(PoolCase):
    def resize(self):
        done = subprocess.run(["sh"], input=advise("--format=qedit"), capture_output=True, text=True, check=False,
                              user=USERS["job"], group=USERS["job"], extra_groups=[])
        self.assertEqual((done.returncode, done.stderr), (0, ""), done.stdout)
        return done.stdout

    def test_waiting_jobs_get_their_labels_request_and_finish(self):
        shutil.copy(BUILD / "bin/cgleash-report", REPORT_TOOL)
        align, odd = (int(advise("--format=mib", "--label", label)) for label in ("align", ODD))
        running = Job("pid FOLDER/pid wait-file GATE", DYNAMIC, ALIGN, memory=200)
        resized = [(Job("hog 60", DYNAMIC, ALIGN, memory=TOO_MUCH), align),
                   (Job("hog 20", DYNAMIC, ALIGN, ODD_LINE, memory=TOO_MUCH), odd),
                   (Job("hog 60", DYNAMIC, "batch_name = a.dag+1", 'MY.DAGNodeName = "align:12"', memory=TOO_MUCH),
                    align),
                   (Job("hog 60", DYNAMIC, ALIGN, RETRY, memory=TOO_MUCH), align)]
        left = [Job("exit 0", DYNAMIC, "batch_name = Align", memory=TOO_MUCH),
                Job("exit 0", DYNAMIC, ALIGN, memory=TOO_MUCH, user="other"),
                Job("exit 0", DYNAMIC, ALIGN, "MY.CgleashSized = false", memory=TOO_MUCH),
                Job("exit 0", DYNAMIC, ALIGN, memory=f"{TOO_MUCH} * (1 + NumJobStarts)"),
                Job("exit 0", DYNAMIC, ALIGN, memory=TOO_MUCH)]
        left[-1].condor("qedit", "NumJobStarts", "1")
        running.started()

        self.resize()
        for job, request in resized:
            self.assert_ad(job, job.finished(), JobStatus=COMPLETED, ExitCode=0, runs=1)
            self.assertEqual(request_of(job, "condor_history"), request)
        self.assertEqual([request_of(job) for job in [running, *left]], [200] + [TOO_MUCH] * len(left))
        self.assertEqual(self.resize(), "")
        running.gate.touch()
        self.assert_ad(running, running.finished(), JobStatus=COMPLETED, ExitCode=0)
