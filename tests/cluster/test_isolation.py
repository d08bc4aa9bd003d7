"""What befalls one pipeline or one job leaves the others running."""

import subprocess

from tests.cluster.changing_job import OPTIONS, await_rows, drain_and_check, script
from tests.support.programs import committed_lines, file_table, rows_read, sequence_table, wait_until

QUICK_RESTARTS = {**OPTIONS, "restart-strategy.exponential-delay.initial-backoff": "50ms"}


def test_pipeline_restarts_while_the_other_commits(cluster, tmp_path):
    for name in "ab":
        cluster.start_worker(name)
    # A file in the place of a partition's directory fails the commit until it is removed.
    obstacle = tmp_path / "parts" / "part=1"
    obstacle.parent.mkdir()
    obstacle.touch()
    parts = file_table("parts", "id BIGINT, part BIGINT", tmp_path / "parts")
    tables = sequence_table("others", 3000, 3000) + parts.replace(") WITH", ") PARTITIONED BY (part) WITH")
    text = script(tmp_path, tables, "INSERT INTO parts SELECT id, id / 1000 FROM others;")
    job = cluster.submit(text, 2, QUICK_RESTARTS)

    before = cluster.await_status(job, lambda status: status["restarts"] > 0, "a restart")
    windows = len(committed_lines(tmp_path / "windows"))
    wait_until(lambda: len(committed_lines(tmp_path / "windows")) > windows + 50, "more windows")
    after = cluster.await_status(job, lambda status: status["restarts"] > before["restarts"], "another restart")
    assert all("the pipeline of" in restart["cause"] for restart in after["recent_restarts"])
    assert after["state"] == "RUNNING"

    obstacle.unlink()
    wait_until(lambda: len(committed_lines(tmp_path / "parts")) >= 3000, "the pipeline to recover")
    drain_and_check(cluster, job, tmp_path)
    assert sorted(map(int, committed_lines(tmp_path / "parts"))) == list(range(3000))
    assert rows_read(cluster.ask("status", job)) == len(committed_lines(tmp_path / "copied")), "it read rows again"


def test_job_runs_on_beside_one_that_is_blocked_and_one_that_fails(cluster, tmp_path):
    workers = [cluster.start_worker(name, 3, {"network.memory": "4mb"}, subprocess.PIPE) for name in "ab"]
    printer = "CREATE TABLE printer (id BIGINT) WITH ('connector' = 'print');"
    blocked = cluster.submit(
        sequence_table("numbers", None) + printer + "INSERT INTO printer SELECT DISTINCT id FROM numbers;"
    )
    cluster.await_status(blocked, lambda status: status["operators"][0]["backpressured"] > 0.9, "backpressure")

    job = cluster.submit(script(tmp_path), 2, OPTIONS)
    await_rows(cluster, job)
    failing = cluster.submit(sequence_table("numbers", 10) + "SELECT 1 / (id - 7) FROM numbers;")
    assert cluster.await_end(failing)["state"] == "FAILED"
    cluster.ask("rescale", job, 3)
    drain_and_check(cluster, job, tmp_path)
    assert cluster.ask("status", job)["restarts"] == 0
    for worker in workers:
        worker.kill()
        worker.process.stdout.close()
