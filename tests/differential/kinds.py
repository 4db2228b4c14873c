"""The kinds of case. A kind's name and a number decide a case."""

import contextlib
import io
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pytest

import tracer
from tests.differential import arithmetic, circuits, failures, modules, programs


class Kind(NamedTuple):
    check: Callable[[np.random.Generator], None]
    long: int  # the count of cases in the long run
    quick: int  # and in the test suite


KINDS = {
    "program": Kind(programs.check_program, 3500, 50),
    "program-error": Kind(programs.check_error, 2000, 40),
    "program-derivative": Kind(programs.check_derivative, 300, 4),
    "arithmetic": Kind(arithmetic.check_real, 300, 8),
    "complex-zeros": Kind(arithmetic.check_complex, 150, 4),
    "number-error": Kind(failures.check_numbers, 300, 8),
    "matrix-error": Kind(failures.check_linear_algebra, 50, 2),
    "module-pass": Kind(modules.check_pass, 3000, 50),
    "circuit-plain": Kind(circuits.check_plain, 5500, 30),
    "circuit-pass": Kind(circuits.check_pass, 5400, 30),
    "circuit-compiled": Kind(circuits.check_compiled, 300, 4),
    "circuit-gradient": Kind(circuits.check_gradient, 60, 2),
}
# NumPy does this indexing itself, and has no protocol through which a traced index could take it over.
DOCUMENTED_REFUSAL = "a NumPy scalar that is not traced cannot take a traced index"


def run_case(kind, number):
    """Print the case, and raise if it fails."""
    try:
        KINDS[kind].check(np.random.default_rng([zlib.crc32(kind.encode()), number]))
    except tracer.TraceError as error:
        if not str(error).startswith(DOCUMENTED_REFUSAL):
            raise


def run_task(folder, kind, numbers):
    """The error of each case or None, and the CPU time. A case that crashes the process leaves its file in `folder`."""
    start, errors = time.process_time(), []
    for number in numbers:
        marker = Path(folder, f"{kind}.{number}")
        marker.touch()
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                run_case(kind, number)
            errors.append(None)
        except (Exception, pytest.fail.Exception) as error:
            errors.append(" ".join(f"{type(error).__name__}: {error}".split())[:200])
        marker.unlink()
    jax.clear_caches()  # they would keep every program
    return errors, time.process_time() - start
