"""What a history lacks never lowers a request, and advise names it."""

import random
import subprocess

from harness import BIN
from test_histories import NEXTFLOW_HEADER, ad
from test_logs import ended, grown, record, started
from test_sacct import COLUMNS, OOM, Sacct, job, step, table


def clock(minutes):
    return f"{minutes // 60:02}:{minutes % 60:02}:00"


def made_up_job(dice):
    """The rows of a job that fitted its request, and that request in MiB. Each step has a fair share of the CPU."""
    nodes, count, at_once = dice.choice([1, 1, 2, 4]), dice.randint(1, 3), dice.random() < 0.5
    wide = dict(NNodes=nodes, NodeList=f"n[1-{nodes}]" if nodes > 1 else "n1", NCPUS=8 * nodes)
    rows = [job(256, TotalCPU=clock(10 * (count + 1)), **wide | dict(Elapsed="02:00:00")),
            step("batch", f"{dice.randint(5, 9000)}M", TotalCPU=clock(10), Elapsed="02:00:00")]
    for number in range(count):
        mib = dice.randint(100, 4000)
        rows.append(step(number, f"{mib}M", AveRSS=f"{dice.randint(mib // 2, mib)}M", TotalCPU=clock(10),
                         NTasks=nodes * dice.choice([1, 2, 8]), Elapsed="00:20:00",
                         Start=f"2026-12-01T{clock(480 + (0 if at_once else 30 * number))}", **wide))
    return rows, 256 * 1024


class Gaps(Sacct):
    def assert_kept(self, text, least, *phrases):
        mib, said = self.advice(text)
        self.assertGreaterEqual(mib, least, text)
        self.assert_says(said, *phrases)

    def test_each_kind_of_gap_keeps_the_request_and_is_named(self):
        batch, wide = step("batch", "18M"), dict(NNodes=4, NodeList="n[1-4]")
        for rows, without, phrase in [
            ([job(), batch, step(0, "1G", NTasks=8)], ["NTasks"], "NTasks"),
            ([job(), batch, step(0, "1G", NTasks=8)], ["AveRSS"], "AveRSS"),
            ([job(), batch, step(0, "1G"), step(1, "1G")], ["Start"], "Start"),
            ([job(), batch], ["Elapsed"], "Elapsed"),
            ([job()], [], "sacct -X"),
            ([job(), batch, step(0, "")], [], "step 0 has no MaxRSS"),
            ([job(), batch, step(0, "1G"), step(2, "1G")], [], "step 1 is missing"),
            ([job(), step(0, "1G")], [], "the batch step is missing"),
            ([job(TotalCPU="07:00:00"), batch | dict(TotalCPU="00:01.000")], [], "TotalCPU"),
            ([job(**wide), batch, step(0, "1G", NNodes=2, NTasks=2)], [], "2 of 4 nodes"),
            ([job(), batch, step(0, "1G", State=OOM, AllocTRES="cpu=1,mem=1G,node=1")], [],
             "step 7.0 was killed at its own limit of 1 GiB"),
        ]:
            with self.subTest(phrase):
                mib, said = self.advice(table(*rows, without=without))
                self.assertEqual(mib, 16 * 1024)
                self.assert_says(said, phrase)

    def test_a_kill_whose_limit_is_unknown_gives_no_request(self):
        rows = [job(State=OOM), step("batch", "20M", State=OOM), step(0, "1G", State=OOM)]
        for without, phrase in (["ReqMem", "AllocTRES"], "ReqMem"), (["NNodes", "NodeList", "AllocTRES"], "NNodes"):
            self.assertIn(phrase, self.refusal("advise", "-", stdin=table(*rows, without=without)))

    def test_no_loss_of_columns_steps_or_nodes_lowers_the_advice_unnamed(self):
        dice = random.Random(32)
        for _ in range(150):
            rows, request = made_up_job(dice)
            before, said = self.advice(table(*rows))
            self.assertEqual((before < request, said), (True, ""))
            # Only TotalCPU shows that the last step is gone, and only its own row how many nodes a step had.
            without, loss = dice.sample(COLUMNS, dice.randint(0, 5)), dice.choice(["columns", "step", "nodes"])
            if loss == "step":
                del rows[dice.randrange(1, len(rows))]
                without = [name for name in without if name not in ("TotalCPU", "NNodes")]
            elif loss == "nodes" and rows[0]["NNodes"] > 1:
                for row in rows[2:]:
                    row.update(NNodes=1, NodeList="n1", NTasks=1)
                without = [name for name in without if name != "NNodes"]
            text = table(*rows, without=without)
            done = subprocess.run([BIN / "cgleash-report", "advise", "-", "--format=mib"], input=text, text=True,
                                  capture_output=True, check=False)
            with self.subTest(text):
                if done.returncode == 0:
                    self.assertGreaterEqual(int(done.stdout), before)
                if done.returncode != 0 or int(done.stdout) >= request:
                    self.assertRegex(done.stderr, "|".join([*without, r"step\b.* (is missing|covers)", "its header"]))

    def test_pbs_has_no_figure_for_each_of_several_nodes(self):
        self.assert_kept(record(exec_host="n1/0*2+n2/0*2"), 8192, "2 nodes")
        self.assert_kept(record(used=None), 16384, "resources_used.mem")
        self.assert_kept(record(-26), 16384, "vmem")

    def test_the_advice_covers_an_image_size_that_the_resident_size_missed(self):
        for text in ad(ResidentSetSize_RAW=200 << 10, ImageSize_RAW=3 << 20), started() + grown(3072, 200) + ended(
                usage=200):
            self.assertEqual(self.group(text)["highest_need"], {"bytes": 200 << 20, "is": "sampled"})
            self.assertTrue(3072 <= self.advice(text)[0] <= 4096)

    def test_a_nextflow_task_that_was_killed_last_keeps_its_request(self):
        rows = [("s1", "COMPLETED\t0", 8, "2 GB"), ("s3", "FAILED\t137", 8, "-"), ("s3", "FAILED\t137", 16, "-")]
        self.assert_kept(NEXTFLOW_HEADER + "".join(
            f"{n}\taa/{n}\tALIGN ({tag})\t{end}\t2026-12-01 08:0{n}:00.000\t10m\t9m\t-\t1\t{gb} GB\t{rss}\t-\n"
            for n, (tag, end, gb, rss) in enumerate(rows)), 16384, "SIGKILL")

    def test_a_failed_task_with_no_figure_keeps_its_request_until_it_has_been_measured(self):
        for status in "130", "1", "-":
            text = ("name\tstatus\texit\trealtime\tmemory\tpeak_rss\nA (s1)\tCOMPLETED\t0\t9m\t8 GB\t1 GB\n"
                    f"A (s2)\tFAILED\t{status}\t9m\t8 GB\t-\n")
            self.assert_kept(text, 8192, "no peak_rss")
            self.assertEqual(self.advice(text + "A (s2)\tCOMPLETED\t0\t9m\t8 GB\t1 GB\n"), (1312, ""))

    def test_a_script_whose_child_was_killed_keeps_its_request(self):
        self.assert_kept(ad(RequestMemory=8192) + ad(RequestMemory=8192, ClusterId=99, ExitCode=137), 8192, "SIGKILL")

    def test_a_request_for_virtual_memory_gets_no_advice_from_real_memory(self):
        self.assertIn("only for virtual", self.refusal("advise", "-", stdin=record().replace("List.mem", "List.vmem")))

    def test_small_jobs_do_not_lower_the_request_of_one_with_more_cpus(self):
        runs = [(16, "39G")] * 5 + [(1, "500M")] * 30
        self.assert_kept("JobID|State|Elapsed|NCPUS|ReqMem|MaxRSS\n" + "".join(
            f"{n}|COMPLETED|01:00:00|{cpus}|64G|{rss}\n" for n, (cpus, rss) in enumerate(runs)), 39 * 1024)

    def test_a_sum_of_peaks_never_raises_the_request_that_a_run_finished_in(self):
        forks = "name\tstatus\trealtime\tmemory\tpeak_rss\nFORKED (s1)\tCOMPLETED\t20m\t16 GB\t165 GB\n"
        for text in forks, table(job(), step("batch", "10G"), step(0, "3G", NTasks=8)):
            self.assertEqual(self.advice(text)[0], 16384)
