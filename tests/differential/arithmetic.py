"""Random arithmetic that IEEE 754 defines exactly, compared with NumPy bit for bit, and complex signed zeros."""

import textwrap

import jax
import numpy as np

import tracer
from tests.differential.statements import choose, pick, templates
from tests.oracles import assert_identical, assert_same, assert_same_zeros

# `a` and `b` are any variables and `c` and `d` constants. XLA may fuse a product into a sum, so the terms `p` and `q`
# are never products. `s` is a traced scalar.
NO_PRODUCTS = templates("""
{a} / {c} ; {a} / {c} ; {c} / {a} ; {a} / {b} ; {a} / s ; {a} / {b}{[:1]|[..., :1]|[::-1]|.flat[0]} ; 1 / np.sqrt({a})
{p} {+|-} {c} ; {c} {+|-} {p} ; {p} {+|-} {q} ; {p} {+|-} s ; ({p} + {c}) {+|-} {d} ; {p} {//|%} {c} ; -{p} ; {p}[::-1]
np.{sqrt|floor|ceil|rint|trunc}({a}) ; np.abs({p}) ; np.round({a}, {-2|-1|0|1|2}) ; np.minimum({p}, 3)
np.full_like({a}, {c}) ; np.full_like({a}, s) ; np.where({a} > {c}, {p}, {d}) ; {p}.astype('f4').astype(s.dtype)
np.{mean|average}({a} > {c}, 0).astype(s.dtype) + 0 * np.ones_like({a}) ; np.concatenate([{p}, {q}])[len({p}) :]
""")
PRODUCTS = templates("""
{a} * {c} ; {c} * {a} * {d} ; {a} * s ; {a} * {b} ; {a} ** 2 ; -{a} ; {a}.T.T[::-1] ; np.square({a}) ; {a} ** -1
""")
CONSTANTS = ["0", "-0.0", "1", "-1", "2", "0.5", "3", "49", "-7", "10", "0.1", "1e17", "1e30", "np.inf"]
VALUES = [0.0, -0.0, 1, -1, 49, 98, -147, 0.31, 0.3, 0.1, 7, 2.5, 1e17, 1e-9, 3e30, np.inf, np.nan]
SETTINGS = {
    "alone": tracer.jit,
    "vmap": lambda f: lambda x, y, s: [v[1] for v in tracer.vmap(f, (0, None, None))(np.stack([y, x]), y, s)],
    "jvp": lambda f: lambda x, y, s: tracer.jvp(lambda x: f(x, y, s), [x], [y])[0],
    "outlined": lambda f: tracer.jit(lambda x, y, s: tracer.outline(f)(x, y, s), inline="never"),
    "constant": lambda f: lambda x, y, s: tracer.jit(lambda x: tracer.outline(f)(x, y, s))(x),
    "loop": lambda f: tracer.jit(
        lambda x, y, s: [v[1] for v in tracer.scan(lambda _, x: (None, f(x, y, s)), None, np.stack([y, x]))[1]]
    ),
    "jax.jit": lambda f: lambda x, y, s: jax.jit(lambda x: tracer.jit(f)(x, jax.numpy.asarray(y), s))(x),
}

# On multiples of 1/2 these are exact, so NumPy's formulas decide the signs of their zeros.
COMPLEX_STEPS = templates("""
-{a} ; np.conj({a}) ; {a} {+|-|*} {b} ; {a} {+|-|*} {0|1|-1|2|1j|-1j|0j} ; {0|1|-1|1j} {+|-|*} {a} ; {a} / {2|-2|1|2j}
{a}.real + 0j ; {a}.real + 1j * {b}.imag ; {a}.real * 1j ; {a}.real.astype({a}.dtype) ; np.square({a}) ; {a} * {b}.real
{a}[::-1] ; np.where({b}.real > 0, {a}, -{a})
""")
COMPLEX_FUNCTIONS = templates("""
np.{sqrt|log|log2|log10|log1p|angle|arcsin|arccos|arctan|arcsinh|arccosh|arctanh}({a}) ; np.{sqrt|log}({a})
np.{exp|sin|cos|tan|sinh|cosh|tanh|reciprocal}({a}) ; {a} ** {0.5|-1|-2|3|5} ; np.power({a}, {0.25|-1|4})
""")


def define(lines):
    scope, body = {"np": np}, "\n".join([*lines, f"return [{', '.join(line.split()[0] for line in lines)}]"])
    exec(f"def program(x, y, s):\n{textwrap.indent(body, '    ')}", scope)
    return scope["program"]


def run_plainly(lines, arguments):
    """XLA flushes subnormal numbers, so an underflow is an error."""
    with np.errstate(all="ignore", under="raise"):
        return define(lines)(*arguments)


def run_compiled(rng, lines, arguments):
    setting = pick(rng, ["alone", *SETTINGS])
    print(*(f"{name} = {item!r}" for name, item in zip("xys", arguments)), *lines, f"# {setting}", sep="\n")
    with jax.enable_x64(True), np.errstate(all="ignore"):
        return SETTINGS[setting](define(lines))(*arguments)


def has_subnormals(array):
    return np.any((array != 0) & (np.abs(array) < np.finfo(array.dtype).tiny))


def check_real(rng):
    dtype, shape = pick(rng, [np.float64, np.float32]), pick(rng, [(1,), (7,), (49,), (130,), (3, 5), (49, 1)])
    arguments = *rng.choice(VALUES, (2, *shape)).astype(dtype), dtype(pick(rng, VALUES))
    lines, names, terms = [], ["x", "y"], ["x", "y"]
    while len(lines) < 12:
        name, is_product = f"v{len(lines)}", rng.random() < 0.3
        pools = {"ab": names + 3 * names[-1:], "pq": terms + 3 * terms[-1:], "cd": CONSTANTS}
        fields = {field: pick(rng, pool) for pair, pool in pools.items() for field in pair}
        line = f"{name} = " + choose(rng, pick(rng, PRODUCTS if is_product else NO_PRODUCTS)).format_map(fields)
        try:
            if has_subnormals(run_plainly([*lines, line], arguments)[-1]):
                continue
        except FloatingPointError:
            continue
        lines, names, terms = [*lines, line], [*names, name], terms if is_product else [*terms, name]
    assert_identical(run_compiled(rng, lines, arguments), run_plainly(lines, arguments))


def check_complex(rng):
    dtype, parts = pick(rng, [np.complex128, np.complex64]), [0.0, -0.0, 0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2]
    x, y = rng.choice(parts, (2, 48)).view(complex).astype(dtype)
    lines, names = [], ["x", "y"]
    for number, table in enumerate([COMPLEX_STEPS] * 3 + [COMPLEX_FUNCTIONS] * 2):
        template = choose(rng, pick(rng, table))
        lines.append(f"v{number} = " + template.format(a=pick(rng, names[-2:]), b=pick(rng, names[:2])))
        names += [f"v{number}"] * (table is COMPLEX_STEPS)
    arguments = x, y, x.real[0]
    found, expected = run_compiled(rng, lines, arguments), run_plainly(lines, arguments)
    assert_identical(found[:3], expected[:3])
    for result, wanted in zip(found[3:], expected[3:]):
        compared = np.isfinite(wanted) & (wanted != 0)  # a pole has no agreed value
        assert_same(np.asarray(result)[compared], wanted[compared])
        assert_same_zeros(np.asarray(result)[compared], wanted[compared])
