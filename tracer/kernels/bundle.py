"""A set of compiled kernels, and its file.

The file is a zip archive of `bundle.json` and one portable StableHLO artifact for each kernel.
"""

from __future__ import annotations

import dataclasses
import hashlib
import inspect
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import jax.extend.mlir
from jax.extend.mlir import ir
from jax.interpreters import mlir

from tracer.captures.reach import Reach
from tracer.errors import ModuleError, TraceError
from tracer.execution import lowering
from tracer.execution.module import Module
from tracer.execution.options import Options
from tracer.files import saving
from tracer.ir import editing, merging, parsing
from tracer.kernels import conventions
from tracer.kernels.kernel import Kernel, Launchable
from tracer.tracing import calls, foreign, trees
from tracer.tracing.array import wrap
from tracer.tracing.frames import Value
from tracer.tracing.functions import Function, symbol_name
from tracer.tracing.introspection import platform_of

FORMAT_VERSION = 1
_MANIFEST = "bundle.json"
# Every jaxlib that we support reads this, so that a bundle moves between them in both directions.
_STABLEHLO_VERSION = "1.13.0"
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


class CompiledKernel(Launchable):
    """A kernel for arguments of one signature. It needs nothing but its module and its description."""

    def __init__(self, module: Module, description: dict[str, Any], device: Any) -> None:
        self.module, self.description = module, description
        self.name, self.id = str(description["name"]), str(description["id"])
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.signature = inspect.Signature([inspect.Parameter(name, kind) for name in description["parameters"]])
        self._outcome = conventions.decode_outcome(description["outcome"])
        self._bytecode = mlir.module_to_bytecode(module.mlir)
        super().__init__(lambda *args: self._call_module(args), optimize=False, device=device)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.launch(*(self.signature.bind(*args, **kwargs).args if kwargs else args))

    def _call_module(self, args: tuple[Any, ...]) -> Any:
        if not self._outcome.reused_containers:  # or changes to the containers would go to copies
            args = tuple(map(conventions.conformed, args, self.description["arguments"]))
        arguments = calls.Arguments(args, {})
        for name, node, wanted in zip(self.signature.parameters, arguments.node[0], self.description["arguments"]):
            if conventions.encode(node) != wanted:
                found = json.dumps(conventions.encode(node)) + ". A Python int is static, and an np.int64 is not"
                raise TypeError(f"the kernel {self.name} was compiled for {name} = {json.dumps(wanted)}, not {found}")
        if calls.writes_to_shared_memory(arguments, Function(None), self._outcome):
            raise TraceError(f"the kernel {self.name} was compiled for arguments that do not overlap")
        try:
            foreign.matching(arguments.leaves, types := self.module.argument_types())
            for number in self._outcome.mutated:
                if (dtype := arguments.specs[number].dtype) != types[number][1]:
                    raise TypeError(f"it writes {types[number][1]} to argument {number}, which is {dtype}")
        except TypeError as error:
            raise TypeError(f"the kernel {self.name}{self.signature} was compiled for other arrays: {error}") from None
        return self._outcome.finish(arguments, foreign.call_module(self._bytecode, arguments.leaves, is_own=True))

    def check_description(self) -> None:
        """Trace a call with the arguments that it describes, which fails unless it fits the module."""

        def call(values: list[Value]) -> list[Value]:
            builder = trees.Builder([wrap(value, "array") for value in values])
            nodes = map(conventions.decode, self.description["arguments"])
            self.launch(*[builder.build(node) for node in nodes])
            return []

        try:
            lowering.lower(call, self.module.argument_types(), Reach([]), Options(optimize=False))
        except (*_MALFORMED, RuntimeError, StopIteration) as error:
            raise ModuleError(f"the description of {self.name} does not fit its module: {error!r}") from None


class Bundle:
    """Kernels, each compiled for example arguments. The options are those of `jit`."""

    def __init__(self, **options: Any) -> None:
        self._options = Options(**options)
        self._kernels: dict[str, CompiledKernel] = {}

    def add(self, kernel: Kernel, *args: Any) -> CompiledKernel:
        """Compile `kernel` for arguments like `args`."""
        if not isinstance(kernel, Kernel):
            raise TypeError(f"{kernel!r} is not a kernel: decorate it with @tracer.kernel")
        if kernel.name in self._kernels:
            raise ValueError(f"the bundle has a kernel named {kernel.name!r} already")
        arguments, options = calls.Arguments(kernel.signature.bind(*args).args, {}), self._options
        if kernel.pipeline is not None:
            options = dataclasses.replace(options, inline=None, fuse=None, pipeline=kernel.pipeline)
        module, outcome = lowering.lower_call(kernel.function, arguments, options)
        with module.context:
            symbols, entry = ir.SymbolTable(module.operation), editing.entry_point(module)
            if (name := symbol_name(kernel.name)) != editing.name_of(entry):
                entry.attributes["sym_name"] = ir.StringAttr.get(merging.unused_name(name, symbols))
        description = {
            "name": kernel.name,
            "id": kernel.id,
            "parameters": list(kernel.signature.parameters),
            "arguments": list(map(conventions.encode, arguments.node[0])),
            "outcome": conventions.encode_outcome(outcome),
            # Linear algebra calls the platform's own library.
            "platform": platform_of(options.device) if editing.custom_call_targets(module) else None,
        }
        compiled = self._kernels[kernel.name] = CompiledKernel(
            Module(module, options.device), description, options.device
        )
        compiled.prepare(*args)
        return compiled

    def __getitem__(self, key: str | Launchable) -> CompiledKernel:
        """The kernel with this name or id, or the one that was compiled from this function."""
        for kernel in self._kernels.values():
            if key in (kernel.name, kernel.id) if isinstance(key, str) else _identity(key) == _identity(kernel):
                return kernel
        raise KeyError(f"the bundle has no kernel {key!r}: it has {list(self._kernels)}")

    def __contains__(self, key: str | Launchable) -> bool:
        try:
            return bool(self[key])
        except KeyError:
            return False

    def __iter__(self) -> Iterator[CompiledKernel]:
        return iter(self._kernels.values())

    def __len__(self) -> int:
        return len(self._kernels)

    def __str__(self) -> str:
        """One module, with a nested one for each kernel."""
        with mlir.make_ir_context() as context, ir.Location.unknown():
            outer = ir.Module.create()
            for kernel in self:
                nested = parsing.copy_module(kernel.module.mlir, context).operation.clone(ir.InsertionPoint(outer.body))
                nested.attributes["sym_name"] = ir.StringAttr.get(kernel.name.encode(errors="backslashreplace"))
            return str(outer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bundle. A file that is already there is only replaced once the new one is whole."""
        texts = (kernel.module.text() for kernel in self)  # serialising would rewrite the module itself
        artifacts = [jax.extend.mlir.serialize_portable_artifact(text, _STABLEHLO_VERSION, True) for text in texts]
        kernels = [k.description | {"sha256": _digest(k.description, data)} for k, data in zip(self, artifacts)]
        with saving(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_MANIFEST, json.dumps({"format_version": FORMAT_VERSION, "kernels": kernels}, indent=1))
            for number, artifact in enumerate(artifacts):
                archive.writestr(f"{number}.mlirbc", artifact)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: Any = None) -> Bundle:
        bundle = cls(device=device)
        try:
            with zipfile.ZipFile(path) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format_version"] != FORMAT_VERSION:
                    raise ModuleError(
                        f"its format is version {manifest['format_version']}, and this release reads {FORMAT_VERSION}"
                    )
                for number, description in enumerate(manifest["kernels"]):
                    bundle._add_saved(archive.read(f"{number}.mlirbc"), description)
        except (*_DAMAGED_ZIP, *_MALFORMED, OSError) as error:
            if isinstance(error, OSError) and error.filename:  # not of the contents, but of opening the file
                raise
            cause = f"something is missing: {error}" if isinstance(error, KeyError | EOFError) else error
            raise ModuleError(f"cannot load the bundle {path}: {cause}") from None
        return bundle

    def _add_saved(self, artifact: bytes, description: dict[str, Any]) -> None:
        device = self._options.device
        if description["platform"] not in (None, platform_of(device)):
            raise ModuleError(f"{description['name']} calls libraries of the platform {description['platform']}")
        is_as_saved = description.pop("sha256", None) == _digest(description, artifact)
        kernel = CompiledKernel((Module.read if is_as_saved else Module.parse)(artifact, device), description, device)
        if not is_as_saved:
            kernel.check_description()
        self._kernels[kernel.name] = kernel


def _digest(description: dict[str, Any], artifact: bytes) -> str:
    return hashlib.sha256(json.dumps(description).encode() + artifact).hexdigest()


def _identity(kernel: Any) -> tuple[Any, Any]:
    return getattr(kernel, "id", None), getattr(kernel, "name", None)
