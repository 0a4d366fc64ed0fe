"""Times "cgleash-report summary" against cat of the same files, and exits 1 if it misses a goal."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measure import missed, program, show

FIXTURES = Path(__file__).resolve().parents[1] / "report/fixtures/format-1"
SMALL = 10_000
LARGE = 100_000
ROUNDS = 5


@dataclass
class Result:
    cat_seconds: float
    summary_seconds: float
    summary_mib: float


def write_reports(folder: Path, numbers: range) -> None:
    """Real reports, spread over 200 commands, 50 users and 1000 hosts."""
    models = [json.loads(path.read_text()) for path in sorted(FIXTURES.glob("*.json"))]
    dice = random.Random(numbers.start)
    for number in numbers:
        report = dice.choice(models)
        job = report["job"]
        job["command"][0] = f"/opt/bin/tool{dice.randrange(200)}"
        job.update(id=f"{number}.0", user=f"user{dice.randrange(50)}", host=f"node{dice.randrange(1000)}")
        if report["memory"]["need_bytes"] is not None:
            report["memory"]["need_bytes"] = dice.randrange(1 << 20, 1 << 33)
        (folder / f"{number}.json").write_text(json.dumps(report, indent=2))


def seconds_of(command: list[str], folder: Path, stdin: bytes = b"") -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, input=stdin, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def measure(folder: Path, count: int) -> Result:
    summary = [program("cgleash-report"), "summary", "."]
    # GNU time, because a child of this process would report this process's own peak if that were higher.
    checked = subprocess.run(["time", "-f", "%M", *summary, "--format", "json"], cwd=folder,
                             capture_output=True, check=True)
    if json.loads(checked.stdout)["jobs"] != count:
        sys.exit(f"summary did not count {count} jobs")
    names = "".join(f"{number}.json\n" for number in range(count)).encode()
    rounds = [(seconds_of(["xargs", "cat"], folder, names), seconds_of(summary, folder)) for _ in range(ROUNDS)]
    result = Result(statistics.median(cat for cat, _ in rounds), statistics.median(own for _, own in rounds),
                    int(checked.stderr) / 1024)
    show(f"{count} reports", f"{result.summary_seconds:.2f} s (cat {result.cat_seconds:.2f} s), {result.summary_mib:.0f} MiB")
    return result


def main() -> int:
    print("cgleash-report summary: median of 5")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_reports(folder, range(SMALL))
        small = measure(folder, SMALL)
        write_reports(folder, range(SMALL, LARGE))
        large = measure(folder, LARGE)

    goals = [
        ("time / (3 x cat + 2 s)", large.summary_seconds / (3 * large.cat_seconds + 2), 1.0),
        ("memory / 200 MiB", large.summary_mib / 200, 1.0),
        ("time per report, large / small", large.summary_seconds / LARGE / (small.summary_seconds / SMALL), 1.5),
    ]
    for goal, ratio, most in goals:
        show(goal, f"{ratio:.2f}", ratio <= most, f"at most {most}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
