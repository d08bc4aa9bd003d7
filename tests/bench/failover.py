"""From a blow to the leader among three coordinators to rows flowing again, with every timeout at its default."""

import signal
import tempfile
import time
from pathlib import Path

from tests.bench.keyed_jobs import await_checkpoints, await_rows, start_filled
from tests.bench.page import Run, median_and_worst, table
from tests.support.standbys import StandbyCluster

TRIALS = 5
METHOD = f"""The leader among three coordinators is struck {TRIALS} times with each signal, with every timeout at its
default. Two workers run a job with 1 MB of state. The table has the median and the worst time."""


def time_takeover(cluster: StandbyCluster, job: str, blow: signal.Signals) -> tuple[float, float]:
    """Until another coordinator leads, and until the status shows that the sink has new rows."""
    attempt = cluster.ask("status", job)["attempt"]
    name = cluster.await_leader()
    victim = cluster.coordinator
    start = time.monotonic()
    victim.process.send_signal(blow)
    cluster.await_successor()
    elected = time.monotonic() - start
    await_rows(cluster, job, attempt)
    flowing = time.monotonic() - start
    victim.kill()
    cluster.start_coordinator(name)
    return elected, flowing


def main() -> None:
    run = Run.from_command_line(__doc__)
    rows = []
    with tempfile.TemporaryDirectory() as home, StandbyCluster(Path(home), {"heartbeat.interval": "500ms"}) as cluster:
        for name in "ab":
            cluster.start_worker(name)
        job = start_filled(cluster, 1000, 1000, "1s")
        for blow in (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM):
            trials = []
            for _ in range(run.scaled(TRIALS)):
                await_checkpoints(cluster, job, 1)
                trials.append(time_takeover(cluster, job, blow))
            rows.append([f"`{blow.name}`", *map(median_and_worst, zip(*trials))])
    run.publish("failover", METHOD, table(["Signal", "A standby leads after", "Rows flow after"], rows))


if __name__ == "__main__":
    main()
