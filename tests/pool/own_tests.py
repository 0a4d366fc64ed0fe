"""What HTCondor's own test_cgroup_oom.py checks, with the wrapper installed."""

import os
from pathlib import Path

from pool import HAS_RETRY_REQUEST_MEMORY, OLD

HOG = "hog 200 sleep 10"
OWN_CGROUP = "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"


def set_hook(config_folder):
    hook = Path("/scratch/hooks/prepare")  # HTCondor refuses one in a folder that all may write.
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho 'HookStatusCode = 0'\n")
    hook.chmod(0o755)
    (config_folder / "10-hook.conf").write_text(f"PREPARED_HOOK_PREPARE_JOB = {hook}\n")


class HTCondorsOwnTests:
    """A class that has these gives job(), which takes the arguments of Job."""

    @classmethod
    def submit_own_tests(cls):
        cls.hog = cls.job(HOG, memory=50)
        cls.hooked = cls.job(HOG, 'MY.HookKeyword = "PREPARED"', memory=50)
        cls.escaping = cls.job(script="nohup env -i sleep 1234 >/dev/null 2>&1 & echo $!", memory=50)
        cls.isolated = cls.job(script=f"exec cat {OWN_CGROUP}/cgroup.procs", memory=50)
        cls.placed = cls.job(script="cat /proc/self/cgroup", memory=50)
        cls.detecting = cls.job(script="CONDOR_CONFIG=/dev/null condor_config_val DETECTED_MEMORY", memory=100)
        if HAS_RETRY_REQUEST_MEMORY:
            cls.retried = cls.job("hog 200", "retry_request_memory = 400mb", memory=50)

    def output_of(self, job):
        self.assert_completed(job)
        return job.read("out")

    def test_a_job_over_its_request_is_held_with_or_without_a_hook(self):
        for job in self.hog, self.hooked:
            self.assert_held_by_node(job, "Killed at its memory limit")

    def test_no_process_escapes(self):
        self.assertFalse(os.path.exists(f"/proc/{int(self.output_of(self.escaping))}"))

    def test_the_job_is_alone_in_its_cgroup(self):
        self.assertEqual(len(self.output_of(self.isolated).split()), 1)

    if not OLD:

        def test_its_cgroup_is_a_scope_in_a_slice(self):
            self.assertRegex(self.output_of(self.placed), r"\.slice/[^/]+\.scope\n$")

        def test_htcondors_tools_detect_its_limit(self):
            self.assertIn(int(self.output_of(self.detecting)), range(51, 200))

    if HAS_RETRY_REQUEST_MEMORY:

        def test_retry_request_memory_completes_it(self):
            self.assert_completed(self.retried, runs=2, RequestMemory=400)
