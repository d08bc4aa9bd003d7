import gzip
import signal
from collections import Counter

import pytest

from tests.support.programs import (
    PATIENCE,
    Cluster,
    committed_lines,
    file_table,
    fold,
    query,
    rows_read,
    sequence_table,
    wait_until,
    weir,
)

OFTEN = {"execution.checkpointing.interval": "100ms"}


def checkpointed(status):
    return status["checkpoints"]["completed"] > 0 and rows_read(status) > 0


def copy_job(output, count, rate):
    return (
        sequence_table("numbers", count, rate)
        + file_table("copy", "id BIGINT", output)
        + "INSERT INTO copy SELECT DISTINCT id FROM numbers;"
    )


def ids_in(output):
    return sorted(map(int, committed_lines(output)))


@pytest.mark.parametrize("victim", ["worker", "coordinator"])
@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("SELECT id % 3, COUNT(*) FROM numbers GROUP BY id % 3", {(0, 1000): 1, (1, 1000): 1, (2, 1000): 1}),
        ("SELECT id FROM numbers", {(number,): 1 for number in range(3000)}),
    ],
    ids=["updating", "insert-only"],
)
def test_attached_client_stays_right_across_a_restart(cluster, start_weir, tmp_path, victim, select, expected):
    for name in "abc":
        cluster.start_worker(name)
    script = "SET 'execution.checkpointing.interval' = '500ms';" + sequence_table("numbers", 3000, 1000) + select
    with (tmp_path / "changes").open("w") as changes:
        client = start_weir(script, "submit", "--coordinator", cluster.address, "-p2", "--format=json", stdout=changes)
    job = wait_until(lambda: cluster.ask("list"), "the job")[0]["id"]
    cluster.await_status(job, checkpointed, "a checkpoint")
    (cluster.worker_of(job) if victim == "worker" else cluster.coordinator).kill()
    if victim == "coordinator":
        cluster.start_coordinator()

    errors = client.communicate(timeout=PATIENCE)[1]
    assert client.returncode == 0, errors
    assert "goes on from checkpoint" in errors
    assert fold((tmp_path / "changes").read_text().splitlines()) == expected


def test_paused_worker_is_replaced_and_commits_nothing_when_it_wakes(tmp_path):
    with Cluster(tmp_path / "cluster", {"heartbeat.timeout": "2s"}) as cluster:
        for name in "abc":
            cluster.start_worker(name)
        job = cluster.submit(copy_job(tmp_path / "out", 4000, 1000), options=OFTEN)
        cluster.await_status(job, checkpointed, "a checkpoint")
        sleeper = cluster.worker_of(job)
        sleeper.process.send_signal(signal.SIGSTOP)
        cluster.await_status(job, lambda status: status["attempt"] > 1 and rows_read(status), "the restart")
        sleeper.process.send_signal(signal.SIGCONT)

        assert cluster.await_end(job)["state"] == "FINISHED"
        wait_until(lambda: len(cluster.ask("workers")) == 3, "the worker to join again")
    assert ids_in(tmp_path / "out") == list(range(4000))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_run_with_a_state_directory_goes_on_at_any_parallelism(start_weir, tmp_path, ending):
    output = tmp_path / "out"
    script = "SET 'execution.checkpointing.interval' = '100ms';" + copy_job(output, 6000, 2000)
    committed = 0
    for parallelism in (2, 3):
        run = start_weir(script, "run", "--state-dir", tmp_path / "state", "-p", parallelism)
        wait_until(lambda before=committed: len(ids_in(output)) > before, "a commit")
        run.send_signal(ending)
        assert run.wait(PATIENCE) == (0 if ending == signal.SIGINT else -ending)
        committed = len(ids_in(output))
    assert committed < 6000

    assert start_weir(script, "run", "--state-dir", tmp_path / "state").wait(PATIENCE) == 0
    assert ids_in(output) == list(range(6000))
    assert [path for path in output.rglob("*") if not path.name.startswith("part-") or not path.stat().st_size] == []


def test_position_in_a_compressed_file_is_restored(tmp_path):
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress("".join(f"{n}\n" for n in range(20_000)).encode()))
    script = file_table("numbers", "id BIGINT", tmp_path / "in.csv.gz") + file_table(
        "copy", "id BIGINT", tmp_path / "o"
    )
    done = weir(
        "run", "--set=drill.crash-after-rows=9000", "-", script=script + "INSERT INTO copy SELECT * FROM numbers"
    )
    assert "goes on from checkpoint" in done.stderr
    assert ids_in(tmp_path / "o") == list(range(20_000))


def test_partitions_get_escaped_names_and_success_files_across_a_crash(tmp_path):
    output = tmp_path / "out"
    script = sequence_table("numbers", 300) + (
        f"CREATE TABLE parts (id BIGINT, name STRING) PARTITIONED BY (name) WITH ('connector' = 'filesystem',"
        f" 'path' = '{output}', 'format' = 'csv', 'sink.partition-commit.policy.kind' = 'success-file');"
        "INSERT INTO parts SELECT id, ELT(id % 3, '../up', 'a=b') FROM numbers;"
        "SELECT name, COUNT(*) FROM parts GROUP BY name;"
    )
    result = query(script, "-p2", "--set=drill.crash-after-rows=50", "--set=drill.restart-parallelism=3")
    assert result == Counter([("../up", 100), ("a=b", 100), (None, 100)])
    marked = sorted(path.parent.name for path in output.rglob("_SUCCESS"))
    assert marked == ["name=..%2Fup", "name=__DEFAULT_PARTITION__", "name=a%3Db"]


def test_checkpoints_go_on_after_one_source_has_ended(cluster):
    cluster.start_worker("a", 2)
    script = sequence_table("few", 10) + sequence_table("endless", None, 100)
    job = cluster.submit(script + "SELECT COUNT(*) FROM few JOIN endless USING (id);", options=OFTEN)
    status = cluster.await_status(job, lambda status: status["checkpoints"]["completed"] >= 5, "checkpoints")
    assert (status["state"], status["checkpoints"]["failed"]) == ("RUNNING", 0)


def test_time_to_live_forgets_a_key():
    script = sequence_table("numbers", 3, rate=2) + "SELECT COUNT(*) FROM numbers;"
    assert query(script) == {(3,): 1}
    assert query(script, "--set=table.exec.state.ttl=1ms") == {(1,): 3}
