"""The dashboard in headless Chromium. With WEIR_SCREENSHOTS=DIR, each page is saved there, light and dark."""

import base64
import os
import re
import subprocess
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from tests.support.live_job import LiveJob
from tests.support.programs import file_table, sequence_table, wait_until
from tests.support.slow_reader import SlowReader
from tests.support.web import start_browser

MARKUP = "<script>alert(1)</script>"
SLOW_JOB = (
    sequence_table("orders", None, 50_000, "customer AS id % 5000, ts AS PROCTIME()")
    + """CREATE TABLE latest_orders (customer BIGINT, id BIGINT) WITH ('connector' = 'print');
    INSERT INTO latest_orders SELECT customer, id FROM (
      SELECT *, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY ts DESC) AS n FROM orders) WHERE n = 1"""
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("browser")) as started:
        yield started
        started.get("about:blank")


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def await_text(browser, selector, wanted):
    wait_until(lambda: any(re.search(wanted, text) for text in texts(browser, selector)), f"{wanted} in {selector}")


def check_both_schemes(browser, page):
    backgrounds = set()
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        backgrounds.add(browser.execute_script("return getComputedStyle(document.body).backgroundColor"))
        if folder := os.environ.get("WEIR_SCREENSHOTS"):
            Path(folder).mkdir(exist_ok=True)
            picture = browser.execute_cdp_cmd("Page.captureScreenshot", {"captureBeyondViewport": True})
            (Path(folder) / f"{page}-{scheme}.png").write_bytes(base64.b64decode(picture["data"]))
    assert len(backgrounds) == 2
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_every_page_shows_a_live_cluster(web_cluster, browser, tmp_path):
    workers = [web_cluster.start_worker(name, 2, stdout=subprocess.PIPE) for name in "ab"]
    reader = SlowReader([worker.process for worker in workers], 20_000)
    (tmp_path / "t.csv").write_text("1\n<img src=x onerror=alert(2)>\n")
    broken = web_cluster.submit(file_table("t", "id INT", tmp_path / "t.csv") + "TABLE t", 1, {"pipeline.name": MARKUP})
    web_cluster.await_end(broken)
    web_cluster.submit(SLOW_JOB, options={"pipeline.name": "latest orders", "execution.checkpointing.interval": "2s"})
    site = f"http://{web_cluster.coordinator.addresses['http']}/"

    browser.get(site)
    await_text(browser, ".badge.warn", "(?i)bottleneck")
    assert set(texts(browser, "a.name")) == {MARKUP, "latest orders"}
    check_both_schemes(browser, "jobs")

    browser.find_element(By.LINK_TEXT, "latest orders").click()
    await_text(browser, ".finding", "Sink.*latest_orders")
    await_text(browser, ".node.bad", "latest_orders")
    await_text(browser, ".node.warn", "orders")
    await_text(browser, ".edge", r"[1-9].*/s")
    wait_until(lambda: len(texts(browser, ".chart canvas")) >= 2, "the charts")
    await_text(browser, ".card", r"(?s)^Checkpoints.*\d ms")
    check_both_schemes(browser, "job")

    browser.get(f"{site}#/jobs/{broken}")
    await_text(browser, "h1", re.escape(MARKUP))
    await_text(browser, ".notice.bad", "<img src=x")
    assert len(texts(browser, "script")) == 1 and not texts(browser, "main img")
    check_both_schemes(browser, "failed-job")

    browser.find_element(By.LINK_TEXT, "Workers").click()
    wait_until(lambda: set(texts(browser, ".name")) == {w["id"] for w in web_cluster.ask("workers")}, "the workers")
    check_both_schemes(browser, "workers")

    fetched = browser.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert fetched and all(url.startswith(site) for url in fetched)
    assert browser.get_log("browser") == []
    reader.rate = None
    web_cluster.coordinator.kill()
    await_text(browser, "[role=alert]", "does not answer")


def test_an_embedded_run_serves_it(browser, tmp_path):
    script = sequence_table("t", None, 100) + "SELECT COUNT(*) FROM t"
    with LiveJob(tmp_path, script, "--http=127.0.0.1:0", "--set=pipeline.name=東京") as job:
        browser.get(wait_until(lambda: re.search(r"dashboard is at (\S+)\n", job.errors.read_text()), "the address")[1])
        await_text(browser, "a.name, h1", "東京")
