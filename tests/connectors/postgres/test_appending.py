"""A table without a key gets each row once."""

from collections import Counter

import pytest

from tests.support.commit_cutter import CommitCutter
from tests.support.live_job import LiveJob, append
from tests.support.postgresql import followed
from tests.support.programs import query, rows_read, sequence_table, wait_until, weir

COPY = "INSERT INTO t SELECT id FROM numbers;"
OPEN_TRANSACTIONS = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL"


def once_each(count):
    return Counter((n,) for n in range(count))


def test_a_crash_repeats_no_row(db):
    db.run("CREATE TABLE t (n bigint)")
    script = sequence_table("numbers", 9000) + db.table("t", "n BIGINT") + COPY
    done = weir("run", "-p2", "--set=drill.crash-after-rows=1500", "-", script=script)
    assert done.returncode == 0 and "drill" in done.stderr, done.stderr
    assert db.rows("t") == once_each(9000)


@pytest.mark.parametrize("retries", [3, 0], ids=["by the writer", "by a restore"])
@pytest.mark.parametrize("lands", [True, False], ids=["landed", "lost"])
def test_a_commit_in_doubt_is_settled(db, lands, retries):
    db.run("CREATE TABLE t (n bigint)")
    with CommitCutter(db, lands) as proxy:
        query(
            sequence_table("numbers", 10)
            + db.table("t", "n BIGINT", {"url": proxy.url, "sink.max-retries": retries})
            + COPY
        )
        assert proxy.struck.locked()
    assert db.rows("t") == once_each(10)


def test_a_strangers_commit_after_a_crash_of_the_server_does_not_pass_for_the_sinks(db):
    db.run("CREATE TABLE t (n bigint); CREATE TABLE other (n int)")

    def crash_and_commit():
        db.server.restart()
        with db.server.connect(db.name) as connection:
            for _ in range(10):
                connection.execute("INSERT INTO other VALUES (1)")

    with CommitCutter(db, lands=False, meanwhile=crash_and_commit) as proxy:
        query(sequence_table("numbers", 10) + db.table("t", "n BIGINT", {"url": proxy.url}) + COPY)
    assert db.rows("other").total() == 10 and db.rows("t") == once_each(10)


def test_a_stop_and_a_savepoint_repeat_no_row(db, cluster, tmp_path):
    db.run("CREATE TABLE t (n int)")
    source = tmp_path / "in.csv"
    script = followed(source, "0\n") + db.table("t", "n INT") + "INSERT INTO t SELECT k FROM lines;"
    with LiveJob(
        tmp_path, script, f"--state-dir={tmp_path / 'state'}", "--set=execution.checkpointing.interval=20ms"
    ) as job:
        db.await_rows("t", (0,))
        job.interrupt()
    append(source, "1\n")
    with LiveJob(tmp_path, script, f"--state-dir={tmp_path / 'state'}", "--set=execution.checkpointing.interval=20ms"):
        db.await_rows("t", (0,), (1,))

    db.run("TRUNCATE t")
    cluster.start_worker("a", 2)
    first = cluster.submit(script, 1, {"execution.checkpointing.interval": "1h"})
    cluster.await_status(first, lambda status: rows_read(status) == 2, "the rows")
    savepoint = cluster.ask("stop", first)["savepoint"]
    append(source, "2\n")
    cluster.submit(script, 2, {"execution.state-recovery.path": savepoint, "execution.checkpointing.interval": "20ms"})
    db.await_rows("t", (0,), (1,), (2,))


@pytest.mark.parametrize("constraint", ["CHECK (n <> 5)", "REFERENCES allowed INITIALLY DEFERRED"])
def test_a_refused_row_enters_no_checkpoint(db, tmp_path, constraint):
    db.run(f"""CREATE TABLE allowed (n int PRIMARY KEY); INSERT INTO allowed SELECT generate_series(0, 4);
               CREATE TABLE t (n int {constraint})""")
    script = sequence_table("numbers", 6) + db.table("t", "n BIGINT") + "INSERT INTO t SELECT id FROM numbers WHERE id"
    done = weir("run", f"--state-dir={tmp_path}", "-", script=script + " < 9;")
    assert done.returncode == 1 and "violates" in done.stderr
    query(script + " < 5;", f"--state-dir={tmp_path}")
    assert db.rows("t") == once_each(5)


def test_writers_that_need_the_same_lock_do_not_wait_for_each_other(db):
    db.run("""CREATE TABLE t (n bigint); CREATE TABLE total AS SELECT 0 AS n;
              CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN UPDATE total SET n = n + 1; RETURN NULL; END';
              CREATE TRIGGER tally AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION tally()""")
    query(sequence_table("numbers", 30) + db.table("t", "n BIGINT") + COPY, "-p3")
    assert db.rows("t") == once_each(30) and db.rows("total") == Counter([(30,)])


def test_an_open_transaction_gives_way(db, cluster, tmp_path):
    db.run("CREATE TABLE t (n int, s text)")
    cluster.start_worker("a")
    script = followed(tmp_path / "in.csv", "1\n") + db.table("t", "n INT, s STRING")
    script += "INSERT INTO t SELECT k, REPEAT(CAST(k AS STRING), 17000000) FROM lines;"
    job = cluster.submit(script, 1, {"execution.checkpointing.interval": "1h"})
    wait_until(lambda: db.run(OPEN_TRANSACTIONS), "the row to be sent ahead")
    db.run("SET lock_timeout = '60s'; CREATE INDEX ON t (n)")
    assert not db.rows("t")
    cluster.ask("stop", job)
    assert db.run("SELECT n, length(s) FROM t") == [(1, 17_000_000)]


def test_at_least_once_needs_no_checkpoint(db, tmp_path):
    db.run("CREATE TABLE t (n int)")
    options = {"sink.delivery-guarantee": "at-least-once", "sink.buffer-flush.interval": "10 ms"}
    script = (
        followed(tmp_path / "in.csv", "1\n") + db.table("t", "n INT", options) + "INSERT INTO t SELECT k FROM lines;"
    )
    with LiveJob(tmp_path, script, "--set=execution.checkpointing.interval=1h"):
        db.await_rows("t", (1,))
