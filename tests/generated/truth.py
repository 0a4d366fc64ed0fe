"""How much a cgroup holds, as the kernel counts it."""

from typing import NamedTuple

from cgroups import MIB, V1
from harness import wait_until

# Each processor charges up to 64 pages ahead, and keeps as many changes to itself.
COUNTERS_DIFFER_BY = 3 * MIB // 2
# v1 does not tell reclaimable kernel memory from the rest. Buffer heads and the index take 3% of the cache.
V1_SLAB_PER_CACHE = 1 / 16


class Truth(NamedTuple):
    """In bytes. The need lies between `least` and `most`."""

    least: int
    most: int
    pollable: int  # Own pages, page tables, and shared memory that is mapped and touched. Known only on v2.
    tasks: int

    def __str__(self):
        polled = "" if V1 else f", of which polling can count {self.pollable / MIB:.1f}"
        return f"{self.least / MIB:.1f} to {self.most / MIB:.1f} MiB{polled}; {self.tasks} tasks"


def measure(cgroup):
    """Of a cgroup with no children and no limit, whose processes are at rest and hold the most that they ever did."""

    def agreeing():
        # memory.stat can be seconds old. The usage never is.
        stat = cgroup.counters("memory.stat")
        usage = int(cgroup.read("memory.usage_in_bytes" if V1 else "memory.current"))
        kernel = int(cgroup.read("memory.kmem.usage_in_bytes")) if V1 else stat["kernel"]
        cache = stat["active_file"] + stat["inactive_file"]
        held = stat["active_anon"] + stat["inactive_anon"] + stat["unevictable"] + kernel
        return abs(usage - held - cache) <= COUNTERS_DIFFER_BY and (stat, held, kernel, cache)

    stat, held, kernel, cache = wait_until(agreeing, lambda: f"counters that add up: {cgroup.counters('memory.stat')}")
    peak = int(cgroup.read("memory.max_usage_in_bytes" if V1 else "memory.peak"))
    tasks = len(cgroup.read("tasks" if V1 else "cgroup.threads").split())
    # With no limit the cache has only grown, so the peak holds no more of it than there is now.
    most = max(held, peak - cache)
    # `held` includes the unmapped parts of huge pages that forks have copied, which the kernel can take back.
    in_use = stat["rss" if V1 else "anon"] + stat["shmem"] + kernel
    if V1:
        return Truth(in_use - int(cache * V1_SLAB_PER_CACHE), most, 0, tasks)
    # The only files that jobs both make and map are shared memory.
    pollable = stat["anon"] + stat["pagetables"] + min(stat["shmem"], stat["file_mapped"])
    return Truth(in_use - stat["slab_reclaimable"], most, pollable, tasks)
