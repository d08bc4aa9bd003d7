"""Bad and late rows that are written to files."""

import base64
import json

import pytest

from tests.support.live_job import LiveJob, save
from tests.support.programs import committed_lines, file_table, query, wait_until

CRASH = ["--set=drill.crash-after-rows=100", "--set=execution.batch-rows=7", "--set=drill.restart-parallelism=3"]


def letters(directory):
    return sorted(map(json.loads, committed_lines(directory)), key=lambda letter: letter.get("line", 0))


def test_bad_csv_rows_are_written_once_across_a_crash(tmp_path):
    bad = {10: b"x,a", 95: b"1,\xff", 105: b"1,2,3", 150: b'1,"a"b', 290: b"7"}
    lines = [b"id,name"] + [bad.get(line, b"%d,ok" % line) for line in range(2, 301)]
    (tmp_path / "in.csv").write_bytes(b"\r\n".join(lines))
    more = f"'dead-letter.path' = '{tmp_path}/dead', 'csv.ignore-parse-errors' = 'true'"
    script = file_table("t", "id INT, name STRING", tmp_path / "in.csv", more=more) + "TABLE t;"
    assert query(script, *CRASH) == {(line, "ok"): 1 for line in range(2, 301) if line not in bad}
    found = letters(tmp_path / "dead")
    assert [(letter["line"], base64.b64decode(letter["bytes"])) for letter in found] == list(bad.items())
    assert found[0]["reason"] == "column 'id': 'x' is not a valid INT" and found[0]["file"] == f"{tmp_path}/in.csv"
    assert (found[1]["column"], found[1]["text"]) == (3, "1,\ufffd")


@pytest.mark.parametrize(
    ("text", "raw"),
    [
        ('{"id":1}\n{"id":\n{"id":"x"}\nnonsense\n{"id":2}\n', ['{"id":', '{"id":"x"}', "nonsense"]),
        ('[\n {"id": 1},\n {\n  "id": "x"\n },\n {"id": 2}\n]', ['{\n  "id": "x"\n }']),
    ],
)
def test_bad_json_records_are_written_whole(tmp_path, text, raw):
    (tmp_path / "in").write_text(text)
    script = file_table("t", "id INT", tmp_path / "in", "json", f"'dead-letter.path' = '{tmp_path}/dead'")
    assert query(script + "TABLE t;") == {(1,): 1, (2,): 1}
    assert [letter["text"] for letter in letters(tmp_path / "dead")] == raw


def test_a_version_brings_its_dead_letters(tmp_path):
    save(tmp_path / "in", "1\nx\n")
    more = f"'dead-letter.path' = '{tmp_path}/dead', 'source.monitor-interval' = '30 ms'"
    script = file_table("t", "id INT PRIMARY KEY NOT ENFORCED", tmp_path / "in", more=more) + "TABLE t;"
    with LiveJob(tmp_path, script, "--set=execution.checkpointing.interval=20ms") as job:
        job.await_table((1,))
        assert [letter["text"] for letter in wait_until(lambda: letters(tmp_path / "dead"), "a letter")] == ["x"]


@pytest.mark.parametrize(
    "select",
    [
        "SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end",
        "SELECT COUNT(*) FROM t GROUP BY SESSION(ts, INTERVAL '0.5' SECOND)",
        "SELECT COUNT(*) OVER (ORDER BY ts ROWS 0 PRECEDING) FROM t",
    ],
)
def test_late_rows_are_written_once_and_whole(tmp_path, select):
    times = [0 if n % 90 == 89 else n for n in range(300)]
    (tmp_path / "in").write_text("".join(f"{n},2024-01-01 00:{t // 60:02}:{t % 60:02}\n" for n, t in enumerate(times)))
    more = f"'late-rows.path' = '{tmp_path}/late', 'scan.watermark.emit.strategy' = 'on-event'"
    script = file_table("t", "id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", tmp_path / "in", more=more)
    assert sum(row[0] for row in query(script + select, *CRASH).elements()) == 297
    found = letters(tmp_path / "late")
    assert sorted(letter["row"]["id"] for letter in found) == [89, 179, 269]
    assert all("too late" in letter["reason"] for letter in found)
