import pytest

from tests.support import sdk


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    return sdk.install(tmp_path_factory.mktemp("prefix"))
