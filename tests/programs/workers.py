"""Four workers hold 40 MiB each at the same time."""

import multiprocessing


def work(barrier):
    held = b"x" * (40 << 20)
    barrier.wait()
    return sum(held[::16])


if __name__ == "__main__":
    together = multiprocessing.Barrier(4)
    workers = [multiprocessing.Process(target=work, args=(together,)) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    raise SystemExit(any(worker.exitcode for worker in workers))
