import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.cluster.changing_job import OPTIONS, await_rows, committed_ids, drain_and_check, script, windows_of
from tests.support.programs import committed_lines, file_table, fold, sequence_table, weir


@pytest.fixture
def job(cluster, tmp_path):
    cluster.start_worker("a", 5)
    job = cluster.submit(script(tmp_path), 2, {**OPTIONS, "pipeline.max-parallelism": 20})
    await_rows(cluster, job)
    return job


def submit_from(cluster, savepoint, text, *flags):
    return cluster.run("submit", "--detach", "--from-savepoint", savepoint, *flags, "-", script=text)


def test_stopped_job_goes_on_from_a_moved_savepoint(cluster, job, tmp_path):
    stopped = cluster.run("stop", job, tmp_path / "savepoints")
    status = cluster.ask("status", job)
    assert status["state"] == "STOPPED"
    assert not Path(status["checkpoints"]["directory"]).exists()
    assert Counter(committed_lines(tmp_path / "windows")) < windows_of(committed_ids(tmp_path)), "no window is open"
    moved = Path(stopped.stdout.strip()).rename(tmp_path / "moved")

    second = submit_from(cluster, moved, script(tmp_path), "-p3").stdout.strip()
    await_rows(cluster, second)
    shutil.rmtree(moved)
    cluster.ask("rescale", second, 2)
    drain_and_check(cluster, second, tmp_path)


def test_copy_runs_beside_the_original(cluster, job, tmp_path):
    savepoint = cluster.ask("savepoint", job)["savepoint"]
    green = tmp_path / "green"
    copy = submit_from(cluster, savepoint, script(green), "-p3").stdout.strip()
    await_rows(cluster, copy)
    cluster.ask("stop", "--drain", copy)
    drain_and_check(cluster, job, tmp_path)
    assert cluster.ask("status", job)["attempt"] == 1

    # The copy's windows count the rows before the savepoint, and its files begin after them.
    new = committed_ids(green)
    assert new[0] > 0
    first_ids = {int(line.split(",")[0]) for line in committed_lines(green / "windows")}
    assert min(first_ids) < new[0]


def test_embedded_run_goes_on_from_a_clusters_savepoint(cluster, tmp_path):
    cluster.start_worker("a", 2)
    sums = "INSERT INTO sums SELECT id % 2, SUM(id) FROM numbers GROUP BY id % 2;"
    sink = file_table("sums", "odd BIGINT, total BIGINT", tmp_path / "sums", "debezium-json")
    job = cluster.submit(sequence_table("numbers", 100_000, 2000) + sink + sums)
    await_rows(cluster, job)
    savepoint = cluster.ask("stop", job)["savepoint"]

    query = sequence_table("numbers", 100_000) + "SELECT id % 2 AS odd, SUM(id) AS total FROM numbers GROUP BY id % 2;"
    done = weir("run", "--format=json", "--from-savepoint", savepoint, "-", script=query)
    assert "kept" in done.stderr
    added = fold(line for line in done.stdout.splitlines() if '"op":"+' in line)
    assert {(0, 2499950000), (1, 2500000000)} <= set(added)


def test_savepoint_that_does_not_fit_is_refused(cluster, job, tmp_path):
    savepoint = Path(cluster.ask("savepoint", job, tmp_path / "savepoints")["savepoint"])
    other = script(tmp_path / "other")

    def refusal(path, text=other, *flags):
        done = submit_from(cluster, path, text, *flags)
        assert (done.returncode, done.stdout) == (2, "")
        return done.stderr

    assert "no savepoint at" in refusal(tmp_path)
    assert "20 key groups" in refusal(savepoint, other, "--set", "pipeline.max-parallelism=64")
    assert "one job" in refusal(savepoint, other + "SELECT * FROM numbers;")
    assert "--drain" in refusal(cluster.ask("stop", "--drain", job)["savepoint"])
    regrouped = other.replace("id % 13", "id % 7")
    assert "--allow-dropped-state" in refusal(savepoint, regrouped)
    await_rows(
        cluster, submit_from(cluster, savepoint / "_metadata", regrouped, "--allow-dropped-state").stdout.strip()
    )

    victim = max((savepoint / "state").iterdir(), key=lambda path: path.stat().st_size)
    victim.write_bytes(victim.read_bytes()[::-1])
    failed = cluster.await_end(submit_from(cluster, savepoint, other).stdout.strip())
    assert failed["state"] == "FAILED"
    assert victim.name in failed["failure"]
    victim.unlink()
    assert victim.name in refusal(savepoint)
    (savepoint / "_metadata").write_bytes((savepoint / "_metadata").read_bytes()[:-1])
    assert "_metadata' is damaged" in refusal(savepoint)


def test_stop_that_cannot_write_leaves_the_job_running(cluster, job, tmp_path):
    (tmp_path / "file").touch()
    done = cluster.run("stop", job, tmp_path / "file" / "savepoints")
    assert done.returncode == 1
    assert "file/savepoints" in done.stderr
    assert cluster.ask("status", job)["attempt"] == 1
    drain_and_check(cluster, job, tmp_path)
    assert "has ended" in cluster.run("savepoint", job).stderr


def test_partition_that_was_open_at_the_stop_gets_its_success_file(cluster, tmp_path):
    cluster.start_worker("a")
    policy = "'sink.partition-commit.policy.kind' = 'success-file', 'sink.partition-commit.delay' = '1 d'"
    sink = file_table("parts", "id BIGINT, part BIGINT", tmp_path / "parts", more=policy)
    text = sequence_table("numbers", None, 5000) + sink.replace(") WITH", ") PARTITIONED BY (part) WITH")
    text += "INSERT INTO parts SELECT id, id / 1000 FROM numbers;"
    job = cluster.submit(text, 1)
    await_rows(cluster, job)
    savepoint = cluster.ask("stop", job)["savepoint"]
    assert not list(tmp_path.glob("parts/*/_SUCCESS"))
    cluster.ask("stop", "--drain", submit_from(cluster, savepoint, text).stdout.strip())
    assert (tmp_path / "parts/part=0/_SUCCESS").exists()
