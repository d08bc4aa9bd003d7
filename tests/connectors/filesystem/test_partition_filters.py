"""A query's filters keep a table's other partitions from being read."""

from collections import Counter

import pytest

from tests.support.programs import committed_lines, file_table, query, weir

DAYS = ["2024-01-01", "2024-01-02", "2024-01-03"]
REGIONS = ["east", "west", "__DEFAULT_PARTITION__"]


def table(path, columns="", more=""):
    columns = f"id INT, `day` DATE, region STRING, shard INT{columns}"
    return file_table("t", columns, path, more=more).replace(" WITH", " PARTITIONED BY (`day`, region, shard) WITH")


def fill(path, text_of):
    """Gives `text_of` the number of each of the nine partitions."""
    for number in range(9):
        folder = path / f"day={DAYS[number // 3]}" / f"region={REGIONS[number % 3]}" / f"shard={number + 5}"
        folder.mkdir(parents=True)
        (folder / "rows").write_text(text_of(number))


def explain(script):
    done = weir("explain", "-", script=script)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        ("`day` = DATE '2024-01-02'", [3, 4, 5]),
        ("`day` > '2024-01-01' AND region = 'west' AND id + 1 > 0", [4, 7]),
        ("region <> 'east'", [1, 4, 7]),
        ("region IS NULL", [2, 5, 8]),
        ("region IS NOT NULL AND 10 <= shard", [6, 7]),
        ("shard IN (5, 13, 99)", [0, 8]),
        ("shard BETWEEN 9 AND 10", [4, 5]),
        ("region < 'f' AND shard < 11", [0, 3]),
    ],
)
def test_only_the_partitions_that_can_match_are_read(tmp_path, condition, wanted):
    fill(tmp_path, lambda number: f"{number}\n" if number in wanted else "1\nnot a number\n")
    script = table(tmp_path) + f"SELECT id FROM t WHERE {condition}"
    assert query(script, "-p2") == Counter((number,) for number in wanted)
    assert "skipping unless" in explain(script)


@pytest.mark.parametrize(
    ("columns", "more", "select"),
    [
        ("", "", "SELECT id FROM t WHERE region = 'east' OR id = 1"),
        ("", "", "SELECT id FROM t WHERE region = 'east' UNION ALL SELECT id FROM t WHERE id = 1"),
        ("", "'dead-letter.path' = '/tmp/letters'", "SELECT id FROM t WHERE region = 'east'"),
        ("", "'source.monitor-interval' = '1 s'", "SELECT id FROM t WHERE region = 'east'"),
        (
            ", ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts",
            "",
            "SELECT id, CURRENT_WATERMARK(ts) FROM t WHERE region = 'east'",
        ),
    ],
    ids=["either", "two readers", "dead letters", "watched", "watermark"],
)
def test_nothing_is_skipped_where_the_other_rows_count(tmp_path, columns, more, select):
    assert "skipping" not in explain(table(tmp_path, columns, more) + select)


def test_a_job_that_goes_on_with_a_looser_filter_reads_what_was_skipped(tmp_path):
    fill(tmp_path / "in", lambda number: "".join(f"{number * 1000 + n}\n" for n in range(1000)))
    script = table(tmp_path / "in") + file_table("copy", "id INT", tmp_path / "out")
    script += "INSERT INTO copy SELECT id FROM t WHERE shard >= {}"
    flags = ["--state-dir", tmp_path / "state", "--set=execution.batch-rows=100", "-p1"]
    drill = ["--set=drill.crash-after-rows=500", "--set=restart-strategy.type=none"]
    assert "the drill crashed" in weir("run", *flags, *drill, "-", script=script.format(12)).stderr
    done = weir("run", *flags, "-", script=script.format(7))
    assert done.returncode == 0, done.stderr
    assert sorted(map(int, committed_lines(tmp_path / "out"))) == list(range(2000, 9000))
