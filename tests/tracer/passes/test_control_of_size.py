import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tracer
from blocks import Ry, Z, apply, expect, zero_state
from tests import circuits
from tests.oracles import assert_same, check, finite_differences, sample


def jax_vqe(x, nqubits=8):
    state, angles = jnp.zeros((2,) * nqubits, complex).at[(0,) * nqubits].set(1), iter(x)
    cnot = np.eye(4)[[0, 1, 3, 2]].reshape(2, 2, 2, 2)
    for _ in range(10):
        for q in range(nqubits):
            for pauli in (np.diag([1, -1]), np.eye(2)[::-1], np.diag([1, -1])):
                half = next(angles) / 2
                gate = jax.lax.cos(half) * np.eye(2) - 1j * jax.lax.sin(half) * pauli
                state = jnp.moveaxis(jnp.tensordot(gate, state, (1, q)), 0, q)
        for q in range(nqubits):
            pair = (q, (q + 1) % nqubits)
            state = jnp.moveaxis(jnp.tensordot(cnot, state, ((2, 3), pair)), (0, 1), pair)
    return jnp.sum(abs(state[0]) ** 2 - abs(state[1]) ** 2)


def test_outlining_cuts_a_vqe_that_jax_lowered_four_times():
    x = sample(240)
    with jax.enable_x64(True):
        module, expected = tracer.Module.parse(jax.jit(jax_vqe).lower(x).as_text()), jax_vqe(x)
    outlined = module.transform("outline")
    assert 4 * outlined.op_counts().total() <= module.op_counts().total()
    assert_same(outlined.transform("inline{policy=never}").run(x), np.asarray(expected))


def test_inlining_then_outlining_is_no_larger_than_the_outlined_original():
    cost, size, _ = circuits.layered_cost(4, 5)
    original = tracer.code_hlo(cost, sample(size), fuse=False, inline="never")
    again = original.transform("inline{policy=always},symbol-dce,outline")
    assert again.op_counts().total() <= original.op_counts().total()
    assert again.run(sample(size)) == pytest.approx(cost(sample(size)))


def wave(x):
    return np.sin(np.cos(x.T) * np.cos(x.T)).T


def test_hints_threshold_and_budget_and_the_reasons_for_them():
    kinds = {"hinted_in": "always", "hinted_out": "never", "cheap": None, "dear": None}
    functions = {name: tracer.outline(wave, name=name, inline=hint) for name, hint in kinds.items()}

    def function(x):
        for name, count in zip(functions, (30, 1, 3, 5)):
            for _ in range(count):
                x = functions[name](x)
        return x

    module = tracer.code_hlo(function, 1.0, pipeline="inline{budget=12},symbol-dce", report=True)
    assert module.function_names() == ["hinted_out", "dear", "main"]
    assert [record.name for record in module.report] == ["input", "inline", "symbol-dce"]
    assert module.report[-1].text == str(module) and module.report[0].op_counts["func.call"] == 39
    assert "kept @dear (4 ops, 5 calls): inlining adds 11 ops, and 7 of the budget were left" in str(module.report)
    assert "kept @hinted_out (4 ops, 1 calls): its hint is never" in str(module.report)
    assert (
        tracer.code_hlo(function, 1.0, pipeline="inline{threshold=4,budget=0},symbol-dce").op_counts()["func.call"] == 1
    )


def test_one_function_under_three_pipelines():
    inner = tracer.outline(np.tanh)

    def body(x):
        return inner(wave(x))

    versions = [tracer.outline(body, pipeline=pipeline) for pipeline in (None, "", "cse")]

    def function(x):
        return sum(version(x) for version in versions).sum()

    x = sample((2, 3))
    module = tracer.code_hlo(function, x, inline="always")
    parts = [part for part in str(module).split("func.func ") if part.startswith(("private @body", "public"))]
    counts = [
        (part.count("stablehlo.cosine"), part.count("stablehlo.transpose") > 0, "call @tanh" in part) for part in parts
    ]
    assert counts == [(2, True, True), (1, True, True), (1, False, False)]
    check(function, x)
    np.testing.assert_allclose(tracer.grad(function)(x), finite_differences(function, x), atol=1e-9)
    assert 'tracer.pipeline = "cse"' in str(tracer.code_hlo(tracer.grad(function), x))
    reparsed = tracer.Module.parse(str(tracer.code_hlo(function, x, optimize=False)))
    assert (
        reparsed.transform("inline{policy=always},cancel-transposes,cse,symbol-dce").op_counts() == module.op_counts()
    )


@pytest.mark.parametrize(
    ("outer", "own", "is_fused"), [(None, "", False), ("", "fuse-gates", True), (None, None, True)]
)
def test_a_functions_own_pipeline_decides_on_fusion(outer, own, is_fused):
    cost = tracer.outline(lambda t: expect(Z, apply(zero_state(1), Ry(t))), pipeline=own)
    module = tracer.code_hlo(cost, 0.3, pipeline=outer)
    assert ("stablehlo.while" in module.op_counts()) == is_fused and module.run(0.3) == pytest.approx(np.cos(0.3))


def test_options_are_typed():
    for pipeline in ("inline{budget=much}", "outline{saving=1.5}", "inline{policy=3}"):
        with pytest.raises(ValueError, match=r" of (inline|outline) is "):
            tracer.jit(np.sin, pipeline=pipeline)


def test_outlining_does_not_copy_a_constant_into_branches():
    table = np.arange(3, dtype=np.float32)
    branches = [lambda x: jnp.sin(x * table), lambda x: jnp.sin(x * table)]
    module = tracer.Module.parse(jax.jit(lambda i, x: jax.lax.switch(i, branches, x)).lower(0, table).as_text())
    assert module.transform("outline").op_counts().total() <= module.op_counts().total()
