"""State on its way to an object store and back."""

import threading
from collections import Counter

import pytest

from tests.support.programs import PATIENCE, Cluster, query, sequence_table, set_flags
from tests.support.s3 import Gateway


@pytest.mark.parametrize("fetch_delay", ["1ms", "1h"])
def test_rescaled_job_works_on_state_that_is_still_in_the_store(s3, place, fetch_delay):
    ranges = []

    def watch(request, pass_on):
        if request.command == "GET" and "/state/" in request.path:
            ranges.append(request.headers["Range"])
        return pass_on()

    options = {
        "execution.checkpointing.dir": place,
        "state.memory": "256kb",
        "drill.crash-after-rows": 20_000,
        "drill.restart-parallelism": 3,
        "drill.fetch-delay": fetch_delay,
    }
    script = sequence_table("numbers", 90_000, 100_000) + (
        "SELECT n, COUNT(*), SUM(total) FROM (SELECT COUNT(*) n, SUM(id) total FROM numbers GROUP BY id % 30000) "
        "GROUP BY n;"
    )
    with Gateway(s3, watch) as gateway:
        result = query(script, "-p2", *set_flags(gateway.options | options))
    assert result == Counter([(3, 30_000, sum(range(90_000)))])
    assert ranges


def test_file_that_outlasts_its_checkpoint_serves_a_later_one(s3, place, tmp_path):
    store_answers = threading.Event()
    uploads = []

    def hold(request, pass_on):
        if request.command == "PUT" and "/state/" in request.path and request.body:
            uploads.append(request.path.rsplit("/", 1)[1])
            store_answers.wait(PATIENCE)
        return pass_on()

    options = {
        "execution.checkpointing.dir": place,
        "execution.checkpointing.interval": "100ms",
        "execution.checkpointing.timeout": "500ms",
        "execution.checkpointing.tolerable-failed-checkpoints": 1000,
    }
    script = sequence_table("numbers", None, 1000) + "SELECT DISTINCT id FROM numbers WHERE id = 0;"
    with Gateway(s3, hold) as gateway, Cluster(tmp_path, daemon_flags=set_flags(gateway.options)) as cluster:
        cluster.start_worker("a")
        job = cluster.submit(script, 1, options)
        held = cluster.await_status(job, lambda s: uploads and s["checkpoints"]["failed"] >= 2, "time-outs")
        store_answers.set()
        completed = held["checkpoints"]["completed"]
        status = cluster.await_status(job, lambda s: s["checkpoints"]["completed"] > completed + 2, "sweeps")
        assert status["restarts"] == 0
        assert (place / job / "state").names() == uploads
        assert len(uploads) == 1
        cluster.ask("cancel", job)
