"""Odd and very large statements, which must get a right plan or a quick refusal."""

import pytest

from tests.support.programs import query, sequence_table, weir

NUMBERS = sequence_table("numbers", 6, columns="seen AS PROCTIME()")


def refusal(script):
    done = weir("explain", "-", script=NUMBERS + script)
    assert done.returncode == 2, done.stderr
    return done.stderr.split("\n")[0]


@pytest.mark.parametrize("clause", ["HAVING 1 = 0", "LIMIT 0"])
def test_constant_filter_drops_the_row_of_a_global_aggregate(clause):
    assert not query(f"SET execution.runtime-mode=batch; {NUMBERS} SELECT COUNT(*) FROM numbers {clause};")


@pytest.mark.parametrize(
    "call", ["`between`(id)", "`between symmetric`(id, 1)", "`in`()", "`not`()", "`and`()", "`simple case`()"]
)
def test_operator_called_by_name_with_too_few_arguments_is_refused(call):
    assert call.split("`")[1].upper() in refusal(f"SELECT id FROM numbers WHERE {call};")


def test_pattern_partitioned_by_a_cast_that_changes_nothing_is_refused():
    match = "PARTITION BY CAST(id AS BIGINT) ORDER BY seen MEASURES A.id AS a PATTERN (A) DEFINE A AS TRUE"
    assert "PARTITION BY takes" in refusal(f"SELECT * FROM numbers MATCH_RECOGNIZE ({match});")


def test_in_with_a_subquery_of_no_columns_is_refused():
    assert "has 0 columns" in refusal("SELECT (1, 2) IN (VALUES ROW());")


@pytest.mark.parametrize("depth", [30, 31, 32])
def test_in_with_a_type_near_the_deepest_does_not_crash(depth):
    value = "ARRAY[" * depth + "id" + "]" * depth
    script = f"SELECT id FROM numbers WHERE {value} IN (SELECT {value} FROM numbers);"
    assert weir("explain", "-", script=NUMBERS + script).returncode in (0, 2)


def test_depth_of_expressions_adds_up_through_subqueries():
    term = "1"
    for _ in range(4):
        term = f"(SELECT {term}{' + 1' * 390})"
    assert "more than 1000 levels" in refusal(f"SELECT {term};")


def test_depth_of_joins_adds_up_through_parentheses():
    tables = "numbers"
    for group in range(10):
        tables = "(" + tables + "".join(f" CROSS JOIN numbers t{group}_{n}" for n in range(120)) + ")"
    assert "more than 1000 levels" in refusal(f"SELECT 1 FROM {tables};")


def test_long_where_is_planned():
    conditions = " AND ".join(f"id <> {n}" for n in range(100_000))
    assert weir("explain", "-", script=f"{NUMBERS} SELECT id FROM numbers WHERE {conditions};").returncode == 0


def test_where_with_too_many_semi_joins_is_refused():
    conditions = " AND ".join(["EXISTS (SELECT 1)"] * 2000)
    assert "too many subqueries" in refusal(f"SELECT id FROM numbers WHERE {conditions};")


def test_column_selected_too_often_is_refused():
    assert "more than 4096 columns" in refusal("SELECT " + "id, " * 100_000 + "id FROM numbers;")


def test_repeated_columns_are_numbered_around_names_that_are_taken():
    assert query("SELECT a0, a1, a2 FROM (SELECT a, a, 2 AS a1, a FROM (VALUES (1)) AS t (a));") == {(1, 2, 1): 1}


def test_long_rollup_is_refused_before_its_sets_are_made():
    keys = ", ".join(f"id + {n}" for n in range(10_000))
    assert "more than 4096 grouping sets" in refusal(f"SELECT COUNT(*) FROM numbers GROUP BY ROLLUP ({keys});")


def test_query_with_too_many_ranks_is_refused():
    ranks = ", ".join(["RANK() OVER (ORDER BY id)"] * 2000)
    assert "more than 1000 windows" in refusal(f"SELECT ARRAY[{ranks}] FROM numbers;")


def test_lookup_in_views_that_double_an_expression_is_refused():
    script = """CREATE TABLE v0 (id BIGINT, n BIGINT) WITH (
        'connector' = 'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1/never_opened', 'table-name' = 't');"""
    script += "".join(f"CREATE VIEW v{n + 1} AS SELECT id, n + n AS n FROM v{n};" for n in range(60))
    script += "SELECT v.n FROM numbers l JOIN v60 FOR SYSTEM_TIME AS OF l.seen AS v ON v.id = l.id;"
    assert "more than 100000 parts" in refusal(script)


def test_order_of_very_wide_rows_is_refused():
    row = "(" + ", ".join(["id"] * 5000) + ")"
    assert "more than 4096 fields" in refusal(f"SELECT {row} < {row} FROM numbers;")
