"""The statements of random programs, as templates, and the random text for each of their fields.

`a` is any variable, `same` has its shape, and `b` and `c` mostly broadcast to it. `s` is a scalar, `k` and `ks` are
traced indices, and `{x|y}` is a choice.
"""

import re

import numpy as np

DTYPES = "bool int8 uint8 int32 uint32 int64 float32 float64 float64 float64 complex64 complex128".split()  # noqa: SIM905

# What these compute from small multiples of 1/4 is exact, so it may decide a comparison or an index.
SMOOTH = """
{a}[{index}] ; {a}[{index}] ; {a}[{fancy}] ; {a}[k] ; {a}[..., ks]
({a}[0], {a}[k + 1 : k + 2])[1]
{a}.transpose({axes}) ; {a}.T ; {a}.reshape({shape}, order={order}) ; {a}.ravel({'C'|'F'|'A'|'K'})
{a}.{real|imag|copy()|squeeze()|conj()|flatten()|diagonal()|mT|trace()} ; np.broadcast_to({b}, {a}.shape)
np.{flip|negative|array|asarray|zeros_like|asfortranarray|ascontiguousarray|tril|diag|diff|square|rot90}({a})
{a} {+|-|*} {b} ; {a} {+|-|*} {s} ; {s} {+|-|*} {a} ; {a} ** {0|1|2|3} ; np.clip({a}.real, -1, {b}.real)
{a} @ {b}.T ; np.{dot|inner|outer|vdot|kron|append}({a}, {b}) ; np.einsum('...i,...i', {a}, {b})
np.where({mask}, {b}, {s}) ; np.{maximum|minimum|fmax}({a}.real, {b}.real) ; {a}[{mask}].sum()
np.{sum|prod}({a}, {some_axes}, keepdims={True|False}) ; np.sum({a}, {some_axes}, where={mask})
np.{max|min|ptp}({a}.real, {some_axes}) ; np.{cumsum|cumprod}({a}, {axis}) ; np.sort({a}.real, {axis})
np.{concatenate|stack}([{a}, {b}], {axis}) ; np.{roll|repeat}({a}[:], 2, {axis}) ; np.{pad|tile}({a}[:], {1|2})
np.take({a}, ks, {axis}, mode={'raise'|'wrap'|'clip'}) ; np.array([{a}, {b}]) ; np.full({shape}, {s})
np.zeros({a}.shape, {a}.dtype, {order}) ; np.arange({a}.size).reshape({a}.shape) ; np.{r_|c_}[{a}, {s}, {b}]
tracer.outline(lambda x, y: x.T * 2 - y.T)({a}, {b}) ; tracer.cond({mask}.any(), lambda: {a} * 2, lambda: {a} * 3)
tracer.scan(lambda total, row: (total + row, total * row), {a}[0] * 1, {a})[{0|1}]
"""
DISCRETE = """
{a} {<|<=|==|!=|>|>=} {b} ; {a} {<|==|>=} {s} ; {a} {//|%|&|^|<<|>>} {b} ; {a} {//|%|&|<<|>>} {s} ; ~{a}
{a}.astype({dtype}) ; np.{add|multiply}({a}, {b}, dtype={dtype}) ; np.{sum|cumsum}({a}, {axis}, 'complex128')
np.{maximum|minimum|fmin|fmod|logical_and|logical_xor|bitwise_or|gcd|heaviside|isclose|isin}({a}, {b})
np.{floor|ceil|rint|trunc|round|isnan|isinf|isfinite|logical_not|bitwise_count}({a}) ; np.{abs|sign}({a}.real)
np.{max|min|any|all|count_nonzero}({a}, {some_axes}) ; np.{argmax|argmin|nansum|nanmax|sort}({a}, {axis})
np.argsort({a}, {axis}, stable=True) ; np.searchsorted(np.sort({a}, None), {b}, {'left'|'right'})
np.{maximum|minimum|subtract|logical_or|bitwise_xor}.{reduce|accumulate}({a}, {axis}) ; {a}[{mask}].{max|min|any}()
np.nan_to_num({a}, posinf=9, neginf=-9) ; np.clip({a}, {s}, {b}) ; np.select([{mask}], [{a}], {s})
np.take_along_axis({a}, np.argsort({a}, 0, stable=True), 0) ; {a}[{b} + 0] ; {s} {+|*|//} {s}
"""
# These round, so nothing is computed from them.
ROUNDED = """
{a} / {b} ; {a} / {s} ; {a} ** {b} ; {a} ** {0.5|-1|-2.0|5} ; np.{hypot|logaddexp}({a}, {b})
np.{sin|cos|exp|tanh|sqrt|log1p|abs|sign|arctan|cbrt}({a}) ; np.{mean|var|std|nanmean}({a}, {some_axes})
np.median(np.pad({a}[:].real, 1), {some_axes}) ; np.linalg.norm({a}) ; {a}[{mask}].mean() ; np.average({a}, {axis})
"""
# An assignment to itself comes first where NumPy would let a write to a read-only array or a scalar pass.
WRITES = """
{a}[{index}] {=|+=|*=} {s} ; {a}[{index}] {=|+=|-=} {b}[{index}] ; {a}[...] {=|+=|-=|*=} {b}
{a}[{fancy}] {=|+=} {s} ; {a}[{fancy}] = {b} ; {a}[k] {=|+=} {a}[0] ; {a}[ks] {=|-=} {b}[ks[::-1]]
{a}[1:] {=|+=|*=} {a}[:-1] ; {a}[..., :-1] {=|-=} 2 * {a}[..., 1:] ; {a}[...] {=|+=} {a}{.T|[::-1]|[0]}
{a}[{mask}] {=|*=|+=} {s} ; {a}[{mask}] {=|+=} {same}[{mask}] ; {a}.{real|imag}[...] = {b}.real
np.{add|multiply|subtract}({b}, {c}, out={a}) ; np.add({b}, {s}, out={a}, where={mask})
{a}[...] = {a}; np.copyto({a}, {b})
{a}[...] = {a}; np.{add|subtract|maximum}.at({a}, {ks|[0, 0]}, {s})
{a}[...] = {a}; {a}.fill({s})
{a}[...] = {a}; np.put({a}, ks, {b})
np.fill_diagonal({a}, {s}) ; np.putmask({a}, {mask}, {b}) ; np.cumsum({same}[:], -1, out={a}[:])
"""
# Each runs the indented statements that stand for `{body}`.
BLOCKS = [
    "def body(k, carry):\n{body}\ntracer.fori_loop(-1, {-1|1|1}, body, None)",
    "def body():\n{body}\ntracer.cond({mask}.{any|all}(), body, lambda: None)",
    "def body(k):\n{body}\nbody = tracer.outline(body); body(k); body(k + 1)",
    "def body(carry, k):\n{body}\n    return None, None\ntracer.scan(body, None, ks)",
]
UNCOUNTED_LOOP = "def body(k):\n{body}\n    return k + 1\ntracer.while_loop(lambda j: j < ks[0] + 1, body, k)"


def templates(*tables):
    return [item.strip() for table in tables for line in table.strip().splitlines() for item in line.split(" ; ")]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def choose(rng, template):
    return re.sub(r"{([^{}]*\|[^{}]*)}", lambda found: pick(rng, found[1].split("|")), template)


class Fields(dict):
    """The fields of one statement. Each is drawn when it is first used."""

    def __init__(self, rng, variables):
        names = list(variables)
        super().__init__(a=pick(rng, names + names[-2:]))
        self.rng, self.shape = rng, np.shape(variables[self["a"]])
        alike = [name for name in names if np.shape(variables[name]) in (self.shape, self.shape[1:], ())]
        self.update({field: pick(rng, alike if rng.random() < 0.85 else names) for field in "bc"})
        self["same"] = pick(rng, [name for name in names if np.shape(variables[name]) == self.shape])

    def fill(self, template):
        return choose(self.rng, template).format_map(self)

    def __missing__(self, field):
        return self.setdefault(field, getattr(self, f"_{field}")())

    def _s(self):
        return pick(self.rng, ["2", "-3", "0", "True", "0.5", "1j", "t", "k", "np.float32(1.5)", "np.int8(3)", "200"])

    def _dtype(self):
        return repr(pick(self.rng, DTYPES))

    def _order(self):
        return repr(pick(self.rng, "CF"))

    def _mask(self):
        return f"({pick(self.rng, [self['a'], self['same']])}.real {pick(self.rng, '<>')} 0.3)"

    def _axes(self):
        return self.rng.permutation(len(self.shape)).tolist()

    def _axis(self):
        return pick(self.rng, [None, *range(-len(self.shape), len(self.shape))])

    def _some_axes(self):
        return pick(self.rng, [self._axis(), tuple(self._axes()[: self.rng.integers(4)])])

    def _shape(self):
        size = int(np.prod(self.shape))
        rows = pick(self.rng, [d for d in range(1, size + 1) if size % d == 0] or [2])
        return pick(self.rng, [(size,), (rows, size // rows), (size // rows, 1, rows), (2, rows, size // rows // 2)])

    def _basic(self, size):
        start, stop = (pick(self.rng, ["", "", self.rng.integers(-size - 1, size + 2)]) for _ in range(2))
        element = self.rng.integers(-size, max(size, 1))
        return pick(self.rng, [":", f"{element}", "k", f"{start}:{stop}", f"{start}::{pick(self.rng, [-1, 2, -2])}"])

    def _advanced(self, size):
        places, flags = self.rng.integers(-size, max(size, 1), (2, 3)), self.rng.random(size) < 0.6
        return pick(self.rng, ["ks", "ks[:, None]", places[0].tolist(), places[:, :1].tolist(), flags.tolist()])

    def _indexing(self, draws):
        items = [str(pick(self.rng, draws)(size)) for size in self.shape]
        start, stop = sorted(self.rng.integers(len(items) + 1, size=2))
        items = pick(self.rng, [items, items[: start + 1], [*items[:start], "...", *items[stop:]]])
        items[start:start] = ["None"] * (self.rng.random() < 0.2)
        return ", ".join(items) or "()"

    def _index(self):
        return self._indexing([self._basic])

    def _fancy(self):
        return self._indexing([self._basic, self._advanced, self._advanced])
