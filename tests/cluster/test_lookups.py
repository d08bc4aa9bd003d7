"""Lookup joins against tables that change, on real daemons."""

import json
import shutil
from collections import Counter

import pytest

from tests.support.live_job import LiveJob, append, save
from tests.support.programs import ROOT, SLOWDOWN, file_table, in_attempt, query, sequence_table, wait_until, weir

KEYED = "id BIGINT PRIMARY KEY NOT ENFORCED, name STRING"
WATCH = "'source.monitor-interval' = '50 ms'"
HINTS = ["", "/*+ SHUFFLE_HASH(d) */"]


def lookup(hint, columns, kind="", left="s", key="s.id"):
    return f"SELECT {hint} {columns} FROM {left} {kind} JOIN t FOR SYSTEM_TIME AS OF s.seen d ON d.id = {key}"


def stream(count, rate=10**9):
    return sequence_table("s", count, rate, "seen AS PROCTIME()")


def test_the_stock_ticker_follows_edits_through_a_crash(cluster, tmp_path):
    for name in "abc":
        cluster.start_worker(name)
    companies = tmp_path / "examples/companies.csv"
    companies.parent.mkdir()
    shutil.copy(ROOT / "examples/companies.csv", companies)
    script = (ROOT / "examples/stock_ticker.sql").read_text().replace("'3000'", "'3000000'")
    flags = ["--coordinator", cluster.address, "-p2", "--set=execution.checkpointing.interval=100ms"]
    with LiveJob(tmp_path, script, *flags, command="submit") as job:

        def await_name(ticker, name):
            wait_until(lambda: (ticker, name) in {row[:2] for row in job.table()}, name)

        await_name("GOOG", "Google")
        save(companies, companies.read_text().replace("Google", "Alphabet"))
        await_name("GOOG", "Alphabet")
        assert not any(change[2] == "(not listed)" for change in job.changes())
        job_id = cluster.ask("list")[0]["id"]
        cluster.worker_of(job_id).kill()
        save(companies, "".join(line for line in companies.read_text().splitlines(True) if "MSFT" not in line))
        await_name("MSFT", "(not listed)")
        await_name("GOOG", "Alphabet")
        assert cluster.ask("status", job_id)["restarts"] == 1
        assert {change[1] for change in job.changes() if change[2] == "(not listed)"} == {"MSFT"}


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize("memory", ["1gb", "0"])
def test_no_row_misses_the_first_load_through_a_rescale(tmp_path, hint, memory):
    save(tmp_path / "t", "".join(f"{n // 2},{n}\n" for n in range(2000)))
    script = stream(1500) + file_table("t", "id BIGINT, name STRING", tmp_path / "t")
    flags = ["-p2", "--set=drill.crash-after-rows=300", "--set=drill.restart-parallelism=3"]
    rows = query(script + lookup(hint, "s.id, d.name", "LEFT"), *flags, f"--set=state.memory={memory}")
    assert rows == Counter([(n // 2, str(n)) for n in range(2000)] + [(n, None) for n in range(1000, 1500)])


def test_the_job_ends_though_a_task_stands_between_a_watched_table_and_its_join(tmp_path):
    save(tmp_path / "t", "0,kept\n1,dropped\n")
    script = stream(2) + file_table("whole", KEYED, tmp_path / "t", more=WATCH)
    script += "CREATE VIEW t AS SELECT * FROM whole WHERE name <> 'dropped';"
    rows = query(script + lookup("", "s.id, d.name", "LEFT"), "--set=pipeline.operator-chaining.enabled=false")
    assert rows == Counter([(0, "kept"), (1, None)])


@pytest.mark.parametrize("hint", HINTS)
def test_a_table_that_was_read_once_is_restored_without_its_file(cluster, tmp_path, hint):
    for name in "abc":
        cluster.start_worker(name)
    save(tmp_path / "t", "0,even\n1,odd\n")
    script = stream(None, 1000) + file_table("t", KEYED, tmp_path / "t") + "CREATE TABLE sink (name STRING) "
    script += "WITH ('connector' = 'blackhole'); INSERT INTO sink " + lookup(hint, "d.name", key="s.id % 2")
    job = cluster.submit(script, options={"execution.checkpointing.interval": "50ms"})
    status = cluster.await_status(job, lambda s: s["operators"] and s["operators"][-1]["rows_in"], "rows")
    cluster.await_status(job, lambda s: s["checkpoints"]["completed"] > status["checkpoints"]["completed"] + 1, "one")
    (tmp_path / "t").unlink()
    cluster.worker_of(job).kill()
    cluster.await_status(job, lambda s: s["attempt"] == 2 and in_attempt(s, -1, "rows_in"), "rows")


@pytest.mark.parametrize("hint", HINTS)
def test_a_version_applies_all_at_once_and_the_job_ends_with_its_stream(tmp_path, hint):
    def version(name):
        return "".join(f"{n % 2},{name}{n}\n" for n in range(400))

    save(tmp_path / "t", version("a"))
    script = stream(40, 20) + file_table("t", "id BIGINT, name STRING", tmp_path / "t", more=WATCH)
    script += "ALTER TABLE t SET ('source.on-change' = 'reread');"
    script += lookup(hint, "s.id, LEFT(d.name, 1)", key="s.id % 2")
    with LiveJob(tmp_path, script, "-p2", "--set=execution.batch-rows=3") as job:
        wait_until(job.lines, "rows")
        save(tmp_path / "t", version("b"))
        assert wait_until(lambda: job.process.poll() is not None, "the end") and job.process.returncode == 0
        assert sorted(number for number, _ in job.table()) == list(range(40))
        assert set(job.table().values()) == {200}


def test_a_retraction_meets_what_its_row_met_and_a_change_log_serves_as_the_table(tmp_path):
    def change(op, before, after):
        return json.dumps({"op": op, "before": before, "after": after}) + "\n"

    old, new = {"id": 1, "name": "old"}, {"id": 1, "name": "new"}
    follow = WATCH + ", 'source.on-change' = 'append'"
    append(tmp_path / "t", change("c", None, old))
    append(tmp_path / "s", change("c", None, {"id": 1, "n": 0}))
    script = file_table("s", "id BIGINT, n INT, seen AS PROCTIME()", tmp_path / "s", "debezium-json", follow)
    script += file_table("t", KEYED, tmp_path / "t", "debezium-json", follow) + lookup("", "s.n, d.name")
    with LiveJob(tmp_path, script, "-p2") as job:
        job.await_table((0, "old"))
        append(tmp_path / "t", change("u", old, new))
        updates = 0

        def update_until_it_shows():
            nonlocal updates
            append(tmp_path / "s", change("u", {"id": 1, "n": updates}, {"id": 1, "n": updates + 1}))
            updates += 1
            return any(name == "new" for _, name in job.table())

        wait_until(update_until_it_shows, "the new name")
        job.await_table((updates, "new"))


def test_waiting_rows_hold_the_watermark_and_checkpoints_go_on(tmp_path):
    columns = "seen AS PROCTIME(), ts AS TO_TIMESTAMP_LTZ(id, 0), WATERMARK FOR ts AS ts"
    script = sequence_table("s", 100, columns=columns) + file_table("t", KEYED, tmp_path / "t*", more=WATCH)
    script += f"CREATE VIEW j AS {lookup('', 's.ts', key='s.id % 2')};"
    script += "SELECT COUNT(*) FROM j GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)"
    flags = ["-p2", "--state-dir", tmp_path / "state", "--set=execution.batch-rows=5"]
    with LiveJob(tmp_path, script, *flags) as job:
        job.await_warning("no file matches")
        job.interrupt()
    save(tmp_path / "t1", "0,even\n")
    with LiveJob(tmp_path, script, *flags) as job:
        job.await_table(*[(5,)] * 10)
        assert "goes on from checkpoint" in job.errors.read_text()


def test_a_checkpoint_holds_the_table_once_whatever_the_parallelism(cluster, tmp_path):
    cluster.start_worker("a", slots=8)
    save(tmp_path / "t", "".join(f"{n},name {n}\n" for n in range(1_000_000 // SLOWDOWN**2)))
    script = stream(None, 100) + file_table("t", KEYED, tmp_path / "t", more=WATCH)
    script += "CREATE TABLE sink (name STRING) WITH ('connector' = 'blackhole'); INSERT INTO sink "
    sizes = []
    for parallelism in (1, 8):
        # A checkpoint in the middle of the load would leave staged rows in the files.
        job = cluster.submit(script + lookup("", "d.name"), parallelism, {"execution.checkpointing.interval": "1h"})
        cluster.await_status(job, lambda s: s["operators"] and s["operators"][-1]["rows_in"], "rows")
        cluster.ask("stop", job)
        sizes.append(cluster.ask("status", job)["checkpoints"]["latest_state_bytes"])
    assert abs(sizes[1] - sizes[0]) < sizes[0] / 10


@pytest.mark.parametrize(
    ("right", "condition", "complaint"),
    [("t", "d.id > s.id", "needs an equality"), ("v", "d.id = s.id", "does more than filter and project")],
)
def test_what_is_no_lookup_is_refused(tmp_path, right, condition, complaint):
    script = stream(1) + file_table("t", KEYED, tmp_path) + "CREATE VIEW v AS SELECT DISTINCT id FROM t;"
    script += f"SELECT 1 FROM s JOIN {right} FOR SYSTEM_TIME AS OF s.seen d ON {condition}"
    done = weir("run", "-", script=script)
    assert done.returncode == 2 and complaint in done.stderr
