"""Running functions side by side, so that their questions can be answered together."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any


def in_lockstep(
    task: Callable[[int, Callable[[Any], Any]], None],
    numbers: Sequence[int],
    answer: Callable[[dict[int, Any]], Sequence[Any]],
) -> None:
    """Run `task(number, ask)` for each number, in a thread of its own.

    When every task has ended or waits in `ask(question)`, this thread calls `answer` with the questions by number,
    and indexes its result by number. No question or answer is None.
    """
    questions: SimpleQueue[tuple[int, Any]] = SimpleQueue()
    answers: dict[int, SimpleQueue[Any]] = {number: SimpleQueue() for number in numbers}

    def work(number: int) -> None:
        def ask(question: Any) -> Any:
            questions.put((number, question))
            if (reply := answers[number].get()) is None:
                raise CancelledError
            return reply

        try:
            task(number, ask)
        finally:
            questions.put((number, None))

    with ThreadPoolExecutor(len(numbers)) as pool:
        try:
            futures = [pool.submit(work, number) for number in numbers]
            waiting = len(numbers)
            while asked := {n: q for n, q in (questions.get() for _ in range(waiting)) if q is not None}:
                replies, waiting = answer(asked), len(asked)
                for number in asked:
                    answers[number].put(replies[number])
        finally:
            for queue in answers.values():
                queue.put(None)
    for future in futures:
        future.result()
