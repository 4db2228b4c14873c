"""Running a pipeline on a module, some of whose functions have pipelines of their own."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

from jax.extend.mlir import ir

from tracer.errors import ModuleError
from tracer.ir import editing, merging, parsing
from tracer.ir.verify import verify
from tracer.passes import pipeline
from tracer.passes.base import ModulePass, Pass, collecting_notes
from tracer.passes.report import PassRecord, Report

_PLACEHOLDER = "tracer.set_aside"


def run(
    passes: Iterable[Pass],
    module: ir.Module,
    report: Report | None = None,
    local: Mapping[str, Sequence[Pass]] | None = None,
    prefix: str = "",
) -> None:
    """Run the module passes among `passes` on a valid module, in place.

    `local` has the functions' own pipelines by their text, which is parsed for any that are missing.
    """
    with module.context, ir.Location.unknown():
        if report is not None and not prefix:
            report.append(_record("input", 0.0, module, []))
        with _setting_aside(module, report, local or {}):
            for step in passes:
                if isinstance(step, ModulePass):
                    _run_pass(step, module, report, prefix)


def _run_pass(step: ModulePass, module: ir.Module, report: Report | None, prefix: str) -> None:
    start = time.perf_counter()
    with collecting_notes() as notes:
        is_changed = step.run(module) is not False
    seconds = time.perf_counter() - start
    try:
        if is_changed:
            verify(module)
            editing.entry_point(module)
    except ModuleError as error:
        raise ModuleError(f"the pass {step.name} broke the module: {error}") from None
    if report is not None:
        report.append(_record(prefix + step.name, seconds, module, notes))


def _record(name: str, seconds: float, module: ir.Module, notes: list[str]) -> PassRecord:
    return PassRecord(name, seconds, editing.op_counts(module), len(editing.functions(module)), str(module), notes)


@contextlib.contextmanager
def _setting_aside(module: ir.Module, report: Report | None, local: Mapping[str, Sequence[Pass]]) -> Iterator[None]:
    """Run each function's own pipeline on a module of it and its callees, and hide it from the outer passes."""
    own = {
        name: function
        for name, function in editing.functions(module).items()
        if editing.PIPELINE in function.attributes and editing.ENTRY_POINT not in function.attributes
    }
    parts = {name: _module_of(name, module) for name in own}
    for name, function in own.items():
        _empty(function, name)
    yield
    if not own:
        return
    for placeholder in editing.functions(module).values():
        if _PLACEHOLDER in placeholder.attributes:
            name, text = (placeholder.attributes[key].value for key in (_PLACEHOLDER, editing.PIPELINE))
            run(local[text] if text in local else pipeline.parse(text), parts[name], report, local, f"@{name}: ")
            function = merging.merge(parts[name], module, ir.SymbolTable(module.operation), name)
            function.attributes["sym_name"] = placeholder.attributes["sym_name"]
            placeholder.erase()
    module.body.append(editing.entry_point(module))
    merging.renumber(module)
    verify(module)


def _module_of(name: str, module: ir.Module) -> ir.Module:
    part = parsing.copy_module(module, module.context)
    editing.mark_entry_point(part, editing.functions(part)[name])
    editing.run_builtin_pass(part, "symbol-dce")
    return part


def _empty(function: ir.Operation, name: str) -> None:
    """Give the function a body that no pass can see through."""
    block = editing.body_of(function)
    for op in reversed(list(block.operations)):
        editing.erase(op)
    function.attributes[_PLACEHOLDER] = ir.StringAttr.get(name)
    attributes = {
        "call_target_name": ir.StringAttr.get(f"{_PLACEHOLDER}.{name}"),
        "has_side_effect": ir.BoolAttr.get(True),
    }
    results, end = editing.signature(function).results, ir.InsertionPoint(block)
    op = ir.Operation.create("stablehlo.custom_call", results, list(block.arguments), attributes, ip=end)
    editing.finish(function, list(op.results))
