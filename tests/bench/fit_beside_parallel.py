"""The uneven tasks under cgleash-fit and under GNU parallel's --memfree, on a whole guest and inside a limit."""

import sys
import tempfile
from pathlib import Path

from measure import MIB, Command, fields, in_guest, missed, program, show
from uneven_tasks import BUDGET_MIB, best_seconds, play, seeded_tasks

PLACE = Path("/sys/fs/cgroup/tasks")
FIT = ["xargs", "-P32", "-L1", program("cgleash-fit"), "-q", "--enforce", "kernel", "--retries", "5"]
# Its manual pairs --memfree with --retries. A job starts while there is room for the largest.
PARALLEL = [program("parallel"), "--will-cite", "-j32", "--memfree", "400M", "--retries", "6"]


def measure(name: str, runner: Command, limit: str = "max", holds_budget: bool = False) -> None:
    """The runner starts in a cgroup of its own, whose counts include all below it."""
    tasks = seeded_tasks()
    PLACE.mkdir()
    (PLACE / "memory.max").write_text(limit)
    enter = ["sh", "-c", f'echo $$ >{PLACE}/cgroup.procs; exec "$@" 2>/dev/null', "sh"]
    with tempfile.TemporaryDirectory(dir="/scratch") as folder:
        played = play(tasks, [*enter, *runner], Path(folder), between_samples=0.05)
    kills = fields(f"{PLACE}/memory.events")["oom_kill"]
    PLACE.rmdir()
    figures = f"{played.finished}, {played.seconds:.0f} s, {played.attempts}, {kills}, {played.peak_mib:.0f} MiB"
    is_good = played.finished == len(tasks) and (played.peak_mib <= BUDGET_MIB or not holds_budget)
    show(name, figures, is_good if "cgleash" in name else None, "all finish" + " within 1 GiB" * holds_budget)


def main() -> int:
    if not in_guest():
        sys.exit("this writes cgroups, so it runs only in a guest: use tests/bench/run")
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
    available = fields("/proc/meminfo")["MemAvailable"] * 1024 // MIB
    print(f"200 tasks, at best {best_seconds(seeded_tasks()):.0f} s in 1 GiB: finished, time, attempts, kills by the "
          f"kernel, highest total. The guest has {available} MiB available")
    if sys.argv[1] == "whole":
        measure("parallel --memfree, on the whole guest", PARALLEL)
        measure("cgleash-fit --overbook, on the whole guest", [*FIT, "--overbook", "--"])
    else:
        measure("parallel --memfree, inside 1 GiB", PARALLEL, "1G")
        measure("cgleash-fit --overbook, inside 1 GiB", [*FIT, "--overbook", "--"], "1G", True)
        measure("cgleash-fit --overbook --budget 1G", [*FIT, "--overbook", "--budget", "1G", "--"], holds_budget=True)
        measure("cgleash-fit --budget 1G", [*FIT, "--budget", "1G", "--"], holds_budget=True)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
