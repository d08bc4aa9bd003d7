"""Odd and very large statements, which must get a right plan or a quick refusal."""

import pytest

from tests.support.programs import query, sequence_table

NUMBERS = sequence_table("numbers", 6, columns="seen AS PROCTIME()")


@pytest.mark.parametrize("clause", ["HAVING 1 = 0", "LIMIT 0"])
def test_constant_filter_drops_the_row_of_a_global_aggregate(clause):
    assert not query(f"SET execution.runtime-mode=batch; {NUMBERS} SELECT COUNT(*) FROM numbers {clause};")
