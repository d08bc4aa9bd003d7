"""Avro files, against fastavro as the other reader and writer."""

import base64
import gzip
import io
import json
import random
from collections import Counter
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pytest

from tests.support.avro import Field, logical, record
from tests.support.live_job import LiveJob
from tests.support.programs import committed_lines, failure, file_table, query, sequence_table, wait_until, weir

CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
CRASH = ["--set=drill.crash-after-rows=1500", "--set=execution.batch-rows=97", "--set=drill.restart-parallelism=3"]


def write(path, schema, records, **options):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        fastavro.writer(file, schema, records, **options)


def readers(directory):
    return [fastavro.reader(io.BytesIO(path.read_bytes())) for path in sorted(directory.glob("part-*"))]


def rows(script, *flags):
    done = weir("run", "--format=json", *flags, "-", script=script)
    assert done.returncode == 0, done.stderr
    return [json.loads(line)["row"] for line in done.stdout.splitlines()]


def table(path, columns, more=""):
    return file_table("t", columns, path, "avro", more)


EVERY_TYPE = record(
    yes="boolean",
    small="int",
    big=["null", "long"],
    single="float",
    wide="double",
    words=["string", "null"],
    blob="bytes",
    pair={"type": "fixed", "name": "two", "size": 2},
    suit={"type": "enum", "name": "suit", "symbols": ["HEARTS", "SPADES"]},
    price=logical("bytes", "decimal", precision=38, scale=2),
    born=logical("int", "date"),
    clock=logical("long", "time-micros"),
    instant=logical("long", "timestamp-micros"),
    wall=logical("long", "local-timestamp-millis"),
    items={"type": "array", "items": ["null", record("item", id="int", code="two")]},
    tags={"type": "map", "values": {"type": "array", "items": "string"}},
)
EVERY_VALUE = {
    "yes": True,
    "small": -(2**31),
    "big": 2**63 - 1,
    "single": 1.5,
    "wide": -2.25,
    "words": "ça va",
    "blob": b"\0\xff",
    "pair": b"ab",
    "suit": "SPADES",
    "price": Decimal("-123456789012345678901234.56"),
    "born": date(1969, 12, 31),
    "clock": time(1, 2, 3, 4000),
    "instant": datetime(1969, 12, 31, 23, 59, 59, 999999, UTC),
    "wall": datetime(2024, 2, 29, 1, 2, 3, 4000),
    "items": [{"id": 1, "code": b"xy"}, None],
    "tags": {"a": ["b", "c"], "": []},
}
EVERY_COLUMN = """yes BOOLEAN, small INT, big BIGINT, single FLOAT, wide DOUBLE, words STRING, blob BYTES, pair BYTES,
    suit STRING, price DECIMAL(38, 2), born DATE, clock TIME(3), instant TIMESTAMP(6), wall TIMESTAMP(3),
    items ARRAY<ROW<id INT, code BYTES>>, tags MAP<STRING, ARRAY<STRING>>"""


def test_every_type_is_read_with_declared_or_inferred_columns(tmp_path):
    write(tmp_path / "in.avro", EVERY_TYPE, [EVERY_VALUE])
    expected = EVERY_VALUE | {
        "blob": "AP8=",
        "pair": "YWI=",
        "price": -123456789012345678901234.56,
        "born": "1969-12-31",
        "clock": "01:02:03.004",
        "instant": "1969-12-31 23:59:59.999999",
        "wall": "2024-02-29 01:02:03.004",
        "items": [{"id": 1, "code": "eHk="}, None],
    }
    declared = table(tmp_path / "in.avro", EVERY_COLUMN)
    assert rows(declared + "TABLE t;") == [expected]
    assert rows(declared.replace(f"({EVERY_COLUMN})", "") + "TABLE t;") == [expected]
    assert rows(declared + "SELECT tags['a'][2] AS last_one FROM t;") == [{"last_one": "c"}]


@pytest.mark.parametrize("declares", [False, True])
def test_every_type_is_written(tmp_path, declares):
    write(tmp_path / "in.avro", EVERY_TYPE, [EVERY_VALUE])
    fields = EVERY_TYPE["fields"]
    schema = {**EVERY_TYPE, "fields": [{"name": "added", "type": "string", "default": "é"}, *fields[7:], *fields[:7]]}
    more = f"'avro.schema' = '{json.dumps(schema)}'" if declares else ""
    sink = file_table("o", EVERY_COLUMN, tmp_path / "out", "avro", more)
    query(table(tmp_path / "in.avro", EVERY_COLUMN) + sink + "INSERT INTO o TABLE t;")
    differing = {"added": "é"} if declares else {"wall": EVERY_VALUE["wall"].replace(tzinfo=UTC)}
    assert list(readers(tmp_path / "out")[0]) == [EVERY_VALUE | differing]


def test_the_schema_of_a_table_is_flinks(tmp_path):
    columns = "id BIGINT NOT NULL, ts TIMESTAMP(3), inside ROW<n TINYINT>"
    insert = "INSERT INTO t VALUES (1, NULL, NULL);"
    query(table(tmp_path, columns, "'avro.timestamp_mapping.legacy' = 'false'") + insert)
    (reader,) = readers(tmp_path)

    def optional(of):
        return Field(type=["null", of], default=None)

    inside = record("record_inside", n=optional("int"))
    expected = record(
        "record", id="long", ts=optional(logical("long", "local-timestamp-millis")), inside=optional(inside)
    )
    assert json.loads(reader.metadata["avro.schema"]) == expected | {"namespace": "org.apache.flink.avro.generated"}
    assert reader.codec == "snappy"


@pytest.mark.parametrize("codec", CODECS)
def test_each_codec_goes_both_ways_across_a_crash(tmp_path, codec):
    records = [{"id": number, "name": "x" * (number % 200)} for number in range(4000)]
    write(tmp_path / "in.avro", record(id="long", name="string"), records, codec=codec, sync_interval=300_000)
    more = f"'avro.codec' = '{codec}', 'sink.rolling-policy.file-size' = '3 kb'"
    sink = file_table("o", "id BIGINT, name STRING", tmp_path / "out", "avro", more)
    query(
        table(tmp_path / "in.avro", "name STRING, id BIGINT") + sink + "INSERT INTO o SELECT id, name FROM t;", *CRASH
    )
    files = readers(tmp_path / "out")
    assert {file.codec for file in files} == {codec} and len(files) > 1
    assert sorted((row for file in files for row in file), key=lambda row: row["id"]) == records


def test_a_file_that_stays_open_across_checkpoints_is_whole_after_a_crash(tmp_path):
    sink = table(tmp_path / "out", "id BIGINT", "'sink.rolling-policy.rollover-interval' = '1 h'")
    query(sequence_table("s", 4000) + sink + "INSERT INTO t TABLE s;", *CRASH)
    assert sorted(row["id"] for file in readers(tmp_path / "out") for row in file) == list(range(4000))


@pytest.mark.parametrize("on_change", ["append", "ignore"])
def test_a_watched_file_may_stall_inside_a_block(tmp_path, on_change):
    write(tmp_path / "whole", record(id="long"), [{"id": number} for number in range(900)], sync_interval=100)
    data = (tmp_path / "whole").read_bytes()
    (tmp_path / "in").write_bytes(data[: len(data) // 2])
    watching = f"'source.monitor-interval' = '30 ms', 'source.on-change' = '{on_change}'"
    with LiveJob(tmp_path, table(tmp_path / "in", "id BIGINT", watching) + "TABLE t;") as job:
        wait_until(job.lines, "the first blocks")
        with (tmp_path / "in").open("ab") as file:
            file.write(data[len(data) // 2 :])
        job.await_table(*[(number,) for number in range(900)])


def test_a_packed_file_with_a_long_header_is_inferred_and_read_across_a_crash(tmp_path):
    write(tmp_path / "whole", record(id="long") | {"doc": "x" * 200_000}, [{"id": number} for number in range(3000)])
    (tmp_path / "in.gz").write_bytes(gzip.compress((tmp_path / "whole").read_bytes()))
    script = table(tmp_path / "in.gz", "").replace("()", "") + "TABLE t;"
    assert query(script, *CRASH) == {(number,): 1 for number in range(3000)}


def test_files_of_several_schemas_make_one_table(tmp_path):
    write(tmp_path / "in/1", record(id="int", cost="float", gone="string"), [{"id": 1, "cost": 0.5, "gone": "x"}])
    write(tmp_path / "in/2", record(note="bytes", cost="long", id="long"), [{"id": 2**40, "cost": 3, "note": b"n"}])
    renamed = record(id="double", remark=Field(type="string", aliases=["note"]))
    write(tmp_path / "in/3", renamed, [{"id": 3.0, "remark": "r"}])
    write(tmp_path / "in/4", record(id="int"), [])
    (tmp_path / "in/5").touch()
    script = table(tmp_path / "in", "id BIGINT, cost DOUBLE, note STRING") + "TABLE t;"
    assert query(script) == Counter([(1, 0.5, None), (2**40, 3.0, "n"), (3, None, "r")])


def test_inferred_columns_lose_no_field_and_no_digit(tmp_path):
    def cost(scale):
        return {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": scale}

    write(tmp_path / "00", record(id="int", cost=cost(3)), [{"id": 1, "cost": Decimal("0.125")}])
    for number in range(1, 16):
        write(tmp_path / f"{number:02}", record(id="int", cost=cost(0)), [{"id": 1, "cost": Decimal(100000)}])
    script = table(tmp_path, "").replace("()", "")
    assert query(script + "SELECT SUM(cost) FROM t;") == {(1500000.125,): 1}
    write(tmp_path / "later", record(id="int", cost=cost(4), note="string"), [])
    assert "'cost' is a DECIMAL(6, 4), finer than" in failure(script + "SELECT cost FROM t;")
    write(tmp_path / "later", record(id="int", note="string"), [])
    assert "'note' is not among the inferred columns" in failure(script + "TABLE t;")
    assert query(script + "SELECT SUM(id) FROM t;") == {(16,): 1}


def test_a_decimal_that_is_too_wide_is_a_bad_record(tmp_path):
    write(tmp_path / "in", record(cost="double"), [{"cost": 100.0}])
    assert "does not fit DECIMAL(4, 2)" in failure(table(tmp_path, "cost DECIMAL(4, 2)") + "TABLE t;")


def test_a_declared_schema_gives_defaults_and_old_names(tmp_path):
    write(tmp_path / "in", record(key="int", inside=record("i")), [{"key": 1, "inside": {}}])
    declared = record(
        id=Field(type="int", aliases=["key"]),
        inside=["null", record("i", unit=Field(type="string", default="kg"))],
        sizes=Field(type={"type": "map", "values": "long"}, default={"most": 2**63 - 1}),
    )
    columns = "id INT, inside ROW<unit STRING>, sizes MAP<STRING, BIGINT> NOT NULL"
    script = table(tmp_path / "in", columns, f"'avro.schema' = '{json.dumps(declared)}'") + "TABLE t;"
    assert rows(script) == [{"id": 1, "inside": {"unit": "kg"}, "sizes": {"most": 2**63 - 1}}]
    assert "the field 'sizes' is missing" in failure(table(tmp_path / "in", columns) + "TABLE t;")


def test_a_record_that_contains_itself_is_read_as_deep_as_the_table_goes(tmp_path):
    chain = {"n": 1, "tail": {"n": 2, "tail": {"n": 3, "tail": None}}}
    write(tmp_path / "in", record(n="int", tail=["null", "r"]), [chain, chain])
    assert query(table(tmp_path / "in", "tail ROW<n INT>") + "SELECT tail.n FROM t;") == {(2,): 2}


def test_records_that_do_not_fit_fail_the_job_or_are_put_aside_once(tmp_path):
    schema = record(inside=record("i", n=["long", "string"]), name="string")
    bad = {7: 2**31, 1499: "x", 2900: -(2**40)}
    records = [{"inside": {"n": bad.get(number, number)}, "name": "a\nb"} for number in range(1, 3001)]
    write(tmp_path / "in", schema, records, codec="deflate", sync_interval=5000)
    columns, select = "inside ROW<n INT>, name STRING", "SELECT inside.n, name FROM t;"
    error = failure(table(tmp_path / "in", columns) + select)
    assert (
        f"{tmp_path}/in" in error and "record 7: the field 'inside.n' holds 2147483648, which does not fit INT" in error
    )

    script = table(tmp_path / "in", columns, f"'dead-letter.path' = '{tmp_path}/dead'") + select
    assert query(script, *CRASH) == {(number, "a\nb"): 1 for number in range(1, 3001) if number not in bad}
    letters = sorted(map(json.loads, committed_lines(tmp_path / "dead")), key=lambda letter: letter["line"])
    assert [letter["line"] for letter in letters] == list(bad)
    assert "the Avro type string, which cannot be read as INT" in letters[1]["reason"]
    assert fastavro.schemaless_reader(io.BytesIO(base64.b64decode(letters[1]["bytes"])), schema) == records[1498]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"id\n1\n", "it is not an Avro file"),
        (lambda data: data[:20], "the file is cut short"),
        (lambda data: data[:-30], "the file is cut short"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "does not end with the file's marker"),
        (lambda data: data[:-25] + bytes([data[-25] ^ 1]) + data[-24:], "not valid snappy data"),
        (lambda data: data.replace(b"snappy", b"brotli"), "the codec 'brotli' is not supported"),
        (lambda data: data.replace(b'"long"', b'"lung"'), "the type 'lung' is not defined"),
    ],
)
def test_a_damaged_file_is_named_with_its_cause(tmp_path, damage, cause):
    generator = random.Random(1)
    write(tmp_path / "in", record(id="long"), [{"id": generator.getrandbits(60)} for _ in range(50)], codec="snappy")
    (tmp_path / "in").write_bytes(damage((tmp_path / "in").read_bytes()))
    error = failure(table(tmp_path / "in", "id BIGINT") + "TABLE t;")
    assert f"{tmp_path}/in: from byte" in error and cause in error and "hint: " in error


@pytest.mark.parametrize(
    ("columns", "more", "cause"),
    [
        ("n INT", "'avro.codec' = 'lz4'", "'avro.codec' = 'lz4' must be one of"),
        ("n INT", "'avro.encoding' = 'json'", "'avro.encoding' = 'json' is not supported"),
        ("n INT", "'avro.schema' = '{'", "'avro.schema' is not an Avro schema"),
        ("n INT", f"'avro.schema' = '{json.dumps(record(n='string'))}'", "'n' is INT, which cannot be written as"),
        (
            "n INT",
            f"'avro.schema' = '{json.dumps(record(n='int', m='int'))}'",
            "'m' has neither a column nor a default",
        ),
        ("`a b` INT", "", "Avro does not allow the name 'a b'"),
        ("n MAP<INT, INT>", "", "its keys are not strings"),
    ],
)
def test_what_cannot_be_written_is_refused_before_the_job_runs(tmp_path, columns, more, cause):
    assert cause in failure(table(tmp_path, columns, more) + "INSERT INTO t VALUES (NULL);", status=2)


def test_a_block_larger_than_a_batch_is_read_whole(tmp_path):
    records = [{"id": n, "pad": "x" * 2**20} for n in range(10)]
    write(tmp_path / "in", record(id="int", pad="string"), records, codec="deflate", sync_interval=6 << 20)
    script = table(tmp_path / "in", "id INT, pad STRING") + "SELECT id, CHAR_LENGTH(pad) FROM t;"
    assert query(script) == {(n, 2**20): 1 for n in range(10)}
