"""A seeded set of tasks whose needs differ widely, and what happens when some program runs them."""

import math
import os
import random
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from measure import MIB, Command, program

BUDGET_MIB = 1024
PAGE = os.sysconf("SC_PAGESIZE")


@dataclass(frozen=True)
class Task:
    number: int
    need: int  # In MiB.
    seconds: float
    grows: bool

    def line(self) -> str:
        """It notes its start and its end in files."""
        half = self.seconds / 2
        work = f"hog {self.need} sleep {self.seconds:.2f}"
        if self.grows:
            work = f"grow {self.need} {half * 1000 / self.need:.0f} sleep {half:.2f}"
        return f"{program('workload')} pid started {work} pid done-{self.number}\n"


@dataclass(frozen=True)
class Played:
    seconds: float
    finished: int
    attempts: int
    peak_mib: float


def seeded_tasks(grows: bool = False) -> list[Task]:
    dice = random.Random(int(os.environ.get("SEED", "1")))
    needs = [round(math.exp(dice.uniform(math.log(10), math.log(400)))) for _ in range(200)]
    return [Task(number, need, dice.uniform(1.5, 4), grows) for number, need in enumerate(needs)]


def best_seconds(tasks: list[Task]) -> float:
    return sum(task.need * task.seconds for task in tasks) / BUDGET_MIB


def private_pages(statm: int) -> int | None:
    """None once the process is gone."""
    try:
        _, resident, of_files = os.pread(statm, 100, 0).split()[:3]
    except (ProcessLookupError, ValueError):
        return None
    return int(resident) - int(of_files)


def play(tasks: list[Task], runner: Command, folder: Path, between_samples: float = 0.002) -> Played:
    """The runner reads a line for each task. The total is sampled from outside, without cgleash's help."""
    (folder / "tasks").write_text("".join(task.line() for task in tasks))
    (folder / "started").touch()
    environment = {**os.environ, "XDG_STATE_HOME": str(folder / "state"), "HOME": str(folder)}
    live: list[int] = []
    attempts = peak = 0
    began = time.monotonic()
    with (folder / "tasks").open() as lines, (folder / "started").open() as started:
        process = subprocess.Popen(runner, stdin=lines, cwd=folder, env=environment)
        while process.poll() is None:
            for pid in started.readlines():
                attempts += 1
                try:
                    live.append(os.open(f"/proc/{pid.strip()}/statm", os.O_RDONLY))
                except (FileNotFoundError, ProcessLookupError):
                    pass
            sizes = {statm: private_pages(statm) for statm in live}
            peak = max(peak, sum(size or 0 for size in sizes.values()))
            for statm in [statm for statm, size in sizes.items() if size is None]:
                live.remove(statm)
                os.close(statm)
            time.sleep(between_samples)
    return Played(time.monotonic() - began, len(list(folder.glob("done-*"))), attempts, peak * PAGE / MIB)
