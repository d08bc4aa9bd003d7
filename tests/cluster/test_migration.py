"""Each kind of state through an edit of its query.

The new job reads the columns `tag` and `extra`, which the rows before the upgrade lack. So a migration that fills in
NULLs and empty aggregates must end with the very result that the new query gives on all rows.
"""

import json
import random
from collections import Counter

import pytest

from tests.support.live_job import append, save
from tests.support.programs import Cluster, committed_lines, file_table, query, rows_read

OLD_COLUMNS = "id BIGINT, k INT, v INT, name STRING, nested ROW<a INT>"
NEW_COLUMNS = "tag STRING, id BIGINT, k BIGINT, v INT, extra BIGINT, name STRING, nested ROW<b INT, a INT>"
TIMES = "ts AS TO_TIMESTAMP_LTZ(id * 1000, 3), seen AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND"
FOLLOWED = "'source.monitor-interval' = '10 ms', 'source.on-change' = 'append'"
HALF = 130


def windows(kind, *seconds):
    intervals = ", ".join(f"INTERVAL '{each}' SECOND" for each in seconds)
    return f"{kind}(TABLE t{' PARTITION BY k' * (kind == 'SESSION')}, DESCRIPTOR(ts), {intervals})"


def by_window(*window):
    return f"SELECT k, window_end, {{}} FROM {windows(*window)} GROUP BY k, window_start, window_end"


def ranked(order, most, source="t", partition="k"):
    place = f"ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order})"
    return f"SELECT {{}} FROM (SELECT *, {place} AS place FROM {source}) WHERE place <= {most}"


SUMS = "(SELECT id % 17 AS g, SUM(v) AS total, MAX(name) AS last_name{more} FROM t GROUP BY id % 17)"
LATEST = "(SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY v ORDER BY ts DESC) AS n FROM t) WHERE n = 1)"
TUMBLED = f"(SELECT * FROM {windows('TUMBLE', 50)})"
PLAIN = ("SUM(v) AS s, MIN(name) AS gone", "MAX(tag) AS t, SUM(v) AS s, COUNT(extra) AS c")
DISTINCT = (
    "COUNT(DISTINCT name) AS gone, SUM(DISTINCT v) AS s, COUNT(DISTINCT v) AS d",
    "COUNT(DISTINCT v) FILTER (WHERE extra > 0) AS e, COUNT(DISTINCT v) AS d, "
    "SUM(DISTINCT v) AS s, COUNT(DISTINCT tag) AS t",
)
SLICED = "SUM(v) AS s, COUNT(DISTINCT v) AS d"
ROWS = ("id, name, v", "tag, v, id, extra")
PAIRS = ("a.id, a.name, b.v", "a.tag, b.v, a.id, b.extra")
SAME_WINDOW = "a.window_start = b.window_start AND a.window_end = b.window_end"

# The query, and what fills its gap before and after.
EDITS = {
    "groups": ("SELECT k, {} FROM t GROUP BY k", *PLAIN),
    "one group": ("SELECT {} FROM t", *PLAIN),
    "distinct": ("SELECT k, {} FROM t GROUP BY k", *DISTINCT),
    "updated groups": (
        f"SELECT g % 3 AS h, {{}} FROM {SUMS} GROUP BY g % 3",
        "MIN(last_name) AS gone, MAX(total) AS most, COUNT(DISTINCT total) AS d",
        "SUM(more) AS m, COUNT(DISTINCT total) AS d, MIN(more) AS l, MAX(total) AS most",
    ),
    "tumble": (by_window("TUMBLE", 50), *DISTINCT),
    "hop": (by_window("HOP", 20, 60), *PLAIN),
    "long hop": (by_window("HOP", 4, 60), *PLAIN),
    "distinct in hop": (by_window("HOP", 4, 60), *DISTINCT),
    "hop gains distinct": (by_window("HOP", 20, 50), "SUM(v) AS s", "COUNT(DISTINCT tag) AS t, SUM(v) AS s"),
    "hop loses distinct": (by_window("HOP", 20, 60), "COUNT(DISTINCT v) AS gone, SUM(v) AS s", "SUM(v) AS s"),
    "cumulate gains distinct": (by_window("CUMULATE", 20, 100), "SUM(v) AS s", "COUNT(DISTINCT tag) AS t, SUM(v) AS s"),
    "hop from slices to windows": (by_window("HOP", 4, 50), SLICED, f"LISTAGG(tag) AS t, {SLICED}"),
    "hop from windows to slices": (by_window("HOP", 20, 60), f"LISTAGG(name) AS gone, {SLICED}", SLICED),
    "cumulate from slices": (by_window("CUMULATE", 20, 100), SLICED, f"LISTAGG(tag) AS t, {SLICED}"),
    "session": (by_window("SESSION", 9), *PLAIN),
    "distinct in session": (by_window("SESSION", 9), *DISTINCT),
    "session rows": (f"SELECT window_end, {{}} FROM {windows('SESSION', 9)}", *ROWS),
    "top": (ranked("v, id", 3), *ROWS),
    "top of updates": (ranked("total, g", 2, SUMS, "g % 3"), "g, total, last_name", "more, g, total"),
    # Tied rows are ordered by their hashes, which the edit changes, and most are in the reserve.
    "top of tied updates": (
        ranked("n", 3, "(SELECT id % 101 AS g, COUNT(*) AS n, MAX(v) AS most FROM t GROUP BY id % 101)", "g % 2"),
        "n, place, SIGN(g + 1) AS one, SIGN(most) AS gone",
        "n, place, SIGN(g + 1) AS one",
    ),
    "extremes of many groups": (
        "SELECT {} FROM (SELECT id % 101 AS g, SUM(v * 100 + k) AS total FROM t GROUP BY id % 101)",
        "MAX(g) AS gone, MIN(total) AS least",
        "MIN(total) AS least",
    ),
    "window top": (ranked("v, id", 2, TUMBLED, "window_start, window_end"), *ROWS),
    "first rows": (ranked("ts", 1, partition="id % 200"), *ROWS),
    "last rows": (ranked("ts DESC", 1), *ROWS),
    "nested fields": (ranked("ts DESC", 1), "id, nested.a", "id, nested.b, nested.a"),
    "sorted in time": ("SELECT {} FROM t ORDER BY ts", *ROWS),
    "over": ("SELECT {}, SUM(v) OVER (PARTITION BY k ORDER BY ts ROWS 5 PRECEDING) AS s FROM t", *ROWS),
    "lead": ("SELECT {}, LEAD(v) OVER (PARTITION BY k ORDER BY id) AS later FROM t", *ROWS),
    "match": (
        """SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES A.id AS id, {}
           AFTER MATCH SKIP TO NEXT ROW PATTERN (A B{{3}} C) DEFINE A AS A.v > 5)""",
        "A.name AS gone, C.v AS v",
        "A.tag AS t, C.v AS v, C.extra AS e",
    ),
    "join": ("SELECT {} FROM t a JOIN t b ON a.id = 259 - b.id", *PAIRS),
    "outer join": ("SELECT {} FROM t a FULL JOIN t b ON a.id = 300 - b.id", *PAIRS),
    "join of updates": (
        f"SELECT {{}} FROM t a JOIN {SUMS} b ON a.id = b.g * 15",
        "a.id, b.last_name, b.total",
        "b.more, a.tag, a.id, b.total",
    ),
    "semi join": ("SELECT {} FROM t WHERE id IN (SELECT 250 - id FROM t)", *ROWS),
    "interval join": (
        "SELECT {} FROM t a LEFT JOIN t b ON a.v = b.v AND b.ts > a.ts AND b.ts < a.ts + INTERVAL '30' SECOND",
        *PAIRS,
    ),
    "window join": (f"SELECT {{}} FROM {TUMBLED} a JOIN {TUMBLED} b ON a.v = b.v AND {SAME_WINDOW}", *PAIRS),
    "temporal join": (
        "SELECT {} FROM t a JOIN latest FOR SYSTEM_TIME AS OF a.ts b ON b.v = CAST(a.id % 20 AS INT)",
        *PAIRS,
    ),
}


def lines(first, end):
    for number in range(first, end):
        draw = random.Random(number).randrange
        row = {"id": number, "k": draw(4), "v": draw(1, 20), "name": "n" * draw(30), "nested": {"a": draw(9)}}
        if first > 0:
            row |= {"tag": f"t{draw(5)}", "extra": draw(1, 9), "nested": {"a": draw(9), "b": draw(9)}}
        yield json.dumps(row) + "\n"


def fold_changes(directory, columns):
    """Columns that a row lacks count as NULL, and so does the 0 of an empty COUNT."""
    table = Counter()
    for change in map(json.loads, committed_lines(directory)):
        row = change["after"] or change["before"]
        table[tuple(row.get(column) or None for column in columns)] += 1 if change["after"] else -1
    return {row: count for row, count in table.items() if count != 0}


def into(directory, select):
    options = f"'connector' = 'filesystem', 'path' = '{directory}', 'format' = 'debezium-json'"
    return f"CREATE TABLE o WITH ({options}) AS {select};"


@pytest.fixture(scope="module", params=["64mb", "0"], ids=["in memory", "spilled"])
def shared_cluster(request, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as started:
        started.start_worker("worker", 6, {"state.memory": request.param})
        started.new_parallelism = 3 if request.param == "0" else 2
        yield started


def upgrade(cluster, job, script):
    done = cluster.run("upgrade", "-p", cluster.new_parallelism, job, "-", script=script)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def await_rows(cluster, job, count):
    cluster.await_status(job, lambda status: rows_read(status) >= count, "rows")


def drain(cluster, job, directory):
    assert cluster.ask("status", job)["restarts"] == 0
    cluster.ask("stop", "--drain", job, directory)


@pytest.mark.parametrize("edit", EDITS)
def test_the_result_is_that_of_the_new_query(shared_cluster, tmp_path, edit):
    select, old, new = EDITS[edit]
    source = tmp_path / "in.json"
    source.write_text("".join(lines(0, HALF)))

    def script(columns, gap, output, options=FOLLOWED):
        text = select.replace("{more}", ", SUM(extra) AS more" * (columns == NEW_COLUMNS)).format(gap)
        tables = (
            file_table("t", f"{columns}, {TIMES}", source, "json", options) + f"CREATE VIEW latest AS {LATEST[1:-1]};"
        )
        return tables + into(tmp_path / output, text)

    job = shared_cluster.submit(script(OLD_COLUMNS, old, "out"))
    await_rows(shared_cluster, job, HALF)
    plan = upgrade(shared_cluster, job, script(NEW_COLUMNS, new, "out"))
    assert "migrated" in plan and "dropped" not in plan, plan
    append(source, "".join(lines(HALF, 2 * HALF)))
    await_rows(shared_cluster, job, HALF)
    drain(shared_cluster, job, tmp_path / "savepoints")

    query(script(NEW_COLUMNS, new, "expected", ""))
    columns = list(json.loads(committed_lines(tmp_path / "expected")[0])["after"])
    assert fold_changes(tmp_path / "out", columns) == fold_changes(tmp_path / "expected", columns)


def test_edits_follow_each_other_and_added_aggregates_start_where_the_plan_says(shared_cluster, tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("1,10\n2,20\n")

    def script(calls, where=""):
        sums = f"SELECT k, SUM(v) AS total FROM t {where} GROUP BY k"
        return file_table("t", "k INT, v INT", source, more=FOLLOWED) + into(
            tmp_path / "out", f"SELECT {calls} FROM ({sums})"
        )

    job = shared_cluster.submit(script("MAX(total) AS most"))
    await_rows(shared_cluster, job, 2)
    assert "number of rows in each group" in upgrade(shared_cluster, job, script("COUNT(*) AS n, MAX(total) AS most"))
    assert "from now on" in upgrade(shared_cluster, job, script("MAX(total) AS most, COUNT(*) AS n", "WHERE v < 50"))
    append(source, "1,15\n3,1\n4,99\n")
    await_rows(shared_cluster, job, 3)
    drain(shared_cluster, job, tmp_path / "savepoints")
    assert fold_changes(tmp_path / "out", ["most"]) == {(25,): 1}
    assert fold_changes(tmp_path / "out", ["most", "n"])[25, 3] == 1


@pytest.mark.parametrize("use", ["diff", "reread", "lookup", "keyed lookup"])
def test_a_watched_table_gains_a_column(shared_cluster, tmp_path, use):
    names, orders = tmp_path / "names.json", tmp_path / "orders.csv"
    names.write_text('{"k":1,"name":"a","city":"x"}\n{"k":2,"name":"b"}\n')
    orders.write_text("1\n")

    def script(columns):
        key, meaning = ("", "reread") if use == "reread" else (" PRIMARY KEY NOT ENFORCED", "diff")
        watched = f"'source.monitor-interval' = '10 ms', 'source.on-change' = '{meaning}'"
        text = file_table("names", f"k INT{key}, name STRING, city STRING", names, "json", watched)
        text += file_table("orders", "id INT, seen AS PROCTIME()", orders, more=FOLLOWED)
        hint = "/*+ SHUFFLE_HASH(n) */" * (use == "keyed lookup")
        source = "orders o JOIN names FOR SYSTEM_TIME AS OF o.seen n ON n.k = o.id" if "lookup" in use else "names"
        return (
            "SET 'execution.checkpointing.interval' = '20 ms';"
            + text
            + into(tmp_path / "out", f"SELECT {hint} {columns} FROM {source}")
        )

    def await_output(*rows):
        expected = Counter(rows)
        shared_cluster.await_status(
            job, lambda _: fold_changes(tmp_path / "out", ["name", "city"]) == expected, "output"
        )

    job = shared_cluster.submit(script("k, name"))
    await_output(("a", None), *[("b", None)] * ("lookup" not in use))
    upgrade(shared_cluster, job, script("k, name, city"))
    if "lookup" in use:
        append(orders, "1\n")
        await_output(("a", None), ("a", "x"))
    else:
        save(names, '{"k":1,"name":"a","city":"y"}\n')
        await_output(("a", "y"), *[("a", None), ("b", None)] * (use == "reread"))
    drain(shared_cluster, job, tmp_path / "savepoints")
