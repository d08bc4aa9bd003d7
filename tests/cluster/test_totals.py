"""A job's counts over its attempts, and what counts as dropped."""

import re

import pytest

from tests.support.live_job import append
from tests.support.programs import file_table, in_attempt, rows_read, sequence_table, wait_until, weir
from tests.support.prometheus import scrape, values

TIMED = "ms BIGINT, n INT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
FOLLOWED = "'source.monitor-interval' = '20ms', 'source.on-change' = 'append', 'csv.ignore-parse-errors' = 'true'"
TUMBLING = "FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end"


def totals(status):
    late, bad = (sum(op[count] for op in status["operators"]) for count in ("late_rows", "bad_rows"))
    return status["rows_read"], late, bad, status["dropped_rows"]


class Feed:
    """A job that gets rounds of three rows, of which one is late and one has a bad field."""

    def __init__(self, cluster, home, options):
        self.cluster, self.source, self.rounds, self.counters = cluster, home / "t.csv", 0, {}
        self.source.touch()
        self.options = options
        self.job = cluster.submit(self.script("SUM(6 / n)"), 1, options)

    def script(self, calls, more=""):
        sink = "CREATE TABLE sink (n BIGINT) WITH ('connector' = 'blackhole');"
        table = file_table("t", TIMED, self.source, more=FOLLOWED + more)
        return f"{table} {sink} INSERT INTO sink SELECT {calls} {TUMBLING}"

    def status(self):
        """Also checks that no counter has gone back."""
        page = scrape(self.cluster.coordinator)
        counters = {series: value for series, value in page.items() if "_total{" in series}
        assert not {series for series, value in counters.items() if value < self.counters.get(series, 0)}
        self.counters |= counters
        return self.cluster.ask("status", self.job)

    def await_status(self, holds, what):
        return wait_until(lambda: holds(status := self.status()) and status, what)

    def expected(self):
        return 3 * self.rounds, self.rounds, self.rounds, self.rounds

    def add_round(self):
        self.rounds += 1
        append(self.source, f"{self.rounds * 10_000},1\n0,1\n{self.rounds * 10_000},bad\n")
        self.await_status(lambda status: totals(status) == self.expected(), "the round")


def test_totals_survive_and_count_no_row_twice(web_cluster, tmp_path):
    cluster = web_cluster
    worker = cluster.start_worker("a", 2)
    feed = Feed(cluster, tmp_path, {"execution.checkpointing.interval": "1h"})
    feed.add_round()
    cluster.ask("savepoint", feed.job, tmp_path / "savepoints")
    feed.add_round()

    worker.kill()
    down = feed.await_status(lambda status: status["waiting"], "the loss")
    assert totals(down) == feed.expected()
    assert {"LATE_ROWS", "BAD_ROWS"} <= {finding["kind"] for finding in down["findings"]}
    source = down["operators"][0]
    later = feed.await_status(lambda s: s["operators"][0]["watermark_lag_ms"] > source["watermark_lag_ms"], "more lag")
    assert later["operators"][0]["watermark"] == source["watermark"] == 20_000
    cluster.start_worker("b", 2)
    replayed = feed.await_status(lambda status: status["attempt"] == 2 and rows_read(status) == 3, "the replay")
    assert totals(replayed) == feed.expected()
    feed.add_round()

    cluster.coordinator.kill()
    cluster.start_coordinator()
    feed.await_status(lambda status: status["attempt"] == 3 and totals(status) == feed.expected(), "the replay")
    feed.await_status(lambda _: values(scrape(cluster.coordinator), "weir_job_rows_read_total") == [9], "the counters")

    for parallelism in (2, 1):
        cluster.ask("rescale", feed.job, parallelism)
        assert totals(feed.status()) == feed.expected()
    feed.add_round()

    # Rows that were dropped stay so, though later ones are kept.
    keeping = feed.script("SUM(6 / n) + 1", f", 'late-rows.path' = '{tmp_path}/late'")
    done = cluster.run("upgrade", feed.job, "-", script=keeping)
    assert done.returncode == 0, done.stderr
    append(feed.source, "0,1\n")
    feed.await_status(lambda status: status["attempt"] > 5 and rows_read(status) == 1, "the last row")
    cluster.ask("stop", feed.job)
    cluster.ask("resume", feed.job)
    assert totals(feed.status()) == (13, 5, 4, 4)
    cluster.ask("stop", feed.job)
    assert totals(feed.status()) == (13, 5, 4, 4)
    text = cluster.run("status", feed.job).stdout
    assert "4 late rows dropped, 1 late row set aside, 4 bad fields read as NULL" in text


def test_totals_go_on_when_a_failed_job_is_resumed(web_cluster, tmp_path):
    cluster = web_cluster
    cluster.start_worker("a")
    feed = Feed(cluster, tmp_path, {"execution.checkpointing.interval": "1h"})
    feed.add_round()
    cluster.ask("savepoint", feed.job, tmp_path / "savepoints")
    feed.add_round()
    append(feed.source, "20000,0\n")
    feed.await_status(lambda status: status["state"] == "FAILED", "the failure")
    done = cluster.run("resume", "--allow-dropped-state", feed.job, "-", script=feed.script("SUM(6 / NULLIF(n, 0))"))
    assert done.returncode == 0, done.stdout + done.stderr
    feed.await_status(lambda status: status["attempt"] == 2 and rows_read(status) == 4, "the replay")
    cluster.ask("stop", feed.job)
    assert totals(feed.status()) == (7, 2, 2, 2)


def test_a_job_that_crashed_in_full_flow_ends_with_exact_totals(cluster):
    worker = cluster.start_worker("a", 2)
    script = sequence_table("t", 3000, 2000) + "SELECT id FROM t WHERE id % 3 = 0"
    job = cluster.submit(script, 2, {"execution.checkpointing.interval": "300ms"})
    cluster.await_status(job, lambda status: status["checkpoints"]["completed"] and rows_read(status), "a checkpoint")
    worker.kill()
    cluster.start_worker("b", 2)
    status = cluster.await_end(job)
    assert (status["rows_read"], status["operators"][-1]["rows_in"]) == (3000, 1000)
    assert in_attempt(status, -1, "rows_in") < 1000


HOPPING = """SELECT * FROM (SELECT ms, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY ms) AS place
    FROM HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '2' SECOND)) WHERE place <= 5"""
LENIENT = "'csv.ignore-parse-errors' = 'true'"


@pytest.mark.parametrize(
    ("rows", "option", "select", "dropped", "said"),
    [
        ("9000,1\n0,1\n", "", f"SELECT COUNT(*) {TUMBLING}", 1, "1 late row dropped"),
        ("9000,1\n0,1\n", "'late-rows.path' = '{}'", f"SELECT COUNT(*) {TUMBLING}", 0, "1 late row set aside"),
        ("9000,1\n8500,1\n", "", HOPPING, 0, "1 late row left out of a closed window"),
        ("1,x\n2\n3,3,3\n", LENIENT, "SELECT n FROM t", 1, "1 bad row dropped, 2 bad fields read as NULL"),
        ("1,x\n2,2\n", "'dead-letter.path' = '{}'", "SELECT n FROM t", 0, "1 bad row set aside"),
    ],
    ids=["late", "late and kept", "late for one window", "bad", "bad and kept"],
)
def test_only_lost_rows_count_as_dropped(cluster, tmp_path, rows, option, select, dropped, said):
    cluster.start_worker("a")
    (tmp_path / "t.csv").write_text(rows)
    script = file_table("t", TIMED, tmp_path / "t.csv", more=option.format(tmp_path / "aside")) + select
    done = cluster.run("submit", "-p1", "-", script=script)
    assert done.stderr.endswith(f"; {said}\n") and ("dropped" in done.stderr) == (dropped > 0)
    [job] = cluster.ask("list")
    assert job["dropped_rows"] == dropped
    assert any("dropped" in finding["message"] for finding in job["findings"]) == (dropped > 0)


def test_bad_json_fields_and_rows_are_told_apart(tmp_path):
    (tmp_path / "t.json").write_text('{"n": "x"}\n{"n": 2}\nnonsense\n')
    table = file_table("t", "n INT", tmp_path / "t.json", "json", "'json.ignore-parse-errors' = 'true'")
    assert weir("run", "-", script=table + "TABLE t").stderr.endswith("; 1 bad row dropped, 1 bad field read as NULL\n")


@pytest.mark.parametrize(("join", "dropped"), [("JOIN", 1), ("LEFT JOIN", 0)])
def test_a_late_row_that_an_outer_join_emits_is_not_dropped(cluster, tmp_path, join, dropped):
    cluster.start_worker("a")
    script = ""
    for name in "lr":
        (tmp_path / name).write_text("90000,1\n")
        script += file_table(name, TIMED, tmp_path / name, more=FOLLOWED)
    script += f"SELECT l.ms FROM l {join} r ON l.n = r.n AND l.ts BETWEEN r.ts AND r.ts + INTERVAL '1' SECOND"
    job = cluster.submit(script, 1)
    cluster.await_status(job, lambda status: status["operators"][-1]["watermark"], "the join's watermark")
    append(tmp_path / "l", "0,1\n")
    assert totals(cluster.await_status(job, lambda status: totals(status)[1], "the late row")) == (3, 1, 0, dropped)


def test_status_numbers_operators_as_explain_does(cluster):
    script = sequence_table("a", 1) + sequence_table("b", 1) + "SELECT COUNT(*) FROM a JOIN b ON a.id = b.id % 2"
    job = cluster.submit(script)
    explained = sorted(re.findall(r"^  #(\d+) (\w+)", weir("explain", "-", script=script).stdout, re.M))
    assert len(explained) > 4
    assert re.findall(r"^\| #(\d+) (\w+)", cluster.run("status", job).stdout, re.M) == explained
    operators = cluster.ask("status", job)["operators"]
    assert [(str(op["number"]), op["name"].split("(")[0]) for op in operators] == explained
