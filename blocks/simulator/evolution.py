"""Running a circuit: the pipeline's circuit passes, and then the method that is chosen for it."""

import tracer
from blocks.circuits.values import Array
from blocks.methods import choose, sizes
from blocks.methods.method import Amplitudes, Job
from blocks.passes.running import after_active_passes
from blocks.simulator import compiling


def evolve(job: Job) -> Amplitudes:
    start, leaves, nqubits, dtype, is_mixed = job
    if compiling.is_worth_compiling(lambda: compiling.gates_in(leaves) << is_mixed, nqubits << is_mixed):
        sizes.require_room(sizes.kind_of_state(is_mixed), nqubits, dtype, plain_copies=1)  # the result is whole

        def evolved(values: Array) -> Array:
            given = start if start.basis is not None else Amplitudes(values)
            return job.vector_of(evolve(job._replace(start=given)))

        return Amplitudes(tracer.jit(evolved)(start.values))
    return choose.evolve(job._replace(leaves=after_active_passes(leaves, nqubits)))
