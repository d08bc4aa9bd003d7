"""What only the name of a file that Weir wrote can tell its reader."""

import pytest

from tests.support.programs import failure, file_table, query

NO_TEXT = "CAST(NULL AS STRING)"


@pytest.mark.parametrize(
    ("columns", "values"),
    [
        ("a INT, b INT", "(1, 2), (CAST(NULL AS INT), CAST(NULL AS INT))"),
        ("a STRING, b STRING", f"('a', 'b'), ('', {NO_TEXT}), ({NO_TEXT}, '')"),
        ("a STRING", f"('sep=;'), (''), ({NO_TEXT})"),
    ],
)
def test_csv_has_no_header_and_no_blank_rows(tmp_path, columns, values):
    script = file_table("t", columns, tmp_path) + f"INSERT INTO t VALUES {values}; TABLE t;"
    assert query(script) == query(f"VALUES {values};")


def test_inference_takes_no_written_row_for_a_header(tmp_path):
    script = file_table("t", "a STRING, b STRING", tmp_path) + "INSERT INTO t VALUES ('leek', 'north');"
    query(script)
    inferred = f"CREATE TABLE t WITH ('connector' = 'filesystem', 'path' = '{tmp_path}', 'format' = 'csv');"
    assert query(inferred + "SELECT f0, f1 FROM t;") == {("leek", "north"): 1}


def test_what_could_not_be_read_back_is_not_written(tmp_path):
    said = failure(file_table("t", "tags ARRAY<STRING>", tmp_path) + "INSERT INTO t VALUES (ARRAY['a;b']);")
    assert "column 'tags'" in said and "'csv.array-element-delimiter'" in said
