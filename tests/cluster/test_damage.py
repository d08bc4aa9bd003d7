import shutil
import signal
import subprocess
from collections import Counter

import pytest

from tests.support.programs import PATIENCE, WEIR, committed_lines, file_table, sequence_table, wait_until

OFTEN = "SET 'execution.checkpointing.interval' = '100ms';"


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_bit(path):
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2] ^= 4
    path.write_bytes(contents)


def delete(path):
    path.unlink()


@pytest.fixture
def stopped_run(start_weir, tmp_path):
    """Runs a stateful job until it has committed twice, and gives the way to run it again."""
    script = (
        OFTEN
        + sequence_table("numbers", 3000, 1500)
        + file_table("copy", "id BIGINT", tmp_path / "out")
        + "INSERT INTO copy SELECT DISTINCT id FROM numbers;"
    )

    def run(*flags):
        keep_two = "--set=execution.checkpointing.num-retained=2"
        return start_weir(script, "run", "--state-dir", tmp_path / "state", keep_two, *flags)

    first = run()
    wait_until(lambda: committed_lines(tmp_path / "out"), "a commit")
    first.send_signal(signal.SIGINT)
    assert first.wait(PATIENCE) == 0
    return run


def newest_metadata(tmp_path):
    return max((tmp_path / "state").rglob("checkpoint-*"), key=lambda path: int(path.name.split("-")[1]))


def largest_state_file(metadata):
    files = [path for path in (metadata.parent / "state").iterdir() if path.name.encode() in metadata.read_bytes()]
    return max(files, key=lambda path: path.stat().st_size)


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, delete])
@pytest.mark.parametrize("kind", ["metadata", "state"])
def test_damaged_checkpoint_file_is_named_and_nothing_runs(stopped_run, tmp_path, kind, damage):
    victim = newest_metadata(tmp_path)
    if kind == "state":
        victim = largest_state_file(victim)
    damage(victim)
    before = sorted(committed_lines(tmp_path / "out"))

    again = stopped_run()
    errors = again.communicate(timeout=PATIENCE)[1]
    assert again.returncode == 1
    assert victim.name in errors
    assert sorted(committed_lines(tmp_path / "out")) == before


def test_damage_that_the_restore_did_not_wait_for_fails_the_job(stopped_run, tmp_path):
    victim = largest_state_file(newest_metadata(tmp_path))
    flip_a_bit(victim)
    again = stopped_run("--set=drill.fetch-delay=50ms")
    errors = again.communicate(timeout=PATIENCE)[1]
    assert again.returncode == 1
    assert victim.name in errors
    assert set(Counter(committed_lines(tmp_path / "out")).values()) == {1}


def test_older_checkpoint_stands_in_when_asked(stopped_run, tmp_path):
    flip_a_bit(newest_metadata(tmp_path))
    again = stopped_run("--set=execution.checkpointing.fall-back-to-older=true")
    errors = again.communicate(timeout=PATIENCE)[1]
    assert again.returncode == 0, errors
    assert set(map(int, committed_lines(tmp_path / "out"))) == set(range(3000))


def test_unwritable_checkpoint_directory_is_reported_and_outlived(cluster):
    cluster.start_worker("a", 2)
    script = OFTEN + sequence_table("numbers", None, 1000) + "SELECT DISTINCT id FROM numbers;"
    job = cluster.submit(script, options={"execution.checkpointing.tolerable-failed-checkpoints": 1000})
    status = cluster.await_status(job, lambda status: status["checkpoints"]["completed"], "a checkpoint")
    # Permissions would not stop root.
    state = cluster.home / status["checkpoints"]["directory"] / "state"
    state.rename(state.with_name("aside"))
    state.touch()

    failed = cluster.await_status(job, lambda status: status["checkpoints"]["failed"], "a failed checkpoint")
    assert str(state) in failed["checkpoints"]["latest_failure"]
    state.unlink()
    state.with_name("aside").rename(state)
    done = failed["checkpoints"]["completed"]
    assert cluster.await_status(job, lambda s: s["checkpoints"]["completed"] > done + 1, "recovery")["restarts"] == 0


def test_full_disk_is_named(tmp_path):
    small = tmp_path / "small"
    small.mkdir()
    isolated = ["unshare", "--map-root-user", "--mount"]
    mount = ["mount", "-t", "tmpfs", "-o", "size=256k", "small", small]
    if not shutil.which("unshare") or subprocess.run([*isolated, *mount], check=False).returncode != 0:
        # Without a file system of its own to fill, the run gets a limit on the size of files.
        prefix = ["sh", "-c", "trap '' XFSZ; ulimit -f 256; exec \"$@\"", "sh"]
    else:
        prefix = [*isolated, "sh", "-c", 'mount -t tmpfs -o size=256k small "$0" && exec "$@"', small]
    script = sequence_table("numbers", 100_000) + file_table("copy", "id BIGINT", small / "out")
    done = subprocess.run(
        [*prefix, WEIR, "run", "--set=restart-strategy.type=none", "-"],
        input=script + "INSERT INTO copy SELECT * FROM numbers;",
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == 1
    assert f"{small}/out/" in done.stderr
    assert "No space left" in done.stderr or "File too large" in done.stderr
