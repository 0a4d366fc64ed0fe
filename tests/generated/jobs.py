"""Makes a job from a seed. `python3 jobs.py SEED...` prints it.

A job is a main process and up to three parts beside it. Each process takes its memory, writes its PID to `top`,
and waits for the lock on `gate`. Nothing that it does before or after takes more, so the job's need is what it
holds there, however its processes were scheduled. Each part prints to a file of its own, so the output has one order.
Run by hand, in a folder with a link `shm` to a tmpfs, a job finds no lock held and goes straight through.
"""

import random
import shlex
import sys

TOP = "pid top wait-lock gate"
# Each choice has a weight.
HOLDINGS = {"hog {}": 6, "gulp {}": 1, "share {}": 2, "memfd {}": 2, "sysv {}": 2, "share-file shm/{name} {}": 2,
            "write shm/{name} {}": 1, "tables {}": 1.5}
LIMITS = {"none": 4, "roomy": 4, "tight": 5, "over": 5}


class Job:
    def __init__(self, seed):
        self.seed, self._random = seed, random.Random(seed)
        self.arrivals = 0  # The processes that come to the top.
        self.brief_workers = 0  # Those that are gone by then.
        self.handed = 0  # MiB of a memfd that the job did not make. It is the standard input.
        self.copied = 0  # MiB that forks share at first, and then copy.
        self.streams = False
        self.outlasting = {}  # The output of each part that outlasts the main process: "idle" or "busy".
        self._names = 0
        smallness = self._random.random()

        self.limit = self._pick(LIMITS)
        self.excess = self._random.uniform(1.3, 1.7)  # Of the need over the limit, if that is "over".
        self.brief_top = self._chance(0.5)
        self._choose_events()
        # Only a larger job shows a need that was measured too low, since advice leaves 16 MiB to spare.
        # And only a larger one holds most of a limit that it shares with its launcher and a neighbour.
        self._scale = 4 if smallness < (0.5 if self.neighbour == "shared limit" else 0.15) else 1
        self._choose_command()
        self._choose_options()
        # As in a scheduler's allocation, where no counter tells the neighbour's death from the job's.
        self.same_cgroup = self.neighbour == "shared limit" and self._chance(0.7)

    def _chance(self, share):
        return self._random.random() < share

    def _pick(self, weights):
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _size(self, least=4, most=20):
        return self._random.randint(least, most) * self._scale

    def _name(self, kind):
        self._names += 1
        return f"{kind}-{self._names}"

    def _choose_events(self):
        """What is done to the job at the top, and how it ends. A job that is over its limit may never get there."""
        self.signal = self.stop = self.neighbour = None
        self.fatal = self.to_group = self.stop_leftover = False
        self._ending = self._pick({"": 16, "exit 1": 1, "exit 3": 1, "exit 137": 1, "raise SEGV": 1, "raise KILL": 1})
        if self.limit == "over":
            return
        if self._chance(0.3):
            self.fatal, self.to_group = self._chance(0.35), self._chance(0.5)
            self.signal = self._random.choice(["TERM", "INT", "HUP", "USR1"])
        self.stop = self._pick({None: 8, "STOP": 1, "TSTP": 1})
        self.neighbour = self._pick({None: 7, "own limit": 1, "shared limit": 2})

    def _holding(self, size):
        """Steps by which one process comes to hold this many MiB."""
        steps = [f"hog {size} exec workload"] * self._chance(0.15)
        return " ".join([*steps, self._pick(HOLDINGS).format(size, name=self._name("file"))])

    def _arrive(self, processes=1):
        self.arrivals += processes
        return TOP

    def _plain(self):
        return f"{self._holding(self._size())} {self._arrive()} say done"

    def _forks(self):
        """They share what their parent held."""
        forks = self._random.randint(1, 5)
        return f"{self._holding(self._size())} fork {forks} {self._arrive(forks + 1)} say done"

    def _copies(self):
        """Their memory grows while no process's resident size changes."""
        forks, pause = self._random.randint(1, 3), self._random.choice([0, 1])
        size = self._size(4, 10)
        self.copied += size
        return f"hog {size} fork {forks} sleep {pause} dirty {self._arrive(forks + 1)} say done"

    def _pool(self):
        forks, pause = self._random.randint(17, 40), self._random.choice([0, 0.5])
        return f"fork {forks} sleep {pause} hog {self._scale} {self._arrive(forks + 1)} say done"

    def _brief_workers(self):
        workers = self._random.randint(8, 24)
        self.brief_workers += workers
        return f"workers {workers} 0.5 hog {workers} {self._arrive()} say done"

    def _filled_by_workers(self):
        self.brief_workers += 1
        return f"share-by-workers {self._size()} {self._arrive()} say done"

    def _threads(self):
        kind = self._random.choice(["threads 8", "threads 40", "clones 3", "change-thread"])
        return f"{kind} hog {self._size()} {self._arrive()} say done"

    def _hidden(self):
        """Polling does not promise to count such a process, so it is no part of a job that is over its limit."""
        return f"hide hog {self._size()} {self._arrive()} say done"

    def _stream(self):
        self.streams = True
        name = self._name("stream")
        steps = [f"hog {self._size()}", f"write {name} {self._random.randint(12, 32)} read {name}"]
        self._random.shuffle(steps)
        return f"{' '.join(steps)} {self._arrive()} say done"

    def _handed(self):
        self.handed = self._size(12, 24)
        return f"attach-fd 3 {self._arrive()} say done"

    def _pipeline(self):
        return f"{self._plain()} | workload {self._holding(self._size(2, 8))} {self._arrive()} echo"

    def _part(self):
        """A line of the script, for a part that the main process waits for."""
        make = self._pick({self._plain: 2, self._forks: 3, self._copies: 3, self._pool: 2, self._brief_workers: 1.5,
                           self._filled_by_workers: 1, self._threads: 3, self._stream: 2, self._handed: 1,
                           self._pipeline: 2, self._hidden: self.limit != "over"})
        output = self._name("out")
        if self.fatal:
            self.outlasting[output] = "idle"
        return f"workload {make()} >{output} &"

    def _daemon(self):
        """The lock on `later` is held until the command has returned."""
        output = self._name("out")
        self.outlasting[output] = "idle"
        steps = f"{self._holding(self._size(1, 8))} {self._arrive()} wait-lock later say alive >{output}"
        return f"workload daemon {steps};" if self._chance(0.6) else f"(workload ignore HUP {steps} &);"

    def _busy_leftover(self):
        output = self._name("out")
        # After a signal, --linger does not promise to wait.
        self.outlasting[output] = "idle" if self.signal or "raise" in self._ending else "busy"
        self.stop_leftover = not self.fatal and self._chance(0.6)
        seconds = 1.1 if self.stop_leftover else 0.5
        return f"(workload ignore HUP {self._arrive()} spin {seconds} say finished >{output} &);"

    def _main(self, has_parts):
        caught = self.signal and not self.fatal
        # A small one leaves it to the parts whether the job fits.
        size = 1 if has_parts and self._chance(0.5) else self._size(6, 20)
        steps = ["say started", self._holding(size)]
        steps += ["threads 4"] * self._chance(0.1) + [f"count {self.signal}"] * bool(caught)
        steps += ["pid main", self._arrive()] + [f"wait-signal {self.signal}"] * bool(caught)
        steps += ["free sleep 0.7"] * self._chance(0.4) + ["reap say done", self._ending]
        return f"workload {' '.join(steps)}".strip()

    def _choose_command(self):
        script = [self._part() for _ in range(self._pick({0: 2, 1: 6, 2: 2}))]
        if self._chance(0.3 if self.limit == "none" else 0.12):
            script.append(self._daemon())
        elif self.limit != "over" and self._chance(0.12):
            script.append(self._busy_leftover())
        main = self._main(bool(script))
        if not script:
            self.command = main.split()
            return
        start = ["exec 3<&0;"] * bool(self.handed)
        start += [f"trap '' {self.signal};"] * bool(self.signal and not self.fatal)
        shell_stays = not self.signal and "raise" not in self._ending and self._chance(0.4)
        end = f"{main}; status=$?; wait; exit $status" if shell_stays else f"exec {main}"
        self.command = ["sh", "-c", " ".join([*start, *script, end])]

    def _choose_options(self):
        """All but those whose value depends on the truth."""
        self.options = ["-q"] * self._chance(0.5)
        self.options += ["--time", "20m"] * self._chance(0.2)
        self.options += ["--on-oom", "process"] * (self.limit != "over" and self._chance(0.25))
        self.options += ["--linger", self._random.choice(["0", "300ms"])] * self._chance(0.08)
        self.counts_processes, self.pids_delegated = self._chance(0.2), self._chance(0.5)

    def __str__(self):
        events = [f"SIG{self.stop} and SIGCONT to the group"] * bool(self.stop)
        place = " in the launcher's cgroup" * self.same_cgroup
        events += [f"a neighbour{place} is killed at its {self.neighbour}"] * bool(self.neighbour)
        events += [f"SIG{self.signal} to the {'group' if self.to_group else 'command'}"] * bool(self.signal)
        events += ["the group is stopped once the main process has ended"] * self.stop_leftover
        events += [f"the input is a memfd of {self.handed} MiB"] * bool(self.handed)
        command = f'sh -c "{self.command[2]}"'.replace("$", r"\$") if self.command[0] == "sh" else None
        return (f"seed: {self.seed}\njob: {command or shlex.join(self.command)}\nlimit: {self.limit}\n"
                f"events: {'; '.join(events) or 'none'}")


if __name__ == "__main__":
    print("\n\n".join(str(Job(int(seed))) for seed in sys.argv[1:]))
