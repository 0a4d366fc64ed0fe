"""Made-up runs for advise and replay, as reports and as traces."""

import json
import random
import time
from collections import namedtuple

from harness import GIB, MIB, Case, report

Job = namedtuple("Job", "label input need requested start wall")
POLICIES = "careful", "thrifty"


def run(need, base="exited", label="sim", request=8192, input=None, need_is="exact", advice=None, **changes):
    """Sizes are in MiB. Without `advice`, cgleash-report works out what the launcher would have said."""
    return report(base, job__label=label, job__wall_seconds=30, job__input_bytes=input and input * MIB,
                  memory__need_bytes=int(need * MIB), memory__need_is=need_is, limits__requested_bytes=request * MIB,
                  limits__hard_bytes=request * MIB, advice=advice and {"request_bytes": advice * MIB, "text": ""}, **changes)


def kill(limit, **changes):
    return run(limit - 1, "memory-limit", request=limit, need_is="more-than", **changes)


def lines_of(runs):
    """One after the other, a minute apart."""
    for number, one in enumerate(runs):
        started = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_790_000_000 + 60 * number))
        yield json.dumps({**one, "job": {**one["job"], "started": started}}) + "\n"


def workflow(seed, count=400):
    """Overlapping jobs of a flat label, one that follows its input, one with two humps, and one that starts late."""
    dice = random.Random(seed)
    jobs = []
    for number in range(count):
        label = dice.choice(["flat", "linear", "humps"] + ["late"] * (number > count / 2))
        size = dice.randrange(100 * MIB, GIB)
        need = {"flat": 900 * MIB, "linear": 200 * MIB + 3 * size, "late": 700 * MIB,
                "humps": 5 * GIB if dice.random() < 0.1 else 500 * MIB}[label]
        jobs.append(Job(label, size, int(need * dice.uniform(0.97, 1.03)), 8 * GIB, 10 * number, dice.randrange(0, 90)))
    return jobs


def trace(jobs):
    header = "label,input_bytes,need_bytes,requested_bytes,start_seconds,wall_seconds\n"
    return header + "".join(",".join(map(str, job)) + "\n" for job in jobs)


class AdviceCase(Case):
    def mib(self, runs, *options):
        return int(self.output("advise", "-", "--label=sim", "--format=mib", *options, stdin="".join(lines_of(runs))))

    def ladder(self, runs, *options):
        return [self.mib(runs, f"--attempt={attempt}", *options) for attempt in (1, 2, 3, 4)]

    def assert_between(self, value, low, high):
        self.assertTrue(low <= value <= high, f"{value} is not between {low} and {high}")
