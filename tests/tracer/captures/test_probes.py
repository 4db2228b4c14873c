"""Whatever a function reads from outside is checked at each call, or else refused."""

import sqlite3
import sys
import types

import networkx as nx
import numpy as np
import optax
import pytest

import blocks
import tracer
from tests.tracer.captures import probes
from tracer import errors

PRELUDE = "import collections, functools, types; import numpy as np; import blocks, tracer"
X = np.ones(2)


def scope_of(setup, expression, **names):
    """Globals in which `plain` gives the expression and `function` is compiled, and a list with an item per trace."""
    traces = []
    scope = {"__name__": "__main__", "note": traces.append, **names}
    exec(f"{PRELUDE}\n{setup}\ndef plain(): return {expression}", scope)
    exec("def scaled(x):\n note(1)\n return x * plain()\nfunction = tracer.jit(scaled)", scope)
    return scope, traces


@pytest.mark.parametrize(
    ("setup", "expression", "change"),
    [*probes.LIBRARIES, *probes.CONTAINERS, *probes.OBJECTS, *probes.FUNCTIONS],
    ids=lambda text: text[-30:],
)
def test_a_change_is_seen_and_nothing_else_compiles_again(setup, expression, change, monkeypatch):
    scope, traces = scope_of(setup, expression, monkeypatch=monkeypatch)
    before, *_ = [scope["function"](X)[0] for _ in range(3)]
    assert len(traces) <= 2
    exec(change, scope)
    after = scope["function"](X)[0]
    assert after == pytest.approx(float(scope["plain"]())) and after != pytest.approx(before)


@pytest.mark.parametrize(("setup", "expression", "most"), probes.STEADY, ids=lambda text: str(text)[-30:])
def test_what_is_only_read_keeps_working_and_settles(setup, expression, most):
    scope, traces = scope_of(setup, expression)
    results = [scope["function"](X)[0] for _ in range(4)]
    assert results == pytest.approx([float(scope["plain"]())] * 4)
    assert len(traces) <= most


def test_a_graph_through_each_way_of_compiling():
    graph = nx.Graph([(0, 1, {"weight": 2.0})])

    def square(x):
        return graph.size("weight") * x * x

    def hamiltonian():
        return sum(weight * blocks.pauli(2, "ZZ", [a, b]) for a, b, weight in graph.edges(data="weight"))

    solver = blocks.Eigensolver(hamiltonian, lambda x: blocks.put(2, 0, blocks.Rx(x[0])))
    slope, batched, curvature = tracer.grad(square), tracer.vmap(square), tracer.hessian(square)
    descent = optax.sgd(0.1)
    of_static = tracer.jit(lambda method, x: method("weight") * x)
    calls = [
        lambda: slope(0.5),
        lambda: batched(X)[0],
        lambda: curvature(1.0) / 2,
        lambda: tracer.jvp(square, (0.5,), (1.0,))[1],
        lambda: tracer.vjp(square, 0.5)[1](1.0)[0],
        lambda: of_static(graph.size, 1.0),
        lambda: -solver.energy([np.pi]),
        lambda: -solver.minimize([3.0]).energy,
        lambda: -solver.minimize([np.pi], descent, maxiter=1).energy,
    ]
    for weight in (2.0, 6.0):
        graph[0][1]["weight"] = weight
        assert [call() for call in calls] == pytest.approx([weight] * len(calls))


def test_a_function_that_advances_a_librarys_object_gives_the_plain_sequence():
    graph = nx.Graph()
    grow = tracer.jit(lambda x: graph.add_node(len(graph)) or x * len(graph.nodes))
    assert [grow(1.0) for _ in range(3)] == [1, 2, 3]


def test_the_function_itself_is_reloaded():
    def function(x):
        return x

    compiled = tracer.jit(function)
    assert compiled(1.0) == 1
    function.__code__ = (lambda x: -x).__code__
    assert compiled(1.0) == -1


@pytest.mark.parametrize(
    ("setup", "expression"),
    [
        ("", "db.execute('select 1').fetchone()[0]"),
        ("class C:\n def f(self): return self.db.total_changes\no = C(); o.db = db", "o.f()"),
        ("held = {'db': [db]}", "len([item.total_changes for item in held['db']])"),
        ("file = open(path)", "len(file.read())"),
        ("import h5py; data = h5py.File(path, 'w').create_dataset('k', data=[1.0])", "data[0]"),
    ],
)
def test_what_cannot_be_checked_is_refused(setup, expression, tmp_path):
    (tmp_path / "data").touch()
    scope, _ = scope_of(setup, expression, db=sqlite3.connect(":memory:"), path=tmp_path / "data")
    with pytest.raises(tracer.TraceError, match="outside the function, and pass that in"):
        scope["function"](X)


PACKAGE = """
import numpy as np
import blocks
from . import settings
class Model:
    def __init__(self): self.rates = [1.0]
    def __call__(self, x): return x * self.rates[0] * settings.gain
def scaled(x): return x * settings.gain
def ansatz(x):
    angles = np.zeros(1)
    angles[0] = scaled(x[0])
    return blocks.Ry(angles[0])
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A package of the user's, in a folder that counts as `site-packages`."""
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/__init__.py").write_text(PACKAGE)
    (tmp_path / "lab/settings.py").write_text("gain = 1.0")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(errors, "_INSTALLED", (*errors._INSTALLED, str(tmp_path)))
    yield __import__("lab")
    del sys.modules["lab"], sys.modules["lab.settings"]


def test_the_users_installed_package_is_the_users_code(package):
    model = package.Model()

    def imports(x):
        import lab.settings

        return x * lab.settings.gain

    functions = [
        package.scaled,
        model,
        imports,
        lambda x: package.scaled(x),
        lambda x: model(x),
        lambda x: x * package.settings.gain,
        lambda x: x * __import__("importlib").import_module("lab.settings").gain,
        types.MethodType(package.Model.__call__, model),
    ]
    compiled, solver = list(map(tracer.jit, functions)), blocks.Eigensolver(blocks.Z, package.ansatz)
    for gain, rate in (1.0, 1.0), (2.0, 1.0), (2.0, 3.0):
        package.settings.gain, model.rates[0] = gain, rate
        assert [function(1.0) for function in compiled] == [function(1.0) for function in functions]
        assert solver.energy([1.0]) == pytest.approx(np.cos(gain))


@pytest.mark.parametrize(("base", "items"), [(dict, {0: 5.0}), (list, [5.0]), (tuple, [5.0])])
def test_an_attribute_beside_the_items_of_an_argument(base, items):
    class Weighted(base):
        weight = 1.0

    def product(held):
        return held.weight * held[0] * len(held)

    held, compiled = Weighted(items), tracer.jit(product)
    for held.weight in (2.0, 3.0):
        assert compiled(held) == product(held)
    slopes = tracer.grad(product)(held)
    assert (slopes.weight, slopes[0]) == (5, 3)
    if base is not tuple:
        tracer.jit(lambda held: setattr(held, "weight", 2 * held.weight))(held)
        assert held.weight == 6 and held == items
