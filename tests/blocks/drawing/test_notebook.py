"""What Jupyter shows."""

from xml.etree import ElementTree

import numpy as np

import tracer
from blocks import CNOT, H, heisenberg, matblock, put
from blocks.drawing import draw
from tracer.passes.report import PassRecord

MARKUP = "<b>&$x$"


def parsed(html):
    root = ElementTree.fromstring(f"<div>{html.replace('<details open>', '<details>')}</div>")
    assert root.find(".//b") is None
    return root


def shown(block):
    bundle = block._repr_mimebundle_()
    assert parsed(bundle["text/html"]).findtext("pre") == bundle["text/plain"]
    return bundle["text/plain"]


def test_a_circuit_is_drawn_and_an_operator_is_a_tree():
    gate = matblock(np.eye(2), MARKUP)
    assert shown(CNOT) == draw(CNOT) and shown(gate) == draw(gate)
    assert shown(gate + 2 * H) == repr(gate + 2 * H)


def test_large_blocks_are_cut_short():
    for block, whole in [(((H**1000) ** 1000) ** 1000, "draw"), (put(500, 0, H), "draw"), (heisenberg(40), "print")]:
        lines = shown(block).splitlines()
        assert len(lines) <= 81 and lines[-1] == f"… cut short: {whole}(block) shows it all"


def test_tables_and_reports():
    table = parsed(tracer.Table([{MARKUP: MARKUP, "ops": 1200}])._repr_html_())
    assert [[cell.text for cell in row] for row in table.iter("tr")] == [[MARKUP, "ops"], [MARKUP, "1,200"]]
    assert parsed(tracer.Table()._repr_html_()).find(".//td") is None
    counts = tracer.code_hlo(np.sin, 0.5).op_counts()
    report = parsed(tracer.Report([PassRecord("cse", 0.5, counts, 1, "", [MARKUP])])._repr_html_())
    assert report.findtext(".//td") == "cse" and report.findtext("pre") == f"cse: {MARKUP}"


def test_modules():
    def long(x):
        for _ in range(600):
            x = np.sin(x)
        return x

    module = tracer.code_hlo(np.sin, 0.5)
    assert parsed(module._repr_html_()).findtext(".//pre") == str(module)
    cut = parsed(tracer.code_hlo(long, 0.5, optimize=False)._repr_html_())
    assert "ops: 600" in cut.findtext(".//summary") and cut.findtext(".//pre").endswith("print(module) shows it all")
