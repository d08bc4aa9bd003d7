from collections import Counter

import pytest

from tests.support.live_job import LiveJob, append
from tests.support.programs import file_table, query, sequence_table, wait_until, weir

PEOPLE = """
    CREATE TABLE people (id int, region varchar(4), name text, token uuid, score numeric(4, 1), born date);
    INSERT INTO people SELECT i / 2, CASE WHEN i % 3 = 0 THEN 'eu' WHEN i % 3 = 1 THEN 'us' END, 'n' || i,
                              (lpad(i::text, 8, '0') || lpad('a', 24, '0'))::uuid, i / 2.0, date '2024-01-01' + i
                       FROM generate_series(0, 59) AS i"""
COLUMNS = "id INT, region VARCHAR(4), name STRING, token STRING, score DECIMAL(4, 1), born DATE, loud AS UPPER(name)"
LEFT_COLUMNS = """seen AS PROCTIME(), k AS NULLIF(id % 40, 5),
    word AS CASE WHEN id % 4 > 0 THEN 'n' || CAST(id AS STRING) END,
                  area AS CASE id % 3 WHEN 0 THEN 'eu' WHEN 1 THEN 'us' END"""
# Half of these are no UUIDs.
TOKEN = "LPAD(CAST(l.id AS STRING), 8 - CAST(l.id % 2 AS INT), '0') || '-0000-0000-0000-00000000000a'"


@pytest.mark.parametrize(
    ("right", "condition"),
    [
        ("people", "p.id = l.k"),
        ("people", "p.id = l.k AND p.region = l.area"),
        ("people", "p.id = l.k AND p.region = 'eu' AND p.score > l.id / 2"),
        ("people", "p.id = l.k AND p.region IS NOT DISTINCT FROM l.area"),
        ("people", "p.id = l.id / 2 AND p.loud = UPPER(l.word)"),
        ("people", "p.name = l.word || CASE WHEN l.id = 1 THEN CHR(0) ELSE '' END"),
        ("people", f"p.token = {TOKEN}"),
        ("people", "p.score = l.k"),
        ("people", "CAST(p.id AS STRING) = LPAD(CAST(l.k AS STRING), 2, '0')"),
        ("people", "p.id = l.id * 4294967296"),
        ("people", "p.born = TIMESTAMPADD(DAY, CAST(l.k AS INT), DATE '2024-01-01')"),
        ("people", "p.id = 3"),
        ("some_people", "p.id = l.k"),
    ],
)
def test_it_gives_what_a_regular_join_does(db, right, condition):
    db.run(PEOPLE)
    cached = {"lookup.cache": "PARTIAL", "lookup.partial-cache.max-rows": 9}
    script = f"""{db.table("people", COLUMNS, cached)} {sequence_table("l", 100, columns=LEFT_COLUMNS)}
        CREATE VIEW some_people AS SELECT id, CAST(60 / id AS STRING) AS name FROM people WHERE id <> 0;"""
    for kind in ["INNER", "LEFT"]:
        join = f"SELECT l.id, p.name FROM l {kind} JOIN {right} <time> AS p ON {condition};"
        expected = query(script + join.replace("<time>", ""))
        assert any(name for _, name in expected)
        lookup = join.replace("<time>", "FOR SYSTEM_TIME AS OF l.seen")
        assert query(script + lookup, "-p2", "--set=execution.batch-rows=7") == expected


def test_the_plan_reads_no_table_and_needs_a_stored_key(db):
    script = db.table("people", COLUMNS) + sequence_table("l", 1, columns=LEFT_COLUMNS)
    script += "SELECT p.name FROM l JOIN people FOR SYSTEM_TIME AS OF l.seen AS p ON "
    plan = weir("explain", "-", script=script + "p.id = l.k;").stdout
    assert "KeyLookupJoin" in plan and plan.count("Source") == 1 and "Task 2" not in plan
    for condition in ["p.loud = l.word", "CAST(p.score AS INT) = l.k"]:
        done = weir("explain", "-", script=script + condition)
        assert done.returncode == 2 and "needs an equality on one of the table's stored columns" in done.stderr


def test_a_batch_is_one_statement_that_uses_the_index(db):
    db.run("""CREATE TABLE t AS SELECT i AS id, i * 2 AS v FROM generate_series(0, 99999) AS i;
              ALTER TABLE t ADD PRIMARY KEY (id); ANALYZE t; CREATE SEQUENCE statements;
              CREATE FUNCTION counted() RETURNS bool STABLE LANGUAGE plpgsql
                AS 'BEGIN RETURN nextval(''statements'') > 0; END';
              CREATE VIEW watched AS SELECT * FROM t WHERE (SELECT counted())""")
    script = db.table("watched", "id INT, v INT") + sequence_table("l", 10_000, columns="seen AS PROCTIME()")
    script += "SELECT SUM(v) FROM l JOIN watched FOR SYSTEM_TIME AS OF l.seen AS w ON w.id = l.id % 50;"
    assert query(script) == Counter([(200 * 2 * sum(range(50)),)])
    assert db.run("SELECT last_value FROM statements")[0][0] < 20
    wait_until(lambda: db.run("SELECT idx_scan FROM pg_stat_user_tables")[0][0] >= 50, "the index's statistics")


class Asker(LiveJob):
    """Looks names up, one key at a time."""

    def __init__(self, home, db, options, hint=""):
        db.run("CREATE TABLE names (id int PRIMARY KEY, name text); INSERT INTO names VALUES (1, 'a'), (2, 'b')")
        self.keys = home / "keys.csv"
        self.keys.touch()
        watched = "'source.monitor-interval' = '10 ms', 'source.on-change' = 'append'"
        script = f"""{db.table("names", "id INT, name STRING", options)}
            {file_table("keys", "id INT, seen AS PROCTIME()", self.keys, more=watched)}
            SELECT {hint} name FROM keys LEFT JOIN names FOR SYSTEM_TIME AS OF seen ON names.id = keys.id;"""
        super().__init__(home, script, "--set=restart-strategy.type=none", "--set=log.level=warning")

    def send(self, key):
        self.answered = len(self.lines())
        append(self.keys, f"{key}\n")

    def ask(self, key):
        self.send(key)
        return self.answer()

    def answer(self):
        wait_until(lambda: len(self.lines()) > self.answered or self.process.poll() is not None, "the answer")
        assert self.process.poll() is None, self.errors.read_text()
        return self.changes()[-1][1]


def test_without_a_cache_each_row_meets_the_table_as_it_is(db, tmp_path):
    with Asker(tmp_path, db, {}) as job:
        assert job.ask(1) == "a"
        db.run("UPDATE names SET name = 'new'")
        assert job.ask(1) == "new"
        with db.server.outage():
            job.send(2)
            job.await_warning("connecting again")
        assert job.answer() == "new"


@pytest.mark.parametrize(
    ("options", "missing"),
    [
        ({"lookup.cache": "PARTIAL", "lookup.partial-cache.max-rows": 2}, None),
        ({"lookup.cache.max-rows": 2, "lookup.cache.ttl": "1 h"}, None),
        ({"lookup.cache.max-rows": 1, "lookup.cache.ttl": "1 h", "lookup.cache.caching-missing-key": "false"}, "c"),
    ],
)
def test_a_cache_keeps_the_keys_that_were_used_last(db, tmp_path, options, missing):
    with Asker(tmp_path, db, options) as job:
        assert (job.ask(1), job.ask(3)) == ("a", None)
        db.run("UPDATE names SET name = 'new'; INSERT INTO names VALUES (3, 'c')")
        assert (job.ask(1), job.ask(3)) == ("a", missing)
        assert (job.ask(2), job.ask(1)) == ("new", "new")


def test_cached_rows_expire(db, tmp_path):
    with Asker(tmp_path, db, {"lookup.cache": "PARTIAL", "lookup.partial-cache.expire-after-write": "300 ms"}) as job:
        assert job.ask(1) == "a"
        db.run("UPDATE names SET name = 'new'")
        wait_until(lambda: job.ask(1) == "new", "the row to expire")


def test_the_hint_retries_a_miss(db, tmp_path):
    hint = """/*+ LOOKUP('table' = 'names', 'retry-predicate' = 'lookup_miss', 'retry-strategy' = 'fixed_delay',
                         'fixed-delay' = '20 ms', 'max-attempts' = '3000') */"""
    asking = "SELECT query_start FROM pg_stat_activity WHERE application_name = 'weir' AND datname = %s"
    with Asker(tmp_path, db, {}, hint) as job:
        assert job.ask(1) == "a"
        job.send(3)
        starts = set()
        wait_until(lambda: starts.update(db.run(asking, db.name)) or len(starts) > 2, "repeated lookups")
        db.run("INSERT INTO names VALUES (3, 'late')")
        assert job.answer() == "late"


def test_a_retraction_meets_what_its_row_met(db, tmp_path):
    db.run("CREATE TABLE names AS SELECT 1 AS id, 'old' AS name")
    keys = tmp_path / "keys.csv"
    keys.write_text("1\n")
    watched = "'source.monitor-interval' = '10 ms', 'source.on-change' = 'append'"
    script = f"""{db.table("names", "id INT, name STRING")} {file_table("keys", "id INT", keys, more=watched)}
        SELECT n, name FROM (SELECT id, COUNT(*) AS n, PROCTIME() AS seen FROM keys GROUP BY id) AS l
        JOIN names FOR SYSTEM_TIME AS OF l.seen ON names.id = l.id;"""
    with LiveJob(tmp_path, script, "-p2") as job:
        job.await_table((1, "old"))
        db.run("UPDATE names SET name = 'new'")
        append(keys, "1\n")
        job.await_table((2, "new"))
