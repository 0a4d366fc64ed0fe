"""cgleash-report plot"""

import re
from xml.etree import ElementTree

from harness import GIB, HEADER, HOSTILE, HOSTILE_SHOWN, MIB, REPORTS, Case, report

SVG = "{http://www.w3.org/2000/svg}"


def texts(svg):
    return [element.text for element in svg.iter(SVG + "text")]


def lines(svg, role):
    """The points of each line of that role."""
    return [[(float(x), float(y)) for x, y in re.findall(r"[ML]([\d.]+) ([\d.]+)", path.get("d"))]
            for path in svg.iter(SVG + "path") if path.get("class") == role]


class Plot(Case):
    def draw(self, rows, more_columns="", **changes):
        header = HEADER.replace("\n", more_columns + "\n")
        timeline = self.write("t.csv", header + "".join(",".join(map(str, row)) + "\n" for row in rows))
        path = self.write("r.json", report(**{"timeline": str(timeline), "job__wall_seconds": None, **changes}))
        self.assertEqual(self.output("plot", path, "-o", "p.svg"), "")
        return ElementTree.parse(self.dir / "p.svg").getroot()

    def test_a_real_run_has_its_series_limits_and_events_and_refers_to_nothing(self):
        text = self.output("plot", REPORTS / "memory-limit.json")
        svg = ElementTree.fromstring(text)
        for role in ["need", "cache", "limit", "request", "soft limit", "event"]:
            self.assertTrue(lines(svg, role), role)
        self.assertRegex(" ".join(texts(svg)), r"1\. soft-limit at .*oom-kill at ")
        self.assertEqual({element.tag.removeprefix(SVG) for element in svg.iter()},
                         {"svg", "title", "rect", "path", "text", "circle"})
        self.assertNotRegex(text, r"href|url\(")

    def test_a_loan_is_the_need_above_the_limit(self):
        svg = self.draw([(0, 0, 0, 50 * MIB), (1, 100 * MIB, 0, 50 * MIB)], limits__hard_bytes=50 * MIB,
                        limits__borrow_bytes=50 * MIB, memory__borrowed_bytes=50 * MIB)
        [[start, end]], [[_, crossing, top]] = lines(svg, "need"), lines(svg, "borrowed")
        self.assertEqual((crossing[1], top), (lines(svg, "limit")[0][0][1], end))
        self.assertAlmostEqual(crossing[0], (start[0] + end[0]) / 2, places=0)
        self.assertLessEqual({"borrowed: 50 MiB", "loan up to 100 MiB"}, set(texts(svg)))

    def test_everything_is_drawn_to_one_scale_with_cache_on_top_of_need(self):
        svg = self.draw([(0, 0, 0, 80 * MIB), (0.25, 40 * MIB, 40 * MIB, 80 * MIB), (1, 20 * MIB, 0, 80 * MIB)],
                        limits__requested_bytes=40 * MIB, limits__hard_bytes=80 * MIB,
                        events=[{"seconds": 0.25, "event": "stall", "detail": ""}])
        [[start, middle, end]] = lines(svg, "need")
        self.assertAlmostEqual((middle[0] - start[0]) / (end[0] - start[0]), 0.25, places=2)
        self.assertAlmostEqual((start[1] - end[1]) / (start[1] - middle[1]), 0.5, places=2)
        self.assertEqual(lines(svg, "request")[0][0][1], middle[1])
        self.assertEqual(lines(svg, "limit")[0][0][1], lines(svg, "cache")[0][1][1])
        self.assertEqual(lines(svg, "event")[0][0][0], middle[0])
        self.assertIn("0.2 s", texts(svg))

    def test_a_week_stays_small_and_keeps_a_spike_of_one_row(self):
        rows = [(t, (8 if t == 300_000 else 1) * GIB + t % 7 * MIB, GIB, "") for t in range(0, 604_801, 15)]
        svg = self.draw(rows, limits__requested_bytes=8 * GIB + MIB)
        self.assertLess((self.dir / "p.svg").stat().st_size, 200_000)
        self.assertEqual(min(y for _, y in lines(svg, "need")[0]), lines(svg, "request")[0][0][1])
        self.assertIn("7 d", texts(svg))

    def test_what_was_not_measured_is_left_blank(self):
        svg = self.draw([(0, MIB, "", ""), (1, MIB, "", ""), (2, "", "", ""), (3, MIB, "", ""), (4, MIB, "", "")])
        self.assertEqual([len(points) for points in lines(svg, "need")], [2, 2])
        self.assertEqual(lines(svg, "cache"), [])
        self.assertIn("The timeline holds no measurement.", texts(self.draw([])))

    def test_a_job_far_below_its_limit_fills_the_chart_and_the_limit_is_named(self):
        for cache in [0, 60 * GIB]:
            svg = self.draw([(0, 0, 0, 64 * GIB), (1, 40 * MIB, cache, 64 * GIB)],
                            limits__requested_bytes=64 * GIB, limits__hard_bytes=64 * GIB)
            [[start, end]] = lines(svg, "need")
            self.assertGreater(start[1] - end[1], 120)
            self.assertLessEqual({"↑ limit 64 GiB", "↑ request 64 GiB"}, set(texts(svg)))
        self.assertIn("up to 60 GiB", " ".join(texts(svg)))

    def test_a_timeline_that_a_spreadsheet_saved_again_gives_the_same_plot(self):
        path = REPORTS / "memory-limit.json"
        text = path.with_suffix(".csv").read_text()
        for saved in [text.replace(",", ";"), text.replace(",", "\t"), text.replace(",", ";").replace(".", ","),
                      "\ufeffMy job;;;\r\n;;;\r\n" + text.upper().replace(",", ";").replace("\n", "\r\n"),
                      re.sub(r"[^,\n]+", r'"\g<0>"', text).replace(",", "\t")]:
            self.assertEqual(self.output("plot", path, "--timeline", self.write("t.csv", saved)), self.output("plot", path))

    def test_a_limit_that_changed_is_a_step(self):
        [points] = lines(self.draw([(0, 1, 1, 50 * MIB), (1, 1, 1, 90 * MIB), (2, 1, 1, 90 * MIB)]), "limit")
        self.assertEqual((points[0][1], points[1][0]), (points[1][1], points[2][0]))
        self.assertLess(points[2][1], points[1][1])

    def test_more_columns_get_panels_below_the_memory_with_totals_drawn_as_rates(self):
        rows = [(1, MIB, 0, "", 2, 8 * MIB, 0, 4), (3, MIB, 0, "", 4, 8 * MIB, 8 * MIB, 2)]
        svg = self.draw(rows, ",cpu_seconds,read_bytes,written_bytes,processes", limits__allowed_processes=8)
        zeros = [max(y for _, y in frame) for frame in lines(svg, "axes")]
        self.assertEqual((len(zeros), zeros), (4, sorted(zeros)))

        def heights(role, panel):
            return [zeros[panel] - y for _, y in lines(svg, role)[0]]

        cpu, read, written = heights("cpu", 1), heights("read", 2), heights("written", 2)
        self.assertAlmostEqual(cpu[-1] / cpu[0], 0.5, places=2)
        self.assertAlmostEqual(written[-1] / read[0], 0.5, places=2)
        self.assertEqual((read[-1], written[0]), (0, 0))
        self.assertAlmostEqual(heights("processes", 3)[0] / heights("process limit", 3)[0], 0.5, places=2)
        self.assertLessEqual({"CPU, in cores", "2", "8 MiB/s", "limit 8"}, set(texts(svg)))

    def test_a_column_with_no_figure_gets_no_panel(self):
        svg = self.draw([(0, MIB, 0, "", "", 1), (1, MIB, 0, "", "", 3)], ",cpu_seconds,processes")
        self.assertEqual((len(lines(svg, "axes")), lines(svg, "cpu")), (2, []))

    def test_names_stay_text(self):
        svg = self.draw([(0, 1, 1, 1)], job__command=[HOSTILE], summary=HOSTILE + "\uffff", job__host=HOSTILE,
                        events=[{"seconds": 0, "event": "stall", "detail": HOSTILE}])
        self.assertEqual(" ".join(texts(svg)).count(HOSTILE_SHOWN), 4)

    def test_a_refusal_says_what_to_do_and_writes_nothing(self):
        path = self.write("r.json", report())
        self.assertIn("cgleash --timeline", self.refusal("plot", path, "-o", "p.svg"))
        for text, cause in [("time,bytes\n", "lacks the header"), (HEADER.replace(",", ";") + "0;2.048;0;\n", "line 2")]:
            self.assertIn(cause, self.refusal("plot", path, "--timeline", self.write("t.csv", text), "-o", "p.svg"))
        self.assertIn("limit of 64 MiB", self.refusal("plot", path, "--timeline", "/dev/zero", "-o", "p.svg"))
        self.assertFalse((self.dir / "p.svg").exists())

    def test_the_output_must_be_writable_and_not_an_input(self):
        self.draw([(0, 1, 1, 1)])
        self.assertIn("No such file", self.refusal("plot", "r.json", "-o", "absent/p.svg"))
        for name in ["r.json", "t.csv"]:
            self.assertIn("overwrite", self.refusal("plot", "r.json", "-o", name))
