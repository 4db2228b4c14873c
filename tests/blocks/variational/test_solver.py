import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import optax
import pytest
import scipy.optimize

import tracer
from blocks import Ry, X, Z, apply, bit_flip, chain, measurement, put, zero_state
from blocks.extras import require
from blocks.variational import Eigensolver, NaturalGradient, adapt_vqe, vqe
from tests.blocks.variational import problem
from tests.blocks.variational.problem import ADAM, STARTS, WEIGHTS, X0, ansatz, energy, hamiltonian, solver

EACH_LOOP = pytest.mark.parametrize(
    ("x0", "optimizer"), [(X0, "BFGS"), (STARTS, "BFGS"), (X0, ADAM)], ids=["scipy", "scipy-batch", "optax"]
)


def test_vqe_compiles_once_and_prints_its_result():
    count, x0 = tracer.compile_count(), X0.copy()
    result = vqe(hamiltonian(), ansatz, x0, tol=1e-10, fuse=False)
    assert tracer.compile_count() == count + 1 and (x0 == X0).all()
    assert result.converged and result.energy == pytest.approx(problem.ground_energy(), abs=1e-9)
    assert str(result).startswith(f"energy      {result.energy:.10f}\nstatus      converged: L-BFGS-B")
    assert str(solver().minimize(STARTS, maxiter=0)).splitlines()[-1].split() == [
        *("2", f"{energy(STARTS[2]):.10f}", "0", "maxiter")
    ]


@pytest.mark.parametrize("optimizer", ["L-BFGS-B", ADAM], ids=["scipy", "optax"])
def test_new_run_time_data_does_not_compile_again(optimizer):
    curve = Eigensolver(hamiltonian, lambda x, offset: ansatz(x + offset))
    count = tracer.compile_count()
    for offset, weights in [(0.0, WEIGHTS), (0.25, WEIGHTS * [1, 2, -1, 3])]:
        result = curve.minimize(X0, optimizer, hamiltonian_args=(weights,), ansatz_args=(offset,))
        state = problem.vector(result.parameters + offset)
        assert result.energy == pytest.approx(problem.ground_energy(weights), abs=1e-7)
        assert result.energy == pytest.approx(np.vdot(state, problem.matrix(weights) @ state).real)
    assert tracer.compile_count() == count + 1


def test_a_value_that_the_ansatz_reads_from_outside_is_not_frozen():
    offset = np.zeros(1)
    shifted = Eigensolver(Z, lambda x: Ry(x[0] + offset[0]))
    for offset[0] in (0, 1):
        assert shifted.minimize([0.5], ADAM, maxiter=0).energy == pytest.approx(np.cos(0.5 + offset[0]))


def test_the_energy_and_gradient_at_points():
    assert solver().energy(list(X0)) == pytest.approx(energy(X0))
    energies, gradients = solver().energy_and_gradient(STARTS)
    assert energies == pytest.approx(list(map(energy, STARTS)))
    assert gradients == pytest.approx(np.array(list(map(problem.gradient, STARTS))))


def test_a_start_state_in_single_precision():
    result = vqe(hamiltonian(), ansatz, X0, ADAM, state=apply(zero_state(2, np.complex64), put(2, 1, X)), maxiter=5)
    assert result.history[0] == pytest.approx(energy(X0, start=2), abs=1e-5)
    assert result.energy == pytest.approx(energy(result.parameters, start=2), abs=1e-5)
    assert Eigensolver(Z, lambda x: Ry(x[0]), dtype="complex64").energy([1]).dtype == np.float32


@EACH_LOOP
@pytest.mark.parametrize("status", ["callback", "interrupted"])
def test_the_callback_and_ctrl_c_stop_with_the_best_point(x0, optimizer, status):
    seen, threads = [], threading.active_count()

    def callback(result):
        assert threading.current_thread() is threading.main_thread()
        seen.append((result.steps, result.energy, result.status))
        result.parameters[:] = 0  # which must not reach the optimiser
        if len(seen) == 3 and status == "interrupted":
            signal.raise_signal(signal.SIGINT)
        return len(seen) == 3

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        result = solver().minimize(x0, optimizer, callback=callback)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert result.status == status and seen[2:] == [(result.steps, result.energy, "running")]
    assert result.energy == pytest.approx(energy(result.parameters)) and result.energy < energy(X0)
    assert threading.active_count() == threads
    if x0 is X0:
        assert [steps for steps, *_ in seen] == ([20, 40, 60] if optimizer is ADAM else [1, 2, 3])


@EACH_LOOP
def test_an_error_in_the_callback_is_raised_after_a_checkpoint(x0, optimizer, tmp_path):
    with pytest.raises(ZeroDivisionError):
        solver().minimize(x0, optimizer, callback=lambda result: result.steps > 1 and 1 / 0, checkpoint=tmp_path / "c")
    assert solver().minimize(x0, optimizer, maxiter=0, checkpoint=tmp_path / "c").steps > 1


def test_ctrl_c_before_the_first_energy_is_raised():
    def slow(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vqe(Z, slow, [[0.0], [1.0]])


@pytest.mark.parametrize("process", [0, 1])
def test_only_the_first_process_shows_progress_and_writes(process, tmp_path, monkeypatch, capsys):
    solver().energy_and_gradient(X0)
    monkeypatch.setattr(jax, "process_index", lambda: process)
    result = solver().minimize(X0, maxiter=3, progress=True, checkpoint=tmp_path / "run.npz")
    shown = capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ([] if process else ["run.npz"])
    assert not shown if process else "3/3" in shown and f"energy {result.energy:.10f}" in shown


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"hamiltonian": np.eye(4)}, TypeError, "a Hamiltonian is a block"),
        ({"hamiltonian": Z}, ValueError, "the Hamiltonian acts on 1 qubits, but the ansatz on 2"),
        ({"hamiltonian": lambda: 1}, TypeError, "the Hamiltonian must return a block, not int"),
        ({"ansatz": X}, TypeError, "an ansatz is a function"),
        ({"ansatz": lambda x: [X]}, TypeError, "the ansatz must return a block, not list"),
        ({"x0": 0.5}, ValueError, r"not shape \(\)"),
        ({"x0": []}, ValueError, "x0 is empty"),
        ({"x0": [np.nan]}, ValueError, "x0 has a NaN"),
        ({"x0": X0 * 1j}, TypeError, "real numbers, not complex128"),
        ({"optimizer": "adam"}, ValueError, "no optimiser named 'adam'.*optax.adam"),
        ({"optimizer": optax.adam}, TypeError, r"optax.adam\(0.05\)"),
        ({"optimizer": ADAM, "scipy_options": {"gtol": 1}}, ValueError, "only for SciPy"),
        ({"state": np.ones(4)}, TypeError, "`state` is a state"),
        ({"state": zero_state(2), "dtype": np.complex64}, ValueError, "the state is complex128"),
        ({"maxiter": -1}, ValueError, "maxiter must be a whole number"),
        ({"chunk": 0}, ValueError, "chunk must be a whole number"),
        ({"tol": -1}, ValueError, "tol must be 0 or more"),
        ({"callback": 1}, TypeError, "a callback is a function"),
        ({"hamiltonian_args": (WEIGHTS,)}, TypeError, "this one is a block"),
        ({"ansatz_args": WEIGHTS}, TypeError, "come in a tuple"),
        ({"checkpoint": "no/such/folder/run.npz"}, FileNotFoundError, "folder no.such.folder does not exist"),
        ({"device": "abacus"}, ValueError, "no 'abacus' device"),
        ({"steps": 3}, TypeError, "unexpected keyword argument 'steps'"),
    ],
)
def test_bad_input_is_named(change, error, message):
    with pytest.raises(error, match=message):
        vqe(**{"hamiltonian": hamiltonian(), "ansatz": ansatz, "x0": X0, **change})


def test_other_misuse_is_named():
    with pytest.raises(ValueError, match="rate of the natural gradient must be positive"):
        NaturalGradient(rate=0)
    with pytest.raises(tracer.TraceError, match="a minimisation cannot be traced"):
        tracer.jit(solver().minimize)(X0)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    assert require("optax", "optax") is optax
    monkeypatch.setitem(sys.modules, "optax", None)
    with pytest.raises(ImportError, match=r'pip install "hlo-tracer\[optax\]"'):
        require("optax", "optax")


def test_importing_loads_no_optimiser(pytestconfig):
    code = "import sys, blocks.variational; print({'scipy.optimize', 'optax', 'tqdm'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath, text=True) == "set()\n"


def test_compilations_are_counted_across_threads():
    count, doubled = tracer.compile_count(), tracer.jit(lambda x: 2 * x)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda size: (doubled(np.ones(2)), tracer.jit(np.sum)(np.ones(size))), range(1, 5)))
    assert tracer.compile_count() == count + 5


def test_noise_is_minimised_or_refused_by_name():
    def noisy(x):
        return chain(Ry(x[0]), bit_flip(0.1))

    assert vqe(Z, noisy, [1.0]).energy == pytest.approx(-0.8)
    with pytest.raises(ValueError, match="natural gradient needs a pure state"):
        vqe(Z, noisy, [1.0], "natural-gradient")
    with pytest.raises(ValueError, match="reference cannot have noise"):
        adapt_vqe(Z, [X], noisy([1.0]))
    with pytest.raises(ValueError, match="the ansatz has a measurement"):
        vqe(Z, lambda x: chain(Ry(x[0]), measurement("m")), [1.0])


def test_another_librarys_object_is_pointed_to_its_conversion():
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import SparsePauliOp

    for arguments in (SparsePauliOp("ZZ"), ansatz), (hamiltonian(), QuantumCircuit(2)):
        with pytest.raises(TypeError, match="from_qiskit"):
            vqe(*arguments, X0)


@pytest.mark.parametrize(("method", "limit"), [("L-BFGS-B", "maxfun"), ("COBYQA", "maxfev")])
def test_scipys_own_limit_on_evaluations_does_not_end_a_long_run(method, limit, monkeypatch):
    minimize, seen = scipy.optimize.minimize, {}
    monkeypatch.setattr(scipy.optimize, "minimize", lambda *a, **k: seen.update(k["options"]) or minimize(*a, **k))
    assert solver().minimize(X0, method, maxiter=2).status == "maxiter" and seen[limit] >= 10**8
