"""Times "cgleash-report summary" on sacct's output against awk, and exits 1 if it misses a goal."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from made_up_fleet import rows
from measure import missed, program, show
from summary import seconds_of

ROUNDS = 5
NAMES_OF_EACH_KIND = 100


def measure(folder: Path, jobs: int) -> tuple[float, float, float]:
    """The seconds of awk and of the summary, and the summary's MiB."""
    with open(folder / "sacct", "w") as file:
        file.writelines(rows(jobs, NAMES_OF_EACH_KIND))
    summary = [program("cgleash-report"), "summary", "sacct"]
    if json.loads(subprocess.check_output([*summary, "--format=json"], cwd=folder))["jobs"] != jobs:
        sys.exit(f"summary did not count {jobs} jobs")
    page = subprocess.run(["time", "-f", "%M", *summary, "--format=html"], cwd=folder, capture_output=True, check=True)
    # mawk is the fastest of the usual ones.
    awk = ["mawk", "-F|", "{ sum += $15 } END { print sum }", "sacct"]
    rounds = [(seconds_of(awk, folder), seconds_of(summary, folder)) for _ in range(ROUNDS)]
    theirs, own = (statistics.median(column) for column in zip(*rounds))
    mib = int(page.stderr) / 1024
    show(f"{jobs} jobs", f"{own:.2f} s (awk {theirs:.2f} s), {mib:.0f} MiB, a page of {len(page.stdout) // 1024} KiB")
    return theirs, own, mib


def main() -> int:
    print(f"cgleash-report summary of sacct -P: median of {ROUNDS}")
    with tempfile.TemporaryDirectory() as name:
        _, small, _ = measure(Path(name), 100_000)
        awk, large, mib = measure(Path(name), 1_000_000)
    for goal, ratio, most in [("time / awk", large / awk, 5), ("memory / 300 MiB", mib / 300, 1),
                              ("time, large / small", large / small, 12)]:
        show(goal, f"{ratio:.2f}", ratio <= most, f"at most {most}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
