"""Scalars of NumPy and Python, beside traced values."""

import numpy as np
import pytest

import tracer
from tests.oracles import check


@pytest.mark.parametrize("kind", [np.int8, np.float32])
def test_a_plain_scalar_refuses_a_traced_index_with_a_remedy(kind):
    with pytest.raises(tracer.TraceError, match="not traced cannot take a traced index"):
        tracer.jit(lambda x: kind(3)[x > 0].sum())(np.float64(1))
    check(lambda x: np.asarray(kind(3))[x > 0].sum(), np.float64(1))


def test_a_wrong_index_into_a_plain_scalar_stays_an_index_error():
    with pytest.raises(IndexError):
        tracer.jit(lambda x: x + np.int8(3)[0])(1.0)


def test_copyto_casts_from_the_dtype_of_its_source():
    check(lambda a, b: np.copyto(a, b.sum()), np.arange(3), np.arange(3, dtype=np.uint8))


def test_an_int_that_does_not_fit_is_refused_before_the_cast_to_out():
    with pytest.raises(OverflowError):
        tracer.jit(lambda a, b: np.add(a, -3, out=b))(np.ones(2, np.uint32), np.ones(2, bool))
