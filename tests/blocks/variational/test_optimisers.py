"""Each optimiser takes the steps that a plain loop over dense matrices takes."""

import threading
import warnings

import jax
import numpy as np
import optax
import pytest
import scipy.optimize

import tracer
from blocks import Ry, X, Z, put
from blocks.variational import Eigensolver, NaturalGradient
from blocks.variational.scipy_loop import GRADIENT_FREE, WITH_GRADIENT
from tests.blocks.variational.problem import ADAM, STARTS, X0, energy, gradient, ground_energy, solver, vector


@pytest.mark.parametrize("method", WITH_GRADIENT + GRADIENT_FREE)
def test_scipy_finds_the_ground_state_from_each_start_of_a_batch(method):
    threads, filters = threading.active_count(), list(warnings.filters)
    result = solver().minimize(STARTS[:2], method.lower(), tol=1e-4 if method == "COBYLA" else 1e-8)
    for x0, start in zip(STARTS, result.starts):
        assert start.energy == pytest.approx(ground_energy(), abs=1e-5)
        assert start.energy == pytest.approx(energy(start.parameters), abs=1e-12)
        assert start.history[[0, -1]] == pytest.approx([energy(x0), start.energy], abs=1e-12)
    assert len(result.starts) == 2 and result.energy == min(start.energy for start in result.starts)
    assert threading.active_count() == threads and warnings.filters == filters


@pytest.mark.parametrize("method", WITH_GRADIENT + GRADIENT_FREE)
def test_maxiter_counts_steps_for_every_method(method):
    result = solver().minimize(X0, method, maxiter=2)
    assert (result.steps, result.status, result.converged) == (2, "maxiter", False)


def plain_scipy(x0, **settings):
    """SciPy's result, and the lowest energy that it had seen at each step."""
    seen, lowest = [], [energy(x0)]

    def function(x):
        seen.append(energy(x))
        return seen[-1], gradient(x)

    found = scipy.optimize.minimize(function, x0, jac=True, callback=lambda x: lowest.append(min(seen)), **settings)
    return found, lowest


@pytest.mark.parametrize("x0", [X0, STARTS[:1], STARTS], ids=["vector", "row", "batch"])
def test_the_default_follows_a_plain_scipy_loop(x0):
    result = solver().minimize(x0, scipy_options={"maxcor": 2})
    assert len(result.starts) == (len(x0) if x0.ndim == 2 else 0)
    for x, start in zip(STARTS, result.starts or [result]):
        plain, lowest = plain_scipy(x, method="L-BFGS-B", options={"maxcor": 2})
        assert start.converged and (start.steps, start.evaluations) == (plain.nit, plain.nfev)
        assert start.history == pytest.approx(lowest, abs=1e-8)
        assert start.parameters == pytest.approx(plain.x, abs=1e-6)


ELABORATE = optax.chain(
    optax.trace(0.5, accumulator_dtype="bfloat16"), optax.noisy_sgd(optax.cosine_decay_schedule(0.3, 30), key=0)
)


def plain_optax(optimizer, x, steps):
    with jax.enable_x64(True):
        state, update, energies = optimizer.init(x), jax.jit(optimizer.update), [energy(x)]
        for _ in range(steps):
            change, state = update(gradient(x), state, x)
            x = x + np.asarray(change)
            energies.append(energy(x))
    return energies


@pytest.mark.parametrize(
    ("optimizer", "x0"),
    [(ADAM, X0), (ADAM, STARTS), (ELABORATE, X0)],
    ids=["adam", "batch", "random-scheduled-bfloat16"],
)
def test_optax_follows_a_plain_loop_across_chunks(optimizer, x0):
    result = solver().minimize(x0, optimizer, maxiter=45)
    for x, start in zip(STARTS, result.starts or [result]):
        energies = plain_optax(optimizer, x, 45)
        assert start.status == "maxiter" and start.history == pytest.approx(energies, abs=1e-7)
        assert start.energy == start.history.min() == pytest.approx(energy(start.parameters), abs=1e-12)
    assert not jax.config.jax_enable_x64


def test_each_start_converges_at_its_own_step_and_nothing_compiles_again():
    solver().minimize(STARTS, ADAM, maxiter=1)
    count = tracer.compile_count()
    result = solver().minimize(STARTS, ADAM, tol=1e-6)
    assert tracer.compile_count() == count and len({start.steps for start in result.starts}) == 3
    for start in result.starts:
        assert start.converged and start.energy == pytest.approx(ground_energy(), abs=1e-9)


def test_a_line_search_of_optax_gets_the_energy():
    result = solver().minimize(X0, optax.lbfgs())
    assert result.converged and result.steps < 40 and result.energy == pytest.approx(ground_energy(), abs=1e-8)


def test_the_natural_gradient_follows_the_dense_metric():
    result = solver().minimize(STARTS[:2], NaturalGradient(0.1, 0.01), maxiter=8)
    for x, start in zip(STARTS, result.starts):
        for found in start.history:
            assert found == pytest.approx(energy(x), abs=1e-10)
            changes = np.array([vector(x + shift) / 2 for shift in np.pi * np.eye(4)])
            overlaps = changes.conj() @ vector(x)
            metric = (changes.conj() @ changes.T - np.outer(overlaps, overlaps.conj())).real
            x = x - 0.1 * np.linalg.solve(metric + 0.01 * np.eye(4), gradient(x))
        assert start.steps == 8
    count = tracer.compile_count()
    by_name = solver().minimize(STARTS[:2], "natural-gradient")
    assert by_name.converged and by_name.energy == pytest.approx(ground_energy(), abs=1e-8)
    assert tracer.compile_count() == count


ROOTED = Eigensolver(Z, lambda x: put(1, 0, Ry(2 + np.sqrt(x[0]))))  # NaN below 0, with no derivative at 0


@pytest.mark.parametrize("optimizer", ["L-BFGS-B", ADAM], ids=["scipy", "optax"])
def test_nan_stops_only_its_own_start(optimizer):
    with pytest.warns(RuntimeWarning) as caught:
        result = ROOTED.minimize([[-1], [0], [1]], optimizer)
    assert [str(warning.message) for warning in caught] == [
        "start 0 stopped: the energy is NaN at evaluation 1",
        "start 1 stopped: the gradient has a NaN or an infinity at evaluation 1",
    ]
    assert [start.status for start in result.starts] == ["nan", "nan", "converged"]
    assert result.energy == pytest.approx(-1) and result.starts[1].energy == pytest.approx(np.cos(2))


@pytest.mark.parametrize("optimizer", ["Nelder-Mead", optax.sgd(0.05)], ids=["scipy", "optax"])
def test_nan_on_the_way_keeps_the_best_point(optimizer):
    with pytest.warns(RuntimeWarning, match="the minimisation stopped: the energy is NaN"):
        result = Eigensolver(X, lambda x: Ry(np.sqrt(x[0]))).minimize([0.5], optimizer)
    assert not result.converged and result.steps > 1
    assert result.energy == pytest.approx(np.sin(np.sqrt(result.parameters[0]))) and result.energy < result.history[0]
