"""More partitions, and more packed files at once, than a subtask keeps open."""

import gzip
import json
import resource
import subprocess
from collections import Counter

import pytest

from tests.support.programs import PATIENCE, WEIR, committed_lines, file_table, fold, query, sequence_table, wait_until

PARTITIONS = 300
FILES = 100
ROWS = 6000


def run_with_few_descriptors(script, *flags):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160))

    command = [WEIR, "run", "-p1", "--format=json", *flags, "-"]
    done = subprocess.run(
        command, input=script, capture_output=True, text=True, timeout=PATIENCE, preexec_fn=limit, check=False
    )
    assert done.returncode == 0, done.stderr
    return fold(done.stdout.splitlines())


def partitioned_table(path, file_format, more=""):
    table = file_table("t", "id BIGINT, pad STRING, p BIGINT", path, file_format, more)
    return table.replace(" WITH ", " PARTITIONED BY (p) WITH ")


@pytest.mark.parametrize("file_format", ["csv", "avro"])
def test_each_partition_gets_one_file_though_its_rows_do_not_fit_in_memory(tmp_path, file_format):
    count = 60_000
    table = partitioned_table(tmp_path, file_format)
    insert = f"INSERT INTO t SELECT id, REPEAT('x', 500), id % {PARTITIONS} FROM numbers;"
    run_with_few_descriptors(
        sequence_table("numbers", count) + table + insert, "--set=execution.checkpointing.interval=0"
    )
    assert [len(list(partition.iterdir())) for partition in tmp_path.iterdir()] == [1] * PARTITIONS
    whole = f"SELECT COUNT(DISTINCT id), COUNT(*) FROM t WHERE id % {PARTITIONS} = p AND CHAR_LENGTH(pad) = 500;"
    assert query(table + whole) == {(count, count): 1}


def test_files_of_many_partitions_stay_open_through_checkpoints_and_a_crash(tmp_path):
    count = 6000
    script = sequence_table("numbers", count, rate=10_000)
    script += partitioned_table(tmp_path, "csv", "'sink.rolling-policy.rollover-interval' = '1 h'")
    script += "INSERT INTO t SELECT id, 'x', id % 100 FROM numbers;"
    run_with_few_descriptors(script, "--set=execution.checkpointing.interval=20ms", "--set=drill.crash-after-rows=3000")
    assert Counter(committed_lines(tmp_path)) == Counter(f"{number},x" for number in range(count))
    assert all(len(list(partition.iterdir())) <= 2 for partition in tmp_path.iterdir())


def overlapping_files(directory, more=""):
    """Gives a query for windows over files that all cover the same time."""
    text = "".join(f"{row * 10},some text to fill the row {row}\n" for row in range(ROWS))
    kinds = [gzip.compress(text.encode(), 1), gzip.compress(text.encode("utf-16"), 1), text.encode("utf-16")]
    for number in range(FILES):
        (directory / f"host-{number}").write_bytes(kinds[number % len(kinds)])
    columns = "ms BIGINT, text STRING, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
    return file_table("t", columns, directory, more=more) + (
        "SELECT MIN(ms), COUNT(*), COUNT(DISTINCT text) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND)"
        " GROUP BY window_start, window_end;"
    )


WINDOWS = [(start * 10, 1000 * FILES, 1000) for start in range(0, ROWS, 1000)]


@pytest.mark.parametrize("crash_after", [0, FILES * ROWS // 2])
def test_packed_and_converted_files_are_read_in_turns(tmp_path, crash_after):
    flags = ["--set=execution.batch-rows=1000", f"--set=drill.crash-after-rows={crash_after}"]
    assert run_with_few_descriptors(overlapping_files(tmp_path), *flags) == Counter(WINDOWS)


def test_watched_packed_files_are_read_in_turns(tmp_path, start_weir):
    (tmp_path / "in").mkdir()
    script = overlapping_files(tmp_path / "in", "'source.monitor-interval' = '50 ms'")
    process = start_weir(script, "run", "-p1", "--format=json", "--set=execution.batch-rows=1000")
    for window in WINDOWS[:-1]:
        assert tuple(json.loads(wait_until(process.stdout.readline, "a window"))["row"].values()) == window
