"""Circuits in text."""

import inspect
import math

import numpy as np
import pytest

import blocks as b
import tracer
from blocks import CNOT, CZ, SWAP, H, Rx, Toffoli, X, Z, chain, control, matblock, measurement, pauli, put, when
from blocks.drawing import draw
from blocks.drawing.labels import cells

BELL = b.subroutine(2, chain(put(2, 0, H), CNOT), (1, 0), "bell")
DRAWINGS = {
    "symbols": (
        chain(put(3, (2, 0), CNOT), put(3, (0, 1), CZ), Toffoli, put(3, (0, 2), SWAP), control(3, 0, (1, 2), SWAP, 0)),
        """
        0: ─⊕─●─●─×─○─
            │ │ │ │ │
        1: ─┼─●─●─┼─×─
            │   │ │ │
        2: ─●───⊕─×─×─
        """,
    ),
    "controls": (
        chain(control(3, (0, 2), 1, H, (0, 1)), control(3, 0, 1, Z, 0), put(3, 2, X)),
        """
        0: ──○───○──
             │   │
        1: ─┤H├──●──
             │
        2: ──●──┤X├─
        """,
    ),
    "reordered, with a control and a wire between": (
        control(4, 1, (3, 0), b.ISWAP, 0),
        """
        0: ─┤1 ISWAP├─
            │       │
        1: ─┤○      ├─
            │       │
        2: ─│───────│─
            │       │
        3: ─┤0      ├─
        """,
    ),
    "named boxes": (
        chain(BELL, b.time_evolve(pauli(2, "ZZ"), 0.5), b.reflect([1, 0, 0, 0])),
        """
        0: ─┤1 bell├─┤0 time_evolve(0.5)├─┤0 reflect(3.14159)├─
            │      │ │                  │ │                  │
        1: ─┤0     ├─┤1                 ├─┤1                 ├─
        """,
    ),
    "outcomes order the gates": (
        chain(put(3, 0, measurement("m")), when("m", put(3, 1, X), 0), put(3, 2, measurement("m"))),
        """
        0: ─┤measure(m)├─────────────────────────

        1: ──────────────┤X if m=0├──────────────

        2: ─────────────────────────┤measure(m)├─
        """,
    ),
    "operators": (
        chain(pauli(2, "ZZ") - pauli(2, "X") + 2, -0.5 * pauli(2, "Y", 1), b.kron(H, H) + CNOT),
        """
        0: ─┤0 (Z0 Z1 - X0 + 2·I)├─┤× -0.5├─┤0 sum of 2 terms├─
            │                    │          │                │
        1: ─┤1                   ├────┤Y├───┤1               ├─
        """,
    ),
    "noise": (chain(b.bit_flip(0.1), b.reset()), "0: ─┤bit_flip(0.1)├─┤reset├─"),
    "angles": (
        chain(map(Rx, [np.pi, -0.75 * np.pi, 0.123456, -0.0, np.inf])),
        "0: ─┤Rx(π)├─┤Rx(-3π/4)├─┤Rx(0.1235)├─┤Rx(0)├─┤Rx(inf)├─",
    ),
    "matrices": (chain(matblock(np.eye(2), "oracle"), matblock([[0, 1], [1, 0]])), "0: ─┤oracle├─┤X├─"),
    "odd names": (matblock(np.eye(2), "$a_b$\n<\x1b"), r"0: ─┤$a_b$\n<\x1b├─"),
    "empty": (chain(2, []), "0: ───\n\n1: ───"),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_drawing(name):
    block, expected = DRAWINGS[name]
    drawing = draw(block, 80)
    assert drawing == repr(drawing) == str(drawing) == inspect.cleandoc(expected)


def test_expanding_opens_subroutines_under_their_controls():
    expected = chain(control(3, 0, 2, H), put(3, (0, 2, 1), Toffoli))
    assert draw(control(3, 0, (1, 2), BELL), expand=True) == draw(expected)


def test_traced_values():
    seen = []

    def function(x):
        seen.append(draw(chain(Rx(x), when(x > 0, H), x * Z), 80))
        return x

    tracer.code_hlo(function, 0.5)
    assert seen == ["0: ─┤Rx(traced)├─┤H if traced├─┤× traced├─┤Z├─"]


def test_it_folds_to_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "21")
    assert draw(H**6) == "0: ─┤H├─┤H├─┤H├─┤H├─»\n\n0:«─┤H├─┤H├─"
    assert draw(H**600, math.inf) == "0: ─" + "┤H├─" * 600


@pytest.mark.parametrize("width", [20, 33, 80])
def test_wide_and_long_names_keep_the_wires_aligned_and_in_the_width(width):
    names = ["量子", "e\u0301", "門" * 70, "x" * 200]
    block = chain(b.subroutine(11, CNOT, (q, 10), name) for q, name in enumerate(names))
    assert cells("量子e\u0301") == 5
    for fold in draw(block, width).split("\n\n 0:"):
        lengths = {cells(line) for line in f" 0:{fold.removeprefix(' 0:')}".splitlines() if "─" in line}
        assert len(lengths) == 1 and max(lengths) <= width


def test_a_long_circuit_built_gate_by_gate_loses_nothing():
    block = chain(2, [])
    for _ in range(10_000):
        block = chain(block, CNOT)
    assert draw(block, 80).count("⊕") == 10_000


def test_mistakes():
    with pytest.raises(TypeError, match="call it"):
        draw(Rx)
    with pytest.raises(ValueError, match="at least 20"):
        draw(H, 5)
