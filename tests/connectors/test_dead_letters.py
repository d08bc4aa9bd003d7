"""Rows on which an expression fails, and rows that a file cannot hold."""

from collections import Counter

import pytest

from tests.support.letters import CRASH, letters, values_set_aside
from tests.support.live_job import LiveJob, append, save
from tests.support.programs import committed_lines, failure, file_table, query, sequence_table, wait_until, weir

NUMBERS = sequence_table("numbers", 300)
# The divisor is 0 for these.
DIVISOR, BAD = "(MOD(id, 50) / 2)", [each for each in range(300) if each % 50 < 2]
GOOD = [each for each in range(300) if each not in BAD]


def option(directory):
    return f"'dead-letter.path' = '{directory}'"


def job_wide(home):
    return f"SET {option(home / 'dead')};"


def run(script, *flags):
    done = weir("run", *flags, "-", script=script)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_without_the_option_the_error_names_the_expression_the_row_and_the_cures():
    error = failure(NUMBERS + "SELECT id, 100 / (id - 17) FROM numbers")
    assert "100 / (id - 17): division by zero" in error and "the row is (id = 17)" in error
    assert "NULLIF" in error and "'dead-letter.path'" in error


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        (f"SELECT id, 0 / {DIVISOR} FROM numbers", Counter((each, 0) for each in GOOD)),
        (f"SELECT id FROM numbers WHERE 0 / {DIVISOR} = 0", Counter((each,) for each in GOOD)),
        (f"SELECT SUM(id + 0 / {DIVISOR}), COUNT(*) FROM numbers", {(sum(GOOD), len(GOOD)): 1}),
        (
            "SELECT a.id, b.id FROM numbers a LEFT JOIN numbers b ON a.id = b.id AND 0 * a.id / (b.id % 50 / 2) = 0",
            Counter((each, None if each in BAD else each) for each in range(300)),
        ),
    ],
    ids=["projection", "filter", "argument", "join"],
)
def test_only_the_failing_rows_are_set_aside_and_once_across_a_crash(tmp_path, select, expected):
    assert query(job_wide(tmp_path) + NUMBERS + select, *CRASH) == expected
    assert values_set_aside(tmp_path / "dead") == BAD
    assert all("division by zero" in letter["reason"] for letter in letters(tmp_path / "dead"))


def test_a_batch_of_nothing_but_failing_rows_is_counted(tmp_path):
    report = run(job_wide(tmp_path) + NUMBERS + "SELECT id / (id - id) FROM numbers")
    assert values_set_aside(tmp_path / "dead") == list(range(300)) and "300 " in report


@pytest.mark.parametrize(
    ("given", "winner"), [("source sink job", "sink"), ("source job", "source"), ("job", "job"), ("sink", "sink")]
)
def test_a_step_uses_the_path_of_its_sink_or_else_its_source_or_else_the_job(tmp_path, given, winner):
    def chosen(name):
        return option(tmp_path / name) if name in given else ""

    (tmp_path / "in").write_text("1\n0\nx\n")
    script = f"SET {chosen('job')};" if chosen("job") else ""
    script += file_table("t", "id INT", tmp_path / "in", more=chosen("source"))
    script += file_table("copy", "id INT", tmp_path / "out", more=chosen("sink"))
    run(script + "INSERT INTO copy SELECT 1 / id FROM t")
    found = {(name, "row" in letter) for name in given.split() for letter in letters(tmp_path / name)}
    # A record that cannot be read goes to its own table's first.
    assert found == {(winner, True), ("source" if "source" in given else winner, False)}
    assert committed_lines(tmp_path / "out") == ["1"]


def test_rows_without_a_time_or_a_computed_column_are_set_aside(tmp_path):
    (tmp_path / "in").write_text(
        "1,2026-01-01 00:00:01,1\n2,soon,1\n3,,1\n4,2026-01-01 00:00:02,0\n5,2026-01-01 00:00:03,1\n"
    )
    columns = """id INT, at_text STRING, n INT, ts AS CAST(NULLIF(at_text, '') AS TIMESTAMP(3)), part AS 10 / n,
        WATERMARK FOR ts AS ts"""
    script = file_table("t", columns, tmp_path / "in", more=option(tmp_path / "dead"))
    script += """SELECT SUM(id), SUM(part) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
        GROUP BY window_start, window_end"""
    assert query(script) == {(6, 20): 1}
    reasons = {letter["row"]["id"]: letter["reason"] for letter in letters(tmp_path / "dead")}
    assert reasons.keys() == {2, 3, 4}
    assert "'soon'" in reasons[2] and "event time is NULL" in reasons[3] and "10 / n" in reasons[4]


def test_the_checks_before_a_sink_set_rows_aside(tmp_path):
    (tmp_path / "in").write_text("1,ab,1.5\n2,,1.5\n3,abcd,1.5\n4,ab,1000.5\n")
    script = "SET 'table.exec.sink.type-length-enforcer' = 'error';"
    script += file_table("t", "id INT, s STRING, d DECIMAL(9, 1)", tmp_path / "in")
    columns = "id INT, s VARCHAR(3) NOT NULL, d DECIMAL(3, 1)"
    script += file_table("copy", columns, tmp_path / "out", more=option(tmp_path / "dead"))
    run(script + "INSERT INTO copy SELECT id, NULLIF(s, ''), d FROM t")
    assert committed_lines(tmp_path / "out") == ["1,ab,1.5"]
    assert values_set_aside(tmp_path / "dead") == [2, 3, 4]


def test_a_result_is_right_while_either_half_of_an_update_fails(tmp_path):
    save(tmp_path / "in", "a\n")
    script = job_wide(tmp_path) + file_table(
        "t", "k STRING", tmp_path / "in", more="'source.monitor-interval' = '10ms', 'source.on-change' = 'append'"
    )
    script += "SELECT k, 6 / (2 - n) FROM (SELECT k, COUNT(*) AS n FROM t GROUP BY k)"
    with LiveJob(tmp_path, script, "--set=execution.checkpointing.interval=20ms") as job:
        job.await_table(("a", 6))
        append(tmp_path / "in", "a\n")
        job.await_table()
        append(tmp_path / "in", "a\n")
        job.await_table(("a", -6))
        wait_until(lambda: len(letters(tmp_path / "dead")) == 2, "the letters")
    assert sorted((each["change"], each["row"]["count$0"]) for each in letters(tmp_path / "dead")) == [
        ("+U", 2),
        ("-U", 2),
    ]


def test_a_group_that_is_set_aside_leaves_the_top_to_the_next(tmp_path):
    (tmp_path / "in").write_text("".join(f"{key}\n" * (key + 1) for key in range(100)) + "99\n")
    script = job_wide(tmp_path) + file_table("t", "k INT", tmp_path / "in")
    script += """SELECT k, part FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY n DESC) AS place FROM (
        SELECT k, COUNT(*) AS n, 0 / (101 - COUNT(*)) AS part FROM t GROUP BY k)) WHERE place <= 2"""
    assert query(script, "--set=execution.batch-rows=50") == {(98, 0): 1, (97, 0): 1}


def test_a_pattern_passes_over_a_row_or_a_match_that_fails(tmp_path):
    (tmp_path / "in").write_text("".join(f"{each},2026-01-01 00:00:0{each}\n" for each in range(6)))
    script = job_wide(tmp_path) + file_table("t", "id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", tmp_path / "in")
    script += """SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES A.id + 0 / (A.id - 4) AS id PATTERN (A)
        DEFINE A AS 0 / (A.id - 2) = 0)"""
    assert query(script) == {(0,): 1, (1,): 1, (3,): 1, (5,): 1}
    assert values_set_aside(tmp_path / "dead") == [2, 4]


def test_a_lookup_that_a_restore_sends_again_repeats_no_letter(tmp_path):
    (tmp_path / "parts").write_text("0\n1\n2\n")
    script = job_wide(tmp_path) + sequence_table("numbers", 300, columns="seen AS PROCTIME()")
    script += file_table("parts", "k BIGINT, part AS 2 / k", tmp_path / "parts")
    script += "SELECT id, part FROM numbers JOIN parts FOR SYSTEM_TIME AS OF seen ON id = k"
    assert query(script, *CRASH) == {(1, 2): 1, (2, 1): 1}
    assert values_set_aside(tmp_path / "dead", "k") == [0]


@pytest.mark.parametrize(("late", "expected"), [("late", ([2], [3])), ("dead", ([2, 3], []))])
def test_an_operator_sets_both_late_and_bad_rows_aside(tmp_path, late, expected):
    (tmp_path / "in").write_text("1,2026-01-01 01:00:00\n2,2026-01-01 02:00:00\n3,2026-01-01 00:00:00\n")
    more = f"{option(tmp_path / 'dead')}, 'late-rows.path' = '{tmp_path}/{late}'"
    script = file_table("t", "id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", tmp_path / "in", more=more)
    script += "SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES 1 / (A.id - 2) AS x PATTERN (A) DEFINE A AS TRUE)"
    assert query(script) == {(-1,): 1}
    assert (values_set_aside(tmp_path / "dead"), values_set_aside(tmp_path / "late")) == expected


@pytest.mark.parametrize(
    ("file_format", "column", "bad_value", "good_value", "more"),
    [
        ("json", "MAP<STRING, INT>", "MAP[CAST(NULL AS STRING), 1]", "MAP['a', 1]", ""),
        ("csv", "STRING", "'a,b'", "'a'", ", 'csv.disable-quote-character' = 'true'"),
        ("avro", "MAP<STRING, INT>", "MAP[CAST(NULL AS STRING), 1]", "MAP['a', 1]", ""),
    ],
)
def test_a_file_holds_the_rows_around_those_that_its_format_cannot(
    tmp_path, file_format, column, bad_value, good_value, more
):
    def script(options):
        table = file_table("copy", f"id BIGINT, x {column}", tmp_path / "out", file_format, options + more)
        return (
            NUMBERS + table + f"INSERT INTO copy SELECT id, IF({DIVISOR} = 0, {bad_value}, {good_value}) FROM numbers;"
        )

    assert "the row is (id = 0," in failure(script("'sink.parallelism' = '1'"))
    assert query(script(option(tmp_path / "dead")) + "SELECT id FROM copy", *CRASH) == Counter((each,) for each in GOOD)
    assert values_set_aside(tmp_path / "dead") == BAD


def test_a_partition_that_has_no_name_or_no_row_gets_no_file(tmp_path):
    script = (
        job_wide(tmp_path)
        + f"""CREATE TABLE copy (line STRING, p STRING) PARTITIONED BY (p)
        WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/out', 'format' = 'raw');
        INSERT INTO copy VALUES ('1', 'a'), ('2', REPEAT('b', 300)), ('3', REPEAT('b', 300)), (NULL, 'c'), ('5', 'a')"""
    )
    run(script)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["p=a"]
    assert committed_lines(tmp_path / "out") == ["1", "5"] and len(letters(tmp_path / "dead")) == 3


def test_no_table_gets_a_path_inside_its_own(tmp_path):
    script = f"SET {option(tmp_path / 'in' / 'bad')};" + file_table("t", "id INT", tmp_path / "in") + "TABLE t"
    assert "must be outside" in weir("run", "-", script=script).stderr
