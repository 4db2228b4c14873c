"""What a GPU is given, checked without one: by lowering for CUDA, and by running the rewritten modules on a CPU."""

import re

import jax
import numpy as np
import pytest
import scipy.special

import tracer
from tests.oracles import assert_same, sample
from tracer.execution import libraries, xla_gpu
from tracer.ir import editing


def lowered_for(platforms, function, *args):
    with jax.enable_x64(True):
        return jax.jit(tracer.jit(function)).trace(*args).lower(lowering_platforms=platforms).as_text()


def adapted(function, *args):
    module = tracer.Module.parse(str(tracer.code_hlo(function, *args)))
    with module.mlir.context:
        xla_gpu.adapt(editing.functions(module.mlir).values())
    return tracer.Module.parse(str(module))


def assigned(a, i, v):
    a = a.copy()
    a[i] = v
    return a


def added(a, i, v):
    a = a.copy()
    np.add.at(a, i, v)
    return a


@pytest.mark.parametrize("shape", [(7,), (7, 3)])
@pytest.mark.parametrize("function", [assigned, added])
def test_complex_scatters_are_split_into_parts(function, shape):
    args = sample(shape, complex), np.array([5, 0, 5, -1]), sample((4, *shape[1:]), complex)
    scattered = re.compile(r"\}\) : \(tensor<[\dx]*(complex|f64)")
    assert scattered.findall(lowered_for(("cuda",), function, *args)) == ["f64", "f64"]
    assert scattered.findall(lowered_for(("cpu",), function, *args)) == ["complex"]
    assert_same(adapted(function, *args).run(*args), function(*args))


def test_a_scatter_of_products_is_left_whole():
    def multiplied(a, i, v):
        a = a.copy()
        np.multiply.at(a, i, v)
        return a

    args = sample(7, complex), np.array([5, 0, 5]), sample(3, complex)
    assert_same(adapted(multiplied, *args).run(*args), multiplied(*args))


@pytest.mark.parametrize(
    "function", [lambda z: np.fft.irfft2(z), lambda z: np.fft.irfftn(z), lambda z: np.fft.irfft2(z, (3, 7), (0, 2))]
)
def test_a_real_inverse_transform_takes_one_axis_at_a_time(function):
    z = sample((3, 4, 5), complex)
    module = adapted(function, z)
    assert re.findall(r"IRFFT, length = \[(\d+)\]", str(module))
    assert not re.findall(r"IRFFT, length = \[\d+,", str(module))
    assert_same(module.run(z), function(z))


def test_inside_jax_the_module_is_for_the_platform_being_lowered():
    def solved(a, b):
        return np.linalg.solve(a, b) * (2 if tracer.platform() == "gpu" else 3)

    args = sample((3, 3)), sample(3)
    on_gpu, on_cpu, on_both = (lowered_for(names, solved, *args) for names in [("cuda",), ("cpu",), ("cpu", "cuda")])
    assert "cusolver" in on_gpu and "lapack" not in on_gpu and "dense<3.0" not in on_gpu
    assert "lapack" in on_cpu and "cusolver" not in on_cpu and "dense<3.0" in on_cpu
    assert "lapack" in on_both and "cusolver" in on_both


def test_an_exported_program_shows_an_error_as_nan():
    a = np.arange(3, dtype=np.float32)
    exported = jax.export.export(jax.jit(tracer.jit(lambda a, i: a[i])))(a, np.int32(0))
    assert exported.call(a, np.int32(2)) == 2 and np.isnan(exported.call(a, np.int32(3)))
    with pytest.raises(NotImplementedError, match="callback"):
        jax.export.export(jax.jit(tracer.jit(lambda a, i: a[i] > 0)))(a, np.int32(0))


@pytest.mark.parametrize("function", [scipy.special.gammaln, scipy.special.erfc, scipy.special.i0, np.sinc])
def test_special_functions_are_saved_for_any_platform_and_release(function, tmp_path):
    bundle, x = tracer.Bundle(), np.array([0.3, 1.5, 4.2])
    bundle.add(tracer.kernel(lambda x: function(x), name="special"), x)
    bundle.save(tmp_path / "special.zip")
    loaded = tracer.Bundle.load(tmp_path / "special.zip")["special"]
    assert loaded.description["platform"] is None
    assert_same(loaded(x), function(x))


def calling(target):
    return tracer.Module.parse(f"""func.func @main(%x: tensor<2xf64>) -> tensor<2xf64> {{
        %y = stablehlo.custom_call @{target}(%x) {{api_version = 4 : i32, backend_config = {{}}}}
            : (tensor<2xf64>) -> tensor<2xf64>
        return %y : tensor<2xf64>
    }}""")


def test_a_missing_library_is_named():
    with pytest.raises(tracer.ModuleError, match=r"calls from_a_later_release, .* newer JAX"):
        calling("from_a_later_release").run(np.ones(2))


def test_a_module_with_eigenvalues_for_a_gpu_sets_up_its_kernels(monkeypatch):
    from jaxlib import gpu_solver

    started = []
    monkeypatch.setattr(gpu_solver, "initialize_hybrid_kernels", lambda: started.append(True))
    libraries._load.cache_clear()
    jax.clear_caches()
    libraries.load_for(calling("cuhybrid_eig_comp").mlir)
    libraries._load.cache_clear()
    assert started
