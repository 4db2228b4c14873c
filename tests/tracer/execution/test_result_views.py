from types import SimpleNamespace

import numpy as np
import pytest

import tracer
from tests.oracles import sample

LAYOUTS = [lambda a: a, np.asfortranarray, lambda a: a[::-1, 1:, ::2], lambda a: a.transpose(1, 0, 2)[:, :1]]
VIEWS = [
    lambda a: a[1:, ::-1],
    lambda a: a.T[1, None],
    lambda a: a.reshape(-1)[3::2],  # which is a copy for some layouts
    lambda a: a.imag[:, 0],
    lambda a: np.einsum("iji->ij", a[:2, :, :2]),
    lambda a: a[0, 0, 1, ...],
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_returned_view_writes_through_where_numpys_does(layout):
    def views(a):
        a *= 2
        return [view(a) for view in VIEWS]

    found = []
    for function in (views, tracer.jit(views)):
        a = layout(sample((3, 4, 5), complex))
        results = function(a)
        for number, result in enumerate(results):
            result += number + 1
        found.append([a, *results])
    for plain, compiled in zip(*found):
        np.testing.assert_array_equal(compiled, plain, strict=True)


def test_stored_views_of_an_argument_and_of_a_new_array():
    @tracer.jit
    def set_up(s):
        s.inner, s.new = s.u[1:-1], np.outer(s.u, s.u)
        s.row, s.spread = s.new[2], np.broadcast_to(s.u, (2, 4))

    set_up(s := SimpleNamespace(u=np.zeros(4)))
    s.inner += 1
    s.row += 2
    assert s.u.tolist() == s.spread[1].tolist() == [0, 1, 1, 0] and not s.spread.flags.writeable
    assert s.new.sum(1).tolist() == [0, 0, 8, 0]
