import json
from collections import Counter

import pytest

from tests.cluster.changing_job import OPTIONS, await_rows, committed_ids, drain_and_check, script
from tests.support.programs import committed_lines, file_table, sequence_table


@pytest.fixture
def job(cluster, tmp_path):
    cluster.start_worker("a", 3)
    job = cluster.submit(script(tmp_path), 2, OPTIONS)
    await_rows(cluster, job)
    return job


def upgrade(cluster, job, text, *flags):
    return cluster.run("upgrade", job, "-", *flags, script=text)


def with_sink(home, column="id"):
    return script(
        home, file_table("more", "id BIGINT", home / "more"), f"INSERT INTO more SELECT {column} FROM numbers;"
    )


def test_sink_is_added_and_removed_with_exact_output(cluster, job, tmp_path):
    planned = upgrade(cluster, job, with_sink(tmp_path), "--dry-run", "--format=json")
    assert Counter(change["change"] for change in json.loads(planned.stdout)["plan"]) == {"kept": 4, "new": 1}
    assert cluster.ask("status", job)["attempt"] == 1

    assert upgrade(cluster, job, with_sink(tmp_path), "-p3").returncode == 0
    await_rows(cluster, job)
    cluster.coordinator.kill()
    cluster.start_coordinator()
    assert "more" in await_rows(cluster, job)["name"]
    done = upgrade(cluster, job, script(tmp_path))
    assert (done.returncode, done.stdout.count("dropped")) == (0, 1)
    assert cluster.ask("status", job)["parallelism"] == 3

    drain_and_check(cluster, job, tmp_path)
    more = list(map(int, committed_lines(tmp_path / "more")))
    assert len(set(more)) == len(more) > 0
    assert set(more) < set(committed_ids(tmp_path))


def test_dropping_state_must_be_allowed(cluster, job, tmp_path):
    regrouped = script(tmp_path).replace("id % 13", "id % 7")
    refused = upgrade(cluster, job, regrouped)
    assert (refused.returncode, "dropped" in refused.stdout) == (2, True)
    assert "--allow-dropped-state" in refused.stderr
    assert cluster.ask("status", job)["attempt"] == 1
    assert upgrade(cluster, job, regrouped, "--allow-dropped-state").returncode == 0
    assert upgrade(cluster, job, script(tmp_path)).returncode == 2, "the permission is for one upgrade"


def test_old_job_goes_on_if_the_new_one_cannot_start(cluster, job, tmp_path):
    missing = file_table("missing", "id BIGINT", tmp_path / "missing.csv")
    (tmp_path / "file").touch()
    unwritable = file_table("unwritable", "id BIGINT", tmp_path / "file" / "below")
    for text, cause in (
        (script(tmp_path, missing, "INSERT INTO copied SELECT id FROM missing;"), "missing.csv"),
        (script(tmp_path, unwritable, "INSERT INTO unwritable SELECT id FROM numbers;"), "below"),
        (with_sink(tmp_path, "1 / (id - id)"), "division by zero"),
    ):
        done = upgrade(cluster, job, text)
        assert done.returncode == 1
        assert cause in done.stderr
        assert "the old one goes on" in done.stderr
        assert await_rows(cluster, job)["name"] == "copied, windows"
    drain_and_check(cluster, job, tmp_path)


def test_job_that_keeps_failing_is_repaired(cluster, tmp_path):
    def copying_to(path):
        return (
            sequence_table("numbers", 100) + file_table("copy", "id BIGINT", path) + "INSERT INTO copy TABLE numbers;"
        )

    cluster.start_worker("a", 2)
    (tmp_path / "file").touch()
    job = cluster.submit(copying_to(tmp_path / "file" / "below"))
    cluster.await_status(job, lambda status: status["restarts"] > 1, "restarts")
    assert upgrade(cluster, job, copying_to(tmp_path / "copy")).returncode == 0
    assert cluster.await_end(job)["state"] == "FINISHED"
    assert sorted(map(int, committed_lines(tmp_path / "copy"))) == list(range(100))
