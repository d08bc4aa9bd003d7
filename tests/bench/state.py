"""Memory: at start-up, with state far past its budget, and over an endless input."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.programs import ROOT, WEIR, Cluster, file_table, fold, rows_read, sequence_table

TIMED = "k AS id % 10000, ts AS TO_TIMESTAMP_LTZ(id / 10, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"
ENDLESS = {
    "HOP with DISTINCT": """SELECT k, COUNT(DISTINCT id % 3)
        FROM HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND)
        GROUP BY window_start, window_end, k""",
    "SESSION": """SELECT k, COUNT(*) FROM SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '0.5' SECOND)
        GROUP BY window_start, window_end, k""",
    "interval join": """SELECT a.id, b.id FROM a JOIN b
        ON a.id = b.id AND a.ts BETWEEN b.ts - INTERVAL '1' SECOND AND b.ts + INTERVAL '1' SECOND""",
    "temporal join": """WITH versions AS (SELECT * FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM b) WHERE n = 1)
        SELECT a.id, v.id FROM a JOIN versions FOR SYSTEM_TIME AS OF a.ts AS v ON a.k = v.k""",
}


def run_measured(
    home: Path, script: str, *flags: str, command: tuple[str, ...] = (WEIR, "run")
) -> tuple[str, float, float]:
    """The output, the seconds and the peak RSS in MB of an embedded run."""
    (home / "job.sql").write_text(script)
    start = time.monotonic()
    run = subprocess.Popen([*command, "--format=json", *flags, home / "job.sql"], stdout=subprocess.PIPE, text=True)
    assert run.stdout
    output = run.stdout.read()
    _, status, usage = os.wait4(run.pid, 0)
    assert status == 0
    return output, time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6


def measure_start_up(home: Path) -> None:
    script = file_table("orders", "item STRING", ROOT / "tests/sql/data/ex_orders.jsonl", "json")
    runs = [run_measured(home, script + "SELECT item, COUNT(*) FROM orders GROUP BY item") for _ in range(20)]
    print(f"small file: median {statistics.median(r[1] for r in runs):.3f} s, at most {max(r[2] for r in runs):.0f} MB")
    with Cluster(home / "idle", {"heartbeat.interval": "500ms"}) as cluster:
        tasks = Path(f"/proc/{cluster.start_worker('a').process.pid}/task")

        def cpu_seconds() -> float:
            return sum(int(path.read_text().split()[0]) for path in tasks.glob("*/schedstat")) / 1e9

        before = cpu_seconds()
        time.sleep(5)
        print(f"idle worker: {(cpu_seconds() - before) / 5:.2%} of a core")


def measure_spilling(home: Path) -> None:
    keys = 3_500_000
    # Each key comes twice, far apart, and holds 200 bytes.
    script = (
        sequence_table("numbers", 2 * keys)
        + f"""
        SELECT COUNT(*), SUM(n), SUM(CHAR_LENGTH(text)) FROM (
          SELECT COUNT(*) AS n, MAX(LPAD(CAST(id AS STRING), 200, MD5(CAST(id AS STRING)))) AS text
          FROM numbers GROUP BY id % {keys})"""
    )
    output, seconds, rss = run_measured(home, script, "-p2", "--set=state.memory=64mb")
    assert fold(output.splitlines()) == {(keys, 2 * keys, 200 * keys): 1}
    print(f"700 MB of state under state.memory=64mb: right answer in {seconds:.0f} s and {rss:.0f} MB")


def measure_endless(home: Path) -> None:
    with Cluster(home / "endless") as cluster:
        cluster.start_worker("a", slots=2, options={"state.memory": "8gb"})
        for name, select in ENDLESS.items():
            script = sequence_table("a", None, columns=TIMED) + sequence_table("b", None, columns=TIMED)
            script += (
                f"CREATE TABLE sink (x BIGINT, y BIGINT) WITH ('connector' = 'blackhole'); INSERT INTO sink {select}"
            )
            job = cluster.submit(script)
            sizes = []
            for step in range(1, 6):
                rows = step * 10_000_000 // (2 if "join" in name else 1)
                status = cluster.await_status(job, lambda s, n=rows: rows_read(s) >= n, "rows", 600)  # type: ignore[misc]
                sizes.append(sum(op["state_memory_bytes"] for op in status["operators"]) // 10**6)
            cluster.ask("cancel", job)
            print(f"{name}: MB of state after each 10 million rows: {sizes}")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        for measure in (measure_start_up, measure_spilling, measure_endless):
            measure(Path(home))


if __name__ == "__main__":
    main()
