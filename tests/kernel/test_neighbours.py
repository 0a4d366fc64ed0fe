"""What happens around a job does not end it, and a run with no memory limit changes nothing."""

import signal
import time
from pathlib import Path

from cgroups import V1, Cgroup
from harness import KILLED, Case, end, sh
from processes import alive


class PolledNeighbours(Case):
    backend = "poll"

    def assert_untouched(self, mebibytes, kill_neighbour):
        for ending in "free sleep 1", "exit 0":
            steps = f"hog {mebibytes} wait-look t.csv say ready wait-signal USR1 {ending}"
            run = self.start("-m 900M --timeline t.csv", f"workload count USR1 {steps}").expect("ready")
            self.assertEqual(kill_neighbour().wait().status, KILLED)
            time.sleep(0.7)
            run.send(signal.SIGUSR1)
            report = self.assert_verdict(run.wait(), "exited", 0)
            self.assertEqual((report.memory.oom_killed, report.job.lost_processes, report.events), (False, 0, []), run)

    def test_a_job_that_held_most_of_a_shared_limit_is_untouched_by_a_neighbours_death(self):
        self.outer.limit(400)
        self.assert_untouched(220, lambda: self.spawn("workload oom-score 1000 hog 400"))

    def test_so_is_one_that_held_most_of_the_machine(self):
        self.cgroup = Cgroup()  # Only the machine counts the kills here.
        small = self.make_cgroup(self.outer, "small")
        small.limit(30)
        machine = int(Path("/proc/meminfo").read_text().split()[1]) // 1024
        self.assert_untouched(machine * 55 // 100, lambda: self.spawn("workload hog 60", cgroup=small))

    def test_nor_does_a_worker_that_it_killed_earlier_and_never_reaped_make_that_death_its_own(self):
        self.outer.limit(400)
        script = "workload pid worker sleep 600 & exec workload wait-file go exit 0"
        run = self.start("-m 900M", sh(script))
        end(self.read_pid("worker"))
        time.sleep(1.5)
        self.assertEqual(self.spawn("workload hog 500").wait().status, KILLED)
        time.sleep(0.7)
        self.write("go", "")
        self.assertIs(self.assert_verdict(run.wait(), "exited", 0).memory.oom_killed, False)

    def test_a_kill_of_one_of_its_own_processes_ends_it(self):
        self.outer.limit(300)
        run = self.cgleash("-m 900M --timeline t.csv", sh("workload hog 200 wait-look t.csv hog 200; sleep 600"))
        self.assert_verdict(run, "outer-limit", KILLED)


class NoLimit(Case):
    def test_a_shell_outlives_its_childs_kill_at_a_parents_limit(self):
        self.outer.limit(200)
        for options in "", "--enforce poll":
            run = self.cgleash(options, sh("workload hog 100 sleep 1 hog 200; echo $?"))
            report = self.assert_verdict(run, "exited", 0)
            self.assertEqual(run.stdout, "137\n", run)
            # On v1 no alarm wakes a launcher that may not write to a cgroup, so it can miss the victim.
            self.assertIn(report.job.lost_processes, [1, None] if V1 and options else [1], run)

    def test_unless_it_is_asked_to_end_with_it(self):
        self.outer.limit(200)
        run = self.cgleash("--on-oom job", sh("workload hog 300; sleep 600"))
        self.assert_verdict(run, "outer-limit", KILLED)

    def survivor(self, options, **how):
        name = f"daemon-{len(self.runs)}"
        run = self.cgleash(options, sh(f"workload daemon pid {name} sleep 600; workload wait-file {name}"), **how)
        self.assertEqual((run.status, run.stderr), (0, ""))
        pid = self.read_pid(name)
        self.addCleanup(end, pid)
        return pid

    def test_a_daemon_goes_back_to_the_callers_cgroups_as_it_would_have_been(self):
        self.delegate_pids()
        self.outer.limit(200)
        direct = self.spawn("cat /proc/self/cgroup /proc/self/oom_score_adj").wait().stdout
        for options in "", "--time 1h --processes 50":
            pid = self.survivor(options)
            files = [Path(f"/proc/{pid}/cgroup"), Path(f"/proc/{pid}/oom_score_adj")]
            self.assertEqual("".join(file.read_text() for file in files), direct)
        self.assertEqual([one.name for one in self.cgroup.tree()], [self.cgroup.name])

    def test_where_it_may_not_go_back_it_stays_beside_and_outlives_later_runs(self):
        callers = self.make_cgroup(self.cgroup, "callers")
        options = f"--cgroup {self.cgroup.name}"
        pid = self.survivor(options, cgroup=callers)
        self.assertEqual(self.cgleash(f"{options} -m 64M", "workload sleep 0.2", cgroup=callers).status, 0)
        self.assertTrue(alive(pid))
        end(pid)
        self.cgleash(options, "workload sleep 0.2", cgroup=callers)
