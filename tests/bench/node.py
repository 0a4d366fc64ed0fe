"""What condor-node costs beside 128 made-up slots."""

import sys
import tempfile
import time
from pathlib import Path

from made_up_node import MadeUpNode
from measure import MIB, fields, missed, program, show

SLOTS = 128
SECONDS = 60
# Each job's need keeps changing, so its wrapper keeps sending figures.
CHANGING = "for round in $(seq {rounds}); do {workload} hog $((round % 7 + 1)) sleep 1; done"


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def main() -> None:
    print(f"condor-node beside {SLOTS} slots, of which two start a new job each second")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        node = MadeUpNode(Path(program("cgleash")).parents[1], Path(folder))

        def start(slot: int, rounds: int) -> None:
            jobs[slot] = node.start_job(slot, "/bin/sh", "-c", CHANGING.format(rounds=rounds, workload=node.workload))

        jobs = dict(enumerate(node.starters))
        try:
            for slot in range(SLOTS):
                start(slot, 5 + slot // 2)
            time.sleep(5)
            used, ads, started = cpu_seconds(node.node.pid), len(node.ads), time.monotonic()
            while time.monotonic() < started + SECONDS:
                time.sleep(0.1)
                for slot in [slot for slot, starter in jobs.items() if starter.poll() is not None]:
                    start(slot, SLOTS // 2)
            share = (cpu_seconds(node.node.pid) - used) / (time.monotonic() - started) * 100
            show("processor", f"{share:.2f}% of a core", share < 1, "under 1%")
            show("memory", f"{fields(f'/proc/{node.node.pid}/status')['VmRSS'] * 1024 / MIB:.1f} MiB")
            # With none, the wrappers never reached it.
            ads = len(node.ads) - ads
            show("ads for the startd", f"{ads / SECONDS:.2f} a second", 0 < ads <= SECONDS, "at most 1")
        finally:
            node.stop()
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
