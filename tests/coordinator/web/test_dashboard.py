"""What the dashboard's pages say about jobs."""

import json
import re
import subprocess
import time
from datetime import UTC, datetime

from tests.support.live_job import LiveJob, append
from tests.support.programs import file_table, sequence_table, wait_until
from tests.support.slow_reader import SlowReader
from tests.support.web import fetch

MARKUP = "<script>alert(1)</script>"
SLOW_JOB = (
    sequence_table("orders", None, 50_000, "customer AS id % 5000, ts AS PROCTIME()")
    + """CREATE TABLE latest_orders (customer BIGINT, id BIGINT) WITH ('connector' = 'print');
    INSERT INTO latest_orders SELECT customer, id FROM (
      SELECT *, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY ts DESC) AS n FROM orders) WHERE n = 1"""
)
TIMED = "id BIGINT, ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts"
FOLLOWING = "'source.monitor-interval' = '50ms', 'source.on-change' = 'append'"


def moment(ms):
    return datetime.fromtimestamp(ms // 1000, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def select(page, selector):
    script = "getSelection().selectAllChildren(arguments[0]); return String(getSelection())"
    return page.run(script, page.find(selector))


def test_every_page_shows_a_live_cluster(web_cluster, page, tmp_path):
    workers = [web_cluster.start_worker(name, 2, stdout=subprocess.PIPE) for name in "ab"]
    reader = SlowReader([worker.process for worker in workers], 20_000)
    (tmp_path / "t.csv").write_text("1\n<img src=x onerror=alert(2)>\n")
    broken = web_cluster.submit(file_table("t", "id INT", tmp_path / "t.csv") + "TABLE t", 1, {"pipeline.name": MARKUP})
    web_cluster.await_end(broken)
    web_cluster.submit(SLOW_JOB, options={"pipeline.name": "latest orders", "execution.checkpointing.interval": "2s"})

    page.open(web_cluster.coordinator)
    page.await_text(".badge.warn", "(?i)bottleneck")
    assert set(page.texts("a.name")) == {MARKUP, "latest orders"}
    page.check("jobs")

    page.follow("latest orders")
    page.await_text(".finding", "Sink.*latest_orders")
    page.await_text(".node.bad", "latest_orders")
    page.await_text(".node.warn", "orders")
    page.await_text(".edge", r"[1-9].*/s")
    wait_until(lambda: len(page.texts(".chart canvas")) >= 2, "the charts")
    page.await_text(".lag", "does not use event time")
    page.await_text(".checkpoints", r"\d ms")
    page.await_text(".heading dl", r"Duration[\d.]+ (s|min)Parallelism.*Last checkpoint[\d.]+ m?s ago")
    page.check("job")

    for changing in (".finding", ".heading dl > :nth-child(2)", ".operators td.number", ".checkpoints tbody tr"):
        selected = select(page, changing)
        page.await_refreshes(1)
        assert selected and page.run("return String(getSelection())") == selected

    page.open(web_cluster.coordinator, f"jobs/{broken}")
    page.await_text("h1", re.escape(MARKUP))
    page.await_text(".notice.bad", "<img src=x")
    assert len(page.texts("script")) == 1 and not page.texts("main img")
    page.check("failed-job")

    page.follow("Workers")
    wait_until(lambda: set(page.texts(".name")) == {w["id"] for w in web_cluster.ask("workers")}, "the workers")
    page.check("workers")

    fetched = page.run("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert fetched and all(url.startswith(f"http://{web_cluster.coordinator.addresses['http']}/") for url in fetched)
    assert page.browser.get_log("browser") == []
    reader.rate = None


def test_ended_jobs_say_when_and_why_and_a_resumed_one_runs_again(web_cluster, page, tmp_path):
    web_cluster.start_worker("a", 2)
    (tmp_path / "t.csv").write_text("1\n")
    script = file_table("t", TIMED, tmp_path / "t.csv", more=FOLLOWING)
    script += """CREATE TABLE sink (n BIGINT, seen TIMESTAMP_LTZ(3)) WITH ('connector' = 'blackhole');
        INSERT INTO sink SELECT 6 / id, CURRENT_WATERMARK(ts) FROM t"""
    options = {"execution.checkpointing.interval": "100ms", "restart-strategy.type": "none"}
    name = "shares_of_all_orders_by_region_and_customer_for_the_quarterly_report"
    options["pipeline.name"] = name
    first = web_cluster.submit(script, 1, options)
    web_cluster.await_end(web_cluster.submit("SELECT 1", 1, {"pipeline.name": "submitted later"}))
    web_cluster.await_status(first, lambda status: status["checkpoints"]["completed"], "a checkpoint")
    page.open(web_cluster.coordinator, f"jobs/{first}")
    page.await_text(".lag .u-legend", "Highest[0-9]+ d")
    append(tmp_path / "t.csv", "0\n")
    ended = moment(web_cluster.await_end(first)["ended_at_ms"])

    page.await_text(".failure", "(?i)division by zero")
    assert f"weir resume {first}" in page.texts(".notice code")
    assert ended in page.texts(".heading dd")
    assert page.texts(".node") and not page.texts(".node.good, .legend") and "/s" not in "".join(page.texts(".edge"))
    page.await_text(".lag .badge.bad", "d by now")
    page.check("resumable-job")

    page.follow("Jobs")
    page.await_text(".ended tr", f"(?is)^{name}failed.*division by zero.*{ended}$")
    assert page.texts(".ended .name") == [name, "submitted later"]
    page.check("ended-jobs")

    page.follow(name)
    page.await_text(".script", "6 / id")
    done = web_cluster.run("resume", first, "-", script=script.replace("6 / id", "6 + id"))
    assert done.returncode == 0, done.stderr
    page.await_text(".title .badge", "running")
    page.await_text(".script", r"6 \+ id")
    assert not page.texts(".failure") and f"weir resume {first}" not in page.texts(".notice code")
    assert web_cluster.run("stop", first, tmp_path / "savepoints").returncode == 0
    page.await_text(".resume code", f"weir resume {first}")


def test_the_script_is_text_and_has_no_secret(web_cluster, page):
    # With no worker, nothing connects to the database.
    job = web_cluster.submit(
        sequence_table("t", None)
        + f"""CREATE TABLE sink (id BIGINT, note STRING) WITH (
          'connector' = 'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1:1/shop', 'table-name' = 'sink',
          'username' = 'shop', 'password' = 'open-sesame');
        INSERT INTO sink SELECT id, '{MARKUP}' FROM t""",
        options={"pipeline.name": "with secret"},
    )
    page.open(web_cluster.coordinator, "jobs/with%20secret")
    shown = page.await_text(".script", f"(?s).*'password' = .*{re.escape(MARKUP)}.*")[0]
    page.await_text(".notice", "waiting for slots")
    assert "sesame" not in page.browser.page_source and len(page.texts("script")) == 1
    assert not page.texts(".node.good, .legend") and "/s" not in "".join(page.texts(".edge"))
    page.check("waiting-job")
    site = web_cluster.coordinator.addresses["http"]
    assert json.loads(fetch(site, f"/api/jobs/{job}/script").text) == {"script": shown}
    assert fetch(site, "/api/jobs/unknown/script").status == 404

    page.open(web_cluster.coordinator, "jobs/unknown")
    page.await_text("[role=alert]", "There is no job 'unknown'")


def test_a_stall_is_charted_and_its_source_is_marked(web_cluster, page, tmp_path):
    web_cluster.start_worker("a", 4)
    count = """SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND)
        GROUP BY window_start, window_end"""
    row = f"{time.time_ns() // 10**6}\n"
    (tmp_path / "fresh").write_text(row)
    (tmp_path / "silent").write_text("")
    tables = "".join(file_table(name, TIMED, tmp_path / name, more=FOLLOWING) for name in ("fresh", "silent"))
    healthy = web_cluster.submit(f"{tables} CREATE VIEW t AS TABLE fresh; {count}")
    stalled = web_cluster.submit(f"{tables} CREATE VIEW t AS TABLE fresh UNION ALL TABLE silent; {count}")

    page.open(web_cluster.coordinator, f"jobs/{stalled}")
    page.await_text(".lag .badge.bad", "stalled")
    page.await_text(".lag .u-legend", r"UTC.*Highest–Stalled for[\d.]+ s")
    points = json.loads(fetch(web_cluster.coordinator.addresses["http"], f"/api/jobs/{stalled}/timeline").text)
    assert {point["watermark_lag_ms"] for point in points[-2:]} == {None}
    [blamed] = page.texts(".node.bad")
    assert "silent" in blamed and "watermark stalled" in blamed
    page.check("stalled-job")
    page.find(".finding button").click()
    page.await_text(".subtasks", r"Source\(silent\).*Held back by")

    append(tmp_path / "silent", row)
    page.await_text(".lag .u-legend", r"Highest[\d.]+ s")

    # One of its subtasks has nothing to read, which holds nothing back.
    page.open(web_cluster.coordinator, f"jobs/{healthy}")
    page.await_text(".title code", healthy)
    page.await_text(".lag .u-legend", r"Highest[\d.]+ s")


def test_an_embedded_run_serves_it(page, tmp_path):
    script = sequence_table("t", None, 100) + "SELECT COUNT(*) FROM t"
    with LiveJob(tmp_path, script, "--http=127.0.0.1:0", "--set=pipeline.name=東京") as job:
        address = wait_until(lambda: re.search(r"dashboard is at (\S+)\n", job.errors.read_text()), "the address")[1]
        page.browser.get(address)
        page.await_text("a.name, h1", "東京")
