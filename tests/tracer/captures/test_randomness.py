"""No random draw is frozen into a compiled function."""

import os
import random
import threading

import numpy as np
import pytest

import tracer

PRELUDE = """
import copy, os, random, secrets, uuid
import numpy as np, scipy.stats
from numpy.random import PCG64, Generator, RandomState, SeedSequence, default_rng, rand
from os import urandom
rng, legacy, bits, sequence, pythons = default_rng(0), RandomState(0), PCG64(0), SeedSequence(0), random.Random(0)
system, makers, traces = random.SystemRandom(), {"rng": default_rng}, []
def inside():
    import numpy
    return numpy.random.default_rng().random()
def seeded_late(generator):
    generator.seed(1)
    return generator.random()
"""


def function_of(expression):
    scope = {}
    exec(f"{PRELUDE}\ndef function(x):\n traces.append(1)\n return x + {expression}", scope)
    return scope["function"], scope["traces"]


@pytest.mark.parametrize(
    "expression",
    [
        *("default_rng().random()", "default_rng(None).random()", "makers['rng']().random()", "inside()"),
        *("RandomState().rand()", "np.random.RandomState(None).rand()", "Generator(PCG64()).random()"),
        *("np.random.Generator(np.random.MT19937()).random()", "default_rng(SeedSequence()).random()"),
        *("random.Random().random()", "system.random()", "secrets.randbelow(9)", "os.urandom(1)[0]", "urandom(1)[0]"),
        *("rng.spawn(1)[0].random()", "default_rng(sequence.spawn(1)[0]).random()", "Generator(bits).random()"),
        *("legacy.rand()", "pythons.random()", "rand()", "scipy.stats.norm.rvs(random_state=rng)"),
    ],
)
def test_an_unseeded_or_outside_generator_is_refused(expression):
    with pytest.raises(tracer.TraceError, match="random numbers"):
        tracer.jit(function_of(expression)[0])(1.0)


@pytest.mark.parametrize(
    "expression",
    [
        *("default_rng(1).random()", "RandomState(1).rand()", "random.Random(1).random()"),
        *("Generator(PCG64(1)).random()", "default_rng(1).spawn(1)[0].random()", "seeded_late(random.Random())"),
        *("Generator(np.random.Philox(key=1)).random()", "scipy.stats.norm.rvs(random_state=1)"),
        *("copy.deepcopy(rng).random()", "copy.deepcopy(legacy).rand()", "copy.copy(pythons).random()"),
    ],
)
def test_a_seeded_generator_is_compiled_once(expression):
    function, traces = function_of(expression)
    compiled = tracer.jit(function)
    assert [compiled(1.0), compiled(1.0)] == [function(1.0)] * 2 and len(traces) == 2


@pytest.mark.parametrize("expression", ["Generator(PCG64(1).jumped()).random()", "seeded_late(RandomState())"])
def test_a_generator_whose_state_is_replaced(expression):
    function = function_of(expression)[0]
    assert tracer.jit(function)(1.0) == function(1.0)


DRAWN_BY_LIBRARIES = ["scipy.stats.norm.rvs()", "scipy.stats.qmc.Halton(1).random()[0, 0]", "uuid.uuid4().int / 2**128"]


@pytest.mark.parametrize("expression", [*DRAWN_BY_LIBRARIES, "random.random()"])
def test_a_library_draws_afresh_at_each_call_and_never_once_for_a_loop(expression):
    function = function_of(expression)[0]
    outlined = tracer.outline(function)
    compiled = tracer.jit(lambda x: (outlined(x), outlined(x)))
    assert len({*compiled(1.0), *compiled(1.0)}) == 4
    with pytest.raises(tracer.TraceError, match="random generator"):
        tracer.jit(lambda x: tracer.fori_loop(0, 2, lambda i, total: function(total), x))(1.0)


def test_other_threads_draw_freely_and_the_sources_are_put_back():
    def sources():
        return os.urandom, random.Random.seed, np.random.bit_generator.randbits

    before, drawn = sources(), []

    def function(x):
        thread = threading.Thread(target=lambda: drawn.extend([np.random.default_rng(), random.Random()]))
        thread.start()
        thread.join()
        return x

    assert tracer.jit(function)(1.0) == 1 and len(drawn) == 2 and sources() == before


@pytest.mark.parametrize("seed", [None, 1])
def test_a_generator_that_is_seeded_again(seed):
    def function(x):
        generator = np.random.RandomState(0)
        generator.seed(seed)
        return x + generator.rand()

    compiled = tracer.jit(function)
    assert (compiled(1.0) == compiled(1.0)) == (function(1.0) == function(1.0))
