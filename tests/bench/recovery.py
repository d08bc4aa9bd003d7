"""From kill -9 of a worker to rows flowing again on one with an empty disk, and what checkpoints upload."""

import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tests.bench.keyed_jobs import (
    BUSY_METHOD,
    BUSY_TITLES,
    STATE_SIZES,
    WORKER_OPTIONS,
    BusyJob,
    await_checkpoints,
    await_status,
    scratch_cluster,
    start_filled,
)
from tests.bench.page import Run, table
from tests.support.programs import Cluster

CHECKPOINTS = 100
INTERVAL_MS = 400
UPLOAD_KEYS = 300_000
KILL_METHOD = f"{BUSY_METHOD} One worker gets `kill -9`, and a spare one with an empty disk takes its place."
S3_METHOD = "The same, with the checkpoints on an S3 server that shares the cores."
UPLOADS_METHOD = f"""A job keeps {UPLOAD_KEYS:,} rows of 1 kB that do not compress, and changes 1% of them for each of
{CHECKPOINTS} checkpoints. The TTL ends three quarters of the way, for all rows that have not changed. An upload is
given as a share of its checkpoint's size."""


def measure_kill(cluster: Cluster, state_bytes: int, scale: float) -> list[str]:
    for name in "abc":
        cluster.start_worker(name, 1, WORKER_OPTIONS)
    job = BusyJob(cluster, state_bytes, scale)
    return job.time("`kill -9`", cluster.worker_of(job.id).kill)


def measure_uploads(run: Run, has_ttl: bool) -> list[str]:
    keys, count = run.scaled(UPLOAD_KEYS, least=100), run.scaled(CHECKPOINTS, least=10)
    with scratch_cluster() as cluster:
        cluster.start_worker("a", 2, WORKER_OPTIONS)
        ttl = f"{count * INTERVAL_MS * 3 // 4}ms" if has_ttl else "0"
        job = start_filled(cluster, keys, keys * 10 // INTERVAL_MS, f"{INTERVAL_MS}ms", ttl)
        filled = cluster.ask("status", job)["checkpoints"]["latest_id"]
        reports = {}

        def has_all(status: Any) -> bool:
            history = status["checkpoints"]["history"]
            reports.update({each["id"]: each for each in history if each["id"] > filled and not each["failure"]})
            return len(reports) >= count

        await_status(cluster, job, has_all, "the checkpoints")
    shares = [report["uploaded_bytes"] / report["state_bytes"] for report in reports.values()]
    sizes = [report["state_bytes"] / 1e6 for report in reports.values()]
    return [
        "With a TTL" if has_ttl else "Without a TTL",
        f"{sizes[0]:,.0f}, {sizes[-1]:,.0f}",
        *(f"{summary(shares):.1%}" for summary in (statistics.median, statistics.mean, max)),
    ]


def measure_directory(run: Run) -> str:
    with scratch_cluster() as cluster:
        cluster.start_worker("a", slots=2)
        job = start_filled(cluster, 20_000, 10_000, "20ms")
        sizes = []
        for _ in range(10):
            checkpoints = await_checkpoints(cluster, job, run.scaled(50))
            du = subprocess.run(["du", "-sb", checkpoints["directory"]], capture_output=True, text=True, check=False)
            sizes.append(int(du.stdout.split()[0]) // 10**6)
    count = checkpoints["completed"]
    return f"Over {count} checkpoints of 20 MB of state, their directory held between {min(sizes)} and {max(sizes)} MB."


def kills(run: Run, on_s3: bool) -> None:
    rows = []
    for state_bytes in STATE_SIZES:
        with scratch_cluster(on_s3) as cluster:
            rows.append(measure_kill(cluster, state_bytes, run.scale))
    name, method = ("recovery kills --s3", S3_METHOD) if on_s3 else ("recovery kills", KILL_METHOD)
    run.publish(name, method, table(BUSY_TITLES, rows))


def uploads(run: Run) -> None:
    with ThreadPoolExecutor() as pool:
        rows = list(pool.map(measure_uploads, [run, run], [False, True]))
    figures = table(["Job", "First and last checkpoint, MB", "Median upload", "Mean", "Largest"], rows)
    run.publish("recovery uploads", UPLOADS_METHOD, f"{figures}\n\n{measure_directory(run)}")


def main() -> None:
    parser = Run.parser(__doc__)
    parser.add_argument("part", nargs="?", choices=["kills", "uploads"], help="default: both")
    parser.add_argument("--s3", action="store_true", help="time the kills alone, with the tests' S3 server")
    arguments = parser.parse_args()
    if arguments.s3 and arguments.part == "uploads":
        parser.error("--s3 is for the kills")
    if arguments.part != "uploads":
        kills(Run.of(arguments), arguments.s3)
    if arguments.part != "kills" and not arguments.s3:
        uploads(Run.of(arguments))


if __name__ == "__main__":
    main()
