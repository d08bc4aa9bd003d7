"""A watched directory gives each row whole and once, whatever is done to the files."""

import gzip
import os
import shutil
import time

import pytest

from tests.connectors.filesystem.test_watching import PLAIN, watched
from tests.support.live_job import LiveJob, append, save
from tests.support.programs import query, sequence_table, wait_until

FOLLOWING = [None, "append"]
ALL = [*FOLLOWING, "reread", "diff"]


class Inbox:
    """A watched directory, and the rows that it should have given."""

    def __init__(self, home, on_change, more=""):
        self.home = home
        self.folder = home / "in"
        self.folder.mkdir()
        self.script = watched(PLAIN, self.folder, on_change, more) + "TABLE t;"
        self.rows = []
        self.markers = 0

    def __truediv__(self, name):
        return self.folder / name

    def start(self):
        return LiveJob(self.home, self.script, "--state-dir", self.home / "state")

    def expect(self, job, *rows):
        """Each new file that is read shows that a poll has seen all that came before it."""
        self.rows += rows
        job.await_table(*self.rows)
        for _ in range(2):
            self.markers += 1
            save(self / f"marker{self.markers}", f"{-self.markers},marker\n")
            self.rows.append((-self.markers, "marker"))
            job.await_table(*self.rows)

    def stop(self, job):
        job.interrupt()
        self.rows = []


def pack(path, target):
    target.write_bytes(gzip.compress(path.read_bytes()))


def age(path):
    os.utime(path, (time.time() - 3600,) * 2)


@pytest.mark.parametrize("on_change", ALL)
def test_a_log_is_renamed_rotated_and_packed(tmp_path, on_change):
    inbox = Inbox(tmp_path, on_change)
    save(inbox / "log.part", "id,name\n1,a\n")
    with inbox.start() as job:
        inbox.expect(job, (1, "a"))
        (inbox / "log.part").rename(inbox / "log")
        inbox.expect(job)
        (inbox / "log").rename(inbox / "log.1")
        save(inbox / "log", "id,name\n1,a\n2,b\n")
        inbox.expect(job, (1, "a"), (2, "b"))
        pack(inbox / "log.1", inbox / "log.1.gz")
        inbox.expect(job)
        (inbox / "log.1").unlink()
        inbox.expect(job)
        (inbox / "log.1.gz").rename(inbox / "log.2.gz")
        pack(inbox / "log", inbox / "log.1.gz")
        (inbox / "log").unlink()
        inbox.expect(job)
        assert not job.errors.read_text()


@pytest.mark.parametrize("on_change", FOLLOWING)
@pytest.mark.parametrize("more", ["", "'source.path.regex-pattern' = '.*/(log|marker.*)'"], ids=["inside", "outside"])
def test_lines_written_before_a_rotation_are_found_in_the_packed_file(tmp_path, on_change, more):
    inbox = Inbox(tmp_path, on_change, more)
    save(inbox / "log", "name,id\na,1\n")
    with inbox.start() as job:
        inbox.expect(job, (1, "a"))
        inbox.stop(job)
    append(inbox / "log", "b,2\nc,3")
    pack(inbox / "log", inbox / "log.1.gz")
    save(inbox / "log", "name,id\nd,4\n")
    with inbox.start() as job:
        inbox.expect(job, (2, "b"), (3, "c"), (4, "d"))


@pytest.mark.parametrize("on_change", FOLLOWING)
def test_a_file_with_only_a_header_is_not_taken_for_another(tmp_path, on_change):
    inbox = Inbox(tmp_path, on_change)
    save(inbox / "a", "name,id\n")
    save(inbox / "b", "name,id\nb,1\n")
    with inbox.start() as job:
        inbox.expect(job, (1, "b"))
        inbox.stop(job)
    for name, packed in (("a", "later.gz"), ("b", "earlier.gz")):
        pack(inbox / name, inbox / packed)
        (inbox / name).unlink()
    with inbox.start() as job:
        inbox.expect(job)


@pytest.mark.parametrize("on_change", FOLLOWING)
def test_a_log_is_rotated_by_copying_and_truncation(tmp_path, on_change):
    inbox = Inbox(tmp_path, on_change)
    save(inbox / "log", "1,a\n")
    with inbox.start() as job:
        inbox.expect(job, (1, "a"))
        shutil.copy(inbox / "log", inbox / "log.1")
        append(inbox / "log", "2,not in the copy\n")
        inbox.expect(job, (2, "not in the copy"))
        (inbox / "log").write_text("3,c\n")
        inbox.expect(job, (3, "c"))


@pytest.mark.parametrize("on_change", FOLLOWING)
def test_a_log_is_rotated_to_another_directory(tmp_path, on_change):
    inbox = Inbox(tmp_path, on_change)
    save(inbox / "log", "1,a\n")
    with inbox.start() as job:
        inbox.expect(job, (1, "a"))
        append(inbox / "log", "2,b\n")
        (inbox / "log").rename(tmp_path / "archived")
        save(inbox / "log", "3,c\n")
        inbox.expect(job, (2, "b"), (3, "c"))


@pytest.mark.parametrize("on_change", [None, "append", "reread"])
@pytest.mark.parametrize("stays_open", [False, True])
def test_an_upload_stalls_in_the_middle_of_a_line(tmp_path, on_change, stays_open):
    inbox = Inbox(tmp_path, on_change)
    early = [] if on_change == "reread" else [(1, "a")]
    with inbox.start() as job, (inbox / "upload").open("w") as upload:
        upload.write("1,a\n2,ha")
        upload.flush()
        age(inbox / "upload") if stays_open else upload.close()
        inbox.expect(job, *early)
        append(inbox / "upload", "lf\n3,c\n")
        upload.close()
        inbox.expect(job, *([] if early else [(1, "a")]), (2, "half"), (3, "c"))


@pytest.mark.parametrize("on_change", [None, "reread"])
def test_a_packed_upload_stalls(tmp_path, on_change):
    inbox = Inbox(tmp_path, on_change)
    packed = gzip.compress(b"1,a\n2,b")
    (inbox / "upload.gz").write_bytes(packed[:12])
    with inbox.start() as job:
        inbox.expect(job)
        with (inbox / "upload.gz").open("ab") as upload:
            upload.write(packed[12:])
        inbox.expect(job, (1, "a"), (2, "b"))


def test_diff_takes_no_version_with_half_a_line(tmp_path):
    inbox = Inbox(tmp_path, "diff")
    save(inbox / "a", "1,a\n2,ha")
    save(inbox / "b", "3,c")
    age(inbox / "b")
    with inbox.start() as job:
        wait_until(lambda: list((tmp_path / "state").rglob("checkpoint-*")), "the job's start")
        append(inbox / "a", "lf\n")
        inbox.expect(job, (1, "a"), (2, "half"), (3, "c"))
        assert all(change[0] == "+I" for change in job.changes())


def test_a_last_line_without_a_break_counts_once_the_file_is_left_alone(tmp_path):
    inbox = Inbox(tmp_path, None)
    save(inbox / "a", "1,a\n2,b")
    with inbox.start() as job:
        inbox.expect(job, (1, "a"))
        age(inbox / "a")
        inbox.expect(job, (2, "b"))
        append(inbox / "a", "\n3,c")
        age(inbox / "a")
        inbox.expect(job, (3, "c"))
        append(inbox / "a", "ut\n")
        job.await_warning("a' went on in the middle of a line")


def test_a_lookup_waits_for_the_last_line_of_its_table(tmp_path):
    save(tmp_path / "names", "1,a\n2,b")
    os.utime(tmp_path / "names", (time.time() - 14,) * 2)
    script = watched(PLAIN, tmp_path / "names") + sequence_table("numbers", 3, columns="seen AS PROCTIME()")
    script += "SELECT name FROM numbers JOIN t FOR SYSTEM_TIME AS OF seen ON t.id = numbers.id;"
    assert query(script) == {("a",): 1, ("b",): 1}


def test_an_upload_that_is_given_up_leaves_no_half_row(tmp_path):
    inbox = Inbox(tmp_path, None)
    save(inbox / "a", "1,a\n2,ha")
    with inbox.start() as job:
        inbox.expect(job, (1, "a"))
        (inbox / "a").unlink()
        job.await_warning("was removed with half a record")
        inbox.expect(job)


@pytest.mark.parametrize("on_change", [None, "append", "reread"])
def test_files_that_are_gone_are_forgotten(tmp_path, on_change):
    inbox = Inbox(tmp_path, on_change)
    for name in ("delivery", "again"):
        save(inbox / name, "1,a\n")
    with inbox.start() as job:
        inbox.expect(job, (1, "a"), (1, "a"))
        for name in ("delivery", "again"):
            (inbox / name).unlink()
        inbox.expect(job)
        save(inbox / "again", "1,a\n")
        inbox.expect(job, (1, "a"))
        inbox.stop(job)
    newest = max((tmp_path / "state").rglob("checkpoint-*"), key=lambda path: int(path.name.split("-")[1]))
    assert b"in/again" in newest.read_bytes() and b"in/delivery" not in newest.read_bytes()
