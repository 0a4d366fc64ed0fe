"""The running jobs' figures reach their slots' ads, set up as cgleash-report(1) prints it."""

import json
import re
from pathlib import Path

from cgroups import MIB
from pool import CONFIG, PREFIX, Job, PoolCase, tool, wait_until

MANUAL = (Path(__file__).parents[2] / "man/cgleash-report.1").read_text().replace("\\-", "-")
FOR_CRON, FOR_STARTD = re.findall(r"^\.RS\n(.*?)^\.RE", MANUAL.split("\n.SS top\n")[1], re.M | re.S)[:2]


class SlotAds(PoolCase):
    def test_each_slot_gets_the_figures_of_its_own_job(self):
        sizes = {"job": 20, "other": 50}
        jobs = {user: Job(f"hog {size} pid FOLDER/pid wait-file GATE", user=user) for user, size in sizes.items()}
        for job in jobs.values():
            job.started()
        (CONFIG / "top.conf").write_text(FOR_STARTD + "STARTD_CRON_cgleashtop_PERIOD = 3s\nUPDATE_INTERVAL = 3\n")
        self.addCleanup((CONFIG / "top.conf").unlink)
        tool("condor_reconfig", "-daemon", "startd")

        def slots():
            tool("sh", "-c", f"PATH={PREFIX}/bin:$PATH; {FOR_CRON}")
            ads = [ad for ad in json.loads(tool("condor_status", "-json")) if "CgleashJobNeedBytes" in ad]
            return ads if len(ads) > 1 and all(ad["CgleashJobNeedBytes"] > 20 * MIB for ad in ads) else None

        ads = {ad.get("JobId"): ad for ad in wait_until(slots, "figures in two slots", 2)}
        self.assertEqual(set(ads), {f"{job.id}.0" for job in jobs.values()})
        for user, job in jobs.items():
            ad = ads[f"{job.id}.0"]
            self.assertAlmostEqual(ad["CgleashJobNeedBytes"] / MIB, sizes[user], delta=3)
            self.assertEqual((ad["CgleashJobUser"], ad["CgleashJobName"]), (user, "workload"))
            job.gate.touch()
            self.assert_completed(job)
