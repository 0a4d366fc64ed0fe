"""A real Slurm, in a guest whose root has it."""

import re
import subprocess
from pathlib import Path

from cgroups import V1, Cgroup
from harness import wait_until
from place import Place, as_root

ENDINGS = Path("/scratch/slurm/endings")
SLURM_CONF = f"""\
ClusterName=test
SlurmctldHost=guest(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
MailProg=/bin/true
StateSaveLocation=/scratch/slurm/state
SlurmdSpoolDir=/scratch/slurm/spool
SlurmctldLogFile=/scratch/slurm/slurmctld.log
SlurmdLogFile=/scratch/slurm/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc={ENDINGS}
MessageTimeout=60
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=guest NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=all Nodes=guest Default=YES
"""
CGROUP_CONF = f"""\
CgroupPlugin=cgroup/{"v1" if V1 else "v2"}
IgnoreSystemd=yes
ConstrainRAMSpace=yes
ConstrainSwapSpace=yes
"""


def logs():
    return "".join(log.read_text()[-3000:] for log in Path("/scratch/slurm").glob("*.log"))


class SlurmCase(Place):
    more_config = ""

    @classmethod
    def setUpClass(cls):
        Path("/etc/slurm/slurm.conf").write_text(SLURM_CONF + cls.more_config)
        Path("/etc/slurm/cgroup.conf").write_text(CGROUP_CONF)
        for folder in "state", "spool":
            Path("/scratch/slurm", folder).mkdir(parents=True)
        # getaddrinfo gives Slurm no address on a machine whose only one is 127.0.0.1.
        as_root("ifconfig lo:1 127.0.0.2")
        if not V1:
            Cgroup().write("cgroup.subtree_control", "+memory +cpu +cpuset")
            Cgroup().make("system.slice")
        cls.start_accounting()
        for daemon in "slurmctld", "slurmd":
            cls.start(daemon, "-D")
        state = lambda: subprocess.run(["sinfo", "-ho%T"], capture_output=True, text=True, check=False).stdout
        wait_until(lambda: state() == "idle\n", lambda: f"the node: {logs()}")

    @classmethod
    def start_accounting(cls):
        """Most tests need none."""

    @classmethod
    def start(cls, *command):
        with open(f"/scratch/slurm/{command[0]}-output.log", "w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
        cls.addClassCleanup(process.wait)
        cls.addClassCleanup(process.kill)

    def submit(self, options, script):
        """Returns the job's id."""
        self.write("job.sh", script if script.startswith("#!") else f"#!/bin/sh\n{script}\n")
        return self.script(f"sbatch --parsable {options} job.sh").stdout.strip()

    def finish(self, job):
        """Returns the job's last state, and its output."""

        def ended():
            lines = ENDINGS.read_text().splitlines() if ENDINGS.exists() else []
            return [
                re.search(r"JobState=(\w+)", line)[1] for line in lines if line.startswith(f"JobId={job} ")
            ]

        return wait_until(ended, "the job to end")[0], (self.folder / f"slurm-{job}.out").read_text()
