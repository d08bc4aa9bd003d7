"""All subtasks share the files of a watched directory, and time moves as it would with one."""

from collections import Counter

import pytest

from tests.support.live_job import append, save
from tests.support.programs import committed_lines, file_table, wait_until

TIMED = "ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
OFTEN = {"execution.checkpointing.interval": "50ms", "execution.batch-rows": 100}


class Watch:
    """A job on two workers that counts the rows of a watched directory by the second."""

    def __init__(self, cluster, home, on_change="ignore", rows="TABLE t", tables="", beside=""):
        self.cluster, self.home, self.folder = cluster, home, home / "in"
        self.folder.mkdir()
        self.deliveries = 0
        for name in "ab":
            cluster.start_worker(name, 2)
        watching = f"'source.monitor-interval' = '20 ms', 'source.on-change' = '{on_change}'"
        script = file_table("t", TIMED, self.folder, more=watching) + tables
        script += file_table("counts", "sec BIGINT, n BIGINT", home / "out")
        script += f"""CREATE VIEW v AS {rows}; EXECUTE STATEMENT SET BEGIN {beside}
            INSERT INTO counts SELECT MIN(ms) / 1000, COUNT(*)
            FROM TUMBLE(TABLE v, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end; END"""
        self.job = cluster.submit(script, 3, OFTEN)

    def deliver(self, *files):
        """Each is a list of times. They appear at once."""
        self.deliveries += 1
        (draft := self.home / "draft").mkdir()
        for number, times in enumerate(files):
            (draft / str(number)).write_text("".join(f"{ms}\n" for ms in times))
        draft.rename(self.folder / str(self.deliveries))

    def counts(self):
        return Counter(tuple(map(int, line.split(","))) for line in committed_lines(self.home / "out"))

    def expect(self, counts):
        wait_until(lambda: self.counts().total() >= len(counts), "the windows")
        assert self.counts() == Counter(counts.items())

    def operators(self):
        return self.cluster.ask("status", self.job)["operators"]

    def await_rows(self, count):
        wait_until(lambda: sum(op["rows_out"] for op in self.operators()[:1]) >= count, "the rows")


def test_files_are_shared_and_none_is_late_through_a_crash_and_rescales(cluster, tmp_path):
    watch, expected = Watch(cluster, tmp_path), {}

    def deliver():
        """Five files of very different sizes, each of which covers the same ten seconds."""
        first = watch.deliveries * 10_000
        steps = (1, 500, 2, 1000, 250)
        watch.deliver(*([*range(first, first + 9999, step), first + 9999] for step in steps))
        expected.update({first // 1000 + n: sum(1000 // step for step in steps) for n in range(10)})
        expected[first // 1000 + 9] += len(steps) - 1

    for _ in range(3):
        deliver()
        watch.expect(expected)
    assert all(subtask["rows_out"] > 0 for subtask in watch.operators()[0]["subtasks"])
    for disturb in ("crash", 4, 1, 2):
        deliver()
        if disturb == "crash":
            cluster.worker_of(watch.job, 1).kill()
            cluster.start_worker("c", 2)
        else:
            cluster.ask("rescale", watch.job, disturb)
        watch.expect(expected)


def test_a_subtask_that_was_ahead_makes_no_new_file_late(cluster, tmp_path):
    watch = Watch(cluster, tmp_path, "append")
    watch.deliver([1000], [1000, 90_000], [1000, 90_000])
    watch.await_rows(5)
    watch.deliver(*[[5000, 90_000]] * 3)
    watch.await_rows(11)
    append(watch.folder / "1/0", "90000\n")
    watch.expect({1: 3, 5: 3})


def test_another_input_does_not_move_time_past_a_subtask_without_files(cluster, tmp_path):
    (tmp_path / "other").mkdir()
    for name in "abc":
        save(tmp_path / "other" / name, "1000\n90000\n")
    other = file_table("other", TIMED, tmp_path / "other", more="'source.monitor-interval' = '20 ms'")
    watch = Watch(cluster, tmp_path, rows="TABLE t UNION ALL TABLE other", tables=other)
    watch.deliver([1000, 2000])
    watch.expect({1: 4})
    watch.deliver(*[[5000, 6000]] * 3)
    watch.expect({1: 4, 2: 1, 5: 3})


@pytest.mark.parametrize(("shared_before", "copied"), [(False, False), (True, False), (False, True)])
def test_the_late_rows_of_a_lone_file_are_exactly_those_of_one_subtask(cluster, tmp_path, shared_before, copied):
    copy = file_table("copies", "ms BIGINT", tmp_path / "copies")
    watch = Watch(cluster, tmp_path, tables=copy, beside="INSERT INTO copies SELECT ms FROM t;" if copied else "")
    expected = {}
    if shared_before:
        watch.deliver(*[[0, 999]] * 3)
        watch.expect(expected := {0: 6})
    for second in range(1, 9, 2):
        first = second * 1000
        watch.deliver([first, first + 1000, first + 1, first + 1999])
        watch.expect(expected := expected | {second: 1, second + 1: 2})
    wait_until(lambda: sum(op["late_rows"] for op in watch.operators()) == 4, "the count of late rows")
    wait_until(lambda: watch.operators()[0]["watermark"] == 8999, "a watermark that leaves out idle subtasks")
