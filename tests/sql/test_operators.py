"""What operators owe to those that follow them: changes that keep state alive, and watermarks that hold."""

import json

import pytest

from tests.support.programs import file_table, query, sequence_table, weir

ROW_BY_ROW = ("-p1", "--set=execution.batch-rows=1")
TTL = "--set=table.exec.state.ttl=1h"


def change_kinds(script, *flags):
    done = weir("run", "--format=json", *ROW_BY_ROW, *flags, "-", script=script)
    assert done.returncode == 0, done.stderr
    return [json.loads(line)["op"] for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("select", "expected"), [("COUNT(DISTINCT id / 100)", ["+I", "-U", "+U"]), ("DISTINCT id / 100", ["+I"])]
)
def test_unchanged_group_is_sent_again_under_a_time_to_live(select, expected):
    script = sequence_table("numbers", 2) + f"SELECT {select} FROM numbers;"
    assert change_kinds(script) == ["+I"]
    assert change_kinds(script, TTL) == expected


def test_repeated_row_is_sent_again_under_a_time_to_live(tmp_path):
    path = tmp_path / "changes.json"
    path.write_text('{"op":"c","after":{"k":1,"v":10}}\n' * 2)
    script = (
        "SET 'table.exec.source.cdc-events-duplicate' = 'true';"
        + file_table("changes", "k INT, v INT, PRIMARY KEY (k) NOT ENFORCED", path, "debezium-json")
        + "SELECT * FROM changes;"
    )
    assert change_kinds(script) == ["+I"]
    assert change_kinds(script, TTL) == ["+I", "-U", "+U"]


@pytest.mark.parametrize(
    "select",
    [
        "SELECT * FROM (SELECT id, ROW_NUMBER() OVER (ORDER BY (id * 7) % 40 DESC) AS n FROM numbers) WHERE n <= 30",
        "SELECT * FROM (SELECT k, ROW_NUMBER() OVER (ORDER BY total) AS n FROM totals) WHERE n <= 30",
        "SELECT MIN(total), MAX(-total) FROM totals",
        "SELECT LISTAGG(CAST(id AS STRING)) FROM numbers",
    ],
)
def test_rows_that_expire_leave_no_retraction_of_what_was_never_emitted(select):
    """The input lasts for several times to live, and `query` checks each retraction."""
    script = sequence_table("numbers", 40, rate=20)
    script += "CREATE VIEW totals AS SELECT id / 2 AS k, SUM(id) AS total FROM numbers GROUP BY id / 2;"
    assert query(script + select, *ROW_BY_ROW, "--set=table.exec.state.ttl=300ms")


def test_distinct_values_that_outlive_their_time_to_live_stay_distinct():
    script = sequence_table("numbers", 30, rate=20) + "SELECT LISTAGG(DISTINCT CAST(id % 2 AS STRING)) FROM numbers"
    for (listed,) in query(script, *ROW_BY_ROW, "--set=table.exec.state.ttl=300ms"):
        assert listed in ("0", "1", "0,1", "1,0")


def test_group_that_has_expired_starts_again_without_its_values():
    script = sequence_table("numbers", 3, rate=2) + "SELECT LISTAGG(CAST(id AS STRING)) FROM numbers"
    assert ("0,1,2",) not in query(script, *ROW_BY_ROW, "--set=table.exec.state.ttl=1ms")


def test_filter_of_a_versioned_view_guards_its_columns_and_the_join(tmp_path):
    timed = "ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
    (tmp_path / "rates.csv").write_text("1,10,0\n1,unknown,200\n1,30,400\n")
    (tmp_path / "orders.csv").write_text("1,100\n1,300\n1,500\n")
    script = file_table("rates", f"k INT, rate STRING, {timed}", tmp_path / "rates.csv")
    script += file_table("orders", f"k BIGINT, {timed}", tmp_path / "orders.csv")
    script += """
        CREATE VIEW known AS SELECT k, CAST(rate AS INT) AS rate, rate AS written, ts FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM rates)
        WHERE n = 1 AND rate <> 'unknown';
        SELECT o.ms, r.rate FROM orders o LEFT JOIN known FOR SYSTEM_TIME AS OF o.ts r
        ON o.k = r.k AND o.ms > CAST(r.written || LEFT(CAST(o.ms AS STRING), 0) AS INT);"""
    assert query(script) == {(100, 10): 1, (300, None): 1, (500, 30): 1}


def test_match_that_waits_is_not_late_for_a_window(tmp_path):
    """The first key's match ends at 200 ms, but is known only after the second key has moved time on."""
    path = tmp_path / "events.csv"
    path.write_text("1,0\n1,100\n1,200\n2,5000\n2,6000\n2,20000\n")
    script = file_table("events", "k INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts", path)
    script += """
        WITH runs AS (
          SELECT * FROM events MATCH_RECOGNIZE (
            PARTITION BY k ORDER BY ts MEASURES LAST(B.ms) AS last_ms, MATCH_ROWTIME() AS matched_at
            PATTERN (A B+) WITHIN INTERVAL '10' SECOND DEFINE A AS A.ms = 0, B AS B.ms > 0))
        SELECT MAX(last_ms) FROM TUMBLE(TABLE runs, DESCRIPTOR(matched_at), INTERVAL '1' SECOND)
        GROUP BY window_start, window_end;"""
    assert query(script, *ROW_BY_ROW) == {(200,): 1}
