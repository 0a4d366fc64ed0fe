"""The cost and the accuracy of cgleash on a cgroup. It runs as root in a guest under systemd."""

import fcntl
import json
import os
import resource
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loans import loans
from measure import MIB, REPORT, Command, in_guest, in_turn, medians, missed, program, running, show, workload
from measure import show_against_earlier, with_earlier
from real_jobs import JOBS
from watching import beside_idle_job, beside_make, top_delay

PARENT = Path("/sys/fs/cgroup/bench")


def cgleash(options: str, job: Command) -> Command:
    return [program("cgleash"), "-q", "--cgroup", str(PARENT), "--report", str(REPORT), *options.split(), *job]


def floor(mebibytes: int, job: Command) -> Command:
    return [program("bench-floor"), f"{PARENT}/floor", str(mebibytes * MIB), *job]


def peers(job: Command) -> dict[str, Command]:
    Path("bundle").mkdir(exist_ok=True)
    Path(job[0]).with_name("dev").mkdir(exist_ok=True)
    resources = {"memory": {"limit": 64 * MIB, "swap": 64 * MIB}}
    bundle = {
        "ociVersion": "1.0.0",
        "root": {"path": os.path.dirname(job[0])},
        "process": {"cwd": "/", "args": ["/" + os.path.basename(job[0]), *job[1:]]},
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"}],
        "linux": {"cgroupsPath": "/bench/crun", "resources": resources, "namespaces": [{"type": "mount"}]},
    }
    Path("bundle/config.json").write_text(json.dumps(bundle))
    tools = f"""cgcreate -g memory:/bench/tools && cgset -r memory.max=64M -r memory.swap.max=0 /bench/tools &&
                cgexec -g memory:/bench/tools {' '.join(job)} && cgdelete memory:/bench/tools"""
    return {
        "systemd-run --scope": [program("systemd-run"), "-q", "--scope", "-pMemoryMax=64M", "-pMemorySwapMax=0", *job],
        "crun": [program("crun"), "run", "--no-pivot", "--bundle", "bundle", "bench"],
        "libcgroup's tools": [program("sh"), "-c", tools],
    }


def system_calls(command: Command) -> int:
    subprocess.run(["strace", "-f", "-c", "-o", "calls", *command], check=True)
    return int(Path("calls").read_text().splitlines()[-1].split()[3])


@contextmanager
def random_addresses(on: bool) -> Iterator[None]:
    """The emulator translates a program anew at each new address, which costs the dynamic ones most."""
    switch = Path("/proc/sys/kernel/randomize_va_space")
    before = switch.read_text()
    switch.write_text("2" if on else "0")
    yield
    switch.write_text(before)


def launch() -> None:
    job = workload("exit 0")
    unreported = [program("cgleash"), "-q", "--cgroup", str(PARENT), "-m", "64M", *job]
    ours = {"the floor": floor(64, job), "cgleash": cgleash("-m 64M", job), "cgleash, no report": unreported}
    ours = with_earlier(ours)
    others = peers(job)
    calls = {name: system_calls(command) for name, command in (ours | others).items()}
    for addresses in "random", "fixed":
        print(f"Launch to exit, {addresses} addresses: median of 100 (peers: 15), and system calls")
        times: dict[str, list[float]] = {}
        with random_addresses(addresses == "random"):
            for _ in range(5):
                for name, seconds in (in_turn(ours, 20) | in_turn(others, 3)).items():
                    times.setdefault(name, []).extend(seconds)
        median = medians(times)
        for name, count in calls.items():
            show(name, f"{median[name] * 1000:.1f} ms, {count} calls")
        ratio = median["cgleash"] / median["the floor"]
        show("cgleash / the floor", f"{ratio:.2f}", ratio <= 1.9 if addresses == "random" else None, "at most 1.9")
        show_against_earlier(median)
        lead = min(median[name] for name in others) / median["cgleash"]
        show("the best peer / cgleash", f"{lead:.1f}")
    show("cgleash's system calls", str(calls["cgleash"]), calls["cgleash"] <= 200, "at most 200")


def siblings() -> None:
    print("Launch to exit beside 2,000 other cgroups, against none: median of 30")
    job = workload("exit 0")
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    for what, name, inside in (
        ("live runs", "cgleash-{}", False),
        ("other cgroups, from a shell in their parent", "other-{}", True),
    ):
        commands, locks = {}, []
        for count in 0, 2000:
            parent = PARENT / f"crowd-{count}-{inside}"
            parent.mkdir()
            for number in range(count):
                (parent / name.format(900_000 + number)).mkdir()
                locks.append(os.open(parent / name.format(900_000 + number), os.O_RDONLY))
                fcntl.flock(locks[-1], fcntl.LOCK_EX)
            enter = workload(f"pid {parent}/callers/cgroup.procs exec")
            if inside:
                # The launcher moves the shell to a child of its own while the parent is split.
                enter = [program("sh"), "-c", f'cd {parent}; cd cgleash.callers 2>&-; echo 0 >cgroup.procs; exec "$@"', "sh"]
            else:
                (parent / "callers").mkdir()
            commands[str(count)] = [*enter, *cgleash(f"-m 64M --cgroup {parent}", job)]
        median = medians(in_turn(commands, 30))
        ratio = median["2000"] / median["0"]
        show(what, f"{median['2000'] * 1000:.0f} ms, {ratio:.2f} times", ratio <= 2, "at most 2")
        for lock in locks:
            os.close(lock)


def advice() -> None:
    print("Five rounds of following the advice from 2 GiB: MiB asked, and the slowest against the first (median of 3)")
    for name, (prepare, job, _) in JOBS.items():
        subprocess.run(["sh", "-c", prepare], check=True)
        requests, commands = [2048 * MIB], {}
        for _ in range(5):
            command = cgleash(f"-m {requests[-1]}B", [program("sh"), "-c", f"exec >/dev/null; {job}"])
            commands[str(requests[-1])] = command
            subprocess.run(command, check=True)
            requests.append(json.loads(REPORT.read_text())["advice"]["request_bytes"])
        # One run's time is too noisy, so each request is timed again.
        first, *later = medians(in_turn(commands, 3)).values()
        ratio = max(later) / first
        show(f"{name}: {' '.join(str(size // MIB) for size in requests[:5])}", f"{ratio:.2f}", ratio < 1.5, "under 1.5")


def beside() -> None:
    print("Beside a job")
    with running(cgleash("-m 64M", workload("hog 16 say ready sleep 100"))) as launcher:
        before = launcher.total("status", "voluntary_ctxt_switches")
        time.sleep(20)
        rate = (launcher.total("status", "voluntary_ctxt_switches") - before) / 20
        show("wake-ups, flat job", f"{rate:.2f} a second", rate <= 1, "at most 1")
    job = workload("hog 16 write data 300 say ready repeat 200 read data")
    with running(cgleash("-m 64M --timeline timeline.csv", job)) as launcher:
        first = launcher.total("smaps_rollup", "Pss_Anon", "Pss_Shmem")
        share = launcher.share_of_core(30) * 100
        last = launcher.total("smaps_rollup", "Pss_Anon", "Pss_Shmem")
    show("processor, job streaming at its limit", f"{share:.2f}% of a core", share <= 2, "at most 2%")
    show("private memory, 30 s apart", f"{first} KiB, {last} KiB", last <= min(1024, first + 16), "1 MiB, flat")


def watching() -> None:
    print("Naming the steps, and showing them to top")
    options = ["-q", "--cgroup", str(PARENT)]
    beside_idle_job(options)
    beside_make([program("cgleash"), *options])
    top_delay([program("cgleash"), *options])


def slowdown() -> None:
    print("Slowdown against a bare cgroup: median of 21 pairs, and half their interquartile range")
    subprocess.run(workload("write zeros 24 write big 200 evict big"), check=True)
    for what, job in (
        ("processor-bound", [program("sh"), "-c", "xz -1 -T1 <zeros >/dev/null"]),
        # An old file's writeback would stay with the cgroup of the run that made it.
        ("I/O-bound", [program("sh"), "-c", "workload write fresh 48 evict fresh read fresh read big; rm fresh"]),
    ):
        times = in_turn({"bare": floor(64, job), "ours": cgleash("-m 64M", job)}, 21)
        low, middle, high = statistics.quantiles([(a / b - 1) * 100 for a, b in zip(times["ours"], times["bare"])])
        noise = (high - low) / 2
        figure = f"{middle:+.1f}% (noise {noise:.1f}%) of {statistics.median(times['bare']):.1f} s"
        show(what, figure, middle <= max(2, noise), "2%, or noise")


def kill_to_report() -> None:
    print("From the kernel's kill to the report: median of 15")
    delays = []
    trace = Path("/sys/kernel/tracing")
    if not (trace / "trace").exists():
        subprocess.run(["mount", "-t", "tracefs", "none", str(trace)], check=True)
    (trace / "trace_clock").write_text("mono")
    events = [trace / f"events/{name}/enable" for name in ("oom/mark_victim", "syscalls/sys_exit_renameat")]
    for event in events:
        event.write_text("1")
    for _ in range(15):
        (trace / "trace").write_text("")
        subprocess.run(cgleash("-m 64M", workload("hog 200")), check=False)
        lines = [line for line in (trace / "trace").read_text().splitlines() if not line.startswith("#")]
        killed = next(line for line in lines if "mark_victim" in line)
        first, last = (float(line.split(": ")[0].split()[-1]) for line in (killed, lines[-1]))
        delays.append(last - first)
    for event in events:
        event.write_text("0")
    show("a 64 MiB job", f"{statistics.median(delays) * 1000:.0f} ms")


def soft_limits() -> None:
    print("Soft limits under a 64 MiB limit: median of 5, against the time with none")
    for what, steps, status in (("fits", "hog 61", 0), ("does not fit", "hog 200", signal.SIGKILL)):
        options = {"none": "", "50%": "--soft 50%", "90%": "--soft 90%"}
        commands = {name: cgleash(f"-m 64M {soft}", workload(steps)) for name, soft in options.items()}
        median = medians(in_turn(commands, 5, status))
        for soft in ("50%", "90%"):
            good = median[soft] <= 1.5 * median["none"] + 0.5
            show(f"{what}, soft {soft}", f"{median[soft]:.2f} s against {median['none']:.2f} s", good, "1.5 x + 0.5 s")


def thrashing() -> None:
    print("Thrashing: 56 MiB held, and a mapped file of 64 MiB touched at random, under a 64 MiB limit")
    subprocess.run(workload("write mapped 64 evict mapped"), check=True)
    subprocess.run(cgleash("-m 64M --stall-timeout 1s", workload("hog 56 thrash mapped 60")), check=False)
    seconds = json.loads(REPORT.read_text())["events"][0]["seconds"]
    show("named after the job's start", f"{seconds:.1f} s", seconds <= 10, "at most 10 s")


def need() -> None:
    print("Need under a 128 MiB limit, in MiB: cgleash, GNU time, memory.peak")
    for what, truth, steps in (
        ("steady", 60, "hog 60 sleep 1"),
        ("100 ms spike after 3 s of quiet", 36, "hog 16 sleep 3 spike 20 100 sleep 0.5"),
        ("four forks sharing 40 MiB", 80, "hog 40 fork 3 hog 10 sleep 2"),
        ("tmpfs writer", 48, "write /dev/shm/data 48"),
        ("streams 300 MiB", 16, "hog 16 write data 300 read data"),
    ):
        subprocess.run(cgleash("-m 128M", workload(steps)), check=True)
        memory = json.loads(REPORT.read_text())["memory"]
        timed = subprocess.run(floor(128, [program("time"), "-f%M", *workload(steps)]), capture_output=True, check=True)
        Path("/dev/shm/data").unlink(missing_ok=True)
        ours = memory["need_bytes"] / MIB
        figures = f"{ours:.1f}, {int(timed.stderr) / 1024:.1f}, {memory['peak_bytes'] / MIB:.1f}"
        show(f"{what} ({truth})", figures, abs(ours - truth) <= max(2, truth / 20), "within 5% or 2 MiB")


def main() -> int:
    if not in_guest():
        sys.exit("this writes cgroups, so it runs only in a guest: use tests/bench/run")
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
    (PARENT / "caller").mkdir(parents=True)
    (PARENT / "cgroup.subtree_control").write_text("+memory")
    (PARENT / "caller/cgroup.procs").write_text("0")
    every = launch, beside, watching, slowdown, kill_to_report, soft_limits, thrashing, need, advice, siblings, loans
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name]()
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
