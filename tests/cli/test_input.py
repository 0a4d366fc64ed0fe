"""Options and config files: what is accepted, and how the rest is refused."""

import os

from harness import MIB, Case

GIB = 1024 * MIB


class InputCase(Case):
    def assert_refused(self, options, *facts, **how):
        run = self.cgleash(options, "workload say started", **{"report": False, **how})
        self.assertEqual((run.status, run.stdout), (125, ""), run)
        self.assertRegex(run.stderr, r"\Acgleash: [^\x00-\x1f]+\n\Z")
        self.assert_mentions(run.stderr, *facts)
        return run

    def limits(self, options):
        return self.assert_verdict(self.cgleash(options, "workload exit 0"), "exited", 0).limits


class Options(InputCase):
    def test_sizes_give_exact_bytes(self):
        sizes = dict.fromkeys(["2G", "2gb", "2 GiB", "2Gi", "2048M", "2147483648B"], 2 * GIB)
        for text, size in {**sizes, "1.5G": 1536 * MIB, "300m": 300 * MIB, "max": None}.items():
            with self.subTest(text):
                limits = self.limits(["-m", text])
                self.assertEqual((limits.requested_bytes, limits.hard_bytes), (size, size))

    def test_a_bad_size_is_refused_with_its_cause(self):
        causes = {"2048": "2048M", "-1G": "negative", "1e30G": "exponent", "2,5G": "comma", "5X": "unit"}
        for text, cause in {**causes, "99999999999T": "large", "0": "max", "": "number"}.items():
            with self.subTest(text):
                self.assert_refused([f"--memory={text}"], "--memory", f'"{text}"', cause)

    def test_a_bad_option_is_refused_with_its_fix(self):
        for options, facts in {
            "--memroy 1G": ["--memroy", "--memory"],
            "-x": ["-x", "--help"],
            "--memory": ["--memory", "SIZE"],
            "--quiet=1": ["--quiet"],
            "--quiet=": ["--quiet", "no value"],
            "--memo 1G": ['"--memo"', "--memory"],
            "--m 1G": ['"--m"'],
            "-vx": ['"-x"'],
            "---": ['"---"'],
            "--chain /bin/true": ["no option", "--chain"],
            "--label --quiet": ["--label", "TEXT"],
            "-v -q": ["verbose", "quiet"],
            "--on-oom all": ["--on-oom", "job", "process"],
            "--on-soft kill": ["--on-soft", "lift", "stop"],
            "--report-format xml": ["xml", "classad"],
            "--soft 50%": ["--soft", "--memory"],
            "-m 64M --soft 150%": ["--soft", "100%"],
            "-m 64M --soft 1G": ["--soft", "64 MiB"],
            "-m 64M --protect 1G": ["--protect", "64 MiB"],
            "-m 64M --margin=-5%": ["--margin", "negative"],
            "-m 64M --swap 5": ["--swap", "5M"],
            "-m 64M --soft 50% --warn-signal NOPE": ["NOPE", "USR1"],
            "--stall-timeout 90": ["--stall-timeout", "90s"],
            "--user no-such-user": ["no-such-user"],
            "--report ''": ["--report", "empty"],
            "--report same --timeline same": ["same"],
            "--report same --timeline ./same": ["same"],
            "--timeline missing/t.csv": ["missing"],
        }.items():
            with self.subTest(options):
                self.assert_refused(options, *facts)

    def test_a_refusal_shows_control_characters_escaped(self):
        for option in "--memory", "--on-oom", "--config", "--report", "--timeline":
            with self.subTest(option):
                self.assert_refused([option, b"\x1b[2J\n\xff/x"], r"\x1b[2J")

    def test_a_refusal_shows_an_option_as_it_was_typed(self):
        self.assertIn('"-é"', self.assert_refused("-é").stderr)
        self.assertIn("--verbose and --quiet", self.assert_refused("-qv").stderr)

    def test_a_refusal_replaces_an_old_report(self):
        self.cgleash("-m 64M", "workload exit 0", report="r.json")
        run = self.assert_refused("-m 2048", report="r.json")
        self.assertIn("2048", self.assert_verdict(run, "not-started", 125).summary)

    def test_a_refusal_is_printed_even_when_quiet(self):
        self.assert_refused("-q -m 2048", "2048")

    def test_a_missing_command_is_refused(self):
        run = self.cgleash("-m 64M", [], report=False)
        self.assertEqual((run.status, run.stdout), (125, ""))
        self.assertIn("command", run.stderr.lower())

    def test_options_end_at_the_first_word_that_is_not_one(self):
        run = self.spawn([*self.launcher, "-m64M", "printf", "%s,", "-m", "--help", "--", "-q"]).wait()
        self.assertEqual((run.status, run.stdout), (0, "-m,--help,--,-q,"))

    def test_the_margin_is_added_and_shares_are_of_the_hard_limit(self):
        for options in "-m 1000M --margin 10% --soft 50%", "-m 1000M --margin 100M --soft 550M":
            with self.subTest(options):
                limits = self.limits(options)
                sizes = limits.requested_bytes, limits.hard_bytes, limits.soft_bytes
                self.assertEqual(sizes, (1000 * MIB, 1100 * MIB, 550 * MIB))

    def test_help_and_version_go_to_standard_output(self):
        for option, pattern in ("--help", "--memory SIZE"), ("--version", r"cgleash \d+\.\d+\.\d+"):
            run = self.spawn([*self.launcher, option]).wait()
            self.assertEqual((run.status, run.stderr), (0, ""))
            self.assertRegex(run.stdout, pattern)


class ConfigFiles(InputCase):
    CLEAN = "memory = 100M\nmargin = 10%\n"

    def test_a_file_as_people_save_it_reads_like_a_clean_one(self):
        for name, text in {
            "clean": self.CLEAN,
            "CRLF": self.CLEAN.replace("\n", "\r\n"),
            "CR": self.CLEAN.replace("\n", "\r"),
            "BOM": "\ufeff" + self.CLEAN,
            "upper case": self.CLEAN.upper(),
            "no last line end": self.CLEAN.strip(),
            "section": "[cgleash]\n" + self.CLEAN,
            "blanks": "\n  memory=100M  \n\n\tmargin\t=\t10%\n\n",
            "comments": "# Site limits\nmemory = 100M # each\n; old\nmargin = 10% ; spare\n",
            "quotes": "memory = \"100M\"\nmargin = '10%'\n",
            "dashes": "--memory = 100M\n--margin = 10%\n",
        }.items():
            with self.subTest(name):
                self.write("site.conf", text)
                self.assertEqual(self.limits("--config site.conf").hard_bytes, 110 * MIB)

    def test_a_bad_file_is_refused_with_its_line_and_cause(self):
        for text, facts in {
            b"margin = 10%\nmemroy = 1G\n": ["line 2", "memroy", "memory"],
            b"\r\n\r\nmemory = 2048\r\n": ["line 3", "2048M"],
            b"Site limits\nmemory = 1G\n": ["line 1", "#"],
            b"quiet = perhaps\n": ["line 1", "perhaps"],
            b"config = other.conf\n": ["line 1", "config"],
            b'report = "a ;b.json"\n': ["line 1", "not closed", "semicolon"],
            b"report = " + b"x" * 5000: ["line 1", "longer"],
            self.CLEAN.encode("utf-16"): ["UTF-16"],
            b"#\n" * MIB: ["1 MiB"],
        }.items():
            with self.subTest(text[:40]):
                self.write("site.conf", text)
                self.assert_refused("--config site.conf", "site.conf", *facts)

    def test_a_file_that_cannot_be_read_is_refused(self):
        os.mkdir(self.folder / "folder")
        for path in "missing.conf", "folder", "/dev/zero":
            with self.subTest(path):
                self.assert_refused(["--config", path], path)

    def test_an_option_overrides_the_file(self):
        self.write("site.conf", self.CLEAN)
        self.assertEqual(self.limits("-m 200M --config site.conf").hard_bytes, 220 * MIB)

    def test_a_sites_soft_share_does_not_stop_a_job_without_a_limit(self):
        self.write("site.conf", "soft = 90%\n")
        self.assertIsNone(self.limits("--config site.conf").soft_bytes)
