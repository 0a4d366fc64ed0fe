"""Prints the "sacct -P" output of a made-up cluster, for the benchmark and for the picture in the README.

usage: made_up_fleet.py JOBS
"""

import random
import sys
import time
from typing import Iterator

HEADER = "JobID|JobName|User|Account|State|ExitCode|Start|Elapsed|TotalCPU|NodeList|NNodes|NCPUS|NTasks|ReqMem|MaxRSS|AveRSS\n"
FIRST_START = 1_772_409_600
MONTH = 30 * 86400
# Name, median need in MiB, its spread, the requests in GiB, CPUs, median minutes.
KINDS = [
    ("align", 5200, 0.12, (32, 48, 64), 8, 50),
    ("assemble", 13000, 0.3, (16, 24), 16, 170),
    ("call-variants", 2900, 0.45, (8, 16, 24), 4, 80),
    ("simulate", 1400, 0.05, (2,), 1, 240),
    ("train", 21000, 0.08, (32, 40), 8, 100),
    ("quality-check", 350, 0.2, (2, 4, 8), 2, 6),
]


def clock(seconds: int) -> str:
    days = f"{seconds // 86400}-" if seconds >= 86400 else ""
    return f"{days}{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def rows(jobs: int, names_of_each_kind: int = 1) -> Iterator[str]:
    """Each job has a batch step and an extern step. The host n017 runs out of memory in the third week."""
    dice = random.Random(1)
    yield HEADER
    for number in range(jobs):
        name, median, spread, requests, cpus, minutes = dice.choice(KINDS)
        if names_of_each_kind > 1:
            name += f"-{dice.randrange(names_of_each_kind)}"
        need, request = median * dice.lognormvariate(0, spread), dice.choice(requests)
        offset, host = number * MONTH // jobs, dice.randrange(40)
        seconds = int(60 * minutes * dice.lognormvariate(0, 0.4))
        ending = "COMPLETED|0:0"
        if need > request * 1024 or (host == 17 and 0.45 < offset / MONTH < 0.75 and dice.random() < 0.9):
            ending, need, seconds = "OUT_OF_MEMORY|0:125", min(need, request * 1024) * dice.random(), seconds // 2
        start = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(FIRST_START + offset))
        shared = f"{start}|{clock(seconds)}|{clock(int(seconds * cpus * dice.uniform(0.5, 0.6 + 0.4 / cpus)))}|n{host:03}|1|{cpus}"
        size = f"{int(need * 1024)}K"
        yield (f"{number + 1}|{name}|user{dice.randrange(50)}|lab|{ending}|{shared}||{request}G||\n"
               f"{number + 1}.batch|batch||lab|{ending}|{shared}|1||{size}|{size}\n"
               f"{number + 1}.extern|extern||lab|COMPLETED|0:0|{shared}|1||0|0\n")


if __name__ == "__main__":
    sys.stdout.writelines(rows(int(sys.argv[1])))
