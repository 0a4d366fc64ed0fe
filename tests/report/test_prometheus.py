"""cgleash-report summary --format prometheus"""

import json
import subprocess

from fleets import crowded, long_named, troubled
from harness import GIB, HERE, HOSTILE, Case

ALERTS = HERE.parents[1] / "packaging/prometheus-alerts.yml"


class Prometheus(Case):
    def promtool(self, *args, stdin=""):
        done = subprocess.run([HERE / "promtool", *args], input=stdin, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def series(self, reports, *options):
        text = self.output("summary", "-", "--format=prometheus", "--by=label", *options, stdin=reports)
        self.promtool("check", "metrics", stdin=text)
        pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
        self.assertEqual(len(dict(pairs)), len(pairs), "a series stands twice")
        return {name: float(value) for name, value in pairs}

    def test_the_figures_are_in_bytes_and_seconds_and_what_is_unknown_has_no_series(self):
        series = self.series(troubled())
        for name, value in {
            'cgleash_jobs{verdict="exited"}': 130, 'cgleash_jobs{verdict="lost"}': 0, "cgleash_kills": 14,
            'cgleash_group_unused_byte_seconds{label="align"}': 100 * 63 * GIB * 3600,
            'cgleash_group_need_bytes{label="assemble",rank="highest",is="more-than"}': 2 * GIB,
            'cgleash_killing_host_kills{host="n7"}': 5,
        }.items():
            self.assertEqual(series[name], value, name)
        self.assertNotIn("cgleash_unused_byte_seconds", self.series(troubled(), "--since=2199-01-01"))

    def test_any_name_and_any_grouping_pass_the_check(self):
        for by in "command user host label folder group".split():
            self.series(troubled(HOSTILE + "\\", "1".center(601, "x"), HOSTILE) + troubled("2".center(601, "x")), "--by", by)

    def test_long_names_that_differ_at_the_end_have_a_series_each(self):
        names = [name for name in self.series(long_named()) if name.startswith("cgleash_group_kills")]
        self.assertEqual({name.split(":")[-1] for name in names}, {'INDEX"}', 'SORT"}'})

    def test_the_number_of_series_is_bounded(self):
        series = self.series(crowded(400))
        self.assertEqual(len(series), len(self.series(crowded(100))))
        self.assertEqual((series["cgleash_groups_left_out"], series["cgleash_killing_hosts"]), (350, 400))

    def test_the_example_alert_fires_for_the_host_that_kills(self):
        alert = {"exp_labels": {"host": "n7", "severity": "warning"},
                 "exp_annotations": {"summary": "n7 killed 5 jobs that were within their own memory limits"}}
        inputs = [{"series": name, "values": f"{value:.0f}"} for name, value in self.series(troubled()).items()]
        checks = [{"eval_time": "1m", "alertname": name, "exp_alerts": alerts}
                  for name, alerts in [("HostKillsJobs", [alert]), ("HostHasManyMemoryKills", [])]]
        test = {"rule_files": [str(ALERTS)], "tests": [{"interval": "1m", "input_series": inputs, "alert_rule_test": checks}]}
        self.promtool("test", "rules", self.write("test.yml", json.dumps(test)))
