import signal
import socket

import pytest

from tests.support.programs import PATIENCE, fold, rows_read, sequence_table, weir

COUNTS = sequence_table("numbers", None, 1000) + "SELECT id % 10 AS digit, COUNT(*) AS n FROM numbers GROUP BY id % 10;"
SUMS = sequence_table("numbers", 1000) + "SELECT id % 2 AS odd, SUM(id) AS total FROM numbers GROUP BY id % 2;"


def test_dead_worker_fails_a_job_that_may_not_restart(cluster):
    for name in "ab":
        cluster.start_worker(name)
    job = cluster.submit(COUNTS, options={"restart-strategy.type": "none"})
    victim = cluster.await_status(job, rows_read, "rows")["workers"][0]
    cluster.worker_of(job).kill()

    status = cluster.await_end(job)
    assert status["state"] == "FAILED"
    assert victim in status["failure"]
    assert weir("wait", job, "--coordinator", cluster.address).returncode == 1


def test_job_waits_for_slots_and_says_so(cluster):
    cluster.start_worker("a")
    job = cluster.submit(SUMS)
    cluster.await_status(job, lambda status: "waiting for slots" in (status["waiting"] or ""), "the wait")
    cluster.start_worker("b")
    assert cluster.await_end(job)["state"] == "FINISHED"


def test_error_that_must_recur_fails_the_job_at_once(cluster):
    cluster.start_worker("a", 2)
    status = cluster.await_end(cluster.submit(sequence_table("numbers", 10) + "SELECT 1 / (id - 7) FROM numbers;"))
    assert (status["state"], status["restarts"]) == ("FAILED", 0)
    assert "division by zero" in status["failure"]


@pytest.mark.parametrize("command", ["run", "submit"])
def test_interrupt_ends_the_client_and_its_job(cluster, start_weir, command):
    cluster.start_worker("a")
    address = ["--coordinator", cluster.address] if command == "submit" else []
    client = start_weir(COUNTS, command, *address, "--format=json")
    assert client.stdout.readline().startswith('{"op":"+I"')
    client.send_signal(signal.SIGINT)

    assert "cancelled" in client.communicate(timeout=PATIENCE)[1]
    assert [job["state"] for job in cluster.ask("list")] == (["CANCELED"] if address else [])


def test_closed_output_ends_the_run(start_weir):
    client = start_weir(sequence_table("numbers", None) + "SELECT * FROM numbers;", "run", "--format=json")
    assert client.stdout.readline()
    client.stdout.close()
    assert client.wait(PATIENCE) in (0, 1)


@pytest.mark.parametrize("arguments", [["list"], ["status", "job"], ["submit", "-"]])
def test_unreachable_coordinator_is_named(arguments):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        done = weir(*arguments, "--coordinator", address, script=SUMS)
    assert done.returncode == 1
    assert address in done.stderr


@pytest.mark.parametrize("garbage", [b"GET / HTTP/1.1\r\n" * 10, b"\x01\x00\x04\x00" + b"\xff" * 100, bytes(40)])
def test_garbage_on_the_data_port_harms_nothing(cluster, garbage):
    for name in "ab":
        host, port = cluster.start_worker(name).addresses["data"].split(":")
        with socket.create_connection((host, int(port)), timeout=PATIENCE) as connection:
            connection.sendall(garbage)
            try:
                assert connection.recv(1) == b""
            except ConnectionResetError:
                pass
    done = weir("submit", "--coordinator", cluster.address, "-p2", "--format=json", "-", script=SUMS)
    assert fold(done.stdout.splitlines()) == {(0, 249500): 1, (1, 250000): 1}
