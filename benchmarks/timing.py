"""Timing on a noisy machine."""

import os
import statistics
import time

# A first result must not come from an earlier run's cache.
os.environ.setdefault("HLO_TRACER_CACHE", "off")


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def medians(*functions, budget=1.0, rounds=5):
    """The median seconds of each function. They take turns, so that drift in the machine's speed hits them alike."""
    first = [seconds(function) for function in functions]
    if min(first) > 10:  # warming up no longer matters
        return first
    rows, end = [], time.perf_counter() + budget
    while len(rows) < rounds or time.perf_counter() < end:
        rows.append([seconds(function) for function in functions])
    return [statistics.median(column) for column in zip(*rows)]
