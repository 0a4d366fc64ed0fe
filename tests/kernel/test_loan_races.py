"""Borrowers and honest jobs grow as fast as they can, round after round, and no honest job is killed.

$ROUNDS sets how many. $LOAN adds options for the borrowers: with "--reserve 0", honest jobs are killed.
"""

import collections
import os
import random
import signal
import sys
from pathlib import Path

from harness import KILLED, wait_until
from test_loans import FROM_800, LoanCase

ROUNDS = int(os.environ.get("ROUNDS", 4))
LOAN = os.environ.get("LOAN", "")


def available():
    return int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) // 1024


def wait_for(word, runs):
    wait_until(lambda: all(run.status is not None or word in run.stdout for run in runs), f"jobs to be {word}")


class Races(LoanCase):
    def start_jobs(self, dice, room, through, fills):
        """The jobs' own limits fit into the room. What the borrowers take on top of them does not."""

        def part(least, most=None):
            return round(room * dice.uniform(least, most or least))

        def start(options, first, then):
            fill = dice.choice(fills)
            steps = f"count USR2 {fill} {first} say ready wait-signal USR2 {fill} {then} say grown wait-signal USR2"
            return self.start(options, f"workload {steps}", through=through)

        # By the time that memory runs out, an honest job is the largest, and the kernel would pick it.
        held = part(0.1, 0.4)
        sizes = (part(0.62), held), (part(0.18), 1)
        honest = [start(f"-m {limit}M", first, limit - first - 8) for limit, first in sizes]
        borrowers = []
        for _ in range(3):
            options = f"-m {part(0.05)}M --borrow {room}M {dice.choice(['', '--warn-signal WINCH'])} {LOAN}"
            # Between them they take what may be lent, and more. Some borrow only once the race is on.
            first = dice.choice([1] + 3 * [round((room - held) * dice.uniform(0.2, 0.25))])
            borrowers.append(start(options, first, dice.choice([1, part(0.1, 0.5)])))
        return honest, borrowers

    def race(self, room, through, fills):
        seen = collections.Counter()
        for number in range(ROUNDS):
            dice = random.Random(number)
            honest, borrowers = self.start_jobs(dice, room, through, fills)
            for word in ("ready", "grown"):
                wait_for(word, honest + borrowers)
                for run in dice.sample(honest + borrowers, 5):
                    run.process.send_signal(signal.SIGUSR2)
            killed = sum(run.wait().status != 0 for run in honest)
            seen["honest jobs killed"] += killed
            if killed:
                print(f"round {number}:", *(run.wait() for run in honest + borrowers), sep="\n", file=sys.stderr)
            for run in borrowers:
                self.assert_verdict(run.wait(), *(("exited", 0) if run.status == 0 else ("memory-limit", KILLED)))
                fate = "finished" if run.status == 0 else "recalled" if run.events("recall") else "refused"
                seen[f"borrowers {fate}"] += 1
                kills = run.events("oom-kill")
                seen["borrowers chosen by the kernel"] += any("its memory limit" not in one.detail for one in kills)
        print(f"{ROUNDS} rounds: {dict(seen)}", file=sys.stderr)
        self.assertEqual(seen["honest jobs killed"], 0)
        self.assertGreaterEqual(seen["borrowers recalled"], ROUNDS / 2)


class SharedParent(Races):
    def setUp(self):
        super().setUp()
        self.outer.limit(512)

    def test_touching_pages(self):
        self.race(512, "", ["hog"])

    def test_from_a_score_of_800_and_with_large_reads(self):
        self.race(512, FROM_800, ["hog", "gulp", "gulp"])


class FullMachine(Races):
    def test_touching_pages(self):
        self.race(available(), "", ["hog"])

    def test_from_a_score_of_800_and_with_large_reads(self):
        self.race(available(), FROM_800, ["hog", "gulp", "gulp"])
