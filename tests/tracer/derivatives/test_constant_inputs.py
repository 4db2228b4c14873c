"""A transformation inside a derivative, whose inputs are constants of the module."""

import jax
import numpy as np
import pytest

import tracer
from tests.oracles import sample

ROWS = sample((2, 5))


def with_rule(library):
    square = library.custom_vjp(lambda row: (row * row).sum())
    square.defvjp(lambda row: (square(row), row), lambda row, change: (2 * change * row,))
    return square


@pytest.mark.parametrize(
    "total",
    [
        lambda t: tracer.vmap(lambda row: t * with_rule(tracer)(row))(ROWS).sum(),
        lambda t: tracer.vmap(lambda row: t * tracer.jax_call(with_rule(jax), row))(ROWS).sum(),
        lambda t: tracer.jax_call(lambda rows, t: t * jax.vmap(with_rule(jax))(rows).sum(), tracer.asarray(ROWS), t),
        lambda t: tracer.value_and_grad(lambda rows: t * with_rule(tracer)(rows))(ROWS)[0],
    ],
)
def test_a_custom_rule_that_is_given_only_constants(total):
    assert tracer.grad(total)(0.1) == pytest.approx(np.sum(ROWS**2))
