"""The queries, and the scripts that run them."""

import json
from pathlib import Path
from typing import Any

from tests.bench.nexmark.events import dataset

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
EXPECTED = HERE / "expected.json"
EVENTS = 2_000_000
PARALLELISM = 2
QUERIES = sorted((path.stem for path in (HERE / "queries").glob("q*.sql")), key=lambda name: int(name[1:]))
STATELESS = {"q0", "q1", "q2", "q10", "q14", "q21", "q22"}
WRITES_FILES = "q10"
PROCESSING_TIME = "q12"
# Of several bids in the same millisecond q18 may keep any, so only these columns have one right answer.
TIE_INVARIANT = {"q18": ["auction_id", "bidder_id", "placed_at"]}

FILE_SINK = """PARTITIONED BY (bid_day, bid_minute) WITH (
  'connector' = 'filesystem',
  'path' = '${OUTPUT}',
  'format' = 'csv',
  'partition.time-extractor.timestamp-pattern' = '$bid_day $bid_minute:00',
  'sink.partition-commit.trigger' = 'partition-time',
  'sink.partition-commit.delay' = '1 min',
  'sink.partition-commit.policy.kind' = 'success-file'
)"""


def load_expected() -> Json:
    return json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {}


def fill(sql: str, name: str, path: Path) -> str:
    return sql.replace("${" + name + "}", str(path).replace("'", "''"))


def select_script(query: str, data: Path, prefix: str = "") -> str:
    tables = fill((HERE / "tables.sql").read_text(), "DATA", data)
    return f"{tables}\n{prefix}{(HERE / 'queries' / f'{query}.sql').read_text()}"


def insert_script(query: str, data: Path, output: Path, columns: dict[str, str] | None = None) -> str:
    """The script that is timed. The sink's columns are those that Flink derived for the query."""
    columns = columns or load_expected()[query]["columns"]
    schema = ",\n".join(f"  {name} {sql_type}" for name, sql_type in columns.items())
    options = fill(FILE_SINK, "OUTPUT", output) if query == WRITES_FILES else "WITH ('connector' = 'blackhole')"
    return select_script(query, data, f"CREATE TABLE sink (\n{schema}\n) {options};\n\nINSERT INTO sink\n")


def timed_script(query: str, events: int, output: Path, parallelism: int = PARALLELISM) -> str:
    """Generates its input if need be."""
    return insert_script(query, dataset(events, parallelism), output)
