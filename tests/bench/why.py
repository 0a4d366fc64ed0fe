"""Times "cgleash-report why" on a small and a large paste of each shape, and exits 1 if one is not linear."""

import subprocess
import sys
import time

from measure import missed, program, show

ROUNDS = 3
SMALL = 150_000
LARGE = 8 * SMALL
MOST_RATIO = 16  # Linear is 8, and quadratic 64.

MESSAGE = "Error from slot1@n: Job has gone over cgroup memory limit of 128 megabytes. Peak usage: 120 megabytes. "
POLICY = "The job attribute PeriodicHold expression 'MemoryUsage > RequestMemory' evaluated to TRUE "

# What a paste starts with, and what fills the rest of it.
SHAPES = {
    "messages on one line": ("", MESSAGE),
    "policies inside one attribute": ("ClusterId = 1 ", POLICY),
    "policies without blanks": ("", POLICY.strip()),
    "ads on one line": ("", f'HoldReason = "{MESSAGE}"; '),
    "ads in JSON on one line": ("", f'{{"HoldReason": "{MESSAGE}"}} '),
    "strings that never end": ("", 'HoldReason = "memory\n'),
    "rows of a listing": ("", "33.1 u 3/14 09:12 Too much memory\n"),
    "one wrapped row": ("33.1 u 3/14 09:12 ", "memory\n"),
    "quoting": ("", "> "),
    "our reports": ("", '{"format": 1, "verdict": "lost"}\n'),
    "our lines": ("", "cgleash: lost: Killed "),
    "Slurm's messages": ("", "Job 7 exceeded memory limit (9 > 8) Detected 1 oom_kill event in StepId=7.0 Job ID: 7 "),
    "LSF's reasons": ("", "TERM_MEMLIMIT Max Memory : 1 MB "),
    "PBS's messages": ("", "mem 9kb exceeded limit 8kb Cgroup mem limit exceeded "),
    "Grid Engine's records": ("", "jobnumber 1 enforced h_vmem limit "),
    "the kernel's lines": ("", "Task in /a/b killed as a result of limit of /a Killed process 1 (a) "),
    "wordings that never end": ("", "Killed process 1 (Job 1 Error from "),
}


def seconds_for(start: str, filling: str, size: int) -> float:
    paste = (start + filling * (size // len(filling))).encode()
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        done = subprocess.run([program("cgleash-report"), "why"], input=paste, capture_output=True, check=False)
        times.append(time.perf_counter() - began)
        if done.returncode not in (0, 1):
            sys.exit(f"why ended with status {done.returncode}")
    return min(times)


def main() -> int:
    print(f"cgleash-report why of {LARGE} and of {SMALL} bytes: best of {ROUNDS}")
    for name, (start, filling) in SHAPES.items():
        small, large = (seconds_for(start, filling, size) for size in (SMALL, LARGE))
        ratio = large / small
        show(name, f"{large:.2f} s / {small:.2f} s = {ratio:.1f}", ratio <= MOST_RATIO, f"at most {MOST_RATIO}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
