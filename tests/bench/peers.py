"""Launch to exit on this machine, under polling, beside other tools that measure a job. No cgroup is written."""

import os
import shutil
import tempfile

from measure import in_turn, medians, program, show, workload

# The package that has each, and the command with which it writes its figures to a file.
PEERS = {
    "GNU time": ("Debian's time", "time -v -o report.txt"),
    "prmon": ("conda-forge's prmon", "prmon --filename report.txt --json-summary report.json --"),
    "resource_monitor": ("conda-forge's ndcctools", "resource_monitor -O report --"),
}


def main() -> None:
    print("Launch to exit on this machine, polling: median of 100")
    job = workload("exit 0")
    options = "-q --config /dev/null --enforce poll -m 64M --report report.json"
    commands = {"the job alone": job, "cgleash": [program("cgleash"), *options.split(), *job]}
    for name, (package, line) in PEERS.items():
        tool, *arguments = line.split()
        if shutil.which(tool):
            commands[name] = [program(tool), *arguments, *job]
        else:
            print(f"  {name} is skipped: put {package} on PATH.")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        median = medians(in_turn(commands, 100))
    for name, middle in median.items():
        show(name, f"{middle * 1000:.1f} ms, {middle / median['cgleash']:.2f} x cgleash")


if __name__ == "__main__":
    main()
