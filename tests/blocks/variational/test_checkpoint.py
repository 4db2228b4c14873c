import json
import shutil
from pathlib import Path

import numpy as np
import optax
import pytest

from blocks import pauli
from blocks.variational import CheckpointError, Eigensolver
from tests.blocks.variational.problem import ADAM, STARTS, WEIGHTS, X0, ansatz, ground_energy, hamiltonian, solver

VERSION_1 = Path(__file__).with_name("version_1.npz")  # three steps of ADAM from X0


@pytest.fixture
def path(tmp_path):
    return shutil.copyfile(VERSION_1, tmp_path / "run.npz")


def assert_refused(path, message, x0=X0, optimizer=ADAM, eigensolver=None, **settings):
    before = path.read_bytes()
    with pytest.raises(CheckpointError, match=message):
        (eigensolver or solver()).minimize(x0, optimizer, checkpoint=path, **settings)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_version_2_is_what_is_written(tmp_path):
    solver().minimize(X0, ADAM, maxiter=3, checkpoint=tmp_path / "new")
    with np.load(Path(__file__).with_name("version_2.npz")) as old, np.load(tmp_path / "new") as new:
        assert json.loads(old["header"].tobytes()) == json.loads(new["header"].tobytes()) and old.files == new.files
        assert all(np.allclose(old[name], new[name]) for name in old.files if name != "header")


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_resumes(version, tmp_path):
    path = shutil.copy(Path(__file__).with_name(f"version_{version}.npz"), tmp_path)
    resumed = solver().minimize(X0 + 1, ADAM, maxiter=10, checkpoint=path)
    assert resumed.history == pytest.approx(solver().minimize(X0, ADAM, maxiter=10).history, abs=1e-7)


def test_a_batch_resumes_exactly_when_some_starts_have_converged(tmp_path):
    whole = solver().minimize(STARTS, ADAM)
    first = min(start.steps for start in whole.starts)
    part = solver().minimize(STARTS, ADAM, maxiter=first, checkpoint=tmp_path / "run")
    assert {start.status for start in part.starts} == {"converged", "maxiter"}
    for resumed, start in zip(solver().minimize(STARTS, ADAM, checkpoint=tmp_path / "run").starts, whole.starts):
        assert resumed.converged and np.array_equal(resumed.history, start.history)
        assert np.array_equal(resumed.parameters, start.parameters)


@pytest.mark.parametrize(("x0", "method"), [(X0, "L-BFGS-B"), (STARTS, "L-BFGS-B"), (STARTS[:2], "COBYQA")])
def test_scipy_resumes_from_the_best_point(x0, method, tmp_path):
    path = tmp_path / "run"
    part = solver().minimize(x0, method, callback=lambda result: result.steps == 3, checkpoint=path)
    rest = solver().minimize(x0, method, checkpoint=str(path))
    for before, after in zip(part.starts or [part], rest.starts or [rest]):
        assert before.status == "callback" and np.array_equal(after.history[: len(before.history)], before.history)
        assert after.converged and after.energy == pytest.approx(ground_energy(), abs=1e-7)
    assert str(solver().minimize(x0, method, checkpoint=path)) == str(rest)


def test_it_is_written_on_the_way(path):
    def steps_saved(result):
        with np.load(path) as archive:
            saved.append(len(archive["history_0"]) - 1)

    saved = []
    solver().minimize(X0, ADAM, maxiter=50, checkpoint=path, checkpoint_seconds=0, callback=steps_saved)
    assert saved == [23, 43, 50]


def test_a_failed_write_keeps_the_last_checkpoint(path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"PK")
        raise OSError("no space left")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="no space left"):
        solver().minimize(X0, ADAM, checkpoint=path)
    assert path.read_bytes() == VERSION_1.read_bytes() and list(path.parent.iterdir()) == [path]


def test_another_problem_is_refused(path):
    assert_refused(path, "optimizer = Optax, not L-BFGS-B", optimizer="L-BFGS-B")
    assert_refused(path, "another Optax optimiser", optimizer=optax.sgd(0.1))
    assert_refused(path, "starts = 1, not 3", x0=STARTS)
    assert_refused(path, "parameters = 4, not 3", x0=X0[:3])
    assert_refused(path, "tol = None, not 0.1", tol=0.1)
    other = Eigensolver(hamiltonian(WEIGHTS * 1.000001), ansatz)
    assert_refused(path, "another Hamiltonian, ansatz or start state", eigensolver=other)


def test_a_truncated_or_damaged_file_is_refused(path):
    whole = path.read_bytes()
    with np.load(path) as archive:
        place = whole.index(archive["carry_0"].tobytes())
    flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
    for damaged in [*(whole[:size] for size in range(0, len(whole), 397)), whole[:-1], b"energy,steps\n", flipped]:
        path.write_bytes(damaged)
        assert_refused(path, "run.npz is truncated, damaged or no checkpoint")


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"version": 3}, {}, "format version 3, and this release reads up to 2"),
        ({"format": "other"}, {}, "its format is 'other'"),
        ({"starts": [{"status": "asleep"}]}, {}, "'asleep' is no status"),
        ({}, {"parameters": np.zeros(3)}, r"parameters is float64\[3\], not float64\[1, 4\]"),
        ({}, {"energies": np.array([None])}, "allow_pickle=False"),
    ],
)
def test_a_malformed_file_is_refused(path, header, arrays, message):
    with np.load(VERSION_1) as archive:
        text = json.dumps(json.loads(archive["header"].tobytes()) | header)
        np.savez(path, **{**archive, **arrays, "header": np.frombuffer(text.encode(), np.uint8)})
    assert_refused(path, message)


def test_a_disk_that_fills_on_the_way_does_not_lose_the_result(tmp_path, monkeypatch):
    def fail(file, **arrays):
        raise OSError(28, "no space left")

    with pytest.warns(UserWarning, match="checkpoint was not updated: no space left"):
        result = solver().minimize(
            X0, checkpoint=tmp_path / "run", callback=lambda _: monkeypatch.setattr(np, "savez", fail)
        )
    assert result.converged and [file.name for file in tmp_path.iterdir()] == ["run"]


def test_the_path_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    solver().minimize(X0, checkpoint="~/run", maxiter=1)
    assert (tmp_path / "run").exists()


def test_a_huge_constant_hides_no_other_problem_in_single_precision(tmp_path):
    single = Eigensolver(lambda w: hamiltonian(w) - 2500 * pauli(2, "I", [0]), ansatz, dtype=np.complex64)
    path, own = tmp_path / "run.npz", {"hamiltonian_args": (WEIGHTS,)}
    first = single.minimize(X0, checkpoint=path, **own)
    assert str(single.minimize(X0, checkpoint=path, **own)) == str(first)
    assert_refused(path, "another Hamiltonian", X0, "L-BFGS-B", single, hamiltonian_args=(1.001 * WEIGHTS,))

    # An earlier release saved energies whose constant had been rounded.
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].tobytes())
    del header["double_constant"]
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(path, **arrays | {name: arrays[name] - 1e-3 for name in ("energies", "probe_energies")})
    assert_refused(path, "another Hamiltonian", X0, "L-BFGS-B", single, hamiltonian_args=(1.1 * WEIGHTS,))
    resumed = single.minimize(X0, checkpoint=path, **own)
    assert resumed.steps >= first.steps and resumed.energy == pytest.approx(ground_energy() - 2500, abs=2e-5)
