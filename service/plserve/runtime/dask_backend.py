"""The joblib back end through which `Work.map` reaches Dask.

joblib's own waits for ever on a task that Dask has given up on, leaves cancelled tasks running,
and sends the data again with every block.
"""

from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any

import joblib
from joblib.parallel import ParallelBackendBase

from plserve_models.numerics.threads import computing
from plserve_models.numerics.work import Work


class DaskBackend(ParallelBackendBase):  # type: ignore[misc]
    """Serves one computation. Dask does all the scheduling."""

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self._client = client
        self._tasks: set[Any] = set()
        self._function: object = None
        self._sent_function: Any = None

    def fan_out(
        self, function: Callable[[Any, Work], Any], blocks: Sequence[Any], _work: Work
    ) -> Generator[Any]:
        """A worker learns of cancellation from Dask, and not from the caller's work."""
        with joblib.Parallel(-1, backend=self, return_as="generator") as parallel:
            yield from parallel(joblib.delayed(function)(block) for block in blocks)

    def effective_n_jobs(self, n_jobs: int) -> int:
        # Told of a single thread, joblib would compute here.
        return max(2, sum(self._client.nthreads().values()))

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Any:
        [(function, (block,), _)] = func.items
        if function is not self._function:
            # It holds the data. Unlike scattered data, a task's result outlives its worker.
            self._sent_function = self._client.submit(partial(_itself, function), pure=False)
            self._function = function
        task = self._client.submit(partial(_run, block), self._sent_function, pure=False)
        self._tasks.add(task)
        task.add_done_callback(callback)
        return task

    def retrieve_result_callback(self, task: Any) -> list[Any]:
        self._tasks.discard(task)
        return [task.result()]

    def abort_everything(self, ensure_ready: bool = True) -> None:
        if tasks := list(self._tasks):
            # Not awaited, since the scheduler may be what has failed.
            self._client.loop.add_callback(self._client.cancel, tasks, asynchronous=True)


def _itself(function: object) -> object:
    return function


def _run(block: object, function: Callable[[object, Work], object]) -> object:
    """On a worker: compute a block for as long as its task is wanted."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    with computing():
        return function(block, Work(cancelled=lambda: task.state == "cancelled", fan_out=None))
