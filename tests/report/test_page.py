"""cgleash-report summary --format html, in Chromium."""

import random
import re

from browser import emulate, start_browser
from fleets import crowded, jobs, long_named, troubled
from harness import GIB, HOSTILE, HOSTILE_SHOWN, MIB, Case
from selenium.webdriver.common.by import By

ATTACKS = [HOSTILE, "</script><script>document.title='hit'</script>", '"><img src=x onerror=document.title=1>',
           "</td></table><!--", "{}{0}&lt;", "W" * 900]


def brightness(colour):
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3


class Page(Case):
    @classmethod
    def setUpClass(cls):
        cls.browser = start_browser()
        cls.addClassCleanup(cls.browser.quit)

    def open(self, reports, *options):
        path = self.write("page.html", self.output("summary", "-", "--by=label", "--format=html", *options, stdin=reports))
        emulate(self.browser)
        self.browser.get(path.as_uri())
        # A file that it tried to load would be refused, and that is logged.
        self.assertEqual(self.browser.get_log("browser"), [])
        return path.read_text()

    def texts(self, selector):
        return self.ask(f"[...document.querySelectorAll('{selector}')].map(one => one.textContent)")

    def ask(self, expression):
        return self.browser.execute_script("return " + expression)

    def test_it_opens_with_what_is_most_worth_doing_and_loads_nothing(self):
        text = self.open(troubled())
        self.assertNotRegex(text, r"src=|href=|url\(|@import|https?:")
        self.assertEqual(self.texts("h2")[:5], ["Most worth doing", "Waste by label", "Need against request and input size",
                                                "Kills over time", "Suspect hosts"])
        self.assertEqual(self.texts(".actions h3"), ["Check the host n7", "Ask for 1280 MiB for align", "Ask for 3 GiB for assemble"])
        self.assertIn("would have freed 6,275 GiB-h", self.texts(".actions p")[1])
        self.assertEqual(self.texts("figure:first-child svg > text:last-child"), ["request", "input size"])
        self.assertEqual(sum(int(title.split()[-1]) for title in self.texts(".calendar title")), 14)
        self.assertEqual(self.texts("#killing td")[:3], ["n7", "5", "5"])

    def test_a_rare_kill_is_retried_and_does_not_raise_every_request(self):
        self.open("".join([*jobs(200, need=1900 << 20), *jobs(1, "memory-limit")]))
        self.assertEqual(self.texts(".actions h3"), ["Retry the killed jobs of sim with 3 GiB"])

    def test_a_need_below_its_request_is_drawn_below_the_diagonal(self):
        self.open("".join(jobs(1, need=1 << 30, request=16 << 30)))
        x, y = map(int, re.findall(r"\d+", self.ask("document.querySelector('figure .dots').getAttribute('d')"))[:2])
        left, bottom, right, top = map(int, re.findall(r"\d+", self.ask("document.querySelector('figure .equal').getAttribute('d')")))
        # Both axes run from 512 MiB to 32 GiB.
        self.assertAlmostEqual((x - left) / (right - left), 5 / 6, places=2)
        self.assertAlmostEqual((bottom - y) / (bottom - top), 1 / 6, places=2)

    def test_a_table_sorts_by_number_both_ways_with_the_unknown_last(self):
        self.open(troubled() + "".join(jobs(2, "running", label="busy")))

        def sort(heading):
            self.browser.find_element(By.XPATH, f"//table[@id='groups']//button[.='{heading}']").click()
            return self.texts("#groups td:first-child")

        self.assertEqual(sort("Jobs"), ["align", "small", "assemble", "busy"])
        self.assertEqual(sort("Label"), ["align", "assemble", "busy", "small"])
        self.assertEqual(sort("Unused"), ["align", "small", "assemble", "busy"])
        self.assertEqual(sort("Unused"), ["assemble", "small", "align", "busy"])

    def test_names_stay_text_and_never_widen_the_page(self):
        self.open(troubled())
        elements = self.ask("document.querySelectorAll(':not(wbr)').length")
        for attack in ATTACKS:
            with self.subTest(attack):
                self.assert_harmless(self.open(troubled(attack, attack + "2", attack)))
                self.assertEqual((self.ask("document.querySelectorAll(':not(wbr)').length"), self.browser.title), (elements, "Memory of 144 jobs"))
                shown = HOSTILE_SHOWN if attack == HOSTILE else attack[:50]
                for selector in "#groups td", "#killing td", "figcaption", ".actions h3":
                    self.assertIn(shown, self.texts(selector)[0])
                emulate(self.browser, width=320)
                self.assertEqual(self.ask("document.documentElement.scrollWidth"), 320)

    def test_a_long_name_breaks_between_its_parts(self):
        self.open(troubled("samtools_flagstat_after_filtering"))
        emulate(self.browser, width=320)
        lines_of_each_part = self.ask("""[...document.querySelector('#groups td').childNodes].filter(part => part.data).map(part => {
            const range = new Range(); range.selectNode(part); return range.getClientRects().length })""")
        self.assertEqual(lines_of_each_part, [1, 1, 1, 1])

    def test_a_long_name_keeps_its_end(self):
        self.open(long_named())
        for selector in "#groups td:first-child", "figcaption b":
            self.assertEqual({name.split(":")[-1] for name in self.texts(selector)}, {"INDEX", "SORT"})

    def test_a_column_has_one_unit_and_a_large_size_is_in_gib(self):
        self.open("".join([*jobs(1, need=27183 * MIB, request=32 * GIB, seconds=60), *jobs(1, label="short", seconds=1)]))
        self.assertEqual(self.texts("#groups td:nth-child(2)"), ["93.1 MiB-h", "0.28 MiB-h"])
        self.assertEqual(self.texts("#groups td:nth-child(5)"), ["26.5 GiB", "1 GiB"])

    def test_it_follows_dark_mode_and_prints_whole_and_dark_on_white(self):
        self.open(troubled())
        for media, scheme, is_dark in ("screen", "light", False), ("screen", "dark", True), ("print", "dark", False):
            emulate(self.browser, width=700, media=media, scheme=scheme)
            paper = brightness(self.ask("getComputedStyle(document.body).backgroundColor"))
            self.assertEqual(paper < 128, is_dark)
            for ink in "getComputedStyle(document.body).color", "getComputedStyle(document.querySelector('svg text')).fill":
                self.assertGreater(abs(brightness(self.ask(ink)) - paper), 130)
        self.assertLessEqual(self.ask("document.querySelector('#groups').scrollWidth"), 700)

    def test_it_stays_small_and_says_what_it_leaves_out(self):
        dice = random.Random(1)
        scattered = "label,input_bytes,need_bytes,requested_bytes,wall_seconds\n" + "".join(
            f"l{n % 20},{int(2 ** dice.uniform(20, 40))},{int(2 ** dice.uniform(20, 40))},{int(2 ** dice.uniform(20, 40))},60\n"
            for n in range(100_000))
        self.assertLess(len(self.open(scattered)), 400_000)
        self.assertLess(len(self.open(crowded(200))), 100_000)
        self.assert_says(self.ask("document.body.textContent"), "Not shown: 150 groups", "Not shown: 150 hosts")

    def test_a_time_with_no_job_gives_a_page_that_says_so(self):
        self.open(troubled(), "--since=2199-01-01")
        self.assert_says(self.ask("document.body.textContent"), "Memory of 0 jobs", "Nothing stands out")
