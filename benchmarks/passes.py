"""The time of the passes on large modules, and what the inlining policy costs and saves.

python benchmarks/passes.py
"""

import numpy as np
import runners
import workloads
from timing import seconds

import tracer


def repetitive_program(ops):
    """Calls, transposes and repeats, in an order that does not repeat."""
    turn = tracer.outline(lambda a, angle: (np.cos(angle) * a.T + np.sin(angle)).T)

    def program(a, angles):
        for i, kind in enumerate(np.random.default_rng(0).integers(3, size=ops // 5).tolist()):
            angle = angles[i % len(angles)]
            a = turn(a, angle) if kind == 0 else (a.T @ a).T * angle if kind == 1 else np.tanh(a + i) - a[kind]
        return a

    return program


def time_passes():
    for ops in (10_000, 100_000):
        module = tracer.code_hlo(repetitive_program(ops), np.ones((4, 4)), np.ones(ops), optimize=False)
        for pipeline in ("inline,cancel-transposes,cse,symbol-dce", "outline"):
            results = []
            taken = seconds(lambda: results.append(module.transform(pipeline)))  # noqa: B023
            before, after = (item.op_counts().total() for item in (module, results[0]))
            print(f"{pipeline:40} {before:7,} → {after:7,} ops in {taken:.2f} s")


def time_policies():
    work = workloads.make("hea_8")
    cost, x = runners.cost_of(work), np.array(work["parameters"])
    tracer.jit(np.sin)(x)  # starts XLA
    print(tracer.compare(cost, x, xla=True, timing=True))
    outlined = tracer.code_hlo(cost, x, fuse=False, inline="never")
    again = outlined.transform("inline{policy=always},symbol-dce,outline")
    print(
        f"outlined: {outlined.op_counts().total()} ops; inlined, then outlined by the pass: {again.op_counts().total()}"
    )


if __name__ == "__main__":
    time_passes()
    time_policies()
