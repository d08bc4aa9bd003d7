"""Nothing that the client prints holds a password from a script or a flag."""

import pytest

from tests.support.programs import weir

OPTIONS = """'connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = 'broker.invalid:9092',
  'properties.group.id' = 'g', 'format' = 'avro-confluent', 'avro-confluent.url' = 'http://me:hunter2@registry.invalid',
  'avro-confluent.bearer-auth.token' = 'hunter2', 'properties.ssl.key.password' = '${env:KEY_PASSWORD}'"""


def test_statements_that_show_options_hide_secrets():
    script = f"""CREATE TABLE t (n INT) WITH ({OPTIONS});
        CREATE VIEW v AS SELECT n FROM t /*+ OPTIONS('avro-confluent.bearer-auth.token' = 'hunter2') */;
        SET 's3.secret-key' = 'hunter2';
        SHOW CREATE TABLE t; SHOW CREATE VIEW v; SET; EXPLAIN SELECT * FROM v;"""
    done = weir("run", "--format=json", "--set=s3.session-token=hunter2", "-", script=script)
    assert done.returncode == 0, done.stderr
    assert "hunter2" not in done.stdout + done.stderr
    for shown in ("http://me:******@registry.invalid", "${env:KEY_PASSWORD}", "'topic' = 't'", "s3.secret-key"):
        assert shown in done.stdout


@pytest.mark.parametrize(
    "options",
    [
        "'connector' = 'nonesuch', 'password' = 'hunter2'",
        "'connector' = 'datagen', 'password'='hunter2', 'url' = 'jdbc:postgresql://h/d?password=hunter2&ssl=true'",
        "'password' 'hunter2'",
        "'password' = hunter2",
        "'password' = \"hunter2\"",
        '"password" = "hunter2"',
        "'password': 'hunter2'",
        "'password' = 'it's hunter2'",
        "'password' = 'x'hunter2'",
        "'password' = 'hunter2",
        "'url' = 'x, 'password' = 'hunter2'",
        "'password' =\n 'hunter2' 'connector' = 'print'",
        "'properties.sasl.jaas.config' = 'PlainLoginModule required\n password=\"hunter2\";' oops",
    ],
)
def test_the_line_that_an_error_shows_hides_secrets(options):
    done = weir("run", "-", script=f"CREATE TABLE t (n INT) WITH ({options}); SELECT * FROM t;")
    assert done.returncode == 2 and "error: " in done.stderr and "^" in done.stderr
    assert "hunter2" not in done.stderr


def test_mistyped_settings_hide_secrets():
    for done in (
        weir("run", "-", script="SET 's3.secret-key' 'hunter2';"),
        weir("run", "--set", "s3.secret-key:hunter2", "-", script="SELECT 1"),
        weir("run", "--set", "s3.secret-kee=hunter2", "-", script="SELECT 1"),
    ):
        assert done.returncode == 2 and "s3.secret-ke" in done.stderr and "hunter2" not in done.stderr


def test_columns_with_the_names_of_secrets_are_shown():
    done = weir(
        "run", "-", script="SELECT oops FROM (VALUES ('a')) AS v (token) WHERE token = 'abc' AND `token` = 'def';"
    )
    assert "token = 'abc' AND `token` = 'def'" in done.stderr
