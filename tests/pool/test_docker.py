"""Docker jobs, with Debian's Docker and docker.conf."""

import json
import shutil
import subprocess
from pathlib import Path

from cgroups import Cgroup
from pool import BUILD, COMPLETED, DYNAMIC, NATIVE_HOLD, OUR_HOLD, REMOVED, RETRY, SHIPPED, SNIPPET, TRANSFER
from pool import Job, PoolCase, set_site, tool, wait_until

REPORTS = Path("/scratch/reports")
HISTORY = REPORTS.with_name("docker-history")
DAEMON = "dockerd --data-root=/scratch/docker --iptables=false --ip6tables=false --exec-opt=native.cgroupdriver=cgroupfs"


def start_docker():
    Cgroup().write("cgroup.subtree_control", "+memory +pids +cpu +io +cpuset")
    tool("usermod", "-aG", "docker", "condor")
    with open("/scratch/dockerd.log", "w") as log:
        subprocess.Popen(DAEMON.split(), stdout=log, stderr=log)
    wait_until(
        lambda: subprocess.run(["docker", "version"], capture_output=True).returncode == 0,
        Path("/scratch/dockerd.log").read_text,
        pause=2,
    )
    image = Path("/scratch/image/bin")
    image.mkdir(parents=True)
    image.with_name("tmp").mkdir()
    image.with_name("tmp").chmod(0o1777)
    shutil.copy(BUILD / "bin/workload", image)
    tool("tar", "-cf", "/scratch/image.tar", "-C", image.parent, ".")
    tool("docker", "import", "-c", "ENV PATH=/bin", "/scratch/image.tar", "plain")
    own_command = "-c", 'ENTRYPOINT ["/bin/workload", "hog", "20"]', "-c", 'CMD ["exit", "7"]'
    tool("docker", "import", *own_command, "/scratch/image.tar", "with-entry-point")


def docker_job(steps, *lines, image="plain", executable="workload", **options):
    universe = f"universe = docker\ndocker_image = {image}\nexecutable = {executable}"
    return Job(steps, universe, TRANSFER, *lines, **options)


class Docker(PoolCase):
    pool = (SHIPPED / "docker.conf").read_text(), "DOCKER_PERFORM_TEST = false", "DOCKER_TRUST_LOCAL_IMAGES = true"

    @classmethod
    def setUpClass(cls):
        start_docker()
        super().setUpClass()
        for folder in REPORTS, HISTORY:
            folder.mkdir()
            folder.chmod(0o1733)

    def setUp(self):
        set_site(f"report-dir = {REPORTS}\nhistory = {HISTORY}\n")

    def limit_all_containers(self, megabytes):
        docker = Cgroup("/docker")
        docker.path.mkdir(exist_ok=True)
        docker.limit(megabytes)
        self.addCleanup(docker.write, "memory.max", "max")

    def test_a_healthy_job_ends_as_it_would_and_has_its_need(self):
        job = docker_job("hog 40 write /tmp/data 200 read /tmp/data sleep 2 exit 3")
        own_command = docker_job("", image="with-entry-point", executable="")
        self.assertIn(self.assert_completed(job, 3).ChirpCgleashNeedMB, range(39, 50))
        self.assertEqual({path.name: path.read_text() for path in job.outputs.iterdir()}, {"out": "", "err": ""})
        (report,) = REPORTS.glob(f"job_*_{job.id}.0_*.json")
        self.assertEqual(json.loads(report.read_text())["job"]["command"][:2], ["workload", "hog"])
        self.assertIn(report.read_text(), [kept.read_text() for kept in HISTORY.glob("unlabelled/*.json")])
        self.assert_completed(own_command, 7)

    def test_no_exit_code_of_the_jobs_own_gets_it_held(self):
        offline = SNIPPET, "docker_network_type = none"
        for site, cases in ("", [(186, ()), (187, ()), (189, offline)]), ("enforce = off\n", [(186, [SNIPPET]), (190, [SNIPPET])]):
            set_site(site)
            for code, job in [(code, docker_job(f"exit {code}", *lines)) for code, lines in cases]:
                # HTCondor takes a container's exit code above 128 for a signal.
                self.assert_ad(job, job.settled(), JobStatus=COMPLETED, ExitSignal=code - 128, runs=1)

    def test_an_overrun_is_held(self):
        plain, with_policy = docker_job("hog 200 sleep 600"), docker_job("hog 200 sleep 600", SNIPPET)
        self.assertIn("Docker job has gone over memory limit", self.assert_held(plain, NATIVE_HOLD).HoldReason)
        ad = self.assert_held(with_policy, OUR_HOLD, ChirpCgleashVerdict="memory-limit", NumHolds=1)
        self.assertIn(f"Try {ad.ChirpCgleashAdviceMB} MiB", ad.HoldReason)

    def test_a_job_corrects_its_request(self):
        job = docker_job("hog 150 sleep 2", DYNAMIC, RETRY, memory=100)
        self.assert_ad(job, job.finished(), JobStatus=COMPLETED, ExitCode=0, runs=2)

    def test_a_job_killed_by_a_limit_above_its_own_is_not_told_to_ask_for_more(self):
        self.limit_all_containers(200)
        plain = docker_job("hog 300 sleep 600", memory=1024)
        with_policy = docker_job("hog 300 sleep 600", SNIPPET, "MY.CgleashReruns = 1", memory=1024)
        offline = docker_job("hog 300 sleep 600", SNIPPET, "docker_network_type = none", memory=1024)
        for job in plain, offline:
            self.assertIn("A larger request would not help", self.assert_held(job, (6, 0)).HoldReason)
        self.assert_blameless(with_policy, runs=2)

    def test_a_time_limit_is_named_without_a_policy(self):
        set_site("time = 3s\n")
        self.assertIn("cgleash: Ended at a limit on its time", self.assert_held(docker_job("sleep 600"), (6, 0)).HoldReason)

    def test_a_trial_leaves_dockers_endings_alone(self):
        set_site("enforce = off\n")
        hog, missing = docker_job("hog 200 sleep 600", SNIPPET), docker_job("", SNIPPET, executable="missing")
        self.assert_held(hog, NATIVE_HOLD)
        self.assert_completed(missing, 127, "not-started")

    def test_condor_rm_reaches_the_job(self):
        job = docker_job("pid /dev/stdout sleep 600", "stream_output = true")
        wait_until(lambda: job.read("out"), job.__str__)
        job.condor("rm")
        self.assert_ad(job, job.settled(), JobStatus=REMOVED)
        wait_until(lambda: f"HTCJob{job.id}_" not in tool("docker", "ps", "-a"), "the container's end", pause=2)
