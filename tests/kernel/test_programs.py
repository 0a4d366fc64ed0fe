"""Real programs are killed at a limit that is too small, and are unaffected by one that is not."""

import random

from harness import KILLED, Concurrent, sh


class Programs(Concurrent):
    together = 3

    def assert_killed_at_64m_and_the_same_at_800m(self, script):
        direct = self.spawn(sh(script)).wait()
        self.assertEqual((direct.status, direct.stderr), (0, ""))
        self.assertGreater(len(direct.output), 10)
        self.assert_verdict(self.cgleash("-m 64M", sh(script)), "memory-limit", KILLED)
        roomy = self.cgleash("-m 800M", sh(script))
        self.assertEqual(self.assert_verdict(roomy, "exited", 0).limits.enforcement, "cgroup-v2")
        self.assertEqual(roomy.stderr, "")
        self.assertTrue(roomy.output == direct.output, "the output differs")

    def test_xz(self):
        self.write("input", random.Random(1).randbytes(300_000))
        self.assert_killed_at_64m_and_the_same_at_800m("exec xz -9 -T1 <input")

    def test_a_sort_pipeline(self):
        # Long lines fill the memory with little sorting.
        numbers = random.Random(1).sample(range(10**6), 2500)
        self.write("input", "".join(f"{number:4000}\n" for number in numbers))
        copies = " ".join(["input"] * 8)
        self.assert_killed_at_64m_and_the_same_at_800m(f"cat {copies} | sort -S 200M | uniq | cksum")

    def test_a_parallel_make(self):
        # Each recipe fits in 64 MiB alone. It sorts until all three hold their input, which needs the job server.
        self.write("input", "".join(f"{number:10000}\n" for number in range(2400)))
        self.write(
            "Makefile",
            "all: a.sum b.sum c.sum\n\t@cat $^; rm *.sum *.read\n"
            "%.sum:\n\t@{ cat input; : >$*.read; workload wait-file a.read wait-file b.read wait-file c.read; }"
            " | sort -r -S 40M | cksum >$@\n",
        )
        self.assert_killed_at_64m_and_the_same_at_800m("rm -f *.sum *.read; make -j3")
