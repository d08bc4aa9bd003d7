import pytest

from tests.coordinator.web.page import WIDE, Page
from tests.support.web import start_browser


@pytest.fixture(scope="session")
def shared_page(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("browser")) as browser:
        yield Page(browser)


@pytest.fixture
def page(shared_page):
    shared_page.resize(WIDE)
    yield shared_page
    shared_page.browser.get("about:blank")
    # Requests fail once a test has ended its coordinator.
    assert [entry for entry in shared_page.browser.get_log("browser") if entry["source"] != "network"] == []
