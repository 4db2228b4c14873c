import functools
import re

import jax
import numpy as np
import pytest

import blocks
import tracer
from blocks import apply, expect, zero_state
from blocks.methods.target import GPU, targeting
from tests import circuits
from tests.oracles import sample
from tracer.execution import xla


def energy(circuit, dtype=complex):
    return lambda x: expect(
        blocks.heisenberg(circuit(x).nqubits), apply(zero_state(circuit(x).nqubits, dtype), circuit(x))
    )


COSTS = {
    "layers": lambda dtype: energy(lambda x: blocks.variational_circuit(12, 2, np.resize(x, 84)), dtype),
    "any blocks": lambda dtype: energy(lambda x: circuits.random_circuit(1, 5, 12, x, "unitary"), dtype),
    "noise": lambda dtype: energy(
        lambda x: blocks.repeat(3, blocks.chain(blocks.Ry(x[0]), blocks.bit_flip(0.1))), dtype
    ),
    "sector": lambda dtype: energy(lambda x: blocks.uccsd(6, 2, np.resize(x, 8)), dtype),
}


@pytest.mark.parametrize("name", COSTS)
def test_modules_lower_for_cuda_at_full_precision(name):
    cost = COSTS[name](np.complex64)
    with targeting(GPU):
        module = tracer.code_hlo(tracer.value_and_grad(cost), sample(3))
    with jax.enable_x64(True):
        program = jax.jit(functools.partial(xla.run_module, module.mlir))
        text = jax.export.export(program, platforms=["cuda"])(sample(3)).mlir_module()
    assert "stablehlo.while" in text and "custom_call" not in text
    assert all("[HIGHEST, HIGHEST]" in line for line in re.findall(r".*stablehlo.dot_general.*", text))
    assert module.run(sample(3))[0] == pytest.approx(cost(sample(3)), abs=1e-4)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.complex128, 1e-10), (np.complex64, 5e-5)])
@pytest.mark.parametrize("name", COSTS)
def test_a_gpu_gives_what_a_cpu_does(gpu, name, dtype, tolerance):
    found = tracer.jit(tracer.value_and_grad(COSTS[name](dtype)), device="gpu")(tracer.to_device(sample(3), gpu))
    expected = tracer.jit(tracer.value_and_grad(COSTS[name](complex)), device="cpu")(sample(3))
    assert found[1].device == gpu
    np.testing.assert_allclose(np.hstack(found), np.hstack(expected), rtol=0, atol=tolerance)


def test_a_missing_gpu_is_an_error():
    if any(device.platform == "gpu" for device in jax.devices()):
        pytest.skip("there is a GPU")
    with pytest.raises(ValueError, match=r"no 'gpu' device.*hlo-tracer\[cuda\]"):
        tracer.jit(np.sin, device="gpu")
