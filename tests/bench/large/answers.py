"""A checksum of each result, and what DuckDB makes of it."""

import json
import tempfile
from concurrent.futures import ProcessPoolExecutor

from tests.bench.large.suite import AGGREGATES, FACTORS, PRIME, QUERIES, SESSION_GAP_HOURS, Case
from tests.bench.nexmark.events import CACHE, cached, fingerprint

# The windows in plain SQL. All rows lie in one day.
WITHOUT_WINDOWS = {
    "window_distinct": "SELECT k, COUNT(DISTINCT note), COUNT(DISTINCT MOD(amount, 4)) FROM events GROUP BY k",
    "sessions": f"""SELECT k, {AGGREGATES} FROM (
          SELECT *, COUNT_IF(ts - previous > {SESSION_GAP_HOURS * 3_600_000}) OVER (PARTITION BY k ORDER BY ts) AS gaps
          FROM (SELECT *, LAG(ts, 1, ts) OVER (PARTITION BY k ORDER BY ts) AS previous FROM events))
        GROUP BY k, gaps""",
}


def checksum_query(case: Case, query: str, split: str) -> str:
    """The count of the rows, and a sum that depends on all columns of each. `split` gives the last number of `note`."""
    values = [f"(CAST({split} AS BIGINT) + CHAR_LENGTH(note))" if name == "note" else name for name in case.columns]
    terms = (f"CAST(MOD({value}, {PRIME}) AS BIGINT) * {FACTORS[0] // (100 + i)}" for i, value in enumerate(values))
    return f"""
        SELECT COUNT(*), SUM(CAST(MOD(digest * digest, {PRIME}) AS BIGINT)) FROM (
          SELECT CAST(MOD({" + ".join(terms)}, {PRIME}) AS BIGINT) AS digest
          FROM ({query}) AS answer({", ".join(case.columns)}))"""


def checksum_on_weir(case: Case) -> str:
    return checksum_query(case, QUERIES[case.query][1], "SPLIT_INDEX(note, '=', 2)")


def ask_duckdb(script: str) -> list[int]:
    import duckdb  # Only in a process of its own: a child's peak RSS starts at that of its parent.

    with tempfile.TemporaryDirectory() as spill, duckdb.connect() as database:
        database.execute(f"SET memory_limit = '4GB'; SET temp_directory = '{spill}'")
        database.execute("SET integer_division = true; SET autoinstall_known_extensions = false")
        return list(database.execute(script).fetchall()[0])


def expected_checksum(case: Case) -> list[int]:
    """Computed once, and kept in the cache."""
    query = WITHOUT_WINDOWS.get(case.query, QUERIES[case.query][1])
    script = f"CREATE VIEW numbers AS SELECT range AS id, range * {case.step_ms} AS ts FROM range({case.rows});"
    script += case.views() + checksum_query(case, query, "SPLIT_PART(note, '=', 3)")
    with ProcessPoolExecutor(1) as pool:
        path = cached(
            CACHE / "checksums" / fingerprint(script),
            lambda out: out.write_text(json.dumps(pool.submit(ask_duckdb, script).result())),
        )
    return list(json.loads(path.read_text()))
