"""What the command line names: a function in a Python file, a module, and arguments."""

import ast
import contextlib
import importlib.util
import re
import sys
from argparse import ArgumentTypeError as UsageError
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tracer.execution.module import Module
from tracer.ir.tensors import ELEMENT_TYPES

_DTYPES = {text: dtype for dtype, text in ELEMENT_TYPES.items()} | {dtype.name: dtype for dtype in ELEMENT_TYPES}
_DTYPES |= {"c64": np.dtype(np.complex64), "c128": np.dtype(np.complex128)}


def is_function(source: str) -> bool:
    return bool(re.search(r"\.py(:\w+)?$", source))


def load_function(source: str) -> Callable[..., Any]:
    """For `file.py:name`. The file runs as a script would, but not as `__main__`."""
    match = re.fullmatch(r"(.*\.py):(\w+)", source)
    if match is None:
        raise UsageError(f"name a function in a Python file, as in {Path(source).stem}.py:cost")
    sys.path.insert(0, str(Path(match[1]).resolve().parent))
    spec = importlib.util.spec_from_file_location(Path(match[1]).stem, match[1])
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    with contextlib.redirect_stdout(sys.stderr):  # standard output is for the module or the JSON
        spec.loader.exec_module(module)
    function = getattr(module, match[2], None)
    if not callable(function):
        raise ValueError(f"{match[1]} defines no function {match[2]}")
    return function  # type: ignore[no-any-return]


def load_module(source: str, device: str | None) -> Module:
    data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    if data.startswith(b"PK"):
        raise ValueError(f"{source} is a zip archive. For a bundle, use tracer.Bundle.load")
    return Module.parse(data, device)


def argument(text: str, sizes: Mapping[str, int] | None = None) -> Any:
    """A `.npy` file, a Python literal, or a type such as `f64[3,4]`, which gets seeded random elements."""
    if text.endswith(".npy"):
        try:
            return np.load(text)
        except (ValueError, EOFError) as error:
            raise ValueError(f"cannot read {text} as a NumPy array: {error}") from None
    try:
        if (match := re.fullmatch(r"(\w+)\[(.*)\]", text)) and match[1] in _DTYPES:
            words = [word.strip() for word in match[2].split(",") if word.strip()]
            return example(tuple((sizes or {}).get(word) or int(word) for word in words), _DTYPES[match[1]])
        value = ast.literal_eval(text)
        return np.array(value) if isinstance(value, list) else value
    except (ValueError, SyntaxError):
        raise UsageError(f"cannot read the argument {text!r}: give a number, a list, a .npy file or f64[3,4]") from None


def example(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    return np.asarray(np.random.default_rng(0).random(shape)).astype(dtype)
