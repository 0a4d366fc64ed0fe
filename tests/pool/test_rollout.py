"""The commands of docs/htcondor.md, as they are printed, on a node that has a wrapper and rules of its own."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from pool import COMPLETED, CONFIG, DYNAMIC, HOLD_AT_SLOT, NATIVE_HOLD, PREFIX, SHIPPED, SITE, WRAPPER
from pool import Job, PoolCase, follow, tool, wait_for_daemon, wait_until

REPORTS = Path("/var/log/cgleash")
WATCHED = CONFIG, SITE, Path("/etc/tmpfiles.d")


def program(name, text):
    path = Path("/scratch", name)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def files():
    return {path: path.is_file() and path.read_text() for top in WATCHED for path in (top, *top.rglob("*")) if path.exists()}


def set_up(*words, status=0):
    done = subprocess.run(["cgleash-condor", *words], capture_output=True, text=True)
    assert done.returncode == status, done
    return done.stdout + done.stderr


class BareNode(PoolCase):
    node = False

    def setUp(self):
        shutil.rmtree(SITE, ignore_errors=True)
        shutil.copytree(PREFIX, "/usr/local", dirs_exist_ok=True)
        os.environ["PATH"] += ":/usr/local/bin"
        (CONFIG / "starter.conf").unlink(missing_ok=True)

    def site_has(self, text, name="20-site.conf"):
        (CONFIG / name).write_text(text + "\n")
        self.addCleanup((CONFIG / name).unlink, missing_ok=True)


class RollOut(BareNode):
    def test_measure_read_enforce_and_undo(self):
        self.site_has(f"""USER_JOB_WRAPPER = {program("own-wrapper", 'echo site; "$@"')}""")
        before = files()
        self.assertIn("own-wrapper", follow("1. Measure"))
        wait_for_daemon("schedd", "JOB_TRANSFORM_NAMES", lambda names: "cgleash" in names)
        node_socket = Path(tool("condor_config_val", "CGLEASH_NODE_SOCKET").strip())
        wait_until(node_socket.exists, "condor-node")
        greedy, beyond_slot = Job("hog 80 sleep 2", DYNAMIC, memory=40), Job("sleep 2 hog 200", DYNAMIC, memory=128)
        self.assert_completed(greedy, ChirpCgleashLimitMB=None)
        self.assertEqual(greedy.read("out"), "site\n")
        self.assert_held(beyond_slot, NATIVE_HOLD)
        wait_until(lambda: list(REPORTS.glob("*.node")), "the node's record")

        results = follow("2. Read the results")
        self.assertRegex(results, r"(?m)^job 40 8\d$")
        self.assertRegex(results, rf"(?m)^ *{beyond_slot.id}\.0 .*memory-limit")

        follow("3. Enforce")
        self.assertIn("There is nothing to change.", set_up("enforce"))
        fitting, hog = Job("hog 270", DYNAMIC, memory=256), Job("hog 290", DYNAMIC, memory=256)
        flocked = Job("hog 290", DYNAMIC, "MY.CgleashHolds = false", memory=256)
        self.assert_completed(fitting, ChirpCgleashLimitMB=282, MemoryProvisioned=256)
        self.assertIn("(RequestMemory 256 MiB + 10% margin).", self.assert_held(hog, HOLD_AT_SLOT).HoldReason)
        self.assert_held_by_node(flocked, "Killed at its memory limit of 282 MiB")
        ask = "condor_status", "-af", "CgleashEnforcement"
        wait_until(lambda: set(tool(*ask).split()) == {"cgroup-v2"}, lambda: tool(*ask), pause=2)

        follow("Lending spare memory")
        borrower = Job("hog 400", DYNAMIC, memory=256)
        self.assert_completed(borrower, ChirpCgleashLimitMB=282)
        (SITE / "conf.d/loans.conf").unlink()

        self.assertIn(f"The reports stay in {REPORTS}.", follow("4. Undo"))
        self.assertEqual(files(), before)
        self.assertEqual(list(Path("/scratch/condor").rglob("*cgleash*")), [])
        self.assertIn("There is nothing to change.", set_up("undo"))
        wait_for_daemon("schedd", "JOB_TRANSFORM_NAMES", lambda names: "cgleash" not in names)
        job = Job("hog 80", DYNAMIC, memory=40)
        self.assert_ad(job, job.settled(), JobStatus=COMPLETED, ChirpCgleashVerdict=None, CgleashHolds=None)
        self.assertEqual(job.read("out"), "site\n")

        # Last, because the clock's jumps could upset the pool.
        self.assertEqual([self.reports_left_after(days) for days in (29, 31)], [7, 0])

    def reports_left_after(self, days):
        """Only a clock that is set back gives a file an old time of change."""
        jump = days * 86400
        reports = {path: path.read_bytes() for path in REPORTS.iterdir()}
        time.clock_settime(time.CLOCK_REALTIME, time.time() - jump)
        try:
            for path, text in reports.items():
                path.unlink()
                path.write_bytes(text)
        finally:
            time.clock_settime(time.CLOCK_REALTIME, time.time() + jump)
        tool("systemd-tmpfiles", "--clean", SHIPPED / "tmpfiles.conf")
        return len(os.listdir(REPORTS))


class Clashes(BareNode):
    def setUp(self):
        super().setUp()
        self.addCleanup(set_up, "undo")

    def test_check_and_a_dry_run_change_nothing(self):
        before = files()
        self.assertIn("Nothing clashes.", set_up("check"))
        self.assertIn(f"would write {CONFIG}/99-cgleash.conf", set_up("enforce", "--dry-run"))
        self.assertEqual(files(), before)
        set_up("trial")
        during = files()
        self.assertIn("is in a trial", set_up("check"))
        self.assertIn("would remove", set_up("undo", "--dry-run"))
        self.assertEqual(files(), during)

    def test_the_sites_docker_is_chained(self):
        own = program("own-docker", 'echo "site docker $*"')
        self.site_has(f"DOCKER = {own}")
        self.assertIn(f"The site's DOCKER, {own} ({CONFIG}/20-site.conf, line 1)", set_up("check"))
        for command in "trial", "enforce", "enforce":
            set_up(command)
            ours = tool("condor_config_val", "DOCKER").strip()
            self.assertEqual((Path(ours).name, tool(ours, "-v")), ("condor-docker", "site docker -v\n"))
        self.site_has(f"DOCKER = sudo {own}")
        self.assertIn("Docker jobs run without cgleash", set_up("enforce"))
        self.assertEqual(tool("condor_config_val", "DOCKER"), f"sudo {own}\n")

    def test_the_sites_memory_holds_and_limit_are_named_and_kept(self):
        self.site_has("""use POLICY : Hold_If_Memory_Exceeded
            CGROUP_MEMORY_LIMIT_POLICY = custom
            CGROUP_HARD_MEMORY_LIMIT_EXPR = Memory * 3
            SLOT_TYPE_2_PREEMPT = false
            SYSTEM_PERIODIC_HOLD @=end
              JobStatus == 2 &&
              MemoryUsage > RequestMemory
            @end""")
        said = set_up("check", status=1)
        place = f"{CONFIG}/20-site.conf, line"
        for words in (f"PREEMPT ({place} 1) ends jobs", f"Memory * 3 ({place} 3), stays",
                      f"SLOT_TYPE_2_PREEMPT ({place} 4)", f"SYSTEM_PERIODIC_HOLD ({place} "):
            self.assertIn(words, said)
        self.assertIn("Memory * 3", set_up("enforce"))
        self.assertEqual(tool("condor_config_val", "CGROUP_HARD_MEMORY_LIMIT_EXPR"), "Memory * 3\n")

    def test_a_mistake_or_a_line_that_would_replace_ours_stops_the_roll_out(self):
        (SITE / "conf.d").mkdir(parents=True)
        for path, text, words in (
            (CONFIG / "20-site.conf", "no such line", f"Line 1 while reading config source {CONFIG}/20-site.conf"),
            (CONFIG / "99-site.conf", "USER_JOB_WRAPPER = /bin/env", f"WRAPPER is set at {CONFIG}/99-site.conf, line 1"),
            (CONFIG / "99-site.conf", "PREEMPT = false", f"PREEMPT is set at {CONFIG}/99-site.conf, line 1"),
            (CONFIG / "20-site.conf", "USER_JOB_WRAPPER = /no/such", "/no/such cannot be run"),
            (CONFIG / "60-site.conf", "JOB_TRANSFORM_NAMES = own", f"NAMES is set at {CONFIG}/60-site.conf, line 1"),
            (SITE / "conf.d/private.conf", "margin = 5%", "private.conf is closed to other users"),
            (SITE / "conf.d/site.conf", "marign = 5%", "site.conf, line 1: there is no key"),
            (SITE / "conf.d/zone.conf", "enforce = poll", "would enforce limits in a trial"),
        ):
            path.write_text(text + "\n")
            path.chmod(0o600 if "private" in path.name else 0o644)
            before = files()
            said = [set_up(command, status=1) for command in ("check", "trial")]
            after = files()
            path.unlink()
            self.assertEqual(([words in one for one in said], after), ([True, True], before), said)

    def test_check_names_what_has_changed_since_the_roll_out_and_undo_what_it_leaves(self):
        set_up("enforce")
        self.site_has(f"USER_JOB_WRAPPER = {program('new-wrapper', 'exec $@')}")
        self.assertRegex(set_up("check", status=1), "out of date.*chain = /scratch/new-wrapper")
        set_up("enforce")
        self.assertIn("Nothing clashes.", set_up("check"))
        self.site_has((SHIPPED / "access-point.conf").read_text(), "access-point.conf")
        self.assertIn(f"JOB_TRANSFORM_cgleash at {CONFIG}/access-point.conf", set_up("undo", status=1))

    def test_a_copy_that_jobs_cannot_reach_is_not_rolled_out(self):
        private = Path("/scratch/private")
        private.mkdir(mode=0o700)
        shutil.copytree(PREFIX, private / "cgleash")
        done = subprocess.run([private / "cgleash/bin/cgleash-condor", "trial"], capture_output=True, text=True)
        self.assertEqual((done.returncode, f"{private} is closed to other users" in done.stdout), (1, True), done)

    def test_a_node_that_was_set_up_by_hand_is_told_to_run_the_set_up_again_and_loses_nothing(self):
        by_hand = f"USER_JOB_WRAPPER = {WRAPPER}\nMY_OWN = 1"
        self.site_has(by_hand, "99-cgleash.conf")
        self.addCleanup((CONFIG / "99-cgleash.conf~").unlink)
        (SITE / "conf.d").mkdir(parents=True)
        (SITE / "conf.d/limits.conf").write_text("margin = 50%\n")
        self.assertIn('run "cgleash-condor enforce"', set_up("check", status=1))
        self.assertIn("99-cgleash.conf~", set_up("enforce"))
        self.assertIn("Nothing clashes.", set_up("check"))
        self.assertEqual((CONFIG / "99-cgleash.conf~").read_text(), by_hand + "\n")
        self.assertEqual(tool("condor_config_val", "CGROUP_HARD_MEMORY_LIMIT_EXPR"), "ceiling(Memory * 1.5) + 32\n")
        set_up("undo")
        self.assertEqual(list(SITE.rglob("*.conf")), [SITE / "conf.d/limits.conf"])
