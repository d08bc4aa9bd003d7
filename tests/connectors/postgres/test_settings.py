"""No setting of the server changes a result."""

from collections import Counter

import pytest

from tests.support.live_job import LiveJob, append
from tests.support.postgresql import AT_ONCE, followed
from tests.support.programs import query, weir
from tests.support.servers import ReservedPort


@pytest.fixture(autouse=True)
def odd_settings(db):
    db.set_odd_defaults()


def test_a_scan_goes_on_from_a_time_or_a_float(db):
    db.run("""CREATE TABLE times (at timestamptz PRIMARY KEY); CREATE TABLE floats (f float8 PRIMARY KEY);
              INSERT INTO times SELECT '2026-02-01Z'::timestamptz + i * interval '1 s' FROM generate_series(1, 900) i;
              INSERT INTO floats SELECT 1 + i * 2.3e-16::float8 FROM generate_series(1, 900) i""")
    for table in ["times", "floats"]:
        db.run(f"ALTER TABLE {table} ADD n serial")
        script = db.table(table, "n INT") + f"SELECT COUNT(*), COUNT(DISTINCT n) FROM {table};"
        assert query(script, "--set=drill.crash-after-rows=100") == Counter([(900, 900)])


def test_an_undo_puts_back_what_was_there(db, tmp_path):
    db.run(
        "CREATE TABLE t (at timestamptz PRIMARY KEY, f float8); INSERT INTO t VALUES ('2026-02-01Z', 0.1::float8 + 0.2)"
    )
    source = tmp_path / "in.csv"
    script = followed(source) + db.table("t", "`at` TIMESTAMP_LTZ(3) PRIMARY KEY NOT ENFORCED, f DOUBLE", AT_ONCE)
    script += "INSERT INTO t SELECT TO_TIMESTAMP_LTZ(1769904000000, 3), k FROM lines;"
    flags = [f"--state-dir={tmp_path / 'state'}", "--set=execution.checkpointing.interval=1h"]
    facts = "(SELECT at = '2026-02-01Z', f = 1, f = 0.1::float8 + 0.2 FROM t) AS facts"
    with LiveJob(tmp_path, script, *flags):
        append(source, "1\n")
        db.await_rows(facts, (True, True, False))
    source.write_text("")
    with LiveJob(tmp_path, script, *flags):
        db.await_rows(facts, (True, False, True))


@pytest.mark.parametrize(("zone", "offset"), [("UTC", "+00"), ("America/Lima", "-05"), ("GMT-03:30", "-03:30")])
def test_the_session_is_in_the_zone_of_the_job(db, zone, offset):
    db.run("CREATE TABLE t (at timestamptz)")
    flag = f"--set=table.local-time-zone={zone}"
    query(db.table("t", "`at` DATE") + "INSERT INTO t VALUES (DATE '2026-01-02');", flag)
    assert db.run(f"SELECT at = '2026-01-02 00:00{offset}' FROM t") == [(True,)]
    db.run(f"""UPDATE t SET at = '2026-01-01 23:00{offset}';
               CREATE VIEW v AS SELECT at AS d, at AS s, 0.1::float8 + 0.2 AS f, '1 day'::interval AS i FROM t""")
    read = query(db.table("v", "d DATE, s STRING, f STRING, i STRING") + "SELECT * FROM v;", flag)
    assert read == Counter([("2026-01-01", f"2026-01-01 23:00:00{offset}", "0.30000000000000004", "1 day")])


def test_a_commit_waits_for_the_disk(db):
    db.run("CREATE TABLE t (n int, waits text DEFAULT current_setting('synchronous_commit'))")
    query(db.table("t", "n INT") + "INSERT INTO t VALUES (1);")
    assert db.rows("t") == Counter([(1, "on")])


def test_prefer_primary_settles_for_a_server_that_only_reads(db):
    db.run("CREATE VIEW t AS SELECT current_setting('transaction_read_only') AS s")
    closed = ReservedPort()

    def scan(kind):
        url = db.url.replace("//", f"//{closed.address},") + f"?targetServerType={kind}"
        return weir("run", "-", script=db.table("t", "s STRING", {"url": url}) + "SELECT * FROM t;")

    assert scan("preferPrimary").returncode == 0
    db.run(f"ALTER DATABASE {db.name} SET default_transaction_read_only = on")
    assert scan("preferPrimary").returncode == 0
    assert "read-only" in scan("primary").stderr
