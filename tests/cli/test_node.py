"""condor-node and real wrappers, under a made-up startd. tests/pool has them under a real one."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BIN, PATIENCE, wait_until
from made_up_node import MadeUpNode
from processes import descendants

MIB = 1 << 20


class Node(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(dir="/var/tmp")
        self.addCleanup(folder.cleanup)
        self.node = MadeUpNode(BIN.parent, Path(folder.name))
        self.addCleanup(self.node.stop)

    def start(self, slot, steps, **options):
        return self.node.start_job(slot, self.node.workload, *steps.split(), **options)

    def ad_with(self, name, slot, condition=lambda value: value != "undefined"):
        def found():
            of_slot = [ad for ad in self.node.ads if ad["SlotName"] == f'"slot{slot}@"']
            return next((ad for ad in of_slot if condition(ad[name])), None)

        return wait_until(found, lambda: f"{name} of slot {slot} in {self.node.ads}")

    def wait_for_need(self, slot, megabytes):
        return self.ad_with("CgleashJobNeedBytes", slot, lambda need: need.isdigit() and int(need) > megabytes * MIB)

    def kill_all_of(self, starter):
        processes = [one.pid for one in descendants(starter.pid)]
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in processes:
                os.kill(pid, number)

    def report_tool(self, *words):
        return subprocess.run([BIN / "cgleash-report", *words], capture_output=True, text=True, check=True).stdout

    def test_the_wrapper_waits_for_the_hold_and_the_ad_is_cleared_after_it(self):
        starter = self.start(1, "hog 100 sleep 600")
        ad = self.ad_with("CgleashHoldAt", 1)
        self.assertRegex(ad["CgleashHoldReason"], '^"cgleash: Killed at its memory limit of 64 MiB.* Try ')
        self.assertEqual((ad["CgleashHoldSubCode"], starter.poll()), ("102", None))
        starter.send_signal(signal.SIGUSR1)
        starter.wait(PATIENCE)
        wait_until(lambda: set(self.node.ads[-1].values()) == {'"slot1@"', "undefined"}, "an empty ad")
        self.assertEqual(list(self.node.reports.glob("*.node")), [])

    def test_no_wrapper_waits_where_the_startd_lacks_the_rules(self):
        self.assertEqual(self.start(1, "hog 100 sleep 600", holds=False).wait(PATIENCE), 137)

    def test_a_healthy_job_needs_no_node(self):
        self.node.node.send_signal(signal.SIGSTOP)
        self.assertEqual(self.start(1, "hog 10 sleep 1 exit 3").wait(PATIENCE), 3)
        self.node.node.kill()
        self.node.node.wait()
        self.assertEqual(self.start(2, "exit 4").wait(PATIENCE), 4)
        self.assertEqual({path.read_text() for path in self.node.folder.glob("dir_*/err")}, {""})

    def test_a_process_under_no_starter_is_not_heard(self):
        self.start(1, "hog 20 sleep 600")
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stranger:
            stranger.connect(str(self.node.socket))
            stranger.settimeout(PATIENCE)
            self.assertEqual(stranger.recv(1), b"")
        self.assertEqual(self.wait_for_need(1, 20)["CgleashHoldAt"], "undefined")

    def test_every_reader_sees_the_end_of_a_run_whose_wrapper_was_killed(self):
        starter = self.start(1, "hog 20 say secret sleep 600")
        self.wait_for_need(1, 20)
        self.kill_all_of(starter)
        (record,) = wait_until(lambda: list(self.node.reports.glob("*.node")), "the record")
        self.assertNotIn("secret", record.read_text())
        report = record.with_suffix("")
        self.assertEqual(json.loads(report.read_text())["verdict"], "running")
        for paths in [self.node.reports], [report], [report, record]:
            (group,) = json.loads(self.report_tool("summary", "--format=json", *paths))["groups"]
            self.assertEqual((group["name"][:8], group["verdicts"]), ("workload", {"lost": 1}))
        for command in "show", "why", "list":
            self.assertIn("lost", self.report_tool(command, report))

    def test_the_report_in_the_sites_folder_follows_the_need(self):
        self.start(1, "hog 20 sleep 600")

        def need():
            reports = [json.loads(path.read_text()) for path in self.node.reports.glob("*.json")]
            return [report["memory"]["need_bytes"] or 0 for report in reports]

        wait_until(lambda: sum(need()) > 20 * MIB, "a need in the report")

    def test_a_node_that_is_stopped_takes_its_figures_back(self):
        self.start(1, "hog 20 sleep 600")
        self.wait_for_need(1, 20)
        self.node.node.terminate()
        wait_until(lambda: self.node.ads[-1]["CgleashJobNeedBytes"] == "undefined", "an empty ad")

    def test_a_node_that_starts_again_finds_the_jobs_that_run_and_those_that_died(self):
        living, dying = self.start(1, "hog 20 sleep 600"), self.start(2, "hog 20 sleep 600")
        wait_until(lambda: len(list(self.node.socket.parent.glob("running/*"))) == 2, "both to be remembered")
        self.node.node.kill()
        self.node.node.wait()
        self.kill_all_of(dying)
        self.node.ads.clear()
        self.node.start_node()
        self.wait_for_need(1, 20)
        living.send_signal(signal.SIGUSR1)
        living.wait(PATIENCE)
        wait_until(lambda: not self.node.socket.with_name("running").exists(), "the node to forget both")
        self.assertEqual([path.name for path in self.node.reports.glob("*.node")], ["job_dir_1_run1.json.node"])
