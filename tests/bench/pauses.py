"""How long rows stand still for a rescale or an upgrade, and how long they are slow."""

from tests.bench.keyed_jobs import (
    BUSY_METHOD,
    BUSY_TITLES,
    STATE_SIZES,
    WORKER_OPTIONS,
    BusyJob,
    busy_job,
    scratch_cluster,
)
from tests.bench.page import Run, table
from tests.support.programs import Cluster

METHOD = f"{BUSY_METHOD} Times count from the start of the command, so they include the old tasks' last checkpoint."
S3_METHOD = "The same, with the checkpoints on an S3 server that shares the cores."


def measure(cluster: Cluster, state_bytes: int, scale: float) -> list[list[str]]:
    for name in "ab":
        cluster.start_worker(name, 2, WORKER_OPTIONS)
    job = BusyJob(cluster, state_bytes, scale)

    def upgrade(**edits: str) -> None:
        done = cluster.run("upgrade", job.id, "-", script=busy_job(job.keys, "id <> 1", **edits))
        assert done.returncode == 0, done.stderr

    return [
        job.time("Rescale from 2 to 3", lambda: cluster.ask("rescale", job.id, 3)),
        job.time("Rescale back to 2", lambda: cluster.ask("rescale", job.id, 2)),
        job.time("Upgrade of a filter", upgrade),
        job.time("Upgrade that adds a stored column", lambda: upgrade(added="added")),
    ]


def main() -> None:
    parser = Run.parser(__doc__)
    parser.add_argument("--s3", action="store_true", help="keep the checkpoints on the tests' S3 server")
    arguments = parser.parse_args()
    run, rows = Run.of(arguments), []
    for state_bytes in STATE_SIZES:
        with scratch_cluster(arguments.s3) as cluster:
            rows += measure(cluster, state_bytes, run.scale)
    name, method = ("pauses --s3", S3_METHOD) if arguments.s3 else ("pauses", METHOD)
    run.publish(name, method, table(BUSY_TITLES, rows))


if __name__ == "__main__":
    main()
