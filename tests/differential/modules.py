"""Random modules, before and after one pass, on StableHLO's reference interpreter and on XLA."""

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

import tracer
from tests.differential.statements import pick
from tests.oracles import sample

PASSES = [
    *("inline", "inline{policy=always}", "inline{threshold=0,budget=8}", "outline", "outline{saving=1}", "cse"),
    *("outline{saving=1}", "symbol-dce", "cancel-transposes", "cancel-transposes", "cancel-transposes"),
]
# From two 3×3×3 arrays, a permutation and a constant to another array. Equal sides let a wrong axis pass the verifier.
STEPS = [
    lambda a, b, p, c: a.transpose(p).copy(),
    lambda a, b, p, c: a.transpose(p) * b.transpose(p) + c,
    lambda a, b, p, c: np.sin(a.transpose(p) * c) - b[0],
    lambda a, b, p, c: np.tanh(np.tensordot(a.transpose(p), b[1].T, (p[0], 1))),
    lambda a, b, p, c: np.tanh(np.tensordot(a.transpose(p), b.T, (p[:2], p[1:]))).T + b,
    lambda a, b, p, c: np.tanh(a.transpose(p) @ b).mT.copy(),
    lambda a, b, p, c: a.transpose(p).max(p[1]).T + b,
    lambda a, b, p, c: a.transpose(p).mean(tuple(p[1:]), keepdims=True).transpose(p) - b,
    lambda a, b, p, c: a.reshape(9, 3).T.reshape(3, 3, 3) + np.arange(27).reshape(3, 3, 3) / 27,
    lambda a, b, p, c: np.where(c < a.T, b.T, c)[::-1].T.copy(),
    lambda a, b, p, c: (a.transpose(p) * (1j + np.arange(3)) + b.transpose(p)).conj().transpose(np.argsort(p)).imag / 2,
    lambda a, b, p, c: np.concatenate([a.transpose(p)[:1], b.T[1:]]).T.copy(),
    lambda a, b, p, c: a.transpose(p)[[2, 0, 2]] + np.sort(b.T, p[0]).T,
    lambda a, b, p, c: tracer.outline(lambda x, i: x.T[i - 1] * c)(a, np.int64(p[0] + 1)) + b,
]


def random_function(rng, length, depth=0):
    """From a 3×3×3 array to another, with repeated parts, transposes, calls, branches and loops."""
    steps = list(STEPS)
    for _ in range(2 - depth):
        part = random_function(rng, 3, depth + 1) if rng.random() < 0.2 else random_function(rng, 3, 2)
        steps += uses_of(part, tracer.outline(part))
    plan = [(pick(rng, steps), rng.integers(1, 4, 2), rng.permutation(3).tolist(), rng.random()) for _ in range(length)]

    def function(x):
        values = [x] * 3
        for step, (i, j), axes, constant in plan:
            values.append(step(values[-i], values[-j], axes, constant))
        return np.cos(values[-1].T + values[-2].T).T

    return function


def uses_of(part, call):
    def turned(x, p):
        return call(x.transpose(p)).transpose(np.argsort(p)).copy()

    return [
        lambda a, b, p, c: part(a),
        lambda a, b, p, c: part(part(b)),
        lambda a, b, p, c: call(a) - call(a) * call(b),
        lambda a, b, p, c: turned(a, p),
        lambda a, b, p, c: tracer.fori_loop(0, 2, lambda i, x: call(x.T).T + b[i], a.copy()),
        lambda a, b, p, c: tracer.fori_loop(0, 2, lambda i, x: turned(x, p), a.copy()),
        lambda a, b, p, c: tracer.cond(a[0, 1, 2] < c, lambda: turned(a, p), lambda: (part(b) + a).T.copy()),
    ]


def interpret(module, x):
    """This needs no compiling, and owes nothing to XLA."""
    with module.mlir.context, ir.Location.unknown():
        result = stablehlo.eval_module(module.mlir, [ir.DenseElementsAttr.get(x)])[0]
    return np.array(result).reshape(x.shape)


def check_pass(rng):
    function, x = random_function(rng, rng.integers(3, 9)), sample((3, 3, 3), seed=rng.integers(1 << 30))
    earlier, name = ",".join(pick(rng, PASSES) for _ in range(rng.integers(3))), pick(rng, PASSES)
    before = tracer.code_hlo(function, x, optimize=False).transform(earlier)
    print(before, f"// after {earlier or 'no pass'}, and before {name}", sep="\n")
    after, expected = before.transform(name), function(x)
    for result in (interpret(before, x), after.run(x) if rng.random() < 0.03 else interpret(after, x)):
        np.testing.assert_allclose(result, expected, atol=1e-9)
    if name == "cancel-transposes":
        assert after.op_counts()["stablehlo.transpose"] <= before.op_counts()["stablehlo.transpose"]
        assert after.transform(name).op_counts() == after.op_counts()
    elif not name.startswith("inline"):
        assert after.op_counts().total() <= before.op_counts().total()
