"""Saving a minimisation, and taking it up again. The file is a NumPy `.npz` of plain arrays with a JSON header."""

import json
import os
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.variational.result import Status, VQEResult

FORMAT = "hlo-tracer VQE checkpoint"
VERSION = 2  # version 1 has no probes
_PROBE_DISTANCE = 0.05
_DOUBLE_CONSTANT = "double_constant"  # marks a complex64 run whose energies have their constant term in float64

_Energies: TypeAlias = Callable[[Array], Array]  # from a row of parameters for each start to an energy for each
_Known: TypeAlias = Sequence[tuple[Array, Array]]  # such rows, and their saved energies

# The starts that ended in another way go on.
_FINAL = ("converged", "stalled", "nan")


class CheckpointError(ValueError):
    """A file is not a checkpoint that this minimisation can go on from. It is left as it was."""


class Checkpoint:
    """The file at `path`, for a minimisation whose `settings` a saved one must share.

    Energies identify the problem however it is written or compiled, which a hash of the module would not. They are
    those at the best points, and at probes of no special kind, since two problems may share a minimum.
    """

    def __init__(self, path: str | os.PathLike[str], settings: dict[str, Any], energies: _Energies) -> None:
        self.path, self._settings, self._energies = Path(path).expanduser(), settings, energies
        self._is_single = settings["dtype"] == "complex64"
        folder = (self.path.resolve() if self.path.is_symlink() else self.path).parent
        if not folder.is_dir():
            raise FileNotFoundError(f"the checkpoint's folder {folder} does not exist")

    def probe_near(self, x0: Array) -> None:
        """Needed before a write. Every process of a mesh must take part."""
        self._probes = x0 + np.random.default_rng(0).uniform(0, _PROBE_DISTANCE, x0.shape)
        self._probe_energies = np.array(self._energies(self._probes), float)

    def write(self, starts: Sequence[VQEResult], carry: Sequence[Array]) -> None:
        records = [{"evaluations": s.evaluations, "status": s.status, "message": s.message} for s in starts]
        header = {"format": FORMAT, "version": VERSION, "settings": self._settings, "starts": records}
        if self._is_single:
            header[_DOUBLE_CONSTANT] = True
        arrays: dict[str, Any] = {
            "header": np.frombuffer(json.dumps({**header, "carry": _types(carry)}).encode(), np.uint8),
            "energies": np.array([start.energy for start in starts]),
            "parameters": np.array([start.parameters for start in starts]),
            "probes": self._probes,
            "probe_energies": self._probe_energies,
            **{f"history_{number}": start.history for number, start in enumerate(starts)},
            **{f"carry_{number}": array for number, array in enumerate(carry)},
        }
        with tracer.saving(self.path) as file:
            np.savez(file, **arrays)

    def read(
        self, like: Sequence[Array], unconstrained: _Energies | None = None
    ) -> tuple[list[VQEResult], list[Array]]:
        """The starts, and a carry that is typed `like` this one.

        `unconstrained` gives the energies of the same problem without its constraint, if it has one. A run that was
        saved without the constraint goes on with it, from where it was.
        """
        with self.path.open("rb") as file:
            try:
                with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                    header = json.loads(archive["header"].tobytes())
                    starts, carry = self._parse(header, archive, like)
                    known = [(np.array([start.parameters for start in starts]), [start.energy for start in starts])]
                    if "probes" in archive:
                        shape = known[0][0].shape
                        known.append((_typed(archive, "probes", shape), _typed(archive, "probe_energies", shape[:1])))
            except CheckpointError:
                raise
            except Exception as error:  # zipfile, NumPy and json have many kinds for damaged data
                raise self._error(f"is truncated, damaged or no checkpoint ({type(error).__name__}: {error})") from None
        if (difference := self._difference(known, self._energies)) is None:
            return starts, carry
        # An earlier release rounded the constant term to single precision, with an error that grows with the circuit.
        is_rough = self._is_single and _DOUBLE_CONSTANT not in header
        slack = (32 + self._settings["parameters"] / 2) * float(np.finfo(np.float32).eps) if is_rough else 0
        if all(self._difference(known, energies, slack) for energies in (self._energies, unconstrained) if energies):
            raise self._error(f"is for another Hamiltonian, ansatz or start state: {difference}")
        again = zip(self._energies(known[0][0]), starts)
        return [VQEResult(float(now), old.parameters, old.history, old.evaluations) for now, old in again], carry

    def _difference(self, known: _Known, energies: _Energies, slack: float = 0) -> str | None:
        """How the first saved energy that is not found again differs, if there is one. `slack` is a relative error."""
        saved = np.concatenate([values for _, values in known])
        found = np.concatenate([energies(points) for points, _ in known])
        rounding = _rounding(energies, [points for points, _ in known]) if self._is_single else 0
        for before, now in zip(saved, found):
            if np.isfinite(before) and not np.isclose(now, before, 1e-9 + slack, 1e-9 + rounding):
                return f"the energy at a saved point was {before:.12g}, and is {now:.12g} now"
        return None

    def _parse(self, header: Any, archive: Any, like: Sequence[Array]) -> tuple[list[VQEResult], list[Array]]:
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if header["version"] not in range(1, VERSION + 1):
            raise self._error(f"has format version {header['version']}, and this release reads up to {VERSION}")
        for name, value in self._settings.items():
            if (saved := header["settings"][name]) != value:
                raise self._error(f"is for another problem: it has {name} = {saved}, not {value}")
        if header["carry"] != _types(like):
            raise self._error("holds the state of another Optax optimiser")
        count, size = self._settings["starts"], self._settings["parameters"]
        energies, points = _typed(archive, "energies", (count,)), _typed(archive, "parameters", (count, size))
        if np.isinf(energies).any() or not np.isfinite(points).all():
            raise ValueError("an energy or a parameter is not finite")
        starts = []
        for number in range(count):
            record, history = header["starts"][number], archive[f"history_{number}"].astype(float).reshape(-1)
            if record["status"] not in typing.get_args(Status):
                raise ValueError(f"{record['status']!r} is no status")
            ending = (record["status"], str(record["message"])) if record["status"] in _FINAL else ()
            starts.append(
                VQEResult(float(energies[number]), points[number], history, int(record["evaluations"]), *ending)
            )
        return starts, [_typed(archive, f"carry_{i}", array.shape, array.dtype) for i, array in enumerate(like)]

    def _error(self, fault: str) -> CheckpointError:
        return CheckpointError(f"{self.path} {fault}. It is left as it was: to start afresh, name another file")


def _rounding(energies: _Energies, batches: Sequence[Array]) -> float:
    """A bound on what single precision does to an energy, from how it scatters when the points barely move.

    The size of the energy is no guide, since most of it may be a constant term, which is not rounded.
    """
    rng, steps = np.random.default_rng(0), []
    for points in batches:
        moves = rng.normal(scale=1e-6 * (1 + abs(points)), size=(4, *points.shape))
        nearby = np.array([energies(points + move) for move in moves], float)
        # An energy that is itself a float32 may stay the same, and is only known to its last place.
        single = nearby.astype(np.float32)
        steps += [*np.ptp(nearby, 0), *np.spacing(abs(single[:, (single == nearby).all(0)])).ravel()]
    return 20 * max((float(step) for step in steps if np.isfinite(step)), default=0)


def _types(arrays: Sequence[Array]) -> list[str]:
    return [f"{array.dtype}{list(array.shape)}" for array in arrays]


def _typed(archive: Any, name: str, shape: tuple[int, ...], dtype: Any = float) -> Array:
    array = archive[name]
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"{name} is {_types([array])[0]}, not {np.dtype(dtype)}{list(shape)}")
    return array
