"""URLs, names and secrets, and what is said when they are wrong. Every address is on loopback."""

import shutil
import socket
import subprocess
from collections import Counter

import pytest

from tests.support.postgresql import OWNER, PASSWORD
from tests.support.programs import query, weir
from tests.support.servers import ReservedPort

USES = {
    "scan": "SELECT * FROM t;",
    "sink": "INSERT INTO t VALUES (1);",
    "lookup": """SELECT t.id FROM (SELECT n, PROCTIME() AS seen FROM (VALUES (1)) AS v(n)) AS l
                 JOIN t FOR SYSTEM_TIME AS OF l.seen ON t.id = l.n;""",
}


def failure(script, code=1):
    """A job that restarted for ever would time out."""
    done = weir("run", "-", script=script)
    assert done.returncode == code, done.stderr
    assert "hush" not in done.stderr + done.stdout
    return done.stderr


@pytest.mark.parametrize("use", USES)
def test_what_is_wrong_is_named(db, use):
    db.run("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE flags (id bool); CREATE TABLE other (idd int)")
    db.run(f"CREATE ROLE stranger_{use} LOGIN PASSWORD 'hush'")
    closed = ReservedPort()
    for options, expected in [
        ({"url": f"jdbc:postgresql://{closed.address}/x?password=hush"}, f"{closed.address}/x: connection to server"),
        ({"url": db.url + "_not"}, f'database "{db.name}_not" does not exist'),
        ({"password": "hush!"}, 'password authentication failed for user "admin"'),
        ({"password": "${env:WEIR_NO_SUCH}"}, "'WEIR_NO_SUCH' is not set"),
        ({"table-name": "absent"}, f"'absent' at {db.url}: the database has no such table"),
        ({"table-name": "t; DROP TABLE t"}, "no such table"),
        ({"table-name": "other"}, "no column 'id'; did you mean 'idd'?"),
        ({"table-name": "flags"}, "column 'id' is declared INT, but is boolean there"),
        ({"username": f"stranger_{use}", "password": "hush"}, "permission denied for table t"),
    ]:
        assert expected in failure(db.table("t", "id INT", options) + USES[use])


def test_a_server_that_never_answers_is_given_up(db):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"jdbc:postgresql://127.0.0.1:{mute.getsockname()[1]}/x?connectTimeout=2"
        assert "timeout expired" in failure(db.table("t", "id INT", {"url": url}) + USES["sink"])


def test_bad_options_are_refused_before_anything_runs(db):
    for options, expected in [
        ({"url": "jdbc:mysql://127.0.0.1/x?password=hush"}, "no other database is supported"),
        ({"url": "jdbc:postgresql://me:hush@127.0.0.1/x"}, "may not hold a user"),
        ({"url": "jdbc:postgresql://127.0.0.1:99999/x"}, "has a port that is not"),
        ({"url": db.url + "?socketFactory=a.B"}, "socketFactory, which is not supported"),
        ({"url": None}, "'url' is required"),
        ({"driver": "com.mysql.Driver"}, "must be 'org.postgresql.Driver'"),
        ({"table-name": '"open'}, "must be TABLE or SCHEMA.TABLE"),
        ({"table-name": "a."}, "must be TABLE or SCHEMA.TABLE"),
        ({"scan.partition.num": 2}, "set all or none"),
        ({"lookup.cache": "PARTIAL"}, "as its limit"),
        ({"lookup.cache": "FULL"}, "use 'PARTIAL'"),
        ({"sink.undo-on-restore": "true"}, "needs a PRIMARY KEY"),
        ({"sink.max-retry": 1}, "did you mean 'sink.max-retries'?"),
    ]:
        assert expected in failure(db.table("t", "id INT", options) + USES["scan"], code=2)
    assert "column 'm' is MAP" in failure(db.table("t", "m MAP<INT, INT>") + USES["scan"], code=2)
    counting = "INSERT INTO t SELECT COUNT(*) FROM (VALUES (1), (2));"
    assert "takes only inserts" in failure(db.table("t", "n BIGINT") + counting, code=2)


def test_the_url_may_give_hosts_a_schema_and_secrets(db, monkeypatch, tmp_path):
    db.run("""CREATE SCHEMA "my shop"; CREATE VIEW "my shop".t AS SELECT current_setting('application_name') AS s""")
    closed = ReservedPort()
    url = db.url.replace("//", f"//{closed.address},") + "?currentSchema=%22my+shop%22&ApplicationName=a%26b&user=admin"
    escaped = "".join(f"%{byte:02X}" for byte in PASSWORD.encode())
    monkeypatch.setenv("THE_PASSWORD", PASSWORD)
    (tmp_path / "url").write_text(f"{url}&password={escaped}\n")
    for whole in [f"{url}&password={escaped}", url + "&password=${env:THE_PASSWORD}", f"${{file:{tmp_path}/url}}"]:
        table = db.table("t", "s STRING", {"url": whole, "username": None, "password": None})
        assert query(table + USES["scan"]) == Counter([("a&b",)])
    done = weir("explain", "-", script=db.table("t", "s STRING", {"url": url + "&useSSL=false"}) + USES["scan"])
    assert "'useSSL' in the option 'url' has no effect" in done.stderr
    assert "hush" not in done.stdout + done.stderr


def test_names_are_quoted_and_else_found_in_lower_case(db):
    db.run("""CREATE SCHEMA "a.b";
              CREATE TABLE "a.b"."Odd ""T" ("select" int PRIMARY KEY, "x""; --" text, "U" int, u int);
              CREATE TABLE users (userid int)""")
    columns = '`select` INT PRIMARY KEY NOT ENFORCED, `x"; --` STRING, U INT, u INT'
    odd = db.table("t", columns, {"table-name": '"a.b"."Odd ""T"'})
    assert query(odd + "INSERT INTO t VALUES (1, '''); --', 2, 3); SELECT * FROM t;") == Counter([(1, "'); --", 2, 3)])
    plain = db.table("t", "userId INT", {"table-name": "Public.Users"})
    assert query(plain + USES["sink"] + USES["scan"]) == Counter([(1,)])


def test_tls_checks_the_server(db):
    db.run("CREATE VIEW t AS SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")

    def script(parameters):
        return db.table("t", "ssl BOOLEAN", {"url": f"{db.url}?{parameters}"}) + USES["scan"]

    assert "server does not support SSL" in failure(script("sslmode=require"))
    home = db.server.home
    for name in ["own", "other"]:
        request = f"req -x509 -nodes -newkey rsa:2048 -subj /CN=127.0.0.1 -keyout {name}.key -out {name}.pem"
        subprocess.run(["openssl", *request.split()], cwd=home, check=True, capture_output=True)
    if OWNER:
        shutil.chown(home / "own.key", OWNER)
    db.server.restart("ssl=on", f"ssl_cert_file={home}/own.pem", f"ssl_key_file={home}/own.key")
    try:
        assert query(script(f"ssl=true&sslrootcert={home}/own.pem")) == Counter([(True,)])
        assert "certificate verify failed" in failure(script(f"ssl=true&sslrootcert={home}/other.pem"))
    finally:
        db.server.restart()
