"""How long rows stand still for a rescale or an upgrade, as the coordinator reports it."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from tests.bench.page import Run, median_and_worst, table
from tests.bench.recovery import await_checkpoints
from tests.support.programs import Cluster

ROUNDS = 4
# Keys, and the bytes of each one's row.
STATES = [(1000, 1000), (1_000_000, 1000), (10_000_000, 100)]
METHOD = f"""A job keeps the latest row of each key on two workers, with rows that do not compress. A pause runs from
the last checkpoint's barrier until all new tasks run. Each figure is the median of {ROUNDS}, and the worst."""


def latest_rows(keys: int, row_bytes: int, condition: str = "TRUE", added: str = "CAST(NULL AS INT)") -> str:
    """Fills the state with rows that do not compress, and then replaces a thousand of them a second."""
    filler = f"'fields.payload.length' = '{row_bytes}', 'connector' = 'datagen'"
    return f"""
        CREATE TABLE fill (id BIGINT, payload BYTES, added INT) WITH ({filler}, 'rows-per-second' = '1000000000',
          'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '{keys}');
        CREATE TABLE trickle (id BIGINT, payload BYTES, added INT) WITH ({filler},
          'rows-per-second' = '1000', 'fields.id.min' = '1', 'fields.id.max' = '{keys}');
        CREATE TABLE sink (id BIGINT, payload BYTES, added INT) WITH ('connector' = 'blackhole');
        INSERT INTO sink SELECT id, payload, {added} FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY PROCTIME() DESC) AS n
          FROM (SELECT * FROM fill UNION ALL SELECT * FROM trickle WHERE {condition})) WHERE n = 1;"""


def measure(home: Path, keys: int, row_bytes: int, rounds: int) -> dict[str, str]:
    with Cluster(home) as cluster:
        for name in "ab":
            cluster.start_worker(name, 2)
        job = cluster.submit(latest_rows(keys, row_bytes), 2, {"execution.checkpointing.interval": "1s"})
        cluster.await_status(job, lambda status: status["operators"][0]["rows_out"] == keys, "the fill", 900)
        size = await_checkpoints(cluster, job, 2)["latest_state_bytes"]
        row = {"State": f"{size / 1e6:,.0f} MB in {keys:,} keys"}

        def upgrade(**edits: str) -> int:
            done = cluster.run("upgrade", job, "-", "--format=json", script=latest_rows(keys, row_bytes, **edits))
            assert done.returncode == 0, done.stderr
            return int(json.loads(done.stdout)["pause_ms"])

        changes: dict[str, Callable[[int], int]] = {
            "Rescale to 3, 1, 4 and 2": lambda turn: int(cluster.ask("rescale", job, (3, 1, 4, 2)[turn])["pause_ms"]),
            "Upgrade of a filter": lambda turn: upgrade(condition=f"id <> {turn}"),
            "Upgrade that adds or removes a stored column": lambda turn: upgrade(
                added="CAST(NULL AS INT)" if turn % 2 else "added"
            ),
        }
        for name, change in changes.items():
            pauses = []
            for turn in range(rounds):
                pauses.append(change(turn) / 1000)
                await_checkpoints(cluster, job, 3)
            row[name] = median_and_worst(pauses)
    return row


def main() -> None:
    run = Run.from_command_line(__doc__)
    rows = []
    for keys, row_bytes in STATES:
        with tempfile.TemporaryDirectory() as home:
            rows.append(measure(Path(home), run.scaled(keys), row_bytes, run.scaled(ROUNDS)))
    run.publish("pauses", METHOD, table(list(rows[0]), [list(row.values()) for row in rows]))


if __name__ == "__main__":
    main()
