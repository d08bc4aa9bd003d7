"""A change log that lies in several files is read in their order."""

import json

import pytest

from tests.support.live_job import LiveJob, append, save
from tests.support.programs import file_table, query

KEYED = "id INT PRIMARY KEY NOT ENFORCED, version INT"
KEYS = 40


def version(number):
    """Brings each key to this version."""
    events = (
        {
            "op": "u" if number else "c",
            "before": {"id": key, "version": number - 1} if number else None,
            "after": {"id": key, "version": number},
        }
        for key in range(KEYS)
    )
    return "".join(json.dumps(event) + "\n" for event in events)


def table_at(number):
    return {(key, number): 1 for key in range(KEYS)}


@pytest.mark.parametrize(
    ("names", "flags"),
    [
        (["2.json", "9.json", "10.json", "100.json"], ["-p3"]),
        (["2.json", "9.json", "10.json", "100.json"], ["-p2", "--set=drill.crash-after-rows=60"]),
        (["0009", "000A", "000F", "0010"], ["-p3"]),
        (["log.10", "log.2", "log.1", "log"], ["-p3"]),
        (["log-20240131", "log-20240201", "log"], ["-p3"]),
    ],
)
def test_files_are_read_in_the_order_of_their_names(tmp_path, names, flags):
    for number, name in enumerate(names):
        (tmp_path / name).write_text(version(number))
    assert query(file_table("t", KEYED, tmp_path, "debezium-json") + "TABLE t;", *flags) == table_at(len(names) - 1)


@pytest.mark.parametrize("on_change", ["ignore", "append"])
def test_a_watched_log_is_read_in_order(tmp_path, on_change):
    (folder := tmp_path / "in").mkdir()
    for number in range(12):
        save(folder / f"{number}.json", version(number))
    more = f"'source.monitor-interval' = '30 ms', 'source.on-change' = '{on_change}'"
    script = file_table("t", "id INT, version INT", folder, "debezium-json", more) + "TABLE t;"
    with LiveJob(tmp_path, script, "-p3", "--set=execution.batch-rows=8", "--set=drill.crash-after-rows=300") as job:
        job.await_table(*table_at(11))
        append(folder / "11.json", version(12))
        save(folder / "12.json", version(13))
        job.await_table(*table_at(13))


def test_a_checkpoint_between_two_listings_knows_which_of_many_files_were_read(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for number in range(1000):
        save(folder / f"{number}.json", json.dumps({"op": "c", "after": {"id": number}}) + "\n")
    script = file_table("t", "id INT", folder, "debezium-json", "'source.monitor-interval' = '1 h'") + "TABLE t;"
    with LiveJob(tmp_path, script, "--set=drill.crash-after-rows=500") as job:
        job.await_table(*((number,) for number in range(1000)))


@pytest.mark.parametrize("watch", ["", "'source.monitor-interval' = '30 ms'"])
def test_reading_in_turn_makes_no_row_late(tmp_path, watch):
    (folder := tmp_path / "in").mkdir()
    for name in "123":
        events = ({"op": "c", "after": {"ms": ms}} for ms in range(0, 3001, 10))
        save(folder / name, "".join(json.dumps(event) + "\n" for event in events))
    columns = "ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
    script = file_table("t", columns, folder, "debezium-json", watch)
    script += "SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND) WHERE ms < 3000 "
    with LiveJob(tmp_path, script + "GROUP BY window_start, window_end;", "--set=execution.batch-rows=50") as job:
        job.await_table((300,), (300,), (300,))


def test_a_written_log_is_read_back_in_the_order_of_its_attempts(tmp_path):
    (tmp_path / "in").write_text("".join(map(version, range(4))))
    script = file_table("t", KEYED, tmp_path / "in", "debezium-json")
    copy = file_table("copy", "id INT, version INT", tmp_path / "out", "debezium-json")
    query(script + copy + "INSERT INTO copy TABLE t;", "-p3", "--set=drill.crash-after-rows=100")
    assert query(copy + "TABLE copy;", "-p3") == table_at(3)
