"""What the black-box tests of cgleash-report share."""

import json
import os
import pty
import subprocess
import tempfile
import unittest
from pathlib import Path

import jsonschema

HERE = Path(__file__).resolve().parent
REPORTS = HERE / "fixtures/format-1"
HISTORIES = HERE / "fixtures/histories"
HOLDS = HERE / "fixtures/holds"
BIN = Path(os.environ["CGLEASH_BIN"])
SCHEMA = json.loads((BIN.parent / "share/cgleash/report.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
MIB = 1 << 20
GIB = 1 << 30
HEADER = "seconds,need_bytes,cache_bytes,limit_bytes\n"
# Markup, a terminal escape, a line end, a C1 control and a right-to-left override.
HOSTILE = '<script>&"]]>\x1b[2J\n\x9b\u202e'
HOSTILE_SHOWN = r'<script>&"]]>\x1b[2J\n\x9b\u202e'


def report(base: str = "exited", **changes: object) -> dict:
    """A real report with some fields replaced; job__host is the field host of job."""
    data = json.loads((REPORTS / f"{base}.json").read_text())
    data["timeline"] = None
    for path, value in changes.items():
        *parents, name = path.split("__")
        record = data
        for parent in parents:
            record = record[parent]
        record[name] = value
    return data


def one_line(text: str) -> str:
    return " ".join(text.split())


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name)

    def write(self, name: str, content: object) -> Path:
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def call(self, *args: object, status: int = 0, stdin: str = "") -> subprocess.CompletedProcess:
        done = subprocess.run([BIN / "cgleash-report", *map(str, args)], input=stdin, capture_output=True,
                              encoding="utf-8", cwd=self.dir, timeout=60, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        # A sanitizer also ends a program with status 1.
        for line in done.stderr.splitlines():
            self.assertTrue(line.startswith("cgleash-report: "), done.stderr)
        return done

    def output(self, *args: object, stdin: str = "") -> str:
        done = self.call(*args, stdin=stdin)
        self.assertEqual(done.stderr, "")
        return done.stdout

    def refusal(self, *args: object, status: int = 1, stdin: str = "") -> str:
        done = self.call(*args, status=status, stdin=stdin)
        self.assertEqual(done.stdout, "")
        return done.stderr

    def on_terminal(self, *args: object, **env: str) -> str:
        """Both output streams, as a terminal receives them."""
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
        seen = b""
        with subprocess.Popen([BIN / "cgleash-report", *map(str, args)], stdout=slave, stderr=slave,
                              env=environment) as process:
            os.close(slave)
            try:
                while chunk := os.read(master, 65536):
                    seen += chunk
            except OSError:  # How Linux says that the other side has closed.
                pass
        self.assertEqual(process.returncode, 0, seen)
        return seen.decode()

    def assert_says(self, text: str, *phrases: str) -> None:
        for phrase in phrases:
            self.assertIn(phrase, one_line(text))

    def assert_harmless(self, text: str) -> None:
        self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
