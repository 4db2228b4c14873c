import itertools

import numpy as np
import pytest

import tracer
from tests.oracles import check, sample


@tracer.outline
def axpy(a, x, y):
    y += a * x
    return y.sum()


def test_one_function_per_signature_and_one_call_per_use():
    def function(x, y):
        return axpy(2.0, x, y), axpy(x[0].item(), y, x), axpy(1.0, x[:2], y[1:])

    module = tracer.code_hlo(function, sample(3), sample(3), optimize=False)
    assert module.function_names() == ["axpy", "axpy.1", "main"] and module.op_counts()["func.call"] == 3
    for policy in ("always", "never", "auto"):
        check(function, sample(3), sample(3, seed=1), inline=policy)


def test_overlapping_arguments_and_returned_views_behave_as_in_numpy():
    first_row = tracer.outline(lambda a: a[0])

    def function(a):
        first_row(a)[1] = 9
        return axpy(2.0, a, a), axpy(1.0, a[0], a[:, 0])

    check(function, sample((3, 3)))


def test_it_follows_and_writes_captured_values():
    def function(x, state):
        log, step = np.zeros(3), 0

        @tracer.outline
        def record(value, state):
            log[step] += value * x[0]
            state["count"] = state["count"] + 1

        for step in range(3):  # noqa: B007
            x[0] += 1
            record(x[1], state)
            record(x[2], state)
        return log

    check(function, sample(3), {"count": 0.0})


def test_any_name_stays_a_name():
    odd = tracer.outline(lambda x: x + 1, name='a "b" @c\n')
    clash = tracer.outline(lambda x: x * 2, name="main")
    module = tracer.Module.parse(str(tracer.code_hlo(lambda x: odd(clash(x)), 1.0, inline="never")))
    assert len(module.function_names()) == 3 and module.run(2.0) == 5 and "public @main(" in str(module)


def test_recursion_is_an_error():
    @tracer.outline
    def forever(x):
        return forever(x + 1)

    with pytest.raises(tracer.TraceError, match="recursive"):
        tracer.jit(forever)(1.0)


def test_running_totals_take_ops_linear_in_the_length():
    def function(x):
        total = result = 0
        for item in x:
            total = total + item
            result = result + total**2
        return result

    assert tracer.jit(function)(np.arange(1, 6)) == 371
    small, large = (tracer.code_hlo(function, np.arange(n)).op_counts().total() for n in (50, 100))
    assert large <= 2 * small


def test_stacking_scalars_takes_a_few_ops_however_many_they_are():
    def angles(x):
        return np.stack([2 * x[i] if i % 2 else np.sin(x[i]) * x[0] + i for i in reversed(range(len(x)))])

    check(angles, sample(40))
    assert tracer.code_hlo(angles, sample(400)).op_counts().total() < 25


def test_stacking_running_totals_takes_a_few_ops_too():
    def totals(x):
        return np.stack(list(itertools.accumulate(x, lambda total, item: total + 2 * item)))

    check(totals, sample(37))
    assert tracer.code_hlo(totals, sample(1000)).op_counts().total() < 40
