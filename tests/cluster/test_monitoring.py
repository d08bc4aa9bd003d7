"""Metrics by the CLI, Prometheus and gRPC, and logs."""

import json
import os
import re
import subprocess
import sys

from tests.support import grpc_client
from tests.support.programs import PATIENCE, ROOT, Cluster, file_table, rows_read, sequence_table
from tests.support.prometheus import promtool
from tests.support.web import fetch

TIMED = "k AS id % 50, ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts"
COUNTING = sequence_table("t", None, 5000, TIMED) + "SELECT k, COUNT(*) FROM t GROUP BY k"
OFTEN = {"execution.checkpointing.interval": "100ms"}


def samples(page, name):
    return [float(value) for value in re.findall(rf"^{name}(?:{{.*}})? (\S+)$", page, re.M)]


def test_status_adds_up(cluster):
    for name in "ab":
        cluster.start_worker(name)
    select = """SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR)
        GROUP BY window_start, window_end, k"""
    job = cluster.submit(sequence_table("t", None, 5000, TIMED) + select, options=OFTEN)
    cluster.await_status(job, lambda status: rows_read(status) > 5000, "rows")
    status = cluster.await_status(job, lambda status: status["checkpoints"]["completed"] > 2, "checkpoints")
    source = status["operators"][0]
    assert source["bytes_out"] >= 8 * source["rows_out"] and source["watermark_lag_ms"] > 0
    for operator in status["operators"]:
        for count in ("rows_in", "rows_out", "bytes_in", "state_entries"):
            assert operator[count] == sum(subtask[count] for subtask in operator["subtasks"])
        for subtask in operator["subtasks"]:
            assert abs(subtask["busy"] + subtask["idle"] + subtask["backpressured"] - 1) < 0.01
    [window] = (op for op in status["operators"] if op["state_entries"])
    assert window["state_entries"] >= 50 and window["state_memory_bytes"] > 0
    latest = status["checkpoints"]["history"][-1]
    assert (
        sum(latest[f"{phase}_ms"] for phase in ("barrier", "snapshot", "upload", "metadata")) == latest["duration_ms"]
    )
    assert {share["uid"]: share["state_bytes"] for share in latest["operators"]}[window["uid"]] > 0


def test_promtool_accepts_the_metrics_of_both_daemons(web_cluster):
    worker = web_cluster.start_worker("a", 2)
    job = web_cluster.submit(COUNTING, options=OFTEN | {"pipeline.name": 'a "quoted\\ name}\n日本'})
    status = web_cluster.await_status(job, lambda s: rows_read(s) and s["checkpoints"]["completed"], "a checkpoint")
    pages = [fetch(daemon.addresses["http"], "/metrics").text for daemon in (web_cluster.coordinator, worker)]
    for page in pages:
        done = subprocess.run([promtool(), "check", "metrics"], input=page, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert all(line.startswith(("weir_", "# ")) for line in page.splitlines())
    assert samples(pages[0], "weir_job_rows_read_total")[0] >= status["rows_read"]
    assert samples(pages[0], "weir_slots_free") == [0]
    assert samples(pages[1], "weir_worker_slots") == [2]
    assert len(samples(pages[1], "weir_task_idle_seconds_total")) == 4
    assert fetch(worker.addresses["http"], "/readyz").status == 200


def test_a_stock_python_client_follows_a_job(cluster, tmp_path):
    cluster.start_worker("a", 2)
    job = cluster.submit(COUNTING, options={"pipeline.name": "counting"})
    command = [sys.executable, ROOT / "examples/watch_job.py", "--coordinator", cluster.address, job]
    environment = os.environ | {"PYTHONPATH": str(grpc_client.generate(tmp_path)), "no_grpc_proxy": "127.0.0.1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as client:
        try:
            assert re.fullmatch(rf"{job} \w+ counting\n", client.stdout.readline())
            assert any(re.match(r"RUNNING: [1-9]\d* rows read", line) for line in client.stdout)
            cluster.ask("cancel", job)
            assert client.stdout.readlines()[-1].startswith("CANCELED")
            assert client.wait(PATIENCE) == 0
        finally:
            client.kill()


def test_json_logs_carry_the_job_and_the_task(tmp_path):
    (tmp_path / "t.csv").write_text('1\n"tw""o"\n')
    with Cluster(tmp_path / "cluster", daemon_flags=["--set=log.format=json"]) as cluster:
        worker = cluster.start_worker("a", 2)
        job = cluster.submit(file_table("t", "id INT", tmp_path / "t.csv") + "SELECT * FROM t")
        assert cluster.await_end(job)["state"] == "FAILED"
    logs = [list(map(json.loads, daemon.log.read_text().splitlines())) for daemon in (cluster.coordinator, worker)]
    assert all({"time", "level", "message"} <= entry.keys() for log in logs for entry in log)
    assert any(entry.get("job") == job and "t.csv" in entry["message"] for entry in logs[0])
    assert any(entry.get("job") == job and entry.get("task") and "t.csv" in entry["message"] for entry in logs[1])
