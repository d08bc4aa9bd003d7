"""`--backfill`: the job ends up as if it had run the new script from its beginning."""

import json
import subprocess
from collections import Counter

import pytest

from tests.cluster.test_kafka_chaos import PARTITIONS, Feeder
from tests.cluster.test_spilled_chaos import written_table
from tests.support.chaos import CLUSTER_OPTIONS
from tests.support.kafka import UPSERTS
from tests.support.live_job import append, save
from tests.support.programs import (
    PATIENCE,
    SLOWDOWN,
    WEIR,
    Cluster,
    committed_lines,
    file_table,
    query,
    wait_until,
    weir,
)

OPTIONS = {
    "pipeline.name": "job",
    "execution.checkpointing.interval": "100ms",
    "restart-strategy.type": "fixed-delay",
    "restart-strategy.fixed-delay.attempts": 1000,
    "restart-strategy.fixed-delay.delay": "0ms",
}
SETTINGS = "".join(f"SET '{key}' = '{value}';\n" for key, value in OPTIONS.items())
TIMED = "id BIGINT, ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts"
# True of every row, and so slow that a backfill can be caught halfway.
SLOW = "SHA512(REPEAT(CAST(id AS STRING), 2000)) <> ''"


def backfill(cluster, script, *flags):
    return cluster.run("upgrade", "--backfill", *flags, "job", "-", script=script)


def succeeded(done):
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def await_equal(probe, expected):
    try:
        wait_until(lambda: probe() == expected, "the results", pause=0.05)
    except TimeoutError:
        assert probe() == expected


def sums(ids, key):
    totals = Counter()
    for number in ids:
        totals[key(number)] += number
    return Counter(totals.items())


def await_checkpoint(cluster):
    completed = cluster.ask("status", "job")["checkpoints"]["completed"]
    cluster.await_status("job", lambda status: status["checkpoints"]["completed"] > completed + 1, "a checkpoint")


def assert_nothing_is_left(cluster, slots_in_use):
    workers = cluster.ask("workers")
    assert sum(worker["slots"] - worker["free_slots"] for worker in workers) == slots_in_use
    assert [job["name"] for job in cluster.ask("list")] == ["job"]
    assert not list((cluster.home / "coordinator").rglob("*backfill*"))


class Numbers:
    """A job over a log of rising ids, which it copies."""

    def __init__(self, cluster, home, count):
        self.cluster, self.home, self.count = cluster, home, 0
        (home / "in").mkdir()
        self.add(count)

    def add(self, count):
        append(self.home / "in/log", "".join(f"{number}\n" for number in range(self.count, self.count + count)))
        self.count += count

    def script(self, tables, *inserts):
        watched = "'source.monitor-interval' = '20 ms', 'source.on-change' = 'append'"
        return f"""{SETTINGS} {tables}
            {file_table("numbers", TIMED, self.home / "in", more=watched)}
            {file_table("copied", "id BIGINT", self.home / "copied")}
            EXECUTE STATEMENT SET BEGIN INSERT INTO copied SELECT id FROM numbers; {";".join(inserts)}; END;"""

    def log_script(self, key, condition="TRUE"):
        table = file_table("totals", "k BIGINT, total BIGINT", self.home / "totals", "debezium-json")
        return self.script(
            table, f"INSERT INTO totals SELECT {key}, SUM(id) FROM numbers WHERE {condition} GROUP BY {key}"
        )

    def start(self, script):
        self.cluster.submit(script)
        self.await_copies()

    def await_copies(self):
        await_equal(lambda: sorted(map(int, committed_lines(self.home / "copied"))), list(range(self.count)))

    def await_log(self, expected):
        self.await_copies()
        await_equal(lambda: {row: n for row, n in written_table(self.home / "totals").items() if n}, dict(expected))

    def begin_backfill(self, script):
        """Returns once some of the history has been read."""
        path = self.home / "new.sql"
        path.write_text(script)
        words = [WEIR, "upgrade", "--backfill", "--coordinator", self.cluster.address, "job", path]
        command = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

        def has_read(status):
            assert command.poll() is None, command.stderr.read()
            progress = status["backfill"] or ""
            return "rows read" in progress and ": 0 rows" not in progress

        self.cluster.await_status("job", has_read, "the backfill to read")
        return command


def test_keyed_sinks_end_as_after_a_fresh_run_and_others_get_no_row_twice(cluster, kafka, db):
    db.run("CREATE TABLE totals (k bigint PRIMARY KEY, total bigint NOT NULL)")
    topics = {name: kafka.topic(PARTITIONS) for name in ("numbers", "latest", "windows")}

    def script(key, condition):
        return f"""{SETTINGS}
            {kafka.table("numbers", TIMED, topics["numbers"])}
            {db.table("totals", "k BIGINT PRIMARY KEY NOT ENFORCED, total BIGINT NOT NULL")}
            {kafka.table("latest", "id BIGINT PRIMARY KEY NOT ENFORCED, k BIGINT", topics["latest"], UPSERTS)}
            {kafka.table("windows", "id BIGINT, n BIGINT", topics["windows"])}
            CREATE VIEW chosen AS SELECT * FROM numbers WHERE id < 1000000000 AND {condition};
            EXECUTE STATEMENT SET BEGIN
              INSERT INTO totals SELECT {key}, SUM(id) FROM chosen GROUP BY {key};
              INSERT INTO latest SELECT id, {key} FROM chosen;
              INSERT INTO windows SELECT MIN(id), COUNT(*)
              FROM TUMBLE(TABLE chosen, DESCRIPTOR(ts), INTERVAL '0.1' SECOND) GROUP BY window_start, window_end;
            END;"""

    def latest():
        values = {message.key(): message.value() for message in kafka.messages(topics["latest"])}
        return dict(json.loads(value).values() for value in values.values() if value is not None)

    def windows():
        return sorted(tuple(json.loads(value).values()) for value in kafka.values(topics["windows"]))

    cluster.start_worker("a", 4)
    job = cluster.submit(script("id % 10", "TRUE"))
    edited = script("id % 7", "id % 2 = 0")
    feeder = Feeder(kafka, topics["numbers"])
    feeder.start()
    try:
        wait_until(lambda: len(windows()) > 3, "windows")
        assert "or --backfill" in cluster.run("upgrade", "job", "-", script=edited).stderr
        assert "rebuilt" in succeeded(cluster.run("apply", "--backfill", "job", "-", script=edited))
        assert not db.run("SELECT * FROM totals WHERE k >= 7"), "it ended before its corrections were written"
        fed = feeder.count
        wait_until(lambda: feeder.count > fed + 200, "more rows")
    finally:
        feeder.finish()

    even = range(0, feeder.count, 2)
    db.await_rows("totals", *sums(even, lambda number: number % 7))
    await_equal(latest, {number: number % 7 for number in even})
    await_equal(lambda: [first for first, _ in windows()], list(range(0, feeder.count, 100)))
    sizes = [size for _, size in windows()]
    assert sizes == sorted(sizes, reverse=True) and set(sizes) == {100, 50}
    assert cluster.ask("status", "job")["id"] == job
    assert_nothing_is_left(cluster, slots_in_use=2)
    assert "up to date" in succeeded(cluster.run("apply", "--backfill", "job", "-", script=edited))

    kafka.delete_before(topics["numbers"], 5)
    for flags in (["--dry-run"], []):
        refusal = backfill(cluster, script("id % 3", "TRUE"), *flags).stderr
        assert f"Source(numbers) is gone: offsets 0 to 4 of partition 0 of topic '{topics['numbers']}'" in refusal


@pytest.mark.parametrize("victim", ["spare", "own", "coordinator"])
def test_one_that_is_killed_halfway_loses_and_doubles_nothing(tmp_path, victim):
    """Its state, and its corrections, are several times the workers' memory."""
    small = {"state.memory": "1mb"}
    with Cluster(tmp_path / "cluster", CLUSTER_OPTIONS) as cluster:
        workers = {"own": cluster.start_worker("own", 2, small)}
        numbers = Numbers(cluster, tmp_path, 40_000 // SLOWDOWN)
        numbers.start(numbers.log_script("id / 2"))
        workers["spare"] = cluster.start_worker("spare", 2, small)

        command = numbers.begin_backfill(numbers.log_script("id / 3", SLOW))
        numbers.add(1000)
        if victim == "coordinator":
            cluster.coordinator.kill()
            cluster.start_coordinator()
        else:
            workers[victim].kill()
            cluster.start_worker(victim, 2, small)
        numbers.add(1000)
        assert command.wait(3 * PATIENCE) == 0, command.stderr.read()
        numbers.add(1000)
        numbers.await_log(sums(range(numbers.count), lambda number: number // 3))
        assert_nothing_is_left(cluster, slots_in_use=2)


@pytest.mark.parametrize("end", ["cancel", "stop", "failure"])
def test_it_ends_with_its_job_and_leaves_nothing(cluster, tmp_path, end):
    cluster.start_worker("a", 3)
    numbers = Numbers(cluster, tmp_path, 100_000 // SLOWDOWN)
    numbers.start(numbers.log_script("id % 2"))
    command = numbers.begin_backfill(numbers.log_script("id % 3", SLOW))
    if end == "failure":
        append(tmp_path / "in/log", "no number\n")
    else:
        succeeded(cluster.run("savepoint", "job", tmp_path / "savepoints"))
        assert command.poll() is None, "the savepoint has waited for the backfill"
        succeeded(cluster.run(end, "job"))
    assert command.wait(PATIENCE) == 1 and "the backfill was given up" in command.stderr.read()
    cluster.await_end("job")
    assert_nothing_is_left(cluster, slots_in_use=0)
    wait_until(lambda: not list(cluster.home.rglob("*backfill*")), "the worker's copies to go")
    numbers.await_log(sums(range(numbers.count), lambda number: number % 2))


def test_it_is_refused_beforehand_and_the_job_goes_on(cluster, tmp_path):
    cluster.start_worker("a", 2)
    numbers = Numbers(cluster, tmp_path, 100)
    numbers.start(numbers.log_script("id % 2"))

    def assert_refused(script, reason):
        for flags in (["--dry-run"], []):
            done = backfill(cluster, script, *flags)
            assert done.returncode != 0 and reason in done.stderr, done.stderr

    assert_refused(numbers.log_script("id % 3"), "no slot is free")
    assert "rebuilt" not in succeeded(backfill(cluster, numbers.log_script("id % 2")))
    cluster.start_worker("b", 1)
    assert_refused(numbers.log_script("id % 3", "RAND() < 2"), "goes by RAND")
    failed = backfill(cluster, numbers.log_script("id % 3", "10 / (id - 50) < 100"))
    assert "so the old job goes on" in failed.stderr and "by zero" in failed.stderr
    assert_nothing_is_left(cluster, slots_in_use=2)

    (tmp_path / "in/log").rename(tmp_path / "in/log.1")
    numbers.add(100)
    numbers.await_copies()
    assert "rebuilt" in succeeded(backfill(cluster, numbers.log_script("id % 3"), "--dry-run"))
    (tmp_path / "in/log.1").unlink()
    assert_refused(numbers.log_script("id % 3"), "log.1'")
    await_checkpoint(cluster)
    assert_refused(numbers.log_script("id % 3"), "log.1'")
    numbers.await_log(sums(range(200), lambda number: number % 2))
    assert cluster.ask("status", "job")["restarts"] == 0


def test_a_table_loses_the_keys_of_all_earlier_versions_through_savepoints_and_further_edits(cluster, db, tmp_path):
    db.run("CREATE TABLE totals (k bigint PRIMARY KEY, total bigint)")
    cluster.start_worker("a", 4)
    save(tmp_path / "factors.csv", "0,1\n1,0\n2,1\n")
    numbers = Numbers(cluster, tmp_path, 100)

    def script(select):
        tables = db.table("totals", "k BIGINT PRIMARY KEY NOT ENFORCED, total BIGINT")
        tables += file_table("factors", "k BIGINT, factor BIGINT", tmp_path / "factors.csv")
        return numbers.script(tables, f"INSERT INTO totals {select}")

    def check(expected):
        numbers.add(100)
        numbers.await_copies()
        db.await_rows("totals", *expected(range(numbers.count)))

    # It would fail on a row that comes after its time.
    numbers.start(script("SELECT id % 10, SUM(id) FROM numbers WHERE 1 / (id - 150) < 2 GROUP BY id % 10"))
    by_five = script("SELECT id % 5, SUM(id) FROM numbers GROUP BY id % 5")
    succeeded(cluster.run("upgrade", "--allow-dropped-state", "job", "-", script=by_five))
    numbers.add(100)
    numbers.await_copies()
    succeeded(backfill(cluster, by_five))
    check(lambda ids: sums(ids, lambda number: number % 5))

    joined = "SELECT k, SUM(id) FROM numbers JOIN factors ON k = id % 5 WHERE factor = {} GROUP BY k"
    succeeded(backfill(cluster, script(joined.format(1))))
    check(lambda ids: sums([number for number in ids if number % 5 in (0, 2)], lambda number: number % 5))

    # The job has now read that table to its end, and the next one knows the history from a savepoint.
    savepoint = succeeded(cluster.run("stop", "job", tmp_path / "savepoints")).splitlines()[0]
    cluster.submit(script(joined.format(1)), parallelism=3, options={"execution.state-recovery.path": savepoint})
    succeeded(backfill(cluster, script(joined.format(0))))
    check(lambda ids: sums([number for number in ids if number % 5 == 1], lambda number: 1))

    # The job has kept no watermark so far.
    windows = """SELECT MIN(id) + 1000, SUM(id) FROM TUMBLE(TABLE numbers, DESCRIPTOR(ts), INTERVAL '0.1' SECOND)
        GROUP BY window_start, window_end"""
    succeeded(backfill(cluster, script(windows)))
    check(lambda ids: sums(ids, lambda number: number // 100 * 100 + 1000))


def test_a_sink_gets_no_correction_from_a_job_that_fails_on_trial(cluster, db, tmp_path):
    db.run("CREATE TABLE totals (k bigint PRIMARY KEY, total bigint)")
    cluster.start_worker("a", 3)
    numbers = Numbers(cluster, tmp_path, 100)

    def script(modulus, more_columns="", more_values="", *inserts):
        tables = db.table("totals", f"k BIGINT PRIMARY KEY NOT ENFORCED, total BIGINT {more_columns}")
        tables += db.table("nowhere", "id BIGINT", {"url": f"{db.url}_missing"})
        totals = f"INSERT INTO totals SELECT id % {modulus}, SUM(id) {more_values} FROM numbers GROUP BY id % {modulus}"
        return numbers.script(tables, totals, *inserts)

    numbers.start(script(3))
    failed = backfill(cluster, script(2, "", "", "INSERT INTO nowhere SELECT id FROM numbers"))
    assert "the new job did not start, so the old one goes on" in failed.stderr
    numbers.add(100)
    db.await_rows("totals", *sums(range(200), lambda number: number % 3))
    assert_nothing_is_left(cluster, slots_in_use=2)

    # The sink's state is of its old columns.
    succeeded(backfill(cluster, script(2)))
    db.run("ALTER TABLE totals ADD n bigint")
    succeeded(cluster.run("upgrade", "--allow-dropped-state", "job", "-", script=script(2, ", n BIGINT", ", COUNT(*)")))
    numbers.add(100)
    db.await_rows("totals", (0, sum(range(0, 300, 2)), 150), (1, sum(range(1, 300, 2)), 150))
    assert "damaged" not in succeeded(weir("inspect", succeeded(cluster.run("savepoint", "job")).splitlines()[0]))


def test_a_log_of_any_query_becomes_that_of_a_fresh_run(cluster, tmp_path):
    """The job takes all slots, and gives some up for each backfill."""
    queries = [
        "SELECT id % 7, COUNT(DISTINCT id / 3) FROM numbers GROUP BY id % 7",
        "SELECT n, id FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY id % 11, id) AS n FROM numbers) WHERE n < 9",
        """SELECT a.id / 5, MAX(b.id) FROM numbers a JOIN numbers b
           ON a.id % 4 = b.id % 4 AND b.ts BETWEEN a.ts - INTERVAL '0.02' SECOND AND a.ts GROUP BY a.id / 5""",
        "SELECT id, n FROM numbers LEFT JOIN (SELECT id / 50 k, COUNT(*) n FROM numbers GROUP BY id / 50) ON id = k",
    ]
    cluster.start_worker("a", 3)
    numbers = Numbers(cluster, tmp_path, 120)
    log = file_table("totals", "k BIGINT, n BIGINT", tmp_path / "totals", "debezium-json")
    log += "SET 'scheduler-mode' = 'reactive';"
    numbers.start(numbers.script(log, "INSERT INTO totals SELECT id, id FROM numbers"))
    for text in queries:
        script = numbers.script(log, f"INSERT INTO totals {text}")
        done = backfill(cluster, script)
        # The planner cannot know that these rows have no ties.
        if "read in another order" in done.stderr:
            done = backfill(cluster, script, "--allow-dropped-state")
        succeeded(done)
        numbers.add(120)
        numbers.await_log(query(file_table("numbers", TIMED, tmp_path / "in") + text))


def test_it_brings_back_the_rows_that_were_set_aside_and_writes_no_letter_twice(cluster, tmp_path):
    cluster.start_worker("a", 3)
    numbers = Numbers(cluster, tmp_path, 100)

    def script(divisor):
        letters = f"'dead-letter.path' = '{tmp_path / 'letters'}'"
        log = file_table("totals", "k BIGINT, n BIGINT", tmp_path / "totals", "debezium-json", letters)
        chosen = f"numbers WHERE COALESCE(id / {divisor}, 0) >= 0"
        return numbers.script(log, f"INSERT INTO totals SELECT id % 2, COUNT(*) FROM {chosen} GROUP BY id % 2")

    numbers.start(script("(id % 10)"))
    numbers.await_log({(0, 40): 1, (1, 50): 1})
    succeeded(backfill(cluster, script("NULLIF(id % 10, 0)")))
    numbers.await_log({(0, 50): 1, (1, 50): 1})
    assert len(committed_lines(tmp_path / "letters")) == 10
