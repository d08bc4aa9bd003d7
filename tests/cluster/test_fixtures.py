"""What earlier releases stored still restores, and gives the results of an undisturbed run."""

import tarfile
from pathlib import Path

import pytest

from tests.fixtures.record import HERE, OPTIONS, ROWS, SCRIPTS, results, write_late_input
from tests.support.programs import Cluster, committed_lines, wait_until


@pytest.fixture
def home(tmp_path, monkeypatch, archive):
    with tarfile.open(HERE / archive) as files:
        files.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    write_late_input(tmp_path)
    return tmp_path


def archives(kind):
    return sorted(path.name for path in HERE.glob(f"{kind}-*.tar.xz"))


def check_results(cluster: Cluster, home: Path, endless: str) -> None:
    expected = (home / "expected.txt").read_text().splitlines()
    try:
        wait_until(lambda: results(home) == expected or cluster.ask("status", endless)["ended"], "the results")
    finally:
        assert results(home) == expected, cluster.ask("list")
    cluster.ask("stop", endless)
    assert sorted(map(int, committed_lines(home / "copies"))) == list(range(ROWS))


@pytest.mark.parametrize("archive", archives("coordinator"))
def test_coordinator_resumes_the_jobs_of_a_data_directory(home):
    with Cluster(home) as cluster:
        cluster.start_worker("worker", 4)
        endless, _ = (job["id"] for job in cluster.ask("list"))
        check_results(cluster, home, endless)


@pytest.mark.parametrize("parallelism", [2, 3])
@pytest.mark.parametrize("archive", archives("savepoints"))
def test_savepoints_restore(home, parallelism):
    with Cluster(home) as cluster:
        cluster.start_worker("worker", 6)
        endless, _ = (
            cluster.submit(
                script.read_text(),
                parallelism,
                {**OPTIONS, "execution.state-recovery.path": f"savepoints/{script.stem}"},
            )
            for script in SCRIPTS
        )
        check_results(cluster, home, endless)
