"""The quick sorts give the plain sorts' orders."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from equipoise.arrays import ascending_order
from equipoise.data.order import _packed

CLOSE = [0.0, -0.0, 0.5, np.nextafter(0.5, 0), np.nextafter(0.5, 1), 1.0]
KINDS = [st.integers(0, 1), st.integers(-3, 3), st.sampled_from([-(2**30), 0, 2**30, 2**52]), st.sampled_from(CLOSE)]


@given(arrays(float, st.integers(1, 200), elements=st.floats(-1, 1) | st.sampled_from(CLOSE)))
def test_ascending_order_is_the_stable_argsort(values):
    assert ascending_order(values).tolist() == np.argsort(values, kind="stable").tolist()


@given(
    st.lists(st.one_of(arrays(float, 12, elements=kind) for kind in [*KINDS, st.just(np.nan) | KINDS[0]]), min_size=1)
)
def test_packed_keys_sort_as_their_columns_do(keys):
    assert np.lexsort(list(_packed(keys))[::-1]).tolist() == np.lexsort(keys[::-1]).tolist()


def test_many_flags_take_few_keys():
    assert len(list(_packed([np.array([0.0, 1.0])] * 100))) == 2
