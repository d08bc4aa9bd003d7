"""How long rows stand still for a rescale or an upgrade, and how long they are slow."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.keyed_jobs import (
    BUSY_METHOD,
    BUSY_TITLES,
    PATIENCE,
    STATE_SIZES,
    WORKER_OPTIONS,
    BusyJob,
    busy_job,
    scratch_cluster,
)
from tests.bench.page import Run, table
from tests.support.programs import Cluster, weir

METHOD = f"""{BUSY_METHOD} The old tasks go on while a checkpoint uploads what they have changed, so that their last one
has little to add. An upgrade's command ends once the new tasks have completed a checkpoint."""
S3_METHOD = "The same, with the checkpoints on an S3 server that shares the cores."


def measure(cluster: Cluster, state_bytes: int, scale: float) -> list[list[str]]:
    for name in "ab":
        cluster.start_worker(name, 2, WORKER_OPTIONS)
    job = BusyJob(cluster, state_bytes, scale)

    def seconds_of(words: list[str], script: str) -> float:
        start = time.monotonic()
        done = weir(*words, "--coordinator", cluster.address, script=script, patience=PATIENCE)
        assert done.returncode == 0, done.stderr
        return time.monotonic() - start

    def time_command(event: str, verb: str, argument: str, script: str = "") -> list[str]:
        commands = []
        with ThreadPoolExecutor(1) as pool:
            row = job.time(event, lambda: commands.append(pool.submit(seconds_of, [verb, job.id, argument], script)))
        return [*row, f"{commands[0].result():.0f} s"]

    return [
        time_command("Rescale from 2 to 3", "rescale", "3"),
        time_command("Rescale back to 2", "rescale", "2"),
        time_command("Upgrade of a filter", "upgrade", "-", busy_job(job.keys, "id <> 1")),
        time_command("Upgrade that adds a stored column", "upgrade", "-", busy_job(job.keys, "id <> 1", "added")),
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
    run.publish(name, method, table([*BUSY_TITLES, "Command ends"], rows))


if __name__ == "__main__":
    main()
