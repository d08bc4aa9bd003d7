"""One long stateful job, while short jobs are submitted and cancelled. Shows what each daemon holds as time goes by."""

import argparse
import contextlib
import os
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.support.programs import WITH_HTTP, Cluster, Daemon, rows_read, sequence_table

SINK = "CREATE TABLE sink (k BIGINT, n BIGINT) WITH ('connector' = 'blackhole'); INSERT INTO sink "
TIMED = "k AS id % 100000, ts AS TO_TIMESTAMP_LTZ(id / 10, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"
LONG = """SELECT k, SUM(n) FROM (SELECT k, COUNT(*) AS n FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND)
    GROUP BY window_start, window_end, k) GROUP BY k"""
SHORT = [
    "SELECT k, COUNT(DISTINCT id) FROM t GROUP BY k",
    "SELECT a.k, b.id FROM t a JOIN t b ON a.id = b.k",
    "SELECT k, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id % 50 ORDER BY k DESC) AS n FROM t) WHERE n <= 3",
]
PERIODS = 6


def disk_mb(directory: Path) -> float:
    total = 0
    for folder, _, names in os.walk(directory):
        for name in [".", *names]:
            with contextlib.suppress(FileNotFoundError):
                total += os.stat(f"{folder}/{name}").st_blocks * 512
    return total / 1e6


def holdings(daemon: Daemon, directory: Path) -> dict[str, float]:
    return {
        "memory, MB": daemon.memory() / 1e6,
        "threads": len(os.listdir(f"/proc/{daemon.process.pid}/task")),
        "descriptors": len(os.listdir(f"/proc/{daemon.process.pid}/fd")),
        "disk, MB": disk_mb(directory),
    }


def soak(cluster: Cluster, seconds: float, jobs: int) -> None:
    daemons = {"coordinator": cluster.coordinator} | {name: cluster.start_worker(name, slots=2) for name in "ab"}
    long_job = cluster.submit(sequence_table("t", None, 10_000, TIMED) + SINK + LONG)
    samples: dict[str, list[float]] = defaultdict(list)
    start = time.monotonic()
    for number in range(jobs):
        script = sequence_table("t", None, 10_000, TIMED) + SINK + SHORT[number % len(SHORT)]
        job = cluster.submit(script, options={"execution.checkpointing.interval": "200ms"})
        # Every other job is cancelled while it starts.
        if number % 2 == 0:
            cluster.await_status(job, lambda status: status["checkpoints"]["completed"], "a checkpoint")
        cluster.ask("cancel", job)
        time.sleep(max(0, start + seconds * (number + 1) / jobs - time.monotonic()))
        for name, daemon in daemons.items():
            for what, amount in holdings(daemon, cluster.home / name).items():
                samples[f"{name}: {what}"].append(amount)

    status = cluster.ask("status", long_job)
    assert (status["state"], status["restarts"], status["checkpoints"]["failed"]) == ("RUNNING", 0, 0), status
    print(f"The long job read {rows_read(status)} rows, and took {status['checkpoints']['completed']} checkpoints.")
    print(f"Medians of each {seconds / PERIODS / 60:.1f} minutes:")
    for label, amounts in samples.items():
        parts = (amounts[jobs * period // PERIODS : jobs * (period + 1) // PERIODS] for period in range(PERIODS))
        print(f"{label:<26}", *(f"{statistics.median(part):7.1f}" for part in parts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--jobs", type=int, default=500)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        with Cluster(Path(home), {"heartbeat.interval": "500ms"}, WITH_HTTP) as cluster:
            soak(cluster, arguments.minutes * 60, arguments.jobs)


if __name__ == "__main__":
    main()
