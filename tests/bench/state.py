"""Memory: at start-up, and over an endless input."""

import statistics
import tempfile
import time
from pathlib import Path

from tests.bench.page import Run, table
from tests.bench.process import run_measured
from tests.support.programs import ROOT, Cluster, file_table, rows_read, sequence_table

METHOD = """The first table has what Weir needs to start and to idle. For the second, operators run on an endless input,
and their memory in MB is read after each 10 million rows. Freed blocks are kept for reuse, so that is a high-water
mark. A join's mark is set by the furthest that one input has ever run ahead of the other, which can differ twofold
between runs."""
STEP_ROWS = 10_000_000
STEPS = 5
TIMED = "k AS id % 10000, ts AS TO_TIMESTAMP_LTZ(id / 10, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"
ENDLESS = {
    "`HOP` with `DISTINCT`": """SELECT k, COUNT(DISTINCT id % 3)
        FROM HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND)
        GROUP BY window_start, window_end, k""",
    "`SESSION`": """SELECT k, COUNT(*) FROM SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '0.5' SECOND)
        GROUP BY window_start, window_end, k""",
    "Interval join": """SELECT a.id, b.id FROM a JOIN b
        ON a.id = b.id AND a.ts BETWEEN b.ts - INTERVAL '1' SECOND AND b.ts + INTERVAL '1' SECOND""",
    "Temporal join": """WITH versions AS (SELECT * FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM b) WHERE n = 1)
        SELECT a.id, v.id FROM a JOIN versions FOR SYSTEM_TIME AS OF a.ts AS v ON a.k = v.k""",
}


def measure_start_up(home: Path) -> tuple[str, str]:
    script = file_table("orders", "item STRING", ROOT / "tests/sql/data/expressions/orders.jsonl", "json")
    runs = [run_measured(home, script + "SELECT item, COUNT(*) FROM orders GROUP BY item") for _ in range(20)]
    seconds, rss = statistics.median(each.seconds for each in runs), max(each.peak_rss_mb for each in runs)
    return "`weir run` on a small file", f"{seconds:.3f} s and {rss:.0f} MB"


def measure_idling(home: Path) -> tuple[str, str]:
    with Cluster(home / "idle", {"heartbeat.interval": "500ms"}) as cluster:
        tasks = Path(f"/proc/{cluster.start_worker('a').process.pid}/task")

        def cpu_seconds() -> float:
            return sum(int(path.read_text().split()[0]) for path in tasks.glob("*/schedstat")) / 1e9

        before = cpu_seconds()
        time.sleep(5)
        return "An idle worker", f"{(cpu_seconds() - before) / 5:.1%} of a core"


def measure_endless(home: Path, step_rows: int) -> list[list[object]]:
    marks: list[list[object]] = []
    with Cluster(home / "endless") as cluster:
        cluster.start_worker("a", slots=2, options={"state.memory": "8gb"})
        for name, select in ENDLESS.items():
            script = sequence_table("a", None, columns=TIMED) + sequence_table("b", None, columns=TIMED)
            script += (
                f"CREATE TABLE sink (x BIGINT, y BIGINT) WITH ('connector' = 'blackhole'); INSERT INTO sink {select}"
            )
            job = cluster.submit(script)
            sizes = []
            for step in range(1, STEPS + 1):
                rows = step * step_rows // (2 if "join" in name else 1)
                status = cluster.await_status(job, lambda s, n=rows: rows_read(s) >= n, "rows", 600)  # type: ignore[misc]
                sizes.append(sum(op["state_memory_bytes"] for op in status["operators"]) // 10**6)
            cluster.ask("cancel", job)
            marks.append([name, *sizes])
    return marks


def main() -> None:
    run = Run.from_command_line(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        measures = [measure_start_up(home), measure_idling(home)]
        marks = measure_endless(home, run.scaled(STEP_ROWS))
    steps = [f"{step * STEP_ROWS // 10**6} million" for step in range(1, STEPS + 1)]
    run.publish("state", METHOD, table(["Measure", "Result"], measures) + "\n\n" + table(["Operator", *steps], marks))


if __name__ == "__main__":
    main()
