import json
import random
from collections import Counter

import pytest

from tests.support.programs import committed_lines, file_table, query, sequence_table, weir

COLUMNS = (
    "id INT, text STRING, amount DECIMAL(20, 4), ratio DOUBLE, ok BOOLEAN, seen TIMESTAMP(6), born DATE, raw BYTES"
)


def random_row(rng, number):
    def maybe(value):
        return None if rng.random() < 0.1 else value

    return {
        "id": number,
        "text": maybe("".join(rng.choices('a,"\n\r\\\t #;東😀\ufeff', k=rng.randrange(6)))),
        "amount": maybe(f"{rng.randrange(-(10**15), 10**15)}.{rng.randrange(10**4):04}"),
        "ratio": maybe(rng.uniform(-1, 1) * 10 ** rng.randrange(-30, 30)),
        "ok": maybe(rng.random() < 0.5),
        "seen": maybe(f"{rng.randrange(1900, 2100)}-02-28 23:59:59.{rng.randrange(10**6):06}"),
        "born": maybe(f"{rng.randrange(1, 9999):04}-12-31"),
        "raw": maybe(rng.choice(["AA==", "/+8A", "YWJj"])),
    }


@pytest.mark.parametrize("file_format", ["csv", "json", "debezium-json", "canal-json", "maxwell-json"])
def test_what_is_written_is_read_back(tmp_path, file_format):
    rng = random.Random(1)
    (tmp_path / "in.json").write_text("".join(json.dumps(random_row(rng, n)) + "\n" for n in range(500)))
    more = "'csv.null-literal' = 'NULL', 'csv.header' = 'false'" if file_format == "csv" else ""
    tables = file_table("given", COLUMNS, tmp_path / "in.json", "json")
    tables += file_table("copy", COLUMNS, tmp_path / "out", file_format, more)
    given = query(tables + "SELECT * FROM given;")
    assert given.total() == 500
    assert query(tables + "INSERT INTO copy SELECT * FROM given; SELECT * FROM copy;", "-p3") == given


LARGE_FILES = {
    "json lines": ("json", "", lambda n: f'{{"id":{n},"pad":"{"x" * (n % 400)}"}}\n'),
    "json objects": ("json", "", lambda n: f'{{\n"id":{n},\n"more":[\n{{"id":0}},\n{{"id":"{"x" * 200}"}}\n]\n}}\n'),
    "plain csv": ("csv", "\ufeffpad;id\r\n", lambda n: f"{'x' * (n % 400)};{n}\r\n"),
    "quoted line breaks": ("csv", "", lambda n: f'{n},"' + "0,a\n" * (n % 100) + '"\n'),
}


@pytest.mark.parametrize("kind", LARGE_FILES)
def test_large_file_is_read_by_all_subtasks_unless_order_counts(tmp_path, kind):
    file_format, header, record = LARGE_FILES[kind]
    (tmp_path / "in").write_text(header + "".join(map(record, range(60_000))))
    script = file_table("t", "id BIGINT, pad STRING", tmp_path / "in", file_format)
    script += file_table("copy", "id BIGINT", tmp_path / "out") + "INSERT INTO copy SELECT id FROM t;"
    assert query(script + "SELECT FIRST_VALUE(id), LAST_VALUE(id) FROM t;", "-p3") == {(0, 59_999): 1}
    assert len(list((tmp_path / "out").iterdir())) == 3
    assert Counter(map(int, committed_lines(tmp_path / "out"))) == Counter(range(60_000))


def test_partition_values_stay_inside_the_table(tmp_path):
    values = ["../x", "..", ".", "/etc", "a/../../b", "%2F", "_hidden", "a=b", ""]
    script = file_table("t", "n INT, p STRING", tmp_path / "deep/out").replace("WITH", "PARTITIONED BY (p) WITH")
    rows = ", ".join(f"(1, '{value}')" for value in values)
    assert query(script + f"INSERT INTO t VALUES {rows}; SELECT p FROM t;") == {(value,): 1 for value in values}
    assert {path.parent.parent for path in tmp_path.rglob("*") if path.is_file()} == {tmp_path / "deep/out"}


@pytest.mark.parametrize("value", ["PK\x03\x04", "\ufeffmarked"])
def test_a_written_value_is_not_taken_for_a_signature(tmp_path, value):
    script = file_table("t", "line STRING", tmp_path, "raw") + f"INSERT INTO t VALUES ('{value}'); TABLE t;"
    assert query(script) == {(value,): 1}


def test_files_roll_by_size(tmp_path):
    script = sequence_table("numbers", 50_000)
    script += file_table("t", "id BIGINT", tmp_path, more="'sink.rolling-policy.file-size' = '32kb'")
    query(script + "INSERT INTO t SELECT * FROM numbers;", "--set=execution.batch-rows=100")
    sizes = [path.stat().st_size for path in tmp_path.iterdir()]
    assert len(sizes) >= 8 and max(sizes) < 34_000
    assert Counter(map(int, committed_lines(tmp_path))) == Counter(range(50_000))


@pytest.mark.parametrize(("age", "one_file"), [("1 h", True), ("100 ms", False)])
def test_files_roll_by_age_rather_than_at_each_checkpoint(tmp_path, age, one_file):
    script = sequence_table("numbers", 1000, rate=1000)
    script += file_table("t", "id BIGINT", tmp_path, more=f"'sink.rolling-policy.rollover-interval' = '{age}'")
    flags = ["--set=execution.checkpointing.interval=20ms", "--set=execution.batch-rows=10"]
    query(script + "INSERT INTO t SELECT * FROM numbers;", *flags)
    assert (len(list(tmp_path.iterdir())) == 1) == one_file
    assert Counter(map(int, committed_lines(tmp_path))) == Counter(range(1000))


@pytest.mark.parametrize(
    ("file_format", "text", "place", "cure"),
    [
        ("csv", "1,2024-01-31\n2,31/01/2024\n", "2:3: column 'born'", "'csv.date-format'"),
        ("csv", "1.0,2024-01-31\n", "1:1: column 'id'", "DECIMAL or DOUBLE"),
        ("json", '{"born":"31/01/2024"}', "1:9: column 'born'", "TO_DATE"),
    ],
)
def test_malformed_row_is_placed_and_the_cure_named(tmp_path, file_format, text, place, cure):
    (tmp_path / "in").write_text(text)
    done = weir("run", "-", script=file_table("t", "id INT, born DATE", tmp_path / "in", file_format) + "TABLE t;")
    assert done.returncode == 1
    assert f"{tmp_path}/in:{place}" in done.stderr and cure in done.stderr


def test_a_link_back_to_a_directory_above_repeats_nothing(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/a.csv").write_text("1\n")
    (tmp_path / "inner/up").symlink_to(tmp_path)
    (tmp_path / "inner/here").symlink_to(".")
    assert query(file_table("t", "id INT", tmp_path) + "TABLE t") == {(1,): 1}
