"""From kill -9 of a worker to rows flowing again, with a spare worker, and what checkpoints cost."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from tests.support.programs import Cluster

ROW_BYTES = 1000
GIGABYTE_OF_KEYS = 1_000_000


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


def measure_recovery(home: Path, keys: int) -> None:
    with Cluster(home, {"heartbeat.interval": "20ms"}) as cluster:
        for name in "abc":
            cluster.start_worker(name)
        job = start_filled(cluster, keys, 1000, "1s")
        times = []
        for trial in range(5):
            size = await_checkpoints(cluster, job, 1)["latest_state_bytes"]
            times.append(time_recovery(cluster, job))
            cluster.start_worker(f"spare{trial}")
        print(f"recovery with {size / 1e6:.0f} MB: median {statistics.median(times):.2f} s, worst {max(times):.2f} s")


def measure_increments(home: Path) -> None:
    with Cluster(home) as cluster:
        for name in "ab":
            cluster.start_worker(name)
        job = start_filled(cluster, GIGABYTE_OF_KEYS, GIGABYTE_OF_KEYS // 100, "1s")
        samples = [await_checkpoints(cluster, job, 1) for _ in range(51)]
    uploads = [sample["latest_uploaded_bytes"] / 1e6 for sample in samples[1:]]
    total = (samples[-1]["total_uploaded_bytes"] - samples[0]["total_uploaded_bytes"]) / 1e6
    print(f"1% of 1 GB changed: median upload {statistics.median(uploads):.0f} MB, largest {max(uploads):.0f} MB,")
    print(f"  {total:.0f} MB over {samples[-1]['completed'] - samples[0]['completed']} checkpoints")


def measure_directory(home: Path) -> None:
    with Cluster(home) as cluster:
        cluster.start_worker("a", slots=2)
        job = start_filled(cluster, 20_000, 10_000, "20ms")
        sizes = []
        for _ in range(10):
            directory = await_checkpoints(cluster, job, 50)["directory"]
            listing = subprocess.run(["du", "-sb", directory], capture_output=True, text=True, check=False).stdout
            sizes.append(int(listing.split()[0]) // 10**6)
    print(f"directory of 20 MB of state, in MB after each 50 checkpoints: {sizes}")


def main() -> None:
    for measure in (
        lambda home: measure_recovery(home, 1000),
        lambda home: measure_recovery(home, GIGABYTE_OF_KEYS),
        measure_increments,
        measure_directory,
    ):
        with tempfile.TemporaryDirectory() as home:
            measure(Path(home))


if __name__ == "__main__":
    main()
