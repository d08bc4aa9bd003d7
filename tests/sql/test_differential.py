"""Random queries over random change streams, against SQLite over the final tables.

WEIR_DIFFERENTIAL_QUERIES sets how many.
"""

import json
import os
import random
import sqlite3
from collections import Counter

import pytest

from tests.support.programs import file_table, query

QUERIES_PER_SCRIPT = 20
SCRIPTS = int(os.environ.get("WEIR_DIFFERENTIAL_QUERIES", "400")) // QUERIES_PER_SCRIPT
COLUMNS = "abc"
TABLES = ["t0", "t1", "t2"]


def random_row(rng):
    return tuple(None if rng.random() < 0.12 else rng.randrange(size) for size in (4, 6, 20))


def random_changes(rng, updating):
    """Debezium events, and the rows that they leave."""
    events, live = [], []
    for _ in range(rng.randrange(40)):
        op = rng.choice("ccud") if updating and live else "c"
        before = live.pop(rng.randrange(len(live))) if op != "c" else None
        after = random_row(rng) if op != "d" else None
        live += [after] if after else []
        events.append(
            {"op": op, "before": before and dict(zip(COLUMNS, before)), "after": after and dict(zip(COLUMNS, after))}
        )
    return events, live


class QueryMaker:
    """Each query has the BIGINT columns a, b and c, and means the same to both engines."""

    def __init__(self, rng):
        self.rng = rng
        self.pick = rng.choice

    def column(self, *tables):
        return (f"{self.pick(tables)}." if tables else "") + self.pick(COLUMNS)

    def value(self, *tables):
        x, y = self.column(*tables), self.column(*tables)
        return self.pick([x, x, x, f"{x} + {y}", f"{x} % 3", f"COALESCE({x}, {y})", f"CASE WHEN {x} > 2 THEN {y} END"])

    def condition(self, *tables):
        x, y, number = self.value(*tables), self.value(*tables), self.rng.randrange(5)
        return self.pick([f"{x} <= {y}", f"{x} <> {number}", f"({x} > {number} OR {y} IS NULL)", f"{x} IS NOT NULL"])

    def named(self, values):
        return ", ".join(f"{value} AS {name}" for value, name in zip(values, COLUMNS))

    def make(self, depth):
        if depth == 0:
            return f"SELECT * FROM {self.pick(TABLES)}"
        shapes = [self.project, self.join, self.join, self.aggregate, self.aggregate, self.top, self.subquery]
        shape = self.pick([*shapes, self.combine, self.over, self.limit])
        return shape(f"({self.make(depth - 1)})", f"({self.make(self.rng.randrange(depth))})")

    def project(self, x, _):
        distinct = self.pick(["", "DISTINCT"])
        return f"SELECT {distinct} {self.named(self.value() for _ in COLUMNS)} FROM {x} WHERE {self.condition()}"

    def join(self, x, y):
        kind = self.pick(["INNER", "INNER", "LEFT", "RIGHT", "FULL"])
        on = f"{self.column('x')} = {self.value('y')}" + self.pick(["", f" AND {self.condition('x', 'y')}"])
        where = self.pick(["", "", f"WHERE {self.condition('x', 'y')}"])
        return (
            f"SELECT {self.named(self.value('x', 'y') for _ in COLUMNS)} FROM {x} x {kind} JOIN {y} y ON {on} {where}"
        )

    def call(self):
        function = self.pick(["COUNT(", "SUM(", "MIN(", "MAX(", "COUNT(DISTINCT ", "SUM(DISTINCT "])
        return f"{function}{self.value()})" + self.pick(["", "", f" FILTER (WHERE {self.condition()})"])

    def aggregate(self, x, _):
        keys = self.rng.sample(COLUMNS, self.pick([1, 1, 2]))
        values = [*keys, self.call(), self.pick([self.call(), "COUNT(*)"])]
        having = self.pick(["", "", "HAVING COUNT(*) > 1"])
        return f"SELECT {self.named(values)} FROM {x} x GROUP BY {', '.join('x.' + key for key in keys)} {having}"

    def order(self, count=3):
        ways = ["", " DESC", " NULLS LAST", " DESC NULLS FIRST"]
        return ", ".join(column + self.pick(ways) for column in self.rng.sample(COLUMNS, count))

    def top(self, x, _):
        function = self.pick(["ROW_NUMBER", "ROW_NUMBER", "RANK", "DENSE_RANK"])
        window = f"PARTITION BY {self.column()} ORDER BY {self.order(3 if function == 'ROW_NUMBER' else 1)}"
        ranks = self.pick(["n = 1", "n <= 3", "n = 2", "n BETWEEN 2 AND 4"])
        ranked = f"SELECT *, {function}() OVER ({window}) AS n FROM {x}"
        return f"SELECT a, b, {self.pick('cn')} AS c FROM ({ranked}) WHERE {ranks}"

    def limit(self, x, _):
        return f"SELECT * FROM {x} ORDER BY {self.order()} LIMIT {self.rng.randrange(1, 9)} OFFSET {self.pick([0, 2])}"

    def over(self, x, _):
        near = self.pick(["ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING", "RANGE BETWEEN 2 PRECEDING AND CURRENT ROW", ""])
        window = f"PARTITION BY {self.column()} ORDER BY {self.order(3 if 'ROWS' in near else 1)} {near}"
        return f"SELECT a, b, {self.pick(['SUM', 'MIN', 'COUNT'])}(c) OVER ({window}) AS c FROM {x}"

    def subquery(self, x, y):
        correlated = f"{self.column('y')} {self.pick(['=', '=', '<'])} {self.column('x')}"
        test = self.pick(
            [
                f"{self.pick(['', 'NOT '])}EXISTS (SELECT 1 FROM {y} y WHERE {correlated})",
                f"{self.column('x')} {self.pick(['', 'NOT '])}IN (SELECT {self.column('y')} FROM {y} y)",
                f"{self.column('x')} >= (SELECT {self.pick(['COUNT', 'MAX'])}(y.b) FROM {y} y WHERE {correlated})",
            ]
        )
        return f"SELECT * FROM {x} x WHERE {test}{self.pick(['', '', ' OR x.c < 3'])}"

    def combine(self, x, y):
        return f"SELECT * FROM {x} {self.pick(['UNION ALL', 'UNION', 'INTERSECT', 'EXCEPT'])} SELECT * FROM {y}"


@pytest.mark.parametrize("seed", range(SCRIPTS))
def test_agrees_with_sqlite(tmp_path, seed):
    rng = random.Random(seed)
    database = sqlite3.connect(":memory:")
    script = ""
    for table in TABLES:
        updating = rng.random() < 0.6
        events, live = random_changes(rng, updating)
        (tmp_path / table).write_text("".join(json.dumps(e if updating else e["after"]) + "\n" for e in events))
        script += file_table(
            table, "a BIGINT, b BIGINT, c BIGINT", tmp_path / table, "debezium-json" if updating else "json"
        )
        database.execute(f"CREATE TABLE {table} (a, b, c)")
        database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", live)
    queries = [QueryMaker(rng).make(rng.randrange(1, 4)) for _ in range(QUERIES_PER_SCRIPT)]
    script += "".join(f"SELECT {number} AS q, a, b, c FROM ({text});\n" for number, text in enumerate(queries))
    flags = [
        f"-p{rng.randrange(1, 5)}",
        f"--set=execution.batch-rows={rng.choice([1, 2, 5, 4096])}",
        f"--set=state.memory={rng.choice(['1gb'] * 9 + ['0'])}",
    ]

    result = query(script, *flags)
    for number, text in enumerate(queries):
        rows = {row[1:]: count for row, count in result.items() if row[0] == number}
        assert rows == Counter(database.execute(text)), f"{text} with {flags} in {tmp_path}"
