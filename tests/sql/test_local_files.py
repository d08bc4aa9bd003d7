"""What a job leaves on its workers' disks while it runs."""

from tests.support.programs import sequence_table, wait_until


def test_rescale_frees_the_cached_files_of_subtasks_that_are_gone(cluster):
    cluster.start_worker("a", 2)
    script = sequence_table("numbers", None, 1000) + "SELECT DISTINCT id FROM numbers;"
    job = cluster.submit(script, 2, {"execution.checkpointing.interval": "100ms"})

    def cached_subtasks():
        return {path.name for path in (cluster.home / "a" / "state" / job / "cache").glob("*/*")}

    wait_until(lambda: cached_subtasks() == {"0", "1"}, "both subtasks to cache files")
    cluster.ask("rescale", job, 1)
    wait_until(lambda: cached_subtasks() == {"0"}, "the second cache to go")
