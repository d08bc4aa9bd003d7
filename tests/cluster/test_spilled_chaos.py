"""The chaos test with state that is mostly on disk, whose keys come back, and with faults in the middle of restores."""

import json
from collections import Counter

import pytest

from tests.cluster.test_chaos import RATE
from tests.support.chaos import CLUSTER_OPTIONS, FAULTS, JOB_OPTIONS, Changes, Chaos
from tests.support.programs import SLOWDOWN, Cluster, committed_lines, file_table, sequence_table

# Each comes back after a second.
KEYS = RATE
# Of the keys. All groups of one kind are ranked together, and all its distinct values counted together.
KINDS = 3
# So that the sanitizers' fewer keys spill too.
NOTE_BYTES = 100 * SLOWDOWN
COUNT = RATE * (FAULTS * SLOWDOWN // 3 + 3)


def amount(number):
    return number * 7919 % 10007


def job_script(home, edition=0):
    columns = f"""k AS id % {KEYS}, amount AS id * 7919 % 10007, note AS LPAD(CAST(id AS STRING), {NOTE_BYTES}, '0'),
        ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts"""
    pair = "a BIGINT, b BIGINT"
    return f"""
        {sequence_table("numbers", COUNT, RATE, columns)}
        {"".join(file_table(name, pair, home / name) for name in ("running", "pairs", "kinds", "sessions"))}
        {file_table("leaders", pair, home / "leaders", "debezium-json")}
        CREATE VIEW events AS SELECT * FROM numbers WHERE id <> {-1 - edition};
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO running SELECT id, SUM(amount) OVER (PARTITION BY k ORDER BY ts) FROM events;
          INSERT INTO pairs SELECT a.id, CAST(b.note AS BIGINT) FROM events a JOIN events b ON a.id = b.id + {KEYS};
          INSERT INTO kinds SELECT k % {KINDS}, COUNT(DISTINCT id % {2 * KEYS})
          FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '10' DAY) GROUP BY k % {KINDS}, window_start, window_end;
          INSERT INTO sessions SELECT CAST(MAX(note) AS BIGINT), SUM(amount)
          FROM SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
          GROUP BY k, window_start, window_end;
          INSERT INTO leaders SELECT k, total FROM (
            SELECT *, ROW_NUMBER() OVER (PARTITION BY k % {KINDS} ORDER BY total DESC, k) AS place
            FROM (SELECT k, SUM(amount) AS total FROM events GROUP BY k))
          WHERE place <= 5;
        END;"""


def expected_tables():
    totals, running = Counter(), []
    for number in range(COUNT):
        totals[number % KEYS] += amount(number)
        running.append((number, totals[number % KEYS]))
    kinds = [range(kind, KEYS, KINDS) for kind in range(KINDS)]
    return {
        "running": running,
        "pairs": [(number, number - KEYS) for number in range(KEYS, COUNT)],
        "kinds": [(kind, 2 * len(keys)) for kind, keys in enumerate(kinds)],
        "sessions": [(COUNT - KEYS + key, total) for key, total in totals.items()],
        "leaders": [(key, totals[key]) for keys in kinds for key in sorted(keys, key=lambda key: -totals[key])[:5]],
    }


def written_table(directory):
    """A row that was retracted more often than it was added has a count below 0."""
    rows = Counter()
    for line in committed_lines(directory):
        if not line.startswith("{"):
            rows[tuple(map(int, line.split(",")))] += 1
            continue
        change = json.loads(line)
        for image, sign in (("before", -1), ("after", 1)):
            if change.get(image):
                rows[tuple(change[image].values())] += sign
    return rows


def has_stored_spilled_state(status):
    spilled = [operator for operator in status["operators"] if operator["state_disk_bytes"]]
    return len(spilled) >= 3 and (status["checkpoints"]["latest_state_bytes"] or 0) > KEYS * NOTE_BYTES // 10


@pytest.mark.parametrize("fetches_slowly", [False, True], ids=["own_disks", "unfinished_restores"])
def test_spilled_state_stays_exact(tmp_path, fetches_slowly):
    options = JOB_OPTIONS | ({"drill.fetch-delay": "200ms"} if fetches_slowly else {})
    with Cluster(tmp_path / "cluster", CLUSTER_OPTIONS) as cluster:
        chaos = Chaos(cluster, seed=1 + fetches_slowly, loses_disks=fetches_slowly)
        job = cluster.submit(job_script(tmp_path), parallelism=3, options=options)
        cluster.await_status(job, has_stored_spilled_state, "a checkpoint of spilled state")
        changes = Changes(chaos, job, lambda edition: job_script(tmp_path, edition))
        faults = chaos.torment(job)
        changes.finish()
        status = cluster.await_status(job, lambda status: status["ended"], "its end", patience=COUNT / RATE * 10 + 60)
    logs = "".join(daemon.log.read_text() for daemon in cluster.daemons)
    cut_short = logs.count("bytes, in the background") - logs.count("has fetched its state")
    print(f"{dict(faults)}, {status['attempt']} attempts, {cut_short} fetches cut short")

    assert status["state"] == "FINISHED", status
    assert status["attempt"] > FAULTS // 2
    assert cut_short > FAULTS // 2 or not fetches_slowly, "too few faults met a restore"
    for name, rows in expected_tables().items():
        written, expected = written_table(tmp_path / name), Counter(rows)
        assert ((written - expected).total(), (expected - written).total()) == (0, 0), f"{name} is wrong"
