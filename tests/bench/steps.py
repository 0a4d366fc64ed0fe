"""What naming the steps and showing the running jobs cost, on this machine under polling. No cgroup is written."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from measure import in_turn, medians, missed, program, running, show, workload
from watching import TOP, beside_idle_job, beside_make, jobs_in_top, top_delay

OPTIONS = ["-q", "--config", "/dev/null", "--enforce", "poll"]
CGLEASH = [program("cgleash"), *OPTIONS]
# Each has a name of its own, and lives long enough to be seen.
COMMANDS = """
$| = 1;
for my $number (1 .. 100_000) {
    wait() if $number > 300;
    print "$number\\n" if $number % 10_000 == 0;
    next if fork();
    exec $ARGV[0], 'name', "command$number", 'sleep', 0.25;
}
1 while wait() > 0;
sleep 1;
"""


def cost() -> None:
    print("Polling: processor time of the launcher")
    beside_idle_job(OPTIONS)
    beside_make(CGLEASH)


def many_commands() -> None:
    print("A job that starts 100,000 different commands")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [*CGLEASH, "--report", str(report), "perl", "-e", COMMANDS, program("workload")]
        with running(command, settle=0) as launcher:
            sizes = [launcher.total("status", "RssAnon") for _ in launcher.lines(9)]
        figure = f"{sizes[0]} KiB, then up to {max(sizes)} KiB"
        show("the launcher, from 20,000 on", figure, max(sizes) <= sizes[0] * 1.25, "flat")
        show("the report", f"{report.stat().st_size} bytes", report.stat().st_size < 16_384, "under 16 KiB")


def many_jobs() -> None:
    print("top beside 1,000 jobs: median of 5")
    with ExitStack() as jobs:
        for _ in range(1000):
            job = jobs.enter_context(subprocess.Popen([*CGLEASH, "-m", "64M", *workload("hog 1 sleep 600")]))
            jobs.callback(job.terminate)
        time.sleep(3)
        found = len(jobs_in_top())
        show("jobs shown", str(found), found >= 1000, "all")
        tables = {form: [program("sh"), "-c", f"{TOP[0]} top --format {form} >/dev/null"] for form in ("table", "json")}
        for name, seconds in medians(in_turn(tables, 5)).items():
            show(name, f"{seconds:.2f} s", seconds < 1, "under 1 s")


def delay() -> None:
    top_delay(CGLEASH)


if __name__ == "__main__":
    for part in cost, many_commands, many_jobs, delay:
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
    sys.exit(bool(missed))
