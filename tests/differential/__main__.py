"""The long differential run: programs against NumPy, circuits against Qiskit, and modules before and after passes."""

import argparse
import collections
import functools
import math
import multiprocessing
import os
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from tempfile import TemporaryDirectory

from tqdm import tqdm

from tests.differential.kinds import KINDS, run_case, run_task
from tracer.tables import Table

CASES_OF_A_SEED = 1_000_000
CASES_OF_A_TASK = 50


def results_of(tasks, jobs):
    with TemporaryDirectory() as folder, ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        try:
            yield from pool.map(functools.partial(run_task, folder), *zip(*tasks))
        except BrokenExecutor:
            sys.exit(f"a process died while these cases ran: {' '.join(os.listdir(folder))}")


def run(kinds, seed, scale, jobs):
    tasks = []
    for kind in kinds:
        numbers = range(seed * CASES_OF_A_SEED, seed * CASES_OF_A_SEED + math.ceil(KINDS[kind].long * scale))
        tasks += [(kind, numbers[i : i + CASES_OF_A_TASK]) for i in range(0, len(numbers), CASES_OF_A_TASK)]
    totals = {kind: collections.Counter() for kind in [*kinds, "all"]}
    for (kind, numbers), (errors, seconds) in zip(tqdm(tasks, disable=None), results_of(tasks, jobs), strict=True):
        for number, error in zip(numbers, errors):
            if error:
                tqdm.write(f"--replay {kind}.{number}  {error}")
        for row in (kind, "all"):
            totals[row].update({"cases": len(errors), "failed": sum(map(bool, errors)), "CPU seconds": seconds})
    print(Table({"kind": kind, **{key: round(total) for key, total in row.items()}} for kind, row in totals.items()))
    return totals["all"]["failed"]


def main():
    parser = argparse.ArgumentParser("python -m tests.differential", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="each seed has cases of its own")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the count of cases")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--jobs", type=int, default=1, help="the count of processes")
    parser.add_argument("--replay", metavar="KIND.NUMBER", help="print one case and run it")
    options = parser.parse_args()
    if options.replay:
        kind, number = options.replay.split(".")
        run_case(kind, int(number))
    elif run(options.kinds, options.seed, options.scale, options.jobs):
        sys.exit(1)


if __name__ == "__main__":
    main()
