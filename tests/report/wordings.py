"""Each wording in which a scheduler or the kernel tells of memory, with made-up values."""

Wording = tuple[str, list[str], str]  # The text, what must be said, and a pattern for what must not.

DETECTED = "error: Detected 3 oom_kill events in StepId=74.batch. Some of the step tasks have been OOM Killed."


def seff(size: str, shape: str = "Nodes: 1\nCores per node: 8", state: str = "OUT_OF_MEMORY") -> str:
    return (f"\nJob ID: 74\nArray Job ID: 70_4\nState: {state} (exit code 0)\n{shape}\nMemory Utilized: 39.80 GB\n"
            f"Memory Efficiency: 99.50% of {size}\n")


SLURM: list[Wording] = [
    ("error: Job 71 exceeded 4194304 KB memory limit, being killed", ["Job 71 was", "4 GiB", "--mem=6144M"], "unit"),
    ("error: Step 71.0 exceeded 4194304 KB virtual memory limit, being killed", ["for virtual memory"], "--mem="),
    ("slurmstepd: error: Job 71 exceeded memory limit (13107200 > 12582912), being killed\n"
     "slurmstepd: error: Exceeded job memory limit",
     ["Job 71 was", "limit of 12 GiB", "--mem=20480M", "The unit", "the limit was 12 MiB"], "kernel|same goes"),
    ("Job 71 exceeded memory limit (4100000 > 4096000), being killed", ["4000 MiB", "--mem=6144M"], "unit"),
    ("Job 71 exceeded memory limit (104900004 > 104857600), being killed", ["limit of 100 GiB"], "unit"),
    ("Job 71 exceeded memory limit (115343360 > 104857600), being killed", ["limit of 100 MiB", "was 100 GiB"], "virt"),
    ("Job 71 exceeded memory limit (8600002560 > 8589934592), being killed", ["limit of 8 GiB"], "unit"),
    ("StepId=71.batch exceeded memory limit (13107200 > 12582912), being killed", ["limit of 12 MiB"], "unit"),
    ("Step 71.2 exceeded memory limit (9000004 > 2097152), being killed", ["srun --mem=10240M"], "sbatch"),
    ("Job 71 exceeded memory limit (4200>4096), cancelling it", ["limit of 4 GiB", "--mem=6144M"], "unit"),
    ("Job 71 exceeded virtual memory limit (9000>4505), cancelling it", ["VSizeFactor"], "--mem="),
    ("slurmstepd: error: Exceeded job memory limit", ["Slurm itself ended the job", "--mem=SIZE"], "kernel"),
    ("slurmstepd: error: Exceeded job memory limit at some point.", ["was touched", "shows no kill"], "killed for"),
    ("slurmstepd: Exceeded step memory limit at some point.", ["shows no kill"], "killed for"),
    ("Exceeded job memory limit at some point.\nsrun: error: n1: task 0: Out Of Memory", ["no kill"], "killed for"),
    ("Job 71 hit memory+swap limit at least once during execution.", ["shows no kill"], "killed for"),
    (DETECTED + "\nStepId=74.batch hit memory limit at least once", ["Job 74 was killed"], "no kill"),
    ("srun: error: n1: tasks 0-3,5: Out Of Memory", ["killed for memory under Slurm"], "--mem="),
    ("srun: error: n1: task 0: Out Of Memory\n" + DETECTED, ["Job 74 was killed"], "The job was killed|same goes"),
    ("Some of the step tasks have been OOM Killed.", ["killed for memory under Slurm"], "--mem="),
    ("74.batch   batch   lab   8 OUT_OF_ME+    0:125", ["killed for memory under Slurm"], "--mem="),
    ("Slurm Job_id=74 Name=a Failed, Run time 00:01:00, OUT_OF_MEMORY", ["under Slurm"], "--mem="),
    ("I think that it exceeded the requested memory:\n" + DETECTED, ["Job 74 was killed"], "held|policy"),
    ('{"loss": nan\n' + DETECTED, ["Job 74 was killed"], "JSON"),
    (DETECTED + seff("40.00 GB"), ["Job 74 was", "had 40 GiB on each node", "--mem=65536M"], "same goes"),
    (DETECTED + seff("40.00 GB", state="FAILED"), ["had 40 GiB on each node"], "same goes"),
    (DETECTED.replace("74", "75") + seff("40.00 GB", state="COMPLETED"), ["Job 75 was"], "40 GiB"),
    (seff("160.00 GB (40.00 GB/node)", "Nodes: 4\nCores per node: 8"), ["had 40 GiB on each node"], "160"),
    (seff("160.00 GB", "Nodes: 4\nCores per node: 1"), ["had 40 GiB on each node"], "160"),
    (seff("32.00 GB (2.00 GB/core)", "Nodes: 2\nCores per node: 8"), ["had 16 GiB", "--mem-per-cpu=3072M"], "--mem="),
    (seff("160.00 GB", ""), ["What the job had on each node"], "--mem="),
    (seff("0.00 MB (0.00 MB/node)"), ["What the job had on each node"], "--mem="),
]

ABORTED = """\
PBS Job Id: 72.server
Aborted by PBS Server
Job exceeded a memory resource limit (vmem, pvmem, etc.). Job was aborted
Exit_status=-10
resources_used.vmem=90000000kb
resources_used.mem=12000000kb
"""

PBS: list[Wording] = [
    ("Job 74.head has exceeded memory allocation on node n1", ["Job 74.head was killed for memory"], "vmem"),
    ("03/02/2026 09:00:05;E;74.head;Resource_List.mem=4gb Exit_status=-10 resources_used.mem=4500000kb",
     ["killed for memory under PBS", "mem=6144mb"], "vmem"),
    (ABORTED + "req_information.total_memory.0=67108864kb\nreq_information.total_swap.0=67108864kb",
     ["Job 72.server was killed for virtual memory", "limit of 64 GiB", "-l vmem=114688mb"], "-l mem="),
    (ABORTED + "req_information.total_memory.0=10485760kb", ["for memory", "-l mem=16384mb"], "virtual"),
    (ABORTED, ["mem, vmem and pvmem", "standard error"], r"=\d"),
    ("Job exceeded a memory resource limit (vmem, pvmem, etc.). Job was aborted", ["under PBS"], r"=\d"),
    ("Job Id: 72.s\n  resources_used.mem = 4200000kb\n  Resource_List.mem = 4gb\n  Exit_status = -27",
     ["Job 72.s was killed for memory", "-l mem=6144mb"], "virtual"),
    ("=>> PBS: job killed: mem job total 4200000 kb exceeded limit 4194304 kb", ["4 GiB", "-l mem=6144mb"], "virtual"),
    ("=>> PBS: job killed: pvmem exceeded limit 2147483648", ["limit of 2 GiB", "-l pvmem=3072mb"], "select"),
    ("pbs_mom;Job;72.s;mem 4200000kb exceeded limit 4194304kb", ["-l mem=6144mb"], "virtual"),
    ("=>> PBS: job killed: vmem 9000000000 exceeded limit 8589934592\n" + ABORTED, ["8 GiB"], "Job 72|same goes"),
    ("job 72 exceeded MEM usage hard limit (2100 > 2048)", ["Job 72 was killed", "-l pmem=3072mb"], "virtual"),
    ("job 72 exceeded SWAP usage hard limit (2100 > 2048)", ["for virtual memory", "-l pvmem=3072mb"], "pmem="),
    ("job 72 exceeded MEM usage soft limit", ["only a warning"], "was killed|ended"),
    ("Cgroup memsw limit exceeded: \nWhy was it killed?", ["shows no kill"], "killed for"),
    ("Cgroup mem limit exceeded: oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=72.s,mems_allowed=0,"
     "oom_memcg=/pbs_jobs.service/jobid/72.s,task_memcg=/pbs_jobs.service/jobid/72.s,task=fit,pid=9,uid=5",
     ["killed fit (pid 9) at its own memory limit"], "no kill|daemon"),
]

BJOBS = """\
Job <73>, User <u>, Status <EXIT>
Tue Mar  3 08:00:05: Exited by LSF signal TERM_MEMLIMIT.
Tue Mar  3 08:00:05: Completed <exit>; TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.

 {}

 MEMORY USAGE:
 MAX MEM: 7.9 Gbytes;  AVG MEM: 1.3 Gbytes
"""

LSF: list[Wording] = [
    (BJOBS.format("MEMLIMIT\n      8 G"), ["Job 73 was", "limit of 8 GiB", "8090 MiB", "-M 12288MB"], "same goes|SIZE"),
    (BJOBS.format("CORELIMIT MEMLIMIT\n      1 M   8 G"), ["-M SIZE"], "1 MiB"),
    ("job killed after reaching LSF memory usage limit.", ["under LSF", "-M SIZE"], r"\dMB"),
    ("TERM_MEMLIMIT\nMax Memory : 2 GB\nTotal Requested Memory : 16.00 GB",
     ["1. The limit is lower than the reservation", "-M 24576MB"], "SIZE"),
]

FIGURES = "total-vm:9000000kB, anon-rss:4100000kB, file-rss:100kB"
POD = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod11_22.slice"


def oom_line(limiting: str, below: str = "") -> str:
    return (f"[100.3] oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,"
            f"oom_memcg={limiting},task_memcg={limiting}{below},task=fit,pid=77,uid=1500\n")


def log(limiting: str, below: str = "") -> str:
    return ("[100.2] memory: usage 4194304kB, limit 4194304kB, failcnt 90\n"
            "[100.2] swap: usage 0kB, limit 0kB, failcnt 0\n"
            f"{oom_line(limiting, below)}[100.4] Memory cgroup out of memory: Killed process 77 (fit) {FIGURES}\n")


KERNEL: list[Wording] = [
    (log(POD, "/cri-containerd-aa.scope"), ["its pod's own memory limit", POD + ",", "try 6 GiB"], "will not help"),
    (log("/kubepods/burstable/pod11-22", "/aa"), ["resources.limits.memory"], "will not help"),
    (log("/kubepods.slice", "/kubepods-pod11.slice/cri-containerd-aa.scope"), ["a parent's limit"], "pod's own"),
    (log("/system.slice/condor.service"), ["a daemon's limit", "will not help", "MemoryMax"], "its own|try"),
    (log("/system.slice/run-u5.service"), ["its own memory limit"], "daemon"),
    (log("/system.slice/docker-aa.scope", "/init.scope"), ["its own memory limit"], "parent"),
    (log("/user.slice/user-1500.slice", "/session-4.scope"), ["a login's limit", "batch job"], "its own|try"),
    (log("/user.slice/user-1500.slice/session-4.scope"), ["a login's limit"], "its own|try"),
    (oom_line("/own"), ["killed fit (pid 77) at its own memory limit", "The size of the limit"], "try"),
    (oom_line("/own") + oom_line("/batch", "/a"), ["its own memory limit", "a parent's limit, /batch"], "same goes"),
    ("oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),global_oom,task_memcg=/a,task=fit,pid=77,uid=0",
     ["killed fit (pid 77) because the machine ran out"], "try"),
    ("oom-kill:constraint=CONSTRAINT_CPUSET,nodemask=0,global_oom,task_memcg=/a,task=fit,pid=77,uid=0\n"
     f"Out of memory: Killed process 77 (fit) {FIGURES}", ["NUMA nodes"], "machine ran out"),
    ("Task in /slurm/uid_5/job_8/step_0/task_0 killed as a result of limit of /slurm/uid_5/job_8\n"
     "Mar  2 08:00:05 n1 kernel: memory: usage 4194304kB, limit 4194304kB, failcnt 9",
     ["killed a process at its own memory limit", "ran out was /slurm/uid_5/job_8,", "try 6 GiB"], "parent"),
    ("Out of memory: Kill process 77 (fit) score 900 or sacrifice child",
     ["fit (pid 77) or a child of it", "machine ran out"], "try"),
    ("fit invoked oom-killer: gfp_mask=0x201da, order=0", ["killed a process for lack of memory"], "try|killed fit"),
    ("Last State: Terminated\n  Reason: OOMKilled\n  Exit Code: 137", ["Whether the limit was"], "try"),
    ("systemd[1]: fit.service: Failed with result 'oom-kill'.", ["Whether the limit was"], "try"),
    ("user.slice: A process of this unit has been killed by the OOM killer.", ["Whether the limit was"], "try"),
    ("Out of memory: kill process 70 (sh) score 900 or a child\n"
     "Killed process 77 (fit) vsz:9000000kB, anon-rss:4100000kB, file-rss:100kB",
     ["killed fit (pid 77) because the machine", "8789 MiB of virtual"], "pid 70"),
    (f"Killed process 77, UID 1500, (fit) {FIGURES}", ["killed fit (pid 77) for lack of memory", "4004 MiB"], "try"),
    (f"Out of memory (oom_kill_allocating_task): Killed process 77 (fit) {FIGURES}", ["machine ran out"], "try"),
    (f"CUDA out of memory.\nkernel: Killed process 77 (fit) {FIGURES}", ["Whether the limit was"], "machine ran out"),
]

WORDINGS = SLURM + PBS + LSF + KERNEL
