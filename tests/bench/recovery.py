"""From kill -9 of a worker to rows flowing again, with a spare worker, and what checkpoints cost."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tests.bench.page import Run, table
from tests.support.programs import Cluster

ROW_BYTES = 1000
GIGABYTE_OF_KEYS = 1_000_000
TRIALS = 5
METHOD = f"""A job fills a keyed table with rows that do not compress, and goes on changing them. Recovery is timed
{TRIALS} times, from `kill -9` of a worker until the sink has new rows, with a spare worker standing by."""

Rows = list[tuple[str, str]]


def keyed_job(keys: int, rate: int) -> str:
    """Fills the state at once with rows that do not compress, and then replaces `rate` of them a second."""
    filler = f"'fields.payload.length' = '{ROW_BYTES}', 'connector' = 'datagen'"
    return f"""
        CREATE TABLE fill (id BIGINT, payload BYTES) WITH ({filler},
          'rows-per-second' = '1000000000',
          'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '{keys}');
        CREATE TABLE trickle (id BIGINT, payload BYTES) WITH ({filler},
          'rows-per-second' = '{rate}', 'fields.id.min' = '1', 'fields.id.max' = '{keys}');
        CREATE TABLE sink (id BIGINT, payload BYTES) WITH ('connector' = 'blackhole');
        INSERT INTO sink SELECT id, payload FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY PROCTIME() DESC) AS n
          FROM (SELECT * FROM fill UNION ALL SELECT * FROM trickle)) WHERE n = 1;"""


def await_checkpoints(cluster: Cluster, job: str, count: int) -> Any:
    target = cluster.ask("status", job)["checkpoints"]["completed"] + count
    return cluster.await_status(job, lambda s: s["checkpoints"]["completed"] >= target, "checkpoints", 600)[
        "checkpoints"
    ]


def start_filled(cluster: Cluster, keys: int, rate: int, interval: str) -> str:
    job = cluster.submit(keyed_job(keys, rate), options={"execution.checkpointing.interval": interval})
    cluster.await_status(job, lambda s: s["operators"] and s["operators"][0]["rows_out"] == keys, "the fill", 600)
    await_checkpoints(cluster, job, 2)
    return job


def time_recovery(cluster: Cluster, job: str) -> float:
    """Until the status shows that all tasks run and the sink has new rows."""
    attempt = cluster.ask("status", job)["attempt"]
    victim = cluster.worker_of(job)
    start = time.monotonic()
    victim.kill()

    def flows(status: Any) -> bool:
        return bool(status["attempt"] > attempt and status["state"] == "RUNNING" and status["operators"][-1]["rows_in"])

    cluster.await_status(job, flows, "rows")
    return time.monotonic() - start


def measure_recovery(home: Path, run: Run, keys: int) -> Rows:
    with Cluster(home, {"heartbeat.interval": "20ms"}) as cluster:
        for name in "abc":
            cluster.start_worker(name)
        job = start_filled(cluster, run.scaled(keys), 1000, "1s")
        times = []
        for trial in range(run.scaled(TRIALS)):
            size = await_checkpoints(cluster, job, 1)["latest_state_bytes"]
            times.append(time_recovery(cluster, job))
            cluster.start_worker(f"spare{trial}")
    result = f"Median {statistics.median(times):.2f} s, worst {max(times):.2f} s"
    return [(f"Recovery with {size / 1e6:,.0f} MB of state", result)]


def measure_increments(home: Path, run: Run) -> Rows:
    keys = run.scaled(GIGABYTE_OF_KEYS)
    with Cluster(home) as cluster:
        for name in "ab":
            cluster.start_worker(name)
        job = start_filled(cluster, keys, keys // 100, "1s")
        samples = [await_checkpoints(cluster, job, 1) for _ in range(run.scaled(51, least=2))]
    uploads = [sample["latest_uploaded_bytes"] / 1e6 for sample in samples[1:]]
    total = (samples[-1]["total_uploaded_bytes"] - samples[0]["total_uploaded_bytes"]) / 1e6
    count = samples[-1]["completed"] - samples[0]["completed"]
    each = f"Median {statistics.median(uploads):,.0f} MB, largest {max(uploads):,.0f} MB"
    return [
        ("Upload of a checkpoint when 1% of 1 GB changed", each),
        (f"The same over {count} checkpoints, compactions included", f"{total:,.0f} MB"),
    ]


def measure_directory(home: Path, run: Run) -> Rows:
    with Cluster(home) as cluster:
        cluster.start_worker("a", slots=2)
        job = start_filled(cluster, 20_000, 10_000, "20ms")
        sizes = []
        for _ in range(10):
            directory = await_checkpoints(cluster, job, run.scaled(50))["directory"]
            listing = subprocess.run(["du", "-sb", directory], capture_output=True, text=True, check=False).stdout
            sizes.append(int(listing.split()[0]) // 10**6)
    return [("The directory of 20 MB of state, over 500 checkpoints", f"Between {min(sizes)} and {max(sizes)} MB")]


def main() -> None:
    run = Run.from_command_line(__doc__)
    recoveries = [partial(measure_recovery, keys=keys) for keys in (1000, GIGABYTE_OF_KEYS)]
    measures: list[Callable[[Path, Run], Rows]] = [*recoveries, measure_increments, measure_directory]
    rows = []
    for measure in measures:
        with tempfile.TemporaryDirectory() as home:
            rows += measure(Path(home), run)
    run.publish("recovery", METHOD, table(["Measure", "Result"], rows))


if __name__ == "__main__":
    main()
