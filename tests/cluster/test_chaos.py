"""Kills, pauses and cuts off daemons under a keyed, windowed job. WEIR_CHAOS_FAULTS sets how often for each seed."""

from collections import Counter

import pytest

from tests.cluster import changing_job
from tests.support.chaos import CLUSTER_OPTIONS, FAULTS, JOB_OPTIONS, Changes, Chaos, Deploys, StandbyChaos
from tests.support.network import Namespaces, Network, can_partition
from tests.support.programs import SLOWDOWN, Cluster, committed_lines, file_table, sequence_table
from tests.support.standbys import SHORT_LEASE, StandbyCluster

RATE = 20_000 // SLOWDOWN
KEYS = 97
WINDOW = 1000


def job_script(home, count, edition=0):
    timed = "ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts - INTERVAL '0.1' SECOND"
    return f"""
        {sequence_table("numbers", count, RATE, timed)}
        {file_table("copied", "id BIGINT", home / "copied")}
        {file_table("windows", "first_id BIGINT, n BIGINT, total BIGINT", home / "windows")}
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO copied SELECT DISTINCT id FROM numbers WHERE id <> {-1 - edition};
          INSERT INTO windows SELECT MIN(id), COUNT(*), SUM(id)
          FROM TUMBLE(TABLE numbers, DESCRIPTOR(ts), INTERVAL '1' SECOND)
          GROUP BY window_start, window_end, id % {KEYS};
        END;"""


def expected_windows(count):
    groups = (
        range(start + key, min(start + WINDOW, count), KEYS) for start in range(0, count, WINDOW) for key in range(KEYS)
    )
    return Counter(f"{ids[0]},{len(ids)},{sum(ids)}" for ids in groups if ids)


def run_to_its_end(chaos, home, count, options, fault_count=FAULTS, lines_in=committed_lines, changes=False):
    job = chaos.cluster.submit(job_script(home, count), parallelism=3, options=options)
    changing = Changes(chaos, job, lambda edition: job_script(home, count, edition)) if changes else None
    faults = chaos.torment(job, fault_count)
    if changing:
        changing.finish()
    status = chaos.cluster.await_status(job, lambda status: status["ended"], "its end", patience=count / RATE * 3 + 60)
    print(f"{dict(faults)}, {status['attempt']} attempts, {status['checkpoints']['completed']} checkpoints")

    assert status["state"] == "FINISHED", status
    assert status["attempt"] > fault_count // 2
    copies = Counter(map(int, lines_in(home / "copied")))
    assert (len(copies), copies.total()) == (count, count), "rows were lost or repeated"
    windows, expected = Counter(lines_in(home / "windows")), expected_windows(count)
    assert ((windows - expected).total(), (expected - windows).total()) == (0, 0), "windows are wrong"


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_files_hold_every_row_exactly_once(tmp_path, seed):
    # Enough to outlast the faults.
    count = RATE * (FAULTS * SLOWDOWN // 3 + 3)
    with Cluster(tmp_path / "cluster", CLUSTER_OPTIONS) as cluster:
        run_to_its_end(Chaos(cluster, seed), tmp_path, count, JOB_OPTIONS)


def test_files_hold_every_row_exactly_once_with_standbys_and_changes(tmp_path):
    options = {**JOB_OPTIONS, "execution.checkpointing.unaligned.enabled": "true"}
    with (
        Namespaces() if can_partition() else Network() as network,
        StandbyCluster(tmp_path / "cluster", {**CLUSTER_OPTIONS, **SHORT_LEASE}, network) as cluster,
    ):
        # Each kind at least once.
        fault_count = max(FAULTS, 12)
        count = RATE * (fault_count * SLOWDOWN // 2 + 5)
        run_to_its_end(StandbyChaos(cluster, seed=1), tmp_path, count, options, fault_count, changes=True)


def test_files_hold_every_row_exactly_once_through_applies_resumes_and_backfills(tmp_path):
    def script_of(edition):
        """Each edition has its windows rebuilt, though they come out the same."""
        edited = f"(SELECT * FROM numbers WHERE id <> {-1 - edition})"
        return changing_job.script(tmp_path, f"CREATE VIEW edited AS {edited};").replace(
            "TABLE numbers,", "TABLE edited,"
        )

    with Cluster(tmp_path / "cluster", CLUSTER_OPTIONS) as cluster:
        chaos = Chaos(cluster, seed=1)
        deploys = Deploys(chaos, script_of)
        faults = chaos.torment(deploys.job, max(FAULTS, len(chaos.weights)))
        deploys.finish()
        print(f"{dict(faults)}, {cluster.ask('status', deploys.job)['attempt']} attempts")
        changing_job.drain_and_check(cluster, deploys.job, tmp_path)
