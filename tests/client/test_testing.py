"""`weir test`."""

import gzip
import json
import shutil
import socket
import subprocess

import pytest

from tests.support.manual import blocks, readers_environment
from tests.support.programs import ROOT, file_table, sequence_table, weir


@pytest.fixture(scope="module")
def server():
    """The address of every server that the scripts name. Nothing may connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.fixture
def check(tmp_path, server):
    """Tests a script. Its inputs and expected rows are by table, or by file name, as text or as JSON objects."""

    def flags_for(flag, files):
        for name, rows in files.items():
            path = tmp_path / f"{flag[2:]}-{name}"
            if isinstance(rows, list):
                rows = "".join(json.dumps(row) + "\n" for row in rows)
            path.write_bytes(rows if isinstance(rows, bytes) else rows.encode())
            yield from (flag, f"{name.split('.')[0]}={path.name}")

    def run(script, inputs, expected, *flags, status=0):
        files = [*flags_for("--input", inputs), *flags_for("--expect", expected)]
        done = weir("test", "-", f"--define=server={server}", *files, *flags, script=script, cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def kafka(name, columns, value_format="json", more=""):
    return f"""CREATE TABLE {name} ({columns}) WITH ('connector' = 'kafka', 'topic' = 't', 'format' = '{value_format}',
        'properties.bootstrap.servers' = '${{var:server}}',
        'scan.startup.mode' = 'earliest-offset'{more and ", " + more});"""


def upsert_kafka(name, columns):
    return f"""CREATE TABLE {name} ({columns}) WITH ('connector' = 'upsert-kafka', 'topic' = 't', 'key.format' = 'json',
        'value.format' = 'json', 'properties.bootstrap.servers' = '${{var:server}}');"""


def jdbc(name, columns):
    return f"""CREATE TABLE {name} ({columns}) WITH ('connector' = 'jdbc', 'table-name' = 't',
        'url' = 'jdbc:postgresql://${{var:server}}/d', 'username' = 'u', 'password' = '${{file:/no/such/secret}}');"""


KEYED = "k STRING PRIMARY KEY NOT ENFORCED, n INT"
TIMED = "k STRING, t TIMESTAMP(3), WATERMARK FOR t AS t"
COPY = kafka("a", "k STRING, n INT") + kafka("b", "k STRING, n INT") + "INSERT INTO b SELECT * FROM a;"
SUMS = kafka("a", "k STRING, n INT") + jdbc("b", KEYED) + "INSERT INTO b SELECT k, SUM(n) FROM a GROUP BY k;"
KEYED_COPY = jdbc("b", KEYED) + "INSERT INTO b SELECT k, n FROM a;"


@pytest.mark.parametrize(
    "name, rows",
    [
        ("csv", "x,1\ny,2\n"),
        ("csv", "\ufeffN;K\r\n2;y\r\n\r\n 1 ;x"),
        ("txt", "k\tn\nx\t1\ny\t2\n".encode("utf-16")),
        ("jsonl", [{"n": 2.0, "k": "y"}, {"k": "x", "n": 1}]),
        ("txt", '\n[\n  {"k": "x", "n": 1},\n  {"k": "y", "n": "2"}\n]'),
        ("json", [{"op": "+I", "row": {"k": "x", "n": 1}}, {"op": "+I", "row": {"k": "y", "n": 2}}]),
        ("csv.gz", gzip.compress(b"k,n\nx,1\ny,2\n")),
    ],
)
def test_forms_of_files(check, name, rows):
    assert "ok      b: 2 rows" in check(COPY, {f"a.{name}": rows}, {"b": "k,n\ny,2\nx,1"}).stdout
    assert "not compared" not in check(COPY, {"a": "x,1\ny,2"}, {f"b.{name}": rows}).stdout


def test_a_row_that_holds_the_name_of_a_column_is_no_header(check):
    check(COPY, {"a": "k,1\nn,2"}, {"b": [{"k": "k", "n": 1}, {"k": "n", "n": 2}]})


@pytest.mark.parametrize("empty", ["", "k,n\n", "[]"])
def test_no_rows(check, empty):
    check(COPY, {"a": empty}, {"b": empty})
    assert "1 row unexpected" in check(COPY, {"a": "x,1"}, {"b": empty}, status=1).stdout


def test_a_difference_by_key(check):
    done = check(SUMS, {"a": "x,1\nx,2\ny,5\nz ,7\nw,1"}, {"b.csv": "k,n\nz,7\nx,4\ny,5\nw,"}, status=1)
    assert done.stdout.splitlines() == [
        "FAILED  b: 1 row missing, 1 unexpected, 2 changed, against 4 rows in expect-b.csv",
        "+------------+------+-------------------+",
        "|            | k    |                 n |",
        "+------------+------+-------------------+",
        "| missing    | 'z'  |                 7 |",
        "| unexpected | 'z ' |                 7 |",
        "| changed    | 'w'  | 1 (expected NULL) |",
        "| changed    | 'x'  |    3 (expected 4) |",
        "+------------+------+-------------------+",
    ]


def test_a_difference_without_a_key_counts_copies_and_stays_short(check):
    assert "1 row unexpected," in check(COPY, {"a": "x,1\nx,1"}, {"b": "x,1"}, status=1).stdout
    assert "2 (expected 3)" in check(COPY, {"a": "x,1\ny,2"}, {"b": "x,1\ny,3"}, status=1).stdout
    long = "a" * 200
    script = COPY.replace("n INT", "n STRING")
    assert (
        "aaaX' (expected ...aaaaaaaaaaY')" in check(script, {"a": f"x,{long}X"}, {"b": f"x,{long}Y"}, status=1).stdout
    )
    many = check(COPY, {"a": "".join(f"k{n},{n}\n" for n in range(20000))}, {"b": ""}, status=1).stdout
    assert "20000 rows unexpected" in many and many.endswith("and 19990 more\n") and len(many.splitlines()) == 16


def test_values_are_compared_by_type(check):
    columns = (
        "d DECIMAL(6, 2), f DOUBLE, t TIMESTAMP_LTZ(3), m MAP<STRING, INT>, r ROW<a INT, b ARRAY<STRING>>, s STRING"
    )
    script = kafka("a", columns) + kafka("b", columns) + "INSERT INTO b SELECT * FROM a"
    row = {"d": 1.5, "f": -0.0, "t": "2026-01-01 00:00:00", "m": {"x": 1, "y": 2}, "r": {"a": 1, "b": ["c"]}, "s": ""}
    same = row | {"d": "1.50", "f": 0, "t": "2026-01-01T09:00:00+09:00", "m": {"y": 2, "x": 1}}
    check(script, {"a": [row]}, {"b": [same]})
    for change in ({"s": None}, {"r": {"a": 1, "b": []}}, {"d": 1.51}):
        assert "1 row changed" in check(script, {"a": [row]}, {"b": [same | change]}, status=1).stdout


def test_an_empty_field_is_null_or_empty_text(check):
    check(COPY, {"a": [{"k": None, "n": 1}, {"k": "", "n": 2}]}, {"b": "k,n\n,1\n,2"})


def test_columns_that_a_file_leaves_out(check):
    done = check(COPY, {"a": "k\nx"}, {"b": [{"k": "x"}]})
    assert "not compared: n" in done.stdout and "it lacks 'n', so the script gets NULL" in done.stderr


@pytest.mark.parametrize(
    "inputs, expected, message",
    [
        ({}, {}, "table 'a' is on a server, so a test does not read it: pass --input a=FILE"),
        ({"a": "", "aa": ""}, {}, "--input: the script reads no table 'aa'"),
        ({"a": ""}, {"a": ""}, "--expect: the script writes no table 'a'"),
        ({"a.1": "", "a.2": ""}, {}, "given twice"),
        ({"a": "k,n\nx,1\ny,oops"}, {}, "input-a:3:3: column 'n'"),
        ({"a": [{"key": "x"}]}, {}, "has the column 'key', which table 'a' does not store"),
        ({"a": [{"op": "-D", "row": {"k": "x"}}]}, {}, "the table has only inserts"),
        ({"a": ""}, {"b": [{"k": "x", "m": 1}]}, "has the column 'm', which table 'b' does not store"),
        ({"a": ""}, {"b": "k,n,m\nx,1,2"}, "has the column 'm'"),
        ({"a": "x,2"}, {"b": [{"k": "x", "n": 2.5}]}, "has 2.5 for 'n'"),
    ],
)
def test_refusals(check, inputs, expected, message):
    assert message in check(COPY, inputs, expected, status=2).stderr


def test_more_refusals(check):
    assert "no-such.csv" in check(COPY, {}, {}, "--input=a=no-such.csv", status=2).stderr
    assert "takes TABLE=FILE" in check(COPY, {}, {}, "--input=a", status=2).stderr
    assert "it has none" in check("SELECT 1", {}, {}, status=2).stderr
    assert (
        "takes only inserts"
        in check(COPY.replace("* FROM a", "k, SUM(n) FROM a GROUP BY k"), {"a": ""}, {}, status=2).stderr
    )


def test_a_job_that_fails(check):
    assert "division by zero" in check(COPY.replace("*", "k, 1 / n"), {"a": "x,0"}, {"b": ""}, status=1).stderr.lower()


def test_nothing_real_is_touched(check, tmp_path):
    real = tmp_path / "real"
    script = f"""SET 'execution.checkpointing.dir' = '{real}/checkpoints'; SET 'dead-letter.path' = '{real}/letters';
        SET 'execution.state-recovery.path' = '{real}/savepoint'; SET 'parallelism.default' = '4';
        SET 's3.endpoint' = 'http://${{var:server}}'; SET 's3.secret-key' = '${{env:NO_SUCH_SECRET}}';"""
    aside = f"'dead-letter.path' = '{real}/bad', 'late-rows.path' = '{real}/late'"
    script += kafka("a", TIMED, "avro-confluent", "'avro-confluent.url' = 'http://${var:server}', " + aside)
    script += "CREATE TABLE inferred WITH ('connector' = 'filesystem', 'path' = 's3://bucket/t', 'format' = 'csv');"
    script += file_table("b", "n BIGINT", real / "b") + jdbc("c", "n BIGINT")
    script += """CREATE TABLE shown (n BIGINT) WITH ('connector' = 'print'); EXECUTE STATEMENT SET BEGIN
        INSERT INTO b SELECT COUNT(*) FROM TUMBLE(TABLE a, DESCRIPTOR(t), INTERVAL '1' HOUR)
        GROUP BY window_start, window_end;
        INSERT INTO c SELECT 6 / n FROM inferred; INSERT INTO shown VALUES (12345); END;"""
    rows = "x,2026-01-01 00:00:00\nx,2026-01-01 02:00:00\nbad,row\nlate,2026-01-01 00:30:00\n"
    done = check(script, {"a": rows, "inferred": "n\n3\n"}, {"b": "1\n1", "c": "2"})
    assert "1 late row" in done.stderr and "first on line 3" in done.stderr
    assert "skipped shown" in done.stdout and "12345" not in done.stdout
    assert "asks no server" in check(script, {"a": rows}, {}, status=2).stderr
    assert not real.exists()


def test_a_table_that_ignores_parse_errors_does_so_in_a_test(check):
    script = "SET 'dead-letter.path' = 'letters';" + kafka(
        "a", "k STRING, n INT", more="'json.ignore-parse-errors' = 'true'"
    )
    check(script + KEYED_COPY, {"a": [{"k": "x", "n": "oops"}]}, {"b": "x,"})


def test_local_sources_need_no_input(check, tmp_path):
    (tmp_path / "names" / "p=1").mkdir(parents=True)
    (tmp_path / "names/p=1/rows").write_text("zero\n")
    names = """CREATE TABLE names (k STRING, p INT) PARTITIONED BY (p)
        WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'names' """
    rest = ");" + sequence_table("s", 3) + kafka("b", "k STRING") + "INSERT INTO b SELECT k FROM names, s WHERE p = id"
    assert "'names' has no --input" in check(names + rest, {}, {"b": "zero"}).stderr
    assert "never ends" in check(names + ", 'source.monitor-interval' = '1 s'" + rest, {}, {}, status=2).stderr


def test_computed_and_metadata_columns(check):
    script = kafka(
        "a",
        """n INT, twice AS n * 2, at TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', `offset` BIGINT METADATA VIRTUAL,
        headers MAP<STRING, BYTES> METADATA, WATERMARK FOR at AS at""",
    )
    script += kafka("b", "sent TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', total INT, last BIGINT")
    script += """INSERT INTO b SELECT window_time, SUM(twice), MAX(`offset`)
        FROM TUMBLE(TABLE a, DESCRIPTOR(at), INTERVAL '1' DAY) GROUP BY window_start, window_end, window_time"""
    expected = {"b": "sent,total,last\n2026-01-01 23:59:59.999,6,8"}
    check(script, {"a": "offset,n,at\n7,1,2026-01-01 01:00:00\n8,2,2026-01-01 23:00:00"}, expected)
    check(
        script,
        {"a": [{"n": 3, "timestamp": "2026-01-01T01:00:00Z", "offset": 8}]},
        {"b": "2026-01-01 23:59:59.999,6,8"},
    )
    check(script, {"a": [{"n": 3, "at": "2026-01-01T01:00:00Z", "offset": 9}]}, expected, status=1)


def test_the_zone_is_utc_unless_it_is_set(check, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    script = kafka("b", "s STRING") + "INSERT INTO b SELECT DATE_FORMAT(TO_TIMESTAMP_LTZ(0, 3), 'HH')"
    check(script, {}, {"b": "00"})
    check(script, {}, {"b": "01"}, "--set=table.local-time-zone=Europe/Paris")


EVENTS = [
    {"op": "c", "after": {"k": "x", "n": 1}, "source": {"table": "t"}},
    {"op": "c", "after": {"k": "y", "n": 2}, "source": {"table": "t"}},
    {"op": "u", "before": {"k": "x", "n": 1}, "after": {"k": "x", "n": 3}, "source": {"table": "t"}},
    {"op": "d", "before": {"k": "y", "n": 2}, "source": {"table": "t"}},
]
CHANGES = "op,k,n\n+I,x,1\n+I,y,2\n-U,x,1\n+U,x,3\n-D,y,2"


@pytest.mark.parametrize(
    "table, rows",
    [
        (kafka("a", KEYED, "debezium-json"), EVENTS),
        (kafka("a", "k STRING, n INT", "debezium-json"), EVENTS),
        (kafka("a", KEYED, "debezium-json"), CHANGES),
        (kafka("a", KEYED, "debezium-json"), [{"k": "x", "n": 1}, {"k": "x", "n": 3}]),
        (kafka("a", "k STRING, n INT", "canal-json"), CHANGES),
        (upsert_kafka("a", KEYED), CHANGES),
        (upsert_kafka("a", KEYED), [{"k": "y", "n": 1}, {"k": "x", "n": 3}, {"op": "-D", "k": "y"}]),
        (file_table("a", KEYED, "watched", more="'source.monitor-interval' = '1 s'"), "x,1\nx,3"),
    ],
)
def test_tables_that_update(check, table, rows):
    script = table + jdbc("b", KEYED) + "INSERT INTO b SELECT 'sum', SUM(n) + 10 * CAST(COUNT(*) AS INT) FROM a"
    check(script, {"a": rows}, {"b": "sum,13"})


def test_change_logs_have_their_metadata_and_are_folded_when_expected(check):
    source = kafka("a", KEYED + ", origin STRING METADATA FROM 'value.source.table'", "debezium-json")
    check(source + jdbc("b", KEYED) + "INSERT INTO b SELECT origin || k, n FROM a", {"a": EVENTS}, {"b": "tx,3"})
    script = kafka("a", "k STRING, n INT") + kafka("b", KEYED, "debezium-json") + "INSERT INTO b SELECT * FROM a"
    for expected in (EVENTS, CHANGES):
        check(script, {"a": "x,1\nx,3"}, {"b": expected})


def test_a_file_in_the_tables_format_has_its_options(check):
    options = "'csv.field-delimiter' = '#', 'csv.null-literal' = 'n/a'"
    script = kafka("a", "k STRING, n INT", "csv", options) + KEYED_COPY
    for rows in ("x#n/a", "x,n/a"):
        check(script, {"a": rows}, {"b": [{"k": "x", "n": None}]})


def test_raw_messages_are_lines(check):
    script = (
        kafka("a", "line STRING", "raw") + kafka("b", "line STRING", "raw") + "INSERT INTO b SELECT UPPER(line) FROM a"
    )
    check(script, {"a": 'a,"b\n'}, {"b": [{"line": 'A,"B'}]})
    check(script, {"a": '{"k": 1}\n'}, {"b": '{"K": 1}\n'})


def test_lookups_and_versions(check):
    script = kafka("a", TIMED + ", seen AS PROCTIME()") + jdbc("names", "k STRING, name STRING")
    script += upsert_kafka("rates", KEYED + ", t TIMESTAMP(3), WATERMARK FOR t AS t") + kafka("b", "name STRING, n INT")
    script += """INSERT INTO b SELECT name, n FROM a JOIN rates FOR SYSTEM_TIME AS OF a.t ON rates.k = a.k
        JOIN names FOR SYSTEM_TIME AS OF a.seen ON names.k = a.k"""
    inputs = {
        "a": "x,2026-01-02 00:00:00\nx,2026-01-04 00:00:00",
        "rates": "x,1,2026-01-01 00:00:00\nx,2,2026-01-03 00:00:00",
        "names": "x,ex\ny,why",
    }
    check(script, inputs, {"b": "ex,1\nex,2"})


def test_inputs_are_read_in_the_order_of_their_flags(check):
    script = (
        kafka("x", TIMED)
        + kafka("y", TIMED)
        + kafka("b", "k STRING, n BIGINT")
        + jdbc("last", "n INT PRIMARY KEY NOT ENFORCED, k STRING")
    )
    script += """CREATE VIEW v AS TABLE x UNION ALL TABLE y; EXECUTE STATEMENT SET BEGIN
        INSERT INTO b SELECT k, COUNT(*) FROM TUMBLE(TABLE v, DESCRIPTOR(t), INTERVAL '1' DAY)
        GROUP BY k, window_start, window_end;
        INSERT INTO last SELECT 1, k FROM v; END"""

    def rows(k, count):
        return f"{k},2026-01-05 00:00:00\n" * count + f"{k},2026-01-01 00:00:00\n"

    for _ in range(3):
        check(script, {"x": rows("x", 50000), "y": rows("y", 2)}, {"b": "x,50000\nx,1\ny,2", "last": "1,y"})
        check(script, {"y": rows("y", 50000), "x": rows("x", 2)}, {"b": "y,50000\ny,1\nx,2", "last": "1,x"})


def test_a_later_job_reads_what_an_earlier_one_wrote(check):
    script = SUMS + kafka("c", "n INT") + "INSERT INTO c SELECT n * 10 FROM b; SELECT * FROM c;"
    check(script, {"a": "x,1\nx,2"}, {"c": "30", "b": "x,3"})
    check(script, {"a": "x,1", "b": "y,5"}, {"c": "10\n50"})


def test_tables_of_one_name_in_two_databases(check, tmp_path):
    script = (
        "CREATE DATABASE d; CREATE DATABASE e;" + kafka("d.a", "n INT") + kafka("e.a", "n INT") + kafka("a", "n INT")
    )
    script += "INSERT INTO a SELECT p.n - q.n FROM d.a p, e.a q"
    for name, n in (("five", 5), ("two", 2)):
        (tmp_path / name).write_text(f"{n}\n")
    check(script, {}, {"a": "3"}, "--input=d.a=five", "--input=e.a=two")
    assert "in two databases" in check(script, {"a": "1"}, {}, status=2).stderr


@pytest.fixture
def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def test_the_manuals_example(cluster, silent_server, tmp_path):
    page = ROOT / "docs/testing.md"
    (first, pipeline), (passed, failed) = blocks(page, "sh"), blocks(page, "text")
    example = shutil.copytree(ROOT / "examples/revenue", tmp_path / "examples/revenue")
    # Without a worker, the job only waits.
    places = {"WEIR_COORDINATOR": cluster.address, "BROKERS": silent_server, "DATABASE": silent_server}

    def bash(commands, branch=""):
        variables = readers_environment() | places | {"BRANCH": branch}
        done = subprocess.run(["bash", "-c", commands], cwd=tmp_path, env=variables, capture_output=True, text=True)
        return done.returncode, done.stdout

    assert bash(first) == (0, passed)
    assert bash(pipeline, "change")[0] == 0 and not cluster.ask("list")
    assert bash(pipeline, "main")[0] == 0 and [job["name"] for job in cluster.ask("list")] == ["revenue"]
    expected = example / "revenue.csv"
    expected.write_text(expected.read_text().replace("12.50", "13.00").replace("unknown", "west"))
    assert bash(first) == (1, failed)
