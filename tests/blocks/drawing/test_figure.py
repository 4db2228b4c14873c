"""Circuits as figures."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from blocks import CNOT, ISWAP, SWAP, H, X, chain, control, matblock, put, subroutine
from blocks.drawing import plot

matplotlib = pytest.importorskip("matplotlib")
Figure = pytest.importorskip("matplotlib.figure").Figure


def texts(figure):
    return [(text.get_text().strip(), text.get_position()[1]) for text in figure.axes[0].texts]


def test_symbols_labels_and_ports_are_on_their_wires():
    figure = plot(chain(put(3, 1, H), control(3, (0, 1), 2, X, (0, 1)), put(3, (0, 2), SWAP), put(3, (2, 0), ISWAP)))
    marks = {line.get_gid(): list(line.get_ydata()) for line in figure.axes[0].lines}
    assert marks == {"○": [0], "●": [1], "⊕": [2], "×": [0, 2]}
    assert texts(figure) == [("0", 0), ("1", 1), ("2", 2), ("H", 1), ("0", 2), ("1", 0), ("ISWAP", 0.5)]
    _, boxes, passing = figure.axes[0].collections
    assert len(boxes.get_paths()) == 2 and [line[0, 1] for line in passing.get_segments()] == [1]


def test_subroutines_open_on_request():
    block = subroutine(1, H, 0, "mine")
    assert texts(plot(block))[1:] == [("mine", 0)] and texts(plot(block, expand=True))[1:] == [("H", 0)]


def test_names_stay_plain_and_settings_stay_as_they_were(tmp_path):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        before = matplotlib.rcParams.copy()
        figure = plot(matblock(np.eye(2), "$\\no_such$ <b>\n"), tmp_path / "circuit.svg")
        assert dict.__eq__(matplotlib.rcParams, before)
    assert r"$\no_such$ &lt;b&gt;\n" in (tmp_path / "circuit.svg").read_text("utf-8")
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("is_given_axes", [False, True])
def test_a_label_fits_its_box(is_given_axes):
    ax = Figure((3, 2)).subplots(1, 2)[0] if is_given_axes else None
    figure = plot(matblock(np.eye(2), "W" * 30), ax=ax)
    assert ax is None or figure is ax.figure
    figure.draw_without_rendering()
    ax = figure.axes[0]
    box, label = ax.collections[1].get_paths()[0].get_extents(ax.transData), ax.texts[-1].get_window_extent()
    assert box.x0 < label.x0 < label.x1 < box.x1 and label.width > 0.7 * box.width


def test_it_folds():
    assert [y for text, y in texts(plot(H**6, width=21)) if text == "H"] == [0] * 4 + [1.5] * 2


@pytest.mark.parametrize("block", [((H**1000) ** 1000) ** 1000, put(301, 0, H)], ids=["operations", "wires"])
def test_it_refuses_what_is_too_large(block):
    with pytest.raises(ValueError, match=r"up to 2,000 operations, and 300 wires.*use draw"):
        plot(block)


def test_a_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(ImportError, match=r"hlo-tracer\[plot\]"):
        plot(CNOT)


def test_matplotlib_loads_late_and_pyplot_never():
    code = (
        "import sys, blocks, blocks.drawing; assert 'matplotlib' not in sys.modules;"
        "blocks.drawing.plot(blocks.H); assert 'matplotlib.pyplot' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[3]).returncode == 0
