"""Tables and checkpoints on a real S3 server. Every run names an endpoint on loopback."""

import gzip
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.test_chaos import RATE, run_to_its_end
from tests.support.chaos import CLUSTER_OPTIONS, FAULTS, JOB_OPTIONS, Chaos
from tests.support.live_job import LiveJob
from tests.support.programs import SLOWDOWN, Cluster, file_table, query, sequence_table, set_flags, weir
from tests.support.s3 import ACCESS_KEY, SECRET_KEY, SERVER, Answer, Gateway, Place, copy_numbers, failure, ids_in, run
from tests.support.servers import ReservedPort

checks_signatures = pytest.mark.skipif(SERVER == "moto", reason="moto accepts any signature")


def test_a_directory_is_read_whatever_its_names(s3, place):
    names = ["plain.csv", "a b+c.csv", "k=v/100%.csv", "é&<#?>'.csv", "deep/er/still.csv"]
    for number, name in enumerate(names):
        (place / name).write(f"{number}\n")
    (place / "packed.csv.gz").write(gzip.compress(b"5\n"))
    for name, contents in {"empty.csv": "", "_SUCCESS": "x", ".hidden/a.csv": "x"}.items():
        (place / name).write(contents)
    columns = "n INT, path STRING METADATA FROM 'file.path'"
    rows = query(file_table("t", columns, place) + "SELECT * FROM t;", *set_flags(s3.options))
    assert rows == Counter((number, str(place / name)) for number, name in enumerate([*names, "packed.csv.gz"]))

    for scheme in ["s3a", "s3p"]:
        pattern = str(place / "p*.csv*").replace("s3", scheme, 1)
        assert query(file_table("t", "n INT", pattern) + "SELECT * FROM t;", *set_flags(s3.options)) == Counter(
            [(0,), (5,)]
        )


@pytest.mark.parametrize("command", [["run", "-"], ["sql"]])
def test_columns_are_inferred_under_the_options_that_a_script_sets(s3, place, command):
    (place / "a.json").write('{"n": 7}\n')
    settings = "".join(f"SET '{key}' = '{value}';\n" for key, value in s3.options.items())
    table = f"CREATE TABLE t WITH ('connector' = 'filesystem', 'path' = '{place}', 'format' = 'json');\n"
    nobody = ReservedPort()
    flags = set_flags(s3.options | {"s3.endpoint": f"http://{nobody.address}"})
    done = weir(*command, "--format=csv", *flags, script=f"{settings}{table}SELECT * FROM t;")
    assert (done.returncode, done.stdout) == (0, "n\n7\n"), done.stderr


def test_a_listing_goes_on_past_its_first_page(s3, place):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: (place / f"_{number}").write(""), range(1000)))
    for number, name in enumerate(["A.csv", "z.csv"]):
        (place / name).write(f"{number}\n")
    assert query(file_table("t", "n INT", place) + "SELECT * FROM t;", *set_flags(s3.options)) == Counter([(0,), (1,)])


def test_a_script_may_set_the_options_and_leave_out_the_columns(s3, place, monkeypatch):
    monkeypatch.setenv("THE_KEY", SECRET_KEY)
    (place / "a.csv").write("name,n\nx,1\n")
    script = f"""
        SET 's3.access-key' = '{ACCESS_KEY}'; SET 's3.secret-key' = '${{env:THE_KEY}}';
        CREATE TABLE t WITH ('connector' = 'filesystem', 'path' = '{place}', 'format' = 'csv');
        SELECT name, n + 1 FROM t;"""
    assert query(script) == Counter([("x", 2)])


def test_a_large_file_goes_up_in_parts_and_is_read_in_parts(s3, place):
    requests = []

    def record(request, pass_on):
        requests.append((request.path, request.headers["x-amz-content-sha256"]))
        return pass_on()

    with Gateway(s3, record) as gateway:
        assert run(copy_numbers(place, 12_000), gateway.options).returncode == 0
    assert sum("partNumber" in path for path, _ in requests) == 3
    assert all(len(digest) == 64 for _, digest in requests), "Amazon demands this header"
    assert len(place.names()) == 1
    script = file_table("t", "id BIGINT, padding STRING", place) + "SELECT COUNT(*), SUM(id) FROM t;"
    assert query(script, "-p3", *set_flags(s3.options)) == Counter([(12_000, sum(range(12_000)))])


def test_a_file_stays_open_across_checkpoints_and_a_crash(s3, place):
    script = copy_numbers(place, 24_000, "'sink.rolling-policy.rollover-interval' = '1 h'", rate=12_000)
    done = run(script, s3.options | {"execution.checkpointing.interval": "100ms", "drill.crash-after-rows": 13_000})
    assert done.returncode == 0, done.stderr
    assert ids_in(place) == list(range(24_000))
    assert len(place.names()) == 2, "one file before the crash, and one after"


def test_partitions_get_their_success_files(s3, place):
    script = f"""{sequence_table("numbers", 90)}
        CREATE TABLE t (id BIGINT, k BIGINT) PARTITIONED BY (k) WITH ('connector' = 'filesystem', 'path' = '{place}',
          'format' = 'json', 'sink.partition-commit.policy.kind' = 'success-file');
        INSERT INTO t SELECT id, id % 3 FROM numbers;
        SELECT k, COUNT(*) FROM t GROUP BY k;"""
    assert query(script, "-p2", *set_flags(s3.options)) == Counter([(0, 30), (1, 30), (2, 30)])
    assert [name for name in place.names() if "/part-" not in name] == [f"k={k}/_SUCCESS" for k in range(3)]


def test_a_watched_object_is_followed_as_it_is_replaced(s3, place, tmp_path):
    (place / "a.csv").write("1,a\n2,b\n")
    watched = "'source.monitor-interval' = '50 ms'"
    table = file_table("t", "id INT PRIMARY KEY NOT ENFORCED, v STRING", place, more=watched)
    with LiveJob(tmp_path, table + "SELECT * FROM t;", *set_flags(s3.options)) as job:
        job.await_table((1, "a"), (2, "b"))
        (place / "a.csv").write("1,a\n3,c\n")
        job.await_table((1, "a"), (3, "c"))
    appended = file_table("t", "id INT", place, more=watched + ", 'source.on-change' = 'append'")
    assert "objects never grow" in failure(appended + "SELECT * FROM t;", s3.options)


def test_an_object_that_is_replaced_in_mid_read_is_not_mixed_with_its_successor(s3, place):
    (place / "a.csv").write("1\n" * 300_000)

    def replace(request, pass_on):
        if "If-Match" in request.headers:
            (place / "a.csv").write("2\n" * 300_000)
        return pass_on()

    with Gateway(s3, replace) as gateway:
        script = file_table("t", "n INT", place) + "SELECT SUM(n) FROM t;"
        assert f"'{place}/a.csv': it was replaced" in failure(script, gateway.options)


def test_an_object_that_is_replaced_before_a_restore_is_not_mixed_with_its_successor(s3, place, tmp_path):
    (place / "a.csv").write("1\n" * 5000)
    script = file_table("t", "n INT", place) + "SELECT SUM(n) FROM t;"
    flags = ["--state-dir", tmp_path / "state", *set_flags(s3.options)]
    drill = ["--set=drill.crash-after-rows=1000", "--set=restart-strategy.type=none"]
    assert "the drill crashed" in weir("run", *flags, *drill, "-", script=script).stderr
    (place / "a.csv").write("2\n" * 5000)
    assert f"'{place}/a.csv' has changed" in weir("run", *flags, "-", script=script).stderr


def test_a_watched_object_is_read_once_though_it_is_renamed(s3, place, tmp_path):
    (place / "a.part").write("1\n2")
    script = file_table("t", "n INT", place, more="'source.monitor-interval' = '300 ms'") + "TABLE t;"
    with LiveJob(tmp_path, script, *set_flags(s3.options)) as job:
        job.await_table((1,), (2,))
        (place / "a.csv").write("1\n2")
        place.client.delete_object(Bucket=place.bucket, Key=(place / "a.part").key)
        (place / "b.csv").write("3")
        job.await_table((1,), (2,), (3,))


def test_requests_are_repeated_through_passing_trouble(s3, place):
    seen = Counter()
    chance = random.Random(1)
    troubles = Counter()

    def disturb(request, pass_on):
        key = (request.command, request.path)
        seen[key] += 1
        if seen[key] > 1:
            return pass_on()
        trouble = chance.choice(["slow down", "hang up", "lose the answer"])
        if request.command == "POST" or "x-amz-copy-source" in request.headers:
            trouble = "fail late"
        troubles[trouble] += 1
        if trouble == "lose the answer":
            pass_on()
        return {
            "slow down": Answer(503, b"<Error><Code>SlowDown</Code></Error>"),
            "fail late": Answer(200, b"<Error><Code>InternalError</Code></Error>"),
        }.get(trouble)

    with Gateway(s3, disturb) as gateway:
        options = {"restart-strategy.type": "none", "execution.checkpointing.dir": place / "checkpoints"}
        done = run(copy_numbers(place / "out", 6000), gateway.options | options)
    assert done.returncode == 0, done.stderr
    assert len(troubles) == 4
    assert ids_in(place / "out") == list(range(6000))


def test_the_region_that_the_server_names_is_taken(s3, place):
    (place / "a.csv").write("1\n")

    def insist(request, pass_on):
        signed_for_it = "/eu-north-1/s3/" in request.headers["Authorization"]
        return pass_on() if signed_for_it else Answer(301, headers=(("x-amz-bucket-region", "eu-north-1"),))

    with Gateway(s3, insist) as gateway:
        assert query(file_table("t", "n INT", place) + "SELECT * FROM t;", *set_flags(gateway.options)) == {(1,): 1}


@checks_signatures
def test_credentials_come_from_options_then_the_environment_then_the_file(s3, place, tmp_path, monkeypatch):
    (place / "a.csv").write("1\n")
    script = file_table("t", "n INT", place) + "SELECT * FROM t;"
    assert "there are no credentials for S3" in failure(script, {})

    (tmp_path / "credentials").write_text(
        f"[default]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = wrong\n\n"
        f"# A comment.\n[work]\naws_access_key_id={ACCESS_KEY}\r\naws_secret_access_key = {SECRET_KEY}\n"
    )
    assert "check the profile 'default' of" in failure(script, {})
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert run(script, {}).returncode == 0

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
    assert "the secret key for S3 is missing" in failure(script, {})
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    error = failure(script, {})
    assert "SignatureDoesNotMatch" in error and "AWS_SECRET_ACCESS_KEY" in error
    assert run(script, s3.options).returncode == 0
    assert "the request had no credentials" in failure(script, {"s3.anonymous": "true"})


def test_what_is_wrong_is_named(s3, place):
    def read(path):
        return file_table("t", "n INT", path) + "SELECT * FROM t;"

    assert f"cannot find '{place}/absent.csv'" in failure(read(place / "absent.csv"), s3.options)
    assert "names no bucket" in failure(read("s3:///a.csv"), s3.options)
    assert "'gs' of 'gs://b/a.csv' is not supported" in failure(read("gs://b/a.csv"), s3.options)
    for script in [read("s3://absent/a.csv"), copy_numbers("s3://absent/out", 1)]:
        assert f"no such bucket at {s3.endpoint}/absent" in failure(script, s3.options)

    closed = ReservedPort()
    astray = s3.options | {"s3.endpoint": f"http://{closed.address}", "s3.retry.limit": 1}
    for script, more in [
        (read(place), {}),
        (copy_numbers(place, 1), {}),
        ("SELECT 1;", {"execution.checkpointing.dir": place}),
    ]:
        assert f"no answer from http://{closed.address}" in failure(script, astray | more)


class DisklessChaos(Chaos):
    """A worker comes back with an empty disk."""

    def __init__(self, cluster, checkpoints):
        super().__init__(cluster, seed=1, loses_disks=True)
        self.checkpoints = checkpoints

    def torment(self, job, count):
        self.cluster.await_status(job, lambda status: status["checkpoints"]["completed"] > 1, "a checkpoint")
        assert any("/state/" in name for name in self.checkpoints.names())
        return super().torment(job, count)


def test_chaos_with_checkpoints_and_output_on_s3(place, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    options = CLUSTER_OPTIONS | {"execution.checkpointing.dir": place / "checkpoints"}
    with Cluster(tmp_path / "cluster", options) as cluster:
        chaos = DisklessChaos(cluster, place / "checkpoints")
        count = RATE * (FAULTS * SLOWDOWN // 2 + 3)
        run_to_its_end(chaos, place, count, JOB_OPTIONS, lines_in=Place.committed_lines)
    assert not (cluster.home / "coordinator/checkpoints").exists()
