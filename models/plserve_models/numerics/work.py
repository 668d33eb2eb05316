"""The one argument through which long work fans out, reports progress and learns to stop."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from multiprocessing.pool import ThreadPool
from threading import Thread
from typing import Any, TypeAlias, TypeVar

from plserve_models.errors import Cancelled
from plserve_models.numerics.threads import computing, cores

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")
FanOut: TypeAlias = Callable[[Callable[[Any, "Work"], Any], Sequence[Any], "Work"], Generator[Any]]
"""Calls a function on each block and the work, and yields the results in order."""


def on_threads(
    function: Callable[[_Block, "Work"], _Result], blocks: Sequence[_Block], work: "Work"
) -> Generator[_Result]:
    """Fan out over this machine's cores."""
    with computing(cores()), ThreadPool(cores()) as pool:
        yield from pool.imap(lambda block: function(block, work), blocks)


def _never() -> bool:
    return False


def _ignore(_fraction: float) -> None:
    pass


@dataclass(frozen=True)
class Work:
    """A share of a computation, from `start` to `end`. By default it runs on local threads."""

    report: Callable[[float], None] = _ignore
    """Called with the finished fraction of the whole computation, from 0 to 1."""
    cancelled: Callable[[], bool] = _never
    """Whether to stop. It is called often and from any thread, so it must be quick."""
    fan_out: FanOut | None = on_threads
    """Where `map` runs its blocks; None runs them in turn, as inside a block."""
    start: float = 0.0
    end: float = 1.0

    def check(self, done: float | None = None) -> None:
        """Raise `Cancelled` if the caller has gone, and report how much of this share is done."""
        if self.cancelled():
            raise Cancelled("The work was cancelled.")
        if done is not None:
            self.report(self._at(done))

    def part(self, start: float, end: float) -> "Work":
        """The share between two fractions of this one."""
        return replace(self, start=self._at(start), end=self._at(end))

    def unreported(self) -> "Work":
        """The same work for a step that has no share of the progress bar."""
        return replace(self, report=_ignore)

    def in_turn(self) -> "Work":
        """The same work for blocks that are too quick, or too large, to fan out."""
        return replace(self, fan_out=None)

    def map(
        self, function: Callable[[_Block, "Work"], _Result], blocks: Sequence[_Block]
    ) -> Iterator[_Result]:
        """Yield `function(block, work)` for each block in order, wherever the blocks run."""
        if self.fan_out is None or len(blocks) == 1:
            for index, block in enumerate(blocks):
                self.check(index / len(blocks))
                yield function(block, self.part(index / len(blocks), (index + 1) / len(blocks)))
            return
        inner = Work(cancelled=self.cancelled, fan_out=None)
        with closing(self.fan_out(function, blocks, inner)) as results:
            for index, result in enumerate(results, start=1):
                yield result
                self.check(index / len(blocks))

    def _at(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


def run_detached(
    function: Callable[[], _Result], check: Callable[[], object], *, every: float, name: str
) -> _Result:
    """Run a function that cannot be interrupted on its own thread, and wait for its result.

    `check` is called `every` so many seconds, and raises to stop the wait.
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
