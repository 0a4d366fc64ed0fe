"""Measurements of a watching launcher that are the same on a cgroup and under polling."""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from measure import EARLIER, MIB, Command, program, running, show, workload

TOP = [program("cgleash-report"), "top", "--format", "json"]


def jobs_in_top() -> list[dict[str, int]]:
    return list(json.loads(subprocess.run(TOP, capture_output=True, check=True).stdout)["jobs"])


def beside_idle_job(options: Command) -> None:
    """Against the earlier build, if there is one. Four launchers of each run at the same time."""
    earlier = shutil.which("bench-earlier")
    if earlier is None:
        return
    job = ["-m", "256M", "sh", "-c", f"{program('workload')} hog 100 say ready sleep 100; :"]
    with ExitStack() as stack:
        builds = [program("cgleash"), earlier] * 4
        launchers = [stack.enter_context(running([build, *options, *job], settle=0)) for build in builds]
        time.sleep(5)
        before = [launcher.cpu_seconds() for launcher in launchers]
        time.sleep(40)
        used = [launcher.cpu_seconds() - start for launcher, start in zip(launchers, before)]
    ratio = sum(used[::2]) / sum(used[1::2])
    show(f"beside an idle job, against {EARLIER}", f"{ratio:.2f}", ratio <= 1.1, "1, within noise")


def beside_make(cgleash: Command) -> None:
    """Eight compilers at a time, on small files."""
    with tempfile.TemporaryDirectory() as folder:
        source = "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { return puts(0); }\n"
        Path(folder, "unit.c").write_text(source)
        targets = " ".join(f"unit{number}" for number in range(20_000))
        Path(folder, "Makefile").write_text(f"all: {targets}\nunit%:\n\t@cc -O2 -pipe -c unit.c -o /dev/null\n")
        build = ["sh", "-c", f"echo ready; exec make -s -j8 -C {folder} 2>&-"]
        # The first seconds may spend what the launcher has saved up.
        with running([*cgleash, "-m", "512M", *build], settle=0) as launcher:
            first, later = (launcher.share_of_core(seconds) * 100 for seconds in (20, 40))
    show("beside make -j8", f"{later:.2f}% of a core; {first:.2f}% at first", later < 1, "under 1%")


def top_delay(cgleash: Command) -> None:
    """The screen is drawn every 0.7 s, which leaves 1.3 s for the launcher."""
    delays = []
    for run in range(8):
        with running([*cgleash, *workload(f"sleep {3 + run * 0.13} hog 20 say ready sleep 60")], settle=0) as launcher:
            grown = time.monotonic()
            while not any(job["pid"] == launcher.pids[0] and job["need_bytes"] >= 20 * MIB for job in jobs_in_top()):
                time.sleep(0.01)
            delays.append(time.monotonic() - grown)
    figure = f"{max(delays):.2f} s; median {statistics.median(delays):.2f} s"
    show("until top has a quiet job's growth, worst of 8", figure, max(delays) <= 1.3, "at most 1.3 s")
