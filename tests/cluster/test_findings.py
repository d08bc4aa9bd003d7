"""Each kind of finding, brought about on a real cluster."""

import re
import shutil
import subprocess
from pathlib import Path

from tests.support.live_job import append
from tests.support.programs import file_table, sequence_table, wait_until
from tests.support.slow_reader import SlowReader

TIMED = "ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts"
PER_SECOND = (
    "SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end"
)


def latest_by(key):
    return f"""SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY PROCTIME() DESC) AS n FROM t)
        WHERE n = 1"""


def await_no_finding(cluster, job):
    cluster.await_status(job, lambda status: not status["findings"], "the finding to go")


def test_a_slow_sink_is_the_bottleneck_and_not_what_it_is_chained_to(cluster):
    worker = cluster.start_worker("a", 2, stdout=subprocess.PIPE)
    reader = SlowReader([worker.process], 2000)
    script = sequence_table("t", None, 20_000, "k AS id % 1000")
    script += "CREATE TABLE slow (id BIGINT) WITH ('connector' = 'print');"
    job = cluster.submit(script + f"INSERT INTO slow SELECT id FROM ({latest_by('k')})")
    finding = cluster.await_finding(job, "BOTTLENECK")
    assert finding["operator"].startswith("Sink") and "slow" in finding["operator"]
    assert "waits for it" in finding["message"] and "speed up what table 'slow'" in finding["message"]
    assert "BOTTLENECK: Sink" in cluster.run("status", job).stdout
    reader.rate = None
    await_no_finding(cluster, job)


def test_several_slow_sinks_in_one_task_are_all_named(cluster, db):
    cluster.start_worker("a")
    body = "BEGIN PERFORM pg_sleep(0.05); RETURN NULL; END"
    db.run(f"CREATE FUNCTION dawdle() RETURNS trigger AS '{body}' LANGUAGE plpgsql")
    names, script = ("a", "b", "c"), sequence_table("t", None)
    for name in names:
        db.run(f"CREATE TABLE {name} (id BIGINT)")
        db.run(f"CREATE TRIGGER slow AFTER INSERT ON {name} EXECUTE FUNCTION dawdle()")
        script += db.table(name, "id BIGINT", {"sink.delivery-guarantee": "at-least-once"})
    inserts = "".join(f"INSERT INTO {name} TABLE t;" for name in names)
    job = cluster.submit(f"{script} EXECUTE STATEMENT SET BEGIN {inserts} END", 1)
    findings = cluster.await_status(job, lambda status: len(status["findings"]) == len(names), "all sinks")["findings"]
    sinks = {f"Sink({name})" for name in names}
    assert {(finding["kind"], finding["operator"]) for finding in findings} == {("BOTTLENECK", sink) for sink in sinks}
    assert all(sink in finding["message"] for sink in sinks for finding in findings)
    cluster.ask("cancel", job)


def test_a_costly_expression_is_the_bottleneck(cluster):
    cluster.start_worker("a")
    script = sequence_table("t", None) + "SELECT id FROM t WHERE SHA512(REPEAT(CAST(id AS STRING), 200)) = 'never'"
    job = cluster.submit(script, parallelism=1)
    finding = cluster.await_finding(job, "BOTTLENECK")
    assert finding["operator"].startswith("Calc")
    assert f"weir rescale {job}" in finding["message"]


def test_skew_names_the_subtask_and_its_key(cluster):
    for name in "ab":
        cluster.start_worker(name, 2)
    key = "k AS CASE WHEN id % 10 < 8 THEN '東京' ELSE CAST(id % 500 AS STRING) END"
    job = cluster.submit(sequence_table("t", None, 10_000, key) + latest_by("k"), parallelism=4)
    finding = cluster.await_finding(job, "SKEW")
    [operator] = (op for op in cluster.ask("status", job)["operators"] if op["uid"] == finding["operator_uid"])
    hottest = max(operator["subtasks"], key=lambda subtask: subtask["rows_in"])
    assert finding["message"].startswith(f"Subtask {hottest['subtask']} of {operator['name']}")
    assert "hottest keys are '東京'" in finding["message"]


def test_a_quiet_file_stalls_the_watermark(cluster, tmp_path):
    cluster.start_worker("a", 4)
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/ahead.csv").write_text("1000\n90000\n")
    (tmp_path / "logs/quiet.csv").write_text("2000\n")
    following = "'source.monitor-interval' = '50ms', 'source.on-change' = 'append'"
    table = file_table("t", f"id BIGINT, {TIMED}", tmp_path / "logs", more=following)
    # The plan keeps the watermark for a partitioned sink, though this one has no use for it.
    parts = file_table("parts", "ts TIMESTAMP_LTZ(3), id BIGINT", tmp_path / "parts")
    copy = parts.replace(") WITH", ") PARTITIONED BY (id) WITH") + "INSERT INTO parts SELECT ts, id FROM t"
    timeless = cluster.submit(table + copy)
    cluster.await_status(timeless, lambda status: status["rows_read"] == 3, "the rows")
    job = cluster.submit(table + PER_SECOND)
    finding = cluster.await_finding(job, "WATERMARK_STALLED")
    assert cluster.ask("status", timeless)["findings"] == []
    assert finding["operator"].startswith("Source")
    assert "quiet.csv" in finding["message"] and "ahead.csv" not in finding["message"]
    assert "table.exec.source.idle-timeout" in finding["message"]
    append(tmp_path / "logs/quiet.csv", "90000\n")
    await_no_finding(cluster, job)


def test_only_the_source_furthest_behind_is_blamed_even_in_a_statement_set(cluster, tmp_path):
    cluster.start_worker("a", 2)
    script = ""
    for name, time in (("behind", 1000), ("middle", 5000), ("ahead", 9000)):
        (tmp_path / name).write_text(f"{time}\n")
        following = "'source.monitor-interval' = '50ms', 'source.on-change' = 'append'"
        script += file_table(name, f"id BIGINT, {TIMED}", tmp_path / name, more=following)
    script += f"""CREATE VIEW t AS TABLE behind UNION ALL TABLE middle UNION ALL TABLE ahead;
        CREATE TABLE sink (n BIGINT) WITH ('connector' = 'blackhole');
        EXECUTE STATEMENT SET BEGIN INSERT INTO sink {PER_SECOND}; INSERT INTO sink SELECT id FROM ahead; END"""
    job = cluster.submit(script)
    assert "other input is at 1970-01-01 00:00:09" in cluster.await_finding(job, "WATERMARK_STALLED")["message"]
    assert [finding["operator"] for finding in cluster.ask("status", job)["findings"]] == ["Source(behind)"]


def test_skew_of_combined_rows(cluster):
    cluster.start_worker("a", 4)
    key = "k AS CASE WHEN id % 100 < 99 THEN 'hot' ELSE CAST(id AS STRING) END"
    job = cluster.submit(sequence_table("t", None, 1000, key) + "SELECT k, COUNT(*) FROM t GROUP BY k", parallelism=4)
    assert "'hot'" in cluster.await_finding(job, "SKEW")["message"]


def test_state_that_nothing_frees_is_growing(cluster):
    cluster.start_worker("a", 2)
    select = "SELECT n, COUNT(*) FROM (SELECT COUNT(*) AS n FROM t GROUP BY id) GROUP BY n"
    expiring = cluster.submit(sequence_table("t", None, 2000) + select, 1, {"table.exec.state.ttl": "1h"})
    job = cluster.submit(sequence_table("t", None, 2000) + select, 1)
    finding = cluster.await_finding(job, "STATE_GROWING")
    assert cluster.ask("status", expiring)["findings"] == []
    status = cluster.ask("status", job)
    assert finding["operator_uid"] == max(status["operators"], key=lambda op: op["state_entries"])["uid"]
    assert len([each for each in status["findings"] if each["kind"] == "STATE_GROWING"]) == 1
    assert re.search(r"grows by [\d.,k]+ entries a second.*no TTL.*table.exec.state.ttl", finding["message"])


def test_checkpoints_fail_while_their_directory_is_unusable(cluster):
    cluster.start_worker("a", 2)
    options = {
        "execution.checkpointing.interval": "300ms",
        "execution.checkpointing.tolerable-failed-checkpoints": 10_000,
    }
    job = cluster.submit(sequence_table("t", None, 1000, "k AS id % 10") + latest_by("k"), options=options)
    status = cluster.await_status(job, lambda status: status["checkpoints"]["completed"], "a checkpoint")
    state = Path(status["checkpoints"]["directory"]) / "state"

    def block():
        shutil.rmtree(state, ignore_errors=True)
        if not state.exists():
            state.touch()
        return state.is_file()

    wait_until(block, "a file in the directory's place")
    finding = cluster.await_finding(job, "CHECKPOINTS_FAILING")
    assert str(state) in finding["message"] and "No output is committed" in finding["message"]


def test_late_rows(cluster, tmp_path):
    cluster.start_worker("a", 2)
    (tmp_path / "t.csv").write_text("1000\n9000\n2000\n3000\n")
    exact = "'scan.watermark.emit.strategy' = 'on-event'"
    # A second reader would hold time back until it has found that it has no file.
    job = cluster.submit(file_table("t", f"id BIGINT, {TIMED}", tmp_path / "t.csv", more=exact) + PER_SECOND, 1)
    [finding] = cluster.await_end(job)["findings"]
    assert finding["kind"] == "LATE_ROWS" and finding["operator"].startswith("Window")
    assert "2 late rows" in finding["message"] and "late-rows.path" in finding["message"]


def test_bad_rows(cluster, tmp_path):
    cluster.start_worker("a", 2)
    (tmp_path / "t.csv").write_text("1\ntwo\n3\n")
    table = file_table("t", "id INT", tmp_path / "t.csv", more=f"'dead-letter.path' = '{tmp_path}/dead'")
    [finding] = cluster.await_end(cluster.submit(table + "SELECT * FROM t"))["findings"]
    assert finding["kind"] == "BAD_ROWS" and finding["operator"].startswith("Source")
    assert "1 bad row," in finding["message"] and f"{tmp_path}/dead" in finding["message"]


def test_a_restart_loop_names_its_cause(cluster, tmp_path):
    cluster.start_worker("a")
    # A file in the place of a partition's directory fails each commit.
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/part=1").touch()
    parts = file_table("parts", "id BIGINT, part INT", tmp_path / "parts")
    script = sequence_table("t", None, 100) + parts.replace(") WITH", ") PARTITIONED BY (part) WITH")
    options = {
        "execution.checkpointing.interval": "50ms",
        "restart-strategy.type": "fixed-delay",
        "restart-strategy.fixed-delay.attempts": 1000,
        "restart-strategy.fixed-delay.delay": "50ms",
    }
    job = cluster.submit(script + "INSERT INTO parts SELECT id, 1 FROM t", 1, options)
    finding = cluster.await_finding(job, "RESTART_LOOP")
    assert finding["operator"] == "Sink(parts)" and "part=1" in finding["message"]


def test_a_watermark_far_ahead_names_its_row_even_after_a_restart(cluster, tmp_path):
    worker = cluster.start_worker("a")
    year_2100 = 4_102_444_800_000
    (tmp_path / "t.csv").write_text(f"1000,early\n{year_2100},culprit\n{year_2100 + 1},follower\n")
    following = "'source.monitor-interval' = '50ms', 'source.on-change' = 'append'"
    table = file_table("t", f"id BIGINT, who STRING, {TIMED}", tmp_path / "t.csv", more=following)
    job = cluster.submit(table + PER_SECOND + ", who", 1)
    [finding] = cluster.await_status(job, lambda status: "the row" in str(status["findings"]), "the row")["findings"]
    assert finding["kind"] == "WATERMARK_AHEAD"
    assert all(part in finding["message"] for part in ("2100-01-01", "who = culprit", "t.csv"))
    cluster.ask("savepoint", job, tmp_path / "savepoints")
    worker.kill()
    cluster.start_worker("b")
    cluster.await_status(job, lambda status: status["attempt"] == 2 and status["operators"][0]["subtasks"], "a restart")
    assert "who = culprit" in cluster.await_finding(job, "WATERMARK_AHEAD")["message"]


def test_a_json_field_is_missing_until_any_record_has_it(cluster, tmp_path):
    cluster.start_worker("a", 2)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.json").write_text('{"userId": 1, "bid": {"prize": 2}, "note": null, "rates": 1, "gone": null}\n')
    (tmp_path / "in/b.json").write_text('{"userId": 2, "rare": 1}\n')
    columns = "user_id INT, bid ROW<price INT>, note STRING, rare INT, rate INT, rates INT, gone ROW<x INT>, unread INT"
    following = "'source.monitor-interval' = '50ms', 'source.on-change' = 'append'"
    table = file_table("t", columns, tmp_path / "in", "json", following)
    job = cluster.submit(table + "SELECT user_id, bid.price, note, rare, rate, gone.x FROM t")

    def names(status):
        return [re.findall("'(.*?)'", finding["message"]) for finding in status["findings"]]

    expected = [["user_id", "userId", "bid.price", "prize", "rate"]]
    cluster.await_status(job, lambda status: names(status) == expected, "the fields")
    append(tmp_path / "in/b.json", '{"user_id": 3, "bid": {"price": null}, "rate": 1}\n')
    await_no_finding(cluster, job)
    cluster.ask("rescale", job, 1)
    append(tmp_path / "in/a.json", "{}\n")
    cluster.await_status(job, lambda status: status["rows_read"] == 4, "the last row")
    cluster.ask("stop", job)
    assert cluster.ask("status", job)["findings"] == []


def test_healthy_jobs_have_no_findings_and_quiet_logs(cluster):
    for name in "ab":
        cluster.start_worker(name, 3)
    table = sequence_table("t", 14_000, 1000, f"k AS id % 100, {TIMED}")
    options = {"execution.checkpointing.interval": "1s"}
    jobs = [
        cluster.submit(table + PER_SECOND + ", k", options=options),
        cluster.submit(table + "SELECT k, COUNT(*) FROM t GROUP BY k", options=options),
        cluster.submit(table + "SELECT DISTINCT id FROM t", options=options),
    ]

    def all_ended():
        statuses = cluster.ask("list")
        assert [status["findings"] for status in statuses] == [[]] * len(jobs)
        return all(status["ended"] for status in statuses)

    wait_until(all_ended, "the jobs' end")
    for daemon in cluster.daemons:
        lines = daemon.log.read_text().splitlines()
        assert len(lines) < 20 and all(" info: " in line for line in lines), lines
