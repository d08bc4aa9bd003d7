"""A table that is missing for a moment, and a database that is read-only for a while. No job here may restart."""

import pytest

from tests.support.live_job import LiveJob, append
from tests.support.postgresql import followed
from tests.support.programs import PATIENCE

FLAGS = ["--set=execution.checkpointing.interval=20ms", "--set=restart-strategy.type=none"]
MODES = pytest.mark.parametrize("key", ["", "PRIMARY KEY NOT ENFORCED"], ids=["appending", "upserting"])


def start_copy(db, home, key, options=None):
    db.run("CREATE TABLE t (k INT PRIMARY KEY)")
    script = followed(home / "in", "1\n") + db.table("t", f"k INT {key}", options)
    return LiveJob(home, script + "INSERT INTO t SELECT k FROM lines", *FLAGS)


@MODES
def test_a_sink_waits_for_its_table(db, tmp_path, key):
    with start_copy(db, tmp_path, key) as job:
        db.await_rows("t", (1,))
        db.run("ALTER TABLE t RENAME TO away")
        append(tmp_path / "in", "2\n")
        job.await_warning("waiting for table 't'")
        db.run("ALTER TABLE away RENAME TO t")
        db.await_rows("t", (1,), (2,))


@MODES
def test_a_sink_waits_for_a_database_that_is_read_only(db, tmp_path, key):
    def set_read_only(value):
        with db.server.connect("postgres") as connection:
            connection.execute(f"ALTER DATABASE {db.name} SET default_transaction_read_only = {value}")
            if value == "on":
                connection.execute(
                    f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{db.name}'"
                )

    with start_copy(db, tmp_path, key) as job:
        db.await_rows("t", (1,))
        set_read_only("on")
        append(tmp_path / "in", "2\n")
        job.await_warning("the database is read-only")
        set_read_only("off")
        db.await_rows("t", (1,), (2,))


def test_a_table_that_stays_away_fails_the_job(db, tmp_path):
    with start_copy(db, tmp_path, "", {"connection.max-retry-timeout": "200 ms"}) as job:
        db.await_rows("t", (1,))
        db.run("DROP TABLE t")
        append(tmp_path / "in", "2\n")
        assert job.process.wait(PATIENCE) == 1
        assert "no such table" in job.errors.read_text() and "connection.max-retry-timeout" in job.errors.read_text()


def test_a_lookup_waits_for_a_table_that_is_made_anew(db, tmp_path):
    db.run("CREATE TABLE names (k INT, name TEXT); INSERT INTO names VALUES (1, 'old')")
    script = followed(tmp_path / "in", "1\n") + db.table("names", "k INT, name STRING")
    script += """SELECT name FROM (SELECT k, PROCTIME() AS seen FROM lines) AS l
        JOIN names FOR SYSTEM_TIME AS OF seen ON l.k = names.k"""
    with LiveJob(tmp_path, script, *FLAGS) as job:
        job.await_table(("old",))
        db.run("DROP TABLE names")
        append(tmp_path / "in", "1\n")
        job.await_warning("waiting for table 'names'")
        db.run("CREATE TABLE names AS SELECT 'new' AS name, 1 AS k")
        job.await_table(("old",), ("new",))
