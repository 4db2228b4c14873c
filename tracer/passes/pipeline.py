"""Reading a pipeline from a list, a dict or text."""

import contextlib
import dataclasses
import difflib
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from tracer.passes.base import PASSES, ModulePass, Pass

Pipeline: TypeAlias = Pass | str | Mapping[str, Mapping[str, Any] | None] | Sequence[Pass | str]

_PASS = re.compile(r"\s*([\w-]+)\s*(?:\{([^{}]*)\})?\s*(?:,|$)")
_OPTION = re.compile(r"(?:\[[^\]]*\]|[^,\s])+")


def parse(pipeline: Pipeline) -> tuple[Pass, ...]:
    """The passes of a pipeline in any of its forms."""
    if isinstance(pipeline, Pass):
        passes = [pipeline]
    elif isinstance(pipeline, str):
        passes = _parse_text(pipeline)
    elif isinstance(pipeline, Mapping):
        passes = [_make(name, options or {}) for name, options in pipeline.items()]
    elif isinstance(pipeline, Iterable) and not isinstance(pipeline, bytes):
        passes = [step for item in pipeline for step in (_parse_text(item) if isinstance(item, str) else [item])]
    else:
        raise TypeError(f"a pipeline is text, a dict of names to options, or a list of passes, not {pipeline!r}")
    for step in passes:
        if not isinstance(step, Pass):
            raise TypeError(f"a pipeline holds passes or their names, not {step!r}")
    for before, after in itertools.pairwise(passes):
        if isinstance(before, ModulePass) and not isinstance(after, ModulePass):
            raise ValueError(f"{after.name} runs during the trace, so it must come before {before.name}")
    return tuple(passes)


def _parse_text(text: str) -> list[Pass]:
    passes, place = [], 0
    while text[place:].strip():
        match = _PASS.match(text, place)
        if match is None:
            raise ValueError(f"cannot read the pipeline from {text[place:]!r}: write `name{{option=value}},name`")
        pairs = (word.partition("=") for word in _OPTION.findall(re.sub(r"\s*([=:])\s*", r"\1", match[2] or "")))
        passes.append(_make(match[1], {key: _literal(value) for key, _, value in pairs}))
        place = match.end()
    return passes


def _literal(word: str) -> Any:
    """A number, a truth value, a name, a list `[a,b]` or a dict `[a:1,b:2]`."""
    if word.startswith("[") and word.endswith("]"):
        items = [item.partition(":") for item in _OPTION.findall(word[1:-1])]
        is_dict = any(colon for _, colon, _ in items)
        return {key: _literal(value) for key, _, value in items} if is_dict else [_literal(key) for key, _, _ in items]
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(word)
    return {"true": True, "false": False}.get(word.lower(), word)


def _make(name: str, options: Mapping[str, Any]) -> Pass:
    _check_known("pass", name, PASSES)
    if not isinstance(options, Mapping):
        raise TypeError(f"the options of {name} are a dict of names to values, not {options!r}")
    cls: Any = PASSES[name]
    options = {str(key).replace("-", "_"): value for key, value in options.items()}
    for key in options:
        _check_known(f"option of {name}", key, [field.name for field in dataclasses.fields(cls)])
    return cls(**options)  # type: ignore[no-any-return]


def _check_known(what: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        nearest = difflib.get_close_matches(str(name), list(known), 1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {sorted(known)}"
        raise ValueError(f"{name!r} is not a known {what}: {hint}")
