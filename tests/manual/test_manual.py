"""--help, the man pages, the completions, the schema and the packages say the same."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ["CGLEASH_BIN"])
PROGRAMS = ("cgleash", "cgleash-report", "cgleash-condor")
SCHEMA = json.loads((BIN.parent / "share/cgleash/report.schema.json").read_text())


def output(*command, **how):
    return subprocess.run(command, capture_output=True, text=True, check=True, **how).stdout


def long_options(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))


def tags(page, section=None):
    """The headings of a man page's lists, as text."""
    text = (ROOT / "man" / page).read_text()
    if section:
        text = text.split(f".SH {section}\n")[1].split("\n.SH ")[0]
    return " ".join(re.findall(r"^\.TP\n(.*)", text, re.M)).replace("\\-", "-")


def helped(program):
    return long_options(" ".join(re.findall(r"^ +(?:-\w, )?(--\S+)", output(BIN / program, "--help"), re.M)))


def bash_completes(line):
    program = line.split()[0].removesuffix("-fit")
    script = f"""source /usr/share/bash-completion/bash_completion
        source {ROOT}/packaging/completions/{program}.bash
        COMP_LINE='{line}' COMP_POINT={len(line)} COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _{program.replace('-', '_')}; echo "${{COMPREPLY[@]}}" """
    return set(output("bash", "-c", script).split())


def field_names(schema):
    for name, field in schema.get("items", schema).get("properties", {}).items():
        yield name
        yield from field_names(field)


class Manual(unittest.TestCase):
    def test_every_option_is_in_the_man_page_and_both_completions(self):
        for program in PROGRAMS:
            with self.subTest(program):
                options = helped(program)
                self.assertIn("--help", options)
                self.assertEqual(long_options(tags(next(ROOT.glob(f"man/{program}.[18]")), "OPTIONS")), options)
                self.assertEqual(bash_completes(f"{program} --"), options)
                zsh = ROOT / f"packaging/completions/_{program}"
                specs = output("zsh", "-fc", f'_arguments() print -rl -- "$@"; source {zsh}')
                self.assertEqual(long_options(specs), options)

    def test_cgleash_fit_has_the_launchers_options_and_its_own(self):
        options = helped("cgleash-fit")
        self.assertEqual(long_options(tags("cgleash-fit.1", "OPTIONS")) | helped("cgleash"), options)
        self.assertEqual(bash_completes("cgleash-fit --"), options)
        zsh = f'_arguments() print -rl -- "$@"; service=cgleash-fit; source {ROOT}/packaging/completions/_cgleash'
        self.assertEqual(long_options(output("zsh", "-fc", zsh)), options)

    def test_every_choice_is_completed(self):
        choices = re.findall(r"(--\S+) ([a-z]+(?:\|[a-z]+)+)", output(BIN / "cgleash", "--help"))
        self.assertGreaterEqual(len(choices), 4)
        for option, values in choices:
            self.assertIn(f"({values.replace('|', ' ')})", (ROOT / "packaging/completions/_cgleash").read_text())
            for value in values.split("|"):
                self.assertEqual(bash_completes(f"cgleash -m 1G {option} {value[:2]}"), {value})

    def test_every_choice_of_cgleash_report_is_completed(self):
        zsh = (ROOT / "packaging/completions/_cgleash-report").read_text()
        for words in ("", "summary . --by", "summary . --format", "advise . --format", "advise . --policy",
                      "replay . --format", "top --format", "list . --format", "list . --verdict"):
            with self.subTest(words):
                refusal = subprocess.run([BIN / "cgleash-report", *words.split(), "?"], capture_output=True, text=True,
                                         check=False).stderr
                choices = re.search(r": ((?:[a-z-]+, )+[a-z-]+)", refusal)[1].split(", ")
                self.assertIn(" ".join(choices), zsh)
                for choice in choices:
                    self.assertIn(choice, bash_completes(f"cgleash-report {words} {choice[0]}".replace("  ", " ")))

    def test_the_jobs_own_words_are_not_completed_as_ours(self):
        self.assertNotIn("--memory", bash_completes("cgleash -m 1G true --me"))

    def test_every_verdict_and_field_is_in_the_man_pages(self):
        verdicts = set(re.findall(r"[a-z][a-z-]+", tags("cgleash.1", "VERDICTS")))
        self.assertEqual(verdicts, set(SCHEMA["properties"]["verdict"]["enum"]))
        described = set(re.findall(r"[a-z_]+", tags("cgleash-report.5", "FIELDS"))) | {"job", "limits", "memory",
                                                                                     "allocation"}
        self.assertEqual(described, set(field_names(SCHEMA)))

    def test_every_config_key_attribute_and_variable_is_in_the_man_pages(self):
        keys = re.findall(r'{"([a-z-]+)",.*Scope::site', (ROOT / "src/common/settings.cpp").read_text())
        self.assertIn("chain", keys)
        self.assertLessEqual(set(keys), set(tags("cgleash-condor.8", "CONFIGURATION").split()))

        def names_in(*patterns):
            text = " ".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))
            return set(re.findall(r'\b(?:Chirp)?Cgleash[A-Z]\w+|(?<=")CGLEASH_[A-Z_]+(?=")', text))

        used = names_in("src/**/*.cpp", "packaging/htcondor/*")
        self.assertLessEqual({"ChirpCgleashVerdict", "CgleashMemory", "CGLEASH_MEMORY_BYTES"}, used)
        manual = set(re.findall(r"\w+", " ".join(page.read_text() for page in (ROOT / "man").iterdir())))
        self.assertEqual(used - manual, set())

    def test_the_man_pages_render_without_warnings(self):
        for page in (ROOT / "man").iterdir():
            done = subprocess.run(["groff", "-man", "-t", "-ww", "-z", page], capture_output=True, check=True)
            self.assertEqual(done.stderr, b"", page)

    def test_each_line_of_the_shipped_config_works_once_uncommented(self):
        lines = re.findall(r"^#([a-z-]+ = .*)", (ROOT / "packaging/cgleash.conf").read_text(), re.M)
        self.assertGreater(len(lines), 10)
        with tempfile.TemporaryDirectory() as folder:
            config = "\n".join(lines).replace("/var/tmp", folder)
            output(BIN / "cgleash", "--enforce", "poll", "--config", "/dev/stdin", "true", input=config)

    def test_the_version_stands_in_one_file(self):
        version = output(BIN / "cgleash", "--version").split()[1]
        self.assertIn(f"project(cgleash VERSION {version} ", (ROOT / "CMakeLists.txt").read_text())
        self.assertIn("cgleash (@VERSION@)", (ROOT / "packaging/debian/changelog").read_text())
        self.assertRegex((ROOT / "packaging/cgleash.spec").read_text(), r"Version: +@VERSION@\n")

    def test_every_link_leads_to_a_file_and_its_heading(self):
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
            for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page}: {path}")
                if heading:
                    titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                    self.assertIn(heading, [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], page)
