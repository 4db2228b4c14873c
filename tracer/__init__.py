"""Compile ordinary, in-place NumPy code to compact StableHLO, and run it with XLA."""

from tracer.arrays.creation import asarray, unfolded
from tracer.arrays.indexing import added_at
from tracer.constructs.branches import cond
from tracer.constructs.loops import fori_loop, while_loop
from tracer.constructs.outline import outline
from tracer.constructs.scan import scan
from tracer.constructs.sharded import device_count, exchange, split, take_shards
from tracer.constructs.shared import gathered, may_share, shared
from tracer.derivatives.custom import custom_vjp
from tracer.errors import MemoryLimitError, ModuleError, TraceError, mark_library
from tracer.execution.compare import compare
from tracer.execution.devices import to_device
from tracer.execution.jit import Compiled, code_hlo, code_xla, compile, jit
from tracer.execution.memory import require_memory
from tracer.execution.module import Module
from tracer.execution.options import Options, active_report, tracing_passes
from tracer.execution.transformations import grad, hessian, hlo_call, jacobian, jax_call, jvp, value_and_grad, vjp, vmap
from tracer.execution.xla import compile_count
from tracer.files import saving
from tracer.kernels.bundle import Bundle
from tracer.kernels.kernel import is_kernel, kernel
from tracer.passes import CSE, CancelTransposes, Inline, ModulePass, Outline, SymbolDCE, TracingPass, register_pass
from tracer.passes.pipeline import parse as parse_pipeline
from tracer.passes.report import PassRecord, Report
from tracer.tables import Table
from tracer.tracing.array import TracedArray, is_traced
from tracer.tracing.concrete import ConcreteArray
from tracer.tracing.frames import is_tracing, outside_any_trace
from tracer.tracing.introspection import expect_turns, is_in_scope, limit_batch, linear_form, platform, require
from tracer.tracing.jax_settings import jax_settings
from tracer.tracing.trees import Static

__version__ = "0.2.0"
__all__ = [
    "CSE",
    "Bundle",
    "CancelTransposes",
    "Compiled",
    "ConcreteArray",
    "Inline",
    "MemoryLimitError",
    "Module",
    "ModuleError",
    "ModulePass",
    "Options",
    "Outline",
    "PassRecord",
    "Report",
    "Static",
    "SymbolDCE",
    "Table",
    "TraceError",
    "TracedArray",
    "TracingPass",
    "active_report",
    "added_at",
    "asarray",
    "code_hlo",
    "code_xla",
    "compare",
    "compile",
    "compile_count",
    "cond",
    "custom_vjp",
    "device_count",
    "exchange",
    "expect_turns",
    "fori_loop",
    "gathered",
    "grad",
    "hessian",
    "hlo_call",
    "is_in_scope",
    "is_kernel",
    "is_traced",
    "is_tracing",
    "jacobian",
    "jax_call",
    "jax_settings",
    "jit",
    "jvp",
    "kernel",
    "limit_batch",
    "linear_form",
    "mark_library",
    "may_share",
    "outline",
    "outside_any_trace",
    "parse_pipeline",
    "platform",
    "register_pass",
    "require",
    "require_memory",
    "saving",
    "scan",
    "shared",
    "split",
    "take_shards",
    "to_device",
    "tracing_passes",
    "unfolded",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]
