"""Borrowers and honest jobs grow as fast as they can, round after round, and no honest job is killed.

$ROUNDS sets how many. $LOAN adds options for the borrowers: with "--reserve 0", these tests fail.
"""

import collections
import os
import random
import signal
import sys
from pathlib import Path

from harness import KILLED, wait_until
from test_loans import FROM_800, LoanCase

ROUNDS = int(os.environ.get("ROUNDS", 8))
LOAN = os.environ.get("LOAN", "")


def available():
    (line,) = (line for line in Path("/proc/meminfo").read_text().splitlines() if line.startswith("MemAvailable"))
    return int(line.split()[1]) // 1024


class Races(LoanCase):
    def one_round(self, dice, room, through, fill):
        """The jobs' own limits fit into the room. What the borrowers take on top of them does not."""

        def part(least, most=None):
            return round(room * dice.uniform(least, most or least))

        # By the time that memory runs out, an honest job is the largest, and the kernel would pick it.
        honest = []
        for limit, first in ((part(0.62), part(0.1, 0.4)), (part(0.18), 0)):
            steps = f"{fill} {first or 1}", f"{fill} {limit - first - 8} say grown wait-signal USR2"
            honest.append(self.holding(f"-m {limit}M", *steps, through=through))
            room_left = room - first if first else room_left
        borrowers = []
        for _ in range(3):
            options = f"-m {part(0.05)}M --borrow {room}M {dice.choice(['', '--warn-signal WINCH'])} {LOAN}"
            # Between them they come close to the reserve. Some have it all to take once the race is on.
            first = dice.choice([1, *[round(room_left * dice.uniform(0.2, 0.25))] * 3])
            then = f"{fill} {dice.choice([1, part(0.1, 0.5)])} say grown wait-signal USR2"
            borrowers.append(self.holding(options, f"{fill} {first}", then, through=through))

        for run in dice.sample(honest + borrowers, 5):
            os.kill(run.job, signal.SIGUSR2) if run.status is None else None
        return honest, borrowers

    def race(self, room, through, fill):
        seen = collections.Counter()
        for number in range(ROUNDS):
            honest, borrowers = self.one_round(random.Random(number), room, through, fill)
            wait_until(lambda: all(run.status is not None or "grown" in run.stdout for run in honest + borrowers), "growth")
            for run in honest + borrowers:
                self.go_on(run) if run.status is None else None
            seen["honest jobs killed"] += sum(run.wait().status != 0 for run in honest)
            for run in borrowers:
                self.assert_verdict(run.wait(), *(("exited", 0) if run.status == 0 else ("memory-limit", KILLED)))
                seen["borrowers finished" if run.status == 0 else "recalled" if run.events("recall") else "refused"] += 1
                seen["borrowers killed by the kernel at the shared limit"] += any(
                    "its memory limit" not in event.detail for event in run.events("oom-kill")
                )
            self.runs.clear()
            for path in self.folder.glob("pid-*"):
                path.unlink()
        print(f"{ROUNDS} rounds: {dict(seen)}", file=sys.stderr)
        self.assertEqual(seen["honest jobs killed"], 0)
        self.assertGreaterEqual(seen["recalled"], ROUNDS / 2)


class SharedParent(Races):
    def setUp(self):
        super().setUp()
        self.outer.limit(512)

    def test_touching_pages(self):
        self.race(512, "", "hog")

    def test_from_a_score_of_800(self):
        self.race(512, FROM_800, "hog")

    def test_with_large_reads_from_a_score_of_800(self):
        self.race(512, FROM_800, "gulp")


class FullMachine(Races):
    def test_touching_pages(self):
        self.race(available(), "", "hog")

    def test_from_a_score_of_800(self):
        self.race(available(), FROM_800, "hog")

    def test_with_large_reads_from_a_score_of_800(self):
        self.race(available(), FROM_800, "gulp")
