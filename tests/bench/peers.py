"""Launch to exit on this machine, under polling, beside other tools that measure a job. No cgroup is written."""

import os
import shutil
import signal
import subprocess
import tempfile

from measure import Command, medians, missed, program, read_stopwatch, show, show_against_earlier, with_earlier, workload

ROUNDS = 100
# The package that has each, and the command with which it writes its figures to a file.
PEERS = {
    "GNU time": ("Debian's time", "time -v -o report.txt"),
    "prmon": ("conda-forge's prmon", "prmon --filename report.txt --json-summary report.json --"),
    "resource_monitor": ("conda-forge's ndcctools", "resource_monitor -O report --"),
}


def seconds_of(command: Command) -> float | None:
    """None if it hangs, as resource_monitor now and then does when its job ends at once."""
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
        [program("bench-stopwatch"), *command],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as run:
        try:
            return read_stopwatch(command[0], run.communicate(timeout=5)[0])
        except subprocess.TimeoutExpired:
            os.killpg(run.pid, signal.SIGKILL)
            return None


def main() -> None:
    print(f"Launch to exit on this machine, polling: median of {ROUNDS}")
    job = workload("exit 0")
    options = "-q --config /dev/null --enforce poll -m 64M --report report.json"
    commands = with_earlier({"the job alone": job, "cgleash": [program("cgleash"), *options.split(), *job]})
    for name, (package, line) in PEERS.items():
        tool, *arguments = line.split()
        if shutil.which(tool):
            commands[name] = [program(tool), *arguments, *job]
        else:
            print(f"  {name} is skipped: put {package} on PATH.")
    rounds = [{name: seconds_of(command) for name, command in commands.items()} for _ in range(ROUNDS)]
    times = {name: [seconds for one in rounds if (seconds := one[name]) is not None] for name in commands}
    median = medians(times)
    for name, middle in median.items():
        hangs = ROUNDS - len(times[name])
        figure = f"{middle * 1000:.1f} ms, {middle / median['cgleash']:.2f} x cgleash"
        show(name, figure + (f"; {hangs} runs hung" if hangs else ""))
    show_against_earlier(median)
    raise SystemExit(1 if missed else 0)


if __name__ == "__main__":
    main()
