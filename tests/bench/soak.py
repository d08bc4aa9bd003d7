"""One long stateful job, while short jobs are submitted and cancelled. Shows what each daemon holds as time goes by."""

import contextlib
import os
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.bench.page import Run, table
from tests.support.programs import WITH_HTTP, Cluster, Daemon, sequence_table

SINK = "CREATE TABLE sink (k BIGINT, n BIGINT) WITH ('connector' = 'blackhole'); INSERT INTO sink "
TIMED = "k AS id % 100000, ts AS TO_TIMESTAMP_LTZ(id / 10, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"
LONG = """SELECT k, SUM(n) FROM (SELECT k, COUNT(*) AS n FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND)
    GROUP BY window_start, window_end, k) GROUP BY k"""
SHORT = [
    "SELECT k, COUNT(DISTINCT id) FROM t GROUP BY k",
    "SELECT a.k, b.id FROM t a JOIN t b ON a.id = b.k",
    "SELECT k, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id % 50 ORDER BY k DESC) AS n FROM t) WHERE n <= 3",
]
MINUTES = 30
JOBS = 500
PERIODS = 6
METHOD = f"""A windowed job with 100,000 keys runs on two workers for {MINUTES} minutes, while {JOBS} short stateful
jobs are submitted and cancelled. These are the medians of the second and the last {MINUTES // PERIODS} minutes."""


def disk_mb(directory: Path) -> float:
    total = 0
    for folder, _, names in os.walk(directory):
        for name in [".", *names]:
            with contextlib.suppress(FileNotFoundError):
                total += os.stat(f"{folder}/{name}").st_blocks * 512
    return total / 1e6


def holdings(daemon: Daemon, directory: Path) -> dict[str, float]:
    return {
        "Memory, MB": daemon.memory() / 1e6,
        "Threads": len(os.listdir(f"/proc/{daemon.process.pid}/task")),
        "Descriptors": len(os.listdir(f"/proc/{daemon.process.pid}/fd")),
        "Disk, MB": disk_mb(directory),
    }


def soak(cluster: Cluster, seconds: float, jobs: int) -> dict[str, list[dict[str, float]]]:
    """What each daemon holds after each short job."""
    daemons = {"coordinator": cluster.coordinator} | {name: cluster.start_worker(name, slots=2) for name in "ab"}
    long_job = cluster.submit(sequence_table("t", None, 10_000, TIMED) + SINK + LONG)
    samples: dict[str, list[dict[str, float]]] = defaultdict(list)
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
            samples[name].append(holdings(daemon, cluster.home / name))

    status = cluster.ask("status", long_job)
    assert (status["state"], status["restarts"], status["checkpoints"]["failed"]) == ("RUNNING", 0, 0), status
    return samples


def early_and_late(amounts: list[float]) -> str:
    period = len(amounts) // PERIODS
    return ", ".join(
        f"{round(statistics.median(part), 1):g}" for part in (amounts[period : 2 * period], amounts[-period:])
    )


def main() -> None:
    run = Run.from_command_line(__doc__)
    with tempfile.TemporaryDirectory() as home:
        with Cluster(Path(home), {"heartbeat.interval": "500ms"}, WITH_HTTP) as cluster:
            samples = soak(cluster, MINUTES * 60 * run.scale, run.scaled(JOBS, least=PERIODS))
    larger = max(samples["a"], samples["b"], key=lambda series: series[-1]["Memory, MB"])
    daemons = {"Coordinator": samples["coordinator"], "The larger worker": larger}
    titles = list(larger[0])
    rows = [
        [name, *(early_and_late([sample[title] for sample in series]) for title in titles)]
        for name, series in daemons.items()
    ]
    run.publish("soak", METHOD, table(["Daemon", *titles], rows))


if __name__ == "__main__":
    main()
