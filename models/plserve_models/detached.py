"""Run what cannot be interrupted on a thread that its caller can walk away from."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

_Result = TypeVar("_Result")


def run_detached(
    function: Callable[[], _Result], check: Callable[[], object], *, every: float, name: str
) -> _Result:
    """Wait for `function`, calling `check` every so many seconds, which raises to stop waiting.

    The thread is a daemon: one from an executor would hold up the end of the process.
    """
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, name=name, daemon=True).start()
    while not wait([outcome], every).done:
        check()
    return outcome.result()
