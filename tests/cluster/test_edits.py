"""Edits that would leave wrong values, and options that give state its meaning, through each way to meet that state."""

import json
from collections import Counter

import pytest

from tests.support.live_job import LiveJob, append
from tests.support.programs import Cluster, committed_lines, file_table, wait_until, weir

FOLLOWED = "'source.monitor-interval' = '10 ms', 'source.on-change' = 'append'"
OFTEN = "SET 'execution.checkpointing.interval' = '20 ms';"
ALLOW = "--allow-dropped-state"
ORDERED = "--set=table.exec.source.cdc-events-duplicate=true"
UNORDERED = "--set=table.exec.source.cdc-events-duplicate=false"
HOUR = 3_600_000


def table_of(directory):
    """Of a change log that may have been written by several subtasks. Also shows rows that were only retracted."""
    table = Counter()
    for change in map(json.loads, committed_lines(directory)):
        table[tuple((change["after"] or change["before"]).values())] += 1 if change["after"] else -1
    return {row: count for row, count in table.items() if count != 0}


def await_table(directory, *rows):
    try:
        wait_until(lambda: table_of(directory) == Counter(rows), "the rows")
    finally:
        assert table_of(directory) == Counter(rows)


def event(before, after):
    old, new = (row and dict(zip(("id", "shop", "amount"), row, strict=True)) for row in (before, after))
    return json.dumps({"before": old, "after": new, "op": "u" if old and new else "c" if new else "d"}) + "\n"


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as started:
        started.start_worker("worker", 4)
        yield started


class OnCluster:
    """A job that goes on with another script through `weir upgrade`."""

    def __init__(self, cluster, home):
        self.cluster, self.home, self.job = cluster, home, None

    def start(self, script, *flags):
        return self._submit(script, *flags)

    def go_on(self, script, *flags):
        """Gives what was said, or raises Refused."""
        return said(self.cluster.run("upgrade", self.job, "-", *flags, script=script))

    def end(self):
        self.cluster.run("cancel", self.job)

    def _submit(self, script, *flags):
        done = self.cluster.run("submit", "--detach", "-p2", *flags, "-", script=script)
        text = said(done)
        self.job = done.stdout.strip()
        return text


class FromSavepoint(OnCluster):
    def go_on(self, script, *flags):
        if self.job:
            self.savepoint = self.cluster.ask("stop", self.job, self.home / "savepoints")["savepoint"]
            self.job = None
        return self._submit(script, "--from-savepoint", self.savepoint, *flags)


class InStateDirectory:
    def __init__(self, _cluster, home):
        self.home, self.run = home, None

    def start(self, script, *flags):
        self.run = LiveJob(self.home, script, "--state-dir", self.home / "state", *flags)

    def go_on(self, script, *flags):
        self.run.interrupt()
        newest = self._newest_checkpoint()
        self.start(script, *flags)
        # The first may only be the old state, as the coordinator hands it over.
        self._await_checkpoint_after(self._await_checkpoint_after(newest))
        if self.run.process.returncode == 2:
            raise Refused(self.run.errors.read_text())
        return self.run.errors.read_text()

    def end(self):
        self.run.__exit__()

    def _await_checkpoint_after(self, known):
        wait_until(lambda: self._newest_checkpoint() > known or self.run.process.poll(), "a checkpoint")
        return self._newest_checkpoint()

    def _newest_checkpoint(self):
        jobs = (self.home / "state" / "coordinator").glob("*/*/checkpoint-*")
        return max((int(path.name.split("-")[1]) for path in jobs), default=0)


class Refused(Exception):
    pass


def said(done):
    if done.returncode == 2:
        raise Refused(done.stderr)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def job(request, shared_cluster, tmp_path):
    job = getattr(request, "param", OnCluster)(shared_cluster, tmp_path)
    yield job
    job.end()


in_every_way = pytest.mark.parametrize("job", [OnCluster, FromSavepoint, InStateDirectory], indirect=True)


def sink(home, name, columns):
    return file_table(name, columns, home / name, "debezium-json")


def totals(home, rest="GROUP BY shop"):
    columns = "id INT PRIMARY KEY NOT ENFORCED, shop STRING, amount INT"
    return (
        OFTEN
        + file_table("orders", columns, home / "orders.json", "debezium-json", FOLLOWED)
        + sink(home, "totals", "shop STRING, total INT")
        + f"INSERT INTO totals SELECT shop, SUM(amount) FROM orders {rest};"
    )


@in_every_way
def test_a_changed_filter_over_retractions_must_be_allowed_and_retracts_no_unknown_row(job, tmp_path):
    append(tmp_path / "orders.json", event(None, (1, "north", 500)) + event(None, (2, "south", 40)))
    job.start(totals(tmp_path, "GROUP BY shop HAVING SUM(amount) > 100"))
    await_table(tmp_path / "totals", ("north", 500))
    with pytest.raises(Refused, match=ALLOW):
        job.go_on(totals(tmp_path))
    job.go_on(totals(tmp_path), ALLOW)
    append(tmp_path / "orders.json", event(None, (3, "south", 2)))
    await_table(tmp_path / "totals", ("north", 500), ("south", 42))

    doubled = totals(tmp_path).replace("SUM(amount)", "SUM(amount) * 2")
    with pytest.raises(Refused, match="no longer retracted"):
        job.go_on(doubled)
    job.go_on(doubled, ALLOW)
    append(tmp_path / "orders.json", event((3, "south", 2), None))
    await_table(tmp_path / "totals", ("north", 500), ("south", 42), ("south", 80))


@in_every_way
def test_a_change_log_that_is_added_behind_updates_gets_whole_changes(job, tmp_path):
    def script(*names):
        inserts = "".join(f"INSERT INTO {name} TABLE sums;" for name in names)
        tables = "".join(sink(tmp_path, name, "k INT, total INT") for name in names)
        tables += file_table("t", "k INT, v INT", tmp_path / "t.csv", more=FOLLOWED)
        tables += "CREATE VIEW sums AS SELECT k, SUM(v) FROM t GROUP BY k;"
        return f"{OFTEN} {tables} EXECUTE STATEMENT SET BEGIN {inserts} END;"

    append(tmp_path / "t.csv", "1,10\n2,20\n")
    job.start(script("old"))
    await_table(tmp_path / "old", (1, 10), (2, 20))
    job.go_on(script("old", "added"))
    append(tmp_path / "t.csv", "1,1\n")
    await_table(tmp_path / "added", (1, 11))
    job.go_on(script("old", "added"), "-p1")
    append(tmp_path / "t.csv", "1,1\n2,2\n")
    await_table(tmp_path / "added", (1, 12), (2, 22))
    await_table(tmp_path / "old", (1, 12), (2, 22))
    assert "dropped   Sink(old)" in job.go_on(script("added"))
    append(tmp_path / "t.csv", "3,3\n")
    await_table(tmp_path / "added", (1, 12), (2, 22), (3, 3))


def days(home, calls="SUM(v)", columns="total INT"):
    """The table `seen` shows how far the job has read."""
    timed = "ms BIGINT, v INT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
    return f"""{OFTEN} {file_table("t", timed, home / "t.csv", more=FOLLOWED)}
        {sink(home, "days", columns)} {sink(home, "seen", "v INT")}
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO seen SELECT v FROM t;
          INSERT INTO days SELECT {calls} FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)
          GROUP BY window_start, window_end;
        END;"""


@in_every_way
def test_a_count_that_is_added_covers_the_open_window(job, tmp_path):
    append(tmp_path / "t.csv", "1,10\n2,20\n")
    job.start(days(tmp_path))
    await_table(tmp_path / "seen", (10,), (20,))
    for calls in ("SUM(v), MAX(ms)", "SUM(v * 2), COUNT(*)"):
        with pytest.raises(Refused, match=ALLOW):
            job.go_on(days(tmp_path, calls, "total INT, n BIGINT"))
    report = job.go_on(days(tmp_path, "SUM(v), COUNT(*)", "total INT, n BIGINT"))
    assert "migrated  WindowAggregate" in report and "starts from the number of rows" in report
    append(tmp_path / "t.csv", f"3,30\n{48 * HOUR},0\n")
    await_table(tmp_path / "days", (60, 3))


@in_every_way
def test_a_job_keeps_its_time_zone(job, tmp_path, monkeypatch):
    append(tmp_path / "t.csv", f"{16 * HOUR},1\n")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    job.start(days(tmp_path))
    await_table(tmp_path / "seen", (1,))
    monkeypatch.setenv("TZ", "UTC")
    with pytest.raises(Refused, match=f"Asia/Tokyo.*{ALLOW}"):
        job.go_on(days(tmp_path), "--set=table.local-time-zone=UTC")
    assert "keeps the time zone of its state, Asia/Tokyo" in job.go_on(days(tmp_path))
    append(tmp_path / "t.csv", f"{17 * HOUR},2\n{38 * HOUR},4\n{39 * HOUR},8\n{99 * HOUR},0\n")
    await_table(tmp_path / "days", (7,), (8,))


@in_every_way
@pytest.mark.parametrize("was_split", ["false", "true"])
def test_distinct_values_stay_where_they_were(job, tmp_path, was_split):
    split = "--set=table.optimizer.distinct-agg.split.enabled="
    script = f"""{OFTEN} {file_table("t", "v INT", tmp_path / "t.csv", more=FOLLOWED)}
        {sink(tmp_path, "counts", "kinds BIGINT, n BIGINT")}
        INSERT INTO counts SELECT COUNT(DISTINCT v), COUNT(*) FROM t;"""
    append(tmp_path / "t.csv", "1\n2\n2\n")
    job.start(script, split + was_split)
    await_table(tmp_path / "counts", (2, 3))
    assert ("was not split" in job.go_on(script, split + "true")) == (was_split == "false")
    append(tmp_path / "t.csv", "1\n3\n")
    await_table(tmp_path / "counts", (3, 5))


@in_every_way
def test_another_time_zone_drops_the_state_that_depends_on_it(job, tmp_path):
    script = f"""{OFTEN} {file_table("t", "ms BIGINT", tmp_path / "t.csv", more=FOLLOWED)}
        {sink(tmp_path, "hours", "hour_text STRING, n BIGINT")}
        INSERT INTO hours SELECT h, COUNT(*) FROM (SELECT DATE_FORMAT(TO_TIMESTAMP_LTZ(ms, 3), 'HH') AS h FROM t)
        GROUP BY h;"""
    append(tmp_path / "t.csv", f"{9 * HOUR}\n{9 * HOUR}\n")
    job.start(script, "--set=table.local-time-zone=UTC")
    await_table(tmp_path / "hours", ("09", 2))
    job.go_on(script, "--set=table.local-time-zone=Asia/Tokyo", ALLOW)
    append(tmp_path / "t.csv", "0\n")
    await_table(tmp_path / "hours", ("09", 2), ("09", 1))


@in_every_way
def test_a_change_log_goes_on_without_its_order_and_cannot_regain_it(job, tmp_path):
    log = tmp_path / "orders.json"
    append(log, event(None, (1, "north", 500)) + event(None, (2, "north", 40)) + event(None, (3, "north", 3)))
    job.start(totals(tmp_path))
    await_table(tmp_path / "totals", ("north", 543))
    job.go_on("SET 'table.exec.source.cdc-events-duplicate' = 'false';" + totals(tmp_path))
    append(log, event((1, "north", 500), (1, "north", 600)))
    await_table(tmp_path / "totals", ("north", 643))
    with pytest.raises(Refused, match=ALLOW):
        job.go_on(totals(tmp_path), ORDERED)
    for gone, total in (((2, "north", 40), 603), ((3, "north", 3), 600)):
        assert "as they come" in job.go_on(totals(tmp_path))
        append(log, event(gone, None))
        await_table(tmp_path / "totals", ("north", total))


@in_every_way
def test_a_ttl_applies_to_the_state_that_exists(job, tmp_path):
    log = tmp_path / "orders.json"
    append(log, event(None, (1, "north", 500)))
    job.start(totals(tmp_path), UNORDERED, "--set=table.exec.state.ttl=1h")
    await_table(tmp_path / "totals", ("north", 500))
    job.go_on(totals(tmp_path), "--set=table.exec.state.ttl=1ms")
    job.go_on(totals(tmp_path))
    append(log, event(None, (2, "north", 40)))
    await_table(tmp_path / "totals", ("north", 500), ("north", 40))


def test_a_state_directory_takes_an_edit_after_a_crash(tmp_path):
    log, state = tmp_path / "orders.json", ["--state-dir", tmp_path / "state"]
    append(log, event(None, (1, "north", 500)))
    with LiveJob(tmp_path, totals(tmp_path), *state):
        await_table(tmp_path / "totals", ("north", 500))
    append(log, event(None, (2, "north", 40)))
    with LiveJob(tmp_path, totals(tmp_path, "GROUP BY shop HAVING COUNT(*) > 0"), *state, ALLOW) as run:
        await_table(tmp_path / "totals", ("north", 540))
        assert "COUNT(*) is added" in run.errors.read_text()


def test_a_state_directory_keeps_each_job_in_its_place(tmp_path):
    def run(script):
        return weir("run", "--state-dir", tmp_path / "state", "-", script=script)

    append(tmp_path / "t.csv", "1\n")
    tables = OFTEN + file_table("t", "v INT", tmp_path / "t.csv", more=FOLLOWED) + sink(tmp_path, "copy", "v INT")
    first, second = "SELECT 1 + 1;", "INSERT INTO copy TABLE t;"
    with LiveJob(tmp_path, tables + first + second, "--state-dir", tmp_path / "state"):
        await_table(tmp_path / "copy", (1,))
    for jobs, cause in [
        ("SELECT 1 + 2;" + second, "is not the one that has finished"),
        (second, "is not the one that has finished"),
        (first + "SHOW TABLES;" + second, "which has not finished"),
        (first, "which has not finished"),
    ]:
        done = run(tables + jobs)
        assert done.returncode == 2 and cause in done.stderr, jobs
    append(tmp_path / "t.csv", "2\n")
    with LiveJob(tmp_path, tables + "SELECT 1 + 1 AS two;" + second, "--state-dir", tmp_path / "state"):
        await_table(tmp_path / "copy", (1,), (2,))


def test_a_state_directory_knows_a_finished_job_that_followed_its_state(tmp_path):
    def run(*flags):
        script = totals(tmp_path).replace(f", {FOLLOWED}", "")
        return weir("run", "--state-dir", tmp_path / "state", *flags, "-", script=script)

    append(tmp_path / "orders.json", "".join(event(None, (key, "north", 1)) for key in range(10)))
    assert run(UNORDERED, "--set=drill.crash-after-rows=5", "--set=restart-strategy.type=none").returncode == 1
    assert "as they come" in said(run())
    assert "has already finished" in said(run())
