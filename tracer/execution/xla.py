"""Handing a module to XLA, as a JAX primitive whose lowering is the module itself."""

import collections
import functools
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.extend.core
import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import func
from jax.interpreters import mlir
from jax.sharding import NamedSharding

from tracer.execution import devices, disk_cache, libraries, memory, xla_algebra, xla_faults, xla_gpu, xla_tuning
from tracer.ir import editing, merging, parsing, tensors
from tracer.ir.convention import convention_of
from tracer.tracing.jax_settings import jax_settings, settings_for_running

_LARGEST_COPIED = 1 << 16
_SHORTEST_STORED = 0.2  # seconds of compiling. Quicker programs would only crowd the cache
_LARGEST_PACK, _PACKED_COUNTS = 1 << 12, range(2, 17)

_compilations = 0
_counting = threading.Lock()

_run_module = jax.extend.core.Primitive("run_module")
_run_module.multiple_results = True


def run_module(module: ir.Module, *arrays: Any) -> Any:
    """Call a module in a JAX trace."""
    # JAX's caches keep a primitive's parameters alive, unless those are callable.
    return _run_module.bind(*arrays, get_module=lambda: module)


def _array_types(types: Sequence[ir.Type]) -> list[Any]:
    return [jax.core.ShapedArray(tensors.shape_of(item), tensors.dtype_of(item)) for item in types]


def result_types(entry: ir.Operation) -> list[Any]:
    return _array_types(editing.signature(entry).results)


def _lower(context: Any, *arguments: ir.Value, get_module: Callable[[], ir.Module]) -> Any:
    module, outer = get_module(), context.module_context
    if xla_faults.IS_AFFECTED and "cpu" in outer.platforms:
        module = parsing.copy_module(module, outer.context)
        xla_faults.separate_updates(module)
    libraries.load_for(module)
    earlier = len(outer.module.body.operations)
    entry = merging.merge(module, outer.module, outer.symbol_table, "program", str)
    functions = [op.operation for op in list(outer.module.body.operations)[earlier:]]
    xla_algebra.keep_as_written(entry, functions)
    if set(outer.platforms) != {"cpu"}:
        xla_gpu.adapt(functions)
    return func.CallOp(editing.signature(entry).results, editing.name_of(entry), list(arguments)).results


_run_module.def_abstract_eval(lambda *arguments, get_module: result_types(editing.entry_point(get_module())))
mlir.register_lowering(_run_module, _lower, cacheable=False)


def _to_numpy(result: jax.Array) -> tensors.NDArray:
    """A writable array. Nothing else has the result, so a large one hands over its memory."""
    view = np.asarray(result)
    return view.copy() if view.nbytes < _LARGEST_COPIED else tensors.marked_writable(view)


def compile_count() -> int:
    """How many executables the tracer has made in this process, by compiling them or from the cache on disk.

    So the count does not depend on earlier runs. What `jax.jit` compiles is not counted.
    """
    return _compilations


def _count_compilation() -> None:
    global _compilations
    with _counting:
        _compilations += 1


def _placed_inputs(entry: ir.Operation, device: Any, shardings: Sequence[Any]) -> list[Any]:
    types = _array_types(editing.signature(entry).inputs)
    shardings = [*shardings, *(devices.sharding_for(item, device) for item in types[len(shardings) :])]
    shardings = _as_in_module(shardings, types, convention_of(entry).transposed_arguments)
    return [jax.ShapeDtypeStruct(item.shape, item.dtype, sharding=place) for item, place in zip(types, shardings)]


def _result_shardings(entry: ir.Operation, device: Any, given: Mapping[int, Any], is_for_numpy: bool) -> list[Any]:
    """Where one is None on a mesh, XLA chooses how to split the result."""
    types, whole = result_types(entry), devices.sharding_for(0, device)
    # NumPy can only read what this process holds.
    is_free = isinstance(whole, NamedSharding) and (whole.is_fully_addressable or not is_for_numpy)
    shardings = [given.get(i, None if is_free and item.shape else whole) for i, item in enumerate(types)]
    return _as_in_module(shardings, types, convention_of(entry).transposed_results)


def _as_in_module(shardings: Sequence[Any], types: Sequence[Any], transposed: Sequence[int]) -> list[Any]:
    return [devices.with_reversed_axes(s, types[i].ndim) if i in transposed else s for i, s in enumerate(shardings)]


def _many_elements(entry: ir.Operation) -> list[int]:
    """The numbers of the results that are elements of one array, if many are. XLA would compile a kernel for each."""
    by_array = collections.defaultdict(list)
    for number, value in enumerate(editing.terminator(editing.body_of(entry)).operands):
        op = editing.definition(value)
        if op is not None and op.name == "stablehlo.reshape" and not tensors.shape_of(value.type):
            source = editing.definition(op.operands[0])
            if source is not None and source.name == "stablehlo.slice":
                by_array[source.operands[0]].append(number)
    return next((numbers for numbers in by_array.values() if len(numbers) >= _PACKED_COUNTS.stop), [])


def _parts_of_pack(entry: ir.Operation, may_pack: bool) -> dict[int, tuple[slice, tensors.Shape]]:
    """For each result that comes back as part of one array, by its number, its place there and its shape."""
    results = dict(enumerate(result_types(entry)))
    is_small = len(results) in _PACKED_COUNTS and sum(item.size for item in results.values()) <= _LARGEST_PACK
    if not (may_pack and is_small and len({item.dtype for item in results.values()}) == 1):
        results = {number: results[number] for number in _many_elements(entry)}
    edges = np.cumsum([0, *(item.size for item in results.values())]).tolist()
    return {number: (slice(*edges[i : i + 2]), item.shape) for i, (number, item) in enumerate(results.items())}


def _packed(function: Callable[..., Any], numbers: Collection[int], *arguments: Any) -> list[Any]:
    """The results with these numbers as one array, and then the others."""
    results = function(*arguments)
    pack = jax.lax.concatenate([results[number].ravel() for number in numbers], 0)
    return [pack, *(result for number, result in enumerate(results) if number not in numbers)]


class Placement(NamedTuple):
    """Where a program runs, and how it takes its arguments and gives its results."""

    device: Any = None
    donated: Sequence[int] = ()
    shardings: Sequence[Any] = ()  # of the first arguments
    result_shardings: Mapping[int, Any] = {}
    is_for_numpy: bool = True
    may_pack: bool = False  # whether a few small results may come back as one array, since each costs 2 µs

    def key(self) -> Any:
        return self, jax.default_device.value


class Executable:
    """A compiled module. It takes and gives arrays in their logical shapes, and raises its run-time errors."""

    def __init__(
        self, module: ir.Module, placement: Placement, key: str | None = None, finish: Callable[[], Any] | None = None
    ) -> None:
        """With a `key` that stands for the module and its placement, the executable may come from the disk's cache.

        `finish` completes a module that is only a sketch, and is called if that has to be compiled.
        """
        entry, device = editing.entry_point(module), placement.device
        self._convention = convention_of(entry)
        self._device, self._fits = device, False
        is_packable = placement.is_for_numpy and not isinstance(device, NamedSharding)
        self._parts = _parts_of_pack(entry, placement.may_pack) if is_packable else {}
        self.compiled: Any = None if key is None else disk_cache.load(key, device)
        if self.compiled is None:
            start = time.perf_counter()
            self.compiled = self._compile(finish() if finish else module, placement)
            if key is not None and (finish or time.perf_counter() - start > _SHORTEST_STORED):
                disk_cache.store(key, self.compiled, device)
        _count_compilation()

    def _compile(self, module: ir.Module, placement: Placement) -> Any:
        device, donated, shardings, result_shardings, is_for_numpy, _ = placement
        devices.check_mesh(module, device)
        entry, options = editing.entry_point(module), xla_tuning.compiler_options(module)
        if options and is_for_numpy and (on_this_thread := xla_tuning.synchronous_twin(device)):
            device, shardings = on_this_thread, ()
        inputs = _placed_inputs(entry, device, shardings)
        of_results = _result_shardings(entry, device, result_shardings, is_for_numpy)
        function = functools.partial(run_module, module)
        if self._parts:
            function = functools.partial(_packed, function, self._parts)
            others = (place for number, place in enumerate(of_results) if number not in self._parts)
            of_results = [devices.sharding_for(0, device), *others]
        # A call that fails must leave its arguments as they were, so it cannot be given their memory.
        jitted = jax.jit(function, donate_argnums=() if self._convention.errors else donated, out_shardings=of_results)
        with jax_settings(), libraries.naming_what_is_missing():
            return jitted.lower(*inputs).compile(xla_faults.compiler_options(module) | options)

    def placed(self, arrays: Sequence[Any]) -> list[Any]:
        """The last arguments, on the device where the program takes them."""
        shardings = self.compiled.input_shardings[0][-len(arrays) :]  # None for one that the program does not use
        with jax_settings(), jax.ensure_compile_time_eval():  # the caller may be inside `jax.jit`
            return jax.device_put(list(arrays), next(filter(None, shardings), None))  # type: ignore[no-any-return]

    @functools.cached_property
    def _nbytes(self) -> int:
        return memory.bytes_of_program(self.compiled)

    def check_memory(self) -> None:
        """Not part of compiling, since a program for a larger machine may be compiled here to be read."""
        memory.check_program(self._nbytes, self._device)
        self._fits = True

    def __call__(self, arrays: Sequence[Any], to_numpy: bool) -> list[Any]:
        if not self._fits:
            self.check_memory()
        transposed_arguments, transposed_results, errors = self._convention
        with settings_for_running():
            if transposed_arguments:
                arrays = [array.T if i in transposed_arguments else array for i, array in enumerate(arrays)]
            results = self.compiled(*arrays)
            if self._parts:
                pack, results = np.asarray(results[0]), list(map(_to_numpy, results[1:]))
                for number, (part, shape) in self._parts.items():
                    results.insert(number, pack[part].reshape(shape).copy())
            if errors and (status := int(results.pop())):
                raise self._convention.error(status)
            if to_numpy and not self._parts:
                results = list(map(_to_numpy, results))
            for number in transposed_results:
                results[number] = results[number].T
        return results  # type: ignore[no-any-return]
