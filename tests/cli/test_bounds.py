"""Polling kills only on a lower bound, finds peaks, and says what it cannot see."""

import os
from pathlib import Path

from harness import KILLED, MIB, Case, sh

WORKERS = """
import multiprocessing, time
def work(barrier):
    held = b"x" * (100 << 20)
    barrier.wait()
    time.sleep(1)
time.sleep(4)
barrier = multiprocessing.Barrier(4)
workers = [multiprocessing.Process(target=work, args=(barrier,)) for _ in range(4)]
for worker in workers: worker.start()
for worker in workers: worker.join()
"""
# Thousands of descriptors make the first look at them a costly one.
PIPES_AFTER_MANY_FILES = """
import os, time
files = [os.open("/dev/null", os.O_RDONLY) for _ in range(3000)]
time.sleep(1)
pipes = [os.pipe() for _ in range(500)]
held = b"x" * (1 << 20)
time.sleep(4)
"""
# Root may read any process's map, unless it has no capabilities.
UNPRIVILEGED = ["setpriv", "--bounding-set", "-all"] if os.geteuid() == 0 else []


def failing(call):
    return ["strace", "-f", "-o", "/dev/null", "--seccomp-bpf", f"-etrace={call}", f"-einject={call}:error=EPERM"]


class Bounds(Case):
    backend = "poll"

    def assert_needs(self, run, mebibytes):
        report = self.assert_verdict(run, "exited", 0)
        self.assert_near(report.memory.need_bytes, mebibytes, run)
        return report

    def test_forks_that_hide_their_maps_are_not_killed_for_what_they_share(self):
        run = self.cgleash("-m 300M", "workload hog 100 hide fork 8 sleep 1", through=UNPRIVILEGED)
        self.assert_needs(run, 100)
        self.assert_only_a_bound(run, "hide their memory")

    def test_they_are_killed_for_what_each_takes_itself(self):
        run = self.cgleash("-m 300M", "workload hog 100 hide fork 8 hog 50 sleep 600", through=UNPRIVILEGED)
        self.assert_verdict(run, "memory-limit", KILLED)

    def test_processes_with_one_address_space_count_once_even_without_kcmp(self):
        for through in [], failing("kcmp"):
            job = "workload hog 10 clones 4 grow 90 2 clones 4 sleep 0.5 exit 0"
            self.assert_needs(self.cgleash("-m 150M", job, through=through, env={"ASAN_OPTIONS": "detect_leaks=0"}), 100)

    def test_a_vfork_counts_once(self):
        job = "import os\nheld = b'x' * (100 << 20)\nfor _ in range(500): os.waitpid(os.posix_spawn('/bin/true', ['t'], {}), 0)"
        report = self.assert_verdict(self.cgleash("-m 150M", ["python3", "-c", job]), "exited", 0)
        self.assertLess(report.memory.need_bytes, 115 * MIB)

    def test_workers_that_come_after_a_quiet_time_are_found(self):
        run = self.cgleash("-m 8G", ["python3", "-c", WORKERS])
        self.assertEqual(self.assert_needs(run, 410).memory.need_is, "sampled")

    def test_children_of_a_process_with_many_threads_are_found(self):
        self.assert_needs(self.cgleash("-m 1G", "workload threads 500 sleep 1 fork 2 hog 40 sleep 1"), 121)

    def test_pages_that_forks_copy_are_found_though_no_resident_size_changes(self):
        for _ in range(3):
            self.assert_needs(self.cgleash("", "workload hog 300 fork 4 sleep 0.5 dirty meet 5 sleep 1"), 1500)

    def test_freed_pages_that_forks_share_hide_nothing(self):
        run = self.cgleash("-m 200M", "workload hog 150 free-lazily fork 8 hog 100 sleep 600")
        self.assert_verdict(run, "memory-limit", KILLED)

    def test_pipes_are_found_although_an_earlier_look_was_costly(self):
        job = ["prlimit", "--nofile=4096", "python3", "-c", PIPES_AFTER_MANY_FILES]
        self.assert_only_a_bound(self.cgleash("-m 800M", job), "pipes")

    def test_an_ordinary_job_is_told_to_ask_for_less(self):
        report = self.assert_needs(self.cgleash("-m 800M", "workload hog 100 sleep 1"), 100)
        self.assertEqual((report.memory.need_is, report.advice.request_bytes), ("sampled", 160 * MIB))

    def test_a_job_that_failed_or_was_interrupted_keeps_its_request(self):
        for ending in "exit 1", "raise TERM":
            report = self.cgleash("-m 800M", f"workload hog 20 {ending}").report
            self.assertEqual((report.memory.need_is, report.advice.request_bytes), ("at-least", 800 * MIB))

    def test_a_mapped_working_set_is_in_the_advice_but_is_no_need(self):
        report = self.assert_needs(self.cgleash("-m 1G", "workload hog 8 write data 200 thrash data 1"), 8)
        self.assert_near(report.memory.mapped_bytes, 200)
        self.assertEqual(report.advice.request_bytes, 256 * MIB)

    def test_a_runtime_that_cannot_see_the_limit_is_given_its_flag(self):
        self.write("Nap.java", "class Nap { public static void main(String[] a) throws Exception { Thread.sleep(500); } }")
        nap = ["-e", "setTimeout(() => {}, 500)"]
        for job, flag in (["java", "Nap.java"], "-Xmx256m"), (["node", *nap], "--max-old-space-size=256"):
            self.assertIn(flag, self.cgleash("-m 512M", job).stderr)
            self.assertEqual(self.cgleash("-m 512M", [job[0], flag, *job[1:]]).stderr, "")

    def test_a_heap_option_that_java_does_not_read_changes_nothing(self):
        self.write("Nap.java", "class Nap { public static void main(String[] a) throws Exception { Thread.sleep(500); } }")
        run = self.cgleash("-m 512M", "java Nap.java -Xmx4g", env={"JAVA_OPTS": "-Xmx4g"})
        self.assertIn("-Xmx256m", run.stderr)
        self.assertIn("25% of the limit", run.report.advice.text)


class UnseenWork(Case):
    """A request is lowered only for a run that has shown all that it must cover."""

    JOB = "workload hog 100 sleep 1"

    def test_a_client_is_named_wherever_it_is_in_the_tree(self):
        for client in "srun", "mpiexec.hydra", "tmux: client", "ssh", "docker":
            script = f"workload name '{client}' sleep 1.5 & {self.JOB}; wait"
            report = self.assert_only_a_bound(self.cgleash("-m 800M", sh(script)), f"it ran {client[:3]}")
            self.assertIn(client[:3], report.advice.text)

    def test_a_client_that_is_not_known_by_name_only_waits(self):
        self.assert_only_a_bound(self.cgleash("-m 800M", "workload hog 3 sleep 1"), "waited")
        self.assertIsNone(self.cgleash("", "workload hog 3 sleep 1").report.advice)

    def test_a_small_job_that_works_is_no_client(self):
        for work in "burn 1", "write data 70 sleep 1":
            run = self.cgleash("-m 800M", f"workload hog 3 {work}")
            self.assertLess(run.report.advice.request_bytes, 32 * MIB, run)

    def test_several_ranks_or_nodes_and_a_restart(self):
        slurm = {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "800"}
        for options, variables, reason in (
            ("", {**slurm, "SLURM_NTASKS": "4"}, "4 tasks"),
            ("-m 800M", {**slurm, "OMPI_COMM_WORLD_SIZE": "4"}, "4 tasks"),
            ("", {**slurm, "SLURM_JOB_NUM_NODES": "2"}, "2 nodes"),
            ("-m 800M", {"PBS_JOBID": "7", "PBS_NODEFILE": str(self.write("nodes", "a\na\nb\n"))}, "2 nodes"),
            ("-m 200M", {**slurm, "SLURM_RESTART_COUNT": "1"}, "checkpoint"),
        ):
            self.assert_only_a_bound(self.cgleash(options, self.JOB, env=variables), reason)

    def test_a_lone_task_and_one_with_a_limit_of_its_own_are_told_to_ask_for_less(self):
        for options, tasks in ("", "1"), ("-m 200M", "4"):
            variables = {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "800", "SLURM_NTASKS": tasks}
            self.assertEqual(self.cgleash(options, self.JOB, env=variables).report.advice.request_bytes, 160 * MIB)


class OwnCosts(Case):
    """What the launcher uses is never the job's."""

    def test_a_long_command_line(self):
        run = self.cgleash("-m 8M", ["workload", "sleep", "0.3", "exit", "0", *["x"] * 150_000])
        memory = self.assert_verdict(run, "exited", 0).memory
        self.assertEqual([process.name for process in memory.largest_processes], ["workload"])
        self.assertLess(memory.need_bytes, 4 * MIB)

    def test_its_processor_time_passing_a_soft_limit(self):
        run = self.start("-m 256M", "workload hog 100 pid job wait-file go")
        supervisor = Path(f"/proc/{self.read_pid('job')}/stat").read_text().split()[3]
        # The kernel then signals the supervisor at its next tick on the processor.
        self.spawn(f"prlimit --pid {supervisor} --cpu=0:").wait()
        raised = lambda: "Max cpu time              1 " in Path(f"/proc/{supervisor}/limits").read_text()
        for _ in range(3000):
            if raised():
                break
            self.spawn(sh(f"for i in $(seq 200); do kill -CHLD {supervisor}; done")).wait()
        self.assertTrue(raised())
        self.write("go", "")
        self.assert_verdict(run.wait(), "exited", 0)

    def test_a_hard_limit_on_it_gets_a_warning(self):
        run = self.cgleash("-m 64M", "workload exit 0", through=["prlimit", "--cpu=5"])
        self.assert_mentions(run.stderr, "processor time", "5 s")
