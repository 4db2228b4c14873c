"""Running a plan on the whole state: its matrices, its opening, and a sweep over each stretch of its other steps."""

import itertools
from collections.abc import Iterator, Sequence

from blocks.circuits.values import Array
from blocks.methods import state_indices
from blocks.methods.dense import gathers, opening, phases, products
from blocks.methods.dense.costs import is_small_product
from blocks.methods.dense.planner import Plan
from blocks.methods.dense.sweep import Sweep, Weights, real_form
from blocks.methods.dense.sweep_tables import tables_of
from blocks.methods.target import active_target


def run(plan: Plan, vector: Array, basis_state: int | None = None) -> Array:
    """`basis_state` is the one that `vector` holds, if the plan is from one."""
    nqubits, width, dtype = len(vector).bit_length() - 1, len(plan.steps[0].qubits), vector.dtype
    opened = [step for step in plan.steps if step.fresh]
    steps, rest = plan.steps[len(opened) :], plan.products[len(opened) :]
    start = [qubit for step in opened for qubit in step.fresh] or range(nqubits)
    routing, orders = gathers.routing_of(steps, start, plan.far)
    vector = vector.real if plan.is_real else vector
    matrices: Array = products.multiply_out(plan.products, vector.dtype) if plan.products else None
    if opened:
        vector = opening.state_after(opened, matrices, basis_state or 0)
    if not rest:
        return Sweep(tables_of(routing, plan.far, width, vector.dtype, True))(vector, None).astype(dtype, copy=False)
    matrices, forms = real_form(matrices[len(opened) :]), phases.forms_of(steps[:-1], orders, matrices.dtype)
    state_indices.limit_batch(max(matrices.nbytes, 4 * vector.nbytes), is_small_product(nqubits, width))
    for part, is_reversible in _stretches(rest, vector.nbytes):
        weights = Weights(matrices[part], forms[part] if routing.has_phases[part].any() else None)
        vector = Sweep(tables_of(routing.of(part), plan.far, width, vector.dtype, is_reversible))(vector, weights)
    return vector.astype(dtype, copy=False)


def _stretches(matrices: Sequence[products.Product], state_bytes: int) -> Iterator[tuple[slice, bool]]:
    """The steps of each loop, and whether it is undone for the gradient."""
    flags = [product.is_unitary for product in matrices]
    if not all(flags):
        most_bytes = active_target().most_stored_bytes
        runs = [list(run) for _, run in itertools.groupby(flags)]
        flags = [flag and (len(run) - 2) * state_bytes > most_bytes for run in runs for flag in run]
    start = 0
    for flag, run in itertools.groupby(flags):
        yield slice(start, start := start + len(list(run))), flag
