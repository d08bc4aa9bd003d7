"""Asks a daemon's HTTP port, plainly or through a real browser."""

import http.client
import os
import shutil
import ssl
from dataclasses import dataclass
from pathlib import Path

from selenium.webdriver import Chrome, ChromeOptions, ChromeService

from tests.support.programs import PATIENCE

QUIET_BROWSER = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --hide-scrollbars"""


@dataclass
class Reply:
    status: int
    text: str
    headers: dict[str, str]


def fetch(
    address: str,
    path: str,
    headers: dict[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
    method: str = "GET",
) -> Reply:
    if tls:
        connection: http.client.HTTPConnection = http.client.HTTPSConnection(address, timeout=PATIENCE, context=tls)
    else:
        connection = http.client.HTTPConnection(address, timeout=PATIENCE)
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return Reply(response.status, response.read().decode(), dict(response.getheaders()))
    finally:
        connection.close()


def start_browser(home: Path) -> Chrome:
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert program and driver, "chromium and chromedriver must be on PATH"
    options = ChromeOptions()
    options.binary_location = program
    flags = [*QUIET_BROWSER.split(), f"--user-data-dir={home}", "--window-size=1360,1000"]
    # No name resolves, so nothing is fetched from outside.
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    for flag in flags + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return Chrome(options, ChromeService(driver))
