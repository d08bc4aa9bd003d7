"""`weir submit --detach` with a script of several jobs."""

import pytest

from tests.support.programs import committed_lines, file_table, sequence_table, wait_until

TABLES = """CREATE TABLE endless (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10');
    CREATE TABLE hole (n INT) WITH ('connector' = 'blackhole');"""
ENDLESS = "INSERT INTO hole SELECT * FROM endless;"


@pytest.fixture(autouse=True)
def worker(cluster):
    cluster.start_worker("worker", slots=4)


def running(cluster):
    return {job["id"]: job["name"] for job in cluster.ask("list") if not job["ended"]}


def test_endless_inserts_all_start_once_under_their_names(cluster, tmp_path):
    script = TABLES + file_table("once", "n INT", tmp_path / "once")
    script += "SET 'pipeline.name' = 'shop'; INSERT INTO once VALUES (1);" + ENDLESS * 3
    done = cluster.run("submit", "--detach", "-", script=script)
    assert done.returncode == 0, done.stderr
    ids = done.stdout.split()[1:]
    assert running(cluster) == dict(zip(ids, ["shop", "shop-2", "shop-3"], strict=True))
    for job in ids:
        cluster.await_status(job, lambda status: status["state"] == "RUNNING", "it runs")

    for job in ids[:2]:
        again = cluster.run("submit", "--detach", "-", script=script)
        assert (again.returncode, again.stdout) == (2, "") and "already runs under the name" in again.stderr
        assert cluster.run("cancel", job).returncode == 0
    assert list(running(cluster)) == ids[2:]
    assert committed_lines(tmp_path / "once") == ["1"]


def test_a_job_that_ends_is_still_waited_for(cluster, tmp_path):
    script = TABLES + sequence_table("numbers", 20, rate=100)
    script += file_table("first", "n BIGINT", tmp_path / "first") + file_table(
        "second", "n BIGINT", tmp_path / "second"
    )
    script += ENDLESS + "INSERT INTO first SELECT * FROM numbers; INSERT INTO second SELECT * FROM first;"
    done = cluster.run("submit", "--detach", "-", script=script)
    assert done.returncode == 0, done.stderr
    endless, _, last = done.stdout.split()
    assert cluster.await_end(last)["state"] == "FINISHED"
    assert len(committed_lines(tmp_path / "second")) == 20
    assert list(running(cluster)) == [endless]


def test_dml_sync_waits_for_an_endless_job(cluster, start_weir):
    script = TABLES + "SET 'table.dml-sync' = 'true';" + ENDLESS * 2
    client = start_weir(script, "submit", "--detach", "--coordinator", cluster.address)
    [job] = wait_until(lambda: running(cluster), "the first job")
    cluster.await_status(job, lambda status: status["state"] == "RUNNING", "it runs")
    assert cluster.run("cancel", job).returncode == 0
    printed, errors = client.communicate()
    assert (client.returncode, printed.split()) == (1, [job]) and "never ends" in errors
    assert not running(cluster)
