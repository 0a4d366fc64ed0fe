"""What show, plot and summary say of a job's steps."""

import json
from xml.etree import ElementTree

from harness import HEADER, HOSTILE, HOSTILE_SHOWN, MIB, Case, one_line, report


def program(name, mebibytes, start, end, at_peak=0, runs=1, running=None):
    return {"name": name, "peak_bytes": mebibytes * MIB, "start_seconds": start, "end_seconds": end, "runs": runs,
            "running_seconds": running or end - start, "at_job_peak_bytes": at_peak and at_peak * MIB}


PIPELINE = [program("python3 call.py", 398, 60, 64, at_peak=398), program("samtools sort", 120, 0, 60),
            program("perl count.pl", 30, 64, 100, runs=3, running=9), program("sh run.sh", 0, 0, 100)]


def job(programs, need=400, **changes):
    return report(memory__programs=programs, memory__need_bytes=need * MIB, job__wall_seconds=100,
                  **{"memory__shared_bytes": 0, **changes})


class Steps(Case):
    def shown(self, *args, **changes):
        return self.output("show", self.write("job.json", job(*args, **changes)))

    def test_show_lists_them_in_order_and_names_the_short_one_that_set_the_peak(self):
        text = self.shown(PIPELINE)
        self.assert_says(text, "120 MiB samtools sort 0 s to 1 min 398 MiB python3 call.py 1 min to 1 min 4 s",
                         "3 runs, 9 s in all", "Seen below 1 MiB: sh run.sh.",
                         "python3 call.py set the peak, for 4% of the run. No other step was seen above 120 MiB.")

    def test_the_gaps_between_runs_are_no_part_of_the_share(self):
        programs = [program("align", 400, 0, 100, at_peak=400, runs=2, running=10), PIPELINE[1]]
        self.assert_says(self.shown(programs), "align set the peak, for 10% of the run")

    def test_the_largest_step_is_not_blamed_for_a_peak_of_two_others(self):
        programs = [program("index", 300, 0, 9), program("bwa mem", 220, 9, 99, at_peak=220),
                    program("samtools sort", 180, 9, 99, at_peak=180)]
        self.assert_says(self.shown(programs), "bwa mem and samtools sort set the peak together")

    def test_a_third_of_the_peak_is_a_part_in_it(self):
        programs = [program("steady", 270, 0, 99, at_peak=270), program("leaky", 130, 0, 99, at_peak=130)]
        self.assert_says(self.shown(programs), "steady and leaky set the peak together")
        text = self.shown([programs[0], PIPELINE[3]], memory__shared_bytes=130 * MIB)
        self.assert_says(text, "steady held 68% of the peak, beside files in tmpfs")

    def test_no_step_is_blamed_for_a_peak_that_was_not_seen(self):
        text = self.shown([{**one, "at_job_peak_bytes": None} for one in PIPELINE], need=430)
        self.assert_says(text, "between two looks")
        self.assertNotIn("set the peak", one_line(text))
        self.assertNotIn("PEAK STEP", self.output("summary", "job.json"))

    def test_nor_for_files_in_tmpfs(self):
        text = self.shown([program("cp", 2, 0, 9, at_peak=2), PIPELINE[3]], memory__shared_bytes=398 * MIB)
        self.assert_says(text, "Files in tmpfs or shared memory set the peak")

    def test_summary_names_the_step_of_the_largest_run(self):
        self.write("runs/1.json", job([program("samtools sort", 120, 0, 100, at_peak=120)], 121, job__label="calling"))
        self.write("runs/2.json", job(PIPELINE, job__label="calling"))
        self.write("runs/3.json", report(job__label="older"))
        self.assert_says(self.output("summary", "runs", "--by", "label"), "python3 call.py (4% of the run) 2 exited")
        groups = json.loads(self.output("summary", "runs", "--by", "label", "--format", "json"))["groups"]
        self.assertEqual({group["name"]: group.get("peak_step") for group in groups},
                         {"calling": {"name": "python3 call.py", "share_of_run": 0.04}, "older": None})
        self.assertIn("Peak set by python3 call.py", self.output("summary", "runs", "--format", "html"))
        self.assertNotIn("call.py", self.output("summary", "runs", "--wide", "--format", "csv"))

    def plotted(self, programs):
        timeline = self.write("job.csv", HEADER + f"0,0,,\n62,{400 * MIB},,\n100,0,,\n")
        report = self.write("job.json", job(programs))
        return ElementTree.fromstring(self.output("plot", report, "--timeline", timeline))

    def test_the_plot_names_each_step_where_it_ran(self):
        texts = {one.text: one for one in self.plotted(PIPELINE).findall("{*}text")}
        sort, call, count = (texts[name] for name in (
            "samtools sort: 120 MiB", "python3 call.py: 398 MiB", "perl count.pl: 30 MiB, 3 runs"))
        self.assertAlmostEqual(float(sort.get("x")), float(texts["0"].get("x")), delta=4)
        self.assertAlmostEqual(float(call.get("x")), float(texts["60 s"].get("x")), delta=4)
        self.assertNotEqual(call.get("y"), count.get("y"))
        self.assertNotEqual(call.get("fill"), sort.get("fill"))
        self.assertFalse([text for text in texts if "run.sh" in text])

    def test_a_name_stays_text(self):
        programs = [program(HOSTILE, 400, 0, 4, at_peak=400), PIPELINE[1]]
        self.assertIn(HOSTILE_SHOWN, "".join(self.plotted(programs).itertext()))
        for command in ["show"], ["summary"], ["list"], ["list", "--format", "csv"]:
            text = self.output(*command, "job.json")
            self.assertIn("<script>", text)
            self.assert_harmless(text)
        self.assertNotIn("<script>&", self.output("summary", "job.json", "--format", "html"))

    def test_plot_does_not_write_svg_under_the_name_of_another_format(self):
        for name in "job.png", "job.PDF":
            self.assert_says(self.refusal("plot", "job.json", "-o", name, status=2), "writes SVG", '"job.svg"')
        self.assertEqual(list(self.dir.iterdir()), [])
