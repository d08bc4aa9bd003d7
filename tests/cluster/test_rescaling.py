"""Rescales, reactive jobs, and workers that drain."""

import signal

from tests.cluster.changing_job import OPTIONS, await_rows, drain_and_check, script
from tests.support.programs import PATIENCE, fold, rows_read, sequence_table, wait_until

NO_RESTARTS = {**OPTIONS, "restart-strategy.type": "none"}


def test_rescales_keep_the_output_exact(cluster, tmp_path):
    for name in "ab":
        cluster.start_worker(name, 3)
    job = cluster.submit(script(tmp_path), 2, NO_RESTARTS)
    for parallelism in (5, 1, 3):
        await_rows(cluster, job)
        assert cluster.ask("rescale", job, parallelism)["pause_ms"] > 0
        status = cluster.ask("status", job)
        assert (status["state"], status["parallelism"], status["restarts"]) == ("RUNNING", parallelism, 0)

    cluster.coordinator.kill()
    cluster.start_coordinator()
    assert await_rows(cluster, job)["parallelism"] == 3
    drain_and_check(cluster, job, tmp_path)


def test_rescale_that_cannot_work_leaves_the_job_alone(cluster, tmp_path):
    cluster.start_worker("a", 2)
    job = cluster.submit(script(tmp_path))
    await_rows(cluster, job)
    for parallelism, code, cause in (
        (0, 2, "from 1"),
        ("many", 2, "'many'"),
        (129, 2, "key groups"),
        (3, 1, "3 slots"),
    ):
        done = cluster.run("rescale", job, parallelism)
        assert done.returncode == code
        assert cause in done.stderr
    assert cluster.run("rescale", job, 2).returncode == 0
    assert cluster.ask("status", job)["attempt"] == 1


def test_attached_client_prints_through_a_rescale(cluster, start_weir, tmp_path):
    cluster.start_worker("a", 3)
    query = sequence_table("numbers", 6000, 2000) + "SELECT id % 2 AS odd, COUNT(*) AS n FROM numbers GROUP BY id % 2;"
    with (tmp_path / "out").open("w") as out:
        client = start_weir(query, "submit", "--coordinator", cluster.address, "--format=json", stdout=out)
    job = wait_until(lambda: cluster.ask("list"), "the job")[0]["id"]
    cluster.await_status(job, rows_read, "rows")
    cluster.ask("rescale", job, 3)
    assert client.wait(PATIENCE) == 0
    assert fold((tmp_path / "out").read_text().splitlines()) == {(0, 3000): 1, (1, 3000): 1}


def test_terminated_worker_hands_its_jobs_over(cluster, tmp_path):
    for name in "abc":
        cluster.start_worker(name)
    job = cluster.submit(script(tmp_path), 2, {**NO_RESTARTS, "execution.checkpointing.interval": "1h"})
    for spare in (True, False):
        attempt = await_rows(cluster, job)["attempt"]
        worker = cluster.worker_of(job)
        worker.process.terminate()
        assert worker.process.wait(PATIENCE) == 0
        assert cluster.ask("status", job)["checkpoints"]["completed"] == attempt
        if not spare:
            assert "waiting for slots" in cluster.ask("status", job)["waiting"]
            cluster.start_worker("d")
    drain_and_check(cluster, job, tmp_path)
    assert cluster.ask("status", job)["restarts"] == 0


def test_drain_ends_at_its_timeout(cluster, tmp_path):
    stuck = cluster.start_worker("a")
    leaving = cluster.start_worker("b", 1, {"worker.drain-timeout": "200ms"})
    await_rows(cluster, cluster.submit(script(tmp_path)))
    stuck.process.send_signal(signal.SIGSTOP)
    leaving.process.terminate()
    assert leaving.process.wait(PATIENCE) == 0
    assert "worker.drain-timeout" in leaving.log.read_text()


def test_reactive_job_follows_the_workers(cluster, tmp_path):
    def await_parallelism(parallelism):
        cluster.await_status(job, lambda status: status["parallelism"] == parallelism, f"parallelism {parallelism}")
        await_rows(cluster, job)

    first = cluster.start_worker("a", 2)
    patience = {"jobmanager.adaptive-scheduler.resource-stabilization-timeout": "100ms"}
    job = cluster.submit(script(tmp_path), 1, {**OPTIONS, **patience, "scheduler-mode": "reactive"})
    await_parallelism(2)
    second = cluster.start_worker("b", 2)
    cluster.start_worker("c")
    await_parallelism(5)
    assert "reactive" in cluster.run("rescale", job, 2).stderr
    first.process.terminate()
    await_parallelism(3)
    second.kill()
    await_parallelism(1)
    assert cluster.ask("status", job)["restarts"] == 1
    drain_and_check(cluster, job, tmp_path)
