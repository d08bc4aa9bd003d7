"""Files change between a crash and the restore."""

import gzip
import shutil
from collections import Counter

import pytest

from tests.support.live_job import LiveJob, save
from tests.support.programs import committed_lines, file_table, wait_until, weir

COLUMNS = "id INT, edition STRING"
ROWS = 5000
DRILL = ["--set=drill.crash-after-rows=1000", "--set=execution.batch-rows=100", "--set=restart-strategy.type=none"]


class Copying:
    """A job that copies a file, and can crash after its first commit."""

    def __init__(self, home, name="in", source="", sink="", parallelism=1):
        self.home, self.input, self.output = home, home / name, home / "out"
        self.script = file_table("t", COLUMNS, self.input, more=source)
        self.script += file_table("copy", COLUMNS, self.output, more=sink) + "INSERT INTO copy TABLE t;"
        self.flags = ["--state-dir", home / "state", f"-p{parallelism}"]

    def run(self, *flags):
        return weir("run", *self.flags, *flags, "-", script=self.script)

    def crash(self):
        assert "the drill crashed" in self.run(*DRILL).stderr


def export(edition="a", rows=ROWS):
    return "".join(f"{n},{edition}\n" for n in range(rows))


def with_one_edit(text):
    return text.replace("\n500,a", "\n500,b")


@pytest.mark.parametrize(
    ("job", "first", "second"),
    [
        ({}, export(), export("b", ROWS + 10)),
        ({}, export(), with_one_edit(export())),
        ({}, export(), export(rows=10)),
        ({"name": "in.gz"}, export(), with_one_edit(export())),
        ({"source": "'source.monitor-interval' = '30 ms'"}, export(), with_one_edit(export())),
        ({"parallelism": 2}, export("a" * 1000), with_one_edit(export("a" * 1000, ROWS + 10))),
    ],
    ids=["longer", "one edit", "shorter", "packed", "watched", "cut up"],
)
def test_another_edition_is_not_spliced_onto_the_one_that_was_begun(tmp_path, job, first, second):
    copying = Copying(tmp_path, **job)
    encode = (lambda text: gzip.compress(text.encode())) if "name" in job else str.encode
    copying.input.write_bytes(encode(first))
    copying.crash()
    copying.input.write_bytes(encode(second))
    done = copying.run()
    assert done.returncode == 1 and f"'{copying.input}'" in done.stderr and "put it back" in done.stderr
    assert {line.replace('"', "") for line in committed_lines(copying.output)} < set(first.splitlines())


def test_a_file_is_read_on_if_it_changed_only_behind_what_was_read(tmp_path):
    copying = Copying(tmp_path)
    save(copying.input, export() + "bad\n")
    copying.crash()
    save(copying.input, export(rows=ROWS + 1))
    done = copying.run()
    assert done.returncode == 0 and "was replaced, and is read on from byte" in done.stderr
    assert Counter(committed_lines(copying.output)) == Counter(export(rows=ROWS + 1).splitlines())


@pytest.mark.parametrize("sink", ["", "'sink.rolling-policy.rollover-interval' = '1 h'"], ids=["closed", "open"])
def test_a_loader_may_move_committed_files_away(tmp_path, sink):
    copying = Copying(tmp_path, source="'source.monitor-interval' = '30 ms'", sink=sink)
    save(copying.input, export())
    copying.crash()
    (loaded := tmp_path / "loaded").mkdir()

    def load():
        for path in copying.output.glob("part-*"):
            shutil.move(path, loaded)
        return committed_lines(loaded)

    # With no later checkpoint, the one that the crash left is restored twice.
    load()
    with LiveJob(tmp_path, copying.script, *copying.flags, "--set=execution.checkpointing.interval=1h"):
        wait_until(lambda: len(load()) == 1000, "the restored files")
    with LiveJob(tmp_path, copying.script, *copying.flags, "--set=execution.checkpointing.interval=20ms") as job:
        wait_until(lambda: len(load()) + len(staged_lines(copying.output)) >= ROWS, "the rest")
        job.interrupt()
    assert Counter(load()) == Counter(export().splitlines())


def staged_lines(directory):
    try:
        return {line for path in directory.glob(".part-*") for line in path.read_text().splitlines()}
    except FileNotFoundError:
        return set()


def test_output_that_is_lost_before_its_commit_fails_the_restore(tmp_path):
    copying = Copying(tmp_path, sink="'sink.rolling-policy.rollover-interval' = '1 h'")
    save(copying.input, export())
    copying.crash()
    shutil.rmtree(copying.output)
    done = copying.run()
    assert done.returncode == 1 and "is gone, and was not committed" in done.stderr
