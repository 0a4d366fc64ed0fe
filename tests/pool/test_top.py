"""The ads of "cgleash-report top --format classad" reach their jobs' slots through a cron job of the startd."""

import json
from pathlib import Path

from cgroups import MIB
from pool import PREFIX, Job, PoolCase, set_node, tool, wait_until

# Only root sees all users' jobs, and the startd's cron jobs do not run as root. So the ads go through a file.
ADS = Path("/scratch/top.ads")
FOR_STARTD = f"""
STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) cgleashtop
STARTD_CRON_cgleashtop_EXECUTABLE = /bin/cat
STARTD_CRON_cgleashtop_ARGS = {ADS}
STARTD_CRON_cgleashtop_PERIOD = 3s
UPDATE_INTERVAL = 3
"""


def write_ads():
    new = ADS.with_suffix(".new")
    new.write_text(tool(PREFIX / "bin/cgleash-report", "top", "--format", "classad"))
    new.replace(ADS)


class SlotAds(PoolCase):
    node = False  # Or condor-node would publish figures under the same names.

    def test_each_slot_gets_the_figures_of_its_own_job(self):
        sizes = {"job": 20, "other": 50}
        jobs = {user: Job(f"hog {size} pid FOLDER/pid wait-file GATE", user=user) for user, size in sizes.items()}
        for job in jobs.values():
            job.started()
        write_ads()
        set_node(False, after=FOR_STARTD)

        def with_figures():
            return [ad for ad in json.loads(tool("condor_status", "-json")) if "CgleashJobUser" in ad]

        def both():
            write_ads()
            ads = with_figures()
            return len(ads) > 1 and all((ad.get("CgleashJobNeedBytes") or 0) > 20 * MIB for ad in ads) and ads

        ads = wait_until(both, lambda: f"figures in two slots, from:\n{ADS.read_text()}", 2)
        self.assertCountEqual([ad.get("JobId") for ad in ads], [f"{job.id}.0" for job in jobs.values()])
        for user, job in jobs.items():
            (ad,) = (ad for ad in ads if ad["JobId"] == f"{job.id}.0")
            self.assertAlmostEqual(ad["CgleashJobNeedBytes"] / MIB, sizes[user], delta=3)
            self.assertEqual((ad["CgleashJobUser"], ad["CgleashJobName"]), (user, "workload"))
            job.gate.touch()
            self.assert_completed(job)
