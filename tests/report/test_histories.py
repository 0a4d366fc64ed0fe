"""cgleash-report summary, of what schedulers record."""

import csv
import io
import json
import os
from unittest import mock

from harness import GIB, HISTORIES, HOLDS, MIB, REPORTS, Case, report

SACCT = """\
JobID|JobName|User|Account|State|ExitCode|Start|Elapsed|NodeList|NNodes|NCPUS|ReqMem|MaxRSS
900_1|align|u1|bio|COMPLETED|0:0|2026-03-02T08:00:05|01:00:00|n01|1|4|16G|
900_1.batch|batch||bio|COMPLETED|0:0|2026-03-02T08:00:05|01:00:00|n01|1|4||3145728K
900_1.extern|extern||bio|COMPLETED|0:0|2026-03-02T08:00:05|01:00:00|n01|1|4||0
900_2|align|u1|bio|COMPLETED|0:0|2026-03-02T08:00:06|1-02:00:00|n02|1|4|4000Mc|
900_2.batch|batch||bio|COMPLETED|0:0|2026-03-02T08:00:06|1-02:00:00|n02|1|4|4000Mc|5120K
900_2.0|bwa||bio|COMPLETED|0:0|2026-03-02T08:00:07|1-01:59:58|n02|1|1|4000Mc|3.50G
901|assemble|u2|bio|OUT_OF_MEMORY|0:125|2026-03-02T09:10:00|00:04:10|n01|1|1|2Gn|
901.batch|batch||bio|OUT_OF_MEMORY|0:125|2026-03-02T09:10:00|00:04:10|n01|1|1|2Gn|811204K
902|assemble|u2|bio|CANCELLED by 1501|0:0|None|00:00:00|None assigned|1|1|8G|
"""
NEXTFLOW_HEADER = "task_id\thash\tname\tstatus\texit\tsubmit\tduration\trealtime\t%cpu\tcpus\tmemory\tpeak_rss\trchar\n"
NEXTFLOW = NEXTFLOW_HEADER + """\
1\t3a/90c1de\tRNA:QC (s1)\tCACHED\t0\t2026-03-02 08:00:05.000\t1m 12s\t58.3s\t180.0%\t2\t4 GB\t412.5 MB\t1.5 GB
2\t0c/5d77e9\tRNA:ALIGN (s (1))\tFAILED\t137\t2026-03-02 08:01:20.000\t6m 2s\t6m\t-\t8\t20 GB\t-\t-
3\te2/aa4310\tRNA:ALIGN (s (1))\tCOMPLETED\t0\t2026-03-02 08:07:25.000\t1h 4m 9s\t1h\t400.0%\t8\t40 GB\t29.5 GB\t41 GB
"""
NEXTFLOW_RAW = NEXTFLOW_HEADER + f"""\
1\t3a/90c1de\tRNA:QC (s1)\tCACHED\t0\t1772438405000\t72000\t58300\t180.0\t2\t{4 * GIB}\t{825 * MIB // 2}\t{3 * GIB // 2}
2\t0c/5d77e9\tRNA:ALIGN (s (1))\tFAILED\t137\t1772438480000\t362000\t360000\t-\t8\t{20 * GIB}\t-\t-
3\te2/aa4310\tRNA:ALIGN (s (1))\tCOMPLETED\t0\t1772438845000\t3849000\t3600000\t400.0\t8\t{40 * GIB}\t{59 * GIB // 2}\t{41 * GIB}
"""
PLAIN = "label,input_bytes,need_bytes,requested_bytes,start_seconds,wall_seconds\nqc,9,1073741824,4294967296,0,7200\n"


def need(mib, kind="sampled"):
    return {"bytes": mib * MIB, "is": kind}


def ad(**attributes):
    whole = dict(ClusterId=1, Cmd='"/bin/sim"', JobStatus=4, ExitCode=0, RequestMemory=4096, NumJobStarts=1,
                 NumShadowStarts=1, ResidentSetSize_RAW=1 << 20, RemoteWallClockTime=3600) | attributes
    return "".join(f"{name} = {value}\n" for name, value in whole.items() if value is not None) + "\n"


class History(Case):
    def summary(self, text, *options):
        return json.loads(self.output("summary", "-", "--wide", "--format=json", *options, stdin=text),
                          parse_float=lambda figure: round(float(figure), 10))

    def groups(self, text, *options):
        return {group["name"]: group for group in self.summary(text, *options)["groups"]}

    def assert_group(self, text, **expected):
        [group] = self.groups(text).values()
        self.assertEqual({name: group[name] for name in expected}, expected, text)


class Slurm(History):
    def test_a_job_has_the_need_of_its_steps_and_its_own_request(self):
        groups = self.groups(SACCT)
        align, assemble = groups["align"], groups["assemble"]
        self.assertEqual((align["jobs"], align["median_need"], align["highest_need"]), (2, need(3072), need(3589)))
        self.assertAlmostEqual(align["unused_gib_hours"], 13 + (16000 - 3589) / 1024 * 26)
        self.assertEqual(assemble["verdicts"], {"memory-limit": 1, "not-started": 1})
        self.assertEqual((assemble["highest_need"], assemble["request_bytes"]), (need(2048, "more-than"), 3 * GIB))
        self.assertAlmostEqual(assemble["lost_gib_hours"], 2 * 250 / 3600)
        for by, names in [("label", {"align", "assemble"}), ("user", {"u1", "u2"}), ("group", {"bio"}),
                          ("host", {"n01", "n02", None})]:
            self.assertEqual(set(self.groups(SACCT, "--by", by)), names)

    def test_a_real_slurms_records_give_what_its_jobs_took(self):
        for name, needs in [("sacct.txt", {"fits": 100, "steps": 120, "at|once": 160}), ("sacct-long.txt", {"fits": 100, "steps": 120})]:
            groups = self.groups((HISTORIES / name).read_text())
            for job, mib in needs.items():
                self.assertEqual(groups[job]["highest_need"]["is"], "sampled")
                self.assertTrue(mib <= groups[job]["highest_need"]["bytes"] / MIB < mib + 20, groups[job])
            self.assertEqual(groups["outgrows"]["highest_need"], need(100, "more-than"))
        # Without their starts, steps that overlap cannot be added up.
        self.assertEqual(groups["at|once"]["highest_need"]["is"], "at-least")

    def test_sizes_are_for_each_node_and_waste_for_all(self):
        self.assert_group("JobID|State|Elapsed|NNodes|NTasks|ReqMem|MaxRSS|AveRSS\n1|COMPLETED|01:00:00|2||20G||\n"
                          "1.batch|COMPLETED|01:00:00|1|1||0|0\n"
                          "1.0|COMPLETED|01:00:00|2|8||1G|1G\n", highest_need=need(4096), unused_gib_hours=12)
        self.assert_group("JobID|State|Elapsed|AllocTRES|MaxRSS\n1|COMPLETED|01:00:00|cpu=2,mem=3G,node=1|\n"
                          "1.batch|COMPLETED|01:00:00||1G\n", unused_gib_hours=2)

    def test_a_weak_figure_never_lowers_a_request(self):
        def job(state="COMPLETED", elapsed="01:00:00", rss="1G", request="8G", step=None):
            return f"JobID|State|Elapsed|ReqMem|MaxRSS\n1|{state}|{elapsed}|{request}|\n1.batch|{step or state}|{elapsed}||{rss}\n"

        self.assert_group(job(), request_bytes=1376 * MIB)
        self.assert_group(job(elapsed="00:00:09"), highest_need=need(1024), request_bytes=None)
        self.assert_group(job(rss="0"), highest_need=None, unused_gib_hours=None, request_bytes=8 * GIB)
        self.assert_group(job(rss="8G"), request_bytes=8 * GIB)
        self.assert_group(job(request="0?"), unused_gib_hours=None)
        for state in "FAILED", "TIMEOUT", "CANCELLED by 0":
            self.assert_group(job(state), highest_need=need(1024, "at-least"), request_bytes=8 * GIB, kills=0)
        for state, verdict in ("TIMEOUT", "time-limit"), ("DEADLINE", "time-limit"), ("PREEMPTED", "signaled"):
            self.assert_group(job(state), verdicts={verdict: 1})
        for state, verdict in ("RUNNING", "running"), ("NODE_FAIL", "lost"):
            self.assert_group(job(state), verdicts={verdict: 1}, highest_need=None)
        self.assert_group(job(step="OUT_OF_MEMORY"), verdicts={"memory-limit": 1})

    def test_a_host_that_kills_jobs_of_all_kinds_is_suspect_and_raises_no_advice(self):
        def fleet(kinds):
            rows = [(f"k{n % 3}", "COMPLETED", f"n{n % 10}") for n in range(300)]
            rows += [(f"k{n % kinds}", "OUT_OF_MEMORY", "n7") for n in range(9)]
            return self.summary("JobID|JobName|State|NodeList|Elapsed|ReqMem|MaxRSS\n" + "".join(
                f"{n}|{name}|{state}|{host}|01:00:00|64G|1G\n" for n, (name, state, host) in enumerate(rows)))

        summary = fleet(kinds=3)
        self.assertEqual(summary["suspect_hosts"], [{"name": "n7", "jobs": 39, "kills": 9}])
        self.assertEqual({group["request_bytes"] for group in summary["groups"]}, {1152 * MIB})
        self.assertEqual(fleet(kinds=1)["suspect_hosts"], [])

    def test_a_name_may_hold_a_bar_or_a_quote_and_loses_a_nextflow_tag(self):
        for name, shown in ('"a|b', '"a|b'), ("nf-ALIGN_(s1)", "nf-ALIGN"):
            self.assertEqual(self.groups(SACCT.replace("align", name))[shown]["jobs"], 2)

    def test_dates_are_local_time(self):
        for zone, jobs in ("UTC0", 2), ("EST5", 3):
            with mock.patch.dict(os.environ, TZ=zone):
                done = self.call("summary", "-", "--format=json", "--since=2026-03-02T09:05Z", stdin=SACCT)
            self.assertEqual(json.loads(done.stdout)["jobs"], jobs)

    def test_a_job_in_two_exports_counts_once(self):
        done = self.call("summary", self.write("a", SACCT), self.write("b", SACCT.split("901|")[0]), "--format=json")
        self.assertEqual(json.loads(done.stdout)["jobs"], 4)
        self.assertIn("counted 2 jobs once", done.stderr)

    def test_a_bad_count_is_called_a_count(self):
        done = self.call("summary", "-", stdin="JobID|State|MaxRSS|NNodes\n1|COMPLETED|1G|two\n", status=1)
        self.assert_says(done.stderr, 'has "two" for NNodes, which is not a count')

    def test_a_damaged_row_is_named_and_takes_only_its_own_job_along(self):
        for old, new, cause in [("3.50G", "lots", 'line 7 has "lots" for MaxRSS'), ("|3.50G", "", "line 7 does not have"),
                                ("3.50G", "3,500G", "line 7"),
                                ("2026-03-02T08:00:06", "3/2/2026 8:00", "line 5 has \"3/2/2026 8:00\" for Start")]:
            done = self.call("summary", "-", "--format=json", stdin=SACCT.replace(old, new), status=1)
            self.assert_says(done.stderr, cause, "left out 1 damaged record")
            groups = json.loads(done.stdout)["groups"]
            self.assertEqual([(group["jobs"], group["highest_need"]["bytes"]) for group in groups], [(1, 3 * GIB), (2, 2 * GIB)])


class Nextflow(History):
    def test_raw_and_readable_traces_give_the_same_figures(self):
        groups = self.groups(NEXTFLOW)
        self.assertEqual(self.groups(NEXTFLOW_RAW), groups)
        self.assertEqual((groups["RNA:QC"]["highest_need"], groups["RNA:QC"]["median_wall_seconds"]), (need(412.5), 58.3))
        self.assertAlmostEqual(groups["RNA:QC"]["cpu_efficiency"], 0.9)
        self.assertEqual((groups["RNA:ALIGN"]["unused_gib_hours"], groups["RNA:ALIGN"]["lost_gib_hours"]), (10.5, 2))

    def test_a_sigkill_is_put_down_to_memory_only_if_a_later_attempt_outgrew_the_request(self):
        for text, verdict, kills in [(NEXTFLOW, "memory-limit", (1, 0)), (NEXTFLOW.replace("29.5 GB", "9 GB"), "signaled", (0, 1)),
                                     (NEXTFLOW.replace("\tmemory", "\tdisk"), "signaled", (0, 1))]:
            group = self.groups(text)["RNA:ALIGN"]
            self.assertEqual((group["verdicts"], (group["kills"], group["unexplained_kills"])), ({"exited": 1, verdict: 1}, kills))

    def test_a_negative_duration_and_a_start_of_0_are_no_damage(self):
        self.assert_group("name,status,submit,start,duration,realtime,peak_rss\n"
                          "PREP (a),COMPLETED,1780000000080,1780000000000,-80,90,15000000\n"
                          "PREP (b),SUBMITTED,1780000003000,0,-,-,-\n", verdicts={"exited": 1, "not-started": 1})

    def test_a_resumed_run_does_not_count_its_cached_tasks_again(self):
        done = self.call("summary", self.write("a", NEXTFLOW), self.write("b", NEXTFLOW.replace("COMPLETED", "CACHED")), "--format=json")
        self.assertEqual(json.loads(done.stdout)["jobs"], 3)


class HTCondor(History):
    def test_every_form_of_a_real_pools_history_gives_the_same_figures(self):
        for version, kills in ("23.9", 2), ("25.14", 3):
            [text] = {json.dumps(self.groups(path.read_text())) for path in (HOLDS / version).glob("history*")}
            group = json.loads(text)["grow"]
            self.assertEqual((group["highest_need"], group["kills"]), (need(128, "more-than"), kills))
            self.assertEqual((group["verdicts"]["memory-limit"], group["verdicts"]["not-started"]), (2, 1))

    def test_its_own_figure_is_sampled_and_ours_replaces_it_for_the_same_run(self):
        self.assert_group(ad(), name="sim", highest_need=need(1024), unused_gib_hours=3)
        self.assert_group(ad(ResidentSetSize_RAW=0), highest_need=None)
        self.assert_group(ad(RequestMemory="2048 * RequestCpus", RequestCpus=3), unused_gib_hours=5)
        self.assert_group(ad(RequestMemory="ifThenElse(a, b, c)", MemoryProvisioned=2048), unused_gib_hours=1)
        self.assert_group(ad(JobUniverse=7), unused_gib_hours=None)
        ours = dict(ChirpCgleashVerdict='"exited"', ChirpCgleashNeedMB=300, ChirpCgleashNeedIs='"exact"',
                    ChirpCgleashAdviceMB=512, ChirpCgleashRun=1)
        self.assert_group(ad(**ours), highest_need=need(300, "exact"), request_bytes=512 * MIB)
        self.assert_group(ad(**ours, NumShadowStarts=2), highest_need=need(1024))

    def test_a_hold_for_the_allowed_duration_is_a_time_limit(self):
        late = '"The job exceeded allowed job duration of 01:00:00"'
        for fields in dict(JobStatus=5, HoldReason=late), dict(JobStatus=3, LastJobStatus=5, LastHoldReason=late):
            self.assert_group(ad(ExitCode=None, **fields), verdicts={"time-limit": 1}, kills=0,
                              highest_need=need(1024, "at-least"), request_bytes=4 * GIB)
        self.assert_group(ad(LastJobStatus=2, LastHoldReason=late), verdicts={"exited": 1})
        self.assert_group(ad(JobStatus=3, ExitCode=None, LastJobStatus=2, LastHoldReason=late), verdicts={"signaled": 1})

    def test_only_a_hold_for_memory_is_a_kill(self):
        over = '"Job has gone over cgroup memory limit of 2048 megabytes."'
        removed = dict(JobStatus=3, ExitCode=None, LastJobStatus=5)
        self.assert_group(ad(**removed, LastHoldReason=over), verdicts={"memory-limit": 1}, kills=1)
        self.assert_group(ad(**removed, LastHoldReason=over, ChirpCgleashVerdict='"host-memory"'),
                          verdicts={"host-memory": 1}, highest_need=None, kills=1)
        for reason in ['"Too much disk"', "\"expression 'ImageSize > 5' evaluated to TRUE\"",
                       "\"expression 'MemoryUsage > 5' evaluated to UNDEFINED\""]:
            self.assert_group(ad(**removed, LastHoldReason=reason), verdicts={"signaled": 1}, kills=0)
        self.assert_group(ad(LastHoldReason=over, NumShadowStarts=2, RemoteWallClockTime=5400, LastRemoteWallClockTime=3600),
                          verdicts={"exited": 1}, highest_need=need(1024), kills=1, lost_gib_hours=1)

    def test_a_job_is_named_by_its_attributes(self):
        text = ad(Owner='"u"', AccountingGroup='"group_a.b.u"', LastRemoteHost='"slot1_2@n1"', Iwd='"/w"', JobBatchName='"batch"',
                  Cmd='"/bin/sh"', Arguments="\"-c 'samtools sort a'\"")
        for by, name in dict(command="samtools sort", label="batch", user="u", group="group_a.b", host="n1", folder="/w").items():
            self.assertEqual(list(self.groups(text, "--by", by)), [name])


class SavedAgain(History):
    def test_the_way_a_history_was_saved_does_not_matter(self):
        condor = ad() + ad(ClusterId=2).replace("ClusterId", 'JobBatchName = "b"\nClusterId')
        for text, separator in [(SACCT, "|"), (NEXTFLOW, "\t"), (NEXTFLOW_RAW, "\t"), (PLAIN, ","), (condor, None),
                                ((HOLDS / "25.14/history.json").read_text(), None), ((HOLDS / "25.14/history.jsonl").read_text(), None)]:
            forms = [text.replace("\n", "\r\n"), text.replace("\n", "\r"), "\ufeff" + text, text.replace("\n", "\n\n"),
                     "Jobs of March, all users\n\n" + text, text.rstrip("\n"), text.lower()]
            for other, quoting in [(",", csv.QUOTE_MINIMAL), (";", csv.QUOTE_ALL), ("\t", csv.QUOTE_MINIMAL), ("|", csv.QUOTE_ALL)] * bool(separator):
                saved = io.StringIO()
                csv.writer(saved, delimiter=other, quoting=quoting).writerows([*(line.split(separator) for line in text.splitlines()), ["", ""]])
                forms += [saved.getvalue(), saved.getvalue().upper()]
            clean = json.dumps(self.summary(text, "--by=label")).lower()
            for form in forms:
                with self.subTest(form[:300]):
                    self.assertEqual(json.dumps(self.summary(form, "--by=label")).lower(), clean)

    def test_what_a_spreadsheet_does_to_numbers_is_undone(self):
        saved = SACCT.replace("|", ";").replace("3.50G", "3,50G").replace("900_2.0", "900_2").replace("T0", " ")
        self.assertEqual(self.summary(saved), self.summary(SACCT))

    def test_a_csv_is_read_if_it_is_named_and_has_the_header_of_a_history(self):
        done = self.call("summary", self.write("a/t.csv", PLAIN), REPORTS / "exited.csv", self.write("x.csv", "a,b\n"), "--format=json")
        self.assertEqual(json.loads(done.stdout)["groups"][0]["unused_gib_hours"], 6)
        self.assertRegex(done.stderr, r'^cgleash-report: passed over "\S+x.csv"[^\n]*\n$')
        self.assertIn("only if it is named", self.refusal("summary", "a"))

    def test_a_table_that_ends_inside_a_size_is_named(self):
        for text in SACCT.split("04K")[0], "label,need_bytes\nqc,10737", "name,status,peak_rss\nQC,COMPLETED,412.":
            self.assertIn("ends the file inside a number", self.call("summary", "-", stdin=text, status=1).stderr)

    def test_a_row_of_totals_is_no_job(self):
        for text, total in (SACCT, "Total" + "|" * 12 + "9G"), (PLAIN, "Total,9,1073741824,,,"), (NEXTFLOW, "\tTOTAL\t3"), (PLAIN, ",-,-,-,-,-"):
            self.assertEqual(self.summary(f"{text}{total}\n"), self.summary(text))

    def test_a_run_that_was_written_twice_counts_once_and_as_it_ended(self):
        for first, second in ("exited", "exited"), ("running", "exited"), ("exited", "running"):
            self.write("both/a.json", report(job__pid=7, verdict=first))
            self.write("both/history/b.json", report(job__pid=7, verdict=second))
            self.write("both/history/c.json", report(job__pid=8))
            [group] = json.loads(self.call("summary", "both", "--format=json").stdout)["groups"]
            self.assertEqual(group["verdicts"], {"exited": 2})

    def test_a_run_in_a_report_and_in_a_history_folder_halves_the_default_once(self):
        for path in "a.json", "history/label=fit/b.json":
            self.write(path, report(job__pid=7, job__label="fit"))
        self.assertEqual(self.output("advise", "a.json", "history", "--label=fit", "--default=64G"), "32768M\n")

    def test_a_refusal_names_the_cause(self):
        for content, cause in [
            (SACCT.replace("|", "  "), "sacct without -P"), (SACCT.split("\n", 1)[1], "with its header"),
            (SACCT.replace("MaxRSS", "Other"), "lacks the column MaxRSS"), (SACCT.encode("utf-16"), "UTF-16"),
            (NEXTFLOW.replace("peak_rss", "rss"), "lacks the column peak_rss"), (ad(JobStatus=None, ExitCode=None), "no JobStatus"),
            (" ID     OWNER          SUBMITTED   RUN_TIME     ST COMPLETED   CMD\n", "condor_history -l"),
            ('Format = 1\nVerdict = "exited"\n', "--report-format json"), ("", "it is empty"), ('{"max_rss": 4.1}', "Snakemake write a .tsv"),
            ('{"meta": {"Slurm": {}},\n "jobs": []}', "sacct -P -o"), ('{\n "jobs": [\n  {\n   "account": "a"', "sacct -P -o"),
            ((HOLDS / "23.9/history.json").read_text()[:900], "not valid JSON"), ("x" * (17 * MIB), "limit of 16 MiB"),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.call("summary", self.write("history", content), status=1).stderr)
        self.assertIn("NUL bytes", self.call("summary", "/dev/zero", status=1).stderr)
