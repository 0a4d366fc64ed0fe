"""The reports of a job's script, steps, ranks and nodes count as one job."""

import json

from harness import HOSTILE, HOSTILE_SHOWN, MIB, VALIDATOR, Case, report


def part(need, fitting, *, base="exited", need_is="sampled", request=1000, cpus=None, script=False, own=10, **job):
    """Sizes are in MiB. With `cpus`, the request was for each of them."""
    facts = {"id": "7", "label": "solve", "allocated": "2026-03-02T08:00:00Z", "nodes": 1, "node": "a",
             "wall_seconds": 100, "requested_cpus": cpus or 4, **job}
    data = report(base, limits__requested_bytes=request * MIB, limits__hard_bytes=request * MIB, limits__outer=None,
                  memory__need_bytes=own * MIB, memory__need_is="sampled",
                  **{f"job__{name}": value for name, value in facts.items()})
    data["allocation"] = {"need_bytes": need * MIB, "need_is": need_is, "fitting_bytes": fitting * MIB,
                          "cpu_seconds": 100, "option": "--mem-per-cpu" if cpus else "--mem", "units": cpus or 1,
                          "whole_script": script}
    VALIDATOR.validate(data)
    return data


def rank(number, need, fitting, **more):
    return part(need, fitting, **{"step": 0, "rank": number, "tasks": 2, **more})


class WholeJob(Case):
    def merged(self, *reports):
        for number, one in enumerate(reports):
            self.write(f"reports/r.{number}.json" if number else "reports/r.json", one)
        [group] = json.loads(self.output("summary", "reports", "--wide", "--format=json"))["groups"]
        return group

    def advice(self):
        return self.call("advise", "reports", "--format=sbatch").stdout.strip()

    def test_advice_from_one_command_of_a_script_says_so(self):
        for script in False, True:
            self.merged(part(100, 128, script=script))
            said = self.call("advise", "reports", "--format=sbatch").stderr
            self.assertEqual("covers only the time in which cgleash ran" in said, not script, said)

    def test_the_worst_node_stands_for_the_job(self):
        group = self.merged(rank(0, 100, 128, nodes=2, own=90), rank(1, 400, 512, nodes=2, node="b", own=390))
        self.assertEqual((group["jobs"], group["median_need"]), (1, {"bytes": 400 * MIB, "is": "sampled"}))
        self.assertEqual(group["cpu_efficiency"], 0.25)
        for paths in ["reports"], ["reports/r.json"], ["reports/r.1.json", "reports/r.json"]:
            self.assert_says(self.output("show", *paths), "from 2 of 2 nodes", "the worst node is b",
                             "rank 1 of step 0 on b held the most, 390 MiB, which is 1.6 times", "Ask for --mem=512M")

    def test_a_node_or_a_rank_that_is_missing_lowers_nothing(self):
        for lone in rank(0, 100, 128), rank(0, 100, 128, tasks=1, nodes=2), part(100, 128, script=True, nodes=2):
            self.assertEqual(self.merged(lone)["median_need"]["is"], "at-least")
            self.assertEqual(self.advice(), "--mem=1000M")

    def test_a_whole_script_has_seen_its_node_whatever_became_of_its_ranks(self):
        group = self.merged(part(300, 384, script=True, name="solve"),
                            rank(0, 100, 1000, base="running", need_is="at-least"))
        self.assertEqual((group["name"], group["verdicts"]), ("solve", {"exited": 1}))
        self.assertEqual(group["median_need"], {"bytes": 300 * MIB, "is": "sampled"})

    def test_a_kill_on_another_node_is_the_jobs_and_its_victim_died_first(self):
        killed = {"base": "memory-limit", "need_is": "more-than", "nodes": 2, "node": "b", "tasks": 3}
        bystander = rank(1, 990, 1536, wall_seconds=49.9, **killed)
        bystander["events"] = []
        group = self.merged(part(50, 1000, script=True, nodes=2, need_is="at-least", exit_code=1), bystander,
                            rank(2, 990, 1536, wall_seconds=50, **killed))
        self.assertEqual((group["verdicts"], group["median_need"]["is"]), ({"memory-limit": 1}, "more-than"))
        self.assert_says(self.output("show", "reports"), "died first rank 2 of step 0 on b, after 50 s", "--mem=1536M")

    def test_a_step_with_its_cpus_share_sets_what_each_cpu_needs(self):
        self.merged(part(210, 256, script=True, cpus=4), rank(0, 200, 256, tasks=1, request=250, cpus=1))
        self.assertEqual(self.advice(), "--mem-per-cpu=256M")

    def test_a_job_that_was_requeued_has_a_run_for_each_time(self):
        self.assertEqual(self.merged(part(100, 128), part(100, 128, allocated="2026-03-02T09:00:00Z"))["jobs"], 2)
        self.assertIn("not parts of one job", self.refusal("show", "reports"))

    def test_ranks_that_an_earlier_job_left_are_passed_over(self):
        self.merged(rank(0, 90, 128), rank(1, 90, 128), rank(2, 900, 1000, id="6", tasks=3))
        self.assert_says(self.output("show", "reports/r.json"), "reports 2,", "Ask for --mem=128M")

    def test_a_nodes_name_and_an_option_stay_text(self):
        forged = rank(1, 400, 512, nodes=2, node=HOSTILE)
        forged["allocation"]["option"] = "; reboot #"
        self.merged(rank(0, 100, 128, nodes=2), forged)
        self.assertIn(HOSTILE_SHOWN[:20], self.output("show", "reports"))
        self.assert_harmless(self.output("show", "reports"))
        self.assertRegex(self.advice(), r"^--mem=\d+M$")
