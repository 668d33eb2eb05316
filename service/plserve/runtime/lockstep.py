"""Run concurrent short calls on the event loop together, one stage at a time.

A whole call is more code than the processor's caches and branch predictor hold, but one stage fits.
`docs/speed.md` gives the gain. The calls share no data, so none affects another's result.
"""

import asyncio
from collections import deque
from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

_Result = TypeVar("_Result")
Stages: TypeAlias = Generator[asyncio.Future[Any] | None, None, _Result]
"""A function that yields between its stages: None, or a future that the next stage waits for."""

_ENOUGH_CALLS = 16


class Lockstep:
    def __init__(self) -> None:
        self._calls: deque[tuple[Stages[Any], asyncio.Future[Any]]] = deque()

    def run(self, stages: Stages[_Result]) -> asyncio.Future[_Result]:
        """A future of what `stages` returns or raises. Cancelling it skips the stages left."""
        outcome = asyncio.get_running_loop().create_future()
        self._add(stages, outcome)
        return outcome

    def _add(self, stages: Stages[Any], outcome: asyncio.Future[Any]) -> None:
        if not self._calls:
            outcome.get_loop().call_soon(self._gather, 0)
        self._calls.append((stages, outcome))

    def _gather(self, count_before: int) -> None:
        """Start once a turn of the event loop brings no new call. No call waits for a timer."""
        if count_before < len(self._calls) < _ENOUGH_CALLS:
            asyncio.get_running_loop().call_soon(self._gather, len(self._calls))
            return
        while self._calls:
            self._advance(*self._calls.popleft())

    def _advance(self, stages: Stages[Any], outcome: asyncio.Future[Any]) -> None:
        if outcome.cancelled():
            return
        try:
            awaited = next(stages)
        except StopIteration as end:
            outcome.set_result(end.value)
        except BaseException as error:  # Whatever escaped here would strand the other calls.
            outcome.set_exception(error)
        else:
            if awaited is None:
                self._calls.append((stages, outcome))
            else:
                awaited.add_done_callback(lambda _: self._add(stages, outcome))
