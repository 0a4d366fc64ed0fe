"""The site's choices: a trial, and what happens when the set-up fails."""

import socket
import subprocess
from pathlib import Path

from pool import KEEPS_VACATE_REASON, NODE_HOLD_WITHOUT_BLAME, PATIENCE, SHIPPED, SITE, TRANSFER, USERS, WORKLOAD
from pool import WRAPPER, Job, PoolCase, set_site, tool

FIXTURES = Path(__file__).with_name("fixtures")


class Site(PoolCase):
    policy = True

    def test_a_trial_measures_a_job_that_the_limit_would_kill(self):
        set_site("enforce = off\nbase = request\n")
        job = Job("hog 80", memory=40)
        ad = self.assert_completed(job, ChirpCgleashLimitMB=None)
        # It exits at its peak, so polling has only a lower bound, from the high-water mark.
        self.assertIn(ad.ChirpCgleashNeedMB, range(78, 90))
        self.assertGreater(ad.ChirpCgleashAdviceMB, ad.ChirpCgleashNeedMB)
        self.assertEqual(job.read("err"), "")

    def test_a_broken_config_lets_the_job_run_with_a_warning(self):
        set_site("base = request\nreport-dir = /no/such/folder\n", typo="marign = 10%\n")
        job = Job("hog 80", memory=40)
        self.assert_completed(job, ChirpCgleashLimitMB=None)
        for words in f"{SITE}/conf.d/typo.conf, line 1", "only measured", "/no/such/folder":
            self.assertIn(words, job.read("err"))

    def test_a_bad_line_that_spares_no_job_costs_only_that_line(self):
        set_site(typo="syslog = yes please\nbase = request\n")
        fits, hog = Job("hog 10", memory=40), Job("hog 80 sleep 600", memory=40)
        self.assert_completed(fits, ChirpCgleashLimitMB=40)
        self.assertIn(f"{SITE}/conf.d/typo.conf, line 1", fits.read("err"))
        self.assert_held(hog, (3, 102), ChirpCgleashVerdict="memory-limit")
        self.assertRegex(tool(WRAPPER.with_name("condor-check")), "CgleashSummary = .*typo.conf, line 1.*is ignored")

    def test_a_site_can_refuse_jobs_instead(self):
        set_site("on-setup-failure = refuse\n", typo="margin = lots\n")
        job = Job("hog 1")
        self.assertIn("typo.conf, line 1", self.assert_held(job, (3, 0)).HoldReason)


class OtherLimits(PoolCase):
    policy = True

    def assert_held_for(self, job, verdict, words):
        ad = self.assert_held(job, (3, 0), ChirpCgleashVerdict=verdict, ChirpCgleashAdviceMB=None)
        self.assertRegex(ad.HoldReason, f"^cgleash: Ended at {words}")

    def test_each_holds_the_job_with_its_own_reason_and_no_retry(self):
        set_site("time = 0:00:08\nprocesses = 10\n")
        late = Job("sleep 600", f"include : {SHIPPED}/retry.sub")
        crowded = Job("fork 20 sleep 600")
        unheard = Job("sleep 600", "MY.WantRemoteUpdates = false", "MY.WantDelayedUpdates = false")
        unfinished = Job("sleep 600", TRANSFER, "transfer_output_files = result")
        self.assert_held_for(late, "time-limit", "its time limit of 8 s")
        self.assert_held_for(crowded, "process-limit", "its limit of 10 processes")
        self.assert_held_by_node(unheard, "Ended at its time limit of 8 s", NODE_HOLD_WITHOUT_BLAME)
        ad = self.assert_held(unfinished, (3, 0) if KEEPS_VACATE_REASON else NODE_HOLD_WITHOUT_BLAME)
        self.assertIn("cgleash: Ended at its time limit of 8 s", ad.HoldReason)


class OwnSignals(PoolCase):
    policy = True

    def test_a_job_that_dies_by_one_of_the_policys_signals_is_not_held(self):
        checkpointing = Job("", TRANSFER, "checkpoint_exit_code = 85", script="kill -61 $$")
        unheard = Job("", "MY.WantRemoteUpdates = false", "MY.WantDelayedUpdates = false", script="kill -61 $$")
        self.assert_completed(checkpointing, None, "signaled", ExitSignal=61)
        self.assert_completed(unheard, 128 + 61, None)


class OtherLimitsWithOnlyTheWrapper(PoolCase):
    node = False

    def test_a_job_that_lists_its_outputs_gets_all_of_them_back(self):
        set_site("time = 8s\n")
        job = Job("", TRANSFER, "transfer_output_files = result", script="echo so far | tee result; exec sleep 600")
        self.assert_completed(job, 124, "time-limit")
        self.assertEqual((job.read("out"), job.read("result")), ("so far\n", "so far\n"))
        self.assertIn("time limit", job.read("err"))


class BadInputs(PoolCase):
    """What no starter would hand over, given to the wrapper directly."""

    policy = True

    def wrap(self, *steps, job_ad=None, machine_ad=None, chirp=None):
        folder = Path("/scratch", self.id())
        folder.mkdir(exist_ok=True)
        folder.chmod(0o777)
        files = {
            "_CONDOR_JOB_AD": job_ad or (FIXTURES / "25.14-request-100.job.ad").read_text(),
            "_CONDOR_MACHINE_AD": machine_ad or (FIXTURES / "25.14-request-100.machine.ad").read_text(),
            "_CONDOR_CHIRP_CONFIG": chirp or "",
        }
        for name, text in files.items():
            (folder / name).write_text(text)
        environment = {name: str(folder / name) for name in files}
        return subprocess.run(
            [WRAPPER, WORKLOAD, *steps],
            env=environment,
            user=USERS["job"],
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def test_a_damaged_ad_is_named_and_the_other_gives_the_limit(self):
        for damaged, name in ("job_ad", "_CONDOR_JOB_AD"), ("machine_ad", "_CONDOR_MACHINE_AD"):
            run = self.wrap("hog", "200", "sleep", "600", **{damaged: "MyType = \"x\"\nMemo"})
            self.assertEqual(run.returncode, -9, run.stderr)
            self.assertIn(f'/{name}" is damaged: line 2', run.stderr)
            self.assertIn("memory limit of 128 MiB", run.stderr)

    def test_without_ads_the_job_runs_and_both_are_named(self):
        output = tool("sh", "-c", f"{WRAPPER} {WORKLOAD} exit 3 2>&1; echo status $?", user="job")
        self.assertRegex(output, "(?s)_CONDOR_JOB_AD.*_CONDOR_MACHINE_AD.*status 3")

    def test_a_config_folder_that_the_user_cannot_read_is_named_and_the_job_is_only_measured(self):
        self.addCleanup(SITE.chmod, 0o755)
        SITE.chmod(0o700)
        run = self.wrap("hog", "150", "exit", "3")
        self.assertEqual(run.returncode, 3, run.stderr)
        for words in f"{SITE}/cgleash.conf", "Permission denied", "only measured":
            self.assertIn(words, run.stderr)

    def test_a_silent_or_dead_chirp_server_leaves_the_status_alone(self):
        (SITE / "conf.d/patience.conf").unlink()
        with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as dead:
            dead.bind(("127.0.0.1", 0))
            for server in silent, dead:
                run = self.wrap("exit", "3", chirp=f"127.0.0.1 {server.getsockname()[1]} cookie\n")
                self.assertEqual(run.returncode, 3, run.stderr)
            silent.settimeout(PATIENCE)
            self.assertIn(b"ChirpCgleashVerdict", silent.accept()[0].recv(65536))
