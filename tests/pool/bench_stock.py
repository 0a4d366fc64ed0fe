"""What HTCondor alone reports for the benchmark's jobs. tests/bench/run starts this."""

from pool import COMPLETED, Job, PoolCase

# Each stays for 20 s, so that the starter has time to sample it.
JOBS = {
    "steady (60)": "hog 60 sleep 20",
    "100 ms spike after 3 s of quiet (36)": "hog 16 sleep 3 spike 20 100 sleep 17",
    "four forks sharing 40 MiB (80)": "hog 40 fork 3 hog 10 sleep 20",
    "tmpfs writer (48)": "write /dev/shm/data 48 sleep 20",
    "streams 300 MiB (16)": "hog 16 write data 300 read data sleep 20",
}


class Stock(PoolCase):
    starter = "USER_JOB_WRAPPER ="

    def test_memory_usage(self):
        print("HTCondor alone, in a 128 MiB slot, in MiB: ResidentSetSize, and ResidentSetSize_RAW")
        for what, steps in JOBS.items():
            job = Job(steps)
            ad = self.assert_ad(job, job.settled(), JobStatus=COMPLETED, ExitCode=0, ChirpCgleashVerdict=None)
            print(f"  {what:<46} {ad.ResidentSetSize / 1024:.0f}, {ad.ResidentSetSize_RAW / 1024:.1f}", flush=True)
