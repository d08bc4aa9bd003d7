"""A job fails, gets the cure that its error advises, and is resumed. It ends as one that never failed would."""

import json
from collections import Counter

import pytest

from tests.support.kafka import await_pending_rows, id_messages
from tests.support.letters import letters, values_set_aside
from tests.support.programs import PATIENCE, Cluster, committed_lines, file_table, query, rows_read

KEY = "PRIMARY KEY NOT ENFORCED"
COLUMNS = "id INT, k INT, a BIGINT, b INT, s STRING, ts TIMESTAMP(3)"
HUGE = 2**62


def row(number, **values):
    usual = {"id": number, "k": number % 2, "a": 60, "b": 1 + number % 3, "s": str(number)}
    return usual | {"ts": f"2026-01-01 00:00:{number:02}"} | values


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), {"execution.checkpointing.interval": "50ms"}) as cluster:
        cluster.start_worker("a", 8)
        yield cluster


class Patient:
    """A job that reads the table `t` from a watched directory."""

    def __init__(self, cluster, home):
        self.cluster, self.home, self.id = cluster, home, None
        (home / "in").mkdir()

    def source(self, columns=COLUMNS, watched=True):
        more = "'source.monitor-interval' = '10 ms', 'source.on-change' = 'append'" if watched else ""
        return file_table("t", columns, self.home / "in", "json", more)

    def add(self, *rows):
        with (self.home / "in" / "rows").open("a") as file:
            file.write("".join(json.dumps(each) + "\n" for each in rows))

    def start(self, script):
        """Returns once a checkpoint holds the first rows."""
        self.add(*map(row, range(6)))
        self.id = self.cluster.submit(script)
        self.cluster.await_status(self.id, lambda status: rows_read(status) >= 6, "the first rows")
        self.await_checkpoints()

    def await_checkpoints(self):
        count = self.cluster.ask("status", self.id)["checkpoints"]["completed"] + 2
        self.cluster.await_status(self.id, lambda status: status["checkpoints"]["completed"] >= count, "checkpoints")

    def await_failure(self, *words):
        status = self.cluster.await_end(self.id)
        assert status["state"] == "FAILED" and all(each in status["failure"] for each in words), status["failure"]

    def resume(self, script=None):
        done = self.cluster.run("resume", self.id, *(["-"] if script else []), script=script or "")
        assert done.returncode == 0, done.stderr

    def await_output(self, read, expected):
        try:
            self.cluster.await_status(self.id, lambda _: read() == expected, "the output")
        finally:
            assert read() == expected


@pytest.fixture
def job(shared_cluster, tmp_path):
    patient = Patient(shared_cluster, tmp_path)
    yield patient
    if patient.id:
        shared_cluster.run("cancel", patient.id)


def sums(argument):
    return f"SELECT k, SUM({argument}) FROM t GROUP BY k"


def over_counts(result):
    return f"SELECT k, MAX({result}) FROM (SELECT k, b, SUM(a) AS n FROM t GROUP BY k, b) GROUP BY k"


DROP = "SET 'table.exec.sink.not-null-enforcer' = 'DROP';"
LETTERS = "SET 'dead-letter.path' = '{home}/dead';"


@pytest.mark.parametrize(
    ("select", "poison", "advice", "mended"),
    [
        (sums("a / b"), {"b": 0}, "NULLIF", sums("a / NULLIF(b, 0)")),
        (sums("MOD(a + 1, b)"), {"b": 0}, "NULLIF", sums("MOD(a + 1, NULLIF(b, 0))")),
        (sums("a * 1.5 / b"), {"b": 0}, "NULLIF", sums("a * 1.5 / NULLIF(b, 0)")),
        (sums("a / b + 1"), {"b": 0}, "division", sums("CASE WHEN b = 0 THEN 0 ELSE a / b + 1 END")),
        (over_counts("n / b"), {"b": 0}, "NULLIF", over_counts("n / NULLIF(b, 0)")),
        (sums("a / b"), {"b": 0}, "dead-letter.path", LETTERS + sums("a / b")),
        (over_counts("n / b"), {"b": 0}, "dead-letter.path", LETTERS + over_counts("n / b")),
        (sums("CAST(s AS INT)"), {"s": "x"}, "TRY_CAST", sums("TRY_CAST(s AS INT)")),
        (sums("b * b"), {"b": 2**20}, "BIGINT", sums("CAST(b AS BIGINT) * b")),
        (sums("a - 100"), {"a": HUGE}, "DECIMAL(38, 0)", sums("CAST(a - 100 AS DECIMAL(38, 0))")),
        (sums("a * 4"), {"a": HUGE}, "DECIMAL(38, 0)", sums("CAST(a AS DECIMAL(38, 0)) * 4")),
        ("SELECT k, IF(MIN(b) > 0, SUM(a), NULL) FROM t GROUP BY k", {"b": 0}, "'DROP'", DROP),
    ],
)
def test_a_bad_expression(job, db, select, poison, advice, mended):
    db.run("CREATE TABLE results (k INT PRIMARY KEY, n NUMERIC)")
    constraint = "NOT NULL" if mended == DROP else ""
    sink = db.table("results", f"k INT {KEY}, n DECIMAL(30, 2) {constraint}", {"sink.buffer-flush.interval": "10ms"})
    job.start(job.source() + sink + f"INSERT INTO results {select}")
    job.add(row(6), row(7, **poison), row(9, **poison), row(11, **poison), row(12))
    job.await_failure(advice)

    settings, _, rest = mended.rpartition(";")
    statement = sink + f"INSERT INTO results {rest or select};"
    job.resume(settings.format(home=job.home) + ";" + job.source() + statement)
    fresh = settings.format(home=job.home / "fresh") + ";" + job.source(watched=False) + statement
    db.run("CREATE TABLE fresh (k INT PRIMARY KEY, n NUMERIC)")
    query(fresh.replace("'results'", "'fresh'"))
    assert db.rows("fresh")
    job.await_output(lambda: db.rows("results"), db.rows("fresh"))


def test_another_expression_or_one_that_has_set_updates_aside_is_no_cure(job):
    sink = "CREATE TABLE results (k INT, n BIGINT) WITH ('connector' = 'blackhole');"

    def loses_state(before, after, settings=""):
        job.id = job.cluster.submit(settings + job.source() + sink + f"INSERT INTO results {before}")
        script = settings + job.source() + sink + f"INSERT INTO results {after}"
        done = job.cluster.run("upgrade", "--dry-run", job.id, "-", script=script)
        job.cluster.ask("cancel", job.id)
        return "--allow-dropped-state" in done.stdout + done.stderr

    assert not loses_state(sums("a / b"), sums("IF(b <> 0, a / b, NULL)"))
    assert loses_state(sums("a / b"), sums("a / NULLIF(b, 1)"))
    assert loses_state(sums("a / b"), sums("IF(k = 0, 0, a / b)"))
    assert loses_state(sums("IF(b = 0, 0, a / b)"), sums("IF(b = 0, 1, a / b)"))
    assert loses_state(
        sums("CAST(CAST(a AS DOUBLE) / b AS INT)"), sums("CAST(CAST(a AS DOUBLE) / NULLIF(b, 0) AS INT)")
    )
    parsed = over_counts("CAST(CAST(n AS STRING) || 'x' AS INT)")
    assert loses_state(parsed, parsed.replace("CAST(CAST", "TRY_CAST(CAST"), LETTERS.format(home=job.home))


def test_a_lookup_that_outgrows_its_memory_moves_into_state(job, db):
    def script(hint):
        tables = job.source(f"{COLUMNS}, seen AS PROCTIME()") + file_table("kinds", "k INT, n INT", job.home / "kinds")
        return f"""{tables} {db.table("results", f"k INT {KEY}, n INT")}
            INSERT INTO results SELECT k, SUM(n) FROM (SELECT {hint} t.k, n FROM t
              JOIN kinds FOR SYSTEM_TIME AS OF seen ON t.k = kinds.k) GROUP BY k"""

    db.run("CREATE TABLE results (k INT PRIMARY KEY, n INT)")
    (job.home / "kinds").write_text("0,1\n1,10\n")
    job.start(script(""))
    job.cluster.ask("stop", job.id)
    job.add(row(6), row(7))
    job.resume(script("/*+ SHUFFLE_HASH(kinds) */"))
    job.await_output(lambda: db.rows("results"), {(0, 4): 1, (1, 40): 1})


def test_a_record_that_cannot_be_parsed_keeps_its_line_number(job):
    script = job.source() + file_table("copy", "id INT", job.home / "out") + "INSERT INTO copy SELECT id FROM t"
    job.start(script)
    job.add(row(6), row(7, id="seven"), row(8))
    job.await_failure(":8:", "dead-letter.path")
    job.resume(LETTERS.format(home=job.home) + script)
    job.await_output(lambda: sorted(map(int, committed_lines(job.home / "out"))), [0, 1, 2, 3, 4, 5, 6, 8])
    job.await_output(lambda: [letter["line"] for letter in letters(job.home / "dead")], [8])


def test_an_event_time_that_is_null(job):
    def script(time):
        table = job.source(f"{COLUMNS}, moment AS {time}, WATERMARK FOR moment AS moment - INTERVAL '30' SECOND")
        return f"""{table} {file_table("counts", "n BIGINT", job.home / "out")} INSERT INTO counts SELECT COUNT(*)
            FROM TUMBLE(TABLE t, DESCRIPTOR(moment), INTERVAL '1' MINUTE) GROUP BY window_start, window_end"""

    job.start(script("ts"))
    job.add(row(6, ts=None), row(7, ts="2026-01-01 01:00:00"))
    job.await_failure("event time is NULL", "COALESCE")
    job.resume(script("COALESCE(ts, TIMESTAMP '2026-01-01 00:00:30.000')"))
    job.await_output(lambda: committed_lines(job.home / "out"), ["7"])


@pytest.mark.parametrize("key", ["", KEY], ids=["appending", "upserting"])
@pytest.mark.parametrize("cure", ["widen", "set aside"])
def test_a_value_too_long_for_its_column(job, db, key, cure):
    def script(options):
        sink = db.table("names", f"id INT {key}, s STRING", {"sink.buffer-flush.interval": "10ms"} | options)
        return job.source() + sink + "INSERT INTO names SELECT id, s FROM t"

    db.run("CREATE TABLE names (id INT PRIMARY KEY, s VARCHAR(3))")
    job.start(script({}))
    job.add(row(6), row(7, s="seven"), row(8))
    job.await_failure("column 's'", "id = 7", "widen", "dead-letter.path")
    expected = Counter((each, str(each)) for each in range(9) if each != 7)
    if cure == "widen":
        db.run("ALTER TABLE names ALTER s TYPE TEXT")
        job.resume()
        job.await_output(lambda: db.rows("names"), expected + Counter([(7, "seven")]))
    else:
        job.resume(script({"dead-letter.path": job.home / "dead"}))
        job.await_output(lambda: (db.rows("names"), values_set_aside(job.home / "dead")), (expected, [7]))


def test_pending_rows_that_the_table_refuses_at_their_commit(job, db):
    def script(options):
        return (
            job.source()
            + db.table("seats", f"id INT {KEY}, s STRING", options)
            + "INSERT INTO seats SELECT id, s FROM t"
        )

    db.run("CREATE TABLE seats (id INT PRIMARY KEY, s TEXT UNIQUE)")
    job.start(script({}))
    job.add(row(6), row(7, s="1"), row(8))
    job.await_failure("a completed checkpoint holds rows", "id = 7", "dead-letter.path")
    job.resume(script({"dead-letter.path": job.home / "dead"}))
    expected = Counter((each, str(each)) for each in range(9) if each != 7)
    job.await_output(lambda: (db.rows("seats"), values_set_aside(job.home / "dead")), (expected, [7]))
    job.cluster.await_status(job.id, lambda status: status["operators"][-1]["bad_rows"] == 1, "the count")


def test_a_dropped_lookup_table(job, db):
    create = "CREATE TABLE kinds AS SELECT k, 'kind' || k AS name FROM generate_series(0, 1) AS k"
    db.run(create)
    script = job.source(f"{COLUMNS}, seen AS PROCTIME()") + file_table("copy", "id INT, name STRING", job.home / "out")
    script += db.table("kinds", "k INT, name STRING", {"connection.max-retry-timeout": "100 ms"})
    job.start(script + "INSERT INTO copy SELECT id, name FROM t JOIN kinds FOR SYSTEM_TIME AS OF seen ON t.k = kinds.k")
    db.run("DROP TABLE kinds")
    job.add(row(6), row(7))
    job.await_failure("no such table", "create it")
    db.run(create)
    job.resume()
    job.await_output(lambda: sorted(committed_lines(job.home / "out")), [f"{each},kind{each % 2}" for each in range(8)])


@pytest.mark.parametrize("name", ["copy", "renamed"])
def test_pending_output_is_committed_where_it_was_bound(job, name):
    """The files are open at the last checkpoint, and the edit sends all later rows elsewhere."""

    def script(table, directory, summed):
        rolling = "'sink.rolling-policy.rollover-interval' = '1 h'"
        return f"""SET 'dead-letter.path' = '{directory}/dead'; {job.source()}
            {file_table(table, "id INT", directory / "out", more=rolling)}
            CREATE TABLE total (n BIGINT) WITH ('connector' = 'blackhole');
            EXECUTE STATEMENT SET BEGIN
              INSERT INTO {table} SELECT id FROM t WHERE 0 / MOD(id, 4) = 0;
              INSERT INTO total SELECT {summed} FROM t;
            END;"""

    before, after = job.home / "before", job.home / "after"
    job.start(script("copy", before, "SUM(b)"))
    job.add(row(7, b=2**31 - 1), row(8))
    job.await_failure("SUM overflows")
    job.resume(script(name, after, "SUM(CAST(b AS BIGINT))"))
    job.await_output(lambda: values_set_aside(after / "dead"), [8])
    job.cluster.ask("stop", job.id)
    assert sorted(committed_lines(before / "out")) == ["1", "2", "3", "5"] and committed_lines(after / "out") == ["7"]
    assert values_set_aside(before / "dead") == [0, 4] and not list(before.rglob(".*"))


def test_a_directory_that_is_out_of_reach_is_left_for_another(job):
    def script(directory):
        table = file_table("copy", "id INT", directory / "out")
        return f"""SET 'restart-strategy.type' = 'none'; SET 'dead-letter.path' = '{directory}/dead';
            {job.source()} {table} INSERT INTO copy SELECT id + 1 FROM t"""

    job.start(script(job.home / "old"))
    (job.home / "old").rename(job.home / "moved")
    (job.home / "old").touch()
    job.add(row(6))
    job.await_failure("/old/")
    job.resume(script(job.home / "new"))
    job.await_output(lambda: committed_lines(job.home / "new"), ["7"])


def test_offsets_lost_to_retention(job, kafka):
    def script(options):
        table = kafka.table("messages", "id INT", topic, options)
        return (
            table + file_table("copy", "id INT", job.home / "out") + "INSERT INTO copy SELECT DISTINCT id FROM messages"
        )

    def ids():
        return sorted(map(int, committed_lines(job.home / "out")))

    topic = kafka.topic()
    kafka.write(topic, id_messages(range(5)))
    job.id = job.cluster.submit(script({}))
    job.await_output(ids, list(range(5)))
    job.cluster.ask("stop", job.id)
    kafka.write(topic, id_messages([5, 6, 7, 0, 8]))
    kafka.delete_before(topic, 7)
    job.cluster.run("resume", job.id)
    job.await_failure("offsets 5 to 6", "'properties.auto.offset.reset' = 'earliest'")
    job.resume(script({"properties.auto.offset.reset": "earliest"}))
    job.await_output(ids, [0, 1, 2, 3, 4, 7, 8])


def test_a_missing_kafka_marker(cluster, tmp_path, kafka):
    def script(options):
        table = kafka.table("copy", "id INT", topic, {"sink.transactional-id-prefix": topic} | options)
        return job.source() + table + "INSERT INTO copy SELECT DISTINCT id FROM t"

    job, topic = Patient(cluster, tmp_path), kafka.topic()
    worker = cluster.start_worker("a", 2)
    job.start("SET 'execution.checkpointing.interval' = '50ms';" + script({}))
    kafka.await_ids(topic, range(6))
    job.await_checkpoints()
    with kafka.paused():
        job.add(row(0), row(42))
        await_pending_rows(cluster, job.id, b'{"id":42}')
        worker.kill()
    admin = kafka.admin()
    groups = [each.group_id for each in admin.list_consumer_groups().result(PATIENCE).valid]
    for deletion in admin.delete_consumer_groups([each for each in groups if each.startswith(topic)]).values():
        deletion.result(PATIENCE)
    cluster.start_worker("b", 2)
    job.await_failure("'sink.on-missing-marker'")
    job.resume(script({"sink.on-missing-marker": "resend"}))
    job.add(row(1), row(43))
    kafka.await_ids(topic, [*range(6), 42, 43])
