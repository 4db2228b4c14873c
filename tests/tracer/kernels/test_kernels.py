import json
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, check, sample


@tracer.kernel
def add_previous(i, a):
    a[i] += a[i - 1]


@tracer.kernel(name="solve & count", pipeline="")
def solve(system, unused, state):
    state.calls = state.calls + 1
    state.x[:] = np.linalg.solve(system["matrix"], system["vector"])
    return {"angles": np.arcsin(state.x / 99), "size": 3}, state.x


def arguments():
    system = {"matrix": np.asfortranarray(sample((3, 3))), "vector": sample(3)}
    return system, np.ones(2), SimpleNamespace(calls=0.0, x=np.zeros(3))


@pytest.fixture(scope="module")
def bundle():
    bundle = tracer.Bundle()
    bundle.add(add_previous, np.int64(0), np.zeros(5))
    bundle.add(solve, *arguments())
    return bundle


def test_a_kernel_can_be_queried():
    assert tracer.is_kernel(solve) and not tracer.is_kernel(arguments)
    assert (solve.name, solve.id, solve.argument_count) == ("solve & count", f"{__name__}.solve:solve & count", 3)
    assert str(solve.signature) == "(system, unused, state)"


def test_called_plainly_from_a_trace_and_launched(bundle):
    check(lambda *args: solve(*args), *arguments())
    module = tracer.code_hlo(lambda a: add_previous(1, a), np.ones(3), inline="never")
    assert module.function_names() == ["add_previous", "main"] and str(module).count("tracer.entry_point") == 1
    for kernel in (add_previous, bundle[add_previous]):
        a = np.ones(5)
        kernel.launch(np.int64(1), a)
        kernel.launch(a, over=range(2, 5))
        assert_same(a, np.arange(1.0, 6))
        with pytest.raises(IndexError):
            kernel.launch(a, over=6)


def test_each_kernel_is_a_nested_module_with_one_entry_point(bundle):
    assert bundle[solve] is bundle["solve & count"] is bundle[solve.id] and "absent" not in bundle and len(bundle) == 2
    first, second = str(bundle).split("  module @")[1:]
    assert first.startswith("add_previous") and second.startswith('"solve & count"')
    assert [part.count("tracer.entry_point") for part in (first, second)] == [1, 1]
    assert (first.count("func.func"), second.count("func.func private") > 1) == (1, True)


def check_solve(kernel):
    plain, compiled = arguments(), arguments()
    result = kernel(*compiled)
    assert_same((result, compiled), (solve(*plain), plain))
    assert result[1] is compiled[2].x


def test_a_saved_bundle_runs_in_a_fresh_process_without_the_source(bundle, tmp_path):
    bundle.save(tmp_path / "kernels.zip")
    check_solve(tracer.Bundle.load(tmp_path / "kernels.zip")[solve])
    program = f"""
import types, numpy as np, tracer
state = types.SimpleNamespace(calls=0.0, x=np.zeros(3))
system = {{"matrix": 2 * np.eye(3), "vector": np.ones(3)}}
bundle = tracer.Bundle.load({str(tmp_path / "kernels.zip")!r}, {tracer.to_device(0.0).device.platform!r})
bundle["solve & count"](system, np.ones(2), state)
print(state.calls, state.x)
"""
    assert (
        subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout
        == "1.0 [0.5 0.5 0.5]\n"
    )


def test_a_bundle_of_format_version_1_still_opens():
    old = tracer.Bundle.load(Path(__file__).with_name("version_1.zip"), "cpu")
    check_solve(old["solve & count"])


def test_wrong_arguments_are_named(bundle):
    system, unused, state = arguments()
    for args, message in [
        ((system, unused), "takes 3 arguments"),
        (({"matrix": system["matrix"]}, unused, state), "compiled for system ="),
        ((system, np.ones(3), state), r"float64\[2\], not float64\[3\]"),
        (({**system, "vector": state.x}, unused, state), "do not overlap"),
    ]:
        with pytest.raises(TypeError, match=message):
            bundle[solve](*args)


def test_damaged_and_newer_files_are_refused(bundle, tmp_path):
    path = tmp_path / "kernels.zip"
    bundle.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["bundle.json"])
    manifest["kernels"][0]["outcome"]["mutated"] = [[7, 0]]
    changes = [
        ({"bundle.json": json.dumps(manifest)}, "description of add_previous does not fit"),
        ({"bundle.json": "{}"}, "missing: 'format_version'"),
        ({"bundle.json": json.dumps({"format_version": 2})}, "version 2"),
        ({"bundle.json": "{"}, "cannot load"),
        ({"0.mlirbc": members["0.mlirbc"][:90]}, "not a valid StableHLO"),
    ]
    for change, message in changes:
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in (members | change).items():
                archive.writestr(name, data)
        with pytest.raises(tracer.ModuleError, match=message):
            tracer.Bundle.load(path)
    path.write_bytes(path.read_bytes().replace(b"PK\1\2\x14\3\x14", b"PK\1\2\x14\3\x7f"))
    with pytest.raises(tracer.ModuleError, match="zip file version"):
        tracer.Bundle.load(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(tracer.ModuleError, match="not a zip file"):
        tracer.Bundle.load(path)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda *a: 0, "variadic positional"),
        (lambda **a: 0, "variadic keyword"),
        (lambda a=1: 0, "a default"),
        (np.sin, "free function"),
    ],
)
def test_what_cannot_be_a_kernel(function, message):
    with pytest.raises(TypeError, match=message):
        tracer.kernel(function)


def test_any_name_stays_a_name(tmp_path):
    names = ['a"b', "@x", "a\nb", "θ", "main", "x.1", "1", "\\", "\0", "\ud800", "} func.func @main() {"]
    kernels = [tracer.kernel(lambda x, unused: 2 * x, name=name) for name in names]
    module = tracer.code_hlo(lambda x: [kernel(x, {}) for kernel in kernels], 1.0, inline="never")
    module = tracer.Module.parse(str(module)).transform("cse,symbol-dce")
    assert len(module.function_names()) == len(names) + 1 and module.run(1.0) == (2,) * len(names)
    bundle = tracer.Bundle()
    for kernel in kernels:
        bundle.add(kernel, 1.0, {})
    bundle.save(tmp_path / "names.zip")
    loaded = tracer.Bundle.load(tmp_path / "names.zip")
    assert [kernel.name for kernel in loaded] == names and str(loaded).count("tracer.entry_point") == len(names)
    assert loaded["main"](3.0, {}) == 6 and loaded["main"].module.function_names() == ["main"]


def test_a_kernel_cannot_capture_a_traced_value():
    with pytest.raises(tracer.TraceError, match="captures a traced value"):
        tracer.jit(lambda x: tracer.kernel(lambda y: x + y)(x))(1.0)


def test_natural_ways_to_call_a_bundled_kernel():
    def make(factor):
        return tracer.kernel(lambda i, pair: factor * pair["x"][i] - pair["y"], name=f"times_{factor}")

    bundle, kernels = tracer.Bundle(), [make(1), make(2)]
    for kernel in kernels:
        bundle.add(kernel, np.int64(0), {"x": np.zeros(2), "y": 0.0})
    assert bundle[kernels[1].id](1, pair={"y": 1.0, "x": np.array([3.0, 4.0])}) == 7


def test_a_bundled_kernel_does_not_write_to_an_array_of_another_dtype():
    @tracer.kernel
    def raise_all(a):
        a += 0.1

    whole = np.ones(3, int)
    with pytest.raises(TypeError, match="writes float64 to argument 0, which is int64"):
        tracer.Bundle().add(raise_all, np.ones(3)).launch(whole)
    assert whole.tolist() == [1, 1, 1]
