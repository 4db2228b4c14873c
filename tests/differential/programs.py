"""Random programs of views, writes, arithmetic and control flow, compiled and compared with plain NumPy."""

import copy
import textwrap
import warnings

import numpy as np
import pytest

import tracer
from tests.differential import statements
from tests.differential.statements import Fields, pick, templates
from tests.oracles import assert_same

LAYOUTS = [
    lambda a: a.copy(),
    lambda a: a.copy("F"),
    lambda a: np.repeat(a, 2, -1)[..., ::2],
    lambda a: np.concatenate([a, a], -1)[..., : a.shape[-1]],
    lambda a: np.moveaxis(np.moveaxis(a, 0, -1).copy(), -1, 0),
]
OVERLAPS = [lambda a: a, lambda a: a[::-1], lambda a: a.T, lambda a: a[..., 1:], lambda a: a.real]
OPTIONS = [{}, {}, {}, {"optimize": False}, {"inline": "never"}, {"inline": "always"}, {"order": "F"}]
INDICES = np.int64(-1), np.array([1, -1, 1])
SMOOTH, WRITES = templates(statements.SMOOTH), templates(statements.WRITES)
EXACT, ROUNDED = templates(statements.SMOOTH, statements.DISCRETE), templates(statements.ROUNDED)
ERRORS = (TypeError, ValueError, IndexError, OverflowError)


def define(lines, result="{name: item for name, item in sorted(locals().items()) if name[0] in 'vr'}"):
    scope, body = {"np": np, "tracer": tracer}, "\n".join([*lines, f"return {result}"])
    exec(f"def program(v0, v1, t, k, ks):\n{textwrap.indent(body, '    ')}", scope)
    return scope["program"]


def run_plainly(lines, arguments):
    """The variables. Where NumPy warns of a cast, its result is undefined or loses a part."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", r"(?!.*cast)", RuntimeWarning)
        return define(lines)(*arguments)


def is_tame(item):
    """Small enough that products are exact in single precision. Complex NaN and infinity have no agreed rules."""
    item = np.asarray(item)
    if item.dtype.kind in "fc":
        parts = item[np.isfinite(item)] if item.dtype.kind == "f" else item
        return item.size < 200 and item.dtype != np.float16 and bool(np.all(np.abs(parts) < 500))
    return item.size < 200 and item.dtype.kind in "biu"


def grow(rng, lines, arguments, draw):
    """Add a line that NumPy takes. `draw` gives one from its fields."""
    variables = run_plainly(lines, arguments())
    while True:
        fields = Fields(rng, variables)
        fields["new"] = len(lines) + 2
        line = draw(fields)
        try:
            if all(map(is_tame, run_plainly([*lines, line], arguments()).values())):
                return [*lines, line]
        except (*ERRORS, AttributeError, ZeroDivisionError, Warning):
            continue


def random_lines(rng, arguments, expressions, blocks):
    def write(fields):
        return fields.fill(pick(rng, WRITES))

    def assignment(fields):
        return fields.fill("v{new} = " + pick(rng, expressions))

    def block(fields):
        body = [grow(rng, lines, arguments, write)[-1] for _ in range(rng.integers(1, 3))]  # traced even if never run
        fields["body"] = textwrap.indent("\n".join(body), "    ")
        return fields.fill(pick(rng, blocks))

    lines = []
    for _ in range(rng.integers(3, 10)):
        lines = grow(rng, lines, arguments, pick(rng, [assignment] * 7 + [write] * 4 + [block]))
    return lines


def random_arguments(rng, dtypes, draw):
    """A function that makes the same arguments anew, with their layouts and their overlap."""
    shape = tuple(rng.choice(5, rng.choice(4, p=[0.04, 0.26, 0.45, 0.25]), p=[0.02, 0.1, 0.28, 0.35, 0.25]))
    arrays = [np.asarray(draw(shape, np.dtype(pick(rng, dtypes)))) for _ in range(2)]
    layouts = [pick(rng, LAYOUTS if shape else LAYOUTS[:1]) for _ in range(2)]
    overlap = pick(rng, OVERLAPS) if shape and rng.random() < 0.3 else None

    def arguments():
        a, b = (layout(array) for layout, array in zip(layouts, arrays))
        return a, overlap(a) if overlap else b, -1.5, *copy.deepcopy(INDICES)

    print(*(f"v{i} = {a!r}  # {a.dtype}, strides {a.strides}" for i, a in enumerate(arguments()[:2])), sep="\n")
    print(f"# v0 and v1 {'overlap' if overlap else 'are apart'}; t, k, ks = {arguments()[2:]}")
    return arguments


def check_program(rng):
    def draw(shape, dtype):
        real, imag = rng.integers(-6, 7, (2, *shape))
        if dtype.kind in "fc":
            real = real / 2 + (1j * imag if dtype.kind == "c" else 0)
        if dtype.kind == "f" and rng.random() < 0.3:
            real = np.where(imag > 3, rng.choice([np.nan, np.inf, -np.inf], shape), real)
        return real > 0 if dtype.kind == "b" else np.asarray(real).astype(dtype)

    arguments, options = random_arguments(rng, statements.DTYPES, draw), pick(rng, OPTIONS)
    lines = random_lines(rng, arguments, EXACT, [*statements.BLOCKS, statements.UNCOUNTED_LOOP])
    if rng.random() < 0.5:
        lines = grow(rng, lines, arguments, lambda fields: fields.fill("r = " + pick(rng, ROUNDED)))
    print(*lines, f"# {options}", sep="\n")
    plain, compiled = arguments(), arguments()
    assert_same(tracer.jit(define(lines), **options)(*compiled), run_plainly(lines, plain))
    assert_same(compiled, plain)


def kinds_of_error(lines, arguments):
    try:
        run_plainly(lines, arguments)
    except (*ERRORS, AttributeError, ZeroDivisionError, Warning) as error:
        return [kind for kind in ERRORS if isinstance(error, kind)]
    return []


def check_error(rng):
    """A statement that NumPy refuses raises the same kind of error, and the arguments stay as they were."""
    arguments = random_arguments(rng, statements.DTYPES, lambda shape, dtype: rng.integers(3, size=shape).astype(dtype))
    lines, kinds = grow(rng, [], arguments, lambda fields: fields.fill(pick(rng, WRITES))), []
    while not kinds:
        line = Fields(rng, run_plainly(lines, arguments())).fill(pick(rng, EXACT + WRITES))
        kinds = kinds_of_error([*lines, line], arguments())
    if IndexError in kinds:  # a traced index is checked at run time, so another mistake in the line shows first
        for valid in ("0 * ks", "ks[:0]"):  # an empty axis does not even have an element 0
            kinds += kinds_of_error([*lines, f"k, ks = 0 * k, {valid}", line], arguments())
    print(*lines, line, f"# NumPy raises {kinds}", sep="\n")
    given = arguments()
    with pytest.raises((*kinds, tracer.TraceError)):
        tracer.jit(define([*lines, line]))(*given)
    assert_same(given, arguments())


def check_derivative(rng):
    """The slope along a line through the arguments, in forward or reverse mode, against finite differences."""

    def draw(shape, dtype):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype.kind == "c" else 0)

    arguments = random_arguments(rng, ["float64", "float64", "complex128"], draw)
    start = [np.array(item) for item in arguments()[:3]]
    directions = [draw(item.shape, item.dtype) for item in start]

    def at(step):
        """Arguments that overlapped start out equal, and a maximum has no slope at a tie. So 0 is a little way on."""
        return *(np.array(item + (step + 0.01) * direction) for item, direction in zip(start, directions)), *INDICES

    lines = random_lines(rng, lambda: at(0.0), SMOOTH, statements.BLOCKS)
    lines = [line.replace("float32", "float64") for line in lines]  # a small step needs all the digits
    program, mode = define(lines), pick(rng, ["grad", "grad", "jvp", "vmap of grad"])
    print(*lines, f"# {mode}", sep="\n")

    def loss(step, indices):
        values = [np.ravel(item) for item in program(*at(step)[:3], *indices).values()]
        values = np.concatenate(values)
        return np.sum(np.sin((values.real + 2 * values.imag) / 8 + np.arange(values.size)))

    slope = {
        "grad": tracer.grad(loss),
        "jvp": lambda step, indices: tracer.jvp(lambda step: loss(step, indices), [step], [1.0])[1],
        "vmap of grad": lambda step, indices: tracer.vmap(tracer.grad(loss), (0, None))(step + np.r_[1, 0], indices)[1],
    }[mode]
    expected = (loss(1e-7, INDICES) - loss(-1e-7, INDICES)) / 2e-7
    assert tracer.jit(slope)(0.0, INDICES) == pytest.approx(expected, rel=1e-5, abs=1e-5)
