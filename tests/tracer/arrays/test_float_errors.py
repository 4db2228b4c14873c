"""`np.errstate` raises in a compiled function where it does in the plain one."""

import numpy as np
import pytest

import tracer


def outcome(function, x):
    try:
        return np.round(function(np.array(x)), 9).astype(str).tolist()
    except FloatingPointError as error:
        return str(error).partition(" encountered")[0]


@pytest.mark.parametrize("kind", ["divide", "over", "invalid"])
@pytest.mark.parametrize(
    "expression",
    [
        *("1 / x", "x / x", "np.log(x)", "np.exp(-1000 * x)", "x.__itruediv__(x + 1)", "(1 / x[x != 0]).sum()"),
        *(
            "np.divide(1, x, out=np.zeros(2), where=x != 0)",
            "7 // (x > 0).astype(int)",
            "np.sinc(np.nan_to_num(x) * 0)",
        ),
    ],
)
def test_an_error_that_the_function_asks_for(expression, kind):
    def function(x):
        with np.errstate(**{"all": "ignore", kind: "raise"}):
            return compute(x)

    compute = eval(f"lambda x: {expression}")
    compiled = tracer.jit(function)
    for x in (2.0, 0.0, -1.0, np.inf, np.nan):
        assert outcome(compiled, [1.0, x]) == outcome(function, [1.0, x]), x


def test_the_checks_go_with_the_callers_setting():
    compiled = tracer.jit(lambda x: 1 / x)
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        compiled(np.zeros(1))
    assert compiled(np.zeros(1)) == np.inf
