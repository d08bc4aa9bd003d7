"""Every recorded case, in each way that a job can run."""

import subprocess
import sys

import pytest

from tests.support.programs import ROOT, WEIR, Cluster

GROUPS = sorted(path.stem for path in (ROOT / "tests/sql/cases").glob("*.sql"))


def check(tool, action, command, *arguments):
    done = subprocess.run(
        [sys.executable, ROOT / tool, action, "--weir", command, *arguments],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def conform(command, *arguments):
    check("tests/sql/conform", "check", command, *arguments)


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        for name in "ab":
            cluster.start_worker(name, slots=3)
        yield cluster


@pytest.mark.parametrize("group", GROUPS)
def test_embedded(group):
    conform(f"{WEIR} run", group)


@pytest.mark.parametrize("group", GROUPS)
def test_on_a_cluster(two_workers, group):
    conform(f"{WEIR} submit --coordinator {two_workers.address}", group)


@pytest.mark.parametrize("group", GROUPS)
def test_in_tiny_batches_with_state_on_disk(group):
    conform(f"{WEIR} run --set execution.batch-rows=2 --set state.memory=0", group)


@pytest.mark.parametrize("group", GROUPS)
def test_with_a_crash_and_a_rescaled_restore(group):
    conform(f"{WEIR} run", "--crash", group)


def test_nexmark_answers():
    check("tests/bench/nexmark/nexmark", "verify", f"{WEIR} run")
