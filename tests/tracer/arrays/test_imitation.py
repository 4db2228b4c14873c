"""A traced value answers questions about its type, and has methods, as the plain one does."""

import collections.abc
import copy
import numbers
import typing

import numpy as np
import pytest

import tracer
from tests.oracles import check, sample
from tracer.arrays.dispatch import supported_functions

PLAIN = np.ones(2)
CONTAINERS = ["Sized", "Iterable", "Container", "Collection", "Sequence", "Hashable"]
CLASSES = [
    *(getattr(collections.abc, name) for name in CONTAINERS),
    *(getattr(numbers, name) for name in ("Number", "Complex", "Real", "Integral")),
    *(getattr(typing, f"Supports{name}") for name in ("Index", "Int", "Float", "Complex", "Round", "Abs")),
    *(bool, int, float, complex, np.generic, np.floating, np.ndarray),
]
NAMES = """
__len__ __iter__ __getitem__ __setitem__ __contains__ __index__ __float__ __complex__ __round__
__array__ __array_ufunc__ __matmul__ __iadd__ __and__ __hash__ shape ndim dtype size T real conjugate
astype item tolist sum reshape dot partition tobytes is_integer bit_length keys
"""


def answers(value):
    try:
        has_shape = value.shape is not None
    except AttributeError:
        has_shape = False
    return {
        **{name: hasattr(value, name) for name in NAMES.split()},
        **{kind: isinstance(value, kind) for kind in CLASSES},
        **{ask.__name__: ask(value) for ask in (np.iterable, np.isscalar, np.ndim, callable)},
        "has_shape": has_shape,
    }


@pytest.mark.parametrize("dtype", [bool, np.int32, np.float32, np.float64, np.complex128])
def test_questions_about_types(dtype):
    found = []

    def ask(x):
        found.append([answers(copy.deepcopy(value)) for value in (x.item(), x, x[...], x[None])])

    ask(np.ones((), dtype)[()])
    tracer.code_hlo(ask, np.ones((), dtype)[()])
    for plain, traced in zip(*found):
        assert traced == plain


@pytest.mark.parametrize("use", [len, iter, list, lambda x: 1 in x])
@pytest.mark.parametrize("value", [1.0, np.float64(1)])
def test_a_scalar_is_no_container(use, value):
    with pytest.raises(TypeError) as raised:
        tracer.code_hlo(lambda x: use(x), value)
    assert not isinstance(raised.value, tracer.TraceError)


@pytest.mark.parametrize("use", [hash, lambda x: {1.0: 2}.get(x), lambda x: PLAIN.dot([x, x]), lambda x: x.hex()])
def test_what_needs_the_value_of_a_number_is_refused(use):
    with pytest.raises(tracer.TraceError):
        tracer.code_hlo(lambda x: use(x), 1.0)


@pytest.mark.parametrize("value", [1.0, np.float64(1)])
def test_a_scalar_is_unequal_to_none_and_to_text(value):
    check(lambda x: (x in (None, "auto"), x != "auto"), value)


def test_a_python_number_can_still_be_converted():
    assert tracer.jit(lambda x: [item.astype(np.int8) for item in [x]])(2.5) == [2]


METHODS = {
    **dict.fromkeys(["all", "any", "argmax", "argmin", "argsort", "cumprod", "cumsum", "max", "mean", "min"], "0"),
    **dict.fromkeys(["prod", "std", "sum", "var", "diagonal", "trace", "round", "repeat", "take"], "1"),
    **dict.fromkeys(["conj", "conjugate", "copy", "ravel", "squeeze", "transpose", "sort"], ""),
    "argpartition": "1",
    "partition": "1",
    "astype": "np.float32",
    "clip": "0, 1, a",
    "dot": "a.T",
    "put": "1, 7",
    "reshape": "3, 2",
    "resize": "3, 2",
    "swapaxes": "0, 1",
    "searchsorted": "0.5",
    "choose": "[1, 2]",
}


def test_every_supported_function_that_is_a_method_has_a_case():
    functions = {name for name in supported_functions() if callable(getattr(np.ndarray, name, None))}
    assert functions | {"conj", "conjugate"} == set(METHODS)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_works_where_its_function_does(name):
    array = {"searchsorted": "np.sort(a[0])", "choose": "(a > 0) * 1"}.get(name, "a.copy()")
    check(eval(f"lambda a: (b := {array}, b.{name}({METHODS[name]}))"), sample((2, 3)))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3, 2), (2, 2), (3, 4), 0])
def test_resizing_in_place(order, shape):
    def resized(a):
        b = a.copy(order)
        b.resize(shape, refcheck=False)
        return b

    check(resized, sample((2, 3)))


@pytest.mark.parametrize("change", [lambda a: a.resize(6), lambda a: a.resize(7), lambda a: a[:1].resize(7)])
def test_an_argument_cannot_change_its_shape(change):
    with pytest.raises(tracer.TraceError, match=r"shape|size"):
        tracer.jit(change)(sample((2, 3)))


def test_the_methods_of_a_selection():
    check(lambda a: (a[a > 0].clip(max=0.5).sum(), (1j * a)[a > 0].conj().sum()), sample(5))
