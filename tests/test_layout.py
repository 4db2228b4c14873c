"""Imports run one way, in the order of the folders in docs/internals.md."""

import ast
import re
from pathlib import Path

import pytest

import tracer

ROOT = Path(__file__).parent.parent


def folders_in_order(package):
    table = re.search(rf"^\| `{package}/` \|.*?\n\n", (ROOT / "docs/internals.md").read_text("utf-8"), re.M | re.S)[0]
    return [name for row in table.splitlines()[2:-1] for name in re.findall(r"`(\w+)/`", row.split("|")[1])]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from ([*filter(None, [getattr(node, "module", None)]), alias.name] for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "tracer":
            yield ["tracer", node.attr]


def used_by(package):
    for path in ROOT.glob(f"{package}/*/**/*.py"):
        yield from ((path, ".".join(names).split(".")) for names in imports(path))


@pytest.mark.parametrize("package", ["tracer", "blocks"])
def test_each_folder_imports_only_those_above_it(package):
    order = folders_in_order(package)
    assert sorted(order) == sorted(path.parent.name for path in ROOT.glob(f"{package}/*/__init__.py"))
    for path, names in used_by(package):
        if names[0] == package and names[1:2] and names[1] in order:
            assert order.index(names[1]) <= order.index(path.relative_to(ROOT).parts[1]), (path, names)


def test_blocks_uses_public_names_of_tracer_which_knows_nothing_of_blocks():
    assert not [path for path, names in used_by("tracer") if names[0] == "blocks"]
    used = {names[1] for _, names in used_by("blocks") if names[0] == "tracer" and names[1:]}
    assert "jit" in used and not used - set(tracer.__all__)
