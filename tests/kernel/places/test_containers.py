"""cgleash as PID 1 of a real container. self.outer stands for the batch system's cgroup around it."""

import json
import signal

from cgroups import JOB_ID, V1, Cgroup
from harness import BIN, MIB, sh, wait_until, words
from place import HOG, KERNEL, Place, as_root
from processes import descendants

SIGKILLED = 137  # As crun passes it on.


class Containers(Place):
    def contain(self, arguments, *, writable, limit=256, namespace=True, user=0, seccomp=None):
        """Starts `cgleash ARGUMENTS` in a container that has no capabilities."""
        bundle = self.base / f"bundle-{len(self.runs)}"
        (bundle / "rootfs").mkdir(parents=True)
        for name in "bin", "lib", "lib64":
            (bundle / "rootfs" / name).symlink_to(f"usr/{name}")
        self.folder.chmod(0o777)
        self.container = f"{self.outer.name}/container-{len(self.runs)}"
        binds = {"/usr": "ro", str(BIN): "ro", str(self.folder): "rw"}
        mounts = [
            ("/proc", "proc", "proc", []),
            ("/dev", "tmpfs", "tmpfs", []),
            ("/sys", "sysfs", "sysfs", ["ro"]),
        ]
        mounts += [("/sys/fs/cgroup", "cgroup", "cgroup", ["rw" if writable else "ro"])]
        mounts += [(path, "bind", path, ["rbind", mode]) for path, mode in binds.items()]
        report = f"report-{len(self.runs)}.json"
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs"},
            "process": {
                "args": ["cgleash", "--report", report, *words(arguments)],
                "env": [f"PATH={BIN}:/usr/bin"],
                "cwd": str(self.folder),
                "user": {"uid": user, "gid": user},
                "capabilities": {},
                "noNewPrivileges": True,
            },
            "mounts": [dict(zip(("destination", "type", "source", "options"), mount)) for mount in mounts],
            "linux": {
                "namespaces": [{"type": kind} for kind in ["pid", "mount"] + ["cgroup"] * namespace],
                "cgroupsPath": self.container,
                "resources": {"memory": {"limit": limit * MIB, "swap": limit * MIB}},
                **({"seccomp": seccomp} if seccomp else {}),
            },
        }
        (bundle / "config.json").write_text(json.dumps(config))
        name = f"{self.base.name}-{len(self.runs)}"
        crun = [
            "crun",
            "--cgroup-manager=cgroupfs",
            "run",
            "--bundle",
            bundle,
            "--pid-file",
            bundle / "pid",
            name,
        ]
        self.pid_file = bundle / "pid"
        return self.spawn(crun, root=True, report=report, cgroup=Cgroup())

    def init(self):
        return self.read_pid(self.pid_file)

    def assert_polled_kill_at_a_visible_limit(self, run):
        # Cgroup v1 tells which limit ran out only to those who can write. But if the kernel took the supervisor
        # too, the front may be able to show that the job alone had filled that limit.
        supervisor_was_killed = run.report.job.user_seconds is None
        is_shown = not V1 or (supervisor_was_killed and run.report.verdict == "outer-limit")
        return self.assert_enforced(run, "outer-limit" if is_shown else "outside-memory", SIGKILLED, "poll")


class AsInit(Containers):
    together = 3

    def test_it_reaps_orphans_and_passes_signals_on(self):
        script = """for n in 1 2 3; do workload daemon pid orphans exit 0; done
                    exec workload count TERM count USR1 say ready wait-signal USR1 wait-signal TERM exit 43"""
        run = self.contain(["-m", "64M", *sh(script)], writable=False).expect("ready")
        wait_until(
            lambda: [one.name for one in descendants(self.init())].count("workload") == 1, "the reaping"
        )
        self.assertNotIn("Z", [one.state for one in descendants(self.init())])
        for number in signal.SIGUSR1, signal.SIGTERM:
            as_root(["kill", f"-{number}", self.init()])
            run.expect(f"signal {number}")
        self.assert_verdict(run.wait(), "exited", 43)
        self.assertEqual(run.stdout.count("signal"), 2)

    def test_it_reaps_the_orphans_of_a_command_that_was_run_in_the_container(self):
        run = self.contain("-m 64M workload say ready sleep 600", writable=False).expect("ready")
        as_root(f"nsenter --target {self.init()} --pid {BIN}/workload daemon pid {self.folder}/orphan exit 0")
        self.read_pid("orphan")
        wait_until(
            lambda: [one.name for one in descendants(self.init())].count("workload") == 1, "the reaping"
        )
        as_root(["kill", self.init()])
        self.assert_verdict(run.wait(), "signaled", 128 + signal.SIGTERM)


class Enforcement(Containers):
    together = 3

    def test_with_writable_cgroups_the_kernel_enforces(self):
        run = self.contain(f"-m 64M {HOG}", writable=True).wait()
        report = self.assert_enforced(run, "memory-limit", SIGKILLED)
        self.assertEqual(report.limits.outer, {"cgroup": "/", "bytes": 256 * MIB})

    def test_a_seccomp_filter_that_forbids_new_system_calls_changes_nothing(self):
        rule = {"names": ["clone3", "faccessat2", "kcmp"], "action": "SCMP_ACT_ERRNO"}
        seccomp = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
        run = self.contain(f"-m 64M {HOG}", writable=True, seccomp=seccomp).wait()
        self.assert_enforced(run, "memory-limit", SIGKILLED)

    def test_with_read_only_cgroups_it_polls_and_says_so(self):
        run = self.contain(f"-m 64M {HOG}", writable=False, user=JOB_ID).wait()
        report = self.assert_enforced(run, "memory-limit", SIGKILLED, "poll")
        self.assertEqual(report.limits.outer, {"cgroup": "/", "bytes": 256 * MIB})
        self.assertIn("read-only", run.stderr)

    def test_with_writable_cgroups_a_kill_at_the_containers_limit_names_it(self):
        run = self.contain(f"-m 1G {HOG}", writable=True, limit=64).wait()
        report = self.assert_enforced(run, "outer-limit", SIGKILLED)
        self.assertEqual(report.limits.outer, {"cgroup": "/", "bytes": 64 * MIB})

    def test_with_read_only_cgroups_a_kill_at_the_containers_limit_is_counted(self):
        run = self.contain(f"-m 1G {HOG}", writable=False, limit=64).wait()
        report = self.assert_polled_kill_at_a_visible_limit(run)
        self.assertEqual(report.limits.outer, {"cgroup": "/", "bytes": 64 * MIB})

    def test_check_reads_the_containers_limit_and_knows_that_it_cannot_see_further(self):
        for writable, enforcement in (True, KERNEL), (False, "poll"):
            survey = self.read_survey(self.contain("--check --report-format json", writable=writable).wait())
            self.assertEqual((survey.enforcement, survey.limits_hidden), (enforcement, True))
            self.assertEqual(survey.enclosing_limits, [{"cgroup": "/", "bytes": 256 * MIB}])


class UnderBatchLimit(Containers):
    """A generous container under a smaller limit of the batch system's."""

    together = 3

    def outgrow(self, **how):
        self.outer.limit(64)
        return self.contain(f"-m 512M {HOG}", limit=1024, **how).wait()


class UnderBatchLimitV2(UnderBatchLimit):
    def test_a_namespace_hides_the_limit_so_the_kill_is_outside_memory(self):
        self.assert_enforced(self.outgrow(writable=True), "outside-memory", SIGKILLED)

    def test_the_same_under_polling(self):
        self.assert_enforced(self.outgrow(writable=False), "outside-memory", SIGKILLED, "poll")

    def test_without_a_namespace_the_limit_is_named(self):
        report = self.assert_polled_kill_at_a_visible_limit(self.outgrow(writable=False, namespace=False))
        self.assertEqual(report.limits.outer, {"cgroup": self.outer.name, "bytes": 64 * MIB})


class UnderBatchLimitV1(UnderBatchLimit):
    def assert_named(self, report):
        self.assertEqual(report.limits.outer, {"cgroup": self.outer.name, "bytes": 64 * MIB})
        self.assert_mentions(report.summary, self.outer.name, "64 MiB")

    def test_the_report_names_the_outer_cgroup_and_its_figure(self):
        run = self.outgrow(writable=True, namespace=False)
        self.assert_named(self.assert_enforced(run, "outer-limit", SIGKILLED))

    def test_it_names_them_with_read_only_cgroups_too(self):
        run = self.outgrow(writable=False, namespace=False)
        self.assert_named(self.assert_polled_kill_at_a_visible_limit(run))

    def test_a_namespace_hides_the_name_but_not_the_figure(self):
        report = self.assert_enforced(self.outgrow(writable=True), "outer-limit", SIGKILLED)
        self.assertEqual(report.limits.outer, {"cgroup": None, "bytes": 64 * MIB})
