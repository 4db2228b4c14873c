"""The documents' code runs, their links hold, and the generated pages are up to date."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import blocks
import tracer

ROOT = Path(__file__).parent.parent
CODE = {
    page: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [page for page in CODE if CODE[page]], ids=lambda page: page.name)
def test_the_code_runs_and_its_assertions_hold(page):
    code = "\n".join(CODE[page])
    if page.name == "contributing.md":  # it adds to the product's tables
        subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
    else:
        exec(code, {"__name__": "__main__"})


@pytest.mark.parametrize("name", ["list_functions.py", "list_names.py"])
def test_the_generated_page_is_up_to_date(name):
    script = runpy.run_path(str(ROOT / "docs" / name))
    assert script["PAGE"].read_text("utf-8") == script["page"](), f"run python docs/{name}"


def test_the_reference_has_each_public_name_once():
    listed = re.findall(r"^\| `(\w+)", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(tracer.__all__ + blocks.__all__)


@pytest.mark.parametrize("page", CODE, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
