"""A loop's body or a branch may read a library's object, and may not change it."""

import numpy as np
import pytest

import tracer

networkx, qiskit = pytest.importorskip("networkx"), pytest.importorskip("qiskit")
CONSTRUCTS = [
    lambda act, x: tracer.fori_loop(0, 3, lambda i, total: total + (act() or 0), x),
    lambda act, x: tracer.cond(x > 0, lambda: x + (act() or 0), lambda: x),
]


@pytest.mark.parametrize("construct", CONSTRUCTS)
@pytest.mark.parametrize("change", ["graph.add_edge(0, 2)", "graph.add_node(len(graph))", "circuit.x(0) and 0"])
def test_a_change_is_refused(construct, change):
    act = eval(f"lambda: {change}", {"graph": networkx.path_graph(3), "circuit": qiskit.QuantumCircuit(1)})
    with pytest.raises(tracer.TraceError, match="would happen once"):
        tracer.jit(lambda x: construct(act, x))(1.0)


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_a_cache_may_be_filled(construct):
    graph = networkx.path_graph(3)

    def function(x):
        written = np.zeros(1)
        return construct(lambda: written.fill(written[0] + 1) or graph.degree[1] + len(graph.edges), x), written[0]

    assert tracer.jit(function)(1.0) == function(1.0)
