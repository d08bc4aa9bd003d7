"""Latency at a fixed rate, through a shuffle between two workers and a keyed aggregate, with checkpoints on."""

import tempfile
from collections import Counter
from pathlib import Path

from tests.bench.page import Run, table
from tests.support.programs import Cluster, fold, sequence_table, weir

RATE = 200_000
SECONDS = 25
METHOD = f"""{RATE:,} events a second go for {SECONDS} s through a shuffle between two workers and a keyed aggregate,
with checkpoints on. Each event is timed from when it was due, to the millisecond."""
SHARES = (0.5, 0.99, 0.999)
# The clock, less an event's place in the schedule, is its delay plus the start of its reader.
OFFSET = f"TIMESTAMPDIFF(MILLISECOND, TO_TIMESTAMP_LTZ(0), NOW()) - id / {RATE // 1000}"
COLUMNS = f"k AS id % 10000, p AS PROCTIME(), born AS {OFFSET}"
QUERY = f"""
    SELECT reader, arrived, MIN(born), COUNT(*) FROM (
      SELECT id % 2 AS reader, born, {OFFSET} AS arrived FROM (
        SELECT id, born, COUNT(*) OVER (PARTITION BY k ORDER BY p) AS n FROM events) WHERE n > 0)
    GROUP BY reader, arrived"""


def main() -> None:
    run = Run.from_command_line(__doc__)
    events = run.scaled(RATE * SECONDS)
    script = sequence_table("events", events, RATE, COLUMNS) + QUERY
    with tempfile.TemporaryDirectory() as home, Cluster(Path(home), {"heartbeat.interval": "500ms"}) as cluster:
        for name in "ab":
            cluster.start_worker(name)
        done = weir("submit", "--coordinator", cluster.address, "-p2", "--format=json", "-", script=script)
    assert done.returncode == 0, done.stderr
    rows = fold(done.stdout.splitlines())
    starts = [min(born for reader, _, born, _ in rows if reader == wanted) for wanted in (0, 1)]
    delays: Counter[int] = Counter()
    for reader, arrived, _, count in rows:
        delays[arrived - starts[reader]] += count
    ordered = sorted(delays.elements())
    assert len(ordered) == events
    percentiles = [[f"p{share * 100:g}", f"{ordered[int(share * events)]} ms"] for share in SHARES]
    run.publish("latency", METHOD, table(["Percentile", "Delay"], percentiles))


if __name__ == "__main__":
    main()
