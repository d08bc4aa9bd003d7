"""A job that has failed or stopped goes on, under its id or from its checkpoint, as if nothing had happened."""

import shutil
from collections import Counter

import pytest

from tests.cluster.changing_job import OPTIONS, await_rows, drain_and_check, script
from tests.support.kafka import EXACTLY_ONCE, id_messages
from tests.support.programs import committed_lines, file_table, sequence_table, wait_until, weir

COUNT = 3000
POISON = 1500
FAILS = f"100 / (id - {POISON}) < 1000"
MENDED = f"id = {POISON} OR 100 / NULLIF(id - {POISON}, 0) < 1000"


def succeeds(cluster, *arguments, script=""):
    done = cluster.run(*arguments, script=script)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("how", ["resume", "directory", "file", "elsewhere"])
def test_pending_output_of_every_sink_is_written_once(cluster, tmp_path, kafka, db, how):
    topic = kafka.topic()
    db.run("CREATE TABLE appended (id BIGINT); CREATE TABLE counts (k BIGINT PRIMARY KEY, n BIGINT)")

    def job(condition):
        return f"""
            {sequence_table("numbers", COUNT, 2000)}
            {file_table("files", "id BIGINT", tmp_path / "files", more="'sink.rolling-policy.rollover-interval'='1 h'")}
            {kafka.table("messages", "id BIGINT", topic, EXACTLY_ONCE)}
            {db.table("appended", "id BIGINT")}
            {db.table("counts", "k BIGINT, n BIGINT, PRIMARY KEY (k) NOT ENFORCED")}
            CREATE VIEW passed AS SELECT id FROM numbers WHERE {condition};
            EXECUTE STATEMENT SET BEGIN
              INSERT INTO files SELECT id FROM passed;
              INSERT INTO messages SELECT id FROM passed;
              INSERT INTO appended SELECT id FROM passed;
              INSERT INTO counts SELECT id % 3, COUNT(*) FROM passed GROUP BY id % 3;
            END;"""

    cluster.start_worker("a", 3)
    first = cluster.submit(job(FAILS), 2, OPTIONS)
    failed = cluster.await_end(first)
    assert failed["state"] == "FAILED" and failed["checkpoints"]["completed"] > 0, failed
    directory = failed["checkpoints"]["directory"]
    if how == "resume":
        succeeds(cluster, "resume", first[:8], "-", "-p", 3, script=job(MENDED))
        assert cluster.await_end(first)["state"] == "FINISHED"
    elif how == "elsewhere":
        done = weir("run", "--from-savepoint", directory, "-", script=job(MENDED))
        assert done.returncode == 0, done.stderr
    else:
        path = directory if how == "directory" else f"{directory}/checkpoint-{failed['checkpoints']['latest_id']}"
        succeeds(cluster, "submit", "--from-savepoint", path, "-p", 3, "-", script=job(MENDED))

    assert sorted(map(int, committed_lines(tmp_path / "files"))) == list(range(COUNT))
    assert not list((tmp_path / "files").glob(".*"))
    assert kafka.ids(topic) == list(range(COUNT))
    assert db.rows("appended") == Counter((number,) for number in range(COUNT))
    assert db.rows("counts") == Counter((key, COUNT // 3) for key in range(3))


def test_a_stopped_job_goes_on_from_its_savepoint(cluster, tmp_path):
    cluster.start_worker("a", 3)
    job = cluster.submit(script(tmp_path), 2, OPTIONS | {"pipeline.name": "windows"})
    directory = await_rows(cluster, job)["checkpoints"]["directory"]
    assert "has not ended" in cluster.run("resume", job).stderr
    cluster.await_status(job, lambda status: status["checkpoints"]["completed"], "a checkpoint")
    beside = cluster.run("submit", "-d", "--from-savepoint", directory, "-", script=script(tmp_path))
    assert beside.returncode == 2 and "has not ended" in beside.stderr

    savepoint = cluster.ask("stop", "windows", tmp_path / "stops")["savepoint"]
    shutil.move(savepoint, tmp_path / "moved")
    refused = cluster.run("resume", "windows")
    assert refused.returncode == 2 and "put it back" in refused.stderr
    shutil.move(tmp_path / "moved", savepoint)
    assert "give its script" in cluster.run("resume", "windows", "--set=table.exec.state.ttl=1h").stderr
    succeeds(cluster, "resume", "windows", "-p", 3, "--set=execution.checkpointing.interval=50ms")
    shutil.rmtree(savepoint)
    assert cluster.ask("status", job)["parallelism"] == 3
    drain_and_check(cluster, job, tmp_path)
    assert "nothing to go on from" in cluster.run("resume", job).stderr


def test_a_job_that_fails_before_any_checkpoint_keeps_where_it_began(cluster, tmp_path, kafka):
    topic = kafka.topic()
    kafka.write(topic, id_messages([-1]))

    def job(column):
        source = kafka.table("messages", "id BIGINT", topic, {"scan.startup.mode": "latest-offset"})
        sink = file_table("files", "n BIGINT", tmp_path / "files")
        return f"{source}{sink}INSERT INTO files SELECT {column} FROM messages;"

    cluster.start_worker("a")
    first = cluster.submit(job("6 / id"), 1, {"execution.checkpointing.interval": "1h"})
    cluster.await_status(first, lambda status: status["state"] == "RUNNING", "its start")
    kafka.write(topic, id_messages([1, 0, 2]))
    assert cluster.await_end(first)["checkpoints"]["completed"] == 0
    cluster.run("resume", first)
    assert cluster.await_end(first)["attempt"] == 2
    succeeds(cluster, "resume", first, "-", "--set=execution.checkpointing.interval=50ms", script=job("id"))
    wait_until(lambda: sorted(committed_lines(tmp_path / "files")) == ["0", "1", "2"], "the rows since its start")


@pytest.mark.parametrize("more", ["", "'source.monitor-interval' = '10 ms'"])
def test_a_file_that_failed_the_job_at_once_can_be_mended(cluster, tmp_path, more):
    source = tmp_path / "in" / "a.csv"
    source.parent.mkdir()
    source.write_text("1\ntwo\n3\n")
    tables = file_table("numbers", "n INT", source.parent, more=more) + file_table("files", "n INT", tmp_path / "files")
    cluster.start_worker("a")
    hourly = {"execution.checkpointing.interval": "1h"}
    job = cluster.submit(tables + "INSERT INTO files SELECT n FROM numbers;", 1, hourly)
    assert cluster.await_end(job)["state"] == "FAILED"
    source.write_text("1\n2\n3\n")
    succeeds(cluster, "resume", job, "--set=execution.checkpointing.interval=50ms")
    wait_until(lambda: sorted(committed_lines(tmp_path / "files")) == ["1", "2", "3"], "the mended rows")
