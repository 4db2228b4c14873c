"""A function compiled for one signature, and the effects of running it."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding

from tracer.captures.reach import Reach
from tracer.errors import TraceError
from tracer.execution import aliasing, devices, lowering, memory, reuse
from tracer.execution.options import Options
from tracer.execution.xla import Placement
from tracer.tracing import calls, trees
from tracer.tracing.calls import Arguments
from tracer.tracing.concrete import ConcreteArray
from tracer.tracing.jax_settings import jax_settings
from tracer.tracing.sketch import SECONDS_TO_SPECIALISE

_MOST_OVERLAPS = 256
_CALL_SECONDS = 4e-5  # what a call of a shared program takes besides its shared parts


def device_of(arguments: Arguments) -> Any:
    """Where the arguments are, if any of them is on a mesh or else on a device."""
    on_device = (leaf for leaf in arguments.leaves if isinstance(leaf, ConcreteArray | jax.Array))
    places = [leaf.device for leaf in on_device]
    return devices.whole(max(places, key=lambda place: isinstance(place, NamedSharding), default=None))


class CompiledCall:
    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        options: Options,
        reach: Reach,
        share: bool = False,
        specialise: bool = True,
    ) -> None:
        """With `share`, it is compiled for arguments that overlap in memory just as these do.

        Without `specialise`, its executable may be one that like programs share. `on_hot` is then called once it has
        run for long enough that one of its own would pay.
        """
        self._function, self._options, self._shares = function, options, share
        parameters, places = aliasing.share(arguments.leaves) if share else (arguments.leaves, ())
        shared = ([calls.spec_of(parameter) for parameter in parameters], places) if share else None
        device = options.device or device_of(arguments)
        program = lowering.new_program(options, device) if specialise else reuse.new_sketch(options, device)
        with memory.to_run_on(device):
            self._outcome = lowering.trace_call(program, function, arguments, options, shared, reach)
        self.on_hot: Callable[[], None] = lambda: None
        self._seconds_left = SECONDS_TO_SPECIALISE
        self._seconds = program.sketch.seconds + _CALL_SECONDS if program.sketch and program.sketch.tables else 0
        if any(isinstance(parameters[number], jax.Array) for number in self._outcome.mutated):
            raise TraceError("a JAX array cannot be written to: pass a NumPy array, or one from tracer.to_device")
        # A write to one of these would have to show in the constants that it was traced as.
        self._captured = reach.arrays if self._outcome.mutated else []
        self._on_device = [i for i, item in enumerate(parameters) if isinstance(item, ConcreteArray | jax.Array)]
        self._gives_concrete = any(isinstance(item, ConcreteArray) for item in parameters)
        donated = [number for number in self._outcome.mutated if number in self._on_device]
        self._shardings = [devices.sharding_for(parameter, device) for parameter in parameters]
        updated = {
            place: self._shardings[number] for number, place in self._outcome.mutated.items() if number in donated
        }
        is_for_numpy = not self._on_device
        with memory.to_run_on(device):
            placement = Placement(device, donated, self._shardings, updated, is_for_numpy, may_pack=is_for_numpy)
            self._executable = reuse.executable_of(program, placement)
        self._executable.check_memory()
        self._is_placed_by_arguments = options.device is None and not isinstance(device, NamedSharding)
        self._for_overlaps: dict[Any, CompiledCall] = {}
        self._converted = [i for i, item in enumerate(parameters) if type(item) is not np.ndarray]
        self._scalars = [(i, spec.kind) for i, spec in enumerate(self._outcome.specs) if spec.kind != "array"]

    def __call__(self, arguments: Arguments) -> Any:
        outcome, parameters = self._outcome, arguments.leaves
        if self._shares:
            parameters = aliasing.share(parameters)[0]
        elif outcome.mutated and aliasing.is_shared(parameters, outcome.mutated):
            return self._with_overlaps(arguments)(arguments)
        if self._captured and any(aliasing.overlap(parameters[i], a) for i in outcome.mutated for a in self._captured):
            raise TraceError("the function writes to an argument that it also reads as a global or from its closure")
        arrays = list(parameters)
        for number in self._converted:
            arrays[number] = self._array_for(arrays[number], self._shardings[number])
        outputs = self._run(arrays, to_numpy=not self._on_device)
        for number, place in outcome.mutated.items():  # before any wait, which Ctrl-C may end: the old data is gone
            if isinstance(parameters[number], ConcreteArray):
                parameters[number].update(outputs[place])
        if self._on_device and any(isinstance(array, np.ndarray) and array.shape for array in arrays):
            jax.block_until_ready(outputs)  # XLA may be reading NumPy's memory, which the caller is free to change
        for number, place in outcome.mutated.items():
            if not isinstance(parameters[number], ConcreteArray):
                parameters[number][...] = outputs[place]
        for place, view in () if self._on_device else outcome.views.items():
            base = (*parameters, *outputs)[view.base]
            if view.base < len(parameters) or base.flags.c_contiguous:  # as it is unless `order` is "F"
                outputs[place] = view.of(base)
        return outcome.rebuild(arguments, self._results(outputs))

    @property
    def only_returns(self) -> bool:
        """Whether the results are all new arrays, and the arguments are left alone."""
        outcome = self._outcome
        is_new = not (outcome.returned_leaves or outcome.repeated_leaves or outcome.views)
        return is_new and not (outcome.mutated or outcome.reused_containers)

    def on_plain_arrays(self, arrays: Sequence[Any]) -> Any:
        """Call a function that `only_returns` with positional ndarrays."""
        return trees.unflatten(self._outcome.result, self._results(self._run(arrays, True)))

    @property
    def is_hot(self) -> bool:
        return self._seconds_left <= 0

    def _run(self, arrays: Sequence[Any], to_numpy: bool) -> list[Any]:
        # Estimates decide, and not the clock, so that a run rounds alike each time that it is repeated.
        if self._seconds:
            self._seconds_left -= self._seconds
            if self._seconds_left <= 0:
                self.on_hot()
        return self._executable(arrays, to_numpy)

    def _array_for(self, item: Any, sharding: Any) -> Any:
        array = item.data if isinstance(item, ConcreteArray) else item
        if not isinstance(array, jax.Array):
            return np.asarray(array)
        if self._is_placed_by_arguments or array.sharding == sharding:
            return array
        with jax_settings():
            return jax.device_put(array, sharding)

    def _results(self, outputs: list[Any]) -> list[Any]:
        if self._on_device:
            return list(map(ConcreteArray, outputs)) if self._gives_concrete else outputs
        for place, kind in self._scalars:
            outputs[place] = outputs[place].item() if kind == "number" else outputs[place][()]
        return outputs

    def _with_overlaps(self, arguments: Arguments) -> "CompiledCall":
        places = aliasing.share(arguments.leaves)[1]
        if (call := self._for_overlaps.get(places)) is None:
            if len(self._for_overlaps) >= _MOST_OVERLAPS:
                self._for_overlaps.clear()
            reach = Reach(lowering.roots(self._function, arguments))
            call = self._for_overlaps[places] = CompiledCall(self._function, arguments, self._options, reach, True)
        return call
