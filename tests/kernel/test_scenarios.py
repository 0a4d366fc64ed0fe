"""What each back end guarantees: one table, run over cgroup v2, cgroup v1 and polling.

The guest must have swap. `Kernel` and `KernelAlone` use its cgroup version; `Poll` and `PollAlone` poll.
"""

import signal
from dataclasses import dataclass
from pathlib import Path

from cgroups import LIMIT_FILE
from harness import BACKEND, ENFORCEMENT, KILLED, MIB, Case, Concurrent, sh
from jobs import OWN_CGROUP, SUB_CGROUP, uncached_file


@dataclass(frozen=True)
class Outcome:
    verdict: str
    status: int = KILLED
    oom_killed: bool = False
    events: tuple = ()  # Every kind that occurs.
    need: int | None = None  # MiB, within 5% or 2 MiB.
    leftovers: int | None = None


def exits(status=0, **facts):
    return Outcome("exited", status, **facts)


def kernel_kills(verdict, status=KILLED, earlier=()):
    return Outcome(verdict, status, oom_killed=True, events=(*earlier, "oom-kill"))


AT_LIMIT = kernel_kills("memory-limit")
POLLED_AT_LIMIT = Outcome("memory-limit", oom_killed=True, events=("limit-kill",))
STALLED = Outcome("stalled", events=("stall",))


@dataclass(frozen=True)
class Scenario:
    name: str
    options: str
    script: str
    v2: Outcome
    v1: Outcome
    poll: Outcome | None  # None: without a cgroup, the job cannot do this.
    outer: int | None = None  # MiB, on a cgroup above the launcher.
    data: int | None = None  # MiB, in the file `data`, which is not cached.
    kill_launcher: bool = False
    alone: bool = False  # It would harm tests beside it.


def everywhere(outcome):
    return {"v2": outcome, "v1": outcome, "poll": outcome}


def by_kernel(outcome, *, poll):
    return {"v2": outcome, "v1": outcome, "poll": poll}


HOG = "workload hog 200 sleep 600"
OVER_LIMIT = by_kernel(AT_LIMIT, poll=POLLED_AT_LIMIT)

SCENARIOS = [
    Scenario("a job that fits", "-m 64M", "exec workload hog 40 sleep 2", **everywhere(exits(need=40))),
    Scenario("a job over its limit, on a machine with swap", "-m 64M", f"exec {HOG}", **OVER_LIMIT),
    Scenario(
        "a shell that would exit 0 after losing its child", "-m 64M", f"{HOG} & wait; exit 0", **OVER_LIMIT
    ),
    Scenario("a loop that restarts its hog", "-m 64M", f"while :; do {HOG}; done", **OVER_LIMIT),
    Scenario(
        "a daemon over the limit", "-m 64M", "workload daemon hog 200 sleep 600; sleep 600", **OVER_LIMIT
    ),
    Scenario("small processes that add up", "-m 64M", "exec workload fork 11 hog 8 sleep 600", **OVER_LIMIT),
    Scenario(
        "a driver that loses a worker and retries",
        "-m 64M --on-oom process",
        f"{HOG} || workload hog 16",
        **by_kernel(kernel_kills("exited", 0), poll=exits(oom_killed=True, events=("limit-kill",))),
    ),
    Scenario(
        "tmpfs files over the limit",
        "-m 64M",
        'exec workload write "$SHM" 100 sleep 1',
        **by_kernel(AT_LIMIT, poll=exits()),
    ),
    Scenario(
        "a job that is allowed swap",
        "-m 64M --swap 128M",
        "exec workload grow 80 10 sleep 2",
        **by_kernel(exits(), poll=POLLED_AT_LIMIT),
    ),
    Scenario(
        "forks that share pages",
        "-m 64M",
        "exec workload hog 48 fork 4 sleep 2",
        **everywhere(exits(need=48)),
    ),
    Scenario(
        "a job that streams files larger than its limit",
        "-m 32M",
        "exec workload hog 16 write data 40 read data sleep 1",
        **everywhere(exits(need=16)),
    ),
    Scenario(
        "memory that was freed lazily",
        "-m 64M",
        "exec workload hog 40 sleep 1 free-lazily hog 40 sleep 2",
        **by_kernel(exits(need=40), poll=exits()),
    ),
    Scenario(
        "memory that was freed lazily long before more is taken",
        "-m 64M",
        "exec workload hog 40 sleep 1 free-lazily sleep 3 hog 40 sleep 2",
        **by_kernel(exits(need=40), poll=exits()),
    ),
    Scenario("exit 137", "-m 64M", "exit 137", **everywhere(exits(137))),
    Scenario("kill -9", "-m 64M", "kill -9 $$", **everywhere(Outcome("signaled"))),
    Scenario(
        "a smaller limit above the job's",
        "-m 256M",
        "exec workload hog 128 sleep 600",
        outer=64,
        **everywhere(kernel_kills("outer-limit")),
    ),
    Scenario(
        "a machine that runs out",
        "-m 8G",
        "exec workload grow 4000 0",
        alone=True,
        **everywhere(kernel_kills("host-memory")),
    ),
    Scenario(
        "a limit that the job set on itself",
        "-m 256M",
        f"{SUB_CGROUP}; exec workload pid $sub/cgroup.procs hog 200",
        **by_kernel(kernel_kills("inner-limit"), poll=None),
    ),
    Scenario(
        "a pilot that survives its payload",
        "-m 256M",
        f"{SUB_CGROUP}; workload pid $sub/cgroup.procs hog 200; exit 0",
        **by_kernel(kernel_kills("exited", 0), poll=None),
    ),
    Scenario(
        "a job that raises its own limit",
        "-m 64M",
        f"""{OWN_CGROUP}; file=$own/{LIMIT_FILE}
            echo -1 >$own/memory.memsw.limit_in_bytes; echo 1G >$file
            until read limit <$file && [ $limit = {64 * MIB} ]; do workload sleep 0.1; done
            workload sleep 0.5; exec {HOG}""",
        **by_kernel(kernel_kills("memory-limit", earlier=["limit-changed"]), poll=None),
    ),
    Scenario(
        "a soft limit that is lifted",
        "-m 256M --soft 32M",
        "exec workload hog 128 sleep 2",
        **everywhere(exits(events=("soft-limit",), need=128)),
    ),
    Scenario(
        "a soft limit that stops the job",
        "-m 256M --soft 32M --on-soft stop",
        "exec workload hog 64 sleep 600",
        **everywhere(Outcome("soft-limit", events=("soft-limit",))),
    ),
    Scenario(
        "a job that thrashes",
        "-m 64M --stall-timeout 2s",
        # Polling does not limit the cache, so nothing thrashes there, and the job must end by itself.
        'exec workload hog 56 thrash data "$([ $BACKEND = poll ] && echo 3 || echo 600)"',
        data=64,
        **by_kernel(STALLED, poll=exits()),
    ),
    Scenario(
        "a daemon that is left behind",
        "-m 64M",
        "workload daemon pid daemon sleep 600; workload wait-file daemon",
        **everywhere(exits(leftovers=1)),
    ),
    Scenario(
        "a launcher that is killed",
        "-m 64M",
        "workload daemon sleep 600; exec workload say ready sleep 600",
        kill_launcher=True,
        **everywhere(Outcome("lost")),
    ),
]


def play(case, scenario):
    expected = getattr(scenario, case.backend)
    case.assertGreater(len(Path("/proc/swaps").read_text().splitlines()), 1, "the guest has no swap")
    if scenario.outer:
        case.outer.limit(scenario.outer)
    if scenario.data:
        uncached_file(case, "data", scenario.data)
    shm = Path("/dev/shm", case.base.name)
    case.addCleanup(shm.unlink, missing_ok=True)

    run = case.start(scenario.options, sh(scenario.script), env={"SHM": str(shm), "BACKEND": case.backend})
    if scenario.kill_launcher:
        run.expect("ready").send(signal.SIGKILL)
    run.wait()
    case.assert_nothing_left()

    report = case.assert_verdict(run, expected.verdict, expected.status)
    case.assertEqual(report.limits.enforcement, ENFORCEMENT[case.backend])
    case.assertIs(report.memory.oom_killed, expected.oom_killed, run)
    case.assertEqual({event.event for event in report.events}, set(expected.events), run)
    if expected.need is not None:
        case.assert_near(report.memory.need_bytes, expected.need, run)
    if expected.leftovers is not None:
        case.assertEqual(report.job.leftover_processes, expected.leftovers)
    if scenario.outer:
        case.assertEqual(report.limits.outer, {"cgroup": case.outer.name, "bytes": scenario.outer * MIB})
        case.assert_mentions(report.summary, case.outer.name, f"{scenario.outer} MiB")


def suite(name, backend, alone):
    tests = {
        "test_" + "_".join(scenario.name.split()): lambda case, scenario=scenario: play(case, scenario)
        for scenario in SCENARIOS
        if scenario.alone == alone and getattr(scenario, backend)
    }
    return type(name, (Case if alone else Concurrent,), {"backend": backend, "__module__": __name__, **tests})


Kernel = suite("Kernel", BACKEND, alone=False)
KernelAlone = suite("KernelAlone", BACKEND, alone=True)
Poll = suite("Poll", "poll", alone=False)
PollAlone = suite("PollAlone", "poll", alone=True)
