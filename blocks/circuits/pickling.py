"""Pickling gates so that they come back equal, in another process too. A copy of a kind would be a new kind."""

import copyreg
import pkgutil
import sys
from typing import Any

from blocks.circuits import definitions, named
from blocks.circuits.gates import ConstantGate
from blocks.circuits.parametrised import Kind, evolution_kind


def _by_name(item: ConstantGate | Kind, *modules: str) -> Any:
    for module in modules:
        for name, value in list(vars(sys.modules[module]).items() if module in sys.modules else ()):
            if value is item:
                return pkgutil.resolve_name, (f"{module}:{name}",)
    return None


def _constant_recipe(gate: ConstantGate) -> Any:
    return _by_name(gate, named.__name__) or (ConstantGate, (gate.name, gate.elements))


def _kind_recipe(kind: Kind) -> Any:
    if kind.origin:
        return getattr, kind.origin
    if kind.word:
        return named.word_rotation, (kind.word,)
    if found := _by_name(kind, named.__name__, getattr(kind.definition, "__module__", "")):
        return found
    return (evolution_kind, (kind.generator, kind.name)) if kind.generator else (definitions.gate, (kind.definition,))


copyreg.pickle(ConstantGate, _constant_recipe)
copyreg.pickle(Kind, _kind_recipe)
