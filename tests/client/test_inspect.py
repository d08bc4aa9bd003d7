import json
import signal
import tarfile

import pytest

from tests.fixtures.archives import HERE
from tests.support.programs import Cluster, fold, rows_read, sequence_table, weir


def inspect(*arguments):
    done = weir("inspect", "--format=json", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows(path, *choice):
    return fold(inspect(path, "--operator", *choice).splitlines())


@pytest.fixture(scope="module")
def savepoint(tmp_path_factory):
    home = tmp_path_factory.mktemp("inspect")
    (home / "in.csv").write_text("".join(f"{number}\n" for number in range(1000)))
    script = f"""
        CREATE TABLE t (id BIGINT, ts AS TO_TIMESTAMP_LTZ(id * 1000, 3), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'filesystem', 'path' = '{home}/in.csv', 'format' = 'csv',
              'source.monitor-interval' = '10 ms', 'source.on-change' = 'append');
        CREATE TABLE o (a BIGINT, b BIGINT, c BIGINT) WITH ('connector' = 'blackhole');
        EXECUTE STATEMENT SET BEGIN
        INSERT INTO o SELECT id % 3 AS k, AVG(id) AS mean, COUNT(DISTINCT id % 2) AS kinds FROM t GROUP BY id % 3;
        INSERT INTO o SELECT 0, 0, MAX(id) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '7' SECOND)
        GROUP BY window_start, window_end;
        INSERT INTO o SELECT a.id, b.id, 0 FROM t a JOIN t b ON a.id = b.id + 1 WHERE a.id < 3 AND b.id < 5;
        END;"""
    with Cluster(home / "cluster") as cluster:
        cluster.start_worker("worker", 2)
        job = cluster.submit(script)
        cluster.await_status(job, lambda status: rows_read(status) == 1000, "the rows")
        return home / cluster.ask("stop", job, home)["savepoint"]


def test_operators_are_listed_with_their_schemas_and_counts(savepoint):
    summary = json.loads(inspect(savepoint))
    assert (summary["kind"], summary["parallelism"], summary["drained"]) == ("savepoint", 2, False)
    assert summary["bytes"] == sum(path.stat().st_size for path in (savepoint / "state").iterdir())
    (aggregate,) = (op for op in summary["operators"] if op["name"].startswith("GroupAggregate"))
    assert {table["name"]: table["keys"] for table in aggregate["tables"]} == {"groups": 3, "distinct-1": 6}
    assert [column["type"] for column in aggregate["tables"][0]["columns"]] == ["INT", "BIGINT", "BIGINT", "BIGINT"]
    text = weir("inspect", savepoint).stdout
    assert aggregate["uid"] in text and "groups (values): 3 key(s)" in text and "are right" in text


def test_state_is_dumped_as_rows(savepoint):
    assert rows(savepoint, "GroupAggregate") == {(0, 334, 499, 2): 1, (1, 333, 499, 2): 1, (2, 333, 500, 2): 1}
    assert rows(savepoint, "WindowAggregate") == {("1970-01-01 00:16:34.000", "1970-01-01 00:16:41.000", 6, 999): 1}
    assert rows(savepoint / "_metadata", "join", "--table", "left-packed-rows") == {(0,): 1, (1,): 1, (2,): 1}
    assert [watermark for *_, watermark in rows(savepoint, "source")] == [None, 999_000]
    assert "334" in weir("inspect", "--format=csv", "--operator=GroupAggregate", savepoint).stdout


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--operator=nonesuch"], "no operator with state is called 'nonesuch'"),
        (["--operator=aggregate"], "fits several operators"),
        (["--operator=join", "--table=x"], "has no table 'x', but 'left-packed-rows'"),
    ],
)
def test_a_wrong_choice_is_refused(savepoint, flags, cause):
    done = weir("inspect", *flags, savepoint)
    assert done.returncode == 2 and cause in done.stderr


def test_every_damaged_or_missing_file_is_named(savepoint, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for path in [savepoint / "_metadata", *sorted((savepoint / "state").iterdir())[:4]]:
        good = path.read_bytes()
        try:
            path.write_bytes(good[:20] + bytes([good[20] ^ 1]) + good[21:])
            changed = weir("inspect", savepoint)
            path.unlink()
            missing = weir("inspect", savepoint)
        finally:
            path.write_bytes(good)
        assert (changed.returncode, missing.returncode) == (1, 1) and changed.stdout == ""
        assert path.name in changed.stderr and path.name in missing.stderr
    assert list(tmp_path.iterdir()) == []


def test_every_kind_of_table_in_the_first_releases_checkpoints_can_be_dumped(tmp_path):
    with tarfile.open(HERE / "coordinator-0.1.tar.xz") as archive:
        archive.extractall(tmp_path)
    dumped = set()
    for directory in (tmp_path / "coordinator/checkpoints").iterdir():
        summary = json.loads(inspect(directory))
        assert summary["kind"] == "checkpoint"
        for op in summary["operators"]:
            for table in op["tables"]:
                if table["rows"] > 0 and (kind := (op["uid"].rsplit("-", 1)[0], table["name"])) not in dumped:
                    dumped.add(kind)
                    assert rows(directory, op["uid"], "--table", table["name"]).total() == table["rows"], kind
    assert len(dumped) > 30


def test_a_state_directory_stands_for_its_job(tmp_path, start_weir):
    script = sequence_table("t", None, 1000) + "SELECT id % 1 AS k, COUNT(*) AS n FROM t GROUP BY id % 1;"
    run = start_weir(script, "run", "--format=json", "--state-dir", "state")
    first = run.stdout.readline()
    run.send_signal(signal.SIGINT)
    printed = fold([first, *run.stdout])
    run.wait()
    summary = json.loads(inspect(tmp_path / "state"))
    (aggregate,) = (op["uid"] for op in summary["operators"] if op["tables"])
    assert [(key, count) for key, _, count in rows(tmp_path / "state", aggregate)] == list(printed)
