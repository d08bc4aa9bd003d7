"""Change logs as databases really send them, and retractions that are computed differently from their rows."""

import json
from collections import Counter

import pytest

from tests.support.letters import values_set_aside
from tests.support.live_job import LiveJob, append
from tests.support.programs import failure, file_table, query, weir

UNAVAILABLE = "__debezium_unavailable_value"
KEYED = "k INT PRIMARY KEY NOT ENFORCED, v STRING"
WAYS = [
    ("-p1",),
    ("-p3", "--set=execution.batch-rows=1", "--set=state.memory=0"),
    ("-p2", "--set=execution.batch-rows=1", "--set=drill.crash-after-rows=2", "--set=drill.restart-parallelism=3"),
]
in_every_way = pytest.mark.parametrize("flags", WAYS, ids=["plain", "spilled", "crashed"])


def event(op, before=None, after=None, at=None):
    source = {} if at is None else {"source": {"ts_ms": at, "lsn": at}}
    return json.dumps({"op": op, "before": before, "after": after, **source}) + "\n"


def insert(k, v, at=None, **more):
    return event("c", after={"k": k, "v": v, **more}, at=at)


def delete(k, v, at=None, **more):
    return event("d", before={"k": k, "v": v, **more}, at=at)


@pytest.fixture
def log(tmp_path):
    def table(events, columns=KEYED, name="log", more=""):
        (tmp_path / name).write_text("".join(events))
        return file_table(name, columns, tmp_path / name, "debezium-json", more)

    return table


PROBES = "CREATE VIEW probes AS SELECT k, PROCTIME() AS pt FROM (VALUES (1), (2), (3)) AS v(k);"
READERS = {
    "scan": "SELECT k, v FROM log",
    "filter": "SELECT k, v FROM log WHERE k < 9",
    "lookup": PROBES + "SELECT p.k, l.v FROM probes p JOIN log FOR SYSTEM_TIME AS OF p.pt l ON p.k = l.k",
}
for_every_reader = pytest.mark.parametrize("select", READERS.values(), ids=READERS)


@in_every_way
@for_every_reader
def test_truncation_removes_the_rows_before_it(log, select, flags):
    events = [insert(1, "a"), insert(2, "b"), insert(3, "c"), event("t"), insert(2, "d")]
    assert query(log(events) + select, *flags) == {(2, "d"): 1}


@in_every_way
@for_every_reader
def test_truncation_goes_by_the_place_in_the_log(log, select, flags):
    """As in a topic of several partitions, one row overtakes the truncation and another falls behind it."""
    events = [insert(1, "a", at=1), insert(2, "b", at=6), event("t", at=5), insert(3, "c", at=2), insert(1, "d", at=7)]
    assert query(log(events) + select, *flags) == {(1, "d"): 1, (2, "b"): 1}


def test_truncation_in_one_partition_reaches_every_subtask(kafka):
    topic = kafka.topic(partitions=3)
    for partition in range(3):
        kafka.write(topic, [insert(k, "old", at=1) for k in range(partition, 300, 3)], partition=partition)
    kafka.write(topic, [event("t", at=2)], partition=0)
    kafka.write(topic, [insert(1, "new", at=3)], partition=1)
    options = {"format": "debezium-json", "scan.bounded.mode": "latest-offset"}
    assert query(kafka.table("log", KEYED, topic, options) + "SELECT * FROM log", "-p3") == {(1, "new"): 1}


@in_every_way
@for_every_reader
def test_value_that_updates_leave_out_is_kept(log, select, flags):
    untouched = [event("u", after={"k": k, "v": UNAVAILABLE}) for k in (1, 2, 1)]
    events = [insert(1, "a"), insert(2, "b"), event("u", after={"k": 2, "v": "c"}), *untouched]
    assert query(log(events) + select, *flags) == {(1, "a"): 1, (2, "c"): 1}


def test_computed_column_sees_the_value_that_was_left_out(log):
    events = [insert(1, "abc"), event("u", after={"k": 1, "v": UNAVAILABLE})]
    assert query(log(events, KEYED + ", n AS CHAR_LENGTH(v)") + "SELECT k, n FROM log") == {(1, 3): 1}


def test_value_that_was_never_read_is_an_error(log):
    message = failure(log([event("u", after={"k": 7, "v": UNAVAILABLE})]) + "SELECT * FROM log")
    assert "key '7' leaves out the column 'v'" in message and "REPLICA IDENTITY FULL" in message


def test_value_that_was_never_read_may_be_set_aside(log, tmp_path):
    events = [insert(1, "a"), *(event("u", after={"k": k, "v": UNAVAILABLE}) for k in (7, 1, 7)), insert(2, "b")]
    script = f"SET 'dead-letter.path' = '{tmp_path}/dead';" + log(events) + "SELECT k, v FROM log"
    assert query(script) == {(1, "a"): 1, (2, "b"): 1}
    assert values_set_aside(tmp_path / "dead", "k") == [7, 7]


def test_rows_of_a_change_log_outlive_a_time_to_live(tmp_path, log):
    script = log([insert(1, "a"), insert(2, "b")], more="'source.monitor-interval'='10ms', 'source.on-change'='append'")
    with LiveJob(tmp_path, script + "SELECT * FROM log", "--set=table.exec.state.ttl=1ms") as job:
        job.await_table((1, "a"), (2, "b"))
        append(tmp_path / "log", delete(1, None))
        job.await_table((2, "b"))


def test_ordering_by_key_can_be_turned_off(log):
    script = log([insert(1, "a")]) + "SELECT * FROM log"
    assert "Normalize" in weir("explain", "-", script=script).stdout
    assert (
        "Normalize"
        not in weir("explain", "--set=table.exec.source.cdc-events-duplicate=false", "-", script=script).stdout
    )


@in_every_way
def test_temporal_join_meets_every_version_of_an_untidy_log(tmp_path, log, flags):
    timed = "ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' DAY"
    changed_at = "ts TIMESTAMP_LTZ(3) METADATA FROM 'source.timestamp', WATERMARK FOR ts AS ts - INTERVAL '1' DAY"
    events = [
        insert(1, "a", at=10),
        insert(2, "x", at=10),
        event("u", after={"k": 1, "v": "b"}, at=20),
        event("u", after={"k": 1, "v": UNAVAILABLE}, at=30),
        delete(1, None, at=40),
        event("t", at=50),
    ]
    (tmp_path / "probes").write_text("1,15\n1,25\n1,35\n1,45\n2,45\n2,55\n")
    script = log(events, f"{KEYED}, {changed_at}") + file_table(
        "probes", f"k INT, ms INT, {timed}", tmp_path / "probes"
    )
    script += "SELECT p.k, p.ms, l.v FROM probes p LEFT JOIN log FOR SYSTEM_TIME AS OF p.ts l ON p.k = l.k"
    rows = [(1, 15, "a"), (1, 25, "b"), (1, 35, "b"), (1, 45, None), (2, 45, "x"), (2, 55, None)]
    assert query(script, *flags) == Counter(rows)


@in_every_way
@pytest.mark.parametrize("key", ["", " PRIMARY KEY NOT ENFORCED"], ids=["keyless", "keyed"])
@pytest.mark.parametrize(
    "changing", ["UUID()", "CAST(RAND() AS STRING)", "CAST(changed AS STRING)", "CAST(m AS STRING)"]
)
@pytest.mark.parametrize(
    "select",
    [
        "SELECT a.k, a.u IS NULL FROM traced a JOIN log b ON a.v = b.v",
        "SELECT k, u IS NULL FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY u) AS n FROM traced) WHERE n <= 9",
        "SELECT MAX(k), u IS NULL FROM traced GROUP BY u",
    ],
    ids=["join", "top", "group"],
)
def test_deleted_row_goes_whatever_it_was_given(log, select, changing, key, flags):
    events = [insert(k, str(k), at=k, m={"x": k, "y": 0}) for k in (1, 2, 3)]
    events += [delete(k, str(k), at=9, m={"y": 0, "x": k}) for k in (1, 3)]
    columns = f"k INT{key}, v STRING, m MAP<STRING, INT>, changed TIMESTAMP_LTZ(3) METADATA FROM 'source.timestamp'"
    script = log(events, columns) + f"CREATE VIEW traced AS SELECT k, v, {changing} AS u FROM log;"
    assert query(script + select, *flags) == {(2, False): 1}


@in_every_way
@pytest.mark.parametrize(
    "select",
    [
        "SELECT * FROM log WHERE RAND() < 0.5",
        "SELECT * FROM log a JOIN log b ON a.k = b.k AND a.k + b.k > RAND() * 80",
        "SELECT * FROM log a LEFT JOIN log b ON a.k = b.k AND b.k > RAND() * 40",
        PROBES + "SELECT a.k FROM (SELECT *, PROCTIME() AS pt FROM log) a JOIN names FOR SYSTEM_TIME AS OF a.pt b "
        "ON a.v = b.v AND RAND() < 0.5",
    ],
    ids=["filter", "join", "outer join", "lookup"],
)
def test_retraction_meets_the_verdict_that_its_row_did(log, select, flags):
    events = [insert(k, "a") for k in range(40)] + [delete(k, "a") for k in range(40)]
    script = log(events, "k INT, v STRING") + log([insert(1, "a")], name="names")
    assert query(script + select, *flags) == {}


def test_condition_that_cannot_be_remembered_is_refused(log):
    select = "SELECT * FROM log a LEFT JOIN log b ON a.k = b.k AND a.k + b.k > RAND()"
    assert "another answer when a row is retracted" in failure(log([]) + select, status=2)


def test_lookup_finds_the_row_to_replace_by_its_key(log):
    script = log([insert(1, "a"), insert(2, "b"), delete(2, "b"), insert(1, "c")], KEYED + ", u AS UUID()") + PROBES
    select = "SELECT l.v, CHAR_LENGTH(l.u || p.k) FROM probes p JOIN log FOR SYSTEM_TIME AS OF p.pt l ON "
    assert query(script + select + "p.k = l.k") == {("c", 37): 1}
    assert "PRIMARY KEY" in failure(script + select + "CAST(p.k AS STRING) = l.v", status=2)


def test_sink_that_goes_by_key_needs_no_memory(db):
    script = db.table("totals", "k INT PRIMARY KEY NOT ENFORCED, n BIGINT, seen TIMESTAMP(3)")
    select = "SELECT k, COUNT(*), LOCALTIMESTAMP FROM (VALUES (1), (2)) AS v(k) GROUP BY k"
    assert "Remember" in weir("explain", "-", script=select).stdout
    plan = weir("explain", "-", script=script + "INSERT INTO totals " + select).stdout
    assert "Sink totals" in plan and "Remember" not in plan


def test_check_names_a_row_that_is_retracted_before_it_is_added(log):
    script = "SET 'drill.check-retractions' = 'true';" + log([insert(1, "a"), delete(1, "b")], "k INT, v STRING")
    assert "Source(log): it retracts the row '1, b'" in failure(script + "SELECT * FROM log")
