"""cgleash with more privilege than its job."""

import json
import os
import shutil
from pathlib import Path

from cgroups import JOB_ID, LIMIT_FILE, MOUNT
from harness import BIN, KILLED, MIB, sh, wait_until
from place import HOG, Place, as_root

STATUS = "cat /proc/self/status"
CAPABILITIES = ["CapInh", "CapPrm", "CapEff", "CapAmb"]
AS_JOB = f"setpriv --reuid {JOB_ID} --regid {JOB_ID} --clear-groups"
LENDING = f"{AS_JOB} --inh-caps +dac_override --ambient-caps +dac_override"


def status_of(run):
    return {key: value.split() for key, _, value in (line.partition(":") for line in run.stdout.splitlines())}


class AsRoot(Place):
    def setUp(self):
        super().setUp()
        self.cgroup = self.make_cgroup(self.outer, "roots")

    def for_user(self, options, command, **how):
        return self.cgleash(f"-m 64M --user job {options}", command, root=True, **how)


class Confinement(AsRoot):
    together = 2

    def test_the_job_can_neither_raise_its_limit_nor_leave(self):
        script = f"""own=$(echo {self.cgroup.path}/cgleash-*)
                     for file in $own/{LIMIT_FILE} $own/cgroup.procs $own/../cgroup.procs {MOUNT}/cgroup.procs; do
                       echo $$ >$file || echo refused
                     done
                     mkdir $own/below || echo refused; kill -9 $PPID || echo refused; exec {HOG}"""
        run = self.for_user("", sh(script))
        limits = self.assert_enforced(run, "memory-limit", KILLED).limits
        self.assertEqual((limits.hard_bytes, limits.changed_by_job), (64 * MIB, False))
        self.assertEqual(run.stdout.split(), ["refused"] * 6)
        self.assertEqual(run.stderr.count("Permission denied"), 5, run)

    def test_a_parent_that_the_user_owns_is_warned_of(self):
        self.cgroup.delegate()
        self.assert_mentions(self.for_user("", "workload exit 0").stderr, self.cgroup.name, "could leave")


class Privileges(AsRoot):
    together = 3

    @classmethod
    def setUpClass(cls):
        as_root(sh("echo physics:x:1600:job >>/etc/group"))

    def copy(self, program, mode=0o755):
        path = self.base / os.path.basename(program)
        shutil.copy(program, path)
        path.chmod(mode)
        return path

    def assert_powerless(self, run):
        status = status_of(run)
        self.assertEqual([int(status[name][0], 16) for name in CAPABILITIES], [0] * 4, run)
        return status

    def test_the_job_is_the_user_with_the_users_groups_and_no_capabilities(self):
        run = self.for_user(
            "", STATUS, through="setpriv --groups 0,4 --inh-caps +chown --ambient-caps +chown"
        )
        self.assertEqual(self.assert_enforced(run, "exited", 0).job.user, "job")
        status = self.assert_powerless(run)
        self.assertEqual((status["Uid"], status["Gid"]), (["1500"] * 4, ["1500"] * 4))
        self.assertEqual(status["Groups"], ["1500", "1600"])

    def test_numbers_need_no_account(self):
        status = self.assert_powerless(self.cgleash("--user 4000:4001", STATUS, root=True))
        self.assertEqual(
            [status[key] for key in ("Uid", "Gid", "Groups")], [["4000"] * 4, ["4001"] * 4, ["4001"]]
        )

    def test_root_as_the_user_has_no_capabilities_either(self):
        status = self.assert_powerless(self.cgleash("--user root", STATUS, root=True))
        self.assertEqual(status["NoNewPrivs"], ["0"])

    def test_ambient_capabilities_make_the_cgroup_and_never_reach_the_job(self):
        run = self.cgleash("-m 64M", STATUS, through=LENDING, root=True)
        self.assert_enforced(run, "exited", 0)
        self.assert_powerless(run)

    def with_file_capabilities(self):
        self.launcher = [str(self.copy(BIN / "cgleash"))]
        as_root(["setcap", "cap_dac_override=ep", *self.launcher])

    def test_file_capabilities_make_the_cgroup_and_never_reach_the_job(self):
        self.with_file_capabilities()
        run = self.cgleash("-m 64M", STATUS)
        self.assertIn("TMPDIR", str(self.assert_enforced(run, "exited", 0).warnings))
        self.assert_powerless(run)

    def test_file_capabilities_open_no_file_that_the_caller_could_not(self):
        self.with_file_capabilities()
        self.assert_opens_nothing_of_roots()

    def test_ambient_capabilities_open_none_either(self):
        self.assert_opens_nothing_of_roots(through=LENDING, root=True)

    def assert_opens_nothing_of_roots(self, **how):
        (self.base / "roots").mkdir()
        kept = self.base / "roots/file"
        kept.write_text("kept")
        kept.chmod(0o600)
        for option in "--report", "--timeline", "--config":
            run = self.cgleash([option, kept], "workload say started", report=False, **how)
            self.assertEqual((run.status, run.stdout, kept.read_text()), (125, "", "kept"), run)
            self.assertIn("Permission denied", run.stderr)
        kept.parent.chmod(0o700)
        run = self.cgleash(["--input", kept], "workload exit 0", **how)
        self.assertIsNone(run.report.job.input_bytes)
        self.assertIn("Permission denied", run.stderr)

    def test_file_capabilities_are_set_aside_while_the_config_is_opened(self):
        self.with_file_capabilities()
        self.script("mkfifo pipe.conf")
        run = self.start("--config pipe.conf", "workload exit 0")
        waits_in = Path(f"/proc/{run.pid}/wchan")
        wait_until(lambda: waits_in.read_text() in ("wait_for_partner", "fifo_open"), waits_in.read_text)
        status = Path(f"/proc/{run.pid}/status").read_text()
        (self.folder / "pipe.conf").write_text("memory = 64M\n")
        self.assert_enforced(run.wait(), "exited", 0)
        self.assertRegex(status, r"CapPrm:\s0+2\nCapEff:\s0+\n")

    def test_file_capabilities_write_no_report_in_a_folder_that_the_caller_has_lost(self):
        self.with_file_capabilities()
        self.script("mkdir out")
        run = self.start("-m 64M", "workload say ready wait-file gate", report="out/r.json").expect("ready")
        run.report_path.unlink()
        os.chown(run.report_path.parent, 0, 0)
        self.write("gate", "")
        self.assertEqual((run.wait().status, os.listdir(run.report_path.parent)), (0, []))
        self.assertIn("Permission denied", run.stderr)

    def test_no_new_privs_stops_a_setuid_program_that_otherwise_works(self):
        command = [self.copy("/usr/bin/id", 0o4755), "-u"]
        self.assertEqual(self.for_user("", command).stdout, "0\n")
        self.assertEqual(self.for_user("--no-new-privs", command).stdout, "1500\n")

    def test_it_refuses_to_run_setuid_or_setgid(self):
        for mode in 0o4755, 0o2755:
            self.launcher = [str(self.copy(BIN / "cgleash", mode))]
            run = self.cgleash("-m 64M", "workload say started")
            self.assertEqual((run.status, run.stdout, run.report_path.exists()), (125, "", False))
            self.assertIn("setuid", run.stderr)


class SharedHistory(AsRoot):
    """The user 4000 shares a history with the job's user, who is in the group 1600 too."""

    def setUp(self):
        super().setUp()
        self.base.chmod(0o755)
        self.history = self.base / "history"
        self.history.mkdir()

    def as_user(self, number, command):
        become = f"setpriv --reuid {number} --regid {number} --groups 1600"
        run = self.spawn(f"{become} {command}", root=True, umask=0o022).wait()
        self.assertEqual(run.status, 0, run)
        return run

    def record_both(self):
        for user, size in (4000, 90), (JOB_ID, 20):
            options = f"--enforce poll -m 200M --history {self.history} --label a"
            self.as_user(user, f"cgleash {options} workload hog {size} sleep 1")

    def advised_mebibytes(self):
        run = self.as_user(JOB_ID, f"cgleash-report advise {self.history} --label a --format mib")
        self.assertEqual(run.stderr, "")
        return int(run.stdout)

    def test_where_all_may_write_each_user_reads_only_their_own_and_root_reads_all(self):
        self.history.chmod(0o1777)
        self.record_both()
        self.assertLess(self.advised_mebibytes(), 90)
        summary = f"cgleash-report summary {self.history} --format json"
        run = self.as_user(JOB_ID, summary)
        self.assertEqual(run.stderr, "cgleash-report: passed over 1 private file of other users.\n")
        self.assertEqual([json.loads(text)["groups"][0]["jobs"] for text in (run.stdout, self.as_user(0, summary).stdout)], [1, 2])

    def test_a_group_shares_its_runs(self):
        os.chown(self.history, 0, 1600)
        self.history.chmod(0o2770)
        self.record_both()
        self.assertGreater(self.advised_mebibytes(), 90)


class PlantedLinks(AsRoot):
    """The job's user owns self.folder, where root is told to write."""

    together = 3

    def setUp(self):
        super().setUp()
        self.roots = self.base / "roots"
        self.roots.mkdir()
        self.precious = self.roots / "precious"
        self.precious.write_text("kept")

    def assert_untouched(self):
        self.assertEqual((os.listdir(self.roots), self.precious.read_text()), (["precious"], "kept"))

    def assert_written_in_place(self, job="workload exit 0"):
        self.assert_verdict(self.for_user("--timeline t", job, report="r"), "exited", 0)
        self.assert_untouched()
        self.assertFalse((self.folder / "r").is_symlink())

    def test_a_symbolic_link_is_replaced(self):
        self.script(f"ln -s {self.precious} r; ln -s {self.roots}/new t")
        self.assert_written_in_place()
        self.assertTrue((self.folder / "t").read_text().startswith("seconds,"))

    def test_a_hard_link_is_replaced(self):
        for name in "rt":
            os.link(self.precious, self.folder / name)
        self.assert_written_in_place()

    def test_a_pipe_is_replaced_and_not_waited_for(self):
        self.script("mkfifo r t")
        self.assert_written_in_place()

    def test_a_link_that_the_running_job_makes_is_not_followed(self):
        self.assert_written_in_place(sh(f"ln -sf {self.precious} r && ln -sf {self.precious} t"))

    def test_a_link_among_the_folders_is_refused(self):
        self.script(f"ln -s {self.roots} out")
        for option in "--report", "--timeline":
            run = self.for_user(f"{option} out/precious", "workload say started", report=False)
            self.assertEqual((run.status, run.stdout), (125, ""))
            self.assertIn("link", run.stderr)
        self.assert_untouched()

    def test_a_folder_that_the_running_job_swaps_for_a_link_is_not_followed(self):
        self.script("mkdir out")
        self.for_user("", sh(f"mv out moved; ln -s {self.roots} out"), report="out/precious")
        self.assert_untouched()
        self.assertEqual(self.read_report("moved/precious").verdict, "exited")

    def test_roots_own_link_is_followed(self):
        link = Path("/run", self.base.name)
        link.symlink_to(self.roots)
        self.addCleanup(link.unlink)
        self.assert_verdict(self.for_user("", "workload exit 0", report=link / "r"), "exited", 0)
        self.assertTrue((self.roots / "r").exists())
