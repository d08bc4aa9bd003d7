"""`weir apply` makes the job of a name run a script, however often and however many at once."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.cluster.changing_job import OPTIONS, await_rows, drain_and_check, script
from tests.support.postgresql import followed
from tests.support.programs import committed_lines, file_table, sequence_table, set_flags

SPARE = "CREATE TABLE spare (n BIGINT) WITH ('connector' = 'blackhole');"


def edited(home, column):
    return script(home, SPARE, f"INSERT INTO spare SELECT {column} FROM numbers;")


def apply(cluster, text, *flags):
    done = cluster.run("apply", "orders", "-", "-p", 2, "--format=json", *set_flags(OPTIONS), *flags, script=text)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def race(cluster, *texts):
    with ThreadPoolExecutor(len(texts)) as pool:
        return sorted(report["action"] for report in pool.map(lambda text: apply(cluster, text), texts))


def test_each_change_is_made_once(cluster, tmp_path):
    cluster.start_worker("a", 4)
    first = script(tmp_path)
    assert apply(cluster, first, "--dry-run")["action"] == "submit"
    assert race(cluster, *[first] * 4) == ["nothing"] * 3 + ["submit"]
    job = await_rows(cluster, "orders")["id"]
    assert apply(cluster, "-- Only a comment is new.\n" + first) == {"action": "nothing", "job": job, "plan": []}
    retry = cluster.run("submit", "-d", "--set=pipeline.name=orders", "-", script=first)
    assert retry.returncode == 2 and job in retry.stderr

    second = edited(tmp_path, "id")
    assert "new" in [change["change"] for change in apply(cluster, second, "--dry-run")["plan"]]
    assert cluster.ask("status", job)["attempt"] == 1
    assert race(cluster, *[second] * 4) == ["nothing"] * 3 + ["upgrade"]
    assert race(cluster, edited(tmp_path, "id + 1"), edited(tmp_path, "id + 2")) == ["upgrade"] * 2
    assert cluster.ask("status", job)["attempt"] == 4

    cluster.ask("stop", "orders")
    assert race(cluster, *[second] * 3) == ["nothing"] * 2 + ["resume"]
    assert len(cluster.ask("list")) == 1
    drain_and_check(cluster, job, tmp_path)


def test_a_script_that_cannot_start_or_loses_state_leaves_the_job_alone(cluster, tmp_path):
    cluster.start_worker("a", 2)
    job = apply(cluster, script(tmp_path))["job"]
    failing = cluster.run("apply", "orders", "-", script=edited(tmp_path, "1 / (id - id)"))
    assert failing.returncode == 1 and "the old one goes on" in failing.stderr
    lossy = cluster.run("apply", "orders", "-", script=script(tmp_path).replace("'1' SECOND)", "'2' SECOND)"))
    assert lossy.returncode == 2 and "--allow-dropped-state" in lossy.stderr
    assert apply(cluster, script(tmp_path))["action"] == "nothing"
    drain_and_check(cluster, job, tmp_path)


def test_a_job_that_has_finished_is_run_again_only_if_it_changes(cluster, tmp_path):
    def job(count):
        tables = sequence_table("numbers", count) + file_table("files", "id BIGINT", tmp_path / "files")
        return tables + "INSERT INTO files SELECT id FROM numbers;"

    cluster.start_worker("a", 2)
    assert race(cluster, *[job(2)] * 3) == ["nothing"] * 2 + ["submit"]
    cluster.await_end("orders")
    cluster.coordinator.kill()
    cluster.start_coordinator()
    assert apply(cluster, job(2))["action"] == "nothing"
    assert apply(cluster, job(1))["action"] == "submit"
    cluster.await_end("orders")
    assert sorted(committed_lines(tmp_path / "files")) == ["0", "0", "1"]


def test_a_savepoint_serves_the_first_time_and_a_cancelled_job_starts_anew(cluster, tmp_path):
    cluster.start_worker("a", 2)
    old = cluster.submit(script(tmp_path), 2, OPTIONS)
    await_rows(cluster, old)
    flags = ["--from-savepoint", cluster.ask("stop", old)["savepoint"]]
    job = apply(cluster, script(tmp_path), *flags)["job"]
    assert apply(cluster, script(tmp_path), *flags)["action"] == "nothing"
    assert job in cluster.run("resume", old).stderr, "both would write the same rows"
    cluster.run("upgrade", job, "-", "--set=pipeline.name=renamed", script=script(tmp_path))
    assert cluster.ask("status", job)["name"] == "orders"
    drain_and_check(cluster, job, tmp_path)
    again = cluster.run("apply", "orders", "-", *flags, script=script(tmp_path))
    assert again.returncode == 2 and "stopped for good" in again.stderr

    other = script(tmp_path / "other")
    cancelled = cluster.run("apply", "other", "-", script=other).stdout
    cluster.ask("cancel", "other")
    assert cluster.run("apply", "other", "-", script=other).stdout not in ("", cancelled)


def test_a_failed_job_that_kept_no_checkpoint_is_not_begun_again(cluster, tmp_path):
    tables = sequence_table("numbers", None, 1000) + file_table("files", "n BIGINT", tmp_path / "files")
    text = tables + "INSERT INTO files SELECT 1 / (id - 700) FROM numbers;"
    cluster.start_worker("a", 2)
    apply(cluster, text, "--set=execution.checkpointing.externalized-checkpoint-retention=NO_EXTERNALIZED_CHECKPOINTS")
    assert cluster.await_end("orders")["checkpoints"]["completed"] > 0
    again = cluster.run("apply", "orders", "-", script=text)
    assert again.returncode == 2 and "kept no checkpoint" in again.stderr


def test_a_stopped_job_is_backfilled_once_it_runs(cluster, tmp_path, db):
    db.run("CREATE TABLE sums (k BIGINT PRIMARY KEY, total BIGINT)")
    source = followed(tmp_path / "lines.csv", "1\n2\n3\n")

    def job(least):
        sink = db.table("sums", "k BIGINT, total BIGINT, PRIMARY KEY (k) NOT ENFORCED")
        return f"{source}{sink}INSERT INTO sums SELECT k % 2, SUM(k) FROM lines WHERE k > {least} GROUP BY k % 2;"

    cluster.start_worker("a", 4)
    apply(cluster, job(0))
    db.await_rows("sums", (0, 2), (1, 4))
    cluster.ask("stop", "orders")
    assert [apply(cluster, job(2), "--backfill")["action"] for _ in range(2)] == ["upgrade", "nothing"]
    db.await_rows("sums", (1, 3))


def test_many_commands_at_once_wait_their_turn(cluster, tmp_path):
    cluster.start_worker("a", 3)
    job = cluster.submit(script(tmp_path), 2, OPTIONS)
    commands = [("rescale", job, 1), ("upgrade", job, "-"), ("savepoint", job), ("rescale", job, 3)] * 6
    with ThreadPoolExecutor(len(commands)) as pool:
        for done in pool.map(lambda command: cluster.run(*command, script=script(tmp_path)), commands):
            assert done.returncode == 0, done.stderr
    drain_and_check(cluster, job, tmp_path)
