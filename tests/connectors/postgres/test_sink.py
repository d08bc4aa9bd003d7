import signal
from collections import Counter

import pytest

from tests.cluster.test_chaos import KEYS, RATE, expected_windows
from tests.support.chaos import CLUSTER_OPTIONS, FAULTS, JOB_OPTIONS, Chaos
from tests.support.live_job import LiveJob, append
from tests.support.postgresql import AT_ONCE, followed
from tests.support.programs import SLOWDOWN, Cluster, query, sequence_table, set_flags, wait_until, weir

KEYED = "k INT PRIMARY KEY NOT ENFORCED, n BIGINT"


def test_without_a_key_rows_are_appended_in_order(db):
    db.run("CREATE TABLE t (place serial, n int)")
    query(db.table("t", "n BIGINT") + sequence_table("numbers", 9000) + "INSERT INTO t SELECT id % 1000 FROM numbers;")
    assert db.run("SELECT n FROM t ORDER BY place") == [(i % 1000,) for i in range(9000)]


def test_the_last_row_of_a_key_counts_and_other_columns_stay(db):
    db.run("""CREATE TABLE t (k int PRIMARY KEY, n int, note text DEFAULT 'new'); INSERT INTO t VALUES (0, 0, 'kept');
              CREATE TABLE pairs (a int, b text, UNIQUE (b, a))""")
    script = sequence_table("numbers", 9000) + db.table("t", "k INT PRIMARY KEY NOT ENFORCED, n DOUBLE")
    script += db.table("pairs", "a BIGINT, b STRING, PRIMARY KEY (a, b) NOT ENFORCED")
    query(
        script
        + "INSERT INTO t SELECT CAST(id % 2 AS INT), id FROM numbers;"
        + "INSERT INTO pairs SELECT id % 2, 'x' FROM numbers;"
    )
    assert db.rows("t") == Counter([(0, 8998, "kept"), (1, 8999, "new")])
    assert db.rows("pairs") == Counter([(0, "x"), (1, "x")])


@pytest.mark.parametrize("batch_rows", [1, 7, 4096])
def test_the_table_ends_as_the_query_does(db, batch_rows):
    numbers = sequence_table("numbers", 300)
    counts = "SELECT CAST(MOD(id * id, 37) AS INT) AS k, COUNT(*) AS n FROM numbers GROUP BY MOD(id * id, 37)"
    for name, select in {
        "filtered": f"SELECT * FROM ({counts}) WHERE MOD(n, 2) = 0",
        "regrouped": f"SELECT CAST(n AS INT), COUNT(*) FROM ({counts}) GROUP BY n",
        "ranked": """SELECT CAST(id AS INT), place FROM (
                       SELECT id, ROW_NUMBER() OVER (ORDER BY MOD(id * 7, 311) DESC) AS place FROM numbers)
                     WHERE place <= 5""",
    }.items():
        db.run(f"CREATE TABLE {name} (k int PRIMARY KEY, n bigint)")
        script = numbers + db.table(name, KEYED, {"sink.buffer-flush.max-rows": 5}) + f"INSERT INTO {name} {select};"
        query(script, "-p3", f"--set=execution.batch-rows={batch_rows}")
        assert db.rows(name) == query(numbers + select) != Counter()


def test_what_the_server_refuses_fails_the_job(db):
    db.run("CREATE TABLE t (k int, n smallint CHECK (n > 0), s varchar(2))")
    for columns, values, expected in [
        (KEYED, "1, 1", "it needs a primary key or a unique index on (k)"),
        ("n INT", "0", 'violates check constraint "t_n_check"'),
        ("n INT", "99999", "out of range for type smallint"),
        ("s STRING", "'abc'", "value too long"),
    ]:
        done = weir("run", "-", script=db.table("t", columns) + f"INSERT INTO t VALUES ({values});")
        assert done.returncode == 1 and "cannot write 't'" in done.stderr and expected in done.stderr
    assert not db.rows("t")


def test_rows_come_between_checkpoints_and_through_an_outage(db, tmp_path):
    db.run("CREATE TABLE t (k int PRIMARY KEY, n bigint)")
    script = followed(tmp_path / "in.csv", "1\n") + db.table("t", KEYED, {"sink.buffer-flush.interval": "20 ms"})
    script += "INSERT INTO t SELECT k, COUNT(*) FROM lines GROUP BY k;"
    options = {"execution.checkpointing.interval": "1h", "restart-strategy.type": "none", "log.level": "warning"}
    with LiveJob(tmp_path, script, *set_flags(options)) as job:
        db.await_rows("t", (1, 1))
        with db.server.outage():
            append(tmp_path / "in.csv", "1\n2\n")
            job.await_warning("connecting again")
        db.await_rows("t", (1, 2), (2, 1))


def test_a_job_that_waits_for_a_lock_can_be_cancelled(db, cluster):
    db.run("CREATE TABLE t (k int PRIMARY KEY, n bigint)")
    cluster.start_worker("a")
    with db.server.connect(db.name) as holder:
        holder.execute("BEGIN; INSERT INTO t VALUES (1, 0)")
        job = cluster.submit(db.table("t", KEYED) + "INSERT INTO t VALUES (1, 1);", parallelism=1)
        wait_until(lambda: db.run("SELECT 1 FROM pg_locks WHERE NOT granted"), "the sink to wait")
        cluster.ask("cancel", job)
        assert cluster.await_end(job)["state"] == "CANCELED"
    assert db.rows("t") == Counter([(1, 0)])


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_restore_undoes_what_the_replay_does_not_touch(db, tmp_path, checkpoint):
    """The replay reads all lines at once, and so never counts 2 of key 1, nor takes key 2's count of 1 away."""
    db.run("CREATE TABLE t (k int PRIMARY KEY, n bigint)")
    source = tmp_path / "in.csv"
    script = followed(source, "1\n2\n") + db.table("t", KEYED, AT_ONCE)
    script += (
        "INSERT INTO t SELECT CAST(n AS INT), COUNT(*) FROM (SELECT COUNT(*) AS n FROM lines GROUP BY k) GROUP BY n;"
    )
    state = f"--state-dir={tmp_path / 'state'}"
    if checkpoint:
        with LiveJob(tmp_path, script, state, "--set=execution.checkpointing.interval=20ms"):
            db.await_rows("t", (1, 2))
            wait_until(lambda: not list(tmp_path.glob("state/**/undo/*")), "a checkpoint to clear the log")
    flags = [state, "--set=execution.checkpointing.interval=1h"]
    with LiveJob(tmp_path, script, *flags):
        db.await_rows("t", (1, 2))
        append(source, "1\n2\n")
        db.await_rows("t", (2, 2))
    append(source, "1\n2\n3\n3\n")
    db.run("INSERT INTO t VALUES (99, 0)")
    with LiveJob(tmp_path, script, *flags):
        db.await_rows("t", (2, 1), (3, 2), (99, 0))
    append(source, "3\n")
    with LiveJob(tmp_path, script, *flags):
        db.await_rows("t", (3, 3), (99, 0))


@pytest.mark.parametrize("action", ["CASCADE", "NO ACTION"])
def test_a_restore_deletes_no_row_that_others_have_come_to_refer_to(db, tmp_path, action):
    db.run("CREATE TABLE t (k int PRIMARY KEY, n bigint)")
    script = followed(tmp_path / "in.csv", "1\n") + db.table("t", KEYED, AT_ONCE)
    script += "INSERT INTO t SELECT k, COUNT(*) FROM lines GROUP BY k;"
    state = f"--state-dir={tmp_path / 'state'}"
    with LiveJob(tmp_path, script, state, "--set=execution.checkpointing.interval=20ms"):
        db.await_rows("t", (1, 1))
        wait_until(lambda: not list(tmp_path.glob("state/**/undo/*")), "a checkpoint to clear the log")
    append(tmp_path / "in.csv", "2\n")
    with LiveJob(tmp_path, script, state, "--set=execution.checkpointing.interval=1h"):
        db.await_rows("t", (1, 1), (2, 1))
    db.run(f"CREATE TABLE notes (k int REFERENCES t ON DELETE {action}); INSERT INTO notes VALUES (2)")
    done = weir("run", state, "-", script=script)
    assert done.returncode == 1 and "but now a foreign key of 'notes' refers to it" in done.stderr
    for path in tmp_path.glob("state/**/undo/*"):
        path.unlink()
    append(tmp_path / "in.csv", "2\n")
    with LiveJob(tmp_path, script, state, "--set=execution.checkpointing.interval=20ms"):
        db.await_rows("t", (1, 1), (2, 2))
    assert db.rows("notes") == Counter([(2,)])


def test_a_paused_writer_is_shut_out(db, tmp_path):
    db.run("CREATE TABLE t (k int PRIMARY KEY, n bigint)")
    source = tmp_path / "in.csv"
    script = (
        followed(source, "1\n")
        + db.table("t", KEYED, AT_ONCE)
        + "INSERT INTO t SELECT k, COUNT(*) FROM lines GROUP BY k;"
    )
    with Cluster(tmp_path / "cluster", CLUSTER_OPTIONS) as cluster, db.server.connect(db.name) as holder:
        paused = cluster.start_worker("a")
        cluster.submit(script, 1, JOB_OPTIONS)
        db.await_rows("t", (1, 1))
        # It is paused in the middle of a transaction, which then holds the row.
        holder.execute("BEGIN; SELECT FROM t FOR UPDATE")
        append(source, "1\n")
        [(backend,)] = wait_until(lambda: db.run("SELECT pid FROM pg_locks WHERE NOT granted"), "the sink to wait")
        paused.process.send_signal(signal.SIGSTOP)
        holder.execute("COMMIT")
        append(source, "1\n")
        cluster.start_worker("b")
        db.await_rows("t", (1, 3))
        assert not db.run("SELECT 1 FROM pg_stat_activity WHERE pid = %s", backend)
        paused.process.send_signal(signal.SIGCONT)
        wait_until(lambda: len(cluster.ask("workers")) == 2, "the worker to come back")
    assert db.rows("t") == Counter([(1, 3)])


@pytest.mark.parametrize("seed", [1, 2])
def test_chaos_into_tables(db, tmp_path, seed):
    count = RATE * (FAULTS * SLOWDOWN // 2 + 3)
    db.run("""CREATE TABLE copied (id bigint PRIMARY KEY); CREATE TABLE sizes (n bigint PRIMARY KEY, groups bigint);
              CREATE TABLE windows (first_id bigint PRIMARY KEY, n bigint, total bigint);
              CREATE TABLE turns (k bigint PRIMARY KEY, last_id bigint UNIQUE)""")
    timed = "ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts - INTERVAL '0.1' SECOND"
    script = f"""
        {sequence_table("numbers", count, RATE, timed)}
        {db.table("copied", "id BIGINT PRIMARY KEY NOT ENFORCED")}
        {db.table("windows", "first_id BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT, total BIGINT")}
        {db.table("sizes", "n BIGINT PRIMARY KEY NOT ENFORCED, `groups` BIGINT", AT_ONCE)}
        {db.table("turns", "k BIGINT PRIMARY KEY NOT ENFORCED, last_id BIGINT")}
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO copied SELECT id FROM numbers;
          INSERT INTO windows SELECT MIN(id), COUNT(*), SUM(id)
          FROM TUMBLE(TABLE numbers, DESCRIPTOR(ts), INTERVAL '1' SECOND)
          GROUP BY window_start, window_end, id % {KEYS};
          -- Its second unique index makes its rows wait for checkpoints.
          INSERT INTO turns SELECT id / 10, MAX(id) FROM numbers GROUP BY id / 10;
          -- Its rows come and go, and which ones depends on how the batches fall.
          INSERT INTO sizes SELECT n, COUNT(*) FROM (SELECT COUNT(*) AS n FROM numbers GROUP BY id % 7) GROUP BY n;
        END;"""

    def restart_postgresql():
        db.server.restart()

    with Cluster(tmp_path / "cluster", CLUSTER_OPTIONS) as cluster:
        chaos = Chaos(cluster, seed)
        chaos.weights[restart_postgresql] = 2
        job = cluster.submit(script, 3, JOB_OPTIONS | {"execution.checkpointing.interval": "50ms"})
        faults = chaos.torment(job)
        status = cluster.await_status(job, lambda status: status["ended"], "its end", patience=count / RATE * 3 + 60)
    print(
        f"seed {seed}: {dict(faults)}, {status['attempt']} attempts, {status['checkpoints']['completed']} checkpoints"
    )

    assert status["state"] == "FINISHED", status
    assert status["attempt"] > 2
    assert db.run("SELECT count(*), min(id), max(id) FROM copied") == [(count, 0, count - 1)]
    assert Counter(",".join(map(str, row)) for row in db.rows("windows")) == expected_windows(count)
    assert db.rows("turns") == Counter({n // 10: n for n in range(count)}.items())
    assert db.rows("sizes") == Counter(Counter(len(range(key, count, 7)) for key in range(7)).items())
