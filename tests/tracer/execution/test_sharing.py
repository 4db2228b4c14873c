"""Programs that differ only in their tables share one executable, and are specialised once they have run for long."""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import blocks as b
import tracer
from tests.oracles import assert_same, finite_differences, sample
from tracer.execution import reuse
from tracer.tracing import foreign

_NUMBERS = itertools.count()


def weighted_sines(_, angles, weights):
    return np.sum(np.sin(angles) * weights)


@pytest.fixture
def costs():
    """Makes cost functions of one family, which no other test has compiled."""
    family = next(_NUMBERS)

    def make(seed, seconds=0.0):
        rng = np.random.default_rng(seed)
        picks, weights = rng.integers(0, 100, rng.integers(3, 8)).tolist(), rng.normal(size=8)

        def cost(x):
            numbers = [(place + 0.5) * x[pick % len(x)] - 1 for place, pick in enumerate(picks)] + [0.25]
            if not (tracer.is_tracing() and tracer.may_share(seconds)):
                return weighted_sines(family, np.stack(numbers), weights[: len(numbers)])
            angles = tracer.gathered(numbers, range(len(numbers)), 8)
            return tracer.shared(weighted_sines, family, angles, weights, like=weights[0], seconds=seconds)

        return cost

    return make


def assert_gradient(compiled, cost, x):
    value, gradient = compiled(x)
    assert value == pytest.approx(cost(x), abs=1e-12)
    assert gradient.shape == x.shape
    np.testing.assert_allclose(gradient, finite_differences(cost, x), atol=1e-7)


def test_neither_jax_nor_xla_runs_again_whatever_the_length_of_the_argument(costs, monkeypatch):
    tracer.jit(tracer.value_and_grad(costs(0)))(sample(4))
    before = tracer.compile_count()
    monkeypatch.setattr(foreign, "lower_jax", None)
    for seed in range(1, 6):
        assert_gradient(tracer.jit(tracer.value_and_grad(costs(seed))), costs(seed), sample(2 + 3 * seed))
    assert tracer.compile_count() == before


@pytest.mark.parametrize(
    "around",
    [
        lambda cost, x: cost(x) + np.sum(x**2),
        lambda cost, x: cost(x) * x[-1] / len(x),
        lambda cost, x: cost(x[::-1]) + cost(np.cos(x)) ** 2,
        lambda cost, x: cost([x[0] * x[1], np.float32(0.5) * x[2], 0.1]),
        lambda cost, x: tracer.fori_loop(0, 3, lambda i, total: total + cost(x * total), 1.0),
        lambda cost, x: tracer.cond(x[0] > 0, cost, lambda x: -cost(x), x),
        lambda cost, x: tracer.outline(cost)(x) + tracer.outline(cost)(2 * x),
        lambda cost, x: tracer.vmap(cost)(np.stack([x, 2 * x])).sum(),
    ],
)
def test_code_around_a_shared_function_keeps_its_meaning(costs, around):
    for seed, length in [(0, 3), (1, 5)]:

        def whole(x, cost=costs(seed)):  # noqa: B008
            return around(cost, x)

        assert_gradient(tracer.jit(tracer.value_and_grad(whole)), whole, sample(length) / 3)


def test_programs_that_differ_outside_their_tables_do_not_share(costs):
    cost, x = costs(0), sample(3)
    for factor in (2.0, 3.0):
        assert tracer.jit(lambda x, factor=factor: 0 * factor + cost(x) * int(factor))(x) == pytest.approx(
            factor * cost(x)
        )
    assert tracer.jit(lambda x, y: cost(x))(x, 2 * x) == pytest.approx(cost(x))
    assert tracer.jit(lambda x, y: cost(y))(x, 2 * x) == pytest.approx(cost(2 * x))
    for number in (0, 1):
        gradient = tracer.grad(lambda x, y: cost(x) - cost(y), number)(x, x)
        np.testing.assert_allclose(gradient, (-1) ** number * finite_differences(cost, x), atol=1e-7)


def test_rules_that_do_not_show_in_the_ops_are_not_shared(costs):
    cost, x = costs(0), sample(3)
    for slope in (2.0, 5.0):
        same = jax.custom_jvp(lambda y: y + 0)
        same.defjvp(lambda primals, tangents, slope=slope: (primals[0], jnp.multiply(slope, tangents[0])))
        gradient = tracer.grad(lambda x, same=same: tracer.jax_call(lambda y: same(y), cost(x)))(x)
        np.testing.assert_allclose(gradient, slope * finite_differences(cost, x), atol=1e-6)


def test_the_line_of_a_call_does_not_tell_programs_apart(costs):
    tracer.jit(lambda x: np.sort(costs(0)(x) * x))(sample(3))
    before = tracer.compile_count()
    assert_same(tracer.jit(lambda x: np.sort(costs(1)(x) * x))(sample(3)), np.sort(costs(1)(sample(3)) * sample(3)))
    assert tracer.compile_count() == before


def test_rules_that_differ_in_what_they_close_over_do_not_share(costs):
    cost, x = costs(0), sample(3)

    def scaled(x, first, second, is_swapped):
        left, right = (second, first) if is_swapped else (first, second)
        same = tracer.custom_vjp(lambda y: y * 1)
        same.defvjp(lambda y: (y * 1, first * 1), lambda _, change: [change * (left - right)])
        return same(cost(x))

    for is_swapped, slope in [(False, -2), (True, 2)]:
        gradient = tracer.grad(scaled)(x, np.array(1.0), np.array(3.0), is_swapped)
        np.testing.assert_allclose(gradient, slope * finite_differences(cost, x), atol=1e-6)


def test_the_pipeline_of_an_outlined_function_runs_in_each_program(costs):
    runs = []

    class Counted(tracer.passes.CSE):
        def run(self, module):
            runs.append(1)

    cost, double = costs(0), tracer.outline(lambda y: 2 * y, pipeline=[Counted()])
    for count in (1, 2):
        assert tracer.jit(lambda x: double(cost(x)))(sample(3)) == pytest.approx(2 * cost(sample(3)))
        assert len(runs) == count


def test_a_gradient_before_one_with_hidden_rules(costs):
    cost, x = costs(0), sample(3)
    sine = tracer.grad(lambda y: tracer.jax_call(jnp.sin, cost(y)))
    first, second = tracer.jit(lambda x, y: (tracer.grad(cost)(x), sine(y)))(x, x)
    np.testing.assert_allclose([first, second / np.cos(cost(x))], [finite_differences(cost, x)] * 2, atol=1e-6)


def test_a_function_that_gets_an_argument_and_another_vector(costs):
    cost, x = costs(0), sample(3)
    outlined, total = tracer.outline(cost), tracer.custom_vjp(lambda y: y.sum())
    total.defvjp(lambda y: (y.sum(), outlined(y)), lambda saved, change: [saved * change * np.ones(3)])

    def in_a_loop(x):
        return outlined(x) + tracer.fori_loop(0, 2, lambda _, y: np.ones(3) * outlined(y), np.ones(3))

    def in_a_rule(x, y):
        return outlined(x) + total(y)

    np.testing.assert_allclose(tracer.jit(in_a_loop)(x), in_a_loop(x), atol=1e-12)
    np.testing.assert_allclose(tracer.grad(in_a_rule, 1)(x, 2 * x), cost(2 * x), atol=1e-12)


def test_an_outlined_gradient_that_is_also_differentiated():
    def cost(x):
        return b.expect(b.Z, b.apply(b.zero_state(1), b.Rx(x[0])))

    slope = tracer.outline(lambda x: tracer.grad(cost)(x)[0])
    first, second = tracer.jit(lambda x: (slope(x), tracer.grad(slope)(x)[0]))(np.array([0.3]))
    np.testing.assert_allclose([first, second], [-np.sin(0.3), -np.cos(0.3)])


def test_many_calls_on_plain_arrays_inside_jax(costs):
    compiled, x = tracer.jit(costs(0)), sample(3)
    total = jax.jit(lambda: sum(compiled(x) for _ in range(20)))()
    assert total == pytest.approx(20 * costs(0)(x), rel=1e-5) and compiled(x) == pytest.approx(costs(0)(x))


def test_a_table_is_taken_as_it_is_at_the_call():
    def twice(x):
        weights = np.ones(2)
        first = tracer.shared(weighted_sines, None, x, weights, like=x[0])
        weights[:] = 3
        return first, tracer.shared(weighted_sines, None, x, weights, like=x[0])

    np.testing.assert_allclose(tracer.jit(twice)(np.ones(2)), np.sin(1) * np.array([2, 6]))


def test_what_cannot_be_shared_is_refused():
    with pytest.raises(TypeError, match="known by its name"):
        tracer.jit(lambda x: tracer.shared(lambda y: y, x, like=x))(sample(3))
    with pytest.raises(tracer.TraceError, match="may_share"):
        tracer.code_hlo(lambda x: tracer.shared(weighted_sines, None, x, x, like=x[0]), sample(3))


def test_an_element_that_is_not_read_may_be_nan(costs):
    x = np.array([np.nan, 0.3, 0.4])
    value, gradient = tracer.jit(tracer.value_and_grad(lambda x: costs(0)([x[1], x[2]])))(x)
    assert value == pytest.approx(costs(0)(x[1:])) and gradient[0] == 0


def test_higher_derivatives_and_other_arguments(costs):
    cost, x = costs(1), sample(3)
    slopes = finite_differences(cost, x)
    expected = finite_differences(lambda x: finite_differences(cost, x), x, 1e-3)
    np.testing.assert_allclose(tracer.hessian(cost)(x), expected, atol=1e-4)
    np.testing.assert_allclose(tracer.grad(lambda x: tracer.grad(cost)(x)[0])(x), expected[0], atol=1e-4)
    np.testing.assert_allclose(np.asarray(tracer.grad(cost)(tracer.to_device(x))), slopes, atol=1e-7)
    np.testing.assert_allclose(tracer.grad(cost)(x.astype(np.float32)), slopes, atol=1e-3)

    def descend(x):
        x -= tracer.grad(cost)(x)

    tracer.jit(descend)(moved := x.copy())
    np.testing.assert_allclose(moved, x - slopes, atol=1e-7)


def test_a_function_that_has_run_for_long_gets_a_program_of_its_own(costs):
    cost, x = costs(0, seconds=0.03), sample(3)
    compiled, counts = tracer.jit(tracer.value_and_grad(cost)), []
    for _ in range(40):
        assert compiled(x)[0] == pytest.approx(cost(x))
        counts.append(tracer.compile_count())
    assert np.flatnonzero(np.diff(counts)).tolist() == [13]
    assert_gradient(compiled, cost, x)


def test_each_call_of_an_outlined_function_counts_towards_specialising(costs):
    cost, counts = tracer.outline(costs(0, seconds=0.03)), []
    compiled = tracer.jit(lambda x: sum(cost(k * x) for k in range(2, 7)))
    for _ in range(5):
        compiled(sample(3))
        counts.append(tracer.compile_count())
    assert np.diff(counts).tolist() == [0, 0, 1, 0]


def test_a_dump_has_no_hidden_arguments(costs):
    module = tracer.code_hlo(tracer.value_and_grad(costs(0)), sample(3))
    assert_gradient(tracer.Module.parse(str(module)).run, costs(0), sample(3))


def test_threads_share(costs):
    def run(seed):
        assert_gradient(tracer.jit(tracer.value_and_grad(costs(seed))), costs(seed), sample(3 + seed))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(24)))


def test_few_executables_are_kept(costs, monkeypatch):
    monkeypatch.setattr(reuse, "_MOST_KEPT", 2)
    monkeypatch.setattr(reuse, "_kept", type(reuse._kept)())
    for power in (1, 2, 3):
        tracer.jit(lambda x, power: costs(0)(x) ** power)(sample(3), power)
    assert len(reuse._kept) == 2
    monkeypatch.setattr(reuse, "_LARGEST_KEPT", 1 << 14)
    kept, large = list(reuse._kept), sample(1 << 12)
    tracer.jit(lambda x: costs(0)(x) * large)(sample(3))
    assert list(reuse._kept) == kept


def test_a_second_process_compiles_nothing(tmp_path, pytestconfig):
    program = """if True:
        import sys, jax, numpy as np, tracer, blocks as b
        compilations, compile = [], jax.stages.Lowered.compile
        jax.stages.Lowered.compile = lambda *args: compilations.append(1) or compile(*args)
        gate, count = getattr(b, sys.argv[1]), int(sys.argv[2])
        cost = lambda x: b.expect(b.Z, b.apply(b.zero_state(1), b.chain(b.X, b.H, b.H, *map(gate, x))))
        print(tracer.grad(cost)(np.full(count, 0.1))[0], len(compilations))
    """
    environment = os.environ | {"HLO_TRACER_CACHE": str(tmp_path / "cache")}
    for name, count, compilations in [("Rx", 3, "1"), ("Ry", 7, "0")]:
        command = [sys.executable, "-c", program, name, str(count)]
        slope, found = subprocess.check_output(command, env=environment, cwd=pytestconfig.rootpath, text=True).split()
        assert float(slope) == pytest.approx(np.sin(0.1 * count)) and found == compilations


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_over_the_first_rows(reverse):
    def totals(xs, count):
        return tracer.scan(lambda total, x: (2 * total + x, total), 1.0, xs, reverse=reverse, count=count)

    xs, compiled = sample(5), tracer.jit(totals)
    for count in (0, 3, 5, 9):
        total, rows = 1.0, np.zeros(5)
        for i in range(min(count, 5))[:: -1 if reverse else 1]:
            total, rows[i] = 2 * total + xs[i], total
        assert_same(compiled(xs, np.int64(count)), (total, rows))
        if count:
            assert_same(totals(xs, count), (total, rows))
