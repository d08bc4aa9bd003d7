"""Readers on different workers keep together in event time, so a backfill holds little state."""

from tests.support.programs import committed_lines, file_table, rows_read, wait_until

ROWS = 400_000
# A worker aligns once it holds a quarter of this, which is a small part of one file's rows.
SMALL = {"state.memory": "8mb"}


def start_backfill(cluster, home):
    """Two files, one wholly after the other in event time, with a group for each row."""
    (home / "in").mkdir()
    for number in range(2):
        (home / "in" / f"{number}").write_text("".join(f"{n}\n" for n in range(number * ROWS, (number + 1) * ROWS)))
    script = file_table("t", "id BIGINT, ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts", home / "in")
    script += file_table("sample", "id BIGINT, n BIGINT", home / "out")
    script += """INSERT INTO sample SELECT id, COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND)
        GROUP BY id, window_start, window_end HAVING SUM(id) % 1000 = 0"""
    return cluster.submit(script, 2, {"execution.checkpointing.interval": "200ms"})


def check_output(cluster, job, home):
    assert cluster.await_end(job)["state"] == "FINISHED"
    assert sorted(committed_lines(home / "out")) == sorted(f"{n},1" for n in range(0, 2 * ROWS, 1000))


def test_the_reader_that_is_ahead_waits_for_one_on_another_worker(cluster, tmp_path):
    for name in "ab":
        cluster.start_worker(name, 1, SMALL)
    job = start_backfill(cluster, tmp_path)
    most = 0

    def ended():
        nonlocal most
        status = cluster.ask("status", job)
        most = max(most, sum(operator["state_entries"] for operator in status["operators"]))
        return status["ended"]

    wait_until(ended, "the job's end")
    check_output(cluster, job, tmp_path)
    assert 0 < most < ROWS / 2


def test_no_reader_waits_for_good_after_a_crash_or_a_rescale(cluster, tmp_path):
    for name in "abc":
        cluster.start_worker(name, 1, SMALL)
    job = start_backfill(cluster, tmp_path)
    wait_until(lambda: rows_read(cluster.ask("status", job)), "rows")
    cluster.worker_of(job, 0).kill()
    cluster.start_worker("d", 1, SMALL)
    # On a fast machine the job may be over by now.
    cluster.run("rescale", job, 3)
    check_output(cluster, job, tmp_path)
