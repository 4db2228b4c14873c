"""The structure of a kernel's arguments and results, as JSON that names no class of the user's."""

import collections
import types
from typing import Any

import numpy as np

from tracer.errors import TraceError
from tracer.tracing import trees
from tracer.tracing.calls import Outcome, Spec

_KINDS: dict[str, type] = {"tuple": tuple, "list": list, "dict": dict, "slice": slice, "object": types.SimpleNamespace}
_MAPS = ("reused_containers", "returned_leaves", "repeated_leaves", "mutated")


def encode(node: trees.Node) -> Any:
    if node is trees.LEAF:
        return "array"
    if node[0] != "container":
        return {"static": _plain(node[2])} if node[0] == "static" else {"again": node[1]}
    _, (cls, _), keys, children = node
    kind = next((name for name, base in _KINDS.items() if issubclass(cls, base)), "object")
    names = getattr(cls, "_fields", keys)
    plain_names = None if names is None else list(map(_plain, names))
    return {"kind": kind, "keys": plain_names, "children": list(map(encode, children))}


def _plain(item: Any) -> Any:
    if type(item) not in (type(None), bool, int, str):
        raise TraceError(f"a kernel in a bundle has only None, bools, ints and strings as static values, not {item!r}")
    return item


def conformed(item: Any, wanted: Any) -> Any:
    """`item` with its dicts in the order that `wanted` encodes, and an int as an array where that has one."""
    if wanted == "array":
        return np.int64(item) if type(item) is int else item
    if type(item) is dict and wanted.get("kind") == "dict" and set(item) == set(wanted["keys"]):
        return {key: conformed(item[key], child) for key, child in zip(wanted["keys"], wanted["children"])}
    if type(item) in (list, tuple) and len(item) == len(wanted.get("children", ())):
        return type(item)(map(conformed, item, wanted["children"])) if item else item
    return item


def decode(data: Any) -> trees.Node:
    if data == "array":
        return trees.LEAF
    if "kind" not in data:
        return ("static", None, data["static"]) if "static" in data else ("again", data["again"])
    keys, make_named_tuple = data["keys"], collections.namedtuple
    cls = make_named_tuple("Result", keys) if data["kind"] == "tuple" and keys else _KINDS[data["kind"]]
    keys = tuple(keys or ()) if data["kind"] in ("dict", "object") else None
    return "container", (cls, None), keys, tuple(map(decode, data["children"]))


def encode_outcome(outcome: Outcome) -> dict[str, Any]:
    return {
        "result": encode(outcome.result),
        "result_size": outcome.result_size,
        "changed": list(map(encode, outcome.changed)),
        "specs": [[list(spec.shape), spec.dtype.name, spec.kind] for spec in outcome.specs],
        **{name: list(map(list, getattr(outcome, name).items())) for name in _MAPS},
    }


def decode_outcome(data: dict[str, Any]) -> Outcome:
    specs = [Spec(tuple(shape), np.dtype(dtype), kind) for shape, dtype, kind in data["specs"]]
    maps = {name: dict(data[name]) for name in _MAPS}
    changed = tuple(map(decode, data["changed"]))
    return Outcome(decode(data["result"]), data["result_size"], changed, specs, **maps, returns_views=False)
