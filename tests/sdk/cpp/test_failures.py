"""C++ jobs under failures and changes, on real daemons."""

import shutil
import signal
from collections import Counter

import pytest

from tests.support.chaos import CLUSTER_OPTIONS, FAULTS, JOB_OPTIONS, Chaos
from tests.support.programs import Cluster, committed_lines, rows_read, sequence_table, wait_until, weir
from tests.support.sdk import job_library

LIBRARY = job_library("failures")
USERS = 97
# Of the job's source, with --pause=10.
RATE = 10_000


def expected_totals(count):
    totals, seconds = Counter(), {}
    for event in range(count):
        user = event * 31 % USERS
        totals[user] += event * (user + 1)
        seconds[user, event // 1000] = totals[user]
    return Counter(f"{user} {second} {total} {USERS}" for (user, second), total in seconds.items())


@pytest.mark.parametrize("seed,watch", [(1, "true"), (2, "false")])
def test_chaos_with_keyed_state_timers_and_broadcast_state(tmp_path, seed, watch):
    count = RATE * (FAULTS // 3 + 4)
    (tmp_path / "weights.csv").write_text("".join(f"{user},{user + 1}\n" for user in range(USERS)))
    (tmp_path / "out").mkdir()
    library = shutil.copy(LIBRARY, tmp_path)
    arguments = [
        f"--count={count}",
        f"--watch={watch}",
        f"--weights={tmp_path}/weights.csv",
        f"--output={tmp_path}/out",
    ]
    with Cluster(tmp_path / "cluster", CLUSTER_OPTIONS) as cluster:
        chaos = Chaos(cluster, seed)
        job = cluster.submit_library(library, "--case=chaos", "--pause=10", *arguments, options=JOB_OPTIONS)
        (tmp_path / LIBRARY.name).unlink()
        for parallelism in (3, 1):
            chaos.torment(job, FAULTS // 2)
            cluster.await_status(job, lambda status: status["state"] == "RUNNING", "the job to run")
            done = weir("rescale", job, parallelism, "--coordinator", cluster.address)
            assert done.returncode == 0, done.stderr
        chaos.kill_coordinator()
        status = cluster.await_status(job, lambda status: status["ended"], "its end", patience=count / RATE * 3 + 60)
    assert (status["state"], status["parallelism"]) == ("FINISHED", 1), status
    lines, expected = Counter(committed_lines(tmp_path / "out")), expected_totals(count)
    assert ((lines - expected).total(), (expected - lines).total()) == (0, 0)


RESTARTS = {"restart-strategy.type": "fixed-delay", "restart-strategy.fixed-delay.delay": "0ms"}


@pytest.mark.parametrize("how,words,restarts", [("throw", "no such customer", 0), ("transient", "is away", 2)])
def test_an_exception_names_its_operator(cluster, how, words, restarts):
    cluster.start_worker("a", 2)
    options = {**RESTARTS, "restart-strategy.fixed-delay.attempts": 2}
    status = cluster.await_end(cluster.submit_library(LIBRARY, "--case=broken", f"--how={how}", options=options))
    assert (status["state"], status["restarts"]) == ("FAILED", restarts)
    assert "Enrich" in status["failure"] and words in status["failure"], status


def test_a_crash_ends_its_own_job_alone(cluster):
    worker = cluster.start_worker("a", 2)
    options = {**RESTARTS, "restart-strategy.fixed-delay.attempts": 1000, "restart-strategy.tolerable-crashes": 1}
    script = sequence_table("t", None, 100) + "CREATE TABLE o WITH ('connector' = 'blackhole') AS SELECT * FROM t"
    neighbour = cluster.submit(script, 1, options)
    cluster.await_status(neighbour, rows_read, "rows")
    culprit = cluster.submit_library(LIBRARY, "--case=broken", "--how=crash", parallelism=1, options=options)
    for _ in range(2):
        assert wait_until(worker.process.poll, "the worker to crash") == -signal.SIGSEGV
        assert "Enrich" in worker.log.read_text()
        cluster.daemons.remove(worker)
        worker = cluster.start_worker("a", 2)
    status = cluster.await_end(culprit)
    assert status["state"] == "FAILED" and "Enrich" in status["failure"] and "SIGSEGV" in status["failure"], status
    cluster.await_status(neighbour, lambda status: status["state"] == "RUNNING" and rows_read(status), "its recovery")


@pytest.mark.parametrize("how", ["crash", "exit"])
def test_a_job_that_has_crashed_a_worker_is_not_tried_on_another(cluster, how):
    workers = [cluster.start_worker(name) for name in "ab"]
    status = cluster.await_end(cluster.submit_library(LIBRARY, "--case=broken", f"--how={how}", parallelism=1))
    assert (status["state"], status["attempt"]) == ("FAILED", 1) and "Enrich" in status["failure"], status
    cluster.daemons.remove(wait_until(lambda: next((w for w in workers if w.process.poll()), None), "a worker's end"))
    assert len(cluster.ask("workers")) == 1


def test_state_follows_a_changed_struct_and_refuses_a_changed_type(cluster, tmp_path):
    cluster.start_worker("a", 2)
    count = 3 * RATE
    arguments = ["--pause=10", f"--count={count}", f"--output={tmp_path}/out"]
    job = cluster.submit_library(
        LIBRARY, "--case=first", *arguments, options={"execution.checkpointing.interval": "50ms"}
    )
    wait_until(lambda: committed_lines(tmp_path / "out"), "output")

    def upgrade(case):
        return weir("upgrade", "--coordinator", cluster.address, job, LIBRARY, "--", f"--case={case}", *arguments)

    refused = upgrade("wrong")
    assert refused.returncode != 0, refused.stdout
    assert "state 'seen': field 'rows' of its value was stored as BIGINT, but is now DOUBLE" in refused.stderr
    done = upgrade("second")
    assert done.returncode == 0, done.stderr
    assert cluster.await_end(job)["state"] == "FINISHED"
    users = Counter(event * 31 % USERS for event in range(count))
    expected = Counter(f"{user},{number + 1}" for user, rows in users.items() for number in range(rows))
    assert Counter(committed_lines(tmp_path / "out")) == expected
