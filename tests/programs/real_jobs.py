"""Real programs for following the advice, in the tests and in the benchmark."""

from pathlib import Path

HERE = Path(__file__).resolve().parent
ROWS = "with recursive n(i) as (select 1 union all select i + 1 from n where i < {})"

# For each: shell code that makes its input, the job, and about what it needs in MiB.
JOBS: dict[str, tuple[str, str, int]] = {
    "java": (f"javac -d . {HERE}/Heap.java", "exec java -cp . Heap", 160),
    "node": (":", f"exec node {HERE}/heap.js", 160),
    "python": (":", f"exec python3 {HERE}/workers.py", 170),
    "sort": (
        "python3 -c \"for i in range(12000): print(f'{i * 7919 % 12007:010000}')\" >lines",
        "exec sort -S 400M -o /dev/null lines",
        120,
    ),
    "xz": ("head -c 2M /dev/urandom >noise", "exec xz -9 -T1 <noise >/dev/null", 80),
    "sqlite": (
        f"sqlite3 db 'create table t(v); {ROWS.format(30000)} insert into t select zeroblob(3900) from n'",
        "workload evict db; exec sqlite3 -readonly db 'pragma mmap_size=1000000000; "
        f"{ROWS.format(60000)} select sum(length(hex(substr((select v from t where rowid = 1 + i * 7919 % 30000), 1, 2)))) from n'",
        120,
    ),
}
