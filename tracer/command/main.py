"""Dump, optimise, compare and run StableHLO."""

import argparse
import functools
import inspect
import json
import re
import sys
from argparse import ArgumentTypeError as UsageError
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tracer import __version__
from tracer.command import inputs
from tracer.command.plot import save_plot
from tracer.execution.compare import compare, measure
from tracer.execution.jit import code_hlo, jit
from tracer.execution.module import Module
from tracer.execution.options import Options
from tracer.passes import ModulePass
from tracer.tables import Table
from tracer.tracing import trees

_MODULE_FORMS = {
    "input": "",
    "inlined": "inline{policy=always},cancel-transposes,cse,symbol-dce",
    "outlined": "cancel-transposes,cse,outline,symbol-dce",
    "auto": "inline,cancel-transposes,cse,symbol-dce",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hlo-tracer", description=__doc__)
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")
    helps = {
        _dump: "print the StableHLO of a function",
        _opt: "run a pipeline, and print the module",
        _compare: "count the ops of each form",
        _run: "run, and print the results",
    }
    for action, summary in helps.items():
        command = commands.add_parser(action.__name__[1:], help=summary, description=summary.capitalize() + ".")
        command.set_defaults(action=action, pipeline=None, inline=None, fuse=None, optimize=True)
        add = command.add_argument
        add(
            "source",
            help="file.py:function" + ("" if action is _dump else ", a StableHLO file, or - for standard input"),
        )
        add(
            "--arg",
            "-a",
            action="append",
            default=[],
            help="an argument: 0.3, [1,2], x.npy, or f64[3,4] for random elements",
        )
        add("--device", help="cpu or gpu")
        add("--max-ops", type=int, help="stop a trace that passes this many ops")
        add("--json", action="store_true", help="print JSON")
        if action is _compare:
            add("--xla", action="store_true", help="add the op count after XLA")
            add("--timing", action="store_true", help="add the times to compile and to run")
            add("--sweep", metavar="NAME=1,2,4", help="repeat for each value, which shapes and a parameter may name")
            add("--plot", metavar="FILE", help="plot the op counts against the swept value")
            continue
        add("--pipeline", "-p", help="such as 'inline{policy=always},outline,cse,symbol-dce'")
        add("--inline", choices=["always", "never", "auto"])
        add("--no-fuse", dest="fuse", action="store_false", default=None, help="lower circuits gate by gate")
        add("--no-optimize", dest="optimize", action="store_false", help="run no pass")
        if action is not _run:
            add("--generic", action="store_true", help="print MLIR's generic form")
            add("--report", action="store_true", help="print what each pass did, on standard error")
            add("--output", "-o", help="write the module to this file")
    return parser


def _options(given: argparse.Namespace) -> dict[str, Any]:
    if given.pipeline is not None and (given.inline or given.fuse is False):
        raise UsageError("--inline and --no-fuse adjust the default pipeline, so they cannot be given with --pipeline")
    return {name: getattr(given, name) for name in ("pipeline", "inline", "fuse", "optimize", "device", "max_ops")}


def _module(given: argparse.Namespace, report: bool = False) -> Module:
    if inputs.is_function(given.source):
        function, args = inputs.load_function(given.source), map(inputs.argument, given.arg)
        return code_hlo(function, *args, report=report, **_options(given))
    passes = Options(**_options(given)).passes() or ()
    passes = passes if given.pipeline else tuple(step for step in passes if isinstance(step, ModulePass))
    return inputs.load_module(given.source, given.device).transform(passes, report)


def _dump(given: argparse.Namespace) -> None:
    if not inputs.is_function(given.source):
        raise UsageError("dump takes file.py:function. For a StableHLO file, use opt")
    _opt(given)


def _opt(given: argparse.Namespace) -> None:
    if given.output and Path(given.output).suffix == ".py":
        raise UsageError(f"--output {given.output} names a Python file, which the module would replace")
    module = _module(given, given.report)
    text = module.text(given.generic)
    if given.output:
        Path(given.output).write_text(text, encoding="utf-8")
    if given.json:
        records = [record._asdict() for record in module.report or ()]
        print(json.dumps({"module": text, "op_counts": module.op_counts(), "report": records}))
        return
    if module.report:
        print(module.report, file=sys.stderr)
    if not given.output:
        print(text, end="")


def _compare(given: argparse.Namespace) -> None:
    if given.plot and not given.sweep:
        raise UsageError("--plot needs --sweep, as in --sweep depth=1,2,4")
    rows = _compare_function(given) if inputs.is_function(given.source) else _compare_module(given)
    print(json.dumps(rows) if given.json else rows)
    if given.plot:
        save_plot(rows, next(iter(rows[0])), given.plot)


def _compare_function(given: argparse.Namespace) -> Table:
    function = inputs.load_function(given.source)
    points: list[dict[str, int]] = [{}]
    if given.sweep:
        match = re.fullmatch(r"(\w+)=(\d+(?:,\d+)*)", given.sweep)
        if match is None:
            raise UsageError(f"cannot read --sweep {given.sweep}: write depth=1,2,4")
        points = [{match[1]: int(word)} for word in match[2].split(",")]
    rows, settings = Table(), {name: getattr(given, name) for name in ("xla", "timing", "device", "max_ops")}
    for point in points:
        keywords = {name: value for name, value in point.items() if name in inspect.signature(function).parameters}
        args = [inputs.argument(text, point) for text in given.arg]
        bound = functools.partial(function, **keywords)
        rows += [point | row for row in compare(bound, *args, **settings)]
    return rows


def _compare_module(given: argparse.Namespace) -> Table:
    if given.sweep:
        raise UsageError("--sweep needs a function, since a module's shapes are fixed")
    module = inputs.load_module(given.source, given.device)
    args = list(map(inputs.argument, given.arg)) or [
        inputs.example(*item) for item in module.argument_types() if given.timing
    ]
    arrays = module.arrays_for(args) if given.timing else []
    return Table(
        measure(form, {"pipeline": text}, functools.partial(module.transform, text), arrays, given.xla, given.timing)
        for form, text in _MODULE_FORMS.items()
    )


def _run(given: argparse.Namespace) -> None:
    args = list(map(inputs.argument, given.arg))
    if inputs.is_function(given.source):
        result = jit(inputs.load_function(given.source), **_options(given))(*args)
    else:
        result = _module(given).run(*args)
    # A function that returns nothing works on its arguments.
    arrays = list(map(np.asarray, trees.flatten(args if result is None else result, trace_ints=True)[0]))
    if given.json:
        rows = [{"dtype": a.dtype.name, "shape": a.shape, "values": _json_values(a)} for a in arrays]
        print(json.dumps(rows))
    else:
        print(*arrays, sep="\n")


def _json_values(array: Any) -> Any:
    """JSON has no complex numbers, which become pairs, and no NaN or infinity, which become strings."""
    array = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
    return np.where(np.isfinite(array), array.astype(object), array.astype(str).astype(object)).tolist()


def main(argv: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(argv)
    try:
        if given.max_ops is not None and given.max_ops < 1:
            raise UsageError("--max-ops must be 1 or more")
        given.action(given)
    except Exception as error:  # the user's own function may raise anything
        kind = "" if isinstance(error, ValueError | OSError | UsageError) else f"{type(error).__name__}: "
        print(f"hlo-tracer: {kind}{' '.join(str(error).split())}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return 0
