"""The site's own wrapper, what a job sets for itself, and what the node says of itself."""

import json
from pathlib import Path

from cgroups import V1
from pool import NODE_HOLD_WITHOUT_BLAME, OUR_HOLD, SNIPPET, TRANSFER, WORKLOAD, WRAPPER
from pool import Job, PoolCase, set_site, set_starter, tool, wait_until


def site_wrapper(name, text):
    path = Path("/scratch", name)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return f"chain = {path}\n"


class Chain(PoolCase):
    def test_a_site_wrapper_without_exec_runs_inside_the_limit_and_loses_no_hold(self):
        set_site(site_wrapper("no-exec", 'export SITE=here; "$@"; status=$?; echo after; exit $status'))
        hog = Job("hog 200")
        job = Job("\"'a b' c\"", 'MY.CgleashReport = "report"', script='echo "$SITE:$1:$2"; exit 3')
        self.assert_held_by_node(hog, "Killed at its memory limit")
        self.assert_completed(job, 3)
        self.assertEqual(job.read("out"), "here:a b:c\nafter\n")
        self.assertEqual(json.loads(job.read("report"))["job"]["command"], [str(job.folder / "script"), "a b", "c"])

    def test_a_site_wrapper_that_still_calls_ours_makes_no_loop(self):
        set_site(site_wrapper("calls-ours", f'[ -n "$_CONDOR_JOB_PIDS" ] || echo site; {WRAPPER} "$@"'))
        job = Job("pid FOLDER/pid wait-file GATE exit 3")
        job.started()
        self.assertIn("inside", job.condor("ssh_to_job", "echo inside"))
        job.gate.touch()
        self.assert_completed(job, 3)
        self.assertEqual(job.read("out"), "site\n")

    def test_no_job_runs_without_a_site_wrapper_that_is_missing(self):
        set_site("chain = /no/such/wrapper\n")
        shared = Job(script="echo ran")
        streamed = Job("", TRANSFER, "stream_output = true", "stream_error = true", script="echo ran")
        with_policy = Job("", TRANSFER, SNIPPET, script="echo ran")
        for job in shared, streamed:
            self.assert_held_by_node(job, ".*/no/such/wrapper", NODE_HOLD_WITHOUT_BLAME)
        self.assertRegex(self.assert_held(with_policy, (3, 0)).HoldReason, "^cgleash: .*/no/such/wrapper")
        for job in shared, streamed, with_policy:
            self.assertIn('"/no/such/wrapper"', job.read("err"), str(job))
            self.assertEqual(job.read("out"), "")


class JobSettings(PoolCase):
    policy = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        pilot = f"{WORKLOAD} hog 200 sleep 600; echo payload $?; {WORKLOAD} hog 20; echo payload $?"
        cls.pilot = Job("", 'MY.CgleashOnOom = "process"', "MY.CgleashMemory = 100", script=pilot)
        cls.plain = Job("", "MY.CgleashMemory = 100", script=pilot)
        saving = f"trap 'echo saved; exit 0' USR1; {WORKLOAD} hog $1 sleep 600 & wait"
        cls.warned = Job("80", 'MY.CgleashSoft = "50%"', 'MY.CgleashWarnSignal = "USR1"', script=saving)
        cls.warned_late = Job("470", "MY.CgleashWarnSignal = 10", script=saving, memory=512)
        cls.mistaken = Job("exit 0", 'MY.CgleashSoft = "1G"', 'MY.CgleashOnOom = "never"')

    def test_a_pilot_loses_a_payload_and_lives(self):
        self.assert_completed(self.pilot)
        self.assertEqual(self.pilot.read("out"), "payload 137\npayload 0\n")
        self.assert_held(self.plain, OUR_HOLD)

    def test_a_job_gets_the_warning_that_it_asks_for(self):
        for job in self.warned, self.warned_late:
            self.assert_completed(job)
            self.assertEqual(job.read("out"), "saved\n")

    def test_a_bad_setting_is_named_and_the_job_keeps_its_limit(self):
        self.assertIn(self.assert_completed(self.mistaken).ChirpCgleashLimitMB, range(110, 129))
        for name in "CgleashSoft", "CgleashOnOom":
            self.assertIn(f"{name} is ignored", self.mistaken.read("err"))


class NodeCheck(PoolCase):
    def test_the_startd_publishes_what_a_job_gets(self):
        for site, starter, expected in (
            ("", "", "cgroup-v1" if V1 else "cgroup-v2"),
            ("enforce = off", "", "none"),
            ("", "BASE_CGROUP =", "poll"),
        ):
            set_site(site)
            set_starter(starter)
            tool("condor_reconfig", "-daemon", "startd")
            job = Job("exit 0", 'MY.CgleashReport = "report"')
            job.settled()
            self.assertEqual(json.loads(job.read("report"))["limits"]["enforcement"], expected)
            ask = ["condor_status", "-constraint", "SlotID == 9", "-af", "CgleashEnforcement"]
            wait_until(lambda: tool(*ask).strip() == expected, lambda: tool(*ask), pause=2)
        set_starter()
        tool("condor_reconfig", "-daemon", "startd")
