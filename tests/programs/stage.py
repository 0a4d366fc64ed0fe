"""One stage of a pipeline: stage.py HOW SHARED EACH [WORKERS], in MiB. It holds its peak for $HOLD seconds."""

import mmap
import multiprocessing
import os
import sys
import threading
import time

MIB = 1 << 20
kept: list[bytearray] = []
memory: mmap.mmap


def take(mebibytes: int) -> None:
    kept.append(bytearray(b"x") * (mebibytes * MIB))


def work(how: str, each: int, all_ready: threading.Barrier) -> None:
    if how == "copying":
        for offset in range(0, each * MIB, 4096):
            kept[0][offset] = 1
    elif how == "mapped":
        for offset in range(0, len(memory), 4096):
            memory[offset] = 1
    else:
        take(each)
    all_ready.wait()
    time.sleep(float(os.environ["HOLD"]))


if __name__ == "__main__":
    how, shared, each, workers = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), int((sys.argv[4:] or [0])[0])
    if how == "mapped":
        memory = mmap.mmap(-1, shared * MIB)
    else:
        take(shared)
    context = multiprocessing.get_context(how if how in ("spawn", "forkserver") else "fork")
    barrier = context.Barrier(workers + 1)
    kind = threading.Thread if how == "threads" else context.Process
    started = [kind(target=work, args=(how, each, barrier)) for _ in range(workers)]
    for worker in started:
        worker.start()
    work("alone", 0, barrier)
    for worker in started:
        worker.join()
