"""Rows that the server refuses, and values that cannot be read from it."""

from collections import Counter

import pytest

from tests.support.letters import CRASH, letters, values_set_aside
from tests.support.live_job import LiveJob, append
from tests.support.postgresql import AT_ONCE, followed
from tests.support.programs import failure, query, sequence_table, wait_until, weir

KEY = "PRIMARY KEY NOT ENFORCED"
FAST = "--set=execution.checkpointing.interval=20ms"
# For each id that is refused, its name, its number, and words of the reason.
BAD = {
    3: ("'far too long'", 1, "column 'name': value too long"),
    99: ("'a' || CHR(0)", 1, "column 'name': invalid byte sequence"),
    100: ("'a'", 40000, "column 'n': value \"40000\" is out of range"),
    101: ("'a'", -1, "violates check constraint"),
    250: ("NULL", 1, "violates not-null constraint"),
}


def run(script, *flags):
    done = weir("run", *flags, "-", script=script)
    assert done.returncode == 0, done.stderr
    return done.stderr


def insert_some_bad(db, key, options):
    def case(place, usual):
        return f"CASE id {' '.join(f'WHEN {id} THEN {values[place]}' for id, values in BAD.items())} ELSE {usual} END"

    script = sequence_table("numbers", 300) + db.table("t", f"id BIGINT {key}, name STRING, n INT", options)
    return script + f"INSERT INTO t SELECT id, {case(0, repr('ok'))}, {case(1, 1)} FROM numbers"


@pytest.mark.parametrize(
    ("key", "options", "more"),
    [
        ("", {}, ""),
        ("", {"sink.delivery-guarantee": "at-least-once"}, ""),
        (KEY, {}, ""),
        (KEY, {}, "CREATE TABLE child (id BIGINT REFERENCES t)"),
    ],
    ids=["appending", "appending at once", "upserting", "upserting at checkpoints"],
)
def test_each_mode_sets_refused_rows_aside_once(db, tmp_path, key, options, more):
    primary = "PRIMARY KEY" if key else ""
    db.run(f"CREATE TABLE t (id BIGINT {primary}, name VARCHAR(5) NOT NULL, n SMALLINT CHECK (n > 0)); {more}")
    error = failure(insert_some_bad(db, key, options))
    assert BAD[3][2] in error and "(id = 3, name = 'far too long', n = 1)" in error and "'dead-letter.path'" in error

    db.run("DELETE FROM t")
    run(insert_some_bad(db, key, options | {"dead-letter.path": tmp_path}), *CRASH)
    rows = db.rows("t")
    assert rows.keys() == {(each, "ok", 1) for each in range(300) if each not in BAD}
    assert options or set(rows.values()) == {1}
    assert values_set_aside(tmp_path) == sorted(BAD)
    assert all(BAD[letter["row"]["id"]][2] in letter["reason"] for letter in letters(tmp_path))


@pytest.mark.parametrize("more", ["", "CREATE TABLE child (id INT REFERENCES t)"], ids=["at once", "at checkpoints"])
def test_a_key_keeps_the_last_insert_that_is_taken(db, tmp_path, more):
    db.run("CREATE TABLE known (name TEXT PRIMARY KEY); INSERT INTO known VALUES ('a'), ('b')")
    db.run(f"CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(3) REFERENCES known); {more}")
    script = db.table("t", f"id INT {KEY}, name STRING", {"dead-letter.path": tmp_path})
    report = run(script + "INSERT INTO t VALUES (1, 'a'), (1, 'long'), (2, 'a'), (2, 'b'), (2, 'c'), (3, 'd')")
    assert db.rows("t") == {(1, "a"): 1, (2, "b"): 1}
    assert values_set_aside(tmp_path, "name") == ["c", "d", "long"]
    assert more or "3 " in report


def test_an_update_that_is_refused_still_retracts_its_row(db, tmp_path):
    db.run("CREATE TABLE t (k INT PRIMARY KEY, n BIGINT CHECK (n <> 2))")
    script = followed(tmp_path / "in", "7\n")
    script += db.table("t", f"k INT {KEY}, n BIGINT", AT_ONCE | {"dead-letter.path": tmp_path / "dead"})
    with LiveJob(tmp_path, script + "INSERT INTO t SELECT k, COUNT(*) FROM lines GROUP BY k", FAST):
        db.await_rows("t", (7, 1))
        append(tmp_path / "in", "7\n")
        db.await_rows("t")
        append(tmp_path / "in", "7\n")
        db.await_rows("t", (7, 3))
        assert wait_until(lambda: values_set_aside(tmp_path / "dead", "n"), "the letter") == [2]


@pytest.mark.parametrize("constraint", ["UNIQUE", "UNIQUE DEFERRABLE INITIALLY DEFERRED"])
def test_rows_that_trade_values_are_not_set_aside_with_one_that_clashes(db, tmp_path, constraint):
    db.run(f"CREATE TABLE t (id INT PRIMARY KEY, seat INT {constraint})")
    db.run("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 5)")
    script = db.table("t", f"id INT {KEY}, seat INT", {"dead-letter.path": tmp_path})
    run(script + "INSERT INTO t VALUES (1, 2), (4, 5), (9, 3), (5, 6), (2, 1)")
    assert db.rows("t") == Counter([(1, 2), (2, 1), (3, 3), (4, 5), (5, 6)])
    assert values_set_aside(tmp_path) == [9]


def test_writers_that_clash_with_each_other_lose_no_row(db, tmp_path):
    db.run("CREATE TABLE t (id BIGINT, seat BIGINT UNIQUE)")
    script = sequence_table("numbers", 60) + db.table("t", "id BIGINT, seat BIGINT", {"dead-letter.path": tmp_path})
    run(script + "INSERT INTO t SELECT id, MOD(id, 20) FROM (SELECT DISTINCT id FROM numbers)", "-p", "3")
    taken = [row[0] for row in db.run("SELECT id FROM t")]
    assert len(taken) == 20 and sorted(taken + values_set_aside(tmp_path)) == list(range(60))


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_scan_and_a_lookup_set_aside_what_their_types_cannot_hold(db, tmp_path, key):
    db.run(f"CREATE TABLE t (id BIGINT {key}, n INT); INSERT INTO t VALUES (1, 1), (2, 1000), (3, 3)")
    assert "the row is (id = 2, n = NULL)" in failure(db.table("t", "id BIGINT, n TINYINT") + "TABLE t")
    script = db.table("t", "id BIGINT, n TINYINT", {"dead-letter.path": tmp_path})
    assert query(script + "TABLE t") == {(1, 1): 1, (3, 3): 1}
    script += sequence_table("numbers", 4, columns="seen AS PROCTIME()")
    script += "SELECT t.id, n FROM numbers JOIN t FOR SYSTEM_TIME AS OF seen ON numbers.id = t.id"
    assert query(script) == {(1, 1): 1, (3, 3): 1}
    assert values_set_aside(tmp_path) == [2, 2]
