"""The order of rows, against plain sorts."""

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from api_schemas.limits import Limits
from api_schemas.spec import Spec
from equipoise.data.columns import Numbers
from equipoise.data.order import order_rows
from equipoise.design.scores import Scores
from equipoise.study import read_study

CLOSE = [0.0, -0.0, 0.5, np.nextafter(0.5, 0), np.nextafter(0.5, 1), 1.0]


@given(arrays(float, st.integers(1, 200), elements=st.floats(0, 1) | st.sampled_from(CLOSE)), st.sampled_from([1, 500]))
def test_scores_are_sorted_stably(values, copies):
    values = np.tile(values, copies)
    assert np.array_equal(Scores(values).order, np.argsort(values, kind="stable"))


@given(arrays(float, (30, 3), elements=st.sampled_from([0.0, 1.0, 2.5, np.nan])), st.permutations(range(30)))
def test_the_inputs_order_leaves_no_trace_also_among_ties(values, permutation):
    frame = pl.DataFrame(values, ["a", "b", "y"]).with_columns(z=np.arange(30) % 2)
    spec = Spec(treatment="z", covariates=["a", "b"])

    def ordered(rows):
        order = order_rows(read_study(rows, spec, Limits())[0].columns, ["a", "b"], np.arange(30), seed=0)
        by_outcome = rows[order.rows(Numbers("y", rows["y"].to_numpy()))]
        assert by_outcome.drop("y").equals(rows[order.rows()].drop("y"))
        return by_outcome

    assert ordered(frame).equals(ordered(frame[list(permutation)]))
    assert ordered(frame)["z"].to_list() == [1] * 15 + [0] * 15
