"""Making a module from text or bytecode that is known to be undamaged."""

import jax.extend.mlir
from jax.extend.mlir import ir
from jax.interpreters import mlir

from tracer.errors import ModuleError

BYTECODE = b"ML\xefR"


def parse(source: str | bytes, context: ir.Context) -> ir.Module:
    try:
        return ir.Module.parse(source, context)
    except ir.MLIRError as error:
        raise ModuleError(f"not valid StableHLO: {diagnostics(error)}") from None


def read(source: str | bytes, context: ir.Context) -> ir.Module:
    """`parse`, and also a portable artifact, whose ops are of the versioned dialect."""
    if not (isinstance(source, bytes) and source.startswith(BYTECODE) and b"StableHLO_v" in source[:32]):
        return parse(source, context)
    try:
        return jax.extend.mlir.deserialize_portable_artifact(source, context)
    except jax.errors.JaxRuntimeError as error:
        raise ModuleError(f"not a valid StableHLO artifact: {error}") from None


def diagnostics(error: ir.MLIRError) -> str:
    return "; ".join(f"{item.location}: {item.message}" for item in error.error_diagnostics) or str(error)


def copy_module(module: ir.Module, context: ir.Context) -> ir.Module:
    return parse(mlir.module_to_bytecode(module), context)
