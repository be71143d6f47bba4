import json

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nearplane.data import Feature
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.examples import JsonRows
from nearplane_service.tables.formats.json_rows import InlineTable
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.matching.plain import read_numbers
from nearplane_service.tables.signature import Signature

SIGNATURE = Signature("model m", (Feature("a"), Feature("b")), np.ones(2, dtype=bool))

numbers = st.floats(-1e6, 1e6) | st.integers(-(2**70), 2**70)
cells = numbers | st.sampled_from([None, True, "1.5", float("nan"), float("inf"), 1e101, 1e308, 10**400, [1]])
rows = st.one_of(
    st.lists(cells, min_size=2, max_size=2),
    st.lists(numbers, max_size=3),
    st.fixed_dictionaries({"b": cells, "a": numbers}, optional={"A": numbers, "c": cells}),
    st.dictionaries(st.sampled_from("abA"), numbers),
)


def read_in_general(body):
    table = InlineTable(JsonRows(body).load(Limits()).rows, Limits(), expected=SIGNATURE.expected)
    reader = FeatureReader(table, SIGNATURE)
    (batch,) = reader.batches()
    return batch.rows.tolist(), reader.warnings


@settings(max_examples=400)
@given(st.fixed_dictionaries({"rows": st.lists(rows, max_size=2)}, optional={"more": st.just(1)}))
@example({"rows": [[1, [2]]]})
@example({"rows": [[1], [2, 3, 4]]})
@example({"rows": [[1, 2], {"a": 1, "b": 2}]})
@example({"rows": [{"a": 1, "b": 2}, [1, 2]]})
def test_whatever_the_short_way_takes_the_general_reader_reads_alike(request_body):
    short = json.dumps(request_body).encode()
    for body in (short, short + b" " * 5000):
        values = read_numbers(body, SIGNATURE, Limits())
        assert values is None or (values.tolist(), []) == read_in_general(body)


def test_ordinary_rows_take_the_short_way():
    for body in (
        b'{"rows": [[1, 2.5]]}',
        b'{"rows": [[1, 2.5]]}' + b" " * 5000,
        b'{"rows": [{"b": 2.5, "extra": 0, "a": 1}]}',
    ):
        assert read_numbers(body, SIGNATURE, Limits()).tolist() == [[1, 2.5]]
        assert read_numbers(body, SIGNATURE, Limits(max_columns=1)) is None
