"""The energy as a function of the parameters, in the compiled forms that the optimisers call."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

import tracer
from blocks.circuits.block import Block
from blocks.circuits.measurements import Measurement
from blocks.circuits.trees import walk
from blocks.circuits.values import Array
from blocks.simulator.application import apply
from blocks.simulator.preparation import zero_state
from blocks.simulator.state import State

Function: TypeAlias = Callable[..., Any]


class Objective:
    """Its functions take `(x, *args)`, where the first `split` of `args` are the Hamiltonian's.

    Flat arrays are the quickest arguments to dispatch. The functions are closures, and not methods, since the tracer
    finds the user's code through the functions that a closure holds.
    """

    def __init__(
        self,
        hamiltonian: Block | Function,
        ansatz: Function,
        start: State | None,
        dtype: np.dtype[Any],
        measure: Function,
        split: int,
        options: dict[str, Any],
    ) -> None:
        def state(x: Array, *args: Any) -> State:
            circuit = _block_from("ansatz", ansatz(x.copy(), *args[split:]))
            try:
                return apply(zero_state(circuit.nqubits, dtype) if start is None else start, circuit)
            except tracer.TraceError as error:
                if "seed" in str(error) and any(isinstance(part, Measurement) for part in walk(circuit)):
                    raise ValueError("the ansatz has a measurement, so its energy would be random") from None
                raise

        def cost(x: Array, *args: Any) -> Array:
            operator = hamiltonian if isinstance(hamiltonian, Block) else hamiltonian(*args[:split])
            final = state(x, *args)
            if (size := _block_from("Hamiltonian", operator).nqubits) != final.nqubits:
                raise ValueError(f"the Hamiltonian acts on {size} qubits, but the ansatz on {final.nqubits}")
            return measure(operator, final, *args[:split])

        self.options, self.state = options, state
        self.value = tracer.jit(cost, **options)
        self.value_and_grad = tracer.jit(tracer.value_and_grad(cost), **options)
        self.values = tracer.jit(_batched(cost), **options)
        self.values_and_grads = tracer.jit(_batched(tracer.value_and_grad(cost)), **options)
        self.loop: Function | None = None  # compiled by the first optimiser that needs it


def _batched(function: Function) -> Function:
    return lambda points, *args: tracer.vmap(lambda x: function(x, *args))(points)


def _block_from(role: str, result: Any) -> Block:
    if not isinstance(result, Block):
        raise TypeError(f"the {role} must return a block, not {type(result).__name__}")
    return result
