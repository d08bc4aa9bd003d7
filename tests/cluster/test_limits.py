"""What docs/limits.md says is refused, is."""

import contextlib
import socket
from pathlib import Path

import pytest

from tests.support.programs import PATIENCE, WITH_HTTP, Cluster, failure, file_table, query, sequence_table, wait_until
from tests.support.web import fetch


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("SELECT 1" + " " * (16 << 20), "16 MB"),
        ("SELECT " + "(" * 100_000 + "1" + ")" * 100_000, "128"),
        ("SELECT 1" + " + 1" * 100_000, "400"),
        ("SELECT 1" + ", 1" * 5000, "4096"),
        ("SET 'parallelism.default' = '1000000'; SELECT 1", "parallelism"),
    ],
    ids=["size", "nesting", "depth", "columns", "parallelism"],
)
def test_a_script_past_a_limit(script, words):
    assert words in failure(script, status=2).replace("4,096", "4096")


@pytest.mark.parametrize(("file_format", "start"), [("csv", '"'), ("json", '{"a":"')])
def test_a_row_past_64_mb(tmp_path, file_format, start):
    (tmp_path / "t").write_text(start + "x" * (130 << 20))
    assert "64 MB" in failure(file_table("t", "a STRING", tmp_path / "t", file_format) + "TABLE t")


@pytest.mark.parametrize("column", ["a STRING", "b INT"])
def test_json_nested_past_its_limit(tmp_path, column):
    (tmp_path / "t").write_text('{"a":' + "[" * 1_000_000 + "]" * 1_000_000 + "}\n")
    assert "nest" in failure(file_table("t", column, tmp_path / "t", "json") + "TABLE t")


def test_json_functions_survive_deep_nesting():
    assert query("SELECT JSON_VALUE(REPEAT('[', 1000000), '$[0]')") == {(None,): 1}


def test_jobs_past_the_limit_are_refused_until_one_ends(tmp_path):
    with Cluster(tmp_path, {"jobs.max-unfinished": 2}) as cluster:
        jobs = [cluster.submit("SELECT 1") for _ in range(2)]
        done = cluster.run("submit", "--detach", "-", script="SELECT 1")
        assert done.returncode != 0 and "jobs.max-unfinished" in done.stderr
        cluster.ask("cancel", jobs[0])
        cluster.submit("SELECT 1")


def test_connections_past_the_limit_are_closed_and_the_job_goes_on(tmp_path):
    with Cluster(tmp_path, daemon_flags=[*WITH_HTTP, "--set=security.max-connections=20"]) as cluster:
        workers = [cluster.start_worker(name) for name in "ab"]
        job = cluster.submit(sequence_table("t", None, 1000) + "SELECT COUNT(*) FROM t")
        cluster.await_status(job, lambda status: status["rows_read"], "rows")
        for daemon, port in ((cluster.coordinator, "rpc"), (workers[0], "data")):
            host, number = daemon.addresses[port].split(":")
            with contextlib.ExitStack() as held:
                for _ in range(200):
                    last = held.enter_context(socket.create_connection((host, int(number)), timeout=PATIENCE))
                assert last.recv(1) == b""
                assert len(list(Path(f"/proc/{daemon.process.pid}/fd").iterdir())) < 100
            assert "security.max-connections" in daemon.log.read_text()
        wait_until(lambda: cluster.run("list").returncode == 0, "room for a client")
        status = cluster.ask("status", job)
        assert (status["state"], status["restarts"]) == ("RUNNING", 0)


def test_long_http_headers(web_cluster):
    assert fetch(web_cluster.coordinator.addresses["http"], "/", {"Cookie": "x" * 33_000}).status == 431


def test_one_budget_sets_a_workers_memory(cluster):
    cluster.start_worker("a", options={"worker.memory": "1000mb"})
    [worker] = wait_until(lambda: [w for w in cluster.ask("workers") if w["state_bytes_limit"]], "a heartbeat")
    assert (worker["state_bytes_limit"], worker["network_bytes_limit"]) == (400 << 20, 150 << 20)
