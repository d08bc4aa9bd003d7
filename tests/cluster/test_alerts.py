"""The shipped alerts, on series from a real cluster."""

import re
import subprocess
import time

import yaml

from tests.support.live_job import append
from tests.support.programs import ROOT, file_table, sequence_table, wait_until
from tests.support.prometheus import promtool, scrape, values

RULES = ROOT / "deploy/prometheus/rules.yaml"
ALERTS = {rule["alert"]: rule["expr"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
LAG = "weir_operator_watermark_lag_seconds"


def assert_firing(home, began, pages, expected):
    """Prometheus sees each page for its number of minutes, and `expected` has the alerts that fire by then."""
    inputs = []
    for series in {series for page, _ in pages for series in page}:
        # The clock of promtool begins at 0.
        shift = began if "_timestamp_seconds" in series else 0
        samples = [
            f"{page[series] - shift:f}" if series in page else "stale" for page, span in pages for _ in range(span)
        ]
        inputs.append({"series": series, "values": " ".join(samples)})
    checks = [
        {
            "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{sum(span for _, span in pages[: number + 1]) - 1}m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names],
        }
        for number, names in enumerate(expected)
    ]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (home / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]}))
    done = subprocess.run([promtool(), "test", "rules", home / "test.yaml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_manual_lists_the_shipped_alerts():
    page = (ROOT / "docs/monitoring.md").read_text()
    assert dict(re.findall(r"^\| `(Weir\w+)` \| `(.*?)` \|", page, re.M)) == ALERTS


def test_every_alert_fires_and_none_for_a_healthy_job(web_cluster, tmp_path):
    cluster, source = web_cluster, tmp_path / "t.csv"
    cluster.start_worker("a")
    source.touch()
    table = file_table(
        "t",
        "ms BIGINT, n INT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts",
        source,
        more="'source.monitor-interval' = '20ms', 'source.on-change' = 'append'",
    )
    select = (
        "SELECT SUM(6 / n) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end"
    )
    job = cluster.submit(table + select, 1, {"execution.checkpointing.interval": "100ms"})

    def await_page(holds, what):
        return wait_until(lambda: holds(page := scrape(cluster.coordinator)) and page, what)

    cluster.await_status(job, lambda status: status["checkpoints"]["completed"], "a checkpoint")
    began, healthy = time.time(), scrape(cluster.coordinator)
    almost_too_old = round((time.time() - 598) * 1000)
    append(source, f"{almost_too_old},1\n{almost_too_old - 5000},1\n")
    await_page(lambda page: any(values(page, "weir_operator_dropped_rows_total")) and values(page, LAG), "the late row")
    append(source, f"{almost_too_old},0\n")
    assert cluster.await_end(job)["state"] == "FAILED"
    failed = await_page(lambda page: min(values(page, LAG)) > 600, "the lag to rise")
    assert not any(values(failed, "weir_operator_busy_ratio"))
    assert cluster.ask("status", job)["operators"][0]["watermark_lag_ms"] > 600_000
    assert f"weir resume {job}" in cluster.run("status", job).stdout.split("findings")[0]

    of_jobs = ALERTS.keys() - {"WeirNoLeader"}
    assert_firing(tmp_path, began, [(healthy, 4), (failed, 6), ({}, 15)], [[], of_jobs, ["WeirNoLeader"]])


def test_only_a_failure_that_nobody_has_dealt_with_keeps_its_series(web_cluster):
    cluster = web_cluster
    cluster.start_worker("a", 2)

    def submit(name, count, select="SELECT id FROM t"):
        return cluster.submit(sequence_table("t", count, 100) + select, 1, {"pipeline.name": name})

    def running():
        page = scrape(cluster.coordinator)
        jobs = [job["id"] for job in cluster.ask("list")]
        return {job: value for job in jobs for value in values(page, "weir_job_running", job)}

    cluster.await_end(submit("finished", 1))
    for command in ("cancel", "stop"):
        cluster.ask(command, submit(command, None))
    failed = submit("orders", 1, "SELECT 1 / id FROM t")
    assert [finding["kind"] for finding in cluster.await_end(failed)["findings"]] == ["JOB_FAILED"]
    assert running() == {failed: 0}
    cluster.coordinator.kill()
    cluster.start_coordinator()
    assert running() == {failed: 0}
    successor = submit("orders", None)
    wait_until(lambda: running() == {successor: 1}, "the successor alone")
