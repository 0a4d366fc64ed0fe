"""A pool's own history, with and without cgleash on its node, read back by cgleash-report."""

import json

from pool import BUILD, DYNAMIC, LOCAL, Job, PoolCase, set_starter, tool

MIB = 1 << 20


class History(PoolCase):
    policy = True

    def test_every_form_of_it_gives_the_figures_of_the_jobs_that_ran(self):
        def run(prefix):
            jobs = [Job("hog 60 sleep 14", f"batch_name = {prefix}fits", "accounting_group = bio", DYNAMIC, memory=256),
                    Job("hog 400 sleep 30", f'MY.CgleashLabel = "{prefix}outgrows"', DYNAMIC)]
            for job in jobs:
                job.settled()
            jobs[1].condor("rm")
            return [job.finished().ClusterId for job in jobs]

        ids = run("ours-")
        set_starter(wrapper=False)
        ids += run("")

        def groups(text, by="label"):
            summary = tool(BUILD / "bin/cgleash-report", "summary", "-", "--wide", "--format=json", "--by", by, input=text)
            return {group["name"]: group for group in json.loads(summary)["groups"]}

        constraint = " || ".join(f"ClusterId == {id}" for id in ids)
        long, *others = (tool("condor_history", form, "-constraint", constraint) for form in ("-l", "-json", "-jsonl"))
        found = groups(long)
        for text in *others, (LOCAL / "spool/history").read_text():
            self.assertEqual({name: group for name, group in groups(text).items() if name in found}, found)

        for name, kind in ("fits", "sampled"), ("ours-fits", "exact"):
            group = found[name]
            self.assertEqual((group["verdicts"], group["highest_need"]["is"]), ({"exited": 1}, kind), group)
            self.assertTrue(60 <= group["highest_need"]["bytes"] / MIB < 70, group)
            self.assertGreaterEqual(group["median_wall_seconds"], 14)
            self.assertAlmostEqual(group["unused_gib_hours"],
                                   (256 - group["highest_need"]["bytes"] / MIB) / 1024 * group["wall_hours"])
        for name in "outgrows", "ours-outgrows":
            group = found[name]
            self.assertEqual((group["verdicts"], group["kills"]), ({"memory-limit": 1}, 1), group)
            self.assertEqual(group["highest_need"]["is"], "more-than")
            self.assertTrue(120 <= group["highest_need"]["bytes"] / MIB <= 142, group)
        self.assertEqual(groups(long, "group")["bio"]["jobs"], 2)
        self.assertEqual(list(groups(long, "command")), ["workload hog"])
        self.assertIn("its verdict is memory-limit", " ".join(tool(BUILD / "bin/cgleash-report", "why", input=long).split()))
