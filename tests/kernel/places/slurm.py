"""A real Slurm, in a guest whose root has it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from cgroups import MOUNT, V1, Cgroup
from harness import PATIENCE, Record, wait_until
from place import MANUAL, Place, as_root

HOME = Path("/scratch/slurm")
ENDINGS = HOME / "endings"
PAGE = MANUAL.with_name("slurm.md")
SLURM_CONF = f"""\
ClusterName=test
SlurmctldHost=guest(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
MailProg=/bin/true
StateSaveLocation={HOME}/state
SlurmdSpoolDir={HOME}/spool-%n
SlurmdPidFile={HOME}/%n.pid
SlurmctldLogFile={HOME}/slurmctld.log
SlurmdLogFile={HOME}/slurmd-%n.log
JobCompType=jobcomp/filetxt
JobCompLoc={ENDINGS}
MessageTimeout=60
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
PartitionName=all Nodes=ALL Default=YES
"""
CGROUP_CONF = f"""\
CgroupPlugin=cgroup/{"v1" if V1 else "v2"}
IgnoreSystemd=yes
ConstrainRAMSpace=yes
ConstrainSwapSpace=yes
"""


def logs():
    return "".join(log.read_text()[-1000:] for log in HOME.glob("*.log"))


def job_cgroups():
    """On cgroup v2."""
    found = MOUNT.glob("system.slice/*slurmstepd.scope/*/")
    return [path for path in found if path.is_dir() and path.name not in ("system", "slurmd")]


def node_states():
    return subprocess.run(["sinfo", "-Nho%T"], capture_output=True, text=True, check=False).stdout.split()


class SlurmCase(Place):
    more_config = ""
    more_cgroup_config = ""
    nodes = ("guest",)

    @classmethod
    def setUpClass(cls):
        nodes = "".join(
            f"NodeName={name} NodeHostname=guest NodeAddr=127.0.0.1 Port={7001 + i} CPUs=8 RealMemory=16000\n"
            for i, name in enumerate(cls.nodes)
        )
        Path("/etc/slurm/slurm.conf").write_text(nodes + SLURM_CONF + cls.more_config)
        Path("/etc/slurm/cgroup.conf").write_text(CGROUP_CONF + cls.more_cgroup_config)
        cls.plug_in(None)
        shutil.rmtree(HOME, ignore_errors=True)
        for folder in "state", *(f"spool-{name}" for name in cls.nodes):
            (HOME / folder).mkdir(parents=True)
        # getaddrinfo gives Slurm no address on a machine whose only one is 127.0.0.1.
        as_root("ifconfig lo:1 127.0.0.2")
        if not V1:
            (MOUNT / "system.slice").mkdir(exist_ok=True)
            # Slurm 22.05 overlooks the last controller in the list, so that must not be memory.
            for name in "/", "/system.slice":
                Cgroup(name).write("cgroup.subtree_control", "+memory +cpu +cpuset +pids")
        cls.start_accounting()
        cls.start("slurmctld", "-D")
        for name in cls.nodes:
            cls.start("slurmd", "-D", "-N", name)
        wait_until(lambda: node_states() == ["idle"] * len(cls.nodes), lambda: f"the nodes: {logs()}")

    @classmethod
    def start_accounting(cls):
        """Most tests need none."""

    @classmethod
    def start(cls, *command):
        with open(HOME / f"{command[0]}-output.log", "a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
        cls.addClassCleanup(process.wait)
        cls.addClassCleanup(process.kill)

    @classmethod
    def plug_in(cls, options):
        """For the steps that start from now on. None takes the plugin out."""
        line = "" if options is None else f"optional {os.environ['SPANK_PLUGIN']} {options}\n"
        Path("/etc/slurm/plugstack.conf").write_text(line)

    def submit(self, options, script):
        """Returns the job's id."""
        self.write("job.sh", script if script.startswith("#!") else f"#!/bin/sh\n{script}\n")
        return self.script(f"sbatch --parsable {options} job.sh").stdout.strip()

    def ending(self, job, patience=PATIENCE):
        """Slurm's record of the job, once it has ended."""

        def ended():
            lines = ENDINGS.read_text().splitlines() if ENDINGS.exists() else []
            return [line for line in lines if line.startswith(f"JobId={job} ")]

        return Record(re.findall(r"(\w+)=(\S*)", wait_until(ended, "the job to end", patience)[0]))

    def finish(self, job, patience=PATIENCE):
        """Returns the job's last state, and its output."""
        return self.ending(job, patience).JobState, (self.folder / f"slurm-{job}.out").read_text()

    def run_job(self, options, script):
        return self.finish(self.submit(options, script))

    def summary(self, paths):
        """The one group that cgleash-report makes of these reports."""
        text = self.script(f"cgleash-report summary {paths} --wide --format json").stdout
        (group,) = json.loads(text, object_hook=Record).groups
        return group

    def show(self, paths):
        """On one line."""
        return " ".join(self.script(f"cgleash-report show {paths}").stdout.split())
