"""HTCondor's user log, PBS's accounting log and Snakemake's benchmark files."""

import datetime
import json
import random
import re

from harness import HOLDS
from test_histories import History, ad, need

OVER = "Error from slot1_1@n1: Job has gone over cgroup memory limit of 2048 megabytes. Peak usage: 2048 megabytes."


def event(number, time, text, *body, job="7040.000"):
    return "".join([f"{number:03} ({job}.000) 2026-03-02 {time}:00 {text}\n", *(f"\t{x}\n" for x in body), "...\n"])


def resources(usage, request):
    return ["Partitionable Resources :    Usage  Request Allocated Assigned",
            "   Cpus                 :     0.98        2         2",
            '   GPUs                 :                 1         1 "GPU-1"',
            f"   Memory (MB)          : {usage:>8} {request:>8} {request:>9}"]


def submitted(*notes, **job):
    return event(0, "07:00", "Job submitted from host: <192.0.2.1:9618>", *notes, **job)


def started(time="08:00", **job):
    return event(1, time, "Job executing on host: <192.0.2.2:9618>", "SlotName: slot1_1@n1", **job)


def ended(time="09:00", usage=1024, how="(1) Normal termination (return value 0)", **job):
    return event(5, time, "Job terminated.", how, "\tUsr 0 00:50:00, Sys 0 00:10:00  -  Run Remote Usage",
                 "\tUsr 1 00:00:00, Sys 0 00:00:00  -  Total Remote Usage", *resources(usage, 4096), **job)


def grown(image, mib):
    return event(6, "08:05", f"Image size of job updated: {image << 10}", f"{mib}  -  MemoryUsage of job (MB)")


def evicted(*reason):
    return event(4, "08:30", "Job was evicted.", "(0) CPU times", *reason, *resources(900, 2048))


def held(reason=OVER):
    return event(12, "08:30", "Job was held.", reason, "Code 34 Subcode 102")


REMOVED = event(9, "20:00", "Job was aborted.", "via condor_rm (by user ann)")


class UserLog(History):
    def test_a_run_has_its_usage_request_and_times(self):
        text = submitted() + started() + ended()
        for form in text, text.replace("2026-03-02", "03/02"), text.replace(":00 Job", ":00.123Z Job"):
            self.assert_group(form, verdicts={"exited": 1}, highest_need=need(1024), unused_gib_hours=3,
                              cpu_efficiency=0.5)
        self.assertEqual(list(self.groups(text, "--by=host")), ["n1"])
        self.assert_group(started() + grown(800, 700) + ended(usage=""), highest_need=need(700))

    def test_a_date_without_a_year_is_the_latest_that_has_come(self):
        for days, jobs in (-2, 1), (5, 0):
            day = datetime.date.today() + datetime.timedelta(days)
            text = (started() + ended()).replace("2026-03-02", f"{day:%m/%d}")
            done = self.call("summary", "-", "--format=json", "--since=7d", stdin=text)
            self.assertEqual(json.loads(done.stdout)["jobs"], jobs)

    def test_a_real_pools_log_gives_its_kill(self):
        for version in "23.9", "25.14":
            self.assert_group((HOLDS / version / "job.log").read_text(), verdicts={"memory-limit": 1}, kills=1,
                              highest_need=need(128, "more-than"))

    def test_each_run_of_a_job_counts_and_only_memory_is_a_kill(self):
        exception = event(7, "08:30", "Shadow exception!", OVER)
        for stop in evicted("Reason: " + OVER) + held(), evicted("Reason: " + OVER), exception + held(), held():
            self.assert_group(submitted() + started() + stop + REMOVED, verdicts={"memory-limit": 1}, kills=1,
                              highest_need=need(2048, "more-than"), median_wall_seconds=1800)
            self.assert_group(submitted() + started() + stop + started("10:00") + ended("11:00", 3000),
                              verdicts={"memory-limit": 1, "exited": 1}, kills=1,
                              highest_need=need(3000, "at-least"))
        for stop in evicted(), evicted() + held("Job has exceeded request_disk"), evicted() + REMOVED:
            self.assert_group(started() + stop, verdicts={"signaled": 1}, kills=0, highest_need=need(900, "at-least"))

    def test_a_hold_for_the_allowed_duration_is_a_time_limit(self):
        late = evicted() + held("The job exceeded allowed execute duration of 00:30:00")
        for stop in late, late + REMOVED:
            self.assert_group(started() + stop, verdicts={"time-limit": 1}, highest_need=need(900, "at-least"))
        self.assert_group(started() + late + started("10:00") + ended("11:00"), verdicts={"time-limit": 1, "exited": 1})

    def test_a_job_that_did_not_succeed_shows_no_whole_need(self):
        self.assert_group(submitted() + REMOVED, verdicts={"not-started": 1})
        self.assert_group(submitted() + started() + grown(9, 9), verdicts={"running": 1}, highest_need=None)
        self.assert_group(started() + ended(how="(1) Normal termination (return value 3)"),
                          highest_need=need(1024, "at-least"))
        self.assert_group(started() + ended(how="(0) Abnormal termination (signal 9)"), unexplained_kills=1)

    def test_jobs_that_share_a_log_are_told_apart_and_labelled(self):
        notes = ["DAG Node: align_s1", '[ DAGNodeName = "count7"; JobBatchName = "f.dag+80" ]',
                 '[ JobBatchName = "fit" ]', ""]
        jobs = [f"70.{n:03}" for n in range(4)]
        text = "".join([*(submitted(note, job=job) for note, job in zip(notes, jobs)),
                        *(started(job=job) for job in jobs),
                        *(ended(usage=100 + n, job=job) for n, job in enumerate(jobs))])
        done = self.call("summary", self.write("sim_70.log", text), self.write("z", text), "--by=label",
                         "--format=json")
        self.assertEqual({group["name"]: (group["jobs"], group["highest_need"])
                          for group in json.loads(done.stdout)["groups"]},
                         {name: (1, need(100 + n)) for n, name in enumerate(["align", "count", "fit", "sim"])})

    def test_an_event_that_is_cut_short_is_named(self):
        for text in started() + ended()[:-7], started() + ended()[:-7] + "\n" + submitted():
            self.assertIn("is cut short", self.call("summary", "-", stdin=text, status=1).stderr)


class Dags(History):
    def test_a_node_is_labelled_by_its_kind(self):
        node = dict(DAGNodeName='"sub+align7"', JobBatchName='"flow.dag+80"')
        self.assertEqual(list(self.groups(ad(**node), "--by=label")), ["align"])
        self.assertEqual(list(self.groups(ad(**node, CgleashLabel='"own1"'), "--by=label")), ["own1"])

    def test_the_kind_is_what_the_schedds_pattern_gives(self):
        pattern = re.compile(r"^(?:.*\+)?(.+?)[0-9]*(?:[-_:.][A-Za-z]*[0-9][A-Za-z0-9]*)*[-_:.]*$")
        dice = random.Random(1)
        names = ["".join(dice.choices("aB01_-:.+#", k=dice.randint(1, 8))) for _ in range(1500)]
        kinds = [pattern.match(name)[1] for name in names]
        groups = self.groups("".join(ad(DAGNodeName=f'"{name}"') for name in names), "--by=label")
        self.assertEqual({name: group["jobs"] for name, group in groups.items()},
                         {kind: kinds.count(kind) for kind in kinds})


def record(status=0, used="2097152kb", job="7041.head", **fields):
    fields = dict(user="ann", group="bio", jobname="fit", qtime=1772438000, start=1772438405, exec_host="n1/0*4",
                  mem="16gb", ncpus=4, Exit_status=status) | fields
    asked = "mem pmem vmem ncpus nodect select".split()
    pairs = [f"{'Resource_List.' * (key in asked)}{key}={value}" for key, value in fields.items() if value is not None]
    pairs += [f"resources_used.mem={used}"] * bool(used)
    return f"03/02/2026 09:00:05;E;{job};{' '.join(pairs)} resources_used.cput=02:00:00 " \
           "resources_used.walltime=01:00:00\n"


TORQUE = dict(owner="ann@head", ncpus=None, exec_host="n1/0+n1/1+n1/2+n1/3")


class Pbs(History):
    def test_only_the_end_of_a_job_counts(self):
        text = ("03/02/2026 08:00:00;L;license;floating license hour:0\n" + record().replace(";E;", ";S;") +
                record(job="7041[1].head", account='"a b"') + record(job="7041[].head", used=None))
        self.assert_group(text, name="fit", jobs=1, highest_need=need(2048), unused_gib_hours=14, cpu_efficiency=0.5)
        for by, name in dict(user="ann", group="a b", host="n1").items():
            self.assertEqual(list(self.groups(text, "--by", by)), [name])

    def test_every_way_to_ask_gives_the_request(self):
        for fields in [dict(mem="16384MB"), dict(mem="2gw"), dict(mem=f"{16 << 30}b"), TORQUE | dict(mem="4gw"),
                       dict(select="2:ncpus=2:mem=8gb", nodect=2, exec_host="n1/0*2+n1/1*2"),
                       TORQUE | dict(mem=None, pmem="4gb"),
                       TORQUE | dict(mem=None, pmem="4gb", exec_host="n1/0-3", total_execution_slots=4)]:
            self.assert_group(record(**fields), highest_need=need(2048), unused_gib_hours=14)

    def test_a_status_is_read_as_its_own_system_means_it(self):
        for text, verdict in [(record(-27), "memory-limit"), (record(-10, **TORQUE), "memory-limit"),
                              (record(-26), "inner-limit"), (record(-10, vmem="20gb", **TORQUE), "inner-limit"),
                              (record(-10), "signaled"), (record(-11), "signaled"), (record(271), "signaled"),
                              (record(-28), "time-limit"), (record(-29), "time-limit"),
                              (record(-11, **TORQUE), "time-limit"), (record(-12, **TORQUE), "time-limit")]:
            self.assert_group(text, verdicts={verdict: 1})
        self.assert_group(record(-27), highest_need=need(16384, "more-than"))
        for status in 1, -29:
            self.assert_group(record(status), highest_need=need(2048, "at-least"))
        for status in 137, 265:
            self.assert_group(record(status), unexplained_kills=1)

    def test_a_sum_over_nodes_is_only_a_bound_for_each(self):
        for fields in dict(exec_host="n1/0*2+n2/0*2"), dict(exec_host=None, nodect=2):
            self.assert_group(record(**fields), highest_need=need(1024, "at-least"))
            self.assert_group(record(-27, **fields), highest_need=need(8192, "more-than"))

    def test_a_damaged_first_record_is_not_taken_for_a_title(self):
        text = record().replace(";", " ; ") + record()
        self.assertIn("line 1 is not a record", self.call("summary", "-", stdin=text, status=1).stderr)

    def test_a_record_that_is_cut_short_is_named(self):
        for end, cause in ("52kb", "is not a size"), ("Exit_status", "has no Exit_status"):
            self.assertIn(cause, self.call("summary", "-", stdin=record().split(end)[0], status=1).stderr)


HEADER = "s\th:m:s\tmax_rss\tmax_vms\tmax_uss\tmax_pss\tio_in\tio_out\tmean_load\tcpu_time"
ROW = "3600.00\t1:00:00\t4000.00\t9000.00\t500.00\t1024.00\t-\t-\t98.00\t3600.00"
BENCHMARK = f"{HEADER}\n{ROW}\n"


class Benchmarks(History):
    def test_the_need_counts_shared_pages_once_and_each_repeat_is_a_run(self):
        self.assert_group(BENCHMARK + ROW.replace("1024.00", "1100.50") + "\n", jobs=2, highest_need=need(1100.5))
        self.assert_group(BENCHMARK.replace("1024.00", "0.00"), highest_need=need(4000))
        for nothing in "NA", "-", "0":
            self.assert_group(f"{HEADER}\n0.01\t0:00:00" + f"\t{nothing}" * 8 + "\n", jobs=1, highest_need=None)

    def test_the_extended_columns_give_the_rule_and_its_request(self):
        text = (f"{HEADER}\tjobid\trule_name\twildcards\tparams\tthreads\tcpu_usage\tresources\tinput_size_mb\n"
                f"{ROW}\t3\talign\t{{'s': 'a'}}\t{{'x': \"it's\"}}\t2\t9.0\t{{'_cores': 2, 'mem_mb': 4000}}\t"
                "{'a.fq': 1.5, 'b.fq': 2.5}\n")
        self.assert_group(text, name="align", cpu_efficiency=0.5, unused_gib_hours=round(4e9 / 2**30 - 1, 10))

    def test_the_rule_is_in_the_path(self):
        for path in "align/s1.tsv", "align/s2.txt", "index.tsv", "count.benchmark.txt", "qc/trim/s1.tsv", \
                "s1.count.benchmark.txt", "index.s1.tsv", "index_7.tsv", "bowtie2.tsv":
            self.write(f"benchmarks/{path}", BENCHMARK)
        groups = json.loads(self.output("summary", "benchmarks", "--by=label", "--format=json"))["groups"]
        self.assertEqual({group["name"]: group["jobs"] for group in groups},
                         {"align": 2, "index": 3, "count": 2, "qc/trim": 1, "bowtie2": 1})

    def test_the_advice_has_room_for_snakemake_and_needs_a_sample_near_the_end(self):
        def text(seconds):
            return f"s\tmax_rss\n{seconds}\t1.00\n"

        for seconds in 5, 50:
            self.assertGreater(int(self.output("advise", "-", "--format=mib", stdin=text(seconds))), 144)
        self.assertIn("measured to its end", self.refusal("advise", "-", stdin=text(26)))

    def test_no_run_counts_as_old_because_of_its_place(self):
        for small in 30, 300:
            text = BENCHMARK + (ROW.replace("1024.00", "100.00") + "\n") * small
            self.assertGreater(int(self.output("advise", "-", "--format=mib", stdin=text)), 1024)
