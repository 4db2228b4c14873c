"""Write reference.md from the docstrings: python docs/list_names.py"""

import inspect
from pathlib import Path

import blocks
import tracer

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Reference

Every public name of `tracer` and `blocks`. `python docs/list_names.py` generates this page from the docstrings, and
`help(name)` shows one in full. The [tour](tour.md) is the place to start.
"""
# A title, its page, and the starts of full names. A name goes under the longest start that it has.
SECTIONS = {
    tracer: [
        ("Compiling", "tracing.md", "execution errors tracing.array.TracedArray tracing.concrete"),
        ("Arrays", "tracing.md#arrays", "arrays"),
        ("Control flow and outlining", "tracing.md#control-flow", "constructs"),
        ("Transformations", "tracing.md#derivatives-and-batching", "derivatives execution.transformations"),
        ("Modules and passes", "modules.md", "passes tables errors.ModuleError execution.module execution.compare"),
        ("Kernels", "kernels.md", "kernels"),
        (
            "For libraries",
            "internals.md#for-libraries",
            "* execution.options errors.mark arrays.creation.unfolded arrays.indexing constructs.sharded",
        ),
    ],
    blocks: [
        ("Gates and circuits", "circuits.md", "* simulator.checked_blocks simulator.matrices.mat simulator.properties"),
        ("Ready-made circuits and models", "circuits.md#ready-made", "library"),
        ("States and measurement", "states.md", "simulator circuits.measurements"),
        (
            "Noise",
            "states.md#noise",
            "circuits.channels simulator.checked_blocks.kraus simulator.checked_blocks.mixed simulator.matrices.super",
        ),
        ("Circuit passes", "circuit-passes.md", "passes RULES"),
        ("The eigensolver", "vqe.md", "variational"),
        ("Chemistry", "chemistry.md", "chemistry"),
        ("Other libraries", "interop.md", "interop"),
        ("Drawing", "drawing.md", "drawing"),
    ],
}


class Shown(str):
    __repr__ = str.__str__


def section_of(package, name):
    full_name = f"{getattr(getattr(package, name), '__module__', package.__name__)}.{name}".partition(".")[2]
    starts = {start.strip("*"): section for section in SECTIONS[package] for start in section[2].split()}
    return starts[max(filter(full_name.startswith, starts), key=len)]


def shown(default):
    is_class = inspect.isclass(default) and default is not inspect.Parameter.empty
    return Shown(default.__name__) if is_class else default


def signature(item):
    """Without annotations, which print differently from one Python or NumPy to the next."""
    if hasattr(item, "angle_names") and not inspect.isclass(item):
        return f"({', '.join(item.angle_names)})"
    is_bare_class = inspect.isclass(item) and not any(map(inspect.isfunction, (item.__init__, item.__new__)))
    if is_bare_class or not callable(item):
        return ""
    parameters = inspect.signature(item).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty, default=shown(p.default)) for p in parameters]))


def summary(name, item):
    """The first paragraph of its own docstring: not of its type's, nor of the one that a dataclass makes up."""
    text = item.__doc__ if inspect.isclass(item) or inspect.isroutine(item) else None
    return "" if not text or text.startswith(f"{name}(") else " ".join(inspect.cleandoc(text).split("\n\n")[0].split())


def page():
    lines = [HEAD]
    for package, sections in SECTIONS.items():
        lines.append(f"## `{package.__name__}`\n")
        for section in sections:
            title, link, _ = section
            lines.append(f"### [{title}]({link})\n\n| name | |\n| --- | --- |")
            for name in sorted(package.__all__, key=str.lower):
                if section_of(package, name) is section:
                    item = getattr(package, name)
                    cells = f"`{name}{signature(item)}`", summary(name, item) or f"See [{title.lower()}]({link})."
                    lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
            lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
