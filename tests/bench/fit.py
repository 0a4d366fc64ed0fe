"""How well cgleash-fit packs 200 uneven tasks into 1 GiB, and what waiting costs. No cgroup is written."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import MIB, Command, Launcher, missed, program, show
from uneven_tasks import BUDGET_MIB, Task, best_seconds, play, seeded_tasks

FIT = [program("cgleash-fit"), "-q", "--config", "/dev/null", "--enforce", "poll"]


def pack(tasks: list[Task], options: str) -> float:
    """Returns the seconds."""
    with tempfile.TemporaryDirectory() as folder:
        fit = [*FIT, "--budget", f"{BUDGET_MIB}M", "--retries", "5", *options.split(), "--"]
        played = play(tasks, ["xargs", "-P32", "-L1", *fit], Path(folder))
        reports = [json.loads(path.read_text()) for path in Path(folder).glob("state/cgleash/history/*/*")]
    peak = played.peak_mib / BUDGET_MIB
    name = options or "without --overbook"
    show(f"{name}: finished", f"{played.finished} of {len(tasks)}", played.finished == len(tasks), "all")
    show("  time, attempts, of which gave way",
         f"{played.seconds:.0f} s, {played.attempts}, {sum(one['verdict'] == 'outer-limit' for one in reports)}")
    show("  highest total / budget", f"{peak:.2f}", peak <= 1.15, "at most 1.15")
    return played.seconds


def packing() -> None:
    tasks = seeded_tasks()
    best = best_seconds(tasks)
    print(f"{len(tasks)} tasks in {BUDGET_MIB} MiB, polled. The best possible is {best:.0f} s")
    seconds = pack(tasks, "--overbook")
    show("  time / the best possible", f"{seconds / best:.2f}", seconds <= 1.6 * best, "at most 1.6")
    seconds = pack(tasks, "")
    with tempfile.TemporaryDirectory() as folder:
        plain = play(tasks, ["xargs", f"-P{BUDGET_MIB // 400}", "-L1", "env"], Path(folder))
    show("xargs -P sized for the largest task", f"{plain.seconds:.0f} s", plain.finished == len(tasks), "all finish")
    ratio = plain.seconds / seconds
    show("  its time / that without --overbook", f"{ratio:.2f}", ratio >= 1.5, "at least 1.5")


def growing() -> None:
    tasks = seeded_tasks(grows=True)
    print("The same tasks, but each grows for the first half of its time")
    for options in "--overbook", "":
        pack(tasks, options)


def build_launcher(launcher: Command, jobs: str) -> tuple[int, float]:
    """The status and the seconds of a build of cgleash, file by file, under a limit."""
    with tempfile.TemporaryDirectory() as folder:
        configure = ["cmake", "-S", str(Path(__file__).resolve().parents[2]), "-B", folder, "-DCMAKE_UNITY_BUILD=OFF",
                     "-DBUILD_TESTING=OFF", f"-DCMAKE_CXX_COMPILER_LAUNCHER={';'.join(launcher)}"]
        subprocess.run(configure, check=True, capture_output=True)
        began = time.monotonic()
        done = subprocess.run([program("cgleash"), *FIT[1:], "-m", "1500M", "--", "make", jobs, "cgleash"], cwd=folder,
                              env={**os.environ, "XDG_STATE_HOME": folder}, capture_output=True, check=False)
        return done.returncode, time.monotonic() - began


def building() -> None:
    print("A build of the launcher under a limit of 1500 MiB, with no history")
    status, _ = build_launcher([], "-j")
    show("make -j", f"status {status}", status == -signal.SIGKILL, "killed")
    status, alone = build_launcher([], "-j1")
    show("make -j1", f"{alone:.0f} s", status == 0, "finishes")
    status, fitted = build_launcher([*FIT, "--retries", "4", "--"], "-j")
    show("make -j with cgleash-fit", f"{fitted:.0f} s", status == 0 and fitted < alone, "finishes sooner")


def waiting() -> None:
    print("1,000 runs wait behind one that has the whole budget")
    for what, size in ("--budget", "1000M"), ("the default budget", "max"):
        with tempfile.TemporaryDirectory() as folder:
            def start(*command: str) -> subprocess.Popen[bytes]:
                options = ["--budget", size, "--history", folder]
                return subprocess.Popen([*FIT, *options, "--", *command], stdout=subprocess.PIPE)

            first = start("sh", "-c", "echo ready; exec sleep 600")
            assert first.stdout
            first.stdout.readline()
            runs = []
            for _ in range(1000):
                runs.append(start("true"))
                assert runs[-1].stdout
                runs[-1].stdout.close()
            time.sleep(15)
            all_of_them = Launcher([run.pid for run in runs], first.stdout)
            share = all_of_them.share_of_core(30)
            private = all_of_them.total("smaps_rollup", "Pss_Anon") * 1024 / MIB / len(runs)
            were_waiting = all(run.poll() is None for run in runs)
            first.terminate()
            succeeded = were_waiting and all(run.wait() == 0 for run in runs)
            first.wait()
        show(what, f"{share:.2%} of a core, {private:.2f} MiB each", succeeded and share < 0.05, "under 5%")


if __name__ == "__main__":
    for part in packing, growing, building, waiting:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
    sys.exit(bool(missed))
