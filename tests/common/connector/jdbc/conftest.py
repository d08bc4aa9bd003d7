import os

import pytest

from tests.support.postgresql import Database, PostgreSql


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSql() as server:
        yield server


@pytest.fixture
def db(postgresql, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    database = Database(postgresql)
    yield database
    database.drop()
