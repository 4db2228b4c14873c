"""The circuit that the command line names, and where its parameters start."""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tracer
from blocks.circuits.block import Block
from blocks.circuits.composites import chain
from blocks.circuits.measurements import Measurement
from blocks.circuits.parameters import dispatch, parameters
from blocks.circuits.trees import walk
from blocks.circuits.values import Array
from blocks.command.options import UsageError, refuse
from blocks.command.problems import Problem
from blocks.interop import from_qasm
from blocks.library.ansatzes import variational_circuit

BUILT_IN = ("uccsd", "adapt", "layers")
_SPREAD = 0.1
_BYTES_OF_A_START = 256  # at the least, for the record of its result


class Ansatz(NamedTuple):
    title: str
    circuit: Callable[[Array], Block]
    x0: Array
    is_excitations: bool = False  # from the Hartree–Fock state, so that it keeps the count of electrons


def ansatz_file(given: argparse.Namespace) -> Path | None:
    if given.ansatz is None or given.ansatz.lower() in BUILT_IN:
        return None
    if not (path := Path(given.ansatz).expanduser()).exists():
        raise ValueError(f"the ansatz {given.ansatz} is not a file, nor one of {', '.join(BUILT_IN)}")
    return path


def load_ansatz(given: argparse.Namespace, problem: Problem) -> Ansatz | None:
    """None for ADAPT-VQE, which makes its own."""
    molecule, nqubits = problem.molecule, problem.hamiltonian.nqubits
    name = (given.ansatz or ("uccsd" if molecule else "layers")).lower()
    refuse(given, () if name == "layers" else ["depth"], "but with --ansatz layers")
    if path := ansatz_file(given):
        ansatz = _from_file(path, nqubits)
    elif name == "layers":
        depth = 4 if given.depth is None else given.depth
        layers = variational_circuit(nqubits, depth, pairs=[(qubit, qubit + 1) for qubit in range(nqubits - 1)])
        # At zero the layers leave |0…0⟩ alone, so a molecule starts near its Hartree–Fock state.
        block = chain(layers, molecule.hartree_fock) if molecule else layers
        ansatz = Ansatz(f"layers of depth {depth}", functools.partial(dispatch, block), parameters(block))
    elif molecule is None:
        raise UsageError(f"the ansatz {name} is for molecules: use layers, or an OpenQASM file")
    elif name == "adapt":
        refuse(given, ["optimizer", "rate", "starts", "seed", "checkpoint"], "with --ansatz adapt")
        return None
    elif molecule.determinants == 1:
        return Ansatz(name, molecule.uccsd, np.empty(0), is_excitations=True)
    else:
        ansatz = Ansatz(name, molecule.uccsd, molecule.zero_angles(), is_excitations=True)
    count = given.starts or 1
    tracer.require_memory(count * (ansatz.x0.nbytes + _BYTES_OF_A_START), f"a batch of {count:,} starts", 3)
    starts = ansatz.x0 + _SPREAD * np.random.default_rng(given.seed or 0).normal(size=(count, len(ansatz.x0)))
    # In other circuits than UCCSD, all zeros is often a point with no gradient.
    if ansatz.is_excitations or ansatz.x0.any():
        starts[0] = ansatz.x0
    return ansatz._replace(x0=starts if len(starts) > 1 else starts[0])


def _from_file(path: Path, nqubits: int) -> Ansatz:
    found = from_qasm(path)
    if isinstance(found, Block):
        ansatz = Ansatz(path.name, functools.partial(dispatch, found), parameters(found))
    else:
        ansatz = Ansatz(path.name, found, np.zeros(found.nparameters))
    block = ansatz.circuit(ansatz.x0)
    if block.nqubits != nqubits:
        raise ValueError(f"{path} has {block.nqubits} qubits, but the Hamiltonian has {nqubits}")
    if not len(ansatz.x0):
        raise ValueError(f"{path} has no angles to vary")
    if any(isinstance(part, Measurement) for part in walk(block)):
        raise ValueError(f"{path} measures before its end, so its energy would be random")
    return ansatz
