"""Random queries over random change streams, against SQLite over the final tables.

WEIR_DIFFERENTIAL_QUERIES sets how many.
"""

import os
import random
import sqlite3
from collections import Counter

import pytest

from tests.sql.random_queries import QueryMaker, add_functions, for_sqlite
from tests.sql.random_tables import TableMaker
from tests.support.programs import query, set_flags

QUERIES_PER_SCRIPT = 20
SCRIPTS = int(os.environ.get("WEIR_DIFFERENTIAL_QUERIES", "400")) // QUERIES_PER_SCRIPT


def random_options(rng, large):
    if large:
        return {
            "execution.batch-rows": rng.choice([32, 200, 4096]),
            "state.memory": rng.choice(["0", "100kb", "1mb"]),
            "execution.checkpointing.interval": "10ms",
        }
    options = {"execution.batch-rows": rng.choice([1, 2, 5, 4096]), "state.memory": rng.choice(["1gb"] * 9 + ["0"])}
    if rng.random() < 0.1:
        options |= {"drill.crash-after-rows": rng.randrange(1, 15), "drill.restart-parallelism": rng.randrange(1, 5)}
    return options


def keyed_by_a(text, database):
    """The query, changed as little as needed for its final rows to have a key."""
    text = f"SELECT * FROM ({text}) WHERE a IS NOT NULL"
    keys = [row[0] for row in database.execute(for_sqlite(text))]
    return text if len(set(keys)) == len(keys) else f"SELECT a, MIN(b) AS b, COUNT(*) AS c FROM ({text}) GROUP BY a"


@pytest.mark.parametrize(
    ("seed", "mode"),
    [*((seed, "streaming") for seed in range(SCRIPTS)), *((seed, "batch") for seed in range(0, SCRIPTS, 3))],
)
def test_agrees_with_sqlite(tmp_path, db, seed, mode):
    rng = random.Random(seed)
    large = seed % 10 == 9
    database = sqlite3.connect(":memory:")
    add_functions(database)
    script = TableMaker(rng, tmp_path, database, large).script()
    queries = [QueryMaker(rng, large).make(rng.randrange(1, 3 if large else 4)) for _ in range(QUERIES_PER_SCRIPT)]
    for number, text in enumerate(queries):
        if number % 5 != 0:
            script += f"SELECT {number} AS q, a, b, c FROM ({text});\n"
            continue
        queries[number] = text = keyed_by_a(text, database)
        db.run(f"CREATE TABLE sink{number} (a BIGINT PRIMARY KEY, b BIGINT, c BIGINT, trace TEXT)")
        script += db.table(f"sink{number}", "a BIGINT PRIMARY KEY NOT ENFORCED, b BIGINT, c BIGINT, trace STRING")
        script += f"INSERT INTO sink{number} SELECT a, b, c, {rng.choice(['UUID()', 'NULL'])} FROM ({text});\n"
    flags = [f"-p{rng.randrange(1, 5)}", *set_flags(random_options(rng, large)), f"--set=execution.runtime-mode={mode}"]
    (tmp_path / "script.sql").write_text(script)

    result = query(script, *flags)
    for number, text in enumerate(queries):
        if number % 5 != 0:
            rows = {row[1:]: count for row, count in result.items() if row[0] == number}
        else:
            rows = Counter(db.run(f"SELECT a, b, c FROM sink{number}"))
        assert rows == Counter(database.execute(for_sqlite(text))), f"{text} with {flags} in {tmp_path}"
