"""Timing on a noisy machine."""

import statistics
import time


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def medians(*functions, budget=1.0):
    """The median seconds of each function. They take turns, so that drift in the machine's speed hits them alike."""
    for function in functions:
        function()
    rounds, end = [], time.perf_counter() + budget
    while len(rounds) < 5 or time.perf_counter() < end:
        rounds.append([seconds(function) for function in functions])
    return [statistics.median(column) for column in zip(*rounds)]
