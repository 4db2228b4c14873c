import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.blocks.devices import worker


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_two_processes_agree_with_one_and_survive_a_kill_by_their_checkpoint(tmp_path):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": str(Path(__file__).parents[3])}
    command = [sys.executable, worker.__file__, str(free_port())]
    with contextlib.ExitStack() as stack:
        first, second = processes = [
            stack.enter_context(subprocess.Popen([*command, number, tmp_path], env=environment, stdout=subprocess.PIPE))
            for number in "01"
        ]
        for process in processes:
            stack.callback(process.kill)
        assert b"step 3\n" in first.stdout
        second.kill()
        first.communicate(timeout=90)
        assert first.returncode != 0

    solver = worker.solver()
    energy, gradient = solver.energy_and_gradient(worker.START)
    for number in "01":
        found = json.loads((tmp_path / f"{number}.json").read_text())
        np.testing.assert_allclose(
            found, [energy, *gradient, energy, solver.energy(2 * worker.START)], rtol=0, atol=1e-10
        )
    saved = solver.minimize(worker.START, "CG", maxiter=0, tol=0, checkpoint=tmp_path / "run.npz")
    resumed = solver.minimize(worker.START, "CG", maxiter=saved.steps + 2, tol=0, checkpoint=tmp_path / "run.npz")
    assert saved.steps >= 2 and resumed.steps == saved.steps + 2 and resumed.energy < saved.energy < energy
