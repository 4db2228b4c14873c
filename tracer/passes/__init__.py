"""Passes over a finished module, one to a file, and the pipelines that order them."""

from tracer.passes.base import ModulePass, Pass, TracingPass, register_pass
from tracer.passes.cse import CSE
from tracer.passes.inline import Inline
from tracer.passes.outline import Outline
from tracer.passes.symbol_dce import SymbolDCE
from tracer.passes.transposes import CancelTransposes

__all__ = [
    "CSE",
    "CancelTransposes",
    "Inline",
    "ModulePass",
    "Outline",
    "Pass",
    "SymbolDCE",
    "TracingPass",
    "register_pass",
]
