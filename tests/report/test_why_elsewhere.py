"""cgleash-report why, outside HTCondor. The messages have their programs' wordings, and made-up values."""

import re
import textwrap

from harness import HISTORIES, HOLDS, Case, one_line
from wordings import WORDINGS

SLURM = """\
/var/spool/slurmd/job00812/slurm_script: line 9: 40211 Killed                  ./assemble reads.fq
slurmstepd: error: Detected 1 oom_kill event in StepId=812.batch. Some of the step tasks have been OOM Killed.
"""
LSF = """\
Subject: Job 77: <sim> in cluster <c> Exited
TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.
    Max Memory :                                 6000 MB
    Total Requested Memory :                     6000.00 MB
"""
QACCT = """\
jobnumber    5521
failed       37  : qmaster enforced h_rt, h_cpu, or h_vmem limit
exit_status  137                  (Killed)
ru_wallclock 95s
ru_maxrss    612340
maxvmem      4.012GB
"""
KILLED = "Killed process 7301 (java) total-vm:6104220kB, anon-rss:1310720kB, file-rss:20480kB, shmem-rss:0kB, UID:1500\n"


def kernel(limiting, victims):
    return f"""\
[ 9120.441023] java invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=800
[ 9120.441310] memory: usage 4194304kB, limit 4194304kB, failcnt 5120
[ 9120.441502] oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,\
oom_memcg={limiting},task_memcg={victims},task=java,pid=7301,uid=1500
[ 9120.441611] Memory cgroup out of memory: {KILLED}"""


# The text, what must be said, and what must not.
CASES = [
    (SLURM, ["Job 812 was killed for memory under Slurm", "./assemble", "--mem", "sacct -P -j 812"], "step has"),
    ("error: Detected 2 oom-kill event(s) in step 9.0 cgroup. Some of your processes may have been killed\n"
     "error: Detected 2 oom-kill event(s) in step 9.batch cgroup.", ["Job 9 was", "srun's --mem"], "same goes"),
    ("error: StepId=7.batch exceeded memory limit (2200000000 > 2147483648), being killed",
     ["Job 7 was", "limit of 2 GiB", "--mem=3072M"], "virtual|kernel killed"),
    ("error: StepId=7.0 exceeded virtual memory limit (9000000000 > 2147483648), being killed",
     ["for virtual memory", "VSizeFactor"], "needs more than"),
    ("Job ID: 5\nState: OUT_OF_MEMORY (exit code 0)\nCores: 1\nMemory Efficiency: 99.10% of 2.00 GB\n",
     ["Job 5 was", "--mem=3072M"], "virtual"),
    (LSF, ["Job 77 was killed for memory under LSF", "6000 MiB", 'bsub -M 10240MB -R "rusage[mem=10240MB]"'], "virtual"),
    ("TERM_SWAP: job killed after reaching LSF swap usage limit.\nMax Memory : 300 MB\n",
     ["virtual memory, not on real", "bsub's -v", "300 MiB"], "Try bsub -M"),
    ("=>> PBS: job killed: mem 8520412kb exceeded limit 8388608kb", ["real memory", "8 GiB", "-l mem=12288mb"], "virtual"),
    ("=>> PBS: job killed: vmem 9000000000 exceeded limit 8589934592", ["for virtual memory", "-l vmem="], "-l mem="),
    ("=>> PBS: job killed: pvmem exceeded limit 1048576kb", ["each process", "-l pvmem=1536mb"], "select"),
    ("Cgroup mem limit exceeded: ", ["File cache filled the limit"], "job was killed for"),
    (QACCT, ["Job 5521", "virtual memory reached 4108 MiB", "was 598 MiB", "h_vmem=SIZE", "h_rt or h_cpu"], "for time"),
    (QACCT + "category -l h_vmem=4G\n", ["h_vmem=6144M"], "for time"),
    (QACCT + "slots 4\ncategory -l h_vmem=2G\n", ["h_vmem=12288M", "divide that by its slots"], "for time"),
    (QACCT + "category -l h_rt=90,h_vmem=40G\n", ["killed for time", "h_rt="], "h_vmem="),
    ('job 3.1 exceeds job hard limit "h_rss" of queue "all.q@n" (2200000000.00000 > limit:2147483648.00000) - sending',
     ["Job 3.1", "its limit h_rss", "limit of 2 GiB"], "virtual|perhaps"),
    (kernel("/batch", "/batch/slot1_3"), ["killed java", "a parent's limit, /batch", "will not help", "1280 MiB of real"], "try"),
    (kernel("/batch/slot1_3", "/batch/slot1_3"), ["its own memory limit", "try 6 GiB"], "will not help"),
    (kernel("/slurmstepd.scope/job_8", "/slurmstepd.scope/job_8/step_batch/user/task_0"), ["its own"], "will not help"),
    ("Task in /a/b killed as a result of limit of /a\nMemory cgroup out of memory: Kill process 7301 (java) score 9\n" + KILLED,
     ["a parent's limit, /a"], "same goes"),
    ("Mar 02 08:00:05 n1 kernel: Out of memory: " + KILLED, ["the machine ran out", "will not help"], "try"),
    ("Memory cgroup out of memory: " + KILLED, ["Whether the limit was the job's own"], "will not help|try"),
    (kernel("/a", "/a/b") + "Out of memory: " + KILLED, ["a parent's limit", "the machine ran out"], "same goes"),
    (kernel("/a", "/a") + "Tasks in /a are going to be killed due to memory.oom.group set\n"
     + 2 * f"Memory cgroup out of memory: {KILLED}", ["its own"], "same goes|Whether the limit"),
    ("systemd-oomd[5]: Killed /user.slice/a.scope due to memory pressure for /user.slice being 60%", ["oomctl"], "try"),
    *WORDINGS,
]


class Elsewhere(Case):
    def test_each_kill_is_explained_with_the_option_that_changes_it(self):
        for text, said, unsaid in CASES:
            with self.subTest(text):
                answer = one_line(self.output("why", stdin=text))
                self.assert_says(answer, *said)
                self.assertNotRegex(answer, unsaid)

    def test_mail_and_letter_case_change_nothing(self):
        for text, _, _ in CASES:
            wrapped = [part for line in text.splitlines() for part in textwrap.wrap(line, 50, break_long_words=False, break_on_hyphens=False)]
            clean = self.output("why", stdin=text)
            self.assertEqual(self.output("why", stdin="\ufeffHello,\r\n\r\n" + "".join(f"> {line}\r\n" for line in wrapped)), clean)
            self.assertEqual(self.output("why", stdin=text.upper()).lower(), clean.lower())

    def test_a_terminal_may_wrap_anywhere(self):
        def answer(text):
            # Nothing shows whether the shell's line ends with the command's name or was wrapped inside it.
            return re.sub(r"starts with \S+", "", one_line(self.output("why", stdin=text)))

        for text, _, _ in CASES:
            clean = answer(text)
            for width in 23, 37, 80:
                lines = [line[at:at + width] for line in text.splitlines() for at in range(0, len(line), width)]
                with self.subTest("\n".join(lines)):
                    self.assertEqual(answer("\n".join(lines)), clean)

    def test_a_listing_of_sacct_gives_no_size_for_a_node_without_their_number(self):
        listing = "JobID|State|ReqMem|MaxRSS\n521|OUT_OF_MEMORY|400G|\n521.batch|OUT_OF_MEMORY||20M\n521.0|OUT_OF_MEMORY||24G\n"
        answer = one_line(self.output("why", stdin=listing))
        self.assert_says(answer.split("cannot tell")[1], "NNodes is missing")
        self.assertNotRegex(answer, "400 GiB|--mem=")

    def test_a_listing_keeps_its_columns_in_a_mail(self):
        rows = [("JobID", "State", "NNodes", "ReqMem", "MaxRSS"), ("7", "OUT_OF_ME+", "1", "4G", ""),
                ("7.batch", "OUT_OF_ME+", "1", "", "3G")]
        aligned = [" ".join(f"{cell:>10}" for cell in row) for row in [rows[0], ["-" * 10] * 5, *rows[1:]]]
        for lines in aligned, ["\t".join(row) for row in rows], [f"> {line}" for line in aligned]:
            self.assert_says(self.output("why", stdin="\n".join(lines)), "Job 7 was", "--mem=6144M")

    def test_a_step_that_met_its_own_limit_gets_no_larger_job(self):
        listing = ("JobID|State|NNodes|NTasks|ReqMem|AllocTRES|MaxRSS\n7|FAILED|1||64G|cpu=8,mem=64G,node=1|\n"
                   "7.batch|FAILED|1|1||cpu=8,mem=64G,node=1|20M\n7.0|OUT_OF_MEMORY|1|1||cpu=1,mem=2G,node=1|2G\n")
        answer = one_line(self.output("why", stdin=listing))
        self.assert_says(answer, "A step met a limit of its own", "7.0")
        self.assertNotIn("sbatch --mem", answer)

    def test_real_records_of_slurm_and_of_the_kernel_are_explained(self):
        self.assert_says(self.output("why", HISTORIES / "sacct.txt"), "had 100 MiB on each node", "--mem=160M")
        headlines = [line for line in self.output("why", HOLDS / "dmesg.txt").splitlines() if line.startswith("The ")]
        self.assertEqual([line.split(") ")[1] for line in headlines],
                         ["at its own memory limit.", "at a parent's limit, /batch.", "because the machine ran out of memory."])

    def test_kills_that_are_alike_are_explained_once(self):
        self.assert_says(self.output("why", stdin=SLURM + SLURM.replace("812", "813")), "1 more kill: 813")

    def test_another_limit_is_not_taken_for_memory(self):
        for text in ["=>> PBS: job killed: walltime 61 exceeded limit 60", "TERM_RUNLIMIT: job killed after reaching LSF run time limit.",
                     "job 9 exceeded PROC usage hard limit (800 > 110)", "Exit_status=-10", "Exit_status=-270",
                     "state: CUDA_ERROR_OUT_OF_MEMORY", "SAK: killed process 5 (sh): by session",
                     "*** JOB 9 ON n1 CANCELLED AT 2026-03-02T08:00:05 DUE TO TIME LIMIT ***",
                     QACCT.replace("qmaster enforced h_rt, h_cpu, or h_vmem", "execd enforced h_rt")]:
            self.assertIn("no memory hold or kill", self.refusal("why", stdin=text))

    def test_names_stay_text(self):
        for text in kernel("/\x1b[2J", "/\x1b[2J/a").replace("(java)", "(\x9b\u202e)"), SLURM.replace("812", "\x1b[2J"):
            self.assert_harmless(self.output("why", stdin=text))
