import subprocess
import urllib.request

import pytest

from tests.support.programs import BIN, PATIENCE, Daemon, sequence_table, wait_until, weir


def test_flags_override_the_configuration_file(cluster, tmp_path):
    (tmp_path / "worker.yaml").write_text("state:\n  memory: 5mb\nnetwork.memory: 7mb\n")
    flags = ["--coordinator", cluster.address, "--config", tmp_path / "worker.yaml", "--set", "network.memory=9mb"]
    cluster.daemons.append(Daemon([BIN / "weir-worker", "--data-dir", tmp_path / "w", *flags], tmp_path / "w.log"))
    [worker] = wait_until(lambda: [w for w in cluster.ask("workers") if w["state_bytes_limit"]], "a heartbeat")
    assert (worker["state_bytes_limit"], worker["network_bytes_limit"]) == (5 << 20, 9 << 20)


def test_coordinator_serves_probes(cluster, tmp_path):
    flags = ["--data-dir", tmp_path / "c", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    cluster.daemons.append(Daemon([BIN / "weir-coordinator", *flags], tmp_path / "c.log"))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for probe in ("healthz", "readyz"):
        assert direct.open(f"http://{cluster.daemons[-1].addresses['http']}/{probe}").status == 200


@pytest.mark.parametrize(
    ("flags", "word"), [(["--slots", "0"], "--slots"), (["--set", "state.memroy=1gb"], "'state.memory'")]
)
def test_bad_argument_is_refused(cluster, tmp_path, flags, word):
    command = [BIN / "weir-worker", "--coordinator", cluster.address, "--data-dir", tmp_path / "w", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert done.returncode == 2
    assert word in done.stderr


def test_time_to_live_frees_the_disk(cluster):
    cluster.start_worker("a", 2)
    script = sequence_table("burst", 30_000) + sequence_table("quiet", None, 1)
    options = {"execution.checkpointing.interval": "100ms", "table.exec.state.ttl": "4s"}
    job = cluster.submit(script + "SELECT * FROM burst UNION SELECT * FROM quiet;", options=options)

    def size(status):
        return status["checkpoints"]["latest_state_bytes"] or 0

    cluster.await_status(job, lambda status: size(status) > 150_000, "the state to be stored")
    cluster.await_status(job, lambda status: size(status) < 100_000, "the state to expire")


def test_ended_job_leaves_no_state_behind(cluster):
    cluster.start_worker("a", 2, {"state.memory": 0})
    job = cluster.submit(sequence_table("numbers", 1000) + "SELECT DISTINCT id FROM numbers;")
    assert cluster.await_end(job)["state"] == "FINISHED"
    wait_until(lambda: not [path for path in cluster.home.glob("*/*/*") if path.is_dir()], "the clean-up")


def test_a_flag_overrides_the_environment(cluster, monkeypatch):
    monkeypatch.setenv("WEIR_COORDINATOR", "no port")
    assert cluster.ask("list") == []
    monkeypatch.setenv("WEIR_COORDINATOR", cluster.address)
    assert weir("list", "--format=json").stdout.strip() == "[]"
