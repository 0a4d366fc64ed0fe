"""One HTCondor pool for all the tests of a guest, with cgleash installed as its manual says.

A class sets up the node and submits its jobs at once; each test then waits for one job's ad, as condor_q
or condor_history shows it.
"""

import functools
import json
import os
import re
import shutil
import subprocess
import time
import unittest
import zlib
from pathlib import Path

from cgroups import JOB_ID, V1, Cgroup, require_guest

require_guest()

BUILD = Path(os.environ["CGLEASH_BIN"]).parent
PREFIX = BUILD / "tests/pool/prefix"
SHIPPED = next(PREFIX.rglob("access-point.conf")).parent
WRAPPER = next(PREFIX.rglob("condor-wrapper"))
SITE = Path(re.search(r"^CGLEASH_CONFIG_DIR:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1])
LOCAL = Path("/scratch/condor")
CONFIG = Path("/etc/condor/config.d")
WORKLOAD = Path("/scratch/workload")
SNIPPET = f"include : {SHIPPED}/holds.sub"
RETRY = f"include : {SHIPPED}/retry.sub"
DYNAMIC = "MY.Dynamic = true"
# Transfer doubles a job's cost, so only some have it. After a failed one, 23.9's starter keeps its slot
# until it is killed.
TRANSFER = "should_transfer_files = YES\njob_max_vacate_time = 1"
USERS = {"job": JOB_ID, "other": JOB_ID + 1}
UPDATED = "033"  # The event of an attribute that is set at once.
RUNNING, REMOVED, COMPLETED, HELD, SUSPENDED = 2, 3, 4, 5, 7
EXECUTING, TERMINATED, ABORTED, WAS_SUSPENDED, WAS_HELD, RELEASED = "001", "005", "009", "010", "012", "013"
PATIENCE = 600  # Seconds; only a failing test waits so long.


def tool(*argv, user=None, **options):
    if user:
        options.update(user=USERS[user], group=USERS[user], extra_groups=[])
        options.setdefault("env", {"PATH": os.environ["PATH"], "USER": user, "HOME": f"/home/{user}"})
    done = subprocess.run(argv, capture_output=True, text=True, errors="replace", timeout=PATIENCE, **options)
    if done.returncode != 0:
        raise AssertionError(f"{argv} gave {done.returncode}: {done.stdout}{done.stderr}")
    return done.stdout


def follow(heading, **options):
    """Runs the commands under this heading of the manual, and returns what they print."""
    section = (Path(__file__).parents[2] / "docs/htcondor.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return tool("sh", "-ec", "".join(re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S)), **options)


# Programs from elsewhere come before Debian's.
EXTRA = Path(os.environ.get("POOL_PROGRAMS") or "/usr")
os.environ["PATH"] = f"{EXTRA}/sbin:{EXTRA}/bin:{os.environ['PATH']}"
VERSION = tuple(map(int, tool("condor_master", "-version").split()[1].split(".")))
# HTCondor 23.9 acts on any kill by the kernel, and holds the job only if it had reached 90% of its slot.
OLD = VERSION < (24,)
HAS_RETRY_REQUEST_MEMORY = VERSION >= (25,)
KEEPS_VACATE_REASON = VERSION >= (25, 4)
NATIVE_HOLD = (34, 102 if VERSION >= (24, 12) or (24, 0, 12) <= VERSION < (24, 1) else 0)
OUR_HOLD = (3, 102)
NODE_HOLD = (21, 102)
NODE_HOLD_WITHOUT_BLAME = (21, 0)
HOLD_AT_SLOT = NODE_HOLD if OLD else OUR_HOLD  # Under the policy, for a limit near the slot's size.


def wait_until(condition, what, pause=0.3):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {PATIENCE} s for {what() if callable(what) else what}")
        time.sleep(pause)
    return value


@functools.cache
def start(*more_config):
    for name in "log spool execute lock run".split():
        (LOCAL / name).mkdir(parents=True)
        shutil.chown(LOCAL / name, "condor", "condor")
    shutil.copy(Path(__file__).with_name("condor_config"), "/etc/condor/condor_config")
    shutil.rmtree(CONFIG)
    CONFIG.mkdir()
    daemons = [f"{name} = {shutil.which('condor_' + name.lower())}" for name in "SCHEDD STARTD SHADOW STARTER".split()]
    (CONFIG / "00-pool.conf").write_text("\n".join([*daemons, *more_config, ""]))
    (CONFIG / "node.conf").write_text(with_sum("NODE_SUM", node_files()))
    shutil.copy(BUILD / "bin/workload", WORKLOAD)
    with open("/etc/passwd", "a") as passwd:
        passwd.write(f"other:x:{USERS['other']}:{USERS['other']}::/scratch:/bin/sh\n")

    if not V1:
        Cgroup().write("cgroup.subtree_control", "+memory +pids +cpu +io")
    daemons = Cgroup("/condor.service/daemons").path
    daemons.mkdir(parents=True)
    tool("sh", "-c", f"echo 0 >{daemons}/cgroup.procs && exec condor_master")
    ready = "condor_status -af Name | grep -q . && condor_q"
    wait_until(lambda: subprocess.run(ready, shell=True, capture_output=True).returncode == 0, "the pool", 1)


def wait_for_daemon(daemon, knob, condition):
    ask = ["condor_config_val", f"-{daemon}", knob]
    wait_until(lambda: condition(subprocess.run(ask, capture_output=True, text=True).stdout), f"the {daemon}")


def with_sum(name, text):
    return f"{text}\n{name} = {zlib.crc32(text.encode())}\n"


def give(daemon, name, text):
    """Returns once the daemon runs with this as its file NAME.conf."""
    path, knob = CONFIG / f"{name}.conf", f"{name.upper()}_SUM"
    text = with_sum(knob, text)
    if path.exists() and path.read_text() == text:
        return
    path.write_text(text)
    tool("condor_reconfig", "-daemon", daemon)
    wait_for_daemon(daemon, knob, lambda value: value.strip() == text.split()[-1])


def set_policy(*files):
    """Gives the access point these files."""
    give("schedd", "policy", "".join(path.read_text() for path in files))


def node_files():
    return (SHIPPED / "execute-node.conf").read_text() + (SHIPPED / "startd-cron.conf").read_text()


def set_node(is_set_up=True, before="", after=""):
    """Gives the startd the shipped files, between the site's own lines."""
    give("startd", "node", f"{before}\n{node_files() * is_set_up}{after}".lstrip("\n"))


def set_starter(config="", wrapper=True):
    """Each starter reads its config anew."""
    (CONFIG / "starter.conf").write_text(f"USER_JOB_WRAPPER = {WRAPPER if wrapper else ''}\n{config}\n")


def set_site(main=None, **drop_ins):
    shutil.rmtree(SITE, ignore_errors=True)
    (SITE / "conf.d").mkdir(parents=True)
    # The emulated starter can be slow, with a dozen jobs on two processors.
    (SITE / "conf.d/patience.conf").write_text("chirp-timeout = 2m\n")
    if main is not None:
        (SITE / "cgleash.conf").write_text(main)
    for name, text in drop_ins.items():
        (SITE / f"conf.d/{name}.conf").write_text(text)


class Ad(dict):
    """An attribute that is missing or undefined is None."""

    def __getattr__(self, name):
        return self.get(name)

    @property
    def hold(self):
        return self.HoldReasonCode, self.HoldReasonSubCode

    def __str__(self):
        shown = re.compile("Chirp|Cgleash|Hold|Vacate|Exit|Num.*Starts|JobStatus|RequestMemory$")
        return str({name: value for name, value in self.items() if shown.search(name)})


class Queue:
    """The latest ad of each job. Asking takes a second here, so one answer serves all the jobs."""

    ads = {}
    expected = set()

    @classmethod
    def refresh(cls):
        queued = {ad["ClusterId"]: Ad(ad) for ad in json.loads(tool("condor_q", "-all", "-json") or "[]")}
        # A job's last state is history's to tell.
        cls.ads.update({id: ad for id, ad in queued.items() if ad.JobStatus not in (COMPLETED, REMOVED)})
        if gone := cls.expected - queued.keys():
            asked = ["-match", str(len(gone)), "-constraint", " || ".join(f"ClusterId == {id}" for id in gone)]
            for ad in json.loads(tool("condor_history", "-json", *asked) or "[]"):
                cls.ads[ad["ClusterId"]] = Ad(ad)
                cls.expected.discard(ad["ClusterId"])


class Job:
    """`steps` are the workload's, unless a script or another executable is given."""

    def __init__(self, steps="", *lines, memory=128, script=None, user="job"):
        Path("/scratch/jobs").mkdir(exist_ok=True)
        self.folder = Path(f"/scratch/jobs/{len(os.listdir('/scratch/jobs'))}")
        self.outputs = self.folder / "outputs"
        self.outputs.mkdir(parents=True)
        self.user = user
        program = WORKLOAD
        if script:
            program = self.folder / "script"
            program.write_text(script if script.startswith("#!") else f"#!/bin/sh\n{script}\n")
            program.chmod(0o755)
        for path in self.folder, self.outputs:
            os.chown(path, USERS[user], USERS[user])
        # The job may wait for this file.
        self.gate = self.folder / "gate"
        description = [
            f"executable = {program}",
            "transfer_executable = false",
            f"arguments = {steps}".replace("GATE", str(self.gate)).replace("FOLDER", str(self.folder)),
            f"initialdir = {self.outputs}",
            "output = out\nerror = err\nlog = ../log\nshould_transfer_files = NO\nrequest_disk = 10M",
            f"request_memory = {memory}" if memory else "",
            *lines,
            "queue\n",
        ]
        self.id = int(tool("condor_submit", "-terse", user=user, input="\n".join(description)).split(".")[0])
        Queue.expected.add(self.id)

    def read(self, name):
        path = self.outputs / name
        return path.read_text(errors="replace") if path.exists() else ""

    def __str__(self):
        shown = "".join(f"\n{name}: {self.read(name)[-1500:]}" for name in ("out", "err", "../log"))
        return f"job {self.id}: {Queue.ads.get(self.id)}\nevents: {' '.join(self.events())}{shown}"

    def events(self):
        return re.findall(r"^(\d{3}) \(", self.read("../log"), re.M)

    def until(self, condition, event):
        """The first ad that meets the condition, or else the job's last. The log says when to ask."""

        def seen():
            ad = Queue.ads.get(self.id)
            return ad if ad and (condition(ad) or ad.JobStatus in (COMPLETED, REMOVED)) else None

        def ask():
            events = self.events()
            due = {TERMINATED, ABORTED} & set(events) or events.count(event) > events.count(RELEASED)
            return seen() or (due and (Queue.refresh() or seen() or time.sleep(2)))

        return wait_until(ask, self.__str__)

    def settled(self, after_holds=0):
        """Waits until it has left the queue or is held."""
        return self.until(lambda ad: ad.JobStatus == HELD and ad.NumHolds > after_holds, WAS_HELD)

    def finished(self):
        """Waits until it has left the queue, through any holds."""
        return self.until(lambda ad: False, TERMINATED)

    def started(self):
        """Waits until the job has run "pid FOLDER/pid"."""
        wait_until(lambda: self.read("../pid") and EXECUTING in self.events(), self.__str__)
        return int(self.read("../pid").split()[-1])

    def condor(self, name, *words):
        # The schedd may hear that a job runs some time after it has started.
        options = ["-auto-retry"] * (name == "ssh_to_job")
        return tool(f"condor_{name}", *options, str(self.id), *words, user=self.user, cwd=self.folder)

    def release_with(self, memory):
        holds = self.settled().NumHolds
        self.condor("qedit", "RequestMemory", str(memory))
        self.condor("release")
        return self.settled(after_holds=holds)


class PoolCase(unittest.TestCase):
    policy = False  # Whether the access point has the shipped policy.
    node = True  # Whether the startd has the shipped files. Without them, only USER_JOB_WRAPPER is set.
    starter = ""  # More HTCondor config.
    pool = ()  # Config that the daemons start with. It must be the same for all the tests of a guest.
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        start(*cls.pool)
        set_policy(*[SHIPPED / "access-point.conf"] * cls.policy)
        set_site()
        set_starter(cls.starter)
        set_node(cls.node)
        cls.addClassCleanup(subprocess.run, ["condor_rm", "-all"], capture_output=True)

    def assert_ad(self, job, ad, runs=None, **expected):
        self.assertEqual({name: getattr(ad, name) for name in expected}, expected, str(job))
        if runs is not None:
            self.assertEqual(job.events().count(EXECUTING), runs, str(job))
        return ad

    def assert_completed(self, job, code=0, verdict="exited", **expected):
        expected = {"JobStatus": COMPLETED, "ExitCode": code, "runs": 1, **expected}
        return self.assert_ad(job, job.settled(), ChirpCgleashVerdict=verdict, **expected)

    def assert_held(self, job, hold, **expected):
        return self.assert_ad(job, job.settled(), JobStatus=HELD, hold=hold, runs=1, **expected)

    def assert_held_by_node(self, job, words, hold=NODE_HOLD, **expected):
        ad = self.assert_held(job, hold, **expected)
        self.assertRegex(ad.HoldReason, rf"^Error from slot\S+: cgleash: {words}")
        if hold != NODE_HOLD:
            self.assertNotRegex(ad.HoldReason, "Try |request_memory")
        return ad

    def held_for_good(self, job, **expected):
        """Waits until the reruns or the retries are over."""
        ad = job.until(lambda ad: ad.JobStatus == HELD and ad.ChirpCgleashAction == "hold", WAS_HELD)
        return self.assert_ad(job, ad, JobStatus=HELD, **expected)

    def assert_blameless(self, job, **expected):
        ad = self.held_for_good(job, HoldReasonSubCode=0, ChirpCgleashAdviceMB=None, **expected)
        # Where the starter would make its own hold, the node's comes first, and the startd signs that.
        self.assertRegex(ad.HoldReason, r"^(Error from \S+: )?cgleash: " if V1 or OLD else "^cgleash: ")
        self.assertNotRegex(ad.HoldReason, "Try |request_memory")
        return ad


class SmallNode(PoolCase):
    """A job in the slot of 1024 MiB meets a limit of 200 MiB above the slots first."""

    policy = True
    starter = "BASE_CGROUP = small"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        parent = Cgroup("/" if V1 else "/condor.service")
        if not (parent.path / "small").exists():
            parent.make("small").limit(200)
