"""The `variables` table, in the forms in which users write it."""

from itertools import permutations

import pytest

from plserve.readers.formats.text.delimited import read_delimited
from plserve.readers.tables.variables import with_variables
from tests.service.readers.uploads import LIMITS, codes, read

ROWS = [["name", "label", "pathway"], ["Ca", "calcium", "bone"], ["Fe", "iron", "blood"]]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_columns_may_come_in_any_order(order):
    text = "".join(",".join(row[at] for at in order) + "\n" for row in ROWS)
    sheet = read_delimited(text.encode(), LIMITS)
    data = with_variables(read("id,Ca,Fe\ns1,1.5,2\ns2,3,4.5\n"), sheet, LIMITS)
    assert data.variables == {
        "Ca": {"label": "calcium", "pathway": "bone"},
        "Fe": {"label": "iron", "pathway": "blood"},
    }
    assert codes(data) == []
