"""Rows of which no message can be made, and updates that are set aside."""

import json

import pytest

from tests.support.kafka import UPSERTS
from tests.support.letters import CRASH, letters, values_set_aside
from tests.support.programs import failure, sequence_table, weir

NULL_KEY = "MAP[CAST(NULL AS STRING), 'a']"


def test_rows_that_make_no_message_are_set_aside_once(kafka, tmp_path):
    topic = kafka.topic()

    def script(options):
        columns = "id BIGINT, tags MAP<STRING, STRING>, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'"
        select = f"""SELECT id, IF(MOD(id, 100) = 5, {NULL_KEY}, MAP['a', 'a']),
            IF(id = 101, TO_TIMESTAMP_LTZ(-1, 0), NULL) FROM numbers"""
        return sequence_table("numbers", 300) + kafka.table("t", columns, topic, options) + f"INSERT INTO t {select}"

    error = failure(script({}))
    assert "NULL key" in error and "the row is (id = 5," in error and "'dead-letter.path'" in error
    done = weir("run", *CRASH, "-", script=script({"dead-letter.path": tmp_path}))
    assert done.returncode == 0, done.stderr
    assert values_set_aside(tmp_path) == [5, 101, 105, 205]
    assert kafka.ids(topic) == sorted(set(range(300)) - {5, 101, 105, 205})


@pytest.mark.parametrize("bad", [NULL_KEY, "MAP['a', REPEAT('x', 5000)]"], ids=["unwritable", "too large"])
def test_an_update_that_is_set_aside_deletes_its_key(kafka, tmp_path, bad):
    topic = kafka.topic(settings={"max.message.bytes": "2000"})
    columns = "k BIGINT PRIMARY KEY NOT ENFORCED, tags MAP<STRING, STRING>"
    script = sequence_table("numbers", 3) + kafka.table("t", columns, topic, UPSERTS | {"dead-letter.path": tmp_path})
    script += (
        f"INSERT INTO t SELECT MOD(id, 2), IF(COUNT(*) = 2, {bad}, MAP['a', 'a']) FROM numbers GROUP BY MOD(id, 2)"
    )
    done = weir("run", "--set=execution.batch-rows=1", "-", script=script)
    assert done.returncode == 0, done.stderr
    last = {json.loads(message.key())["k"]: message.value() for message in kafka.messages(topic)}
    assert last == {0: None, 1: b'{"k":1,"tags":{"a":"a"}}'} and len(letters(tmp_path)) == 1
