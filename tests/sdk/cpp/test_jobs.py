"""C++ jobs on the real engine. Where SQL can say the same, it is the oracle."""

import json
from collections import Counter

import pytest

from tests.support.programs import committed_lines, fold, query, sequence_table, weir
from tests.support.sdk import job_library

COUNT = 2000
EVENTS = sequence_table(
    "events",
    COUNT,
    columns="`user` AS id * 31 % 97, t AS CAST(TO_TIMESTAMP_LTZ(id, 3) AS TIMESTAMP(3)), "
    "WATERMARK FOR t AS t - INTERVAL '1' HOUR",
)
UTC = "--set=table.local-time-zone=UTC"


def run(library, case, *arguments, flags=("-p3",)):
    return weir("run", "--format=json", UTC, *flags, job_library(library), "--", f"--case={case}", *arguments)


def result(*arguments, **more):
    done = run(*arguments, **more)
    assert done.returncode == 0, done.stderr
    return fold(done.stdout.splitlines())


def refusal(*arguments, **more):
    done = run(*arguments, **more)
    assert done.returncode != 0, done.stdout
    return done.stderr


def test_every_type_survives_columns_keys_and_state():
    done = run("streams", "types")
    rows = [json.loads(line)["row"] for line in done.stdout.splitlines()]
    assert [row for row in rows if row["flag"]] == 2 * [
        {
            "flag": True,
            "tiny": -128,
            "natural": 4_000_000_000,
            "single": -1.5,
            "colour": 1,
            "price": -123.45,
            "bytes": "AP8=",
            "day": "1969-12-31",
            "instant": "1970-01-01 00:00:00.000000001",
            "inner": {"text": "日本", "numbers": [1, None]},
            "inners": [{"text": None, "numbers": []}, {"text": "", "numbers": [-2]}],
            "map": {"k": {"f0": 1, "f1": 2.5}},
        }
    ], done.stderr
    assert [(row["inner"], row["inners"]) for row in rows if not row["flag"]] == 2 * [(None, [])]


@pytest.mark.parametrize("library,case", [("streams", "windows"), ("tables", "windowed")])
@pytest.mark.parametrize("sessions", [False, True])
def test_windows_agree_with_sql(library, case, sessions):
    window = (
        "SESSION(TABLE kept PARTITION BY `user`, DESCRIPTOR(t), INTERVAL '0.1' SECOND)"
        if sessions
        else "HOP(TABLE kept, DESCRIPTOR(t), INTERVAL '0.1' SECOND, INTERVAL '0.3' SECOND)"
    )
    script = f"""{EVENTS} CREATE VIEW kept AS SELECT * FROM events WHERE id % 7 <> 0;
        SELECT `user`, window_start, window_end, COUNT(*) FROM {window} GROUP BY `user`, window_start, window_end"""
    expected = query(script, UTC)
    assert len(expected) > 200
    assert result(library, case, f"--sessions={json.dumps(sessions)}") == expected


def test_a_job_takes_init_files_and_variables(tmp_path):
    (tmp_path / "init.sql").write_text("CREATE VIEW v AS SELECT half(${var:n}) AS h")
    flags = ("--init", tmp_path / "init.sql", "--define=n=8")
    assert result("tables", "script", "--sql=SELECT h + ${var:n} FROM v", flags=flags) == {(12,): 1}


def test_interval_join():
    assert result("streams", "join") == Counter(
        (left, left + step) for left in range(COUNT) for step in (97, 194) if left + step < COUNT
    )


def test_spreading_and_parallelism():
    tallies = list(result("streams", "spreading").elements())
    assert [tally for tally in tallies if tally[0] == "broadcast"] == 3 * [("broadcast", 3, COUNT)]
    for name, subtasks, total in [("rebalance", 3, COUNT), ("narrow", 2, 2 * COUNT)]:
        own = [tally[1:] for tally in tallies if tally[0] == name]
        assert [count for count, _ in own] == subtasks * [subtasks] and sum(rows for _, rows in own) == total
    assert "asks for 2 subtasks" in run("streams", "spreading", flags=["-p1"]).stderr


@pytest.mark.parametrize("chaining", ["true", "false"])
def test_side_outputs(chaining):
    flags = [f"--set=pipeline.operator-chaining.enabled={chaining}"]
    assert result("streams", "sides", "--count=5", flags=flags) == {
        ("odd 1",): 1,
        ("odd 3",): 1,
        ("even 2",): 2,
        ("even 4",): 4,
    }


@pytest.mark.parametrize("ordered", ["true", "false"])
def test_lookups_hold_the_watermark_back(ordered):
    assert [row[3] for row in result("streams", "lookups", f"--ordered={ordered}")] == 4 * [500]


def test_a_tables_windows_keep_their_time():
    assert result("tables", "cascade") == {(1000, 0): 2}


def test_changelogs_pass_through_operators():
    assert result("tables", "changelog") == {(sum(id * 31 % 97 < 10 for id in range(COUNT)),): 1}


def test_an_updating_table_needs_changes_unless_in_batch_mode():
    assert "read it as weir::Change<T>" in refusal("tables", "updating")
    totals = result("tables", "updating", flags=["--set=execution.runtime-mode=batch"])
    assert sum(rows for (rows,) in totals.elements()) == COUNT


def test_temporal_function_from_sql_by_event_time():
    assert result("tables", "rates", "--count=200") == Counter([(0, 1), (97, 1), (194, 2), (98, 5), (195, 5)])


def test_dynamic_rows(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("word,n\nfig,3\n")
    done = run("tables", "rows", f"--path={path}")
    assert json.loads(done.stdout)["row"] == {"label": "word=fig", "scaled": 300, "pair": [3, None]}
    path.write_text("word,n\nfig,400\n")
    assert "column 'scaled' is SMALLINT: 40000 is out of its range" in refusal("tables", "rows", f"--path={path}")


def test_text_stays_text(tmp_path):
    text = "x'); DROP TABLE `t` -- \\"
    output = tmp_path / "o'ut"
    assert not result("tables", "text", f"--text={text}", f"--path={output}")
    assert list(map(json.loads, committed_lines(output))) == [{text: text, "product": -5.0}]


FUNCTIONS = "".join(
    f"CREATE TEMPORARY FUNCTION {name} AS '{name}' LANGUAGE CPP USING LIBRARY '{job_library('tables')}';\n"
    for name in ["half", "describe_it", "up_to", "spread", "squares"]
) + sequence_table("t", 6, columns="ts AS TO_TIMESTAMP_LTZ(id * 1000, 3), WATERMARK FOR ts AS ts")
UPDATING = "(SELECT id % 2 AS k, SUM(id) AS total FROM t GROUP BY id % 2)"


@pytest.mark.parametrize(
    "sql,expected",
    [
        ("SELECT CASE WHEN id % 2 = 0 THEN half(id) END FROM t WHERE id > 2", [(None,), (2,), (None,)]),
        ("SELECT half(NULL), describe_it(NULL, 1), describe_it('a', NULL)", [(None, "nothing/1", None)]),
        ("SELECT id, `user` FROM t LEFT JOIN LATERAL TABLE(up_to(CAST(id AS INT))) ON TRUE WHERE id < 3",
         [(0, None), (1, -1), (2, -1), (2, -2)]),
        ("SELECT * FROM TABLE(up_to(1))", [(1, -1)]),
        ("SELECT spread(id), squares(DISTINCT id / 2), spread(id) FILTER (WHERE id > 9) FROM t", [(5, 5, None)]),
        (f"SELECT spread(total), squares(total) FROM {UPDATING}", [(3, 117)]),
        ("SELECT squares(id) FROM HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '3' SECOND, INTERVAL '6' SECOND) "
         "GROUP BY window_start, window_end", [(5,), (55,), (50,)]),
        ("SELECT spread(id) OVER (ORDER BY ts ROWS 2 PRECEDING) FROM t", [(0,), (1,), *4 * [(2,)]]),
        ("DROP TEMPORARY FUNCTION half; DROP FUNCTION IF EXISTS half; SHOW USER FUNCTIONS LIKE '%A%'",
         [("SPREAD",), ("SQUARES",)]),
    ],
)  # fmt: skip
def test_functions(sql, expected):
    assert query(FUNCTIONS + sql) == Counter(expected)


@pytest.mark.parametrize(
    "sql,words",
    [
        ("SELECT half(id) FROM t", "function HALF: it is odd"),
        ("SELECT half('a', 1)", "it takes (BIGINT)"),
        ("SELECT up_to(1)", "UP_TO is a table function"),
        ("SELECT * FROM TABLE(half(2))", "HALF is not a table function"),
        ("SELECT halv(2)", "HALF"),
        ("CREATE FUNCTION half AS 'half' LANGUAGE CPP USING LIBRARY 'missing.so'", "missing.so"),
        (f"CREATE FUNCTION f AS 'g' LANGUAGE CPP USING LIBRARY '{job_library('tables')}'", "it has half, describe_it"),
        (f"CREATE FUNCTION half AS 'half' LANGUAGE CPP USING LIBRARY '{job_library('tables')}'", "already exists"),
        (f"CREATE FUNCTION item AS 'half' LANGUAGE CPP USING LIBRARY '{job_library('tables')}'", "is an operator"),
    ],
)
def test_wrong_functions(sql, words):
    done = weir("run", "-", script=FUNCTIONS + sql)
    assert done.returncode != 0 and words in done.stderr, done.stderr


@pytest.mark.parametrize(
    "arguments,words",
    [
        (["script", "--sql=SELECT 1;\nSELECT nope"], ["tables.cc:", "2 | SELECT nope"]),
        (["script", "--sql=SELECT 1; SELECT 2"], ["only one result"]),
        (["script", "--sql=SET 'pipeline.name' = 'x'"], ["the job has no output"]),
        (["script", "--sqll=1"], ["no argument '--sqll=1'; it takes --case, --sql"]),
        (["cascade", "--count=many"], ["--count takes a whole number, not 'many'"]),
        (["mistaken", "--sql=SELECT 1 AS a"], ["tables.cc:", "the record has the field 'rows'"]),
        (
            ["mistaken", "--sql=SELECT 1 AS `user`, 'x' AS `rows`"],
            ["column 'rows' is CHAR(1), but the record's field is BIGINT"],
        ),
        (
            ["mistaken", "--sql=SELECT 1 AS `user`, NULLIF(1, 1) AS `rows`"],
            ["Map", "'rows' is NULL; make it a std::optional"],
        ),
        (["untimed"], ["tables.cc:", "'Window' needs event time"]),
    ],
)
def test_mistakes_are_explained(arguments, words):
    errors = refusal("tables", *arguments)
    assert all(word in errors for word in words), errors


def test_other_libraries_are_refused(tmp_path):
    version = weir("--version").stdout.split()[-1]
    errors = weir("run", job_library("future")).stderr
    assert "SDK of Weir 9.8.7" in errors and f"this is Weir {version}" in errors, errors
    (tmp_path / "cut.so").write_bytes(job_library("tables").read_bytes()[:20000])
    (tmp_path / "text.so").write_text("SELECT 1")
    for name in ["cut.so", "text.so"]:
        done = weir("run", tmp_path / name)
        assert done.returncode == 2 and name in done.stderr, done.stderr
