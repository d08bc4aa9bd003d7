"""The input and the queries, as both engines get them."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.bench.nexmark.events import CACHE, cached

ROWS = 8_000_000
PARALLELISM = 2
CHECKPOINTS = {"execution.checkpointing.interval": "5s"}
PRIME = 2_147_483_647
# Event time covers this much at any size.
SPAN_MS = 80_000_000
SESSION_GAP_HOURS = 18
# Times a hash, each gives 62 bits that do not compress.
FACTORS = [2_654_435_761 + 104_729_347 * i for i in range(11)]
NUMBERS = {f"n{i}": f"mixed * {factor}" for i, factor in enumerate(FACTORS[:8])}
NOTE_PARTS = ["https://shop.example.com/items/", "?session=", "&campaign="]
NOTE = "CONCAT({})".format(
    ", ".join(f"'{text}', CAST(mixed * {factor} AS STRING)" for text, factor in zip(NOTE_PARTS, FACTORS[8:]))
)

AGGREGATES = "COUNT(*) AS visits, SUM(amount) AS total, MIN(amount) AS cheapest, MAX(id) AS latest, " + ", ".join(
    f"MAX({name}) AS {name}" for name in [*NUMBERS, "note"]
)
AGGREGATE_COLUMNS = ["visits", "total", "cheapest", "latest", *NUMBERS, "note"]
# The columns of each result, and its query. All but `note` are BIGINT.
QUERIES = {
    "aggregates": (["k", *AGGREGATE_COLUMNS], f"SELECT k, {AGGREGATES} FROM events GROUP BY k"),
    "deduplication": (
        ["k", "id", "amount", *NUMBERS, "note"],
        f"""SELECT k, id, amount, {", ".join(NUMBERS)}, note
        FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS place FROM events) WHERE place = 1""",
    ),
    "join": (
        ["k", "id", "amount", "n0", "n1", "n2", "n3", "n4", "n5", "note"],
        """SELECT o.k, o.id, o.amount, o.n0, o.n1, o.n2, o.n3, o.n4, o.n5, a.note
        FROM orders AS o JOIN accounts AS a ON o.k = a.k""",
    ),
    "top_n": (
        ["k", "total", "note"],
        """SELECT k, total, note FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY category ORDER BY total DESC, k) AS place
          FROM (SELECT category, k, SUM(amount) AS total, MAX(note) AS note FROM events GROUP BY category, k))
        WHERE place <= 3""",
    ),
    "window_distinct": (
        ["k", "notes", "kinds"],
        """SELECT k, COUNT(DISTINCT note), COUNT(DISTINCT MOD(amount, 4))
        FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' DAY)) GROUP BY k, window_start, window_end""",
    ),
    "sessions": (
        ["k", *AGGREGATE_COLUMNS],
        f"""SELECT k, {AGGREGATES}
        FROM TABLE(SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '{SESSION_GAP_HOURS}' HOUR))
        GROUP BY k, window_start, window_end""",
    ),
}


def numbers(rows: int) -> Path:
    """A folder with 0 to `rows` - 1, dealt out to a file for each subtask.

    Flink's datagen would keep the rest of a sequence on the heap, and write it to every checkpoint.
    """

    def write(folder: Path) -> None:
        folder.mkdir()
        for part in range(PARALLELISM):
            with (folder / f"{part}.csv").open("wb") as file:
                subprocess.run(["seq", str(part), str(PARALLELISM), str(rows - 1)], stdout=file, check=True)

    return cached(CACHE / f"numbers-{rows}x{PARALLELISM}", write)


@dataclass(frozen=True)
class Case:
    query: str
    is_skewed: bool
    rows: int

    @property
    def name(self) -> str:
        return f"{self.query} {'skewed' if self.is_skewed else 'uniform'}"

    @property
    def columns(self) -> list[str]:
        return QUERIES[self.query][0]

    @property
    def step_ms(self) -> int:
        return max(1, SPAN_MS // self.rows)

    def key(self) -> str:
        """Either way, there are half as many keys as rows. The hot ones follow Zipf's law, and get 40% of the rows."""
        if not self.is_skewed:
            return f"MOD(mixed, {self.rows * 5 // 8})"
        hot = "MOD(mixed, CAST(POWER(2, MOD(seed, 16)) AS BIGINT))"
        return f"CASE WHEN MOD(seed, 5) < 2 THEN {hot} ELSE MOD(mixed, {self.rows * 3 // 2}) END"

    def views(self) -> str:
        """Plain SQL over a table `numbers (id, ts)`."""
        payload = ", ".join(f"{value} AS {name}" for name, value in (NUMBERS | {"note": NOTE}).items())
        accounts = self.rows // 2
        return f"""
CREATE VIEW seeds AS SELECT id, ts, CAST(MOD(id * 1103515245 + 12345, {PRIME}) AS BIGINT) AS seed FROM numbers;
CREATE VIEW hashes AS SELECT id, ts, seed, CAST(MOD(seed * seed + id, {PRIME}) AS BIGINT) AS mixed FROM seeds;
CREATE VIEW keyed AS SELECT id, ts, CAST({self.key()} AS BIGINT) AS k, mixed FROM hashes;
CREATE VIEW events AS
  SELECT id, ts, k, MOD(k, {self.rows // 80}) AS category, CAST(MOD(mixed, 9973) AS BIGINT) AS amount, {payload}
  FROM keyed;
CREATE VIEW orders AS
  SELECT CAST(MOD(k, {accounts}) AS BIGINT) AS k, id, amount, {", ".join(NUMBERS)} FROM events WHERE MOD(id, 4) < 2;
CREATE VIEW accounts AS
  SELECT CAST(MOD((id + MOD(id, 2) - 2) / 2 * {PRIME}, {accounts}) AS BIGINT) AS k, note
  FROM events WHERE MOD(id, 4) >= 2;
"""

    def tables(self, folder: Path) -> str:
        return f"""
CREATE TABLE numbers (id BIGINT, ts AS TO_TIMESTAMP_LTZ(id * {self.step_ms}, 3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = '{folder}', 'format' = 'csv');{self.views()}"""

    def timed_script(self, folder: Path) -> str:
        schema = ", ".join(f"{name} {'STRING' if name == 'note' else 'BIGINT'}" for name in self.columns)
        sink = f"CREATE TABLE sink ({schema}) WITH ('connector' = 'blackhole');"
        return f"{self.tables(folder)}{sink}\nINSERT INTO sink {QUERIES[self.query][1]};\n"
