"""Large rows go through a small `worker.memory` a few at a time, and a job that cannot fit fails alone."""

import json

import pytest

from tests.support.programs import SLOWDOWN, file_table, query, rows_read, sequence_table, weir

pytestmark = pytest.mark.skipif(SLOWDOWN > 1, reason="a sanitizer's allocator counts nothing")

SMALL = "--set=worker.memory=64mb"
WIDE = 100_000


def json_table(path, columns, rows):
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    return file_table("t", columns, path, "json")


@pytest.mark.parametrize(
    "select",
    [
        "SELECT SUM(CHAR_LENGTH(doc || CAST(e AS STRING))) - COUNT(*) FROM t CROSS JOIN UNNEST(a) u(e)",
        "SELECT SUM(CHAR_LENGTH(UPPER(doc))) FROM t JOIN s ON t.k = MOD(s.id, 1)",
        "SELECT SUM(CHAR_LENGTH(d) * n) FROM (SELECT doc d, COUNT(*) n FROM t CROSS JOIN UNNEST(a) u(e) GROUP BY doc)",
        f"SELECT SUM(CHAR_LENGTH(REPEAT(CAST(MOD(id, 10) AS STRING), {WIDE}))) FROM s",
        f"SELECT COUNT(*) * {WIDE} FROM t JOIN s ON t.k = MOD(s.id, 1) AND doc || CAST(id AS STRING) <> 'x'",
    ],
    ids=["unnest", "join", "key", "function", "condition"],
)
def test_one_wide_value_in_thousands_of_rows(tmp_path, select):
    table = json_table(
        tmp_path / "t", "k BIGINT, doc STRING, a ARRAY<INT>", [{"k": 0, "doc": "x" * WIDE, "a": [1] * 2000}]
    )
    assert query(table + sequence_table("s", 2000) + select, SMALL, "-p", 2) == {(2000 * WIDE,): 1}


def test_updates_stay_whole_where_their_batch_is_cut():
    counts = "SELECT MOD(id, 50) k, COUNT(*) n FROM s GROUP BY MOD(id, 50)"
    select = f"SELECT k, CHAR_LENGTH(REPEAT(CAST(n AS STRING), {WIDE})) FROM ({counts})"
    done = weir("run", "--format=json", "-", script=sequence_table("s", 200, 1000) + select)
    changes = "".join(json.loads(line)["op"] for line in done.stdout.splitlines())
    assert changes.replace("-U+U", "") == "+I" * 50 != changes


def test_short_records_that_fill_many_cells(tmp_path):
    fields = ", ".join(f"f{i} STRING" for i in range(30))
    table = json_table(tmp_path / "t", f"a ARRAY<ROW<{fields}>>", [{"a": [{}] * 200}] * 2000)
    assert query(table + "SELECT SUM(CARDINALITY(a)) FROM t", SMALL) == {(400_000,): 1}


def lookup(hint):
    return f"""CREATE TABLE big (id BIGINT, text STRING) WITH (
            'connector' = 'filesystem', 'path' = '{{path}}', 'format' = 'csv');
        {sequence_table("s", 1000, columns="seen AS PROCTIME()")}
        SELECT {hint} SUM(CHAR_LENGTH(text)) FROM s JOIN big FOR SYSTEM_TIME AS OF s.seen b ON s.id = b.id"""


def test_a_lookup_table_that_cannot_fit_names_a_cure_that_works(tmp_path):
    (tmp_path / "big").write_text("".join(f"{i},{'x' * 1000}\n" for i in range(60_000)))
    done = weir("run", SMALL, "-", script=lookup("").format(path=tmp_path / "big"))
    assert done.returncode == 1
    assert all(words in done.stderr for words in ("its lookup table", "worker.memory (64 MB)", "SHUFFLE_HASH"))
    assert query(lookup("/*+ SHUFFLE_HASH(b) */").format(path=tmp_path / "big"), SMALL) == {(1_000_000,): 1}


def test_a_job_that_cannot_fit_fails_alone_and_for_good(cluster):
    cluster.start_worker("a", 2, {"worker.memory": "128mb"})
    sink = "CREATE TABLE hole WITH ('connector' = 'blackhole') AS "
    good = cluster.submit(sequence_table("s", None, 1000) + sink + "SELECT COUNT(*) n FROM s", 1)
    bad = cluster.submit(sequence_table("s", 10) + sink + "SELECT REPEAT(CAST(id AS STRING), 200000000) v FROM s", 1)
    ended = cluster.await_end(bad)
    assert (ended["state"], ended["restarts"]) == ("FAILED", 0)
    assert "out of memory" in str(ended["failure"])
    before = rows_read(cluster.ask("status", good))
    assert cluster.await_status(good, lambda status: rows_read(status) > before, "more rows")["restarts"] == 0
