"""Tables whose files change while a job reads them."""

import gzip
import random
from collections import Counter

import pytest

from tests.support.live_job import LiveJob, append, save
from tests.support.programs import committed_lines, file_table, wait_until, weir

KEYED = "id INT PRIMARY KEY NOT ENFORCED, name STRING"
PLAIN = "id INT, name STRING"
TIMED = "id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts"
HOURLY = "SELECT HOUR(window_start), COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR) "
HOURLY += "GROUP BY window_start, window_end;"


def watched(columns, path, on_change=None, more="", file_format="csv"):
    options = ["'source.monitor-interval' = '30 ms'", on_change and f"'source.on-change' = '{on_change}'", more]
    return file_table("t", columns, path, file_format, ", ".join(filter(None, options)))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def test_new_files_are_read_once_and_a_change_is_reported(tmp_path, folder):
    save(folder / "a.csv", "1,a\n")
    with LiveJob(tmp_path, watched(PLAIN, folder) + "TABLE t;", "-p3") as job:
        job.await_table((1, "a"))
        save(folder / "a.csv", "1,changed\n")
        job.await_warning("a.csv' has changed, and is not read again")
        save(folder / "b.csv", "name,id\nb,2\n")
        job.await_table((1, "a"), (2, "b"))


@pytest.mark.parametrize("on_change", ["ignore", "reread", "append"])
def test_files_that_cover_the_same_hours_lose_no_row(tmp_path, folder, on_change):
    for name in "abc":
        save(folder / name, "".join(f"1,2024-01-01 {n // 3000:02}:{n // 50 % 60:02}:00\n" for n in range(9001)))
    with LiveJob(tmp_path, watched(TIMED, folder, on_change) + HOURLY) as job:
        job.await_table((0, 9000), (1, 9000), (2, 9000))


def test_diff_sends_only_what_changed(tmp_path, folder):
    save(folder / "a.csv", "id,name\n1,a\n2,b\n3,c\n")
    with LiveJob(tmp_path, watched(KEYED, folder / "a.csv") + "TABLE t;") as job:
        job.await_table((1, "a"), (2, "b"), (3, "c"))
        save(folder / "a.csv", "name;id\nd;4\nB;2\na;1\n")
        job.await_table((1, "a"), (2, "B"), (4, "d"))
        assert sorted(job.changes()[3:]) == [("+I", 4, "d"), ("+U", 2, "B"), ("-D", 3, "c"), ("-U", 2, "b")]


def test_one_edit_in_a_million_rows_is_one_change(tmp_path, folder):
    rows = [f"{n},name {n}\n" for n in range(1_000_000)]
    save(folder / "a.csv", "".join(rows))
    script = watched(KEYED, folder) + "SELECT name FROM t;"
    with LiveJob(tmp_path, script) as job:
        wait_until(lambda: job.output.read_bytes().count(b"\n") == len(rows), "the first version")
        rows[777] = "777,edited\n"
        save(folder / "a.csv", "".join(rows))
        wait_until(lambda: b"edited" in job.output.read_bytes(), "the edit")
        job.interrupt()
        assert job.lines()[len(rows) :] == [
            '{"op":"-U","row":{"name":"name 777"}}',
            '{"op":"+U","row":{"name":"edited"}}',
        ]


@pytest.mark.parametrize("columns", [KEYED, PLAIN])
@pytest.mark.parametrize("memory", ["1gb", "0"])
def test_diff_follows_random_edits_of_a_directory(tmp_path, folder, columns, memory):
    rng = random.Random(7)
    with LiveJob(tmp_path, watched(columns, folder, "diff") + "TABLE t;", f"--set=state.memory={memory}") as job:
        for _ in range(6):
            ids = rng.sample(range(40), 25) if columns == KEYED else rng.choices(range(8), k=25)
            rows = [(n, rng.choice("xy")) for n in ids]
            for name, share in (("a", rows[:10]), ("b", rows[10:])):
                save(folder / name, "".join(f"{n},{text}\n" for n, text in share))
            job.await_table(*rows)


def test_a_bad_version_leaves_the_last_good_one(tmp_path, folder):
    path = folder / "a.csv"
    save(path, "1,a\n2,b\n")
    with LiveJob(tmp_path, watched(KEYED, path) + "TABLE t;") as job:
        job.await_table((1, "a"), (2, "b"))
        save(path, "1,changed\nx,b\n")
        job.await_warning(f"the last good version stays in force: {path}:2:1: column 'id'")
        save(path, "")
        job.await_warning("is empty")
        path.unlink()
        job.await_warning("cannot find")
        save(path, "1,a\n2,c\n")
        job.await_table((1, "a"), (2, "c"))
        assert len(job.changes()) == 4


def test_a_bad_first_version_fails_the_job(folder):
    save(folder / "a.csv", "1,a\nx,b\n")
    done = weir("run", "--format=json", "-", script=watched(KEYED, folder) + "TABLE t;")
    assert (done.returncode, done.stdout) == (1, "") and "a.csv:2:1" in done.stderr


def test_reread_repeats_only_the_file_that_changed(tmp_path, folder):
    save(folder / "a", "1,a\n")
    save(folder / "b", "2,b\n")
    with LiveJob(tmp_path, watched(PLAIN, folder, "reread") + "TABLE t;") as job:
        job.await_table((1, "a"), (2, "b"))
        save(folder / "a", "1,a\nbad\n")
        save(folder / "b", "2,b\n3,c\n")
        job.await_table((1, "a"), (2, "b"), (2, "b"), (3, "c"))


def test_a_version_is_given_out_once_though_its_file_changes_during_a_crash(tmp_path, folder):
    save(folder / "a", "".join(f"{n},old\n" for n in range(5000)))
    script = watched(PLAIN, folder, "reread") + file_table("copy", PLAIN, tmp_path / "out")
    script += "INSERT INTO copy TABLE t;"
    flags = ["--state-dir", tmp_path / "state", "--set=execution.checkpointing.interval=20ms"]
    drill = ["--set=drill.crash-after-rows=1000", "--set=execution.batch-rows=100", "--set=restart-strategy.type=none"]
    with LiveJob(tmp_path, script, *flags, *drill) as job:
        job.await_warning("the drill crashed")
    assert 0 < len(committed_lines(tmp_path / "out")) < 5000
    save(folder / "a", "1,new\n")
    with LiveJob(tmp_path, script, *flags):
        wait_until(lambda: "1,new" in committed_lines(tmp_path / "out"), "the second version")
    assert Counter(committed_lines(tmp_path / "out")) == Counter([f"{n},old" for n in range(5000)] + ["1,new"])


@pytest.mark.parametrize("watch_folder", [False, True])
def test_append_follows_half_lines_rotation_and_truncation(tmp_path, folder, watch_folder):
    path = folder / "log.csv"
    rows = [(1, "a")]
    with LiveJob(tmp_path, watched(PLAIN, folder if watch_folder else path, "append") + "TABLE t;") as job:
        append(path, 'id,name\n1,a\n2,"half')
        job.await_table(*rows)
        append(path, '\nway"\n3,last')
        job.await_table(*(rows := [*rows, (2, "half\nway")]))
        path.rename(folder / "log.csv.1")
        append(folder / "log.csv.1", " words\n")
        append(path, "4,new\n")
        job.await_table(*(rows := [*rows, (3, "last words"), (4, "new")]))
        with path.open("r+") as file:
            file.write("5,longer than before\n")
        job.await_table(*(rows := [*rows, (5, "longer than before")]))
        job.await_warning("was truncated or overwritten")
        append(path, "6,no line break")
        path.unlink()
        job.await_table(*rows, (6, "no line break"))


def test_append_reads_on_when_a_longer_copy_replaces_the_file(tmp_path, folder):
    save(folder / "log", "1,a\n")
    with LiveJob(tmp_path, watched(PLAIN, folder, "append") + "TABLE t;") as job:
        job.await_table((1, "a"))
        save(folder / "log", "1,a\n2,b\n")
        job.await_table((1, "a"), (2, "b"))


@pytest.mark.parametrize("encode", [lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())])
def test_append_waits_inside_a_character_or_a_compressed_block(tmp_path, folder, encode):
    rows = [(n, "東" * n) for n in range(1, 200)]
    data = encode("".join(f'{{"id":{n},"name":"{name}"}}\n' for n, name in rows))
    (folder / "log").write_bytes(data[: len(data) // 2 | 1])
    with LiveJob(tmp_path, watched(PLAIN, folder, "append", file_format="json") + "TABLE t;") as job:
        wait_until(job.lines, "the first rows")
        with (folder / "log").open("ab") as file:
            file.write(data[len(data) // 2 | 1 :])
        job.await_table(*rows)


@pytest.mark.parametrize("lost", [False, True])
def test_append_goes_on_after_a_rotation_while_it_was_down(tmp_path, folder, lost):
    path = folder / "log"
    append(path, "1,a\n")
    script = watched(PLAIN, path, "append") + "TABLE t;"
    with LiveJob(tmp_path, script, "--state-dir", tmp_path / "state") as job:
        job.await_table((1, "a"))
        job.interrupt()
    append(path, "2,b\n")
    path.unlink() if lost else path.rename(folder / "log.1")
    append(path, "3,c\n")
    with LiveJob(tmp_path, script, "--state-dir", tmp_path / "state") as job:
        job.await_table((3, "c"), *([] if lost else [(2, "b")]))
        if lost:
            job.await_warning("what it held after byte 4 is lost")


@pytest.mark.parametrize(
    ("options", "file_format", "complaint"),
    [
        ("'source.on-change' = 'diff'", "csv", "needs a 'source.monitor-interval'"),
        ("'source.monitor-interval' = '0 s'", "csv", "must be from 1 ms"),
        ("'source.monitor-interval' = '1 s', 'source.on-change' = 'diff'", "debezium-json", "change log"),
        ("'dead-letter.path' = 'in/bad'", "csv", "must be outside"),
    ],
)
def test_options_that_cannot_work_are_refused(tmp_path, folder, options, file_format, complaint):
    done = weir("run", "-", script=file_table("t", PLAIN, folder, file_format, options) + "TABLE t;", cwd=tmp_path)
    assert done.returncode == 2 and complaint in done.stderr
