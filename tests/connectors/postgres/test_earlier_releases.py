"""The positions and undo logs that earlier releases stored still restore."""

import tarfile
from collections import Counter

import pytest

from tests.fixtures.record_postgresql import HERE, ROWS, SCANNED, UPSERTS, prepare, scan_of
from tests.support.postgresql import Database, PostgreSql
from tests.support.programs import query


@pytest.mark.parametrize("archive", sorted(path.name for path in HERE.glob("postgresql-*.tar.xz")))
def test_state_directories_restore(archive, tmp_path, monkeypatch):
    with tarfile.open(HERE / archive) as files:
        files.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    # A new server gives the tables the ids that the recorded positions name.
    with PostgreSql() as server:
        db = Database(server)
        prepare(db, monkeypatch.setenv)
        # This would show if the job started over.
        db.run("UPDATE keyed SET n = -1 WHERE n = 1")
        for name in SCANNED:
            query(scan_of(name), f"--state-dir={name}")
            assert db.run("DELETE FROM totals RETURNING n, total") == [(ROWS, ROWS * (ROWS + 1) // 2)], name

        db.run("""UPDATE counts SET n = 9999; INSERT INTO counts VALUES ('2026-02-01 00:00:01Z', 9999);
                  CREATE TABLE undone (second int, n bigint);
                  CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
                    AS 'BEGIN INSERT INTO undone VALUES (extract(second FROM OLD.at), NEW.n); RETURN NULL; END';
                  CREATE TRIGGER note AFTER UPDATE OR DELETE ON counts FOR EACH ROW WHEN (OLD.n = 9999)
                    EXECUTE FUNCTION note()""")
        query(UPSERTS, "--state-dir=undo")
        assert db.rows("undone") == Counter([(0, -1), (1, None)])
        assert db.run("SELECT n FROM counts") == [(1000,), (1000,)]
