"""--init and --define."""

import json

import pytest

from tests.support.postgresql import PASSWORD
from tests.support.programs import committed_lines, file_table, query, sequence_table, wait_until, weir

HOSTILE = [
    "it's",
    "x'; DROP TABLE t; --",
    "a\nb`c\\",
    "*/ /* --",
    "${var:other}",
    "${env:HOME}",
    "$${file:/no/such}",
    "1 OR 1=1",
    "NULL",
    "a=b, c",
    "",
]


def one_row(script, **variables):
    [row] = query(script, *(f"--define={name}={value}" for name, value in variables.items()))
    return row


def refusal(script, *flags):
    done = weir("run", *flags, "-", script=script)
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.mark.parametrize("value", HOSTILE)
def test_a_value_stays_one_string_or_name(value):
    script = r"SELECT '<${var:v}>' AS `n${var:v}`, ${var:v} AS bare, E'\t${var:v}' AS e, U&'\0041${var:v}' AS u"
    done = weir("run", "--format=json", "--define", f"v={value}", "--define", "other=no", "-", script=script)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["row"] == {
        f"n{value}": f"<{value}>",
        "bare": value,
        "e": f"\t{value}",
        "u": f"A{value}",
    }


def test_a_bare_value_is_a_literal():
    script = """SELECT ${var:n} + 1, 1 -${var:minus}, ${var:d} * 2, NOT ${var:yes}, X'${var:hex}' = X'0aff',
        DATE ${var:day} + INTERVAL ${var:n} DAY, CAST(1.23456 AS DECIMAL(9, ${var:n})) LIMIT ${var:n}"""
    row = one_row(script, n=3, minus=-4, d="1.25", yes="true", hex="0AFF", day="2026-01-01")
    assert row == (4, 5, 2.5, False, True, "2026-01-04", 1.235)
    assert "expected a whole number, found the value of ${var:n}" in refusal("SELECT 1 LIMIT ${var:n}", "--define=n=-1")


def test_variables_name_tables():
    script = """CREATE VIEW v_${var:env} AS SELECT 1 AS a; CREATE VIEW ${var:odd} AS SELECT a + 1 AS b FROM v_prod;
        SELECT `${var:column}` FROM `x; y.z`"""
    assert one_row(script, env="prod", odd="x; y.z", column="b") == (2,)
    assert "a name cannot be empty" in refusal("SELECT 1 AS `${var:v}`", "--define=v=")


def test_comments_and_doubled_dollars_are_left_alone():
    assert one_row("-- ${var:no}\nSELECT /* ${var:no} */ '$${var:no}', '$.${var:v}'", v="a") == ("${var:no}", "$.a")


@pytest.mark.parametrize(
    "option", ["'csv.null-literal' = '${var:a}${var:b}'", "'csv.null-literal' = '$${env:HO${var:c}}'"]
)
@pytest.mark.parametrize("a, b", [("${env:HOME}", ""), ("$", "{env:HOME}")])
def test_a_value_in_an_option_refers_to_no_secret(tmp_path, option, a, b):
    script = file_table("t", "s STRING", tmp_path / "out", more=option) + "INSERT INTO t VALUES (CAST(NULL AS STRING))"
    done = weir("run", f"--define=a={a}", f"--define=b={b}", "--define=c=ME", "-", script=script)
    assert done.returncode == 0, done.stderr
    assert committed_lines(tmp_path / "out") == ["${env:HOME}"]


def test_only_the_script_refers_to_secrets(db, tmp_path):
    db.run("CREATE TABLE t (n INT); INSERT INTO t VALUES (7)")
    (tmp_path / "prod").write_text(PASSWORD)

    def script(password):
        return db.table("t", "n INT", {"password": password}) + "SELECT n FROM t"

    assert one_row(script(f"${{file:{tmp_path}/${{var:env}}}}"), env="prod") == (7,)
    assert one_row(script("${var:password}"), password=PASSWORD) == (7,)
    done = weir("run", f"--define=password=${{file:{tmp_path}/prod}}", "-", script=script("${var:password}"))
    assert done.returncode == 1 and "password authentication failed" in done.stderr


def test_variables_in_settings_and_hints(tmp_path):
    (tmp_path / "rows").write_text("5\n")
    script = (
        file_table("t", "n INT", tmp_path / "none")
        + """SET table.local-time-zone=${var:zone};
        SELECT n, CAST(TO_TIMESTAMP_LTZ(0, 3) AS STRING) FROM t /*+ OPTIONS('path' = ${var:path}) */"""
    )
    assert one_row(script, zone="Asia/Tokyo", path=tmp_path / "rows") == (5, "1970-01-01 09:00:00.000")


def test_errors_name_the_place_and_the_cure_but_no_value():
    message = refusal("SELECT 1,\n 'a ${var:regoin} b'", "--define=region=eu")
    assert "<stdin>:2:5: error: the variable 'regoin' is not defined" in message
    assert "--define regoin=VALUE; did you mean 'region'?" in message
    for script in ("SELECT '${var:a b}'", "SELECT ${var:a", "SELECT '${var:}'"):
        assert "no reference to a variable" in refusal(script)
    assert "hunter2" not in refusal("SELECT 1 '${var:v}'", "--define=v=hunter2")
    assert "hunter2" not in refusal("SELECT 1", "--define=v:hunter2")


@pytest.mark.parametrize("command", [["run", "-"], ["explain", "-"], ["sql"]], ids=lambda command: command[0])
def test_init_files_come_first(command, tmp_path):
    (tmp_path / "a.sql").write_text("CREATE VIEW a AS SELECT ${var:n} AS n -- no semicolon")
    (tmp_path / "b.sql").write_text("CREATE VIEW b AS SELECT n + 1 AS m FROM a;\n")
    flags = ["--init", "a.sql", "--init", "b.sql", "--define", "n=1", "--define", "n=40"]
    done = weir(*command, *flags, script="SELECT m + ${var:n} + 1 AS answer FROM b;", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert ("Results" if command[0] == "explain" else "82") in done.stdout

    (tmp_path / "b.sql").write_text("\nCREATE VIEW b AS SELECT oops FROM a;")
    done = weir(*command, *flags, script="SELECT 1;", cwd=tmp_path)
    assert done.returncode == 2 and "b.sql:2:25: error: unknown column 'oops'" in done.stderr
    done = weir(*command, "--init", "none.sql", script="SELECT 1;", cwd=tmp_path)
    assert done.returncode == 2 and "none.sql" in done.stderr


def test_an_option_of_an_init_file_is_blamed_there(tmp_path):
    (tmp_path / "tables.sql").write_text("CREATE TABLE t (n INT) WITH (\n'connector' = 'datagen', 'rows' = '1')")
    assert "tables.sql:2:" in refusal("SELECT * FROM t", "--init", tmp_path / "tables.sql")


def test_a_comment_is_no_edit_for_a_state_directory(tmp_path):
    script = file_table("t", "n INT", tmp_path / "out") + "INSERT INTO t VALUES (${var:n});"
    for text, n, status in ((script, 1, 0), ("-- New.\n" + script, 1, 0), (script, 2, 2)):
        done = weir("run", "--state-dir", tmp_path / "state", f"--define=n={n}", "-", script=text)
        assert done.returncode == status, done.stderr
    assert committed_lines(tmp_path / "out") == ["1"]


def test_the_commands_of_a_cluster_take_both(cluster, tmp_path):
    cluster.start_worker("worker")
    (tmp_path / "init.sql").write_text(
        sequence_table("a", None, rate=100)
        + file_table("b", "s STRING", "${var:out}")
        + "SET 'execution.checkpointing.interval' = '50 ms'; SET 'pipeline.name' = '${var:name}';"
    )
    flags = ["--init", tmp_path / "init.sql", f"--define=out={tmp_path}/out", "--define=name=j", "-"]
    for command in (["submit", "--detach"], ["upgrade", "j"], ["apply", "j"], ["resume", "j"]):
        if command[0] == "resume":
            assert cluster.run("stop", "j").returncode == 0
        done = cluster.run(*command, f"--define=v={command[0]}", *flags, script="INSERT INTO b SELECT ${var:v} FROM a")
        assert done.returncode == 0, done.stderr
        wait_until(lambda word=command[0]: word in committed_lines(tmp_path / "out"), "the new rows")
