"""Batch mode gives the final rows of the streaming plan, and no operator takes a row back."""

import pytest

from tests.support.programs import query, sequence_table, weir

BATCH = "--set=execution.runtime-mode=batch"
TABLES = sequence_table("l", 600, columns="k AS NULLIF(MOD(id * 7, 41), 0), v AS MOD(id * 13, 101), pt AS PROCTIME()")
TABLES += sequence_table("r", 90, columns="k AS NULLIF(MOD(id * 3, 60), 0), v AS MOD(id * 17, 101)")
QUERIES = {
    "group": "SELECT k, COUNT(*), MAX(v), COUNT(DISTINCT v) FROM l GROUP BY k",
    "groups_of_groups": "SELECT n, COUNT(*) FROM (SELECT SUM(v) / 50 AS n FROM l GROUP BY k) GROUP BY n",
    "rollup": "SELECT k, MOD(v, 3) AS m, SUM(v) FROM l GROUP BY ROLLUP (k, MOD(v, 3))",
    "top": "SELECT id, n FROM (SELECT *, RANK() OVER (PARTITION BY k ORDER BY v) AS n FROM l) WHERE n <= 3",
    "last": "SELECT k FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY pt DESC) AS n FROM l) WHERE n = 1",
    "limit": "SELECT k, SUM(v) AS total FROM l GROUP BY k ORDER BY total DESC, k LIMIT 9 OFFSET 2",
    "full_join": "SELECT l.id, r.id FROM l FULL JOIN r ON l.k = r.k AND l.v < r.v",
    "anti_join": "SELECT id FROM l WHERE NOT EXISTS (SELECT * FROM r WHERE r.k = l.k)",
    "not_in": "SELECT id FROM l WHERE v NOT IN (SELECT v FROM r WHERE id < 40)",
    "scalar": "SELECT id FROM l WHERE v > (SELECT AVG(v) FROM r WHERE r.k = l.k)",
    "except_all": "SELECT v FROM l EXCEPT ALL SELECT v FROM r",
    "intersect": "SELECT k FROM l INTERSECT SELECT k FROM r",
    "over": "SELECT id, SUM(v) OVER w, RANK() OVER w, LEAD(v) OVER w, NTILE(4) OVER w FROM l "
    "WINDOW w AS (PARTITION BY MOD(v, 3) ORDER BY k DESC, id)",
    "over_groups": "SELECT k, SUM(v) * 100 / NULLIF(SUM(SUM(v)) OVER (), 0) FROM l GROUP BY k",
}


def explain(select):
    done = weir("explain", BATCH, "-", script=f"{TABLES}{select};")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", QUERIES)
def test_only_inserts_the_rows_of_the_streaming_plan(name):
    script = f"{TABLES}{QUERIES[name]};"
    expected = query(script)
    assert expected
    assert "[updating]" not in explain(QUERIES[name])
    assert query(script, BATCH) == expected
    crash = ["--set=drill.crash-after-rows=150", "--set=drill.restart-parallelism=3"]
    assert query(script, BATCH, "-p2", "--set=state.memory=0", "--set=execution.batch-rows=32", *crash) == expected


def test_functions_over_one_order_share_its_sort():
    plan = explain("SELECT SUM(v) OVER w, RANK() OVER w, ROW_NUMBER() OVER w FROM l WINDOW w AS (ORDER BY k)")
    assert plan.count(" Over ") == 1
