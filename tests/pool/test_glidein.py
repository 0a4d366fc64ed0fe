"""A startd that is not root joins the pool, set up as docs/htcondor.md prints it."""

import os
import shutil
import subprocess
from pathlib import Path

from cgroups import Cgroup
from own_tests import HTCondorsOwnTests, set_hook
from pool import NODE_HOLD_WITHOUT_BLAME, OLD, PREFIX, TRANSFER, USERS
from pool import Job, PoolCase, follow, set_site, tool, wait_until

PILOT = USERS["other"]
OWN_LINES = """
LOCAL_DIR = {home}
DAEMON_LIST = MASTER STARTD
MASTER_NAME = {name}
STARTD_NAME = {name}
Glidein = "{name}"
STARTD_ATTRS = Glidein
START = TARGET.Glidein =?= MY.Glidein
NUM_CPUS = 4
MEMORY = 2000
SLOT_TYPE_1 = 100%
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_1_PARTITIONABLE = true
SEC_USE_FAMILY_SESSION = false
ALLOW_DAEMON = *
ALLOW_ADMINISTRATOR = *
USER_JOB_WRAPPER = {home}/own-wrapper
"""


class GlideinCase(PoolCase):
    node = False
    lines = ""
    cgroup = None

    @classmethod
    def job(cls, steps="", *lines, **options):
        where = f'MY.Glidein = "{cls.__name__}"\nrequirements = TARGET.Glidein =?= MY.Glidein'
        return Job(steps, TRANSFER, where, *lines, **options)

    @classmethod
    def logs(cls):
        return "\n".join((cls.home / "log" / name).read_text()[-2500:] for name in ("MasterLog", "StartLog"))

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        set_site("chain = /the/machines/config/is/not/the/pilots\n")
        # Deeper than the address of a socket can be.
        home = cls.home = Path("/scratch", cls.__name__, "glide_" + "x" * 100)
        for name in "log spool execute lock run".split():
            (home / name).mkdir(parents=True)
        shutil.copytree(PREFIX, home / "cgleash")
        (home / "own-wrapper").write_text('#!/bin/sh\necho pilot >&2; exec "$@"\n')
        (home / "own-wrapper").chmod(0o755)
        shared = Path(__file__).with_name("condor_config").read_text().split("# More than the guest has")[0]
        shared = shared.replace("LOCAL_CONFIG_DIR = /etc/condor/config.d\n", "")
        (home / "condor_config").write_text(shared + OWN_LINES.format(home=home, name=cls.__name__) + cls.lines)
        tool("chown", "-R", f"{PILOT}:{PILOT}", home)
        cls.environment = {"PATH": f"{home}/cgleash/bin:{os.environ['PATH']}", "CONDOR_CONFIG": f"{home}/condor_config"}
        cls.said = follow("Flocking and glideins", user="other", env=cls.environment)
        set_hook(home / "config.d")
        enter = f"echo 0 >{cls.cgroup.path}/cgroup.procs && " if cls.cgroup else ""
        start = f"{enter}exec setpriv --reuid={PILOT} --regid={PILOT} --clear-groups condor_master -f"
        master = subprocess.Popen(["sh", "-c", start], env=cls.environment)
        cls.addClassCleanup(master.wait)
        cls.addClassCleanup(master.terminate)
        wait_until(lambda: cls.__name__ in tool("condor_status", "-af", "Glidein"), cls.logs, 2)


class WithNoCgroup(GlideinCase):
    def test_each_job_gets_the_true_reason_and_the_pilots_wrapper(self):
        hog, healthy = self.job("hog 200 sleep 600", memory=100), self.job("hog 30 sleep 1", memory=100)
        self.assert_held_by_node(hog, r"Killed at its memory limit of 110 MiB \(RequestMemory 100 MiB \+ 10% margin\)")
        self.assert_completed(healthy)
        self.assertEqual(healthy.read("err"), "pilot\n")
        self.assertIn("HTCondor is not running here", self.said)
        self.assertIn("memory-limit", tool(PREFIX / "bin/cgleash-report", "list", self.home / "log/cgleash"))

        (self.home / "cgleash/etc/cgleash/cgleash.conf").write_text("time = 2s\n")
        self.assert_held_by_node(self.job("sleep 600"), "Ended at its time limit", NODE_HOLD_WITHOUT_BLAME)


class WithCgroups(HTCondorsOwnTests, GlideinCase):
    lines = "CREATE_CGROUP_WITHOUT_ROOT = true\n"

    @classmethod
    def setUpClass(cls):
        top = Cgroup().make("pilot")
        Cgroup().write("cgroup.subtree_control", "+memory +pids +cpu +io")
        cls.cgroup = top.make("daemons")
        tool("chown", "-R", f"{PILOT}:{PILOT}", top.path)
        super().setUpClass()
        cls.submit_own_tests()


if OLD:  # It makes no cgroup without root.
    del WithCgroups
