"""Made-up reports of many jobs, as JSON lines."""

import json

from harness import GIB, MIB, report

# As Nextflow names its processes. They are longer than any output shows, and differ only at the end.
LONG_NAMES = ["ACME:" + "BAM_SORT_AND_INDEX_STATS:" * 9 + step for step in ("INDEX", "SORT")]


def jobs(count, base="exited", label="sim", host="n1", need=GIB, request=2 * GIB, seconds=3600, **changes):
    model = report(base, job__label=label, job__host=host, job__wall_seconds=seconds, memory__need_bytes=need, advice=None,
                   limits__requested_bytes=request, limits__hard_bytes=request, **changes)
    for number in range(count):
        model["job"].update(started=f"2026-03-{1 + number % 28:02}T08:00:00Z", input_bytes=(1 + number) * MIB)
        yield json.dumps(model) + "\n"


def troubled(wasteful="align", killed="assemble", host="n7"):
    """Much waste, a little waste, a label that asks too little, and a host that kills."""
    return "".join([*jobs(100, label=wasteful, request=64 * GIB), *jobs(30, label="small", request=4 * GIB),
                    *jobs(9, "memory-limit", label=killed), *jobs(5, "host-memory", label=wasteful, host=host)])


def long_named():
    return "".join(line for name in LONG_NAMES for line in jobs(1, label=name))


def crowded(count):
    """So many labels and hosts, each with jobs and kills of every kind."""
    return "".join(line for n in range(count) for base, times in [("exited", 1), ("memory-limit", 1), ("host-memory", 3)]
                   for line in jobs(times, base, label=f"label{n}", host=f"host{n}"))
