"""A job that fits is not killed because the disk has yet to take what it wrote."""

import os

from cgroups import Cgroup
from harness import KILLED, Case, sh


class SlowDisk(Case):
    def setUp(self):
        super().setUp()
        os.sync()
        Cgroup().write("cgroup.subtree_control", "+io")
        disk = os.stat(self.folder).st_dev
        self.disk = f"{os.major(disk)}:{os.minor(disk)}"
        self.addCleanup(self.outer.write, "io.max", f"{self.disk} wbps=max")

    def slow_to(self, megabytes_a_second):
        self.outer.write("io.max", f"{self.disk} wbps={megabytes_a_second * 10**6}")
        self.outer.write("cgroup.subtree_control", "+io")

    def test_a_job_that_writes_and_then_takes_most_of_its_limit_lives(self):
        self.slow_to(1)
        run = self.cgleash("-m 64M", sh("timeout 6 dd if=/dev/zero of=data bs=64K; exec workload hog 56"))
        self.assert_near(self.assert_verdict(run, "exited", 0).memory.need_bytes, 56, run)

    def test_so_does_one_that_holds_most_of_it_and_writes(self):
        self.slow_to(4)
        run = self.cgleash("-m 256M", "workload hog 230 write data 50")
        self.assert_near(self.assert_verdict(run, "exited", 0).memory.need_bytes, 230, run)

    def test_one_that_does_not_fit_is_still_killed(self):
        self.slow_to(4)
        self.assert_verdict(self.cgleash("-m 64M", "workload write data 20 sleep 1 hog 100"), "memory-limit", KILLED)
