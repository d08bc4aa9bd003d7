"""A sink with more objects under way than it holds in memory."""

from tests.support.programs import file_table, query, sequence_table, set_flags


def test_many_partitions_wait_on_the_disk_and_give_one_object_each(s3, place):
    table = file_table("t", "id BIGINT, pad STRING, p BIGINT", place).replace(" WITH ", " PARTITIONED BY (p) WITH ")
    # One partition fills a part, and the others do not.
    insert = "INSERT INTO t SELECT id, REPEAT('x', 1000), GREATEST(id % 20, 10) FROM numbers;"
    flags = ["-p1", *set_flags(s3.options | {"execution.checkpointing.interval": 0})]
    script = sequence_table("numbers", 12_000) + table + insert
    script += "SELECT COUNT(*), COUNT(DISTINCT id), SUM(CHAR_LENGTH(pad)) FROM t;"
    assert query(script, *flags) == {(12_000, 12_000, 12_000_000): 1}
    assert len(place.names()) == 10
