import re

import jax
import numpy as np
import optax
import pytest
from qiskit.quantum_info import Statevector

import blocks
import tracer
from blocks import apply, chain, expect, pauli_sum, statevec, zero_state
from blocks.circuits.leaves import placed_leaves
from blocks.methods.dense import nodes, planner
from tests import circuits
from tests.oracles import assert_same, sample


def assert_same_on(mesh, function, *args):
    found, expected = (jax.tree.leaves(tracer.jit(function, device=device)(*args)) for device in (mesh, None))
    for pair in zip(found, expected, strict=True):
        np.testing.assert_allclose(*pair, rtol=0, atol=1e-10)
    return found


@pytest.mark.parametrize("seed", range(4))
def test_amplitudes_energy_and_gradient_equal_those_of_one_device(mesh, seed):
    nqubits, x, devices = 10 + seed % 2, sample(4, seed=seed), mesh.devices
    mesh = [mesh, mesh, jax.sharding.Mesh(devices.reshape(2, 2), ("a", "b")), jax.sharding.Mesh(devices[:2], "a")][seed]

    def cost(x):
        operator = pauli_sum(nqubits, [(w * x[0], *rest) for w, *rest in circuits.random_terms(seed, nqubits, 8)])
        state = apply(zero_state(nqubits), circuits.random_circuit(seed, nqubits, 40, x))
        return expect(operator, state), statevec(state)

    _, vector, _ = assert_same_on(mesh, tracer.value_and_grad(cost, has_aux=True), x)
    assert_same(vector, Statevector(circuits.qiskit_circuit(seed, nqubits, 40, x)).data)


def test_noise_time_evolution_and_sampling(mesh):
    def noisy(x):
        circuit = chain(blocks.variational_circuit(5, 1, x), blocks.repeat(5, blocks.amplitude_damping(0.1)))
        return expect(blocks.heisenberg(5), apply(zero_state(5), circuit))

    def evolved(t):
        state = apply(blocks.uniform_state(10), blocks.time_evolve(blocks.ising(10, field=0.5), t))
        return blocks.probs(state, [9, 0]), blocks.sample(state, 5, 0)

    assert_same_on(mesh, tracer.value_and_grad(noisy), sample(20))
    assert_same_on(mesh, evolved, 0.3)


def test_each_of_four_devices_needs_about_a_quarter_of_the_memory(mesh):
    cost, size, _ = circuits.layered_cost(22, 4)
    modules = [tracer.code_hlo(tracer.value_and_grad(cost), sample(size), device=device) for device in (mesh, "cpu")]
    analyses = [module.executable.compiled.memory_analysis() for module in modules]
    each, alone = (a.temp_size_in_bytes + a.argument_size_in_bytes + a.output_size_in_bytes for a in analyses)
    assert each <= 0.35 * alone
    text = modules[0].xla_text()
    assert "all-to-all" in text and "all-gather" not in text
    assert max(np.prod(eval(shape)) for shape in re.findall(r"c128(\[[\d,]+\])", text.split("ENTRY")[1])) <= 2**20


def test_exchanges_are_rare():
    circuit = blocks.variational_circuit(24, 10, sample(24 * 31))
    steps = planner.plan(nodes.nodes_of(placed_leaves(circuit)), 24, devices=4).steps
    assert sum(bool(step.outgoing) for step in steps) <= 16


def test_a_batch_spreads_over_the_devices(mesh):
    cost, size, _ = circuits.layered_cost(10, 1)
    batched = tracer.vmap(tracer.value_and_grad(cost))
    assert_same_on(mesh, batched, sample((7, size)))
    text = tracer.code_xla(batched, sample((8, size)), device=mesh)
    assert "c128[2,1024]" in text and "c128[8,1024]" not in text and "all-to-all" not in text


def test_vqe_on_a_mesh(mesh):
    ansatz, starts = lambda x: blocks.variational_circuit(4, 1, x), sample((3, 16))
    found, expected = (blocks.vqe(blocks.heisenberg(4), ansatz, starts, maxiter=3, device=d) for d in (mesh, None))
    assert [start.energy for start in found.starts] == pytest.approx([start.energy for start in expected.starts])


def test_three_devices_cannot_split_a_state(mesh):
    cost, size, _ = circuits.layered_cost(12, 1)
    with pytest.raises(ValueError, match="the mesh has 3"):
        tracer.jit(cost, device=jax.sharding.Mesh(mesh.devices[:3], "a"))(sample(size))


def test_a_function_on_a_mesh_within_jax(mesh):
    cost, size, _ = circuits.layered_cost(10, 1)
    x, explicit = sample(size), jax.make_mesh((4,), ("d",), (jax.sharding.AxisType.Explicit,), devices=mesh.devices)
    with jax.enable_x64(True):
        assert jax.jit(tracer.jit(cost, device=mesh))(x) == pytest.approx(cost(x))
    with jax.set_mesh(explicit):
        assert tracer.jit(cost, device=explicit)(x) == pytest.approx(cost(x))


def test_a_line_search_in_a_batch_that_is_spread(mesh):
    ansatz, starts = lambda x: blocks.variational_circuit(2, 0, x), sample((3, 2))
    found, expected = (
        blocks.vqe(blocks.heisenberg(2), ansatz, starts, optax.lbfgs(), maxiter=2, device=d) for d in (mesh, None)
    )
    assert found.energy == pytest.approx(expected.energy)


def test_a_dump_runs_on_a_mesh_and_says_so_without_one(mesh):
    cost, size, _ = circuits.layered_cost(10, 1)
    text = str(tracer.code_hlo(cost, sample(size), device=mesh))
    assert tracer.Module.parse(text, device=mesh).run(sample(size)) == pytest.approx(cost(sample(size)))
    with pytest.raises(tracer.ModuleError, match="for a mesh of 4 devices, not 1"):
        tracer.Module.parse(text).run(sample(size))
