"""The command line of `hlo-vqe`."""

import argparse
import importlib.metadata
import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from blocks.variational.scipy_loop import GRADIENT_FREE, WITH_GRADIENT

_OPTIMIZERS = [name.lower() for name in (*WITH_GRADIENT, *GRADIENT_FREE, "natural-gradient", "adam")]


class UsageError(ValueError):
    """The command line is wrong, whatever its files hold."""


class _Version(argparse.Action):
    """As argparse's own, which would look the version up in every run."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> NoReturn:
        try:
            print(parser.prog, importlib.metadata.version("hlo-tracer"))
        except importlib.metadata.PackageNotFoundError:
            print(parser.prog, "(not installed)")
        parser.exit()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see --help)")


def _number(kind: type[int] | type[float], least: float = -math.inf) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        if not math.isfinite(value := kind(text)) or value < least:
            raise argparse.ArgumentTypeError(f"it must be {least} or more" if value < least else "it must be finite")
        return value

    read.__name__ = kind.__name__  # for argparse's message
    return read


def _pair(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*,\s*(\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"write electrons,orbitals as in 4,4 and not {text}")
    return int(match[1]), int(match[2])


def _path(text: str) -> Path:
    if text.endswith(("/", os.sep)):  # which a `Path` forgets
        raise argparse.ArgumentTypeError(f"{text} names a folder, not a file")
    return Path(text).expanduser()


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """An option that only some problems take is None unless it was given, so that the others can refuse it."""
    parser = _Parser(prog="hlo-vqe", description="Find a ground energy with the variational quantum eigensolver.")
    parser.add_argument("source", help="a molecule.xyz, a file of Pauli words, or a model: heisenberg:8, ising:4x3")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")

    add = parser.add_argument_group("the problem").add_argument
    add("--basis", help="a molecule's basis set (sto-3g)")
    add("--charge", type=int, help="a molecule's charge (0)")
    add("--spin", type=int, help="a molecule's count of unpaired electrons (0)")
    add("--active", type=_pair, metavar="ELECTRONS,ORBITALS", help="a molecule's active space (all)")
    add("--break-symmetry", action="store_true", default=None, help="take a lower, asymmetric Hartree-Fock solution")
    add("--coupling", type=_number(float), help="a model's J (1)")
    add("--field", type=_number(float), help="a model's h (0 for heisenberg, 1 for ising)")
    add("--periodic", action="store_true", default=None, help="join a model's edges")
    add("--qubit-zero", choices=["left", "right"], help="the end of a word like XIZ that is qubit 0 (left)")

    add = parser.add_argument_group("the minimisation").add_argument
    add("--ansatz", help="uccsd (for a molecule), adapt, layers (for the rest), or an OpenQASM file")
    add("--depth", type=_number(int, 0), help="the entangling layers of the ansatz 'layers' (4)")
    add("--optimizer", type=str.lower, choices=_OPTIMIZERS, metavar="NAME", help=", ".join(_OPTIMIZERS))
    add("--rate", type=_number(float, 0), help="the learning rate of adam or natural-gradient (0.05)")
    add("--maxiter", type=_number(int, 0), default=1000, help="the most steps (1000)")
    add("--tol", type=_number(float, 0), help="the optimiser's tolerance")
    add("--starts", type=_number(int, 1), help="the count of starts, which run as one batch (1)")
    add("--seed", type=_number(int, 0), help="of the random starts (0)")
    add("--device", help="cpu or gpu")
    add("--exact", action=argparse.BooleanOptionalAction, help="find the exact energy (where it is affordable)")

    add = parser.add_argument_group("output").add_argument
    add("--json", type=_path, nargs="?", const="-", metavar="FILE", help="write the result, or with no file print it")
    add("--plot", type=_path, metavar="FILE", help="draw the convergence, as .png, .svg or .pdf")
    add("--hlo", type=_path, metavar="FILE", help="write the StableHLO of the energy and its gradient")
    add("--checkpoint", type=_path, metavar="FILE", help="save the run here, and go on from it if it exists")
    add("--quiet", "-q", action="store_true", help="show no progress")
    return parser.parse_args(argv)


def taken(given: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(given, name)) is not None}


def refuse(given: argparse.Namespace, names: Sequence[str], where: str) -> None:
    if unused := taken(given, *names):
        raise UsageError(f"--{next(iter(unused)).replace('_', '-')} has no use {where}")
