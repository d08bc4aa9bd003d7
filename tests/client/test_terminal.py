"""What the CLI shows on a terminal: the shell, `top` and progress."""

import re
import subprocess

import pytest

from tests.support.programs import BIN, file_table, rows_read, sequence_table, weir
from tests.support.terminal import CTRL_C, CTRL_D, DOWN, UP, Terminal

CITIES = "SELECT * FROM (VALUES ('東京都', 14), ('Paris', 2), ('ｵｵｻｶ', 3), ('さっぽろ市', 1)) AS t (都市, millions);"
ENDLESS = sequence_table("ticks", None, 200, "side AS CASE WHEN id % 2 = 0 THEN '東' ELSE 'west' END")


def await_prompt(shell, after=""):
    return shell.await_screen(lambda text: after in text and text.endswith("weir>"))


def assert_lined_up(cells, rows):
    table = [line for line in cells if line.startswith(("|", "+", "│"))]
    assert len(table) >= rows
    assert len({tuple(bar.start() for bar in re.finditer("[|+│]", line)) for line in table}) == 1, table


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "init.sql").write_text(ENDLESS)
    with Terminal(tmp_path, "sql", "--init", "init.sql") as terminal:
        await_prompt(terminal)
        yield terminal


def test_japanese_lines_up(shell):
    shell.type(CITIES + "\r")
    assert re.search(r"さっぽろ市 . +1 ", await_prompt(shell, "finished"))
    assert_lined_up(shell.cells(), 5)
    shell.type(CTRL_D)
    assert shell.await_exit() == 0


def test_a_table_updates_in_place_and_ctrl_c_stops_only_the_query(shell):
    shell.type("SELECT side, COUNT(*) FROM ticks GROUP BY side;\r")
    shell.await_screen(lambda text: re.search(r"west . +[1-9]\d\d ", text))
    shell.type(CTRL_C)
    text = await_prompt(shell, "cancelled")
    assert text.count("west") == text.count("東") == 1
    assert_lined_up(shell.cells(), 3)
    shell.type("SELECT 'half" + CTRL_C)
    shell.await_screen(lambda now: now.count("weir>") == text.count("weir>") + 1)
    shell.type("SELECT 6 * 7;\r")
    await_prompt(shell, " 42 ")


def test_changelog_mode(shell):
    shell.type("SET 'sql-client.execution.result-mode' = 'changelog';\rSELECT COUNT(*) FROM ticks;\r")
    shell.await_screen(lambda text: "-U" in text and "+U" in text)


def test_several_lines_are_edited_as_one_statement(shell):
    shell.type("SELECT 1\r+ 2000")
    shell.await_text("\n+ 2000")
    shell.type(UP + "\x01" + "\x06" * 8 + "00" + DOWN + "\x05;\r")
    await_prompt(shell, " 2100 ")


def test_an_error_leaves_the_shell_and_its_tables(shell):
    shell.type("SELECT sdie FROM ticks;\r")
    assert "'side'" in await_prompt(shell, "unknown column")
    shell.type("DESCRIBE ticks;\r")
    await_prompt(shell, "BIGINT")


@pytest.mark.parametrize(
    ("typed", "completed"),
    [("SELE", "SELECT"), ("TABLE tic", "TABLE ticks"), ("SET 'table.exec.state.t", "SET 'table.exec.state.ttl")],
)
def test_tab_completes(shell, typed, completed):
    shell.type(typed + "\t")
    shell.await_text("weir> " + completed)


def test_history_outlasts_the_shell_but_keeps_no_secret(shell, tmp_path):
    shell.type("SELECT 'remembered';\r")
    await_prompt(shell, "finished")
    shell.type("SET 's3.secret-key' = 'hunter2';\rQUIT\r")
    assert shell.await_exit() == 0
    assert "hunter2" not in (tmp_path / "weir/sql-history").read_text()
    with Terminal(tmp_path, "sql") as again:
        await_prompt(again)
        again.type(UP + UP)
        again.await_text("weir> SELECT 'remembered';")


def test_the_shell_on_a_cluster(cluster, tmp_path):
    cluster.start_worker("a", 2)
    with Terminal(tmp_path, "sql", "--coordinator", cluster.address) as shell:
        await_prompt(shell)
        shell.type(ENDLESS.replace("\n", " ") + "\rSELECT side, COUNT(*) AS n FROM ticks GROUP BY side;\r")
        shell.await_screen(lambda text: re.search(r"west . +\d+ ", text))
        shell.type(CTRL_C)
        await_prompt(shell, "cancelled")
    assert [job["state"] for job in cluster.ask("list")] == ["CANCELED"]


def test_without_a_terminal_the_shell_stops_at_an_error():
    done = weir("sql", "--format=csv", script="SELECT\n'a;b' AS x;\nSELECT nothing;\nSELECT 'unreached';")
    assert done.returncode == 2 and "<input>:3:8: error: unknown column 'nothing'" in done.stderr
    assert "a;b" in done.stdout and "unreached" not in done.stdout


def test_an_error_in_a_definition_shows_the_file_that_made_it(tmp_path):
    init = tmp_path / "init.sql"
    init.write_text("CREATE VIEW a AS SELECT 1 AS x;\nCREATE VIEW b AS SELECT x FROM a;")
    done = weir("sql", "--init", init, script="DROP VIEW a;\nSELECT * FROM b;")
    assert f"{init}:2:32: error: unknown table 'a'\n  2 | CREATE VIEW b AS SELECT x FROM a;" in done.stderr


def test_a_session_may_read_more_than_a_script_may_hold():
    statement = f"SET 'pipeline.name' = 'a' /* {'x' * (9 << 20)} */;\n"
    done = weir("sql", "--format=csv", script=2 * statement + "SELECT 1 AS x;")
    assert (done.returncode, done.stdout) == (0, "x\n1\n")


def test_quit_may_follow_a_statement_or_a_comment():
    done = weir("sql", "--format=csv", script="SELECT 'quit' AS x; /* that\nis all */ quit;\nSELECT 'unreached';")
    assert (done.returncode, done.stdout) == (0, "x\nquit\n")


def test_top(cluster, tmp_path):
    cluster.start_worker("a", 4)
    for name, table in (("売上の集計", "注文"), ("plain", "clicks")):
        script = sequence_table(f"`{table}`", None, 100) + f"SELECT COUNT(*) FROM `{table}`"
        cluster.await_status(cluster.submit(script, options={"pipeline.name": name}), rows_read, "rows")
    with Terminal(tmp_path, "top", "--coordinator", cluster.address) as top:
        top.await_screen(lambda text: "> 売上の集計" in text and "注文" in text and text.count("\n+-") == 6)
        cells = top.cells()
        assert_lined_up(cells[: cells.index("")], 3)
        assert_lined_up(cells[cells.index("") :], 3)
        top.type(DOWN)
        first = top.await_screen(lambda text: "> plain" in text and "clicks" in text and "注文" not in text)
        top.await_screen(lambda text: text != first)
        top.type("q")
        assert top.await_exit() == 0
    assert [job["name"] for job in cluster.ask("top")] == ["売上の集計", "plain"]


def test_a_run_shows_progress(tmp_path):
    sink = "CREATE TABLE sink (id BIGINT) WITH ('connector' = 'blackhole'); INSERT INTO sink TABLE t"
    (tmp_path / "job.sql").write_text(sequence_table("t", 200_000, 1000) + sink)
    with Terminal(tmp_path, "run", "job.sql") as run:
        run.await_screen(lambda text: re.search(r"rows read · .* rows/s · \d+% of the input", text))


def test_a_run_ends_with_what_it_dropped(tmp_path):
    (tmp_path / "t.csv").write_text("1\ntwo\n3\n")
    table = file_table("t", "id INT", tmp_path / "t.csv", more="'csv.ignore-parse-errors' = 'true'")
    (tmp_path / "job.sql").write_text(table + "TABLE t")
    with Terminal(tmp_path, "run", "job.sql") as run:
        assert run.await_exit() == 0
        assert re.search(r"finished after .*: 3 rows read.*; 1 bad", run.text())


@pytest.mark.parametrize(
    ("line", "completed"),
    [("resc", "rescale"), ("run --state", "--state-dir"), ("run --set table.exec.state.t", "table.exec.state.ttl=")],
)
def test_bash_completes_the_command_line(line, completed):
    script = f"""PATH={BIN}:$PATH; source <(weir completion bash)
        COMP_WORDS=(weir {line}); COMP_CWORD={len(line.split())}; _weir; echo "${{COMPREPLY[@]}}" """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout.split() == [
        completed
    ]
