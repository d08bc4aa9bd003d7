"""Keys that the server takes as equal, other unique indexes, and tables from which an undo cannot delete."""

import json
import random
from collections import Counter

import pytest

from tests.support.live_job import LiveJob, append
from tests.support.postgresql import AT_ONCE, followed
from tests.support.programs import failure, file_table, query, rows_read, weir

USERS = "id INT PRIMARY KEY NOT ENFORCED, email STRING"
NEVER = "--set=execution.checkpointing.interval=1h"


@pytest.mark.parametrize(
    ("stored", "declared", "first", "second"),
    [
        ("citext", "STRING", "'ann@x.org'", "'Ann@x.org'"),
        ("text COLLATE blind", "STRING", "'ann'", "'ANN'"),
        ("uuid", "STRING", f"'{'a' * 32}'", f"'{'A' * 32}'"),
        ("char(3)", "STRING", "RPAD('a', 2, ' ')", "CAST('a' AS STRING)"),
        ("varchar(1)", "STRING", "RPAD('a', 2, ' ')", "CAST('a' AS STRING)"),
        ("numeric(3, 1)", "DOUBLE", "1.02", "1.01"),
        ("timestamp(0)", "TIMESTAMP(3)", "TIMESTAMP '2026-01-01 00:00:00.2'", "TIMESTAMP '2026-01-01 00:00:00.1'"),
        ("timestamp", "TIMESTAMP_LTZ(3)", "TO_TIMESTAMP_LTZ(1792891800000, 3)", "TO_TIMESTAMP_LTZ(1792888200000, 3)"),
    ],
)
def test_of_equal_keys_the_last_counts(db, stored, declared, first, second):
    db.run(f"""CREATE EXTENSION citext;
               CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
               CREATE TABLE t (k {stored} PRIMARY KEY, v int)""")
    script = db.table("t", f"k {declared} PRIMARY KEY NOT ENFORCED, v INT")
    query(script + f"INSERT INTO t VALUES ({first}, 1), ({second}, 2);", "--set=table.local-time-zone=Europe/Berlin")
    assert db.run("SELECT v FROM t") == [(2,)]


def test_a_key_that_changes_its_case_keeps_its_row(db, tmp_path):
    db.run("CREATE EXTENSION citext; CREATE TABLE t (email citext PRIMARY KEY, id int)")
    ann, renamed, bob = {"email": "Ann", "id": 1}, {"email": "ann", "id": 1}, {"email": "Bob", "id": 2}
    events = [(None, ann, "c"), (None, bob, "c"), (ann, renamed, "u"), (bob, None, "d")]
    (tmp_path / "log").write_text("".join(json.dumps(dict(zip(["before", "after", "op"], e))) + "\n" for e in events))
    script = file_table("log", "email STRING, id INT", tmp_path / "log", "debezium-json")
    script += (
        db.table("t", "email STRING PRIMARY KEY NOT ENFORCED, id INT", AT_ONCE) + "INSERT INTO t SELECT * FROM log;"
    )
    query(script, "--set=execution.batch-rows=1", "--set=table.exec.sink.upsert-materialize=none")
    assert db.rows("t") == Counter([("ann", 1)])


@pytest.mark.parametrize(
    "definition",
    [
        "email text NOT NULL UNIQUE CHECK (length(email) = 1))",
        "email text NOT NULL); CREATE UNIQUE INDEX ON t (lower(email))",
        "email text NOT NULL UNIQUE); CREATE TABLE notes (id int REFERENCES t)",
        "email text NOT NULL UNIQUE); CREATE TABLE notes (id int REFERENCES t ON DELETE CASCADE)",
        "email text UNIQUE); CREATE TABLE notes (id int REFERENCES t ON DELETE CASCADE)",
        "email text, EXCLUDE (email WITH =))",
    ],
)
def test_rows_may_pass_on_and_swap_unique_values(db, definition):
    db.run(f"CREATE TABLE t (id int PRIMARY KEY, place int GENERATED ALWAYS AS IDENTITY, {definition}")
    db.run("""CREATE TABLE IF NOT EXISTS notes (id int); INSERT INTO t (id, email) VALUES (1, 'a'), (2, 'b');
              INSERT INTO notes VALUES (1), (2)""")
    query(db.table("t", USERS) + "INSERT INTO t VALUES (2, 'c'), (1, 'b'); INSERT INTO t VALUES (1, 'c'), (2, 'b');")
    assert db.rows("t") == Counter([(1, 1, "c"), (2, 2, "b")])
    assert db.rows("notes").total() == 2


def test_a_true_duplicate_fails_the_job(db):
    db.run("CREATE TABLE t (id int PRIMARY KEY, email text UNIQUE); INSERT INTO t VALUES (1, 'a')")
    said = failure(db.table("t", USERS) + "INSERT INTO t VALUES (2, 'a');")
    assert "(email)=(a) already exists" in said and "remove the row that has the value" in said
    assert db.rows("t") == Counter([(1, "a")])


@pytest.mark.parametrize("parallelism", [1, 3])
def test_unique_values_pass_between_flushes_and_subtasks(db, tmp_path, parallelism):
    db.run("CREATE TABLE t (id int PRIMARY KEY, place bigint NOT NULL UNIQUE)")
    chance = random.Random(1)
    (tmp_path / "in.csv").write_text("".join(f"{chance.randrange(12)}\n" for _ in range(120)))
    ranked = """SELECT k, place FROM (SELECT k, ROW_NUMBER() OVER (ORDER BY n DESC, k) AS place
                FROM (SELECT k, COUNT(*) AS n FROM votes GROUP BY k)) WHERE place <= 8;"""
    votes = file_table("votes", "k INT", tmp_path / "in.csv")
    script = votes + db.table("t", "id INT PRIMARY KEY NOT ENFORCED, place BIGINT", AT_ONCE) + "INSERT INTO t " + ranked
    query(script, f"-p{parallelism}", "--set=execution.batch-rows=2", "--set=drill.crash-after-rows=40")
    assert db.rows("t") == query(votes + ranked)


def test_an_undo_gives_unique_values_back(db, tmp_path):
    db.run("CREATE TABLE t (id int PRIMARY KEY, email text UNIQUE); INSERT INTO t VALUES (1, '1'), (2, '2')")
    source = tmp_path / "in.csv"
    script = followed(source) + db.table("t", USERS, AT_ONCE)
    script += "INSERT INTO t SELECT k / 10, CAST(k % 10 AS STRING) FROM lines;"
    flags = [f"--state-dir={tmp_path / 'state'}", NEVER]
    with LiveJob(tmp_path, script, *flags):
        for line, one, two in [(13, "3", "2"), (21, "3", "1"), (12, "2", "1")]:
            append(source, f"{line}\n")
            db.await_rows("t", (1, one), (2, two))
    source.write_text("")
    with LiveJob(tmp_path, script, *flags):
        db.await_rows("t", (1, "1"), (2, "2"))


def test_an_undo_takes_back_keys_that_differ_from_run_to_run(db, tmp_path):
    """But not a row whose other column someone else has filled."""
    db.run("CREATE TABLE t (id uuid PRIMARY KEY, k int, note text)")
    source = tmp_path / "in.csv"
    script = followed(source, "1\n2\n") + db.table("t", "id STRING PRIMARY KEY NOT ENFORCED, k INT", AT_ONCE)
    script += "INSERT INTO t SELECT UUID(), k FROM lines;"
    flags = [f"--state-dir={tmp_path / 'state'}", NEVER]
    notes = "(SELECT k, note FROM t) AS notes"
    with LiveJob(tmp_path, script, *flags):
        db.await_rows(notes, (1, None), (2, None))
    db.run("UPDATE t SET note = 'theirs' WHERE k = 2")
    append(source, "3\n")
    with LiveJob(tmp_path, script, *flags):
        db.await_rows(notes, (1, None), (2, None), (2, "theirs"), (3, None))


@pytest.mark.parametrize("obstacle", ["a foreign key of 'notes' refers to it", "the user lacks the privilege DELETE"])
def test_where_an_undo_could_not_delete_rows_wait_for_their_checkpoint(db, cluster, tmp_path, obstacle):
    db.run("CREATE TABLE t (k int PRIMARY KEY, n bigint)")
    user = {}
    if "notes" in obstacle:
        db.run("CREATE TABLE notes (k int REFERENCES t ON DELETE CASCADE)")
    else:
        db.run(f"CREATE ROLE {db.name} LOGIN PASSWORD 'hush'; GRANT SELECT, INSERT, UPDATE ON t TO {db.name}")
        user = {"username": db.name, "password": "hush"}
    source = tmp_path / "in.csv"

    def script(options):
        table = db.table("t", "k INT PRIMARY KEY NOT ENFORCED, n BIGINT", user | options)
        counts = "SELECT CAST(n AS INT), COUNT(*) FROM (SELECT COUNT(*) AS n FROM lines GROUP BY k) GROUP BY n;"
        return followed(source, "1\n") + table + "INSERT INTO t " + counts

    refused = weir("run", "-", script=script(AT_ONCE))
    assert refused.returncode == 1 and obstacle in refused.stderr and "leave out the options" in refused.stderr

    worker = cluster.start_worker("a", 2)
    job = cluster.submit(script({}), 2, {"execution.checkpointing.interval": "1h"})
    cluster.await_status(job, lambda status: rows_read(status) == 1, "the row")
    worker.kill()
    assert not db.rows("t")
    append(source, "1\n1\n")
    cluster.start_worker("b", 2)
    cluster.await_status(job, lambda status: status["attempt"] > 1 and rows_read(status) == 3, "the replay")
    cluster.ask("stop", job)
    assert db.rows("t") == Counter([(3, 1)])
