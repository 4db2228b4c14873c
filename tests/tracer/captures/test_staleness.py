"""A compiled function follows the outside values that it reads."""

import functools
import sys
import types

import numpy as np
import pytest

import tracer
from tests.oracles import assert_same

PRELUDE = """
import functools, types
import numpy as np
scale, table, settings = 2.0, np.ones(3), {"gain": 1.0, "rows": [[1.0, 2.0]] * 20}
space = types.SimpleNamespace(inner=types.SimpleNamespace(rate=1.0))
class Model:
    bias = 1.0
    def __init__(self): self.weights = [1.0]
    def __call__(self, x): return x * self.weights[0] + self.bias + scale
    @property
    def doubled(self): return 2 * scale
model = Model()
def helper(x, extra=table): return x * scale + extra
"""


@pytest.mark.parametrize(
    ("expression", "change"),
    [
        ("x * scale", "scale = 3.0"),
        ("x.astype(int) * scale", "scale = 2"),
        ("x + table", "table[1] = 5"),
        ("x + table", "table = np.zeros(3)"),
        ("x * settings['gain']", "settings['gain'] = 4.0"),
        ("x * settings.get('loss', 1)", "settings['loss'] = 4.0"),
        ("x * sum(row[1] for row in settings['rows'])", "settings['rows'][3][1] = 4.0"),
        ("x * space.inner.rate", "space.inner.rate = 4.0"),
        ("helper(x)", "scale = 3.0"),
        ("helper(x)", "table[0] = 3.0"),
        ("helper(x)", "helper = np.sin"),
        ("functools.partial(helper, x)()", "scale = 3.0"),
        ("model(x)", "model.weights[0] = 3.0"),
        ("model(x)", "Model.bias = 3.0"),
        ("model(x)", "model.bias = 3.0"),
        ("model(x)", "scale = 3.0"),
        ("x * model.doubled", "scale = 3.0"),
        ("x * abs(scale)", "abs = lambda value: 7.0"),
        ("tracer.outline(helper)(x)", "scale = 3.0"),
        ("tracer.grad(lambda y: helper(y).sum())(x)", "scale = 3.0"),
    ],
)
def test_a_change_is_seen_at_the_next_call(expression, change):
    scope = {"tracer": tracer}
    exec(f"{PRELUDE}\ndef function(x): return {expression}", scope)
    compiled, x = tracer.jit(scope["function"]), np.arange(3.0)
    before = compiled(x)
    exec(change, scope)
    after = compiled(x)
    assert_same(after, scope["function"](x))
    assert after.dtype != before.dtype or (after != before).any()


@pytest.mark.parametrize(
    ("old", "new"), [(1, 1.0), (1, True), (0.0, -0.0), (0.5, 0.5 + 0j), (np.int64(0), np.float64(0))]
)
def test_an_equal_number_of_another_type_or_sign_in_a_long_list(old, new):
    rows = [[old] for _ in range(20)]

    def function(x):
        return x * rows[7][0], repr(rows[7][0])

    compiled, x = tracer.jit(function), np.ones(2, bool)
    compiled(x)
    rows[7][0] = new
    assert_same(compiled(x), function(x))


@pytest.mark.parametrize("body", ["import knobs; return x * knobs.gain", "from knobs import gain; return x * gain"])
@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: lambda x: tracer.cond(x > 0, f, f, x)])
def test_a_module_that_the_function_imports_itself(body, wrap, monkeypatch, tmp_path):
    (tmp_path / "knobs.py").write_text("gain = 2.0")
    monkeypatch.syspath_prepend(tmp_path)
    scope = {}
    exec(f"def function(x): {body}", scope)
    compiled = tracer.jit(wrap(scope["function"]))
    assert compiled(1.0) == compiled(1.0) == 2
    sys.modules["knobs"].gain = 3.0
    assert compiled(1.0) == 3
    del sys.modules["knobs"]


def test_a_switch_that_two_signatures_flip():
    sign = 1

    @tracer.jit
    def function(x):
        nonlocal sign
        sign = -sign
        return sign * np.sum(x)

    assert [function(x) for x in (1.0, np.ones(1), 1.0, np.ones(1))] == [-1, 1, -1, 1]


def test_closures_bound_methods_and_function_arguments():
    rate = 1.0
    holder = types.SimpleNamespace(rate=1.0)

    def scaled(x):
        return x * rate

    calls = [
        functools.partial(tracer.jit(scaled), 1.0),
        functools.partial(tracer.jit(lambda f, x: f(x)), scaled, 1.0),
        functools.partial(tracer.jit(types.MethodType(lambda self, x: x * self.rate, holder)), 1.0),
        functools.partial(tracer.jit(tracer.grad(tracer.jit(scaled))), 1.0),
    ]
    assert [call() for call in calls] == [1] * 4
    rate = holder.rate = 2.0
    assert [call() for call in calls] == [2] * 4


def test_what_is_not_read_or_not_changed_causes_no_new_trace():
    settings, traces, count = {"gain": 2.0, "other": 0}, [], 0

    @tracer.jit
    def function(x):
        nonlocal count
        count += 1
        traces.append(1)
        return x * settings["gain"]

    for x in (1.0, np.ones(2), 1.0, np.ones(2)):
        function(x)
        settings.update(other=settings["other"] + 1, gain=float("2"))
    assert count == len(traces) == 2


def test_a_captured_concrete_array_is_followed():
    array = tracer.to_device(np.ones(2))
    read = tracer.jit(lambda x: x + array)
    read(1.0)
    tracer.jit(lambda a: a.fill(5))(array)
    assert_same(read(1.0), np.full(2, 6.0))


@pytest.mark.parametrize(
    "statement",
    ["global scale; scale = scale + x", "space.inner.rate = x", "settings['gain'] += x", "model.weights[0] *= x"],
)
def test_state_that_is_not_an_argument_cannot_be_advanced(statement):
    scope = {}
    exec(f"{PRELUDE}\ndef function(x): {statement}", scope)
    with pytest.raises(tracer.TraceError, match="Pass the object as an argument"):
        tracer.jit(scope["function"])(1.0)
    assert eval("scale, space.inner.rate, settings['gain'], model.weights", scope) == (2, 1, 1, [1])


@pytest.mark.parametrize(
    "body",
    [
        "global scale; scale += 0.5; return x * scale",
        "space.inner.rate *= 2; return x * space.inner.rate",
        "table[:] += 1; return x * table",
        "return x * settings['rows'].pop()[0] * len(settings['rows'])",
        "return x * next(counter)",
        "return x * random.random()",
    ],
)
def test_a_function_that_advances_what_it_reads_gives_the_plain_sequence(body):
    sequences = []
    for wrap in (lambda function: function, tracer.jit):
        scope = {}
        exec(f"{PRELUDE}\nimport random\nrandom.seed(0)\ncounter = iter(range(9))\ndef function(x): {body}", scope)
        function = wrap(scope["function"])
        sequences.append([function(np.ones(3)) for _ in range(3)])
    assert_same(*sequences)


@pytest.mark.parametrize(("size", "written"), [(1000, 777), (10**5, slice(5000, 9000))])
def test_a_read_only_array_that_an_older_view_writes_to(size, written):
    array = np.zeros(size)
    view, array.flags.writeable = array[:], False
    compiled = tracer.jit(lambda x: x * array.sum())
    assert compiled(1.0) == 0
    view[written] = 1
    assert compiled(1.0) == view.sum()
