import random
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from psycopg.types.json import Jsonb

from tests.support.programs import committed_lines, failure, file_table, query, rows_read, weir


def some_text(chance):
    return "".join(
        chance.choices(['"', "\\", "{", "}", ",", " ", "NULL", "'", "é", "🌊", "\n", "$1"], k=chance.randrange(4))
    )


def some_time(chance):
    return datetime(1, 1, 2) + timedelta(microseconds=chance.randrange(9990 * 365 * 86_400 * 10**6))


def some_list(make):
    return lambda chance: [make(chance) if chance.random() < 0.8 else None for _ in range(chance.randrange(4))]


def some_integer(bits):
    return lambda chance: chance.choice([-(2**bits), 2**bits - 1, chance.randrange(-(2**bits), 2**bits)])


TYPES = [
    ("bool", "BOOLEAN", lambda chance: chance.random() < 0.5),
    ("smallint", "SMALLINT", some_integer(15)),
    ("int", "INT", some_integer(31)),
    ("bigint", "BIGINT", some_integer(63)),
    ("real", "FLOAT", lambda chance: chance.choice([float("nan"), -0.0, 1e-45, 3e38, chance.random()])),
    ("float8", "DOUBLE", lambda chance: chance.choice([float("-inf"), 5e-324, 1e308, chance.random()])),
    ("numeric(38, 9)", "DECIMAL(38, 9)", lambda chance: Decimal(f"{chance.randrange(1 - 10**38, 10**38)}E-9")),
    ("text", "STRING", some_text),
    ("char(14)", "CHAR(14)", some_text),
    ("short", "STRING", some_text),
    ("bytea", "BYTES", lambda chance: chance.randbytes(chance.randrange(5))),
    ("date", "DATE", lambda chance: some_time(chance).date()),
    ("time", "TIME(0)", lambda chance: time(chance.randrange(24), 59, chance.randrange(60))),
    ("timestamp", "TIMESTAMP(6)", some_time),
    ("timestamp", "TIMESTAMP(9)", some_time),
    ("timestamptz", "TIMESTAMP_LTZ(6)", lambda chance: some_time(chance).replace(tzinfo=UTC)),
    ("uuid", "STRING", lambda chance: UUID(int=chance.getrandbits(128))),
    ("jsonb", "STRING", lambda chance: Jsonb({"a": some_text(chance)})),
    ("mood", "STRING", lambda chance: chance.choice(["up", "down"])),
    ("text[]", "ARRAY<STRING>", some_list(some_text)),
    ("bytea[]", "ARRAY<BYTES>", some_list(lambda chance: chance.randbytes(2))),
    ("int[]", "ARRAY<INT>", some_list(some_integer(31))),
    ("numeric(4, 2)[]", "ARRAY<DECIMAL(4, 2)>", some_list(lambda chance: Decimal(chance.randrange(9999)) / 100)),
    ("date[]", "ARRAY<DATE>", some_list(lambda chance: date(2024, 2, chance.randrange(1, 30)))),
]


def test_every_type_survives_a_copy(db):
    stored = ", ".join(f"c{i} {kind}" for i, (kind, _, _) in enumerate(TYPES))
    db.run(f"""CREATE TYPE mood AS ENUM ('up', 'down'); CREATE DOMAIN short AS varchar(12);
               CREATE TABLE a ({stored}); CREATE TABLE b ({stored})""")
    chance = random.Random(1)
    rows = [[make(chance) if chance.random() < 0.9 else None for _, _, make in TYPES] for _ in range(300)]
    with db.server.connect(db.name) as connection:
        places = ", ".join(f"%s::{kind}" for kind, _, _ in TYPES)
        connection.cursor().executemany(f"INSERT INTO a VALUES ({places})", rows)
    declared = ", ".join(f"c{i} {kind}" for i, (_, kind, _) in enumerate(TYPES))
    script = db.table("a", declared) + db.table("b", declared) + "INSERT INTO b SELECT * FROM a;"
    query(script, "--set=table.local-time-zone=America/New_York")
    copied = Counter(db.run("SELECT b::text FROM b"))
    assert copied.total() == 300
    assert copied == Counter(db.run("SELECT a::text FROM a"))


def test_values_mean_what_they_do_in_postgresql(db):
    db.run("""CREATE TABLE t AS SELECT 1.255 AS n, 'a'::char(3) AS c, '1969-12-31 23:59:59.9996'::timestamp AS wall,
              '2024-06-01 12:00Z'::timestamptz AS instant, '2024-06-01 12:00'::timestamp AS local,
              'infinity'::date AS d,
              '-infinity'::timestamp AS early, '24:00'::time AS late, 7::smallint AS wide""")
    columns = """n DECIMAL(5, 2), c STRING, wall TIMESTAMP(3), instant TIMESTAMP(0), `local` TIMESTAMP_LTZ(0), d DATE,
                 early TIMESTAMP(0), late TIME(0), wide BIGINT"""
    zone = "--set=table.local-time-zone=Asia/Tokyo"
    row = (1.26, "a  ", "1969-12-31 23:59:59.999", "2024-06-01 21:00:00", "2024-06-01 12:00:00", "9999-12-31")
    row += ("0001-01-01 00:00:00", "23:59:59", 7)
    assert query(db.table("t", columns) + "SELECT * FROM t;", zone) == Counter([row])
    query(db.table("t", columns) + "INSERT INTO t SELECT * FROM t;", zone)
    assert db.run("SELECT count(*), count(DISTINCT (instant, local)) FROM t") == [(2, 1)]


@pytest.mark.parametrize(
    ("value", "declared", "expected"),
    [
        ("300", "TINYINT", "it holds 300; declare a wider type"),
        ("1000.0", "DECIMAL(3, 1)", "it holds '1000.0'"),
        ("99.96", "DECIMAL(3, 1)", "it holds '99.96'"),
        ("1e60", "DECIMAL(38, 0)", "declare a wider type"),
        ("'NaN'::numeric", "DECIMAL(3, 1)", "declare it DOUBLE"),
        ("'-Infinity'::float8", "DECIMAL(3, 1)", "declare it DOUBLE"),
        ("'{1, NaN}'::numeric[]", "ARRAY<DECIMAL(3, 1)>", "declare it DOUBLE"),
        ("'{1, NULL}'::int[]", "ARRAY<INT NOT NULL>", "it holds a NULL element"),
        ("NULL::int", "INT NOT NULL", "it holds a NULL"),
        ("'10000-01-01'::date", "DATE", "it holds a year outside"),
        ("'{{1}}'::int[]", "ARRAY<INT>", "it holds an array of 2 dimensions"),
    ],
)
def test_a_value_that_does_not_fit_is_named(db, value, declared, expected):
    db.run(f"CREATE VIEW t AS SELECT {value} AS v")
    done = weir("run", "-", script=db.table("t", f"v {declared}") + "SELECT * FROM t;")
    assert done.returncode == 1
    assert f"column 'v' is declared {declared}" in done.stderr and expected in done.stderr


@pytest.mark.parametrize(
    ("value", "declared"),
    [("'NaN'::numeric", "INT"), ("1e30", "BIGINT"), ("1e300::float8", "FLOAT"), ("'x'::text", "INT")],
)
def test_a_value_that_the_server_cannot_convert_is_an_error(db, value, declared):
    db.run(f"CREATE TABLE t AS SELECT {value} AS v")
    assert "SQLSTATE" in failure(db.table("t", f"v {declared}") + "SELECT * FROM t;")


def partitions(count, lower, upper):
    names = ["column", "num", "lower-bound", "upper-bound"]
    return {f"scan.partition.{name}": value for name, value in zip(names, ["n", count, lower, upper])}


def test_partitions_cover_their_bounds_and_no_more(db):
    db.run("CREATE TABLE t AS SELECT i / 2.0 AS n FROM generate_series(-100, 100) AS i")
    for count, lower, upper, rows in [(7, -10, 20, 61), (9, 3, 4, 3), (5, -(2**63), 2**63 - 1, 201)]:
        table = db.table("t", "n DECIMAL(5, 1)", partitions(count, lower, upper))
        assert query(table + "SELECT COUNT(*), COUNT(DISTINCT n) FROM t;", "-p3") == Counter([(rows, rows)])
    assert query(db.table("t", "n DOUBLE") + "SELECT COUNT(*) FROM t;") == Counter([(201,)])


@pytest.mark.parametrize("options", [{}, partitions(5, 0, 5000)], ids=["whole", "partitioned"])
@pytest.mark.parametrize(
    "definition",
    [
        "CREATE TABLE t AS {}",
        "CREATE TABLE t AS {}; ALTER TABLE t ADD id serial, ADD PRIMARY KEY (s, id)",
        "CREATE VIEW t AS {} ORDER BY random()",
    ],
    ids=["keyless", "keyed", "view"],
)
def test_a_scan_goes_on_after_a_crash(db, tmp_path, definition, options):
    db.run(definition.format("SELECT i / 2 AS n, (i % 7)::text AS s FROM generate_series(0, 9999) AS i"))
    script = db.table("t", "n INT, s STRING", options) + file_table("copy", "n INT, s STRING", tmp_path / "out")
    done = weir(
        "run", "-p2", "--set=drill.crash-after-rows=1500", "-", script=script + "INSERT INTO copy SELECT * FROM t;"
    )
    assert done.returncode == 0 and "drill" in done.stderr, done.stderr
    assert Counter(committed_lines(tmp_path / "out")) == Counter(f"{i // 2},{i % 7}" for i in range(10_000))


@pytest.mark.parametrize("options", [{}, partitions(4, 0, 9999)], ids=["whole", "partitioned"])
@pytest.mark.parametrize("name", ["stored", "shown"])
def test_without_a_key_no_change_before_a_restore_repeats_or_hides_a_row(db, tmp_path, name, options):
    db.run("""CREATE TABLE stored AS SELECT i AS v, i AS n FROM generate_series(0, 9999) AS i;
              CREATE VIEW shown AS TABLE stored""")
    script = db.table(name, "v INT, n INT", options | {"scan.fetch-size": 100})
    script += file_table("copy", "v INT, n INT", tmp_path / "out") + f"INSERT INTO copy SELECT * FROM {name};"
    state = f"--state-dir={tmp_path / 'state'}"
    crash = ["--set=drill.crash-after-rows=1500", "--set=restart-strategy.type=none"]
    assert "drill" in weir("run", state, "-p2", *crash, "-", script=script).stderr
    db.run("UPDATE stored SET v = -v WHERE n % 3 = 0")
    db.run("VACUUM FULL stored")
    query(script, state, "-p3")
    assert Counter(line.split(",")[1] for line in committed_lines(tmp_path / "out")) == Counter(map(str, range(10_000)))


def test_a_range_that_was_read_in_part_starts_over(db, cluster):
    """The second range takes its time, so the stop finds one subtask giving rows out and the other taking them in."""
    db.run("""CREATE TABLE pace AS SELECT 0.002 AS pause; CREATE TABLE copy (n int);
              CREATE TABLE stored AS SELECT generate_series(0, 3999) AS n;
              CREATE VIEW t AS SELECT n FROM stored, pace WHERE pg_sleep(pause * (n / 2000))::text = ''""")
    script = db.table("t", "n INT", partitions(2, 0, 3999) | {"scan.fetch-size": 10}) + db.table("copy", "n INT")
    script += "INSERT INTO copy SELECT * FROM t;"
    cluster.start_worker("a", 2)
    job = cluster.submit(script, 2)
    cluster.await_status(job, lambda status: rows_read(status) > 0, "the first range")
    savepoint = cluster.ask("stop", job)["savepoint"]
    assert db.rows("copy").total() <= 2000
    db.run("UPDATE pace SET pause = 0")
    assert (
        cluster.await_end(cluster.submit(script, 1, {"execution.state-recovery.path": savepoint}))["state"]
        == "FINISHED"
    )
    assert db.rows("copy") == db.rows("stored")


def test_no_row_is_late_whatever_the_order_of_the_key(db):
    db.run("""CREATE TABLE t AS SELECT md5(i::text) AS id, i AS n, timestamp '2024-01-01' + i * interval '1 s' AS ts
              FROM generate_series(0, 7199) AS i; ALTER TABLE t ADD PRIMARY KEY (id)""")
    db.run("CREATE VIEW shown AS TABLE t")
    for options in [{}, partitions(70, 0, 7199), partitions(70, 0, 7199) | {"table-name": "shown"}]:
        table = db.table("t", "ts TIMESTAMP(3), WATERMARK FOR ts AS ts", options | {"scan.fetch-size": 500})
        minutes = """SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
                     GROUP BY window_start, window_end;"""
        assert query(table + minutes) == Counter({(60,): 120})
