import os
import subprocess

import pytest

from tests.support.kafka import Kafka
from tests.support.postgresql import Database, PostgreSql
from tests.support.programs import ROOT, WEIR, WITH_HTTP, Cluster

# The libraries that are not built with TSan would give false reports. By default, each program sleeps 1 s at its exit.
os.environ["TSAN_OPTIONS"] = (
    f"ignore_noninstrumented_modules=1 halt_on_error=1 atexit_sleep_ms=0 suppressions={ROOT}/tests/support/tsan.supp"
)


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "cluster") as started:
        yield started


@pytest.fixture
def web_cluster(tmp_path):
    with Cluster(tmp_path / "cluster", daemon_flags=WITH_HTTP) as started:
        yield started


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """Tests share it, and so use topics and groups of their own. One that kills it starts it again."""
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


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


@pytest.fixture
def start_weir(tmp_path):
    """Starts the CLI on a script, and ends it with the test."""
    processes = []

    def start(script, *arguments, **streams):
        path = tmp_path / f"job{len(processes)}.sql"
        path.write_text(script)
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        processes.append(subprocess.Popen([WEIR, *map(str, arguments), path], text=True, cwd=tmp_path, **streams))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
