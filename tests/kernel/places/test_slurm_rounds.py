"""Following the advice under Slurm: no round is killed, and the request ends near what the node needs."""

import re
import threading
from pathlib import Path

from harness import MIB, wait_until
from place import as_root, manual_block
from slurm import ENDINGS, PAGE, SlurmCase, job_cgroups

FIRST_LINE = "#!/usr/bin/env -S cgleash --history history --report r -- sh\n"
EACH = "cgleash --history history --report r --"
RANKS = Path(__file__).resolve().parents[2] / "programs/ranks.c"


def hog(size):
    return f"workload hog {size} sleep 3"


class Truth(threading.Thread):
    """The most that any job's cgroup holds and the kernel cannot drop, read as root."""

    def __init__(self):
        super().__init__()
        self.most, self.done = 0, threading.Event()
        self.start()

    def run(self):
        while not self.done.wait(0.25):
            for cgroup in job_cgroups():
                try:
                    stat = {key: int(size) for key, size in map(str.split, (cgroup / "memory.stat").open())}
                except OSError:
                    continue
                self.most = max(self.most, stat["anon"] + stat["shmem"] + stat["kernel"] - stat["slab_reclaimable"])


class RoundsCase(SlurmCase):
    def in_rounds(self, request, play_round, cpus=1):
        """The first round has `request`. Each returns the advice, which the next three follow."""
        truth = Truth()
        self.addCleanup(truth.join)
        self.addCleanup(truth.done.set)
        requests = [request]
        for _ in range(4):
            known = len(ENDINGS.read_text()) if ENDINGS.exists() else 0
            requests.append(play_round(requests[-1]))
            wait_until(lambda: not as_root("squeue -h"), "the jobs to end")
            self.assertEqual(set(re.findall(r"JobState=(\w+)", ENDINGS.read_text()[known:])), {"COMPLETED"}, requests)
        self.assertEqual({one.partition("=")[0] for one in requests}, {request.partition("=")[0]})
        last = int(re.search(r"\d+", requests[-1])[0]) * cpus
        print(f"     {' '.join(requests)}; the need is {truth.most / MIB:.0f} MiB")
        self.assertLessEqual(last, 1.5 * truth.most / MIB + 32, requests)

    def follow(self, options, script, request="--mem=900M", cpus=1):
        """Follows the report's own advice, if one report tells of the whole job, and then that from the history."""

        def play(request):
            job = self.submit(f"{request} {options}", script)
            wait_until(lambda: not as_root(f"squeue -h -j {job}"), "the job to end")
            return self.advice(learnt)

        for learnt in (True,) if self.nodes != SlurmCase.nodes or "--array" in options else (False, True):
            self.script("rm -rf history")
            self.in_rounds(request, play, cpus)

    def advice(self, learnt):
        if learnt:
            return self.script("cgleash-report advise history --format sbatch").stdout.strip()
        return re.search(r"--mem[a-z-]*=\d+M", self.show("r").partition(" Advice ")[2])[0]


class Rounds(RoundsCase):
    def test_a_plain_program(self):
        self.follow("", f"exec {EACH} {hog(100)}")

    def test_srun_inside_cgleash(self):
        self.follow("-n4", f"{EACH} srun {hog(60)}")

    def test_srun_outside_cgleash(self):
        self.follow("-n4", f"srun {EACH} {hog(60)}")

    def test_a_script_of_several_steps(self):
        self.follow("-n2", f"{FIRST_LINE}set -e; {hog(50)}; srun {hog(90)}; srun -n1 {hog(20)}")

    def test_uneven_ranks_that_end_at_different_times(self):
        rank = "exec workload sleep $SLURM_PROCID hog $((10 + 50 * SLURM_PROCID)) sleep $((1 + SLURM_PROCID))"
        self.follow("-n4", f"srun {EACH} sh -c '{rank}'")

    def test_memory_for_each_cpu(self):
        self.follow("-n2 -c2", f"{FIRST_LINE}srun {hog(100)}", "--mem-per-cpu=250M", cpus=4)

    def test_steps_that_each_get_their_cpus_share(self):
        steps = f"for i in 1 2; do srun -n1 --exact {hog(120)} & done; wait -n && wait -n"
        self.follow("-n2", FIRST_LINE.replace("sh\n", "bash\n") + steps, "--mem-per-cpu=500M", cpus=2)

    def test_a_step_with_one_cpu_of_four_keeps_enough(self):
        script = f"{FIRST_LINE}srun -n1 --exact {hog(100)}"
        self.assertEqual(self.run_job("-n4 --mem-per-cpu=400M", script), ("COMPLETED", ""))
        for option in self.advice(False), self.advice(True):
            self.assertRegex(option, r"--mem-per-cpu=1\d\dM")
            self.assertEqual(self.run_job(f"-n4 {option}", script), ("COMPLETED", ""))

    def test_an_array(self):
        task = hog("$((40 * SLURM_ARRAY_TASK_ID))")
        self.follow("--array=1-3", f"#!/usr/bin/env -S cgleash --history history sh\n{task}")


class AcrossNodes(RoundsCase):
    nodes = ("a", "b")

    def test_two_nodes(self):
        self.follow("-N2 -n4 --ntasks-per-node=2", f"srun {EACH} sh -c 'exec {hog('$((40 + 60 * SLURM_NODEID))')}'")


class Programs(RoundsCase):
    def follow_mpi(self, kind, launch):
        self.environment.update(TMPDIR="/tmp", HOME=str(self.base))
        self.script(f"mpicc.{kind} -o ranks {RANKS}")
        self.follow("-n3", f"{FIRST_LINE}{launch} ./ranks")

    def test_open_mpi(self):
        self.follow_mpi("openmpi", "mpirun.openmpi --bind-to none --oversubscribe -n 3")

    def test_mpich(self):
        self.follow_mpi("mpich", "mpirun.mpich -n 3")

    def test_snakemakes_cluster_jobs(self):
        self.environment["HOME"] = str(self.base)
        self.write("Snakefile", manual_block("rule ", PAGE))
        self.script("seq 500000 >input.dat")
        first, learn = manual_block("snakemake --cluster", PAGE).split("\n", 1)

        def play(request):
            self.script("rm -rf input.dat.gz .snakemake")
            self.spawn(["sh", "-ec", learn if (self.folder / "history").exists() else first]).wait(400)
            self.assertTrue((self.folder / "input.dat.gz").exists(), self.runs[-1])
            self.script("rm -r .snakemake")
            return "--mem=" + self.script("cgleash-report advise history --label pack").stdout.strip()

        self.in_rounds("--mem=1000M", play)
