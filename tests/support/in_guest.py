"""Boots one guest and has run_tests.py run the named tests in it. Words after -- go to tests/guest/guest.

Loading a schema validator is slow under emulation, so the reports are checked here afterwards.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from schema import schema_faults

SUPPORT = Path(__file__).resolve().parent
SOURCE = SUPPORT.parents[1]


def main() -> int:
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build tree")
    parser.add_argument("--folder", type=Path, required=True, help="where the test modules are")
    parser.add_argument("--backend", choices=["v2", "v1", "poll"], help="default: the guest's cgroup version")
    parser.add_argument("--env", action="append", default=[], help="NAME=VALUE, for the tests")
    parser.add_argument("-k", action="append", default=[], help="only tests whose names hold this")
    parser.add_argument("names", nargs="+")
    options = parser.parse_args(words[:split])
    build, folder = options.build.resolve(), options.folder.resolve()

    tests = ["env", *options.env, "/usr/bin/python3", "-B", f"{SUPPORT}/run_tests.py"]
    tests += [f"--build={build}", f"--folder={folder}"]
    tests += [f"-k{part}" for part in options.k] + options.names
    # A share hides the shares below it.
    wanted = {SOURCE, build, folder}
    shares = [path for path in wanted if not wanted.intersection(path.parents)]
    with tempfile.TemporaryDirectory() as out:
        script = Path(out, "script")
        script.write_text(f"export CGLEASH_BACKEND={options.backend or ''}\n{shlex.join(tests)}\n")
        reports = Path(out, "reports.jsonl")
        reports.touch()
        command = [f"{SOURCE}/tests/guest/guest", "--out", out, *words[split + 1 :]]
        command += [word for path in shares for word in ("--share", str(path))]
        status = subprocess.run([*command, str(script)], check=False).returncode
        for line in reports.read_text().splitlines():
            test, report = json.loads(line)
            for fault in schema_faults(build, report):
                print(f"FAIL {test}: {fault}")
                status = status or 1
    return status


if __name__ == "__main__":
    sys.exit(main())
