"""Seeded random modules give the same results before and after each pass."""

import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, sample


def random_function(seed, length, depth=0):
    """From a 3×3×3 array to another, with repeated parts, transposes, calls and loops."""
    rng = np.random.default_rng(seed)
    parts = [random_function([seed, i], 4, depth + 1) for i in range(2)] if depth < 1 else []
    outlined = list(map(tracer.outline, parts))
    steps = [
        lambda a, b, p, c: a.transpose(p).copy(),
        lambda a, b, p, c: a.transpose(p) * b.transpose(p) + c,
        lambda a, b, p, c: np.sin(a.transpose(p) * c) - b[0],
        lambda a, b, p, c: np.tanh(np.tensordot(a.transpose(p), b[1].T, (p[0], 1))),
        lambda a, b, p, c: np.tanh(a.transpose(p) @ b).mT.copy(),
        lambda a, b, p, c: a.transpose(p).max(p[1]).T + b,
        lambda a, b, p, c: a.reshape(9, 3).T.reshape(3, 3, 3) + np.arange(27).reshape(3, 3, 3) / 27,
        lambda a, b, p, c: np.where(c < a.T, b.T, c)[::-1].T.copy(),
    ]
    for part, call in zip(parts, outlined):
        steps += [
            lambda a, b, p, c, part=part: part(a),
            lambda a, b, p, c, part=part: part(part(b)),
            lambda a, b, p, c, call=call: call(a.transpose(p)).transpose(np.argsort(p)).copy(),
            lambda a, b, p, c, call=call: tracer.fori_loop(0, 2, lambda i, x: call(x.T).T + b[i], a.copy()),
        ]
    plan = [
        (rng.integers(len(steps)), rng.integers(1, 4, 2), rng.permutation(3).tolist(), rng.random())
        for _ in range(length)
    ]

    def function(x):
        values = [x] * 3
        for step, (i, j), axes, constant in plan:
            values.append(steps[step](values[-i], values[-j], axes, constant))
        return np.cos(values[-1].T + values[-2].T).T

    return function


@pytest.mark.parametrize("seed", range(25))
def test_passes_keep_the_results_and_their_promises(seed):
    function, x = random_function(seed, 14), sample((3, 3, 3), seed=seed)
    module, expected = tracer.code_hlo(function, x, optimize=False), function(x)
    flat = module.transform("inline{policy=always},symbol-dce")
    for before in (module, flat):
        cancelled, outlined = before.transform("cancel-transposes"), before.transform("outline{saving=1}")
        assert cancelled.op_counts()["stablehlo.transpose"] <= before.op_counts()["stablehlo.transpose"]
        assert cancelled.transform("cancel-transposes").op_counts() == cancelled.op_counts()
        assert outlined.op_counts().total() <= before.op_counts().total()
        for after in (cancelled, outlined.transform("cse")):
            np.testing.assert_allclose(after.run(x), expected, atol=1e-9)
    assert_same(module.transform("outline,inline,cancel-transposes,cse,symbol-dce").run(x), flat.run(x))
