"""What Slurm's accounting tells of a job, and what it leaves open."""

import json

from test_histories import History, need

COLUMNS = ("JobID JobName State Start Elapsed TotalCPU NodeList NNodes NCPUS NTasks ReqMem AllocTRES MaxRSS AveRSS "
           "Comment").split()
USUAL = dict(State="COMPLETED", Start="2026-12-01T08:00:00", Elapsed="01:00:00", NodeList="n1", NNodes=1, NCPUS=8)
OOM = "OUT_OF_MEMORY"


def job(gib=16, **fields):
    nodes = fields.get("NNodes", 1)
    return USUAL | dict(JobID="7", JobName="fit", ReqMem=f"{gib * nodes}G",
                        AllocTRES=f"cpu=8,mem={gib * nodes}G,node={nodes}") | fields


def step(kind, size, **fields):
    name = kind if isinstance(kind, str) else "worker"
    return USUAL | dict(JobID=f"7.{kind}", JobName=name, NTasks=1, MaxRSS=size, AveRSS=size) | fields


def table(*rows, without=()):
    columns = [name for name in COLUMNS if name not in without]
    lines = [columns, *([str(row.get(name, "")) for name in columns] for row in rows)]
    return "".join("|".join(line) + "\n" for line in lines)


def ruled(*rows, **widths):
    """As sacct prints without -P. It cuts text, and lets Elapsed run over."""
    def cell(name, value):
        width = widths[name]
        value = value[:width - 1] + "+" if len(value) > width and name != "Elapsed" else value
        return (value.ljust(width) if name == "JobID" else value.rjust(width)) + " "

    rows = [{name: name for name in widths}, {name: "-" * width for name, width in widths.items()}, *rows]
    return "".join("".join(cell(name, str(row.get(name, ""))) for name in widths) + "\n" for row in rows)


class Sacct(History):
    def advice(self, text, *options):
        """In MiB, and what was said with it."""
        done = self.call("advise", "-", "--format=mib", *options, stdin=text)
        return int(done.stdout), done.stderr

    def group(self, text):
        [group] = json.loads(self.call("summary", "-", "--wide", "--format=json", stdin=text).stdout)["groups"]
        return group


class Steps(Sacct):
    def test_the_script_and_what_came_by_ssh_run_beside_the_steps(self):
        later = dict(Start="2026-12-01T08:30:00", Elapsed="00:20:00")
        text = table(job(32), step("batch", "6G"), step("extern", "1G"), step(0, "6G", Elapsed="00:30:00"),
                     step(1, "5G", **later))
        self.assert_group(text, highest_need=need(13 * 1024))
        self.assertTrue(13 * 1024 < self.advice(text)[0] < 20 * 1024)

    def test_a_job_with_only_a_script_needs_few_columns(self):
        text = "JobID|State|ReqMem|MaxRSS\n7|COMPLETED|16G|\n7.batch|COMPLETED||1G\n7.extern|COMPLETED||0\n"
        self.assert_group(text, highest_need=need(1024))
        self.assertLess(self.advice(text)[0], 9 * 1024)

    def test_a_job_that_srun_made_has_no_script(self):
        text = table(job(TotalCPU="50:00.120"), step(0, "1G", JobName="fit", TotalCPU="50:00.120"))
        self.assert_group(text, highest_need=need(1024))

    def test_the_nodes_are_counted_from_any_column_that_tells(self):
        wide = dict(NNodes=4, NodeList="n[01-02,07],gpu-1")
        rows = [job(100, State=OOM, **wide), step("batch", "20M"), step(0, "24G", State=OOM, NTasks=4, **wide)]
        for without in ["NNodes", "NodeList"], ["NNodes", "AllocTRES"], ["NodeList", "AllocTRES"]:
            self.assertEqual(self.group(table(*rows, without=without))["highest_need"], need(100 * 1024, "more-than"))
        unknown = table(*rows, without=["NNodes", "NodeList", "AllocTRES"])
        self.assertEqual(self.group(unknown)["highest_need"]["is"], "at-least")
        self.assertNotIn("400", self.output("why", stdin=unknown))

    def test_a_kill_at_a_steps_own_limit_is_not_the_jobs(self):
        def killed(script="9M", own="1G"):
            return self.group(table(job(64), step("batch", script, State=OOM),
                                    step(0, "1G", State=OOM, AllocTRES=f"cpu=1,mem={own},node=1")))["verdicts"]

        self.assertEqual(killed(), {"inner-limit": 1})
        self.assertEqual(killed(own="64G"), {"memory-limit": 1})
        self.assertEqual(killed(script="63G"), {"memory-limit": 1})

    def test_a_kill_may_have_been_at_twice_reqmem_where_a_core_has_two_threads(self):
        rows = [job(8, State=OOM, ReqMem="4G", NCPUS=2), step("batch", "3G", State=OOM, NCPUS=2)]
        for without, limit in ([], 8), (["AllocTRES"], 4):
            text = table(*rows, without=without)
            self.assertEqual(self.group(text)["highest_need"], need(limit * 1024, "more-than"))
            self.assertTrue(8 * 1024 < self.advice(text)[0] <= 16 * 1024)


class Names(Sacct):
    def test_a_label_follows_the_work(self):
        run = "0a1b2c3d-1111-4222-8333-444455556666"
        for name, comment, label in [
            (run, "rule_map_reads_wildcards_s1_L2", "map_reads"), (run, "rule_count", "count"),
            ("snakejob.map_reads.17.sh", "", "map_reads"), ("nf-RNA_ALIGN_(s1)", "", "RNA_ALIGN"),
            ("nf-RNA_INDEX", "", "RNA_INDEX"), ("nf-core-rnaseq", "", "nf-core-rnaseq"), ("fit", "second try", "fit"),
            ("a|b", "", "a|b"), ("fit", "x|y", "fit"), (run, "rule_count_wildcards_a|b", "count"),
        ]:
            text = table(job(JobName=name, Comment=comment), step("batch", "1G"))
            self.assertEqual({name: group["highest_need"] for name, group in self.groups(text, "--by=label").items()},
                             {label: need(1024)})

    def test_bars_in_both_name_and_comment_are_named(self):
        text = table(job(JobName="a|b", Comment="c"))
        self.assertIn("line 2", self.call("summary", "-", stdin=text, status=1).stderr)


class FixedWidth(Sacct):
    WIDTHS = dict(JobID=12, JobName=10, Elapsed=10, TotalCPU=10, State=10, NCPUS=10, NTasks=8, ReqMem=10, AllocTRES=10,
                  NNodes=8, MaxRSS=10, AveRSS=10)

    def test_it_gives_what_the_parsable_form_gives(self):
        rows = [job(JobName="my fit", Elapsed="12-01:00:00"), step("batch", "3100000K"), step(0, "1G", NTasks=2),
                job(JobID=8, State=OOM, NCPUS=1), step("batch", "8G", JobID="8.batch", State=OOM),
                job(JobID=9, State="CANCELLED by 1501")]
        text = ruled(*rows, **self.WIDTHS)
        trimmed = "".join(f"    {line}".rstrip() + "\n" for line in text.splitlines())
        header = "".join(text.splitlines(keepends=True)[:2])
        text = text.replace("JobID       ", "       JobID")
        for form in text, trimmed, "$ sacct\n" + text + header, text.replace("\n", "\r\n\r\n"), text.strip():
            self.assertEqual(self.groups(form), self.groups(table(*rows, without=["Start"])))

    def test_steps_whose_ids_are_cut_stay_with_their_jobs(self):
        for ids in ["12345678", "12345679"], ["12345678_1", "12345678_2"], ["12345678_1001", "12345678_1002"]:
            rows = [row for one in ids for row in (
                job(JobID=one), step("batch", "1G", JobID=f"{one}.batch"), step("extern", "0", JobID=f"{one}.extern"),
                step(0, "2G", JobID=f"{one}.0"))]
            self.assert_group(ruled(*rows, **self.WIDTHS), jobs=2, highest_need=need(3072))

    def test_a_cut_value_is_never_taken_for_a_whole_one(self):
        rows = [job(JobName="simulation_a", TotalCPU="100-01:00:00"), step("batch", "1G")]
        self.assert_group(ruled(*rows, **self.WIDTHS | dict(AllocTRES=12)), name="simulatio+", unused_gib_hours=15,
                          cpu_efficiency=None)
        text = ruled(job(), step("batch", "12345678901K"), **self.WIDTHS)
        self.assert_says(self.call("summary", "-", stdin=text, status=1).stderr, 'line 4 has "123456789+" for MaxRSS')
        indented = ruled(job(), step("batch", "1G"), step(0, "12345678901K"), **self.WIDTHS).replace("\n", "\n  ")
        done = self.call("summary", "-", "--format=json", stdin="  " + indented, status=1)
        self.assertEqual(json.loads(done.stdout)["jobs"], 0)
        text = ruled(job(), step("batch", "3100000K"), **self.WIDTHS)[:-15]
        self.assert_says(self.call("summary", "-", stdin=text, status=1).stderr, "line 4 is cut short")
