"""The dashboard in headless Chromium. With WEIR_SCREENSHOTS=DIR, each page that is checked is saved there."""

import base64
import os
import re
from pathlib import Path
from typing import Any

from selenium.webdriver import Chrome
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from tests.support.programs import Daemon, wait_until

WIDE, NARROW = (1400, 1000), (390, 844)
# Every test's browser has a wrong clock, and a zone that is far from UTC.
WRONG_CLOCK = """{
    const Real = Date, now = () => Real.now() + 5 * 3600e3;
    Date = class extends Real {
        constructor(...given) { super(...(given.length ? given : [now()])); }
        static now = now;
    };
}"""


class Page:
    def __init__(self, browser: Chrome) -> None:
        self.browser = browser
        browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kathmandu"})
        for source in (WRONG_CLOCK, Path(__file__).with_name("geometry.js").read_text()):
            browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": source})

    def open(self, coordinator: Daemon, route: str = "") -> None:
        self.browser.get(f"http://{coordinator.addresses['http']}/#/{route}")

    def run(self, script: str, *arguments: object) -> Any:
        return self.browser.execute_script(script, *arguments)

    def settle(self) -> None:
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def resize(self, size: tuple[int, int]) -> None:
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.settle()

    def find(self, selector: str, text: str = "") -> WebElement:
        script = "return all(arguments[0]).find(element => element.textContent.includes(arguments[1]))"
        found: WebElement = wait_until(lambda: self.run(script, selector, text), f"{text} in {selector}", pause=0.05)
        return found

    def follow(self, link: str) -> None:
        self.browser.find_element(By.LINK_TEXT, link).click()

    def texts(self, selector: str) -> list[str]:
        return list(self.run("return all(arguments[0]).map(element => element.textContent)", selector))

    def await_text(self, selector: str, wanted: str) -> re.Match[str]:
        def probe() -> re.Match[str] | None:
            return next((found for text in self.texts(selector) if (found := re.search(wanted, text))), None)

        return wait_until(probe, f"{wanted} in {selector}", pause=0.05)

    def await_none(self, selector: str) -> None:
        wait_until(lambda: not self.texts(selector), f"{selector} to go", pause=0.05)

    def await_in_view(self, selector: str) -> None:
        wait_until(lambda: self.run("return isInView(arguments[0])", selector), f"{selector} in view", pause=0.05)

    def await_refreshes(self, count: int) -> None:
        script = "return performance.getEntriesByType('resource').filter(({name}) => name.endsWith('/clock')).length"
        self.run("performance.clearResourceTimings()")
        wait_until(lambda: self.run(script) >= count, "the page to refresh", pause=0.05)
        self.settle()

    def save(self, name: str, whole: bool = True) -> None:
        if folder := os.environ.get("WEIR_SCREENSHOTS"):
            Path(folder).mkdir(exist_ok=True)
            request: dict[str, object] = {}
            if whole:
                width, height = self.run("return [innerWidth, document.documentElement.scrollHeight]")
                clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
                request = {"captureBeyondViewport": True, "clip": clip}
            picture = self.browser.execute_cdp_cmd("Page.captureScreenshot", request)
            (Path(folder) / f"{name}.png").write_bytes(base64.b64decode(picture["data"]))

    def check(self, name: str) -> None:
        """What must hold of every page: narrow and wide, dark and light."""
        for size in (NARROW, WIDE):
            self.resize(size)
            backgrounds = set()
            for scheme in ("dark", "light"):
                features = [{"name": "prefers-color-scheme", "value": scheme}]
                self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
                backgrounds.add(self.run("return getComputedStyle(document.body).backgroundColor"))
                self.save(f"{name}-{size[0]}-{scheme}")
            assert len(backgrounds) == 2
            faults = self.run("return faultsOfPage()")
            assert not faults, f"{name} at {size}: {faults}"
