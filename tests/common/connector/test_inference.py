"""Tables that declare no columns."""

import pytest

from tests.support.programs import query, weir


def table(path, file_format, more=""):
    return f"CREATE TABLE t WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = '{file_format}'{more});"


@pytest.mark.parametrize(
    ("text", "more", "columns"),
    [
        (
            "id,ratio,ok,day,at,utc,zip,doubt,none\n"
            '1,2,TRUE,2024/01/05,2024-01-05 10:00:00.000001,2024-01-05T10:00:00Z,007,"1,234",\n'
            ",2.5,false,2024-01-06,2024-01-06,2024-01-05T10:00:00+02:00,12,03/04/2024,\n",
            "",
            "id BIGINT, ratio DOUBLE, ok BOOLEAN, day DATE, at TIMESTAMP(6), utc TIMESTAMP_LTZ(3), zip STRING, "
            "doubt STRING, none STRING",
        ),
        ("Report;;\n\n;a b;c\n0;1;x\n1;2;y\n", "", "a b BIGINT, c STRING"),
        ("price;shares;n\n1,25;15.000;1\n2;2.600;2\n", "", "price STRING, shares STRING, n BIGINT"),
        ("big;ratio\n1,250;15.000\n2;2.600\n", "", "big STRING, ratio DOUBLE"),
        ("a,b,\n1,2,\n3,4,\n", "", "a BIGINT, b BIGINT"),
        ("1\tx\n2\ty\n", "", "f0 BIGINT, f1 STRING"),
        ("a,b\nc,d\n", ", 'csv.header' = 'false'", "f0 STRING, f1 STRING"),
        (
            "n;d\n1,5;03/04/2024\n-;04/04/2024\n",
            ", 'csv.decimal-separator' = ',', 'csv.date-format' = 'dd/MM/yyyy', 'csv.null-literal' = '-'",
            "n DOUBLE, d DATE",
        ),
    ],
)
def test_csv_columns(tmp_path, text, more, columns):
    (tmp_path / "in").write_text(text)
    script = table(tmp_path / "in", "csv", more)
    assert ", ".join(f"{row[0]} {row[1]}" for row in query(script + "DESCRIBE t;")) == columns
    assert query(script + "TABLE t;").total() == 2


def test_json_columns_come_from_all_files(tmp_path):
    (tmp_path / "a").write_text('[{"n": 1, "text": "12", "tags": [], "any": 1, "in": {"day": "2024-01-05"}}]')
    (tmp_path / "b").write_text('{"n": 1.5, "tags": [1], "any": {"x": 1}, "late": null}\n')
    described = [row[:2] for row in query(table(tmp_path, "json") + "DESCRIBE t;")]
    assert described == [
        ("n", "DOUBLE"),
        ("text", "STRING"),
        ("tags", "ARRAY<BIGINT>"),
        ("any", "STRING"),
        ("in", "ROW<`day` DATE>"),
        ("late", "STRING"),
    ]
    assert query(table(tmp_path, "json") + "SELECT n, `any` FROM t;") == {(1.0, "1"): 1, (1.5, '{"x":1}'): 1}


@pytest.mark.parametrize(
    ("data", "file_format", "complaint"),
    [
        (b"", "csv", "holds no data"),
        (b"a,a\n1,2\n", "csv", "two columns named 'a'"),
        (b"Who,,What\nid,name,price\n1,a,2\n", "csv", "no name for column 2, which holds 'name'"),
        (b"caf\xe9\n1\n", "csv", "'csv.encoding'"),
        (b"[1, 2]", "json", "no JSON objects"),
        (b"x", "raw", "cannot be inferred"),
    ],
)
def test_what_tells_no_columns_is_refused(tmp_path, data, file_format, complaint):
    (tmp_path / "in").write_bytes(data)
    done = weir("run", "-", script=table(tmp_path / "in", file_format))
    assert done.returncode == 2 and complaint in done.stderr
