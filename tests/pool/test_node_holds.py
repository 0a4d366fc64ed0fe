"""Holds with cgleash's reason from the execute node alone. The access point has nothing of ours."""

import json
from pathlib import Path

from pool import BUILD, COMPLETED, HAS_RETRY_REQUEST_MEMORY, HOLD_AT_SLOT, NODE_HOLD_WITHOUT_BLAME, OLD
from pool import TRANSFER, UPDATED, WORKLOAD, Job, PoolCase, SmallNode, set_node, set_site, tool, wait_until

AT_THE_GATE = "pid FOLDER/pid wait-file GATE"
KILLED = "Killed at its memory limit of "


class MainCases(PoolCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        set_site("base = request\nmargin = 10%\n")
        cls.large_slot = Job("hog 1185 sleep 600", "MY.SlotMB = 16000", memory=1000)
        cls.healthy = Job("hog 30 sleep 2 exit 3", memory=100)

    def test_the_hold_gives_the_request_and_margin_not_the_slot(self):
        words = KILLED + r"1100 MiB \(RequestMemory 1000 MiB \+ 10% margin\)\..* Try \d+ MiB"
        ad = self.assert_held_by_node(self.large_slot, words, MemoryProvisioned=16000)
        self.assertNotIn("16000", ad.HoldReason)
        # The ad has no attribute of ours, so the text must tell its readers the limit.
        ads = tool("condor_q", "-l", str(self.large_slot.id))
        (group,) = json.loads(tool(BUILD / "bin/cgleash-report", "summary", "-", "--format=json", input=ads))["groups"]
        self.assertEqual(group["highest_need"], {"bytes": 1100 << 20, "is": "more-than"})

    def test_a_healthy_job_costs_the_schedd_no_update(self):
        self.assertGreaterEqual(self.assert_completed(self.healthy, 3, NumHolds=None).ChirpCgleashNeedMB, 30)
        self.assertNotIn(UPDATED, self.healthy.events())

    def test_the_nodes_rules_do_not_make_the_schedd_tell_more_kinds_of_job_apart(self):
        waiting = Job("exit 0", "MY.SlotMB = 1")
        ask = "condor_q", str(waiting.id), "-af", "AutoClusterAttrs"
        names = wait_until(lambda: "SlotMB" in (found := tool(*ask)) and found, "the negotiator's list", 2)
        self.assertNotRegex(names, "(?i)Chirp|NumShadowStarts")


class EachEnding(PoolCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        set_site("base = request\nprocesses = 10\ncpu-time = 20s\n")
        talking = f"echo so far | tee partial; exec {WORKLOAD} hog 200"
        updates = "MY.WantRemoteUpdates = true"
        cls.shared = Job(script=talking)
        cls.streamed = Job("", TRANSFER, "stream_output = true", script=talking)
        cls.updating = Job("", TRANSFER, updates, script=talking)
        cls.with_own_rule = Job("hog 200", updates, "on_exit_hold = ExitCode =?= 4")
        cls.listing = Job("", TRANSFER, "transfer_output_files = result", script=talking)
        cls.own_signal = Job("hog 200", "hold_kill_sig = SIGUSR2", "success_exit_code = 0", "job_max_vacate_time = 0")
        if HAS_RETRY_REQUEST_MEMORY:
            cls.retried = Job("hog 80", "MY.SlotMB = 128", "retry_request_memory = 120", memory=50)
        cls.crowded = Job("fork 20 sleep 600")
        cls.spinning = Job("", TRANSFER, script="while :; do :; done")
        cls.missing = Job("", "executable = /no/such/program")

    def test_an_overrun_is_held_and_runs_again_when_it_is_released(self):
        self.assert_held_by_node(self.own_signal, KILLED, NumHolds=1)
        self.assertEqual(self.own_signal.release_with(256).ExitCode, 0)

    def test_output_comes_back_where_the_manual_says(self):
        for job, expected in (self.shared, "so far\n"), (self.streamed, "so far\n"), (self.listing, ""):
            self.assert_held_by_node(job, KILLED)
            self.assertEqual(job.read("out"), expected)

    def test_a_job_that_allows_updates_gets_its_files_back_and_later_completes(self):
        job = self.updating
        self.assertIn(f"cgleash: {KILLED}", self.assert_held(job, HOLD_AT_SLOT).HoldReason)
        if not OLD:
            self.assertEqual((job.read("out"), job.read("partial")), ("so far\n",) * 2)
        self.assert_ad(job, job.release_with(256), JobStatus=COMPLETED, ExitCode=0)
        self.assertIn("ExitCode", self.assert_held_by_node(self.with_own_rule, KILLED).OnExitHold)

    if HAS_RETRY_REQUEST_MEMORY:

        def test_retry_request_memory_completes_the_job(self):
            self.assert_completed(self.retried, runs=2, RequestMemory=120, NumHolds=None)

    def test_other_limits_are_named_and_not_taken_for_memory(self):
        self.assert_held_by_node(self.crowded, "Ended at its limit of 10 processes", NODE_HOLD_WITHOUT_BLAME)
        self.assert_held_by_node(self.spinning, "Ended at its CPU time limit of 20 s", NODE_HOLD_WITHOUT_BLAME)
        self.assertEqual({path.name for path in self.spinning.outputs.iterdir()} - {"out", "err"}, set())

    def test_a_job_that_cannot_be_executed_is_held_with_the_cause(self):
        self.assert_held_by_node(self.missing, ".*/no/such/program", NODE_HOLD_WITHOUT_BLAME)


class NoCgroup(PoolCase):
    starter = "BASE_CGROUP ="

    def test_a_polled_kill_is_held(self):
        self.assert_held_by_node(Job("hog 200 sleep 600"), KILLED + "128 MiB")


class LimitAboveTheSlot(SmallNode):
    policy = False

    def test_the_job_is_held_and_not_told_to_ask_for_more(self):
        job = Job("hog 300", *["retry_request_memory = 2000"] * HAS_RETRY_REQUEST_MEMORY, memory=1024)
        words = "Killed at the limit of 200 MiB on /.*small.* A larger request would not help"
        self.assert_held_by_node(job, words, NODE_HOLD_WITHOUT_BLAME)


class SitesOwnRules(PoolCase):
    RULES = """
    UNWELCOME = (TARGET.Unwelcome =?= true)
    use POLICY : WANT_HOLD_IF(UNWELCOME, 77, not welcome here)
    PREEMPT_VANILLA = $(PREEMPT) || (TARGET.Evicted =?= true && TARGET.NumShadowStarts == 1)
    MAXJOBRETIREMENTTIME = $(UNWELCOME) || TARGET.Evicted =?= true ? 0 : 100000
    WANT_SUSPEND = $(WANT_SUSPEND) && TARGET.Evicted =!= true
    """

    def test_they_work_beside_ours(self):
        set_node(before=self.RULES)
        hog, unwelcome = Job("hog 200"), Job("sleep 600", "MY.Unwelcome = true")
        evicted = Job("FOLDER", "MY.Evicted = true", script='[ -e "$1/ran" ] || { touch "$1/ran"; exec sleep 600; }')
        self.assert_held_by_node(hog, KILLED)
        self.assertIn("not welcome here", self.assert_held(unwelcome, (21, 77)).HoldReason)
        self.assert_completed(evicted, runs=2, NumHolds=None)

    def test_where_a_later_line_replaces_ours_the_wrapper_does_not_wait(self):
        set_node(after="PREEMPT = false")
        set_site("time = 1s\n")
        job = Job("sleep 600")
        self.assertLess(self.assert_completed(job, 124, "time-limit").RemoteWallClockTime, 200)


class Neighbours(PoolCase):
    def test_a_job_that_asks_for_a_hold_in_anothers_name_gets_it_itself(self):
        victim = Job(AT_THE_GATE)
        victim.started()
        slot, name = tool("condor_q", str(victim.id), "-af", "RemoteHost", "GlobalJobId").split()
        forger = f"""#!/usr/bin/python3
import socket, time
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as node:
    node.connect("{tool("condor_config_val", "CGLEASH_NODE_SOCKET").strip()}")
    node.send(b'''Id = "{victim.id}.0"\\nSlotName = "{slot}"\\nGlobalJobId = "{name}"\\nHasEnded = true
Hold = "cgleash: forged\\rSlotName = {slot}"''')
time.sleep(600)
"""
        self.assert_held_by_node(Job(script=forger), "forged", NODE_HOLD_WITHOUT_BLAME)
        victim.gate.touch()
        self.assert_completed(victim, NumHolds=None)

    def test_the_slots_next_job_is_not_held(self):
        hog, later = Job("hog 600", memory=512), Job("sleep 15", memory=512)
        first = self.assert_held_by_node(hog, KILLED)
        self.assert_completed(later, LastRemoteHost=first.LastRemoteHost, NumHolds=None)

    def test_a_node_that_is_restarted_during_the_job_still_holds_it(self):
        job = Job(f"{AT_THE_GATE} hog 200")
        job.started()
        tool("kill", "-KILL", tool("pgrep", "-x", "condor-node").strip())
        job.gate.touch()
        self.assert_held_by_node(job, KILLED)


class PeacefulRestart(PoolCase):
    """The startd stops its cron jobs at once, and lets its jobs run on."""

    starter = "STARTER_UPDATE_INTERVAL = 20\nBASE_CGROUP ="

    def test_a_job_is_still_held_and_after_its_release_is_not_held_again(self):
        job, healthy = Job(f"{AT_THE_GATE} hog 200 sleep 1"), Job(AT_THE_GATE)
        job.started()
        healthy.started()
        node = Path("/proc", tool("pgrep", "-x", "condor-node").strip())
        tool("condor_restart", "-peaceful", "-daemon", "startd")
        wait_until(lambda: not node.exists(), "the end of condor-node")
        job.gate.touch()
        self.assert_held_by_node(job, KILLED + "128 MiB")
        healthy.gate.touch()
        self.assert_completed(healthy, NumHolds=None)
        job.condor("qedit", "Args", '"sleep 30"')
        self.assert_ad(job, job.release_with(256), JobStatus=COMPLETED, ExitCode=0)
