"""Tables that declare no columns."""

import pytest

from tests.support.programs import failure, query, weir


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
        ("Report;;\n\n;a b;c\n0;1;x\n1;2;y\n", "", "f0 BIGINT, a b BIGINT, c STRING"),
        (",tea\nOslo,1.5\nLima,2.5\n", "", "f0 STRING, tea DOUBLE"),
        ("region,2022,2023\nnorth,15,25\nsouth,3,4\n", "", "region STRING, 2022 BIGINT, 2023 BIGINT"),
        ("id,100\n1,5\n2,6\n", "", "id BIGINT, 100 BIGINT"),
        ("site,2024-01-05\na,1\nb,2\n", "", "site STRING, 2024-01-05 BIGINT"),
        ("ann,2019,2020\nbob,2018,2021\n", "", "f0 STRING, f1 BIGINT, f2 BIGINT"),
        ("1,n/a\n2,3.5\n", "", "f0 BIGINT, f1 STRING"),
        ("Plants\nname,bed\na,b\nc,d\n", ", 'csv.header' = 'true'", "name STRING, bed STRING"),
        ("x,long,word\n1,9007199254740993,nan\nNaN,0.5,inf\n", "", "x DOUBLE, long STRING, word STRING"),
        ("price;shares;n\n1,25;15.000;1\n2;2.600;2\n", "", "price STRING, shares STRING, n BIGINT"),
        ("price;shares\n1.520,25;15.000\n87,50;147\n", "", "price STRING, shares STRING"),
        (",0,1\na,1.5,2.5\nb,0.5,1.5\n", "", "f0 STRING, 0 DOUBLE, 1 DOUBLE"),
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
        (b"plant,bed\npea,east,spring\nyam,hill,autumn\n", "csv", "'plant,bed' has 2 fields, but most have 3"),
        (b"leek\npea,east\nyam,hill\n", "csv", "'csv.header' = 'true' if it is a title"),
        (b"leek,north\npea,east\nyam,north\n", "csv", "may be a header or a row"),
        (b"north,2000\nsouth,15\n", "csv", "may be a header or a row"),
        (b"caf\xe9\n1\n", "csv", "'csv.encoding'"),
        (b"[1, 2]", "json", "no JSON objects"),
        (b"x", "raw", "cannot be inferred"),
    ],
)
def test_what_tells_no_columns_is_refused(tmp_path, data, file_format, complaint):
    (tmp_path / "in").write_bytes(data)
    done = weir("run", "-", script=table(tmp_path / "in", file_format))
    assert done.returncode == 2 and complaint in done.stderr


def test_files_with_other_headers_are_refused(tmp_path):
    (tmp_path / "a").write_text("id,name\n1,x\n")
    (tmp_path / "b").write_text("n,text\n2,y\n")
    assert "the files do not agree" in failure(table(tmp_path, "csv"), status=2)


@pytest.mark.parametrize(
    ("file_format", "sampled", "later", "complaint"),
    [
        ("json", '{"id":1,"n":1}', '{"id":1,"n":1.9}', "'1.9' does not fit the inferred type BIGINT"),
        ("json", '{"id":1,"n":1}', '{"id":1,"none":null,"more":2}', "'more' is not among the inferred columns"),
        ("json", '{"id":1,"in":{"a":1}}', '{"id":1,"in":{"b":2}}', "'in.b' is not among the inferred columns"),
        ("csv", "id,n\n1,1", "id,n,more\n1,1,2", "'more' is not among the inferred columns"),
        ("csv", "id,n,\n1,1,", "id,n,\n1,1,2", "field 3 is not among the inferred columns"),
        ("csv", "id,zip\n1,12", "id,zip\n1,007", "'007' does not fit"),
        ("csv", "id,at\n1,2024-01-05 10:00:00", "id,at\n1,2024-01-05 10:00:00.0001", "inferred type TIMESTAMP(3)"),
    ],
)
def test_what_the_sample_did_not_show_is_never_lost(tmp_path, file_format, sampled, later, complaint):
    for number in range(16):
        (tmp_path / f"{number:02}").write_text(sampled)
    (tmp_path / "later").write_text(later)
    said = failure(table(tmp_path, file_format) + "TABLE t;")
    assert complaint in said and "declare them" in said
    assert query(table(tmp_path, file_format) + "SELECT SUM(id) FROM t;") == {(17,): 1}
