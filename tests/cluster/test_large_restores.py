"""Restores that go on in the background, as the state is far larger than its memory."""

from tests.cluster.test_migration import FOLLOWED, await_rows, fold_changes, into
from tests.support.live_job import append
from tests.support.programs import file_table, rows_read

KEYS = 5000
TINY = {"state.memory": "64kb"}


def test_migrations_apply_once_though_workers_die_around_them(cluster, tmp_path):
    source = tmp_path / "in.csv"
    source.touch()

    def script(calls):
        table = file_table("t", "k INT, v BIGINT", source, more=FOLLOWED)
        return table + into(tmp_path / "out", f"SELECT k, {calls} FROM t GROUP BY k")

    def add_to_each_key(job, factor):
        append(source, "".join(f"{key},{factor * (key + 1)}\n" for key in range(KEYS)))
        await_rows(cluster, job, KEYS)

    def replace_worker(job, name, replayed_rows):
        attempt = cluster.ask("status", job)["attempt"]
        cluster.worker_of(job).kill()
        cluster.start_worker(name, 3, TINY)

        def is_back(status):
            return status["attempt"] > attempt and status["state"] == "RUNNING" and rows_read(status) == replayed_rows

        cluster.await_status(job, is_back, "the restart")

    cluster.start_worker("a", 3, TINY)
    job = cluster.submit(script("SUM(v) AS total"), 2, {"drill.fetch-delay": "20ms"})
    add_to_each_key(job, 1)
    done = cluster.run("upgrade", "-p3", job, "-", script=script("MAX(v) AS most, SUM(v) AS total"))
    assert done.returncode == 0 and "migrated" in done.stdout, done.stdout + done.stderr
    replace_worker(job, "b", 0)
    add_to_each_key(job, 10)
    savepoint = cluster.ask("stop", job, tmp_path / "savepoints")["savepoint"]

    # With no checkpoint after it, this migration is carried out by both attempts.
    flags = ["--detach", "-p2", "--from-savepoint", savepoint, "--set=execution.checkpointing.interval=0"]
    done = cluster.run("submit", *flags, "-", script=script("MIN(v) AS least, SUM(v) AS total, MAX(v) AS most"))
    assert done.returncode == 0, done.stderr
    job = done.stdout.strip()
    add_to_each_key(job, 5)
    replace_worker(job, "c", KEYS)
    cluster.ask("stop", "--drain", job, tmp_path / "savepoints")

    expected = {(key or None, 5 * (key + 1), 16 * (key + 1), 10 * (key + 1)): 1 for key in range(KEYS)}
    assert fold_changes(tmp_path / "out", ["k", "least", "total", "most"]) == expected
