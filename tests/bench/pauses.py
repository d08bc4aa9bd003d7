"""How long rows stand still for a rescale or an upgrade, as the coordinator reports it."""

import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from tests.bench.recovery import await_checkpoints
from tests.support.programs import Cluster

ROUNDS = 4
# Keys, and the bytes of each one's row.
STATES = [(1000, 1000), (1_000_000, 1000), (10_000_000, 100)]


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


def measure(home: Path, keys: int, row_bytes: int) -> None:
    with Cluster(home) as cluster:
        for name in "ab":
            cluster.start_worker(name, 2)
        job = cluster.submit(latest_rows(keys, row_bytes), 2, {"execution.checkpointing.interval": "1s"})
        cluster.await_status(job, lambda status: status["operators"][0]["rows_out"] == keys, "the fill", 900)
        size = await_checkpoints(cluster, job, 2)["latest_state_bytes"]
        print(f"{size / 1e6:.0f} MB in {keys} keys")

        def upgrade(**edits: str) -> int:
            done = cluster.run("upgrade", job, "-", "--format=json", script=latest_rows(keys, row_bytes, **edits))
            assert done.returncode == 0, done.stderr
            return int(json.loads(done.stdout)["pause_ms"])

        changes: dict[str, Callable[[int], int]] = {
            "rescale to 3, 1, 4 and 2": lambda turn: int(cluster.ask("rescale", job, (3, 1, 4, 2)[turn])["pause_ms"]),
            "upgrade of a filter": lambda turn: upgrade(condition=f"id <> {turn}"),
            "upgrade that adds or removes a stored column": lambda turn: upgrade(
                added="CAST(NULL AS INT)" if turn % 2 else "added"
            ),
        }
        for name, change in changes.items():
            pauses = []
            for turn in range(ROUNDS):
                pauses.append(change(turn))
                await_checkpoints(cluster, job, 3)
            print(f"  {name}: median {statistics.median(pauses) / 1000:.2f} s, worst {max(pauses) / 1000:.2f} s")


def main() -> None:
    for keys, row_bytes in STATES:
        with tempfile.TemporaryDirectory() as home:
            measure(Path(home), keys, row_bytes)


if __name__ == "__main__":
    main()
