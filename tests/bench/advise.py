"""Times "cgleash-report advise" in a long history against a bare process start, and exits 1 if it misses its goal."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import MIB, in_turn, medians, missed, program, show, workload

LABELS = 100
RUNS = 1000


def write_history(history: Path) -> None:
    """For each label, copies of a report that the launcher wrote, with needs that follow their inputs."""
    dice = random.Random(0)
    for label in range(LABELS):
        subprocess.run([program("cgleash"), "--enforce=poll", "--config=/dev/null", "-m", "8G", "--history", history,
                        f"--label=step{label}", *workload("hog 8 sleep 0.05")], check=True)
        [model] = history.glob(f"label=step{label}/*")
        report = json.loads(model.read_text())
        model.unlink()
        for start in range(1_790_000_000, 1_790_000_000 + RUNS):
            size = dice.randrange(100 * MIB, 1000 * MIB)
            report["job"].update(input_bytes=size, started=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(start)))
            report["memory"].update(need_bytes=int(size * dice.uniform(2, 3)), need_is="exact")
            model.with_name(f"{start}.000000-{dice.getrandbits(64):016x}.json").write_text(json.dumps(report, indent=2))


def main() -> int:
    print(f"cgleash-report advise, in {LABELS * RUNS} reports over {LABELS} labels: median of 100")
    with tempfile.TemporaryDirectory() as history:
        write_history(Path(history))
        advise = [program("cgleash-report"), "advise", history, "--label=step7", "--input-size=500M"]
        times = medians(in_turn({"true": [program("true")], "careful": advise, "thrifty": [*advise, "--policy=thrifty"]}, 100))
        cold = medians(in_turn({"new": [*advise, "--policy=thrifty", "--label=new", "--default=8G"],
                                "all": [*advise[:3], "--format=classad-map"]}, 5))
    show("true", f"{times['true'] * 1000:.2f} ms")
    for policy in "careful", "thrifty":
        ratio = times[policy] / times["true"]
        show(f"one label, {policy}", f"{times[policy] * 1000:.1f} ms, {ratio:.0f} x true", ratio < 50, "under 50 x")
    show("a new label", f"{cold['new'] * 1000:.0f} ms")
    show("every label", f"{cold['all'] * 1000:.0f} ms")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
