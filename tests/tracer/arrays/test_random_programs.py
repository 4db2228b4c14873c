"""Random programs of views, writes and arithmetic, compared with plain NumPy.

`pytest --hypothesis-profile=long` runs thousands.
"""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import tracer
from tests.oracles import assert_same, sample

LAYOUTS = [
    lambda a: a,
    lambda a: np.asfortranarray(a),
    lambda a: np.repeat(a, 2, -1)[..., ::2],
    lambda a: np.concatenate([a, a], -1)[..., : a.shape[-1]],
    lambda a: np.moveaxis(np.moveaxis(a, 0, -1).copy(), -1, 0),
]


def factorisations(size):
    divisors = [d for d in range(1, size + 1) if size % d == 0]
    return [
        (size,),
        *((d, size // d) for d in divisors),
        *((d, 2, size // d // 2) for d in divisors if size // d % 2 == 0),
    ]


def draw_statement(draw, arrays):
    """One line of a program whose variables are now `arrays`."""
    name = draw(st.sampled_from(sorted(arrays)))
    a, new = arrays[name], f"v{len(arrays)}"
    index = repr(draw(npst.basic_indices(a.shape, allow_newaxis=True))).replace("Ellipsis", "...")
    alike = draw(
        st.sampled_from([other for other in sorted(arrays) if arrays[other].shape in (a.shape, a.shape[1:], ())])
    )
    order, axes = draw(st.sampled_from("CF")), draw(st.permutations(range(a.ndim)))
    choices = [
        f"{new} = {name}[{index}]",
        f"{new} = {name}.transpose({axes})",
        f"{new} = {name}.reshape({draw(st.sampled_from(factorisations(a.size)))}, order={order!r})",
        f"{new} = {name}.ravel({draw(st.sampled_from('CFA'))!r})",
        f"{new} = {name}.{draw(st.sampled_from(['real', 'imag', 'copy()', 'squeeze()', 'T', 'conj()']))}",
        f"{new} = {name} {draw(st.sampled_from('+-*'))} {alike}",
        f"{new} = np.{draw(st.sampled_from(['zeros_like', 'negative', 'abs', 'flip', 'array', 'cumsum']))}({name})",
        f"{new} = np.zeros({a.shape}, {str(a.dtype)!r}, {order!r})",
        f"{new} = np.arange({a.size}).reshape({a.shape})",
        f"{new} = np.where({name} != 1, {alike}, 2)",
        f"{name}[{index}] = {draw(st.integers(-3, 3))}",
        f"{name}[{index}] += 1",
        f"{name}[...] = {alike}",
        f"{name} {draw(st.sampled_from('+-*'))}= {alike}",
        f"{name}[{alike}.real > 0] *= 2",
    ]
    if a.ndim and a.size:
        rows = draw(st.lists(st.integers(-len(a), len(a) - 1), min_size=1, max_size=3))
        choices += [f"{new} = {name}[k]", f"{name}[{rows}] -= 1", f"{new} = {name}.sum(0)", f"{name}[k] = {name}[0]"]
    return draw(st.sampled_from(choices))


@st.composite
def programs(draw):
    shape = draw(npst.array_shapes(min_dims=1, max_dims=3, min_side=1, max_side=4))
    dtypes = [draw(st.sampled_from(["int32", "int64", "float32", "float64", "complex128"])) for _ in range(2)]
    layouts = [draw(st.sampled_from(LAYOUTS)) for _ in range(2)]
    second = draw(st.sampled_from([None, None, None, "a", "a[::-1]", "a.T", "a[..., 1:]", "a.real"]))

    def arguments():
        # Whole numbers keep the arithmetic exact.
        a, b = (
            layout(np.round(3 * sample(shape, d, i)).astype(d)) for i, (layout, d) in enumerate(zip(layouts, dtypes))
        )
        return a, (b if second is None else eval(second)), np.int64(-1)

    def run(lines):
        source = "def program(v0, v1, k):\n" + "".join(f"    {line}\n" for line in lines)
        scope = {"np": np}
        exec(source + "    return {name: item for name, item in sorted(locals().items()) if name != 'k'}", scope)
        return scope["program"]

    lines = []
    for _ in range(draw(st.integers(3, 14))):
        line = draw_statement(draw, run(lines)(*arguments()))
        try:
            with np.errstate(all="raise"), np.testing.assert_no_warnings():
                run([*lines, line])(*arguments())
        except (TypeError, ValueError, IndexError, AssertionError, FloatingPointError):
            continue
        lines.append(line)
    return lines, run(lines), arguments, (shape, dtypes, list(map(LAYOUTS.index, layouts)), second)


@given(programs())
def test_compiled_does_what_numpy_does(case):
    _, program, arguments, _ = case
    plain, compiled = arguments(), arguments()
    assert_same(tracer.jit(program)(*compiled), program(*plain))
    assert_same(compiled, plain)
